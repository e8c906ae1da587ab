"""Finds the participants who meet one rule of a cohort definition."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property, reduce
from typing import Any

from django.db.models import Q, QuerySet

from metricis.cohorts.models import ConceptSet
from metricis.cohorts.schemas import (
    DOMAINS,
    HIERARCHY,
    RECORD_COLUMNS,
    CohortDefinition,
    CohortRule,
    ConceptSetSpec,
    ConceptSetTerm,
)
from metricis.cohorts.visits import find_missed_visit_keys, query_attended_visits
from metricis.cohorts.vocabulary import COLUMNS, get_level_column, query_domain_rows
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.dates import compute_study_day, parse_date_range
from metricis.participants.models import AdverseEvent, Consent, Disposition, Participant, ParticipantStatus
from metricis.studies.models import Study
from metricis.text.normalization import fold_case

SERIOUS = reduce(operator.or_, (Q(**{flag: True}) for flag in ("serious", *AdverseEvent.CRITERIA)))
SERIOUSNESS_FILTERS = {
    "flagged": Q(serious=True),
    "death": Q(death=True) | Q(outcome__iexact="fatal") | Q(grade=5),
}
DEATH_TERMS = ("death", "died", "dead", "deceased")
NOT_ENROLLED = (ParticipantStatus.SCREENING, ParticipantStatus.SCREEN_FAILED)
MILESTONES = ("died", "visit", "missed_visit", "consent")

Key = Any
"""A participant's key, as the database driver gives it."""


def _combine_with_or(conditions: Iterable[Q]) -> Q:
    return reduce(operator.or_, conditions, Q(pk__in=[]))


def _build_text_filter(name: str, text: str) -> Q:
    """Match field `name` to `text`, ignoring case and spacing.

    A regex is slow on SQLite, so it is the last resort.
    """
    letters = (
        f"({c.lower()}|{c.upper()})" if c.isalpha() else r"\s+" if c == " " else re.escape(c) for c in text
    )
    exact_filter, regex_filter = (
        Q(**{f"{name}__iexact": text}),
        Q(**{f"{name}__regex": f"^{''.join(letters)}$"}),
    )
    if not text.isascii():
        return regex_filter
    return (
        Q(**{f"{name}__istartswith": text.split()[0]}) & (exact_filter | regex_filter)
        if " " in text
        else exact_filter
    )


def _build_concept_filter(concept: ConceptSetTerm, domain: str) -> Q:
    condition = _build_text_filter(get_level_column(concept.level), concept.term)
    if not concept.descendants and concept.level != "verbatim":
        levels = HIERARCHY[domain]
        for lower in levels[levels.index(concept.level) + 1 :]:
            condition &= Q(**{lower: ""}) | _build_text_filter(lower, concept.term)
    return condition


def _build_concept_set_filter(spec: ConceptSetSpec, excluded: bool) -> Q:
    return _combine_with_or(
        _build_concept_filter(concept, spec.domain)
        for concept in spec.concepts
        if concept.excluded == excluded
    )


def query_candidate_rows(rule: CohortRule, spec: ConceptSetSpec | None) -> QuerySet:
    """The rows that would meet the rule, apart from its timing, if their term were in `spec`."""
    rows = query_domain_rows(rule.kind)
    if rule.serious:
        rows = rows.filter(SERIOUS)
    if rule.non_serious:
        rows = rows.exclude(SERIOUS)
    if rule.seriousness:
        rows = rows.filter(
            _combine_with_or(SERIOUSNESS_FILTERS.get(name, Q(**{name: True})) for name in rule.seriousness)
        )
    if rule.grades:
        rows = rows.filter(grade__in=rule.grades)
    for name, column in RECORD_COLUMNS.items():
        if values := getattr(rule, name):
            rows = rows.filter(_combine_with_or(_build_text_filter(column, value) for value in values))
    return rows.exclude(_build_concept_set_filter(spec, excluded=True)) if spec else rows


def match_onset(rule: CohortRule, start: str, anchor: date | None) -> bool | None:
    """Whether an event that began on `start` meets the rule's timing, or None if that is unknown.

    An onset too partial to tell is treatment-emergent.
    """
    first, last = parse_date_range(start) or (date.min, date.max)
    if rule.onset and (anchor is not None and last >= anchor) != (rule.onset == "treatment_emergent"):
        return False
    if rule.from_day is None and rule.to_day is None:
        return True
    if anchor is None:
        return None
    earliest, latest = compute_study_day(anchor, first), compute_study_day(anchor, last)
    low = earliest if rule.from_day is None else rule.from_day
    high = latest if rule.to_day is None else rule.to_day
    if latest < low or earliest > high:
        return False
    return (low <= earliest and latest <= high) or None


@dataclass
class RuleEvaluation:
    """One rule's result: the keys that `met` it, those whose value is `unknown`, and the verbatim `texts`
    that matched.
    """

    rule: CohortRule
    spec: ConceptSetSpec | None = None
    met: set[Key] = field(default_factory=set)
    unknown: set[Key] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)


class RuleEvaluator:
    """Evaluates the rules of `definitions`, each once. `traits` names further participant fields to load."""

    def __init__(
        self, study: Study, definitions: Sequence[CohortDefinition], traits: Iterable[str] = ()
    ) -> None:
        self.study = study
        set_ids = set().union(*(definition.concept_set_ids for definition in definitions))
        self.sets = ConceptSet.objects.filter(study=study).in_bulk(set_ids)
        self.set_names = {pk: concept_set.name for pk, concept_set in self.sets.items()}
        kinds = {rule.kind for definition in definitions for rule in definition.rules}
        self._columns = list(
            {COLUMNS.get(kind, kind) for kind in {*kinds, *traits} - {*DOMAINS, *MILESTONES}}
        )
        self._evaluations: dict[str, RuleEvaluation] = {}

    @cached_property
    def _rows(self) -> list[tuple[Any, ...]]:
        return list(iter_raw_rows(Participant.objects.filter(study=self.study), "id", *self._columns))

    @cached_property
    def keys(self) -> list[Key]:
        """Every participant's key, in identifier order."""
        return [row[0] for row in self._rows]

    def iter_trait_values(self, trait: str) -> Iterator[tuple[Key, Any]]:
        """Each participant's key and value, in identifier order."""
        return map(operator.itemgetter(0, self._columns.index(COLUMNS.get(trait, trait)) + 1), self._rows)

    def find_members(self, definition: CohortDefinition) -> set[Key]:
        members = set(self.keys)
        for role, criterion in definition.iter_criteria():
            met = set().union(*(self.evaluate(rule).met for rule in criterion.any_of))
            members = members - met if role == "exclusion" else members & met
        return members

    def evaluate(self, rule: CohortRule) -> RuleEvaluation:
        if (cache_key := rule.model_dump_json()) not in self._evaluations:
            if rule.kind in DOMAINS:
                evaluation = self._evaluate_domain_rule(rule)
            elif rule.kind in MILESTONES:
                evaluation = RuleEvaluation(rule, met=self._find_milestone_keys(rule))
                if rule.kind == "consent":  # Without a date on record, consent is unknown.
                    evaluation.unknown = set(self.keys) - evaluation.met
            else:
                evaluation = self._evaluate_trait_rule(rule)
            self._evaluations[cache_key] = evaluation
        return self._evaluations[cache_key]

    def _get_spec(self, rule: CohortRule) -> ConceptSetSpec | None:
        return self.sets[rule.concept_set_id].spec if rule.concept_set_id else rule.inline_spec

    def iter_matching_rows(
        self, rule: CohortRule, column: str, **filters: Any
    ) -> Iterator[tuple[Key, Any, bool | None]]:
        """For each row that meets a domain rule apart from its timing, yield the participant's key, the
        value of `column` and the result of `match_onset`.
        """
        spec = self._get_spec(rule)
        rows = query_candidate_rows(rule, spec).filter(study=self.study, **filters)
        if spec:
            rows = rows.filter(_build_concept_set_filter(spec, excluded=False))
        if (rule.onset, rule.from_day, rule.to_day) == (None, None, None):
            return ((key, value, True) for key, value in iter_raw_rows(rows, "participant_id", column))
        dated_rows = iter_raw_rows(rows, "participant_id", column, "start", "participant__anchor_date")
        return ((key, value, match_onset(rule, start, anchor)) for key, value, start, anchor in dated_rows)

    def _evaluate_domain_rule(self, rule: CohortRule) -> RuleEvaluation:
        evaluation, matching_keys = RuleEvaluation(rule, self._get_spec(rule)), []
        for key, text, is_in_period in self.iter_matching_rows(rule, "term"):
            evaluation.texts.add(text)
            if is_in_period:
                matching_keys.append(key)
            elif is_in_period is None:
                evaluation.unknown.add(key)
        evaluation.met = {key for key, count in Counter(matching_keys).items() if count >= rule.min_records}
        blank_filters = {name: {column: ""} for name, column in RECORD_COLUMNS.items()} | {
            "grades": {"grade": None}
        }
        for name, filters in blank_filters.items():
            if getattr(rule, name):
                rows = self.iter_matching_rows(rule.model_copy(update={name: []}), "term", **filters)
                evaluation.unknown |= {key for key, _, is_in_period in rows if is_in_period is not False}
        return evaluation

    def _find_milestone_keys(self, rule: CohortRule) -> set[Key]:
        if rule.kind == "missed_visit":
            return find_missed_visit_keys(self.study, rule.values)
        sources: list[QuerySet]
        if rule.kind == "visit":
            sources = [query_attended_visits(self.study, rule.values)]
        elif rule.kind == "consent":
            sources = [Consent.objects.filter(study=self.study, kind="main").exclude(signed_on=None)]
        else:
            is_death = _combine_with_or(Q(coded_term__iexact=term) for term in DEATH_TERMS)
            sources = [
                AdverseEvent.objects.filter(SERIOUSNESS_FILTERS["death"], study=self.study),
                Disposition.objects.filter(is_death, study=self.study),
            ]
        keys = {key for rows in sources for (key,) in iter_raw_rows(rows.order_by(), "participant_id")}
        if rule.kind == "died":
            is_death = Q(end_reason__iregex=rf"(^|[^a-z])({'|'.join(DEATH_TERMS)})($|[^a-z])")
            deceased = Participant.objects.filter(Q(died=True) | is_death, study=self.study).order_by()
            keys |= {key for (key,) in iter_raw_rows(deceased, "id")}
        return keys

    def _evaluate_trait_rule(self, rule: CohortRule) -> RuleEvaluation:
        evaluation, accepted_values = RuleEvaluation(rule), set(map(fold_case, rule.values))

        @cache
        def matches_value(value: Any) -> bool:
            if rule.kind == "age":
                return rule.matches_age(value)
            if rule.kind == "enrolled":
                return value not in NOT_ENROLLED
            return not accepted_values or fold_case(value) in accepted_values

        for key, value in self.iter_trait_values(rule.kind):
            if value is None or value == "":
                if rule.kind not in ("started", "end_reason"):
                    evaluation.unknown.add(key)
            elif matches_value(value):
                evaluation.met.add(key)
        return evaluation
