"""Mistakes in amending a published design."""

from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.consent import ConsentVersion
from tests.benchmarks.mistakes.helpers import (
    Mistake,
    build_mistake,
    copy_with,
    list_form_fields,
    register_mistake,
    with_field,
)


@register_mistake
def type_of_a_live_field_changed(design):
    for form, field in list_form_fields(design):
        if field.data_type == "text":
            yield build_mistake(with_field(form, field, data_type="integer"), after_publication=True)


@register_mistake
def live_choices_renumbered(design):
    for form, field in list_form_fields(design):
        if len(field.choices) > 1:
            a, b, *rest = field.choices
            swapped = [copy_with(a, code=b.code), copy_with(b, code=a.code), *rest]
            yield build_mistake(with_field(form, field, choices=swapped), after_publication=True)


@register_mistake
def live_field_deleted(design):
    for form, field in list_form_fields(design):
        yield build_mistake(
            copy_with(form, fields=[f for f in form.fields if f is not field]), after_publication=True
        )


@register_mistake
def live_visit_rebuilt_under_a_new_OID(design):
    for visit in design.visits:
        new = copy_with(visit, event_oid=f"{visit.oid}_V2")
        yield Mistake((new,), (visit.key,), affected_keys=(visit.key, new.key), after_publication=True)


@register_mistake
def live_battery_edited_in_place(design):
    for b in design.all(BatteryVersion):
        swapped = [b.modules[0], b.modules[2], b.modules[1], *b.modules[3:]]
        yield build_mistake(copy_with(b, modules=swapped), after_publication=True)


@register_mistake
def live_consent_edited_in_place(design):
    for consent in design.all(ConsentVersion):
        yield build_mistake(
            copy_with(consent, summary=f"{consent.summary} Samples go abroad."), after_publication=True
        )
