"""Converts visits to REDCap's arms and events, named and ordered by REDCap's own rules."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from string import ascii_lowercase

from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.exchange.redcap import terms
from metricis.exchange.timing import list_occurrence_days

# These CDASH domains record events as they happen, so a repeating form in one of them is a log.
LOG_DOMAINS = frozenset({"AE", "CE", "CM", "DV", "HO", "MH", "PR"})
LOG_VISIT = StudyEventDef(event_oid="SE.METRICIS.LOGS", name="Logs", type="common", mandatory=False)


@dataclass
class RedcapEvent:
    """One occurrence of `visit` in one arm."""

    visit: StudyEventDef
    arm_number: int
    name: str
    day: int
    forms: list[FormRef] = field(default_factory=list)
    repeats: bool = False
    unique_name: str = ""

    @property
    def custom_label(self) -> str:
        visit = self.visit
        interval = visit.repeat_every_days if self.repeats else None
        undated = terms.UNDATED[visit.type] if visit.target_day is None else ""
        return terms.format_event_label(undated, interval)


def list_arms(design: Design, is_blinded: bool) -> list[Arm]:
    """A record's REDCap arm is visible to every user, so a blinded study has a single unnamed arm."""
    arms = design.all(Arm) if design.visits and not is_blinded else []
    return arms or [Arm(arm_oid="ARM", name=terms.DEFAULT_ARM)]


def is_log(form: FormDef) -> bool:
    words = f"{form.name} {form.category}".lower().split()
    return form.repeating and (form.cdash_domain in LOG_DOMAINS or "log" in words)


def build_events(design: Design, visits: list[StudyEventDef], arm_number: int) -> list[RedcapEvent]:
    """Returns one arm's events in the order that REDCap shows them: by day offset, then by name."""
    # An undated visit gets the next day offset, because REDCap would otherwise sort it by name.
    first_dated = next((index for index, visit in enumerate(visits) if visit.target_day is not None), None)
    day = -1 if first_dated is None else (visits[first_dated].target_day or 0) - first_dated - 1
    events: list[RedcapEvent] = []
    for visit in visits:
        occurrences = list(_iter_occurrences(visit, arm_number, day + 1))
        day = occurrences[-1].day if visit.target_day is None else max(day, occurrences[-1].day)
        events += occurrences
    _move_logs(design, events, arm_number)
    repeating_forms = {form.oid for form in design.forms if form.repeating}
    for event in events:
        # REDCap repeats either a whole event or some of its instruments, never both.
        has_repeating_form = any(ref.form_oid in repeating_forms for ref in event.forms)
        event.repeats |= event.visit.type == "unscheduled" and not has_repeating_form
    _assign_unique_names(events)
    return events


def _iter_occurrences(visit: StudyEventDef, arm_number: int, default_day: int) -> Iterator[RedcapEvent]:
    name, interval = " ".join(visit.name.split()), max(visit.repeat_every_days or 0, 0)
    if not (days := list_occurrence_days(visit)):
        day = default_day if visit.target_day is None else visit.target_day
        yield RedcapEvent(visit, arm_number, _truncate_name(name), day, list(visit.forms), bool(interval))
        return
    for number, day in enumerate(days, 1):
        suffix = f" ({number} of {len(days)})" if len(days) > 1 else ""
        yield RedcapEvent(visit, arm_number, _truncate_name(name, suffix), day, list(visit.forms))


def _truncate_name(name: str, suffix: str = "") -> str:
    return name[: terms.MAX_EVENT_NAME - len(suffix)].strip() + suffix


def _move_logs(design: Design, events: list[RedcapEvent], arm_number: int) -> None:
    """Leaves each log in exactly one non-repeating event, adding an event for logs if there is none."""
    scheduled_oids = {ref.form_oid for visit in design.visits for ref in visit.forms}
    last_day = max(event.day for event in events)
    log_event = RedcapEvent(LOG_VISIT, arm_number, LOG_VISIT.name, last_day + 1)
    for form in filter(is_log, design.forms):
        uses = [event for event in events if any(ref.form_oid == form.oid for ref in event.forms)]
        if not uses and form.oid in scheduled_oids:  # It belongs to another arm
            continue
        candidates = (e for e in uses if not e.repeats and (len(uses) == 1 or e.visit.type == "common"))
        target = next(candidates, log_event)
        for event in uses:
            if event is not target:
                event.forms = [ref for ref in event.forms if ref.form_oid != form.oid]
        if target is log_event:
            log_event.forms.append(FormRef(form_oid=form.oid))
    if log_event.forms:
        events.append(log_event)


def _assign_unique_names(events: list[RedcapEvent]) -> None:
    """Sorts `events` and derives each unique name as REDCap does, which ignores given ones."""
    stem_counts: Counter[str] = Counter()
    for number, event in enumerate(events, 1):
        stem = terms.derive_event_stem(event.name)
        stem_counts[stem] += 1
        if not stem or stem_counts[stem] > len(ascii_lowercase):
            event.name = _truncate_name(f"Event {number}: {event.name}")
    events.sort(key=lambda event: (event.day, event.name.casefold()))
    stem_counts.clear()
    for event in events:
        stem = terms.derive_event_stem(event.name)
        letter = ascii_lowercase[stem_counts[stem]] if stem_counts[stem] else ""
        event.unique_name = f"{stem}_arm_{event.arm_number}{letter}"
        stem_counts[stem] += 1
