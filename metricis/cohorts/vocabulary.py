"""The terms and values that a study's own data holds. Metricis ships no coding dictionary."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from uuid import UUID

from django.db.models import Count, QuerySet

from metricis.cohorts.models import get_data_revision
from metricis.cohorts.schemas import HIERARCHY, SEXES, ConceptSetTerm, Level
from metricis.cohorts.visits import map_study_visits
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.models import AdverseEvent, Condition, Medication, Participant, ParticipantStatus
from metricis.studies.models import Study
from metricis.text.names import normalize_name, score_spelling
from metricis.text.normalization import fold_case

MODELS = {"condition": Condition, "medication": Medication, "adverse_event": AdverseEvent}
COLUMNS = {"site": "site__code", "started": "anchor_date", "enrolled": "status"}
MIN_SIMILARITY = 0.8


def query_domain_rows(domain: str) -> QuerySet:
    return MODELS[domain].objects.all()  # type: ignore[attr-defined]


def get_level_column(level: str) -> str:
    return "term" if level == "verbatim" else level


def normalize_search_text(text: str) -> str:
    return " ".join(normalize_name(text, frozenset()))


@dataclass
class VocabularyTerm:
    """`coded_as` counts its rows by coded term, where "" is uncoded."""

    domain: str
    level: Level
    term: str
    rows: int = 0
    parent: str = ""
    coded_as: Counter[str] = field(default_factory=Counter)


class StudyVocabulary:
    def __init__(self, study_id: UUID, domain: str) -> None:
        self.terms: dict[tuple[str, str], VocabularyTerm] = {}
        levels: tuple[Level, ...] = (*HIERARCHY[domain], "verbatim")
        columns = [get_level_column(level) for level in levels]
        groups = query_domain_rows(domain).filter(study_id=study_id).values(*columns).annotate(n=Count("*"))
        for *path, rows in iter_raw_rows(groups, *columns, "n"):
            parent = ""
            for level, text in zip(levels, path, strict=True):
                if text:
                    term = self.terms.setdefault(
                        (level, fold_case(text)), VocabularyTerm(domain, level, text, 0, parent)
                    )
                    term.rows += rows
                    term.coded_as[path[levels.index("coded_term")]] += rows
                    parent = text
        self.by_words: dict[str, list[VocabularyTerm]] = defaultdict(list)
        for term in self.terms.values():
            self.by_words[normalize_search_text(term.term)].append(term)

    def get(self, concept: ConceptSetTerm) -> VocabularyTerm | None:
        return self.terms.get((concept.level, fold_case(concept.term)))

    def search(self, text: str, limit: int = 30) -> list[VocabularyTerm]:
        """Terms that hold these words, or are spelled much like them. With no words, the commonest."""
        query, ranked = normalize_search_text(text), []
        for words, terms in self.by_words.items():
            contains_query = all(f" {word}" in f" {words}" for word in query.split())
            if contains_query or score_spelling(query, words) >= MIN_SIMILARITY:
                coded = [term for term in terms if term.level not in ("verbatim", "lowest_term")]
                # A lower term spelled like its coded term adds nothing, unless some of its rows are uncoded.
                shown = [term for term in terms if not coded or term in coded or term.coded_as[""]]
                ranked += [((words != query, not contains_query, t not in coded, -t.rows), t) for t in shown]
        return [term for _, term in sorted(ranked, key=lambda pair: pair[0])[:limit]]


@lru_cache(maxsize=24)
def _load_vocabulary(study_id: UUID, domain: str, revision: int) -> StudyVocabulary:
    return StudyVocabulary(study_id, domain)


def get_vocabulary(study: Study, domain: str) -> StudyVocabulary:
    return _load_vocabulary(study.pk, domain, get_data_revision(study.pk))


@lru_cache(maxsize=256)
def _load_column_values(study_id: UUID, kind: str, column: str, revision: int) -> list[str]:
    rows = query_domain_rows(kind) if kind in MODELS else Participant.objects.all()
    values = rows.filter(study_id=study_id).order_by().values_list(column, flat=True).distinct()
    return list({fold_case(value): value for value in sorted(filter(None, values), reverse=True)}.values())[
        ::-1
    ]


def list_known_values(study: Study, kind: str, column: str = "severity") -> list[str]:
    """What a rule's `values` may hold or, for a domain, the values of `column`. The caller decides whether
    arms may be shown.
    """
    if kind in ("sex", "status"):
        return list(SEXES if kind == "sex" else ParticipantStatus.values)
    if kind == "site":
        return sorted(study.sites.values_list("code", flat=True))
    if kind in ("visit", "missed_visit"):
        visits = map_study_visits(study).values()
        return [v.name for v in visits if not v.is_arm_specific and (v.oids or kind == "visit")]
    return _load_column_values(
        study.pk, kind, column if kind in MODELS else kind, get_data_revision(study.pk)
    )
