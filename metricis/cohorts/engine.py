"""Evaluates a cohort definition: its members, the attrition per criterion, and data gaps that could change
the count.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Count, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from metricis.cohorts.models import ConceptSet, get_data_revision, hash_json
from metricis.cohorts.rules import Key, RuleEvaluation, RuleEvaluator, query_candidate_rows
from metricis.cohorts.schemas import CohortDefinition
from metricis.cohorts.vocabulary import normalize_search_text, query_domain_rows
from metricis.design.formatting import format_count
from metricis.participants.bulk import iter_raw_rows
from metricis.studies.models import Study
from metricis.text.names import score_spelling

IDS_PER_QUERY = 5000
MAX_TERMS_LISTED = 8
MIN_INDICATION_PARTICIPANTS = 10
MISSPELLING_SIMILARITY = 0.9


def to_hex(key: Key) -> str:
    return key if isinstance(key, str) else key.hex


def iter_participant_rows(rows: QuerySet, keys: Iterable[Key], *fields: str) -> Iterator[tuple[Any, ...]]:
    """The clinical rows of these participants."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), IDS_PER_QUERY):
        chunk = ordered[start : start + IDS_PER_QUERY]
        # Django would turn each key into a UUID and back, which takes as long as the query.
        keys_sql = RawSQL(", ".join(["%s"] * len(chunk)), chunk)
        yield from iter_raw_rows(rows.filter(participant__in=keys_sql), *fields)


def compute_basis_hash(definition: CohortDefinition, sets: Mapping[UUID, ConceptSet]) -> str:
    basis: list[Any] = [
        definition.to_json(),
        {str(pk): sets[pk].concepts for pk in definition.concept_set_ids},
    ]
    # A visit becomes missed when its window closes, with no change to the data.
    depends_on_date = any(rule.kind == "missed_visit" for rule in definition.rules)
    return hash_json(basis + [timezone.now().date()] * depends_on_date)


@dataclass(frozen=True)
class CohortEvaluation:
    members: list[str]
    total: int
    attrition: list[dict[str, Any]]
    basis: str
    data_revision: int


def _is_study_indication(study: Study, domain: str, text: str, participant_count: int) -> bool:
    """Whether most participants have this uncoded text, which makes it no variant of some other term."""
    rows = query_domain_rows(domain).filter(study=study, term=text)
    threshold = max(participant_count / 2, MIN_INDICATION_PARTICIPANTS)
    return rows.values("participant").distinct().count() > threshold


def _summarize_data_gaps(
    evaluator: RuleEvaluator, evaluations: list[RuleEvaluation], pivotal: set[Key]
) -> dict[str, Any]:
    """`pivotal` holds the participants who do not meet this criterion and whose membership depends on it
    alone.
    """
    uncoded: dict[tuple[str, str], dict[Key, int]] = defaultdict(dict)
    near: dict[tuple[str, str, bool], set[Key]] = defaultdict(set)
    for evaluation in evaluations:
        if evaluation.spec is None:
            continue
        names = {
            normalize_search_text(concept.term)
            for concept in evaluation.spec.concepts
            if not concept.excluded
        } - {""}
        texts = names | {normalize_search_text(text) for text in evaluation.texts} - {""}

        def is_near(text: str, coded: str, names: set[str] = names, texts: set[str] = texts) -> bool:
            if coded:
                return normalize_search_text(text) in texts or any(
                    f" {name} " in f" {normalize_search_text(coded)} " for name in names
                )
            words = normalize_search_text(text)
            return any(
                f" {t} " in f" {words} " or score_spelling(t, words) >= MISSPELLING_SIMILARITY for t in texts
            )

        fields = ("participant_id", "term", "coded_term")
        groups = query_candidate_rows(evaluation.rule, evaluation.spec).values(*fields).annotate(n=Count("*"))
        rows_by_text: dict[tuple[str, str], dict[Key, int]] = defaultdict(dict)
        for key, text, coded, rows in iter_participant_rows(groups, pivotal, *fields, "n"):
            rows_by_text[text, coded][key] = rows
        for (text, coded), rows_by_key in rows_by_text.items():
            if not coded:
                uncoded[evaluation.rule.kind, text].update(rows_by_key)
            if is_near(text, coded):
                near[evaluation.rule.kind, coded or text, bool(coded)].update(rows_by_key)
    ranked = sorted(uncoded, key=lambda name: (-len(uncoded[name]), name))
    if ranked and (*ranked[0], False) not in near:
        is_common = len(uncoded[ranked[0]]) > len(set().union(*uncoded.values())) / 2
        if is_common and _is_study_indication(evaluator.study, *ranked[0], len(evaluator.keys)):
            del uncoded[ranked.pop(0)]
    closest = sorted(near.items(), key=lambda pair: (-len(pair[1]), pair[0]))[:MAX_TERMS_LISTED]
    return {
        "uncoded_rows": sum(sum(rows_by_key.values()) for rows_by_key in uncoded.values()),
        "uncoded_participants": len(set().union(*uncoded.values())),
        "uncoded_terms": [
            {"term": name[1], "participants": len(uncoded[name])} for name in ranked[:MAX_TERMS_LISTED]
        ],
        "near_match_participants": len(set().union(*near.values())),
        "near_matches": [
            {"domain": domain, "term": term, "coded": coded, "participants": len(keys)}
            for (domain, term, coded), keys in closest
        ],
        "unknown_participants": len(
            pivotal & set().union(*(evaluation.unknown for evaluation in evaluations))
        ),
    }


def compute_attrition(
    evaluator: RuleEvaluator, definition: CohortDefinition
) -> tuple[set[Key], list[dict[str, Any]]]:
    """Return the members' keys, and a row of counts and data gaps for each criterion."""
    criteria, all_keys = list(definition.iter_criteria()), set(evaluator.keys)
    evaluations = [[evaluator.evaluate(rule) for rule in criterion.any_of] for _, criterion in criteria]
    met = [all_keys & set().union(*(evaluation.met for evaluation in group)) for group in evaluations]
    passing = [all_keys - m if role == "exclusion" else m for (role, _), m in zip(criteria, met, strict=True)]
    remaining, attrition = all_keys, []
    for n, (role, criterion) in enumerate(criteria):
        before, remaining = len(remaining), remaining & passing[n]
        pivotal = all_keys.intersection(*passing[:n], *passing[n + 1 :]) - met[n]
        counts = {"matching": len(met[n]), "removed": before - len(remaining), "remaining": len(remaining)}
        attrition.append(
            {"role": role, "label": criterion.format_label(evaluator.set_names)}
            | counts
            | _summarize_data_gaps(evaluator, evaluations[n], pivotal)
        )
    return remaining, attrition


def evaluate_definition(study: Study, definition: CohortDefinition) -> CohortEvaluation:
    """Read-only and lock-free.

    The data revision is read first, so a concurrent change marks the result outdated.
    """
    revision = get_data_revision(study.pk)
    evaluator = RuleEvaluator(study, [definition])
    remaining, attrition = compute_attrition(evaluator, definition)
    members = [to_hex(key) for key in evaluator.keys if key in remaining]
    return CohortEvaluation(
        members, len(evaluator.keys), attrition, compute_basis_hash(definition, evaluator.sets), revision
    )


def format_cautions(attrition: list[dict[str, Any]]) -> list[str]:
    """A sentence for each criterion whose uncoded rows, near matches or missing values could matter."""
    messages = []
    for row in attrition:
        parts = []
        if participant_count := row["near_match_participants"]:
            terms = ", ".join(match["term"] for match in row["near_matches"][:3])
            parts.append(f"{format_count(participant_count, 'participant')} with a near match: {terms}")
        if participant_count := row["uncoded_participants"]:
            parts.append(
                f"{format_count(participant_count, 'participant')} with "
                f"{format_count(row['uncoded_rows'], 'uncoded row')}"
            )
        if participant_count := row["unknown_participants"]:
            parts.append(f"{format_count(participant_count, 'participant')} with no value recorded")
        if parts:
            direction = "lower" if row["role"] == "exclusion" else "higher"
            messages.append(f"The count could be {direction}. “{row['label']}” misses {'; '.join(parts)}.")
    return messages
