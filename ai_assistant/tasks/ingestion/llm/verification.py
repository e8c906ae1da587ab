"""Verifies Claude's answers about the grid.

A grounded answer that fills a gap is applied; others become questions.
"""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ai_assistant.llm.grounding import QuoteIndex, extract_duration_days, normalize_text
from ai_assistant.tasks.ingestion.llm.contributions import ModelContribution
from ai_assistant.tasks.ingestion.llm.evidence import (
    ProtocolEvidence,
    describe_missing_quote,
    format_citation,
    format_quote,
)
from ai_assistant.tasks.ingestion.llm.prompt_grid import PromptGrid
from ai_assistant.tasks.ingestion.llm.relevance import contains_name
from ai_assistant.tasks.ingestion.llm.schemas import (
    ChoiceOutput,
    ConditionOutput,
    ScheduleAnswers,
    VisitTimingOutput,
)
from ai_assistant.tasks.ingestion.llm.timing_grounding import describe_timing, find_unsupported_timing
from documents.reading.model import Ambiguity, AmbiguityOption, ExtractedTiming, ScheduleVisit
from metricis.design.formatting import format_list
from metricis.design.proposals import SourceCitation

LENGTH = re.compile(r"([1-9]\d{0,2}) days")
_SPAN = r"\d+[ -]?(?:days?|weeks?)"
_IS = r"(?:is|are|be|lasts?|lasting|of|=|equals?|means|as|every|spans?|runs? for|comprises?|\()"
# Patterns that verify a cycle or month length in a quote. No other answer can be verified.
UNIT_LENGTH_PATTERNS = {
    unit: re.compile(
        rf"({_SPAN})\)? (?:(?:treatment|dosing|study|per|each) )?{unit}(?!s? ?\d)"
        rf"|{unit}s?\b[^.;\d]{{0,60}}?{_IS} ?({_SPAN})(?! (?:before|after|prior|of))"
    )
    for unit in ("cycle", "month")
}
CONDITION_WORDS = re.compile(
    r"(?i)\b(?:only|if|unless|optional|when|where|who|whose|except|may|need not|not required|subset"
    r"|sub-?study|discretion|as (?:needed|required|clinically)"
    r"|wom[ae]n|females?|males?|wo?cbp|arm|cohort|selected)\b"
)
TIMEPOINT_FIELDS = frozenset({"target_day", "anchor", "type"})
WINDOW_FIELDS = frozenset({"window_before", "window_after"})
RELATIVE_TIMING_FIELDS = ("anchor", "anchor_offset_days", "repeat_every_days")


@dataclass
class ScheduleAnswerVerifier:
    """Mutates the grid's visits and marks. `contributions` is keyed by the grid's visit ids, such
    as "V1".
    """

    grid: PromptGrid
    evidence: ProtocolEvidence
    contributions: dict[str, ModelContribution] = field(
        default_factory=lambda: defaultdict(ModelContribution)
    )
    unmatched_count: int = 0  # answers that refer to no entry of the grid

    def apply_answers(self, request_index: int, answers: ScheduleAnswers) -> None:
        for choice in {choice.question: choice for choice in answers.choices}.values():
            self._apply_choice(request_index, choice)
        for timing in answers.timings:
            self._apply_timing(request_index, timing)
        for condition in answers.conditions:
            self._apply_condition(request_index, condition)

    def _apply_choice(self, request_index: int, choice: ChoiceOutput) -> None:
        question = self.grid.questions.get(choice.question)
        if question is None:
            self.unmatched_count += 1
            return
        affected_visits = [
            (n, v, d) for n, v in self.grid.visits.items() for d in v.doubts if d.key == question.key
        ]
        source, unit = self.evidence.locate_quote(choice.quote), question.key.rpartition(":")[2]
        for _, _, ambiguity in affected_visits if unit in UNIT_LENGTH_PATTERNS else []:
            _add_length_option(ambiguity, choice.answer)
        labels = [answer.label for answer in question.answers]
        objection = _find_choice_objection(choice, labels, unit, source)
        # Another open question's answers were worked out from the timing as it stands.
        settled = not objection and (
            choice.answer == labels[0] or all(len(v.doubts) == 1 for _, v, _ in affected_visits)
        )
        for name, visit, ambiguity in affected_visits:
            if settled and source:
                changes = ambiguity.answers[labels.index(choice.answer)].changes
                visit.timing = replace(visit.timing, **changes)  # type: ignore[arg-type]
                visit.explanation = visit.explanation if choice.answer == labels[0] else ""
                explanation = (
                    f"Claude answered “{ambiguity.text}” with {choice.answer}, "
                    f"from {format_citation(source)}."
                )
                self.contributions[name].add_evidence(request_index, explanation, source, changed=True)
            else:
                self.contributions[name].add_evidence(request_index, "", source)
        opinion = f"Claude answers {format_quote(choice.answer)}" + (
            f" from {format_citation(source)}." if source else "."
        )
        text = f"{question.text} Code took “{labels[0]}”. {opinion} {objection}".strip()
        for visit in (*self.grid.visits.values(), *self.grid.columns.values()):
            remaining = (d for d in visit.doubts if not (settled and d.key == question.key))
            visit.doubts = [replace(d, text=text) if d.key == question.key else d for d in remaining]

    def _apply_timing(self, request_index: int, timing: VisitTimingOutput) -> None:
        visit = self.grid.visits.get(timing.visit)
        if visit is None:
            self.unmatched_count += 1
            return
        read, source = asdict(visit.timing), self.evidence.locate_quote(timing.quote)
        changes = {name: value for name, value in timing.get_stated_fields().items() if read[name] != value}
        if not changes:
            return
        model_timing = _merge_timing(visit.timing, changes)
        differing = [name for name in read if model_timing[name] != read[name]]
        # This answer resolves a question about a missing time point. Other questions stay open.
        placed = read["target_day"] is None and not read["anchor"] and changes.keys() & TIMEPOINT_FIELDS
        remaining = [d for d in visit.doubts if not (placed and self._is_timing_question(d))]
        if source is None:
            objection = describe_missing_quote(timing.quote)
        elif unsupported_fields := self._find_unsupported_claims(
            timing.visit, changes, model_timing, source.quote
        ):
            objection = (
                f"That {format_list(unsupported_fields)} does not follow from "
                f"its quote, {format_citation(source)}."
            )
        elif any(read[name] not in (None, "") for name in differing):
            objection = f"It contradicts the grid, and quotes {format_citation(source)}."
        elif any(answer.changes.keys() & changes for ambiguity in remaining for answer in ambiguity.answers):
            objection = f"It quotes {format_citation(source)}."
        else:
            visit.timing, visit.doubts = replace(visit.timing, **changes), remaining  # type: ignore[arg-type]
            visit.explanation = "" if placed else visit.explanation
            explanation = f"Claude read “{describe_timing(changes)}” from {format_citation(source)}."
            self.contributions[timing.visit].add_evidence(request_index, explanation, source, changed=True)
            return
        answers = [
            AmbiguityOption(
                f"{reader_label}: {describe_timing(values)}", {name: values[name] for name in differing}
            )
            for reader_label, values in (("As read by code", read), ("As read by Claude", model_timing))
        ]
        text = (
            f"When is {visit.name}? Code read {describe_timing(read)}; Claude reads "
            f"{describe_timing(model_timing)}. {objection}"
        )
        visit.doubts.append(Ambiguity(f"claude:{timing.visit}:{len(visit.doubts)}", text, answers))
        self.contributions[timing.visit].add_evidence(request_index, "", source)

    def _is_timing_question(self, ambiguity: Ambiguity) -> bool:
        """Whether `ambiguity` belongs to exactly one visit and its options set a time point."""
        visit_count = sum(
            other.key == ambiguity.key for visit in self.grid.visits.values() for other in visit.doubts
        )
        return visit_count == 1 and any(
            answer.changes.keys() & TIMEPOINT_FIELDS for answer in ambiguity.answers
        )

    def _find_unsupported_claims(
        self, name: str, changes: dict[str, Any], model_timing: dict[str, Any], quote: str
    ) -> list[str]:
        window = {side: model_timing[side] for side in WINDOW_FIELDS if changes.keys() & WINDOW_FIELDS}
        unsupported_fields = find_unsupported_timing(
            changes | window, quote, model_timing["target_day"], self.evidence.has_day_zero
        )
        # One window may be stated for all visits, but a time must be stated of this one.
        visit, column = self.grid.visits[name], self.grid.columns[name]
        is_about_visit = (
            any(QuoteIndex(note.text).find_quote(quote) for note in column.notes)
            or any(QuoteIndex(quote).find_quote(printed) for printed in (visit.name, *column.header))
            or contains_name(quote, visit.name)
        )
        return unsupported_fields or (
            [] if is_about_visit or changes.keys() <= WINDOW_FIELDS else ["this is the visit meant"]
        )

    def _apply_condition(self, request_index: int, condition: ConditionOutput) -> None:
        activity = self.grid.rows.get(condition.row)
        if activity is None:
            self.unmatched_count += 1
            return
        columns, source = self.grid.column_visits[condition.row], self.evidence.locate_quote(condition.quote)
        marks = {name: mark for mark in activity.marks for name in columns[mark.visit]}
        for name in _expand_visit_ranges(condition.visits) or marks:
            if name not in self.grid.visits:
                self.unmatched_count += 1
                continue
            mark, visit = marks.get(name), self.grid.visits[name]
            if mark and mark.condition:
                continue
            notes = [*activity.notes, *(mark.notes if mark else []), *self.grid.columns[name].notes]
            is_in_own_notes = any(QuoteIndex(note.text).find_quote(condition.quote) for note in notes)
            if (
                source
                and mark
                and is_in_own_notes
                and CONDITION_WORDS.search(source.quote)
                and not self.grid.columns[name].parts
            ):
                mark.condition = source.quote
                explanation = f"Claude read a footnote as making {activity.name} conditional."
                self.contributions[name].add_evidence(request_index, explanation, source, changed=True)
                continue
            read = "always done" if mark else "not done"
            evidence_text = (
                f"It quotes {format_citation(source)}." if source else describe_missing_quote(condition.quote)
            )
            text = (
                f"Is {activity.name} conditional here? The grid has it as {read}; Claude reads it as done "
                f"on a condition. {evidence_text} If Claude is right, edit the visit's forms."
            )
            _add_unique_ambiguity(
                visit, Ambiguity(f"claude:{condition.row}:{read}:{condition.quote[:40]}", text)
            )
            self.contributions[name].add_evidence(request_index, "", source)


def _add_unique_ambiguity(visit: ScheduleVisit, ambiguity: Ambiguity) -> None:
    if all(other.key != ambiguity.key for other in visit.doubts):
        visit.doubts.append(ambiguity)


def _expand_visit_ranges(names: list[str]) -> list[str]:
    """Expands ranges of visit ids: "V2-V4" gives three."""
    spelled = []
    for name in names:
        run = re.fullmatch(r"V(\d{1,4})-V(\d{1,4})", name)
        spelled += [f"V{n}" for n in range(int(run[1]), int(run[2]) + 1)] or [name] if run else [name]
    return spelled


def _merge_timing(
    timing: ExtractedTiming, changes: dict[str, int | str | None]
) -> dict[str, int | str | None]:
    """Applies `changes`. A visit has either `target_day` or relative timing, never both."""
    values, blank = asdict(timing), asdict(ExtractedTiming())
    if "target_day" in changes:
        values |= {name: blank[name] for name in (*RELATIVE_TIMING_FIELDS, "type")}
    values |= changes
    if not changes.keys().isdisjoint(RELATIVE_TIMING_FIELDS):
        values["target_day"] = None
    return values


def _add_length_option(ambiguity: Ambiguity, label: str) -> None:
    """Adds the length in `label` as an option.

    Days are linear in the length, so they are interpolated from two options.
    """
    known = [(int(m[1]), a.changes) for a in ambiguity.answers if (m := LENGTH.fullmatch(a.label))]
    length_match = LENGTH.fullmatch(label)
    if not length_match or len(known) < 2 or int(length_match[1]) in dict(known):
        return
    (first, low), (second, high) = known[:2]
    share = (int(length_match[1]) - first) / (second - first)
    changes = {
        name: round(a + (b - a) * share) if isinstance(a, int) and isinstance(b := high[name], int) else a
        for name, a in low.items()
    }
    ambiguity.answers.append(AmbiguityOption(label, changes))


def _find_choice_objection(
    choice: ChoiceOutput, labels: list[str], unit: str, source: SourceCitation | None
) -> str:
    """Returns the reason that `choice` cannot resolve its question, or "" if it can."""
    if source is None:
        return describe_missing_quote(choice.quote)
    length = LENGTH.fullmatch(choice.answer)
    if unit not in UNIT_LENGTH_PATTERNS or not length or choice.answer not in labels:
        return "Code cannot confirm that from the quote."
    proven = extract_duration_days(
        "; ".join(a or b for a, b in UNIT_LENGTH_PATTERNS[unit].findall(normalize_text(source.quote)))
    )
    if proven != {int(length[1])}:
        return "That length does not follow from the quote."
    return "The two disagree." if choice.answer != labels[0] and LENGTH.fullmatch(labels[0]) else ""
