"""Proposes the objectives and endpoints, and links each endpoint to the forms that measure it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from documents.reading.facts.objectives import find_objectives
from documents.reading.facts.passages import ProtocolText
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.library.entries import list_members
from metricis.design.library.selection import find_entry_mentions, find_measuring_entries
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal
from metricis.text.phrase_index import build_phrase_key

# These entries' names are in many endpoints without being what is measured: "from randomisation".
INCIDENTAL_KEYS = {
    "dosing",
    "randomisation",
    "visit",
    "enrolment",
    "endpoint_events",
    "consent",
    "eligibility",
}
STATED_WEEK = re.compile(
    r"(?i)\b(?:at|to) (?:study )?(week|day) (\d{1,3})\b(?!\s*(?:,|and|or|to|-)\s*(?:week |day )?\d)"
)
MIN_NAME_KEY_LENGTH = 5


def propose_objectives(
    protocol: ProtocolText,
    forms: Sequence[PlannedForm],
    visits: Sequence[StudyEventDef],
    oids: OidGenerator,
    document_id: str | None,
) -> Iterator[Proposal]:
    counts: Counter[tuple[str, str]] = Counter()
    artifacts: list[Artifact] = []
    for aim in find_objectives(protocol):
        counts[aim.kind, aim.level] += 1
        name = f"{aim.level.capitalize()} {aim.kind} {counts[aim.kind, aim.level]}"
        stem = f"{aim.level} {counts[aim.kind, aim.level]}"
        if aim.kind == "objective":
            artifacts.append(
                Objective(
                    objective_oid=oids.generate(Objective, stem), name=name, level=aim.level, text=aim.text
                )
            )
        else:
            artifacts.append(
                Endpoint(
                    endpoint_oid=oids.generate(Endpoint, stem),
                    name=name,
                    level=aim.level,
                    text=aim.text,
                    objective_oid=None if aim.objective_index is None else artifacts[aim.objective_index].oid,
                    forms=_find_measuring_forms(aim.text, forms, protocol),
                    target_day=_find_target_day(aim.text, visits),
                )
            )
        source = citations.build_source(protocol.locate_excerpt(aim.excerpt), document_id)
        rationale = f"Stated among the protocol's {aim.level} {aim.kind}s."
        yield Proposal(artifacts[-1], rationale, citations.HIGH_CONFIDENCE, [source])


def _find_measuring_forms(text: str, forms: Sequence[PlannedForm], protocol: ProtocolText) -> list[str]:
    named = [mention.value for mention in find_entry_mentions(text, protocol.has_context)]
    entries = [entry for entry in named if entry.key not in INCIDENTAL_KEYS and not entry.fallback]
    keys = {key for entry in entries for key in (entry.key, *(member.key for member in list_members(entry)))}
    keys |= {entry.key for entry in find_measuring_entries(text)}
    if keys & {"survival", "death"} and not any("survival" in form.entry_keys for form in forms):
        keys.add("disposition")
    text_key = build_phrase_key(text)
    return [
        form.oid
        for form in forms
        if keys & (form.entry_keys | {definition.entry_key for definition in form.draft.definitions})
        or (
            not form.entry_keys & INCIDENTAL_KEYS
            and len(name_key := build_phrase_key(form.draft.name)) >= MIN_NAME_KEY_LENGTH
            and name_key in text_key
        )
    ]


def _find_target_day(text: str, visits: Sequence[StudyEventDef]) -> int | None:
    """The day of the one time point that `text` names, counted as the schedule counts its weeks or days."""
    stated = {(unit.lower(), int(number)) for unit, number in STATED_WEEK.findall(text)}
    if len(stated) != 1:
        return None
    [(unit, number)] = stated
    length = 7 if unit == "week" else 1
    printed = [
        (abs(int(match[1]) - number), visit.target_day + (number - int(match[1])) * length)
        for visit in visits
        if visit.target_day is not None
        and visit.target_day >= 0
        and (match := re.search(rf"(?i)\b{unit} (\d+)\b", f"{visit.name} {visit.label}"))
        and "cycle" not in f"{visit.name} {visit.label}".lower()
    ]
    return min(printed)[1] if printed else None
