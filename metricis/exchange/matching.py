"""Matches the artifacts of two designs by similarity of content, independently of their OIDs."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from rapidfuzz import fuzz

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef, StudyInfo
from metricis.design.checks.printed_timing import PrintedTiming, parse_printed_timing
from metricis.design.design import Design
from metricis.design.library import concepts
from metricis.design.oids import OidGenerator
from metricis.text.names import is_typo, split_words
from metricis.text.normalization import strip_accents

# Scores range from 0 to about 1. An identical name or text scores at least EXACT_MATCH_SCORE.
EXACT_MATCH_SCORE = 1.0
MIN_MATCH_SCORE = 0.6
NEAR_DAYS = 3
MIN_OVERLAP_WORDS = 6  # An overlap of fewer words is weak evidence, however short the text

STOP_WORDS = frozenset(
    """a an and or of for the in on to at with visit form procedure assessment test scale questionnaire
    patient subject participant arm group""".split()  # noqa: SIM905
)
LIMIT = re.compile(r"[<>≤≥]=?\s*[\d.]+|\s\d+\s*[-–]\s*\d+$")  # As in "MMSE 10-23"
LIST_MARKER = re.compile(r"(?<!\S)\(?(?:[a-z]|[ivx]{2,4}|\d{1,2})\)|^\s*(?:[a-z]|\d{1,2})\.\s", re.MULTILINE)
# CDASH domains with one form per study, so that the domain alone identifies the form.
ONE_FORM_DOMAINS = frozenset({"AE", "CM", "DA", "DM", "EX", "IE", "MH", "PE"})
VISIT_NUMBER = re.compile(r"\b(?:visit|v)\s*#?\s*(\d+[a-z]?)\b")
MILESTONE_PATTERNS = {
    "screening": re.compile(r"screen"),
    "baseline": re.compile(r"baseline|randomi[sz]"),
    "early end": re.compile(r"early (?:term|disc|with)|premature|withdrawal|\be[td]v?\b"),
    "end of treatment": re.compile(r"end of treatment|\beot\b"),
    "end of study": re.compile(r"end of (?:study|trial)|\beos\b|final"),
    "follow-up": re.compile(r"follow ?up|\bf ?u\b"),
    "unscheduled": re.compile(r"unscheduled|\buns\b"),
}
# The weight of each feature in the match score of two visits.
SAME_NAME_WEIGHT, SIMILAR_NAME_WEIGHT, SAME_DAY_WEIGHT, NEAR_DAY_WEIGHT, OTHER_DAY_WEIGHT = (
    0.9,
    0.5,
    0.65,
    0.3,
    -0.2,
)
PRINTED_TIME_WEIGHT, NUMBER_WEIGHT, MILESTONE_WEIGHT, FORMS_WEIGHT, SCHEDULE_PENALTY, OTHER_TYPE_WEIGHT = (
    0.4,
    0.5,
    0.45,
    0.4,
    0.7,
    -0.3,
)


@dataclass
class ArtifactMatches:
    """Maps each new artifact's key to the OIDs of the old artifacts that it matches, best first."""

    old_oids: dict[Key, list[str]] = field(default_factory=dict)
    scores: dict[Key, float] = field(default_factory=dict)

    @property
    def old_keys(self) -> set[Key]:
        return {(key[0], oid) for key, oids in self.old_oids.items() for oid in oids}

    def add_match(self, new: Key, old_oid: str, score: float = EXACT_MATCH_SCORE) -> None:
        self.old_oids.setdefault(new, []).append(old_oid)
        self.scores.setdefault(new, score)

    def assign_oids(self, new: Design, old: Design) -> dict[Key, str]:
        """Maps each key in `new` to the OID of its match in `old`, or else to an OID that `old`
        does not use.
        """
        used = {artifact.oid for artifact in old}
        maker = OidGenerator([*used, *(artifact.oid for artifact in new)])
        return {
            a.key: self.old_oids[a.key][0]
            if a.key in self.old_oids
            else maker.generate(type(a), a.name)
            if a.oid in used
            else a.oid
            for a in new
        }


def match_designs(
    new: Design, old: Design, pairing: ArtifactMatches | None = None, *, several: bool = False
) -> ArtifactMatches:
    """Extends the known matches in `pairing`. If `several` is true, one-to-many matches are allowed."""
    pairing = pairing or ArtifactMatches()
    _assign_matches(pairing, new.all(StudyInfo), old.all(StudyInfo), lambda a, b: EXACT_MATCH_SCORE)
    _assign_matches(pairing, new.all(Arm), old.all(Arm), lambda a, b: score_name_match(a.name, b.name))
    _assign_matches(
        pairing, new.all(EligibilityCriterion), old.all(EligibilityCriterion), _score_criterion_match
    )
    _assign_matches(pairing, new.forms, old.forms, _score_form_match)
    if several:
        _match_forms_one_to_many(pairing, new, old)
    _match_visits(pairing, new, old)
    if several:
        _match_visits_one_to_many(pairing, new, old)
    return pairing


def _assign_matches(
    pairing: ArtifactMatches, new: Sequence[Artifact], old: Sequence[Artifact], score: Callable[..., float]
) -> None:
    """Matches greedily by descending score. Ties go to the pair closest in position."""
    taken = pairing.old_keys
    unmatched_new = [a for a in new if a.key not in pairing.old_oids]
    unmatched_old = [b for b in old if b.key not in taken]
    candidates = sorted(
        (-value, abs(i - j), i, j)
        for i, a in enumerate(unmatched_new)
        for j, b in enumerate(unmatched_old)
        if (value := score(a, b)) >= MIN_MATCH_SCORE
    )
    for value, _, i, j in candidates:
        if unmatched_new[i].key not in pairing.old_oids and unmatched_old[j].key not in taken:
            pairing.add_match(unmatched_new[i].key, unmatched_old[j].oid, -value)
            taken.add(unmatched_old[j].key)


@lru_cache(maxsize=8192)
def tokenize_words(text: str) -> tuple[str, ...]:
    """Ignores letter case, accents and punctuation, but keeps minus signs and comparison operators."""
    # Decomposing first turns exponents into digits, which `split_words` would drop as footnote marks.
    return tuple(word for word in split_words(strip_accents(text)) if word != "+")


@lru_cache(maxsize=8192)
def _extract_terms(name: str) -> frozenset[str]:
    return frozenset(
        word.removesuffix("s") or word
        for word in tokenize_words(LIMIT.sub("", name))
        if word not in STOP_WORDS
    )


@lru_cache(maxsize=65536)
def _is_same_word(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    return short.isalpha() and len(short) > 3 and (long.startswith(short) or is_typo(a, b))


def score_name_match(one: str, other: str) -> float:
    """Scores the fraction of shared words. A short name wholly contained in a longer one scores high."""
    if tokenize_words(one) == tokenize_words(other):
        return EXACT_MATCH_SCORE + 0.1 * (one == other)
    a, b = _extract_terms(one), _extract_terms(other)
    if not (a and b):
        return 0
    shared = min(sum(x in b or any(_is_same_word(x, y) for y in b) for x in a), len(b))
    least, most = sorted((len(a), len(b)))
    return 0.95 * (0.6 + 0.4 * shared / most if shared == least else 2 * shared / (least + most) - 0.1)


@lru_cache(maxsize=8192)
def _list_abbreviations(name: str, oid: str) -> tuple[str, ...]:
    """A build often spells out what a protocol abbreviates, and keeps the abbreviation in the OID."""
    long = [word for word in tokenize_words(name) if word not in ("of", "for", "and", "the", "s")]
    stem = re.sub(r"^F[A-Za-z]*[._]", "", oid)
    return (
        *[stem] * (len(_extract_terms(stem) - _extract_terms(name)) > 0),
        *["".join(w[0] for w in long)] * (len(long) > 2),
    )


def _score_form_match(new: FormDef, old: FormDef) -> float:
    score = score_name_match(new.name, old.name)
    if score >= EXACT_MATCH_SCORE:
        return score
    new_concepts, old_concepts = concepts(new.name), concepts(old.name)
    if new_concepts and old_concepts:
        overlap = len(new_concepts & old_concepts) / len(new_concepts | old_concepts)
        return min(0.6 + 0.1 * overlap + 0.3 * max(score, 0), 0.95) if overlap else 0
    abbreviated = any(
        tokenize_words(b.name)[: len(tokenize_words(short))] == tokenize_words(short)
        and len("".join(tokenize_words(short))) > 2
        for a, b in ((new, old), (old, new))
        for short in _list_abbreviations(a.name, a.oid)
    )
    if abbreviated:
        return max(score, 0.8)
    if new.cdash_domain in ONE_FORM_DOMAINS.intersection([old.cdash_domain, *re.split(r"[._]", old.oid)]):
        return max(score, MIN_MATCH_SCORE)
    # If only one name maps to a standard concept, require nearly all words to be shared.
    return score - 0.15 * bool(new_concepts or old_concepts)


@lru_cache(maxsize=2048)
def tokenize_criterion(text: str) -> tuple[str, ...]:
    """Returns a criterion's words, without list markers."""
    return tokenize_words(LIST_MARKER.sub(" ", text))


def _score_criterion_match(new: EligibilityCriterion, old: EligibilityCriterion) -> float:
    if new.kind != old.kind:
        return 0
    new_words, old_words = tokenize_criterion(new.text), tokenize_criterion(old.text)
    # A build often holds only a summary of a criterion.
    overlap = len(set(new_words) & set(old_words)) / max(
        min(len(set(new_words)), len(set(old_words))), MIN_OVERLAP_WORDS
    )
    similarity = max(fuzz.ratio(new_words, old_words) / 100, 0.9 * overlap)
    same_number = bool(new.number) and new.number.lstrip("0") == old.number.lstrip("0")
    return similarity + 0.15 * same_number + (similarity == 1)


def _match_forms_one_to_many(pairing: ArtifactMatches, new: Design, old: Design) -> None:
    """A schedule row may be built as several forms, and several rows as one form.

    A row with an exact name match gets no further forms, so that they do not hide an amendment.
    """
    rows = [form for form in new.forms if pairing.scores.get(form.key, EXACT_MATCH_SCORE) < EXACT_MATCH_SCORE]
    shared = [b for form in rows if (b := old.get(FormDef, pairing.old_oids[form.key][0]))]
    taken = pairing.old_keys
    for form in (b for b in old.forms if b.key not in taken):
        if row := _find_best_match(rows, lambda a, b=form: _score_form_match(a, b)):
            pairing.add_match(row.key, form.oid)
    for row in (a for a in new.forms if a.key not in pairing.old_oids):
        if found := _find_best_match(shared, lambda b, a=row: _score_form_match(a, b)):
            pairing.add_match(row.key, found.oid, MIN_MATCH_SCORE)


def _find_best_match(forms: Iterable[FormDef], score: Callable[..., float]) -> FormDef | None:
    return max((form for form in forms if score(form) >= MIN_MATCH_SCORE), key=score, default=None)


@dataclass(frozen=True)
class _VisitFeatures:
    """The features by which visits are matched."""

    visit: StudyEventDef
    name: str
    number: str
    time: PrintedTiming
    day: int | None
    milestones: frozenset[str]
    forms: frozenset[str]


def _extract_visit_features(visit: StudyEventDef, forms: Iterable[str]) -> _VisitFeatures:
    text = " ".join(tokenize_words(visit.name))
    numbers = VISIT_NUMBER.findall(visit.name.casefold())
    # A build with no target days often states the timing in the visit's name or description.
    described = visit.notes[:1] if visit.type == "scheduled" and not visit.label else []
    times = [parse_printed_timing(each) for each in (visit.label, visit.name, *described)]
    time = next((each for each in times if any(each)), PrintedTiming())
    day = visit.target_day
    if day is None and not time.cycle:
        day = time.day[0] - (time.day[0] > 0) if time.day else 7 * time.week[0] if time.week else None
    return _VisitFeatures(
        visit,
        VISIT_NUMBER.sub("", visit.name.casefold()),  # Numbers shift when a visit is added
        "".join(tokenize_words(VISIT_NUMBER.sub(r"\1", visit.number.casefold())))
        or (numbers[-1] if numbers else ""),
        time,
        day,
        frozenset(name for name, pattern in MILESTONE_PATTERNS.items() if pattern.search(text))
        | frozenset(["baseline"] * visit.is_day_zero),
        frozenset(forms),
    )


def _match_visits(pairing: ArtifactMatches, new: Design, old: Design) -> None:
    def list_matched_form_oids(visit: StudyEventDef) -> list[str]:
        return [oid for ref in visit.forms for oid in pairing.old_oids.get(("form_def", ref.form_oid), [])]

    paired_forms = {oid for kind, oid in pairing.old_keys if kind == "form_def"}
    new_features = {v.oid: _extract_visit_features(v, list_matched_form_oids(v)) for v in new.visits}
    old_features = {
        v.oid: _extract_visit_features(v, paired_forms.intersection(r.form_oid for r in v.forms))
        for v in old.visits
    }
    schedules = {v.schedule for v in new.visits} & {v.schedule for v in old.visits}
    # A build may count days from screening. Infer that offset from visits with the same name in both designs.
    old_days = {
        tokenize_words(s.name): s.visit.target_day for s in old_features.values() if tokenize_words(s.name)
    }
    shifts = Counter({0: 1})
    for features in new_features.values():
        if (day := old_days.get(tokenize_words(features.name))) is not None and features.day is not None:
            shifts[day - features.day] += 1
    shift = shifts.most_common(1)[0][0]

    def score_visits(a: StudyEventDef, b: StudyEventDef) -> float:
        different_schedules = a.schedule != b.schedule and {a.schedule, b.schedule} & schedules
        return (
            _score_visit_match(new_features[a.oid], old_features[b.oid], shift)
            - SCHEDULE_PENALTY * bool(different_schedules)
            + 0.05 * (a.schedule == b.schedule)
        )

    _assign_matches(pairing, new.visits, old.visits, score_visits)


def _score_visit_match(new: _VisitFeatures, old: _VisitFeatures, shift: int) -> float:
    score = OTHER_TYPE_WEIGHT * (
        (new.visit.type == "unscheduled") != (old.visit.type == "unscheduled") and new.day != old.day
    )
    if tokenize_words(new.name) and tokenize_words(new.name) == tokenize_words(old.name):
        score += SAME_NAME_WEIGHT
    elif not (any(new.time) and any(old.time)):  # "Week 4" and "Week 8" share a word and nothing else
        score += (
            SIMILAR_NAME_WEIGHT * max(score_name_match(new.name, old.name), 0)
            if tokenize_words(new.name)
            else 0
        )
    if new.day is not None and old.day is not None:
        gap = abs(old.day - new.day - shift * (old.visit.target_day is not None))
        score += SAME_DAY_WEIGHT if gap == 0 else NEAR_DAY_WEIGHT if gap <= NEAR_DAYS else OTHER_DAY_WEIGHT
    score += PRINTED_TIME_WEIGHT * (any(new.time) and new.time == old.time)
    score += NUMBER_WEIGHT * (new.number != "" and new.number == old.number)
    score += MILESTONE_WEIGHT * bool(new.milestones & old.milestones)
    score += 0.1 * (new.visit.name == old.visit.name)
    return score + FORMS_WEIGHT * len(new.forms & old.forms) / (len(new.forms | old.forms) or 1)


def _match_visits_one_to_many(pairing: ArtifactMatches, new: Design, old: Design) -> None:
    """REDCap has a copy of a visit for each arm, where a protocol has one column."""
    taken = pairing.old_keys
    unmatched = [visit for visit in old.visits if visit.arms and visit.key not in taken]
    for visit in (v for v in new.visits if v.key in pairing.old_oids and not v.arms):
        first = old.get(StudyEventDef, pairing.old_oids[visit.key][0])
        for copy in [
            v for v in unmatched if first and v.name == first.name and not set(v.arms) & set(first.arms)
        ]:
            pairing.add_match(visit.key, copy.oid)
            unmatched.remove(copy)
