"""Design checks for form fields: variable names, data types, ranges and code lists."""

import re
from collections.abc import Iterator
from functools import cache

from metricis.design.artifacts import Artifact
from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.checks.context import CheckContext, cache_per_artifact, iter_duplicates
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.design.formatting import format_number
from metricis.design.library.entries import load_field_blocks

FORM_EMPTY = register_warning("form_without_fields", "Add its fields, or mark it as a stub.")
VARIABLE_MISSING = register_error("variable_missing", "Give the field a variable name.")
VARIABLE_DUPLICATE = register_error("variable_duplicate", "Give each field its own variable name.")
VARIABLE_UNUSUAL = register_warning(
    "variable_unusual", "Start with a letter, then use letters, digits and underscores."
)
QUESTION_MISSING = register_warning("question_missing", "Enter the question that sites will see.")
TYPE_MISMATCH = register_warning(
    "field_type_doubtful", "Change the field's type, or remove what does not fit it."
)
RANGE_INVERTED = register_error("range_inverted", "Swap the minimum and the maximum.")
LENGTH_INVALID = register_warning("length_invalid", "Raise the length, or leave it empty.")
CHOICES_MISSING = register_warning("choices_missing", "Enter the choices, or change the field's type.")
CODE_INVALID = register_error("code_invalid", "Give each choice its own code.")
LABEL_DUPLICATE = register_warning("choice_label_duplicate", "Give each choice its own label.")
CODE_LIST_CONFLICT = register_warning(
    "code_list_conflict", "Use the same label for the code, or another code list."
)

NUMERIC_TYPES = ("integer", "float", "calculated")
CODED_TYPES = ("choice", "multi_choice")
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
# CDASH date variables end in DAT, and date questions usually start or end with "date".
DATE_VARIABLE = re.compile(r"[A-Z]{2,6}DAT")
DATE_QUESTION = re.compile(r"(?i)date (?:of|and)\b.*|(?!.*\b(?:to|the) date).*\bdate")


def check_forms(context: CheckContext) -> Iterator[DesignFinding]:
    labels: dict[tuple[str, str], str] = {}
    for form in context.design.forms:
        if not form.fields and not form.stub:
            yield FORM_EMPTY.build_finding(form, f"{form.name} has no fields.")
        yield from _check_form_fields(form)
        for field, code, label in _list_code_list_entries(form):
            known = labels.setdefault(code, label)
            if known != label:
                yield CODE_LIST_CONFLICT.build_finding(
                    form,
                    f"In the code list {code[0]}, {code[1]} means “{label}” in {field} "
                    f"but “{known}” elsewhere.",
                )


@cache_per_artifact
def _check_form_fields(form: FormDef) -> list[DesignFinding]:
    return list(check_fields(form, form.fields))


@cache_per_artifact
def _list_code_list_entries(form: FormDef) -> list[tuple[str, tuple[str, str], str]]:
    """Returns (field name, (code list, code), label) for each choice that belongs to a named code list."""
    return [(f.name, (f.code_list, c.code), c.label) for f in form.fields if f.code_list for c in f.choices]


def check_fields(owner: Artifact, fields: list[FormField]) -> Iterator[DesignFinding]:
    """Checks a form's fields or a battery's outputs. Findings are reported on `owner`."""
    seen = set()
    for field in fields:
        name = field.name
        if name in seen:
            yield VARIABLE_DUPLICATE.build_finding(
                owner, f"{owner.name} has more than one field called {name}."
            )
        seen.add(name)
        if not name.strip():
            yield VARIABLE_MISSING.build_finding(owner, f"A field of {owner.name} has no variable name.")
        elif not VARIABLE.fullmatch(name):
            yield VARIABLE_UNUSUAL.build_finding(
                owner, f"“{name}” cannot be a variable name in most systems."
            )
        if not field.label and field.data_type != "descriptive":
            yield QUESTION_MISSING.build_finding(owner, f"{name} has no question.")
        if mismatch := _describe_type_mismatch(field):
            yield TYPE_MISMATCH.build_finding(
                owner, f"{name} is {field.data_type.replace('_', ' ')}, but {mismatch}."
            )
        if field.minimum is not None and field.maximum is not None and field.minimum > field.maximum:
            limits = f"{format_number(field.minimum)} to {format_number(field.maximum)}"
            yield RANGE_INVERTED.build_finding(owner, f"No value of {name} can be in its range, {limits}.")
        if field.length is not None and field.length < max((len(c.code) for c in field.choices), default=1):
            yield LENGTH_INVALID.build_finding(owner, f"A length of {field.length} is too short for {name}.")
        if field.data_type in CODED_TYPES:
            yield from _check_choices(owner, field)


def _describe_type_mismatch(field: FormField) -> str:
    kind = field.data_type
    if field.choices and kind not in (*CODED_TYPES, "boolean"):
        return "has choices"
    if kind not in NUMERIC_TYPES and (field.minimum is not None or field.maximum is not None):
        return "has a numeric range"
    if kind == "integer" and ((field.minimum or 0) % 1 or (field.maximum or 0) % 1):
        return "its range has decimals"
    if kind == "calculated" and not field.calculation:
        return "has no calculation"
    if kind == "text":
        if field.unit:
            return f"is measured in {field.unit}"
        if DATE_VARIABLE.fullmatch(field.name) or DATE_QUESTION.fullmatch(field.label[:200]):
            return "looks like a date"
        if field.name.upper() in _load_standard_numeric_variables():
            return "the standard form has a number there"
    return ""


@cache
def _load_standard_numeric_variables() -> set[str]:
    fields = [field for block in load_field_blocks().values() for field in block]
    return {f.name for f in fields} - {f.name for f in fields if f.data_type not in NUMERIC_TYPES}


def _check_choices(owner: Artifact, field: FormField) -> Iterator[DesignFinding]:
    choices = field.choices
    if not choices:
        yield CHOICES_MISSING.build_finding(owner, f"{field.name} offers nothing to choose.")
    codes = {choice.code for choice in choices}
    if "" in codes:
        yield CODE_INVALID.build_finding(owner, f"A choice of {field.name} has no code.")
    if len(codes) < len(choices):
        for choice, _ in iter_duplicates(choices, lambda choice: choice.code):
            yield CODE_INVALID.build_finding(
                owner, f"{field.name} uses the code {choice.code} more than once."
            )
    elif len({choice.label for choice in choices}) < len(choices):
        for choice, _ in iter_duplicates(choices, lambda choice: choice.label or choice.code):
            yield LABEL_DUPLICATE.build_finding(
                owner, f"{field.name} offers “{choice.label}” more than once."
            )
