"""Builds a form's edit checks from its fields: plausible ranges, date order and required answers."""

import re
from collections.abc import Iterator, Mapping, Sequence

from metricis.design.artifacts.forms import FormField
from metricis.design.formatting import format_number
from metricis.design.library.field_notation import EditCheck, FieldDefinition

EQUALITY = re.compile(r'\[(\w+)\] = "([^"]+)"')


def build_edit_checks(definitions: Sequence[FieldDefinition]) -> Iterator[EditCheck]:
    """`definitions` have only their own display conditions, not yet that of the form's opening question."""
    fields = {definition.field.name: definition.field for definition in definitions}
    dates = [each.field for each in definitions if each.field.data_type == "date" and not each.allows_future]
    if dates:
        subject = f"“{dates[0].label}”" if len(dates) == 1 else "A date on this form"
        yield EditCheck(
            "future",
            "No date in the future",
            " and ".join(f'[{date.name}] <= "today"' for date in dates),
            f"{subject} is in the future. Enter the date on which it happened.",
        )
    for definition in definitions:
        yield from _build_date_order_checks(definition, fields)
        yield from _build_range_warning(definition, fields)
        yield from _build_required_check(definition.field, fields)


def _build_date_order_checks(
    definition: FieldDefinition, fields: Mapping[str, FormField]
) -> Iterator[EditCheck]:
    name = definition.field.name
    start = definition.not_before or (name.replace("ENDAT", "STDAT") if name.endswith("ENDAT") else "")
    for earlier, later in ((start, name), (name, definition.not_after)):
        if earlier in fields and later in fields:
            yield EditCheck(
                f"{name} order",
                f"{later} is not before {earlier}",
                f"[{later}] >= [{earlier}]",
                f"“{fields[later].label}” is before “{fields[earlier].label}”. Correct one of the dates.",
            )


def _build_range_warning(definition: FieldDefinition, fields: Mapping[str, FormField]) -> Iterator[EditCheck]:
    field, conditions, descriptions = definition.field, [], []
    for minimum, maximum, unit in definition.plausible_ranges:
        low, high = format_number(minimum), format_number(maximum)
        within = f"[{field.name}] >= {low} and [{field.name}] <= {high}"
        conditions.append(f'([{field.name}U] <> "{unit}" or ({within}))' if unit else within)
        descriptions.append(f"{low} to {high} {unit or field.unit}".strip())
    if conditions:
        yield EditCheck(
            f"{field.name} range",
            f"{field.label} is plausible",
            " and ".join(conditions),
            f"{field.label} is outside {' or '.join(descriptions)}. Confirm the value and its unit.",
            "warning",
        )


def _build_required_check(field: FormField, fields: Mapping[str, FormField]) -> Iterator[EditCheck]:
    condition = EQUALITY.fullmatch(field.show_if)
    if field.required and condition and (trigger := fields.get(condition[1])):
        answer = next(
            (choice.label for choice in trigger.choices if choice.code == condition[2]), condition[2]
        )
        yield EditCheck(
            f"{field.name} required",
            f"{field.name} is required if {trigger.name} is {answer}",
            f'[{trigger.name}] <> "{condition[2]}" or [{field.name}] <> ""',
            f"“{trigger.label}” is answered “{answer}”, so fill in “{field.label}”.",
        )
