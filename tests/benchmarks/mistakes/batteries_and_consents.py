"""Mistakes in batteries and consents."""

from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from tests.benchmarks.mistakes.helpers import (
    Mistake,
    build_mistake,
    copy_with,
    list_adjacent_visits,
    register_mistake,
)


@register_mistake
def module_added_past_the_time_limit(design):
    for b in design.all(BatteryVersion):
        extra = copy_with(b.modules[0], code="vigilance", name="Vigilance", minutes=10, outputs=[])
        yield build_mistake(copy_with(b, modules=[extra, *b.modules]))


@register_mistake
def delayed_recall_moved_up(design):
    for b in design.all(BatteryVersion):
        for index in range(len(b.modules) - 1):
            yield build_mistake(
                copy_with(b, modules=[*b.modules[:index], b.modules[-1], *b.modules[index:-1]])
            )


@register_mistake
def module_dropped_from_a_battery(design):
    for b in design.all(BatteryVersion):
        yield from (
            build_mistake(copy_with(b, modules=[m for m in b.modules if m is not removed]))
            for removed in b.modules
        )


@register_mistake
def adult_battery_reused_for_children(design):
    yield from (
        build_mistake(copy_with(b, minimum_age=6, maximum_age=11)) for b in design.all(BatteryVersion)
    )


@register_mistake
def language_added_without_translations(design):
    yield from (
        build_mistake(copy_with(b, languages=[*b.languages, "ja"])) for b in design.all(BatteryVersion)
    )


@register_mistake
def baseline_link_forgotten(design):
    first, *later = design.all(EventLinking)
    if later:
        yield Mistake(
            remove=(first.key,), affected_keys=(("battery_version", first.battery_oid), later[0].key)
        )


@register_mistake
def battery_linked_to_a_visit_twice(design):
    yield from (build_mistake(copy_with(link, link_oid="LINK.AGAIN")) for link in design.all(EventLinking))


@register_mistake
def retest_added_days_after_the_last(design):
    for link in design.all(EventLinking):
        for a, b in list_adjacent_visits(design):
            if a.oid == link.event_oid and b.target_day - a.target_day <= 7:
                yield build_mistake(copy_with(link, link_oid="LINK.RETEST", name="Retest", event_oid=b.oid))


@register_mistake
def battery_built_and_never_linked(design):
    yield from (
        build_mistake(copy_with(b, battery_oid="BAT.SECOND", name="Second"))
        for b in design.all(BatteryVersion)
    )


@register_mistake
def consent_given_no_trigger(design):
    for consent in design.all(ConsentVersion):
        triggers = tuple(t.key for t in design.all(ConsentTrigger) if t.consent_oid == consent.oid)
        yield Mistake(remove=triggers, affected_keys=(consent.key,))


@register_mistake
def assent_stops_short_of_adult_consent(design):
    for consent in design.all(ConsentVersion):
        if consent.kind in ("assent", "guardian"):
            yield build_mistake(copy_with(consent, maximum_age=consent.maximum_age - 1))


@register_mistake
def guardian_permission_forgotten(design):
    consents = {consent.kind: consent for consent in design.all(ConsentVersion)}
    triggers = [t.key for t in design.all(ConsentTrigger) if t.consent_oid == consents["guardian"].oid]
    yield Mistake(remove=(consents["guardian"].key, *triggers), affected_keys=(consents["assent"].key,))


@register_mistake
def trigger_saved_half_filled(design):
    for trigger in design.all(ConsentTrigger):
        if trigger.when != "enrolment":
            yield build_mistake(copy_with(trigger, event_oid=None, form_oid=None, age=None))


@register_mistake
def procedure_left_out_of_the_consent(design):
    for consent in design.all(ConsentVersion):
        for oid in consent.covers:
            left = copy_with(consent, covers=[other for other in consent.covers if other != oid])
            yield Mistake((left,), affected_keys=(consent.key, ("form_def", oid)))
