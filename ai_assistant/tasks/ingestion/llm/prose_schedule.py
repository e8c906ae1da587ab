"""A schedule from Claude's reading of running text, for a protocol in which code finds no table."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ai_assistant.llm.grounding import normalize_text
from ai_assistant.tasks.ingestion.llm.contributions import MODEL_ONLY_CONFIDENCE
from ai_assistant.tasks.ingestion.llm.evidence import (
    ProtocolEvidence,
    describe_missing_quote,
    format_citation,
)
from ai_assistant.tasks.ingestion.llm.relevance import contains_name
from ai_assistant.tasks.ingestion.llm.schemas import ProseActivity, ProseSchedule, ProseVisit
from ai_assistant.tasks.ingestion.llm.timing_grounding import describe_timing, find_unsupported_timing
from documents.reading.model import (
    Ambiguity,
    AmbiguityOption,
    ExtractedSchedule,
    ExtractedTiming,
    ScheduleActivity,
    ScheduleMark,
    ScheduleVisit,
    SourceLocation,
)
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.sources import MARKED_FORMS_LOCATOR
from metricis.design.formatting import format_list
from metricis.design.proposals import Proposal, SourceCitation

TITLE = "Visits described in the text"
RATIONALE = "No schedule table was found. Claude read this from the text."


def _build_location(source: SourceCitation | None) -> SourceLocation:
    return SourceLocation(source.page, source.section, source.quote) if source else SourceLocation()


@dataclass
class ProseScheduleBuilder:
    """Merges the answers for several text chunks. Visits and activities are deduplicated by name."""

    evidence: ProtocolEvidence
    visits: dict[str, ScheduleVisit] = field(default_factory=dict)
    activities: dict[str, ScheduleActivity] = field(default_factory=dict)

    def add_answer(self, answer: ProseSchedule) -> None:
        for extracted in (visit for visit in answer.visits if visit.name.strip()):
            visit = self._add_visit(extracted)
            for activity in (activity for activity in extracted.activities if activity.name.strip()):
                self._add_activity(activity, visit)

    def build_schedules(self) -> list[ExtractedSchedule]:
        visits, activities = list(self.visits.values()), list(self.activities.values())
        if start := next((visit for visit in visits if visit.timing.target_day == 0), None):
            start.is_day_zero = True
        pages = sorted({visit.place.page for visit in visits if visit.place.page})
        return [ExtractedSchedule(TITLE, pages, visits, activities)] if visits else []

    def _add_visit(self, extracted: ProseVisit) -> ScheduleVisit:
        source, stated = self.evidence.locate_quote(extracted.quote), extracted.get_stated_fields()
        blank = ExtractedTiming("scheduled" if extracted.scheduled else "unscheduled")
        visit = self.visits.setdefault(
            normalize_text(extracted.name), ScheduleVisit([extracted.name], extracted.name, timing=blank)
        )
        if source and not visit.place.quote:
            visit.place = _build_location(source)
        elif source:
            visit.evidence.append(_build_location(source))
        confirmed_timing = asdict(visit.timing)
        model_timing: dict[str, Any] = confirmed_timing | stated
        if source is None:
            objection = describe_missing_quote(extracted.quote)
        elif unsupported_fields := find_unsupported_timing(
            stated, source.quote, model_timing["target_day"], self.evidence.has_day_zero
        ):
            objection = (
                f"That {format_list(unsupported_fields)} does not follow from "
                f"its quote, {format_citation(source)}."
            )
        elif any(confirmed_timing[name] not in (None, "", value) for name, value in stated.items()):
            objection = (
                f"Here it quotes {format_citation(source)}, but another passage "
                f"gave {describe_timing(confirmed_timing)}."
            )
        else:
            visit.timing = replace(visit.timing, **stated)  # type: ignore[arg-type]
            return visit
        answers = [
            AmbiguityOption(f"As far as it is confirmed: {describe_timing(confirmed_timing)}"),
            AmbiguityOption(f"As read by Claude: {describe_timing(model_timing)}", stated),
        ]
        text = (
            f"Is there a visit {extracted.name}, and when? Claude reads "
            f"{describe_timing(model_timing)}. {objection}"
        )
        visit.doubts.append(
            Ambiguity(f"claude:{extracted.name}:{len(visit.doubts)}", text, answers if stated else [])
        )
        return visit

    def _add_activity(self, extracted: ProseActivity, visit: ScheduleVisit) -> None:
        source = self.evidence.locate_quote(extracted.quote)
        activity = self.activities.setdefault(
            normalize_text(extracted.name), ScheduleActivity(extracted.name)
        )
        index = list(self.visits).index(normalize_text(visit.name))
        if all(mark.visit != index for mark in activity.marks):
            condition = (source.quote if source else "Not confirmed") if extracted.conditional else ""
            activity.marks.append(ScheduleMark(index, condition=condition))
        if source and contains_name(source.quote, extracted.name):
            visit.evidence.append(_build_location(source))
            activity.place = activity.place if activity.place.quote else _build_location(source)
            return
        objection = (
            f"Its quote, {format_citation(source)}, does not name it."
            if source
            else describe_missing_quote(extracted.quote)
        )
        text = f"Claude reads that {extracted.name} is done at {visit.name}. {objection} Is it?"
        ambiguity = Ambiguity(f"claude:{visit.name}:{extracted.name}", text)
        visit.doubts.append(ambiguity)
        activity.doubts.append(ambiguity)


def mark_as_model_output(proposal: Proposal) -> Proposal:
    """Replaces the origin, rationale and sources of a visit or form, which were built as if from a table."""
    if not isinstance(proposal.artifact, StudyEventDef | FormDef):
        return proposal
    # Where no quote was found, the source only repeats the name that Claude gave.
    real = [
        s
        for s in proposal.sources
        if s.locator != MARKED_FORMS_LOCATOR and (s.page or s.quote != proposal.artifact.name)
    ]
    return replace(
        proposal,
        origin="model",
        rationale=RATIONALE,
        confidence=min(proposal.confidence, MODEL_ONLY_CONFIDENCE),
        sources=list({source.quote: source for source in real}.values()),
    )
