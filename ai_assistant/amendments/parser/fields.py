"""Operations that add fields to a form and remove them."""

import re

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.state import AmendmentParseState, ClauseParseError, search_text
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.formatting import format_list
from metricis.design.library import concepts
from metricis.design.library.entries import load_field_blocks
from metricis.text.names import ARTICLES, is_abbreviation, normalize_name
from metricis.text.normalization import strip_accents

MEASUREMENT_WORDS = ARTICLES | {
    "count",
    "level",
    "measurement",
    "test",
    "testing",
    "serum",
    "field",
    "result",
}
MEASUREMENT_WORDS |= {"interval", "aggregate", "body", "value", "concentration"}
# Common names of analytes, and the CDISC terms with which the library labels them.
SYNONYMS = {
    "uric acid": "urate",
    "phosphorus": "phosphate",
    "bun": "urea nitrogen",
    "white blood cell": "leukocyte",
    "red blood cell": "erythrocyte",
    "spo 2": "oxygen saturation",
    "pulse oximetry": "oxygen saturation",
    "pulse rate": "pulse",
}
RESULT_SUFFIX = re.compile(r"_?[A-Z]{2}ORRES$")
COMPANION_SUFFIX = r"_?[A-Z]{2}(?:ORRESU|CLSIG|ORNRLO|ORNRHI|NRIND|STAT)"
# A label that ends with one of these names a kind of measurement, not one measurement.
CATEGORY = (
    r"\b(?:(?:parameter|analyte|enzyme|(?:bio)?marker|measure|item|panel|profile|function|hormone|electrolyte"
    r"|lipid|variable|question|field|safety|information|detail)s?|tests|intervals|measurements|assessments"
    r"|(?:laboratory|safety|liver|renal|cardiac|thyroid|function) (?:test|measurement|assessment))$"
)
MAX_STEM_LENGTH = 8


def _list_name_keys(text: str) -> set[str]:
    """Returns the keys of a label without its brackets, and of each name in them: "Leukocytes (WBC)"."""
    parts = [re.sub(r"\(.*\)", "", text), *re.split("/", "".join(re.findall(r"\((.*)\)", text)))]
    keys = {" ".join(w for w in normalize_name(part) if w not in MEASUREMENT_WORDS) for part in parts}
    return {SYNONYMS.get(key, key) for key in keys if key}


def _is_named(field: FormField, name: str) -> bool:
    if re.search(f".{COMPANION_SUFFIX}$", field.name) and "_" in field.name:
        return False
    keys = _list_name_keys(field.label) | {RESULT_SUFFIX.sub("", field.name).lower()}
    return bool(keys & _list_name_keys(name)) or (name.isupper() and is_abbreviation(name, field.label))


def _resolve_form(state: AmendmentParseState, text: str) -> FormDef:
    if not (form := reference_resolution.resolve_form(state, text)[0]):
        raise ClauseParseError(f"The design has no form “{state.restore_quotes(text)}”.")
    return form


def find_fields(state: AmendmentParseState, name: str, form: str = "") -> list[tuple[FormDef, FormField]]:
    """Returns the fields called `name` in `form` or, if that is empty, in any form."""
    forms, name = [_resolve_form(state, form)] if form else state.design.forms, state.restore_quotes(name)
    found = [(form, field) for form in forms for field in form.fields if _is_named(field, name)]
    if found or not form:
        return found
    words = set(normalize_name(name)) - MEASUREMENT_WORDS
    results = [field for field in forms[0].fields if RESULT_SUFFIX.search(field.name)]
    return [(forms[0], field) for field in results if words and words <= set(normalize_name(field.label))]


def _list_companions(form_fields: list[FormField], field: FormField) -> list[FormField]:
    """Returns `field` with the unit and significance fields that belong to it."""
    stem = RESULT_SUFFIX.sub("", field.name)
    return [
        f
        for f in form_fields
        if f is field or (stem and re.fullmatch(re.escape(stem) + COMPANION_SUFFIX, f.name))
    ]


def remove_fields(state: AmendmentParseState, fields: str, form: str = "") -> None:
    for name in fields.split(", "):
        found = find_fields(state, name, form)
        if len(found) != 1:
            options = format_list([f"{field.label or field.name} in {owner.name}" for owner, field in found])
            raise ClauseParseError(
                f"“{state.restore_quotes(name)}” could be {options}. Name the one you mean."
                if found
                else f"No field is called “{state.restore_quotes(name)}”{f' in {form}' * bool(form)}."
            )
        owner, field = found[0]
        removed = {companion.name for companion in _list_companions(owner.fields, field)}
        kept = [other for other in owner.fields if other.name not in removed]
        for other in kept:
            if any(f"[{variable}]" in other.show_if + other.calculation for variable in removed):
                raise ClauseParseError(f"{other.name} depends on {field.name}. Edit the form {owner.name}.")
        state.edit(owner, fields=kept)
        rules = [rule for rule in state.design.all(Rule) if rule.form_oid == owner.oid]
        if rules := [r for r in rules if any(f"[{variable}]" in r.expression for variable in removed)]:
            state.remove(*rules)


def add_fields(state: AmendmentParseState, fields: str, form: str) -> None:
    for text in fields.split(", "):
        owner, label = _resolve_form(state, form), reference_resolution.parse_new_name(state, text)
        if any(_is_named(field, label) for field in owner.fields):
            raise ClauseParseError(f"{owner.name} already has {label}.")
        results = [field for field in owner.fields if RESULT_SUFFIX.search(field.name)]
        panel = [field for field in results if concepts(field.section) & concepts(form)] or results
        added = _build_fields(state, owner, label, panel[-1] if panel else None)
        index = (
            owner.fields.index(_list_companions(owner.fields, panel[-1])[-1]) + 1
            if panel
            else len(owner.fields)
        )
        state.edit(owner, fields=[*owner.fields[:index], *added, *owner.fields[index:]])


def _build_fields(
    state: AmendmentParseState, form: FormDef, label: str, sibling: FormField | None
) -> list[FormField]:
    """The library's fields for `label` if it has them, and otherwise one field modelled on `sibling`."""
    suffix = f"_{form.cdash_domain}ORRES" if sibling else ""
    shared = sibling.model_dump(include={"section", "show_if", "external"}) if sibling else {}
    used = {field.name for field in form.fields}
    is_urine = "urinalysis" in concepts(form.name)
    for key, block in load_field_blocks().items():
        is_other_specimen = form.cdash_domain == "LB" and is_urine != bool(re.search("^U(?!R)|URIN", key))
        is_result = suffix and block[0].name.endswith(suffix) and not used & {field.name for field in block}
        if is_result and not is_other_specimen and _is_named(block[0], label):
            first, *others = (field.model_copy(update=shared) for field in block)
            return [first.model_copy(update={"label": label}), *others]
    if search_text(CATEGORY, label) or search_text(r"^(?:several|various|multiple|one|a few)\b", label):
        raise ClauseParseError(f"“{label}” is not one measurement. Name each field.")
    if not sibling or len(label.split()) > 3:
        state.add_confirmation_question(f"Is “{label}” one text field of {form.name}?")
    stem = re.sub(r"^\d+|[^A-Z0-9]", "", strip_accents(label).upper())[:MAX_STEM_LENGTH] or "FIELD"
    names = (f"{stem}{number or ''}{suffix}" for number in range(len(used) + 1))
    data_type = "float" if sibling and form.cdash_domain in ("EG", "VS") else "text"
    target = suffix.removeprefix("_")
    name = next(name for name in names if name not in used)
    return [FormField(name=name, label=label, data_type=data_type, sdtm_target=target, **shared)]
