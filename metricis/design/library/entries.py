"""The shipped library's entries, loaded from the TOML files in `data`."""

import json
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from metricis.design.artifacts.forms import FormField
from metricis.text.phrase_index import build_phrase_key

# Of two entries with the same name and no context to choose by, the one in the earlier file is used.
ENTRY_FILES = (
    "conduct",
    "examinations",
    "laboratory",
    "oncology",
    "cardiometabolic",
    "immunology",
    "neurology",
)
RESULT_CHOICES = {
    "qualitative": "Negative; Positive; Indeterminate",
    "dipstick": "Negative; Trace; 1+; 2+; 3+",
}

EntryKind = Literal["form", "analyte", "group", "reminder", "nothing"]


@dataclass(frozen=True, eq=False)
class LibraryEntry:
    """docs/form-library.md describes each attribute. `fields` is in the notation of `field_notation`."""

    key: str
    title: str
    names: str
    domain: str = ""
    fields: str = ""
    kind: EntryKind = "form"
    members: str = ""
    panel: str = ""
    measures: str = ""
    context: str = ""
    requires: str = ""
    excludes: str = ""
    implies: str = ""
    sex: str = ""
    priority: int = 0
    allows_other_words: bool = False
    fallback: bool = False
    general: bool = False
    licensed: bool = False
    log: bool = False
    merges: bool = False
    part: bool = False
    repeating: bool = False

    @property
    def is_laboratory_test(self) -> bool:
        return self.kind == "analyte" or (self.domain == "LB" and self.general)


def _read_data_file(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("data", f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _load_cdash_blocks() -> dict[str, list[dict[str, Any]]]:
    return json.loads(files(__package__).joinpath("cdash.json").read_bytes())["blocks"]


@cache
def load_field_blocks() -> dict[str, list[FormField]]:
    """The blocks of fields that are derived from CDASH."""
    return {key: [FormField(**field) for field in fields] for key, fields in _load_cdash_blocks().items()}


@cache
def load_notation_blocks() -> dict[str, str]:
    return _read_data_file("blocks")


@cache
def load_entries() -> dict[str, LibraryEntry]:
    entries = [
        LibraryEntry(key, **values) for name in ENTRY_FILES for key, values in _read_data_file(name).items()
    ]
    entries += [_build_instrument(key, **values) for key, values in _read_data_file("instruments").items()]
    entries += [
        build_analyte(code, panel, **values)
        for panel, analytes in _read_data_file("analytes").items()
        for code, values in analytes.items()
    ]
    return {entry.key: entry for entry in entries}


def _build_instrument(key: str, title: str, names: str, scores: str, **values: Any) -> LibraryEntry:
    lines, stem = ["@performed"], key.replace("_", "").upper()[:6]
    for number, score in enumerate(scores.split("; "), 1):
        label, limits = score.rsplit(" ", 1)
        data_type = "float" if "." in limits.split("..")[1] else "integer"
        lines.append(f"{stem}{number:02}_{'*' * (';' not in scores)} | {label} | {data_type} {limits}")
    return LibraryEntry(
        key,
        title,
        names,
        "QS",
        "\n".join(lines),
        allows_other_words=True,
        licensed=True,
        merges=True,
        **values,
    )


def build_analyte(code: str, panel: str, title: str, result: str, names: str, **values: Any) -> LibraryEntry:
    if result.startswith("@"):
        fields = result
    elif result in RESULT_CHOICES:
        fields = f"{code}_ | {title} | choice {RESULT_CHOICES[result]}"
    elif result == "text":
        fields = f"{code}_ | {title} | text"
    elif ";" in result:
        units = "; ".join(f"{unit}={unit}" for unit in result.split("; "))
        fields = f"{code}_ | {title} | float\n{code}_LBORRESU | {title} unit | choice {units}"
    else:
        fields = f"{code}_ | {title} | float 0.. {result}"
    return LibraryEntry(code, title, names, "LB", fields, "analyte", panel=panel, **values)


@cache
def _load_terminology_tests() -> dict[str, list[str]]:
    return json.loads(files(__package__).joinpath("laboratory_tests.json").read_bytes())["tests"]


@cache
def find_terminology_test(name: str) -> LibraryEntry | None:
    """An analyte for a test that only CDISC's terminology has, if `name` is exactly one of its names."""
    if not (test := _load_terminology_tests().get(build_phrase_key(name))):
        return None
    code, title = test
    fields = f"{code}_ | {title} | text\n{code}_LBORRESU | {title} unit | text"
    return LibraryEntry(code, title, "", "LB", fields, "analyte", panel="other")


def list_members(entry: LibraryEntry) -> list[LibraryEntry]:
    """The entries with fields that `entry` stands for, at any depth. An entry with no members is its own."""
    if not entry.members:
        return [entry]
    return [leaf for key in entry.members.split() for leaf in list_members(load_entries()[key])]
