"""Compares the fields that a protocol names with those of an imported build."""

import re
from collections.abc import Iterator, Sequence

from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.formatting import format_list
from metricis.exchange.matching import score_name_match, tokenize_words
from metricis.text.normalization import squash_text

MIN_LABEL_SCORE = 0.7
MAX_NAMES_LISTED = 30
PROTOCOL_SOURCE_PREFIX = "Protocol"
NUMERIC_TYPES = ("integer", "float", "calculated")


def is_stated_in_protocol(field: FormField) -> bool:
    """A library's default fields are no requirement of the protocol, so a build may differ from them."""
    return field.source.startswith(PROTOCOL_SOURCE_PREFIX) and field.data_type != "descriptive"


def find_field(expected: FormField, candidates: Sequence[FormField]) -> FormField | None:
    """Matches by label, or by variable name without the number that REDCap adds to make it unique."""
    scores = [
        score_name_match(expected.label, field.label)
        + (re.sub(r"_\d+$", "", field.name.lower()) == expected.name.lower())
        for field in candidates
    ]
    best = max(scores, default=0)
    return candidates[scores.index(best)] if best >= MIN_LABEL_SCORE else None


def find_host_form(row_name: str, forms: Sequence[FormDef]) -> FormDef | None:
    """Returns the form in which a schedule row is built as a field or a section."""
    words = tokenize_words(row_name)
    hosts = (
        form for form in forms if any(words in map(tokenize_words, (f.label, f.section)) for f in form.fields)
    )
    return next(hosts, None) if words else None


def iter_field_differences(
    expected: FormDef, built_forms: Sequence[FormDef]
) -> Iterator[tuple[str, str, str]]:
    """Yields (label, build value, protocol value). `built_forms` are all those that match `expected`."""
    candidates = [field for form in built_forms for field in form.fields]
    missing = []
    for field in filter(is_stated_in_protocol, expected.fields):
        label = field.label or field.name
        if (built := find_field(field, candidates)) is None:
            missing.append(label)
            continue
        if field.unit and built.unit and squash_text(field.unit) != squash_text(built.unit):
            yield f"{label} › Unit", built.unit, field.unit
        if field.data_type in NUMERIC_TYPES and built.data_type in ("date", "time", "datetime", "boolean"):
            yield f"{label} › Type", built.data_type, field.data_type
        if field.choices and built.choices:
            built_labels = [choice.label or choice.code for choice in built.choices]
            absent = [
                choice.label or choice.code
                for choice in field.choices
                if all(
                    score_name_match(choice.label or choice.code, text) < MIN_LABEL_SCORE
                    for text in built_labels
                )
            ]
            if absent:
                yield f"{label} › Choices not in the build", "", format_list(absent, MAX_NAMES_LISTED)
    if missing:
        yield "Fields not in the build", "", format_list(missing, MAX_NAMES_LISTED)
