"""Says what an amendment changes, for the notice that coordinators give to participants."""

from collections.abc import Iterator

from metricis.design.artifacts.base import Artifact
from metricis.design.artifacts.batteries import EventLinking
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design

MAX_SENTENCES = 12
UNLISTED_TYPES = (CutoverPlan, ConsentTrigger)


def _iter_visit_changes(
    old: StudyEventDef, new: StudyEventDef, design: Design, old_design: Design
) -> Iterator[str]:
    if old.name != new.name:
        yield f"{old.name} becomes {new.name}."
    if old.target_day is not None and new.target_day is not None and old.target_day != new.target_day:
        days = new.target_day - old.target_day
        unit, direction = "day" if abs(days) == 1 else "days", "later" if days > 0 else "earlier"
        yield f"{new.name} is {abs(days)} {unit} {direction}."
    if (old.window_before, old.window_after) != (new.window_before, new.window_after):
        yield f"The window of {new.name} changes."
    old_forms, new_forms = ({ref.form_oid for ref in visit.forms} for visit in (old, new))
    for oids, source, verb in (
        (new_forms - old_forms, design, "gains"),
        (old_forms - new_forms, old_design, "loses"),
    ):
        if names := sorted(source.get_name(("form_def", oid)) for oid in oids):
            yield f"{new.name} {verb} {', '.join(names)}."


def _describe_change(old: Artifact | None, new: Artifact | None, old_design: Design, design: Design) -> str:
    if isinstance(old, StudyEventDef) and isinstance(new, StudyEventDef):
        return " ".join(_iter_visit_changes(old, new, design, old_design)) or f"The visit {new.name} changes."
    if isinstance(artifact := new or old, EventLinking):
        source = design if new else old_design
        visit = source.get_name(("study_event_def", artifact.event_oid))
        battery = source.get_name(("battery_version", artifact.battery_oid))
        return f"{visit} {'now has' if new else 'no longer has'} {battery}."
    assert artifact is not None
    verb = "changes" if old and new else "is added" if new else "is removed"
    sentence = f"The {artifact.noun} {artifact.name} {verb}."
    if isinstance(new, ConsentVersion) and new.summary and new.summary != getattr(old, "summary", ""):
        return f"{sentence} {new.summary[:500]}"
    return sentence


def describe_design_changes(old: Design, new: Design) -> str:
    """Consents and visits come first. The text is the same for every participant, so it reveals no arm."""
    pairs = [(old.by_key.get(key), new.by_key.get(key)) for key in {**new.by_key, **old.by_key}]
    changed = [(a, b) for a, b in pairs if a != b and not isinstance(b or a, UNLISTED_TYPES)]
    changed.sort(key=lambda pair: not isinstance(pair[1] or pair[0], ConsentVersion | StudyEventDef))
    sentences = [_describe_change(before, after, old, new) for before, after in changed[:MAX_SENTENCES]]
    if len(changed) > MAX_SENTENCES:
        sentences.append(f"The version's page lists {len(changed) - MAX_SENTENCES} more.")
    return " ".join(sentences)
