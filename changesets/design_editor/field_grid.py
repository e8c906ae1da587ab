"""Converts a form's fields to and from the text cells of the field grid."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import pydantic

from metricis.design.artifacts.forms import Code, DataType, FormField
from metricis.text.normalization import fold_case, strip_accents

# Each column's attribute, with the other headers that a pasted spreadsheet may give it.
COLUMN_HEADERS = {
    "name": ("variable", "variable name", "variable / field name", "field name", "name"),
    "label": ("question", "label", "field label"),
    "data_type": ("type", "field type", "data type"),
    "required": ("required", "required field?", "mandatory"),
    "unit": ("unit", "units"),
    "minimum": ("minimum", "min", "text validation min"),
    "maximum": ("maximum", "max", "text validation max"),
    "choices": ("choices", "options", "codes", "choices, calculations, or slider labels"),
    "show_if": ("shown if", "branching logic", "branching logic (show field only if...)"),
    "calculation": ("calculation",),
    "section": ("section", "section header"),
    "help": ("instructions", "field note", "help"),
}
TYPE_NAMES = {name.replace("_", " "): name for name in get_args(DataType)} | {
    "number": "float",
    "decimal": "float",
    "yes/no": "boolean",
    "yesno": "boolean",
    "radio": "choice",
    "dropdown": "choice",
    "checkbox": "multi_choice",
    "notes": "text",
    "calc": "calculated",
}
BOOLEANS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(
    ("", "no", "n", "false", "0"), False
)
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
CODED_CHOICE = re.compile(r"(?P<code>[^\s,=<>]+) ?[,=] ?(?P<label>.+)")
MAX_ROWS = 1000
MAX_DERIVED_NAME_LENGTH = 24


@dataclass
class FieldGridRow:
    """`original_name` is the variable that the row began as, or "" for a new row. `errors` are by column."""

    cells: dict[str, str]
    original_name: str = ""
    errors: dict[str, str] = field(default_factory=dict)

    def list_cells(self) -> list[tuple[str, str, str, str]]:
        """Returns each column's attribute, title, text and error."""
        return [
            (name, get_column_title(name), self.cells.get(name, ""), self.errors.get(name, ""))
            for name in COLUMN_HEADERS
        ]


def get_column_title(name: str) -> str:
    return FormField.model_fields[name].title or name


def build_grid_row(form_field: FormField) -> FieldGridRow:
    cells = {name: str(getattr(form_field, name)) for name in COLUMN_HEADERS} | {
        "data_type": form_field.data_type.replace("_", " "),
        "required": "yes" if form_field.required else "",
        "choices": " | ".join(f"{c.code}, {c.label}" if c.label else c.code for c in form_field.choices),
    }
    for name in ("minimum", "maximum"):
        cells[name] = "" if (bound := getattr(form_field, name)) is None else f"{bound:.15g}"
    return FieldGridRow(cells, form_field.name)


def parse_grid_rows(
    rows: Sequence[FieldGridRow], originals: Mapping[str, FormField]
) -> list[tuple[str, FormField]]:
    """Returns the original name and the field of each row that is not blank. Sets each row's `errors`."""
    parsed = []
    names: set[str] = set()
    typed_names = {row.cells["name"].strip().upper() for row in rows}
    for row in (row for row in rows if any(text.strip() for text in row.cells.values())):
        if not row.cells["name"].strip():
            row.cells["name"] = _derive_name(row.cells["label"], typed_names | names)
        if row.cells["name"].strip().upper() in names:
            row.errors["name"] = "Another row has this variable name."
        names.add(row.cells["name"].strip().upper())
        if form_field := _parse_row(row, originals.get(row.original_name)):
            parsed.append((row.original_name, form_field))
    return parsed


def _derive_name(label: str, taken: set[str]) -> str:
    stem = "_".join(re.findall(r"[A-Z0-9]+", strip_accents(label).upper()))[:MAX_DERIVED_NAME_LENGTH].strip(
        "_"
    )
    stem = stem if stem[:1].isalpha() else f"Q{stem}"
    return next(
        name for n in range(1, len(taken) + 2) if (name := f"{stem}_{n}" if n > 1 else stem) not in taken
    )


def _parse_row(row: FieldGridRow, original: FormField | None) -> FormField | None:
    """Only edited cells are parsed, so a value that the grid cannot show exactly is left as it was."""
    shown = build_grid_row(original).cells if original else {}
    values: dict[str, Any] = dict(original or ())
    for name, text in row.cells.items():
        if original and text.split() == shown[name].split():
            continue
        try:
            values[name] = _parse_cell(name, text.replace("\r\n", "\n").strip(), row, original)
        except ValueError as error:
            row.errors[name] = str(error)
    if original and values["choices"] != original.choices:
        values["code_list"] = ""  # the choices are no longer those of the shared list
    try:
        return FormField.model_validate(values)
    except pydantic.ValidationError as error:
        row.errors |= {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
        return None


def _parse_cell(name: str, text: str, row: FieldGridRow, original: FormField | None) -> Any:
    if name == "data_type":
        default = "choice" if row.cells["choices"].strip() else "text"
        if (data_type := TYPE_NAMES.get(fold_case(text.replace("_", " ")) or default)) is None:
            raise ValueError(f"Choose from: {', '.join(get_args(DataType)).replace('_', ' ')}.")
        return data_type
    if name == "required":
        if text.casefold() not in BOOLEANS:
            raise ValueError("Enter yes or no.")
        return BOOLEANS[text.casefold()]
    if name in ("minimum", "maximum"):
        if text and not NUMBER.fullmatch(text.replace("−", "-")):
            raise ValueError("Enter a number, with a point for decimals and no thousands separator.")
        return float(text.replace("−", "-")) if text else None
    return parse_choices(text, original.choices if original else []) if name == "choices" else text


def parse_choices(text: str, known: Sequence[Code] = ()) -> list[Code]:
    """Parses "1, Mild | 2, Severe", "1=Mild; 2=Severe" or labels alone, which are then their own codes."""
    separator = next((mark for mark in "|\n;" if mark in text), "|")
    entries = [entry.strip() for entry in text.split(separator) if entry.strip()]
    if len(entries) == 1 and entries[0].count(",") + entries[0].count("=") > 1:
        raise ValueError("Separate the choices with a bar, as in “1, Mild | 2, Severe”.")
    by_text = {f"{code.code}, {code.label}" if code.label else code.code: code for code in known}
    matches = [CODED_CHOICE.fullmatch(entry) for entry in entries]
    has_codes = all(match or entry in by_text for match, entry in zip(matches, entries, strict=True))
    if not has_codes and any(
        entry in by_text or (m and m["code"].isdigit()) for m, entry in zip(matches, entries, strict=True)
    ):
        raise ValueError("Give every choice a code, as in “1, Mild | 2, Severe”, or give none a code.")
    try:
        return [
            by_text.get(entry)
            or Code(**(match.groupdict() if match and has_codes else {"code": entry, "label": entry}))
            for match, entry in zip(matches, entries, strict=True)
        ]
    except pydantic.ValidationError as error:
        raise ValueError("A choice is too long.") from error
