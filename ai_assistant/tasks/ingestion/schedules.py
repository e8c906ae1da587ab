"""Proposes a visit for each column of the schedules. The `forms` package adds their forms."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.forms.plan import MarkedVisit
from documents.reading.model import ExtractedSchedule, ScheduleActivity, ScheduleMark, ScheduleVisit
from documents.reading.timing import DAY_ZERO
from documents.reading.timing.alternatives import is_mark_for_visit
from metricis.design.artifacts.schedule import Arm, StudyEventDef
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, ProposalQuestion, QuestionOption

NAME_LENGTH = 300
# Below the threshold of "Accept confident".
ASSUMED_CONFIDENCE = 0.7
SUBGROUP = re.compile(r"\b(arms?|cohorts?|groups?|sub-?study|only)\b", re.IGNORECASE)


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


@dataclass
class ScheduleProposer:
    oids: OidGenerator
    arms: Sequence[Arm]
    document_id: str | None
    marked_visits: list[MarkedVisit] = field(default_factory=list)

    def propose_visits(self, schedules: Sequence[ExtractedSchedule]) -> list[Proposal]:
        """Also fills `marked_visits`, which lines up with the result."""
        visits: list[Proposal] = []
        for schedule, name in zip(schedules, _build_schedule_names(schedules), strict=True):
            marks: dict[int, list[tuple[ScheduleActivity, ScheduleMark]]] = defaultdict(list)
            for activity in schedule.activities:
                for mark in activity.marks:
                    marks[mark.visit].append((activity, mark))
            column_visits: dict[int, list[StudyEventDef]] = defaultdict(list)
            for index, part in iter_ordered_visits(schedule.visits):
                column = schedule.visits[index]
                part_marks = [
                    (row, mark)
                    for row, mark in marks[index]
                    if part is column or is_mark_for_visit(mark.text, part)
                ]
                visits.append(
                    self._propose_visit(schedule, name, column, part, part_marks, order=len(visits) + 1)
                )
                visit = visits[-1].artifact
                assert isinstance(visit, StudyEventDef)
                column_visits[index].append(visit)
                self.marked_visits.append(MarkedVisit(visit, part_marks, column_visits[index]))
        return list(_resolve_anchors(visits))

    def _propose_visit(
        self,
        schedule: ExtractedSchedule,
        schedule_name: str,
        column: ScheduleVisit,
        part: ScheduleVisit,
        marks: list[tuple[ScheduleActivity, ScheduleMark]],
        order: int,
    ) -> Proposal:
        name = (part.name or " ".join(column.header) or f"Column {order}")[:NAME_LENGTH]
        arms, arm_questions = self._resolve_arms(schedule) if schedule_name else ([], [])
        notes = [*column.notes, *(part.notes if part is not column else [])]
        visit = StudyEventDef(
            event_oid=self.oids.generate(StudyEventDef, name),
            name=name,
            mandatory=part.timing.type == "scheduled" and not column.condition,
            is_day_zero=part.is_day_zero,
            number=(part.number or column.number)[:NAME_LENGTH],
            label=(part.label or column.label)[:NAME_LENGTH],
            period=(part.period or column.period)[:NAME_LENGTH],
            schedule=schedule_name,
            order=order,
            arms=arms,
            notes=[*filter(None, [column.condition]), *citations.list_note_texts(notes)],
            **{k: v for k, v in asdict(part.timing).items() if k in StudyEventDef.model_fields},
        )
        header = citations.build_source(column.place, self.document_id, " | ".join(column.header))
        repeated_headers = [
            citations.build_source(location, self.document_id, header.quote) for location in column.repeats
        ]
        evidence = [
            citations.build_source(location, self.document_id)
            for location in part.evidence or column.evidence
        ]
        # A column's answers are about its first visit, so they are no guide to the others.
        own_ambiguities = part.doubts or (column.doubts if part.timing == column.timing else [])
        is_affected = not own_ambiguities and part.timing.type == "scheduled"
        asked = [ProposalQuestion(key=d.key, text=d.text) for d in column.doubts if is_affected]
        questions = [*citations.build_questions(own_ambiguities), *asked, *arm_questions]
        explanation = " ".join([part.explanation or column.explanation, *column.assumptions])
        return Proposal(
            visit,
            f"A column of the schedule, with {len(marks)} of its rows marked. {explanation}".strip(),
            citations.AMBIGUOUS_CONFIDENCE if questions else _compute_confidence(column, part),
            [
                header,
                *repeated_headers,
                *evidence,
                *citations.build_note_sources(notes, self.document_id),
            ],
            questions,
        )

    def _resolve_arms(self, schedule: ExtractedSchedule) -> tuple[list[str], list[ProposalQuestion]]:
        """Returns the OIDs of the arms that follow `schedule`, or a question if its scope matches no arm's
        name.
        """
        scope = " ".join(_split_words(schedule.scope))
        named = [arm.oid for arm in self.arms if f" {' '.join(_split_words(arm.name))} " in f" {scope} "]
        if named or not (self.arms and SUBGROUP.search(schedule.scope)):
            return named, []
        options = [
            QuestionOption(label="Every arm"),
            *(QuestionOption(label=a.name, changes={"arms": [a.oid]}) for a in self.arms),
        ]
        text = f"Which arm follows the schedule for “{schedule.scope}”?"
        return [], [ProposalQuestion(key=f"arms:{scope}", text=text, options=options)]


def _compute_confidence(column: ScheduleVisit, part: ScheduleVisit) -> float:
    """The confidence in a visit that has no open question, from the weakest evidence for its timing."""
    timing = part.timing
    is_untimed = timing.type == "scheduled" and timing.target_day is None and not timing.anchor
    if column.assumptions or (is_untimed and not timing.repeat_every_days):
        return ASSUMED_CONFIDENCE
    return citations.INCOMPLETE_CONFIDENCE if part.evidence or column.evidence else citations.HIGH_CONFIDENCE


def iter_ordered_visits(columns: Sequence[ScheduleVisit]) -> Iterator[tuple[int, ScheduleVisit]]:
    """Yields (column index, visit). Visits of adjacent multi-visit columns are interleaved by target day."""
    for has_parts, run in groupby(enumerate(columns), lambda entry: bool(entry[1].parts)):
        visits = [(index, part) for index, column in run for part in column.parts or [column]]
        if has_parts and all(part.timing.target_day is not None for _, part in visits):
            visits.sort(key=lambda entry: entry[1].timing.target_day or 0)
        yield from visits


def _resolve_anchors(proposals: list[Proposal]) -> Iterator[Proposal]:
    """Sets `anchor_event_oid` when exactly one visit in the same schedule has the anchor's name."""
    visits = [proposal.artifact for proposal in proposals if isinstance(proposal.artifact, StudyEventDef)]
    named: dict[tuple[str, str], list[str]] = defaultdict(list)
    for visit in visits:
        for name in {visit.name.casefold(), *([DAY_ZERO.casefold()] if visit.is_day_zero else [])}:
            named[visit.schedule, name].append(visit.oid)
    for proposal, visit in zip(proposals, visits, strict=True):
        found = named[visit.schedule, visit.anchor.casefold()]
        if len(found) == 1 and found != [visit.oid]:
            proposal.artifact = visit.model_copy(update={"anchor_event_oid": found[0]})
        yield proposal


def _build_schedule_names(schedules: Sequence[ExtractedSchedule]) -> list[str]:
    """Distinct names, or no name when there is only one schedule."""
    if len(schedules) == 1:
        return [""]
    names = [(schedule.scope or schedule.title or "Schedule")[:NAME_LENGTH] for schedule in schedules]
    return [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
