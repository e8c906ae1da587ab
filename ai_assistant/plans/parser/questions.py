"""Builds the `answer_question` step for a `Question`."""

import re
from typing import Any

from ai_assistant.plans.parser.builder import PlanBuilder
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.patterns import STUDY
from ai_assistant.plans.parser.population import ParsedPopulation, build_not_participants_error
from ai_assistant.plans.parser.question_frames import Question
from metricis.cohorts.schemas import DOMAINS
from metricis.participants.models import ParticipantStatus

Definition = dict[str, Any]
ENROLLED = {"any_of": [{"kind": "enrolled"}]}
ABSENCE_KINDS = {*DOMAINS, "visit", "missed_visit", "status", "end_reason", "died"}
"""Screen failures lack these, so whether they count decides the answer to "how many have no ..."."""
PREDICATE_START = re.compile(
    r"(?<!who)(?<!that)(?<!and)(?<!\bor)(?<!not)(?<!have)(?<!were) (?=(?:ha(?:d|ve|s)|were|are|was|is|did|"
    r"do|took|take|"
    r"experienced|reported|completed|discontinued|withdrew|died|dropped|attended|used|developed|failed)\b)",
    re.I,
)


def _merge_definitions(first: Definition, second: Definition) -> Definition:
    merged = {role: [*first.get(role, []), *second.get(role, [])] for role in ("inclusion", "exclusion")}
    return {
        name: value
        for name, value in ({"entry": first.get("entry") or second.get("entry")} | merged).items()
        if value
    }


def _list_rules(definition: Definition, *roles: str) -> list[dict[str, Any]]:
    criteria = [
        c
        for role in roles
        for c in ([definition.get(role)] if role == "entry" else definition.get(role, []))
        if c
    ]
    return [rule for criterion in criteria for rule in criterion.get("any_of", [criterion])]


class QuestionParser:
    def __init__(self, draft: PlanBuilder, question: Question) -> None:
        self.draft, self.question = draft, question
        self.previous = draft.last_cohort if question.is_follow_up else None
        self.has_screen_failures = draft.study.participants.filter(
            status=ParticipantStatus.SCREEN_FAILED
        ).exists()
        self.includes_screen_failures = False

    def _get_previous_definition(self) -> Definition:
        if self.previous is None:
            return {}
        if self.previous.criteria is None:
            raise AmbiguousInputError(
                f"Ask about the members of “{self.previous.name}” once this plan has changed it."
            )
        query = self.previous.query or {}
        if query.get("is_ambiguous") and (options := query.get("interpretations")):
            return options[self.draft.selector.select_option([one["label"] for one in options])]["definition"]
        return self.previous.criteria

    def _parse_segments(self, segments: list[str]) -> Definition:
        draft, definition, populations = self.draft, dict[str, Any](), list[ParsedPopulation]()
        for segment in segments:
            named = draft.find_cohort(segment)
            if named and named.id and named.criteria is not None:
                draft.notes.append(f"“{segment}” is taken as the existing cohort of that name.")
                definition = _merge_definitions(definition, named.criteria)
                continue
            populations.append(population := draft.parse_population(segment))
            criteria = {
                role: draft.build_criteria(getattr(population, role)) for role in ("inclusion", "exclusion")
            }
            definition = _merge_definitions(definition, criteria)
            self.includes_screen_failures |= population.includes_screen_failures
        # The last description is what is counted, unless an earlier one is followed only by "how many".
        if populations and populations[-1].is_bare_term:
            raise build_not_participants_error(segments[-1])
        last = draft.last_cohort
        if (
            len(segments) == len(populations) == 1
            and last
            and not self.previous
            and self.question.measure != "percentage"
        ):
            if last.id or last.made_by:
                draft.check_whole_study(last, segments[0], populations[0])
            elif not populations[0].subject:
                draft.notes.append(
                    "This is about the whole study. Say “of them” to ask about the last answer."
                )
        return definition

    def _is_population_stated(self, definition: Definition) -> bool:
        """Whether the wording settles if screen failures count."""
        return self.includes_screen_failures or any(
            rule["kind"] in ("started", "enrolled")
            or ParticipantStatus.SCREEN_FAILED in rule.get("values", [])
            for rule in _list_rules(definition, "entry", "inclusion", "exclusion")
        )

    def _select_population(self, definition: Definition) -> Definition:
        if (
            not self.has_screen_failures
            or self._is_population_stated(definition)
            or self.question.is_refinement
        ):
            return definition
        is_absence = any(rule["kind"] in ABSENCE_KINDS for rule in _list_rules(definition, "exclusion"))
        is_membership = (
            self.question.measure == "count"
            and not self.question.group_by
            and re.search(rf"(?i)\bin {STUDY}", " ".join(self.question.segments))
        )
        if (is_absence or is_membership) and self.draft.selector.select_option(
            ["With screen failures", "Without screen failures"]
        ):
            return _merge_definitions({"inclusion": [ENROLLED]}, definition)
        return definition

    def _split_denominator(self) -> tuple[list[str], list[str]]:
        """For "what percentage of A had B", the descriptions of A and of B."""
        *fronted, last = self.question.segments or [""]
        cut = PREDICATE_START.search(f" {last}") or re.search(
            r"(?i) (?=(?:with|without|who|on)\b)", f" {last}"
        )
        offset = cut.start() if cut else 0
        return [*fronted, *filter(None, [last[:offset].strip()])], list(filter(None, [last[offset:].strip()]))

    def parse_definitions(self) -> dict[str, Definition]:
        """The query's `definition` and, for a percentage, its `denominator`."""
        previous = self._get_previous_definition()
        if self.question.measure != "percentage":
            return {
                "definition": self._select_population(
                    _merge_definitions(previous, self._parse_segments(self.question.segments))
                )
            }
        whole, part = map(self._parse_segments, self._split_denominator())
        whole = _merge_definitions(previous, whole)
        if self.has_screen_failures and not self._is_population_stated(_merge_definitions(whole, part)):
            self.draft.notes.append("Screen failures are left out. Say “of everyone screened” to count them.")
            whole = _merge_definitions({"inclusion": [ENROLLED]}, whole)
        return {"definition": _merge_definitions(whole, part), "denominator": whole}


def ask_question(draft: PlanBuilder, question: Question) -> None:
    if question.is_follow_up and draft.last_cohort is None and not question.is_refinement:
        raise AmbiguousInputError("Whom do you mean? There is no earlier answer or cohort to refer to.")
    parser, selector = QuestionParser(draft, question), draft.selector
    selector.begin_question()
    query: dict[str, Any] = parser.parse_definitions()
    notes = list(draft.notes)
    if interpretations := [
        {"label": label, "definition": parser.parse_definitions()["definition"]}
        for label in selector.iter_combinations()
    ]:
        query |= {"interpretations": interpretations, "is_ambiguous": selector.is_ambiguous}
    draft.notes[:] = notes + [
        f"Taken as: {point.labels[0]}."
        for point in selector.points
        if selector.is_ambiguous and not point.is_ambiguous
    ]
    selector.end_question()
    previous = parser.previous
    if question.is_refinement and previous and previous.query:
        query = {
            name: previous.query[name]
            for name in ("measure", "group_by", "denominator")
            if name in previous.query
        } | query
        if "denominator" in query and question.segments:
            raise AmbiguousInputError(
                "Please ask for the percentage again in full, so that it is clear whom it is of."
            )
        if draft.calls and previous.made_by is draft.calls[-1]:
            draft.calls.pop()
    query |= {
        name: value
        for name, value in (("measure", question.measure), ("group_by", question.group_by))
        if value
    }
    draft.add_step("answer_question", **query)
    draft.set_last_query(query, draft.calls[-1])
