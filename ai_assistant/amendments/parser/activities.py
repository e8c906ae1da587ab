"""Operations on the forms and batteries at visits."""

import re
from itertools import product

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.state import (
    AmendmentParseState,
    ClauseParseError,
    match_full_text,
    search_text,
)
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.formatting import format_list
from metricis.design.library import standard_form
from metricis.design.library.matching import match_activity_name

Activity = FormDef | BatteryVersion

THE_BATTERY = r"(?:the )?(?:cognitive |current |existing )?battery"
MANNER = r"\b(?:fasting|triplicate|supine|sitting|seated|standing|orthostatic|brief|targeted|local|central)\b"


def resolve_existing_activity(state: AmendmentParseState, text: str) -> Activity:
    """A form that is named only in part is taken with a question, as the whole of it will change."""
    if battery := reference_resolution.resolve_battery(state, text):
        return battery
    form, is_whole = reference_resolution.resolve_form(state, text)
    if not form:
        raise ClauseParseError(f"The design has no form or battery “{state.restore_quotes(text)}”.")
    if not is_whole or (search_text(MANNER, text) and not search_text(MANNER, form.name)):
        state.add_confirmation_question(
            f"Does “{state.restore_quotes(text)}” mean the whole of the form “{form.name}”?"
        )
    return form


def _resolve_or_create_activity(state: AmendmentParseState, text: str) -> Activity:
    if battery := reference_resolution.resolve_battery(state, text):
        return battery
    form, is_whole = reference_resolution.resolve_form(state, text)
    if form:
        if not is_whole:
            state.add_confirmation_question(
                f"Does “{state.restore_quotes(text)}” mean the form “{form.name}”?"
            )
        return form
    name = reference_resolution.parse_new_name(
        state, re.sub(r"(?i)^(?:an?|the) (?:new )?| (?:form|e?crf)$", "", text)
    )
    oid = state.generate_oid(FormDef, name)
    if reference_resolution.match_concept_keys(name) and (standard := standard_form(name)):
        if alike := [f.name for f in state.design.forms if _has_overlapping_concepts(name, f.name)]:
            state.add_confirmation_question(
                f"The design already has {format_list(alike)}. Is “{name}” a new form beside that?"
            )
        form = standard.model_copy(update={"form_oid": oid, "name": name})
        state.put(form, "The design has no such form, so its fields come from the standard library.")
    else:
        state.add_confirmation_question(
            f"The design has no form “{name}”. Is it a new form, whose fields are still to be designed?"
        )
        form = FormDef(form_oid=oid, name=name, stub=True)
        state.put(form)
    return form


def _has_overlapping_concepts(name: str, other: str) -> bool:
    """They share a concept, or one is a whole group, such as "laboratory", that the other belongs to."""
    first, second = match_activity_name(name), match_activity_name(other)
    pairs = product(first.concepts, second.concepts) if first and second else ()
    return any(a == b or (a.domain == b.domain and (a.general or b.general)) for a, b in pairs)


def _find_battery_links(
    state: AmendmentParseState, visit: StudyEventDef, battery: Activity
) -> list[EventLinking]:
    links = state.design.all(EventLinking)
    return [link for link in links if (link.event_oid, link.battery_oid) == (visit.oid, battery.oid)]


def _get_form_refs(state: AmendmentParseState, visit: StudyEventDef) -> list[FormRef]:
    return (state.design.get(StudyEventDef, visit.oid) or visit).forms


def is_activity_at_visit(state: AmendmentParseState, activity: Activity, visit: StudyEventDef) -> bool:
    if isinstance(activity, BatteryVersion):
        return bool(_find_battery_links(state, visit, activity))
    return any(ref.form_oid == activity.oid for ref in _get_form_refs(state, visit))


def add_activity_to_visit(
    state: AmendmentParseState,
    activity: Activity,
    visit: StudyEventDef,
    mandatory: bool = True,
    note: str = "",
) -> None:
    if isinstance(activity, FormDef):
        ref = FormRef(form_oid=activity.oid, mandatory=mandatory, note=note)
        state.edit(visit, forms=[*_get_form_refs(state, visit), ref])
        return
    name = f"{activity.name} at {visit.name}"
    oids = {
        "link_oid": state.generate_oid(EventLinking, name),
        "event_oid": visit.oid,
        "battery_oid": activity.oid,
    }
    state.put(EventLinking(name=name, mandatory=mandatory, **oids))


def _remove_activity_from_visit(state: AmendmentParseState, activity: Activity, visit: StudyEventDef) -> None:
    if isinstance(activity, FormDef):
        state.edit(visit, forms=[ref for ref in _get_form_refs(state, visit) if ref.form_oid != activity.oid])
    else:
        state.remove(*_find_battery_links(state, visit, activity))


def _filter_visits_with_activity(
    state: AmendmentParseState, activity: Activity, visits: list[StudyEventDef]
) -> list[StudyEventDef]:
    if not (found := [visit for visit in visits if is_activity_at_visit(state, activity, visit)]):
        raise ClauseParseError(
            f"{activity.name} is not at {format_list([visit.name for visit in visits]) or 'any visit'}."
        )
    return found


def _find_only_battery(
    state: AmendmentParseState, visits: list[StudyEventDef], apart: Activity | None = None
) -> BatteryVersion:
    """The one battery that these visits have."""
    batteries = (battery for battery in state.design.all(BatteryVersion) if battery != apart)
    found = [
        battery
        for battery in batteries
        if any(is_activity_at_visit(state, battery, visit) for visit in visits)
    ]
    if len(found) != 1:
        raise ClauseParseError("Name the battery that goes: those visits do not have exactly one.")
    return found[0]


def _resolve_visits_or_all(state: AmendmentParseState, visits: str) -> list[StudyEventDef]:
    if match_full_text(r"|the study|(?:all|every) visits?", visits):
        return state.design.visits
    return reference_resolution.resolve_visits(state, visits)


def add_activities_to_visits(state: AmendmentParseState, what: str, visits: list[StudyEventDef]) -> None:
    changed, state.last_forms = False, what
    for entry in reference_resolution.split_activity_names(state, what):
        text = re.sub(r"(?i)^(?:an? )?(?:optional|additional|extra) | \(optional\)$", "", entry)
        activity = _resolve_or_create_activity(state, text)
        note = (
            state.restore_quotes(text)
            if search_text(MANNER, text) and not search_text(MANNER, activity.name)
            else ""
        )
        for visit in visits:
            if not is_activity_at_visit(state, activity, visit):
                add_activity_to_visit(state, activity, visit, not search_text(r"\boptional\b", entry), note)
                changed = True
            elif entry != text or note:
                raise ClauseParseError(
                    f"{visit.name} already has {activity.name}. Edit the visit to change how it is done."
                )
    if not changed:
        raise ClauseParseError(
            f"{format_list([visit.name for visit in visits])} already has {state.restore_quotes(what)}."
        )


def replace_activity(state: AmendmentParseState, forms: str, new_form: str, visits: str = "") -> None:
    candidates = _resolve_visits_or_all(state, visits)
    if match_full_text(THE_BATTERY, forms):
        if not (coming := reference_resolution.resolve_battery(state, new_form)):
            raise ClauseParseError(f"The design has no battery “{state.restore_quotes(new_form)}”.")
        going: Activity = _find_only_battery(state, candidates, coming)
    else:
        going = resolve_existing_activity(state, forms)
    found = _filter_visits_with_activity(state, going, candidates)
    activity = _resolve_or_create_activity(state, new_form)
    if activity == going:
        raise ClauseParseError(f"Both names mean {going.name}.")
    for visit in found:
        links = _find_battery_links(state, visit, going)
        if is_activity_at_visit(state, activity, visit):
            _remove_activity_from_visit(state, going, visit)
        elif links and isinstance(activity, BatteryVersion):
            state.edit(links[0], battery_oid=activity.oid, name=f"{activity.name} at {visit.name}")
        elif not links and isinstance(activity, FormDef):
            renewed = {"form_oid": activity.oid, "note": ""}
            refs = _get_form_refs(state, visit)
            state.edit(
                visit, forms=[r.model_copy(update=renewed) if r.form_oid == going.oid else r for r in refs]
            )
        else:
            _remove_activity_from_visit(state, going, visit)
            add_activity_to_visit(state, activity, visit)


def add_activities(state: AmendmentParseState, forms: str, visits: str = "", old_visits: str = "") -> None:
    """`old_visits` must have the forms already. Without `visits`, it is the visit that was just added."""
    if not visits and (
        state.is_alone or not state.subject or state.base.get(StudyEventDef, state.subject[0])
    ):
        raise ClauseParseError("Say at which visits, as in “add ECG at Week 4”.")
    for visit in reference_resolution.resolve_visits(state, old_visits) if old_visits else []:
        for activity in _resolve_existing_activities(state, forms.removeprefix("additional ")):
            _filter_visits_with_activity(state, activity, [visit])
    add_activities_to_visits(state, forms, reference_resolution.resolve_visits(state, visits or "it"))


def _resolve_existing_activities(state: AmendmentParseState, forms: str) -> list[Activity]:
    names = reference_resolution.split_activity_names(state, forms)
    state.last_forms = forms
    return list({(found := resolve_existing_activity(state, name)).oid: found for name in names}.values())


def remove_activities(state: AmendmentParseState, forms: str, visits: str = "") -> None:
    """`visits` may be "the study". Without it, removal from several visits must be confirmed."""
    candidates = _resolve_visits_or_all(state, visits)
    is_battery = match_full_text(THE_BATTERY, forms)
    for activity in (
        [_find_only_battery(state, candidates)] if is_battery else _resolve_existing_activities(state, forms)
    ):
        found = _filter_visits_with_activity(state, activity, candidates)
        if not visits and len(found) > 1:
            # In "remove ECG and add vital signs at Week 4", the visit may be meant for both.
            if not state.is_alone:
                raise ClauseParseError(f"Say at which visits {activity.name} goes, or “from the study”.")
            state.add_confirmation_question(f"No visit is named. Does {activity.name} go from every visit?")
        for visit in found:
            _remove_activity_from_visit(state, activity, visit)


def restrict_activities(
    state: AmendmentParseState, forms: str, visits: str, scope: str = "", old_visits: str = ""
) -> None:
    """Removes the forms from the visits in `scope`, by default all, that are not among `visits`."""
    kept = reference_resolution.resolve_visits(state, visits)
    stated = reference_resolution.resolve_visits(state, old_visits) if old_visits else []
    for activity in _resolve_existing_activities(state, forms):
        present = _filter_visits_with_activity(state, activity, _resolve_visits_or_all(state, scope))
        dropped = [visit for visit in present if visit.oid not in {other.oid for other in kept}]
        implied = [v.name for v in dropped if v not in stated and (stated or v.type != "scheduled")]
        if implied:
            state.add_confirmation_question(f"Does {activity.name} also go from {format_list(implied)}?")
        for visit in kept:
            _filter_visits_with_activity(state, activity, [visit])
        for visit in dropped:
            _remove_activity_from_visit(state, activity, visit)


def move_activities(state: AmendmentParseState, forms: str, visits: str, old_visits: str = "") -> None:
    """Without `old_visits`, each form must be at exactly one visit."""
    targets = reference_resolution.resolve_visits(state, visits)
    for activity in _resolve_existing_activities(state, forms):
        sources = _filter_visits_with_activity(state, activity, _resolve_visits_or_all(state, old_visits))
        if not old_visits and len(sources) > 1:
            raise ClauseParseError(f"Say from which visit {activity.name} moves.")
        source_oids, target_oids = ({visit.oid for visit in side} for side in (sources, targets))
        for target in (visit for visit in targets if visit.oid not in source_oids):
            if is_activity_at_visit(state, activity, target):
                raise ClauseParseError(
                    f"{target.name} already has {activity.name}. To drop it at {sources[0].name}, say "
                    "“remove”."
                )
            if refs := [ref for ref in _get_form_refs(state, sources[0]) if ref.form_oid == activity.oid]:
                state.edit(target, forms=[*_get_form_refs(state, target), *refs])
            else:
                link = _find_battery_links(state, sources[0], activity)[0]
                add_activity_to_visit(state, activity, target, link.mandatory)
        for source in (visit for visit in sources if visit.oid not in target_oids):
            _remove_activity_from_visit(state, activity, source)


def set_requirement(state: AmendmentParseState, requirement: str, forms: str = "", visits: str = "") -> None:
    """Without `forms`, it is the visits themselves that become optional or mandatory."""
    if not match_full_text("optional|mandatory|required|compulsory", requirement) or not (forms or visits):
        raise ClauseParseError("Say which form or visit becomes optional or mandatory.")
    mandatory = requirement.lower() != "optional"
    if not forms:
        for visit in reference_resolution.resolve_visits(state, visits):
            state.edit(visit, mandatory=mandatory)
        return
    changed = {"mandatory": mandatory} | ({"condition": ""} if mandatory else {})
    for activity in _resolve_existing_activities(state, forms):
        for visit in _filter_visits_with_activity(state, activity, _resolve_visits_or_all(state, visits)):
            for link in _find_battery_links(state, visit, activity):
                state.edit(link, mandatory=mandatory)
            refs = _get_form_refs(state, visit)
            state.edit(
                visit, forms=[r.model_copy(update=changed) if r.form_oid == activity.oid else r for r in refs]
            )


def copy_activities(state: AmendmentParseState, visits: str, like: str) -> None:
    """Only for visits that this amendment adds: an existing visit might also be meant to lose forms."""
    model = reference_resolution.resolve_visit(state, like)
    for visit in reference_resolution.resolve_visits(state, visits):
        if visit.key in state.base.by_key or visit.forms:
            raise ClauseParseError(f"{visit.name} already has forms. Say which are added or removed.")
        state.edit(visit, forms=model.forms)
        for battery in state.design.all(BatteryVersion):
            if is_activity_at_visit(state, battery, model):
                add_activity_to_visit(state, battery, visit)
