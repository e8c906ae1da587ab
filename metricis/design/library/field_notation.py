"""Parses the notation of a library entry's fields, one a line: `NAME* | Question | type | option | ...`."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from metricis.design.artifacts.forms import Code, FormField
from metricis.design.library.entries import load_field_blocks, load_notation_blocks

YES_NO = [Code(code="N", label="No"), Code(code="Y", label="Yes")]
RANGE = re.compile(r"(-?[0-9]+(?:\.[0-9]+)?)?\.\.(-?[0-9.]+)? ?(.*)")
# CDASH variable suffixes, and the SDTM suffix that each is submitted under.
SDTM_SUFFIXES = {"PERF": "STAT", "DAT": "DTC", "TIM": "DTC", "STDAT": "STDTC", "STTIM": "STDTC"}
SDTM_SUFFIXES |= {"ENDAT": "ENDTC", "ENTIM": "ENDTC", "DSTXT": "DOSE", "ONGO": "ENRTPT", "RES": "ORRES"}
SHARED_SUFFIXES = """
ORRES ORRESU REASND REASOC OCCUR TERM TRT DECOD CAT SCAT LOC LAT METHOD SPEC REFID TPT SEV TOXGR CLSIG INDC
DOSE DOSU ROUTE OUT SER TEST LNKID DUR CNTMOD UPDES
"""
SDTM_SUFFIXES |= {suffix: suffix for suffix in SHARED_SUFFIXES.split()}


@dataclass(frozen=True)
class EditCheck:
    """A check that has no form yet. `key` is unique within the form, and makes the rule's OID stable."""

    key: str
    name: str
    expression: str
    message: str
    severity: Literal["error", "warning"] = "error"


@dataclass(frozen=True)
class FieldDefinition:
    """A field, with what its edit checks are built from."""

    field: FormField
    entry_key: str = ""
    # Each is a minimum, a maximum and the unit that they are in, if the field has a choice of units.
    plausible_ranges: tuple[tuple[float, float, str], ...] = ()
    not_before: str = ""
    not_after: str = ""
    allows_future: bool = False

    def copy_with(self, **changes: Any) -> FieldDefinition:
        return replace(self, field=self.field.model_copy(update=changes))


@dataclass
class ParsedFields:
    definitions: list[FieldDefinition] = field(default_factory=list)
    checks: list[EditCheck] = field(default_factory=list)


@lru_cache(maxsize=2048)
def parse_fields(notation: str, domain: str) -> ParsedFields:
    """The result is shared between callers and must not be modified."""
    parsed, section, repeats = ParsedFields(), "", False
    definitions = parsed.definitions
    for line in notation.replace("--", domain).strip().splitlines():
        head, *options = (part.strip() for part in line.split(" | "))
        if head.startswith("# "):
            section, repeats = head[2:].removesuffix(" (repeats)"), head.endswith("(repeats)")
        elif head.startswith("check: "):
            key, name = f"check {len(parsed.checks) + 1}", options[0].split(". ")[0]
            parsed.checks.append(EditCheck(key, name, head.removeprefix("check: "), options[0]))
        elif head.startswith("~"):
            index = [each.field.name for each in definitions].index(head.strip("~*"))
            required = head.endswith("*") or definitions[index].field.required
            definitions[index] = _apply_options(definitions[index].copy_with(required=required), options)
        else:
            first, *others = (
                _load_block(head[1:], domain)
                if head.startswith("@")
                else [FieldDefinition(_build_field(head, options.pop(0), options.pop(0), domain))]
            )
            definitions += [
                each.copy_with(section=section, repeats=repeats) if section else each
                for each in (_apply_options(first, options), *others)
            ]
    return parsed


def _load_block(name: str, domain: str) -> list[FieldDefinition]:
    if name.islower():
        return parse_fields(load_notation_blocks()[name], domain).definitions
    return [
        FieldDefinition(each.model_copy(update={"source": "CDASH"})) for each in load_field_blocks()[name]
    ]


def build_choices(labels: list[str]) -> list[Code]:
    """Each of `labels` is `code=label`, or a label whose code is the label in capitals."""
    pairs = [
        label.split("=", 1) if "=" in label else (label.upper().replace(",", ""), label) for label in labels
    ]
    return [Code(code=code, label=label) for code, label in pairs]


def _build_field(head: str, label: str, type_text: str, domain: str) -> FormField:
    name = re.sub("_$", f"_{domain}ORRES", head.rstrip("*"))
    data_type, _, argument = type_text.partition(" ")
    values: dict[str, Any] = {"data_type": data_type}
    if data_type == "yes_no":
        values = {"data_type": "choice", "code_list": "NY", "choices": YES_NO}
    elif data_type in ("choice", "multi_choice"):
        values["choices"] = build_choices(argument.split("; "))
    elif data_type == "calculated":
        values["calculation"] = argument
    elif argument:
        values["minimum"], values["maximum"], values["unit"] = _parse_range(argument)
    variable = name.rsplit("_", 1)[-1]
    if variable.startswith(domain) and (suffix := SDTM_SUFFIXES.get(variable.removeprefix(domain))):
        values["sdtm_target"] = domain + suffix
    elif variable in ("VISDAT", "DTHDAT"):
        values["sdtm_target"] = {"VISDAT": "SVSTDTC", "DTHDAT": "DTHDTC"}[variable]
    return FormField(name=name, label=label, required=head.endswith("*"), **values)


def _parse_range(text: str) -> tuple[Any, Any, str]:
    match = RANGE.fullmatch(text)
    if not match:
        raise ValueError(f"Expected a range such as '0..10 kg', got text={text!r}.")
    low, high = (None if bound is None else float(bound) for bound in match.group(1, 2))
    return low, high, match[3]


def _apply_options(definition: FieldDefinition, options: list[str]) -> FieldDefinition:
    for option in options:
        match option.partition(" "):
            case "if", _, condition:
                definition = definition.copy_with(show_if=condition)
            case "range", _, limits:
                low, high, _ = _parse_range(limits)
                definition = definition.copy_with(minimum=low, maximum=high)
            case "warn", _, limits:
                ranges = (*definition.plausible_ranges, _parse_range(limits))
                definition = replace(definition, plausible_ranges=ranges)
            case "after", _, variable:
                definition = replace(definition, not_before=variable)
            case "before", _, variable:
                definition = replace(definition, not_after=variable)
            case "planned", _, _:
                definition = replace(definition, allows_future=True)
            case _:
                raise ValueError(f"Unknown option={option!r} on field {definition.field.name}.")
    return definition
