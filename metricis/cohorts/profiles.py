"""Descriptive statistics of a cohort, and the comparison of two cohorts."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Count

from metricis.cohorts.engine import iter_participant_rows, to_hex
from metricis.cohorts.models import Cohort, Generation
from metricis.cohorts.schemas import DOMAINS, SEXES
from metricis.cohorts.services import regenerate_if_outdated, require_current_generation
from metricis.cohorts.vocabulary import COLUMNS, query_domain_rows
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.models import Participant, ParticipantStatus
from metricis.studies.access import StudyAccess

MAX_TERMS_LISTED = 10
TRAITS = ("sex", "race", "ethnicity", "status", "site")
VALUE_LABELS = {
    "sex": {code: name.capitalize() for code, name in SEXES.items()},
    "status": dict(ParticipantStatus.choices),
}
CountsByHeading = dict[str, Counter[str]]


@lru_cache(maxsize=32)
def _count_coded_terms(generation: UUID, domain: str) -> Counter[str]:
    """The number of members with each coded term.

    The cached value is valid while the generation is up to date.
    """
    members, coded = (
        Generation.objects.get(pk=generation).keys,
        query_domain_rows(domain).exclude(coded_term=""),
    )
    spellings: dict[str, set[str]] = defaultdict(set)
    tally: Counter[str] = Counter()
    groups = coded.values("coded_term").annotate(n=Count("participant", distinct=True))
    for term, participant_count in iter_participant_rows(groups, members, "coded_term", "n"):
        tally[term.upper()] += participant_count
        spellings[term.upper()].add(term)
    # Someone may have one term in two spellings, so those are counted person by person.
    if mixed := [term for terms in spellings.values() if len(terms) > 1 for term in terms]:
        rows = iter_participant_rows(
            coded.filter(coded_term__in=mixed), members, "participant_id", "coded_term"
        )
        exact = Counter(term for _, term in {(key, term.upper()) for key, term in rows})
        return Counter({**tally, **exact})
    return tally


def _iter_generation_counts(
    access: StudyAccess, generations: list[Generation]
) -> Iterator[tuple[list[float], CountsByHeading]]:
    """For each generation, yield its members' known ages, and their counts by trait value and coded term."""
    traits = [*TRAITS, *["arm"] * access.can_view_arms]
    participants = Participant.objects.filter(study=access.study).order_by()
    rows = iter_raw_rows(participants, "id", "age", *(COLUMNS.get(trait, trait) for trait in traits))
    by_key = {to_hex(row[0]): row for row in rows}
    for generation in generations:
        member_rows = [by_key[key] for key in generation.keys if key in by_key]
        tallies: CountsByHeading = {trait.capitalize(): Counter() for trait in traits}
        for n, trait in enumerate(traits, 2):
            for value, count in Counter(map(itemgetter(n), member_rows)).items():
                tallies[trait.capitalize()][
                    VALUE_LABELS.get(trait, {}).get(value, value) or "Not recorded"
                ] += count
        tallies |= {heading: _count_coded_terms(generation.pk, domain) for domain, heading in DOMAINS.items()}
        yield [person[1] for person in member_rows if person[1] is not None], tallies


def _summarize_ages(ages: list[float]) -> dict[str, float | None]:
    return {
        "known": len(ages),
        "mean": round(statistics.fmean(ages), 1) if ages else None,
        "sd": round(statistics.stdev(ages), 1) if len(ages) > 1 else None,
        "median": statistics.median(ages) if ages else None,
        "min": min(ages, default=None),
        "max": max(ages, default=None),
    }


def _compute_standardised_difference(first: float, second: float) -> float | None:
    """The standardised difference of two proportions. It has no value when one is 0 and the other 1."""
    spread = ((first * (1 - first) + second * (1 - second)) / 2) ** 0.5
    return round((first - second) / spread, 2) if spread else 0.0 if first == second else None


def _build_profile(access: StudyAccess, cohorts: list[Cohort]) -> dict[str, Any]:
    generations = [require_current_generation(access, cohort) for cohort in cohorts]
    ages, tallies = zip(*_iter_generation_counts(access, generations), strict=True)
    sizes, groups = [generation.count for generation in generations], []
    for heading in tallies[0]:
        counts = [tally[heading] for tally in tallies]
        combined_counts: Counter[str] = sum(counts, Counter())
        values = sorted(combined_counts.items(), key=lambda pair: (-pair[1], pair[0]))
        rows: list[dict[str, Any]] = []
        for value, _ in values[: MAX_TERMS_LISTED if heading in DOMAINS.values() else None]:
            proportions = [count[value] / (size or 1) for count, size in zip(counts, sizes, strict=True)]
            cells = [
                {"count": c[value], "percent": round(100 * s, 1)}
                for c, s in zip(counts, proportions, strict=True)
            ]
            rows.append({"value": value, "cohorts": cells})
            if len(cohorts) == 2:
                rows[-1]["standardised_difference"] = (
                    _compute_standardised_difference(*proportions) if all(sizes) else None
                )
        groups.append({"name": heading, "rows": rows})
    described = [
        {"id": str(cohort.pk), "name": cohort.name, "count": size, "age": _summarize_ages(known)}
        for cohort, size, known in zip(cohorts, sizes, ages, strict=True)
    ]
    return {"cohorts": described, "groups": groups}


def describe_cohort(access: StudyAccess, cohort: Cohort) -> dict[str, Any]:
    return _build_profile(access, [cohort])


def compare_cohorts(access: StudyAccess, cohort: Cohort, other: Cohort) -> dict[str, Any]:
    """A cohort that is out of date is generated again first."""
    for one in (cohort, other):
        regenerate_if_outdated(cohort=one, actor=access.user)
    first, second = (set(require_current_generation(access, one).keys) for one in (cohort, other))
    overlap = {
        "both": len(first & second),
        "only_first": len(first - second),
        "only_second": len(second - first),
    }
    return _build_profile(access, [cohort, other]) | {"overlap": overlap}
