"""Finds the condition, medication or event that some words name, among the terms in the study's data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.interpretations import InterpretationSelector
from ai_assistant.plans.parser.synonyms import CLINICAL_TERMS, DRUG_NAMES_BY_NAME, SALTS, TERM_BY_SYNONYM
from metricis.cohorts.models import list_concept_sets
from metricis.cohorts.rules import RuleEvaluator
from metricis.cohorts.schemas import DOMAINS, HIERARCHY, LEVELS, CohortRule, ConceptSetTerm, format_term
from metricis.cohorts.vocabulary import VocabularyTerm, get_vocabulary, normalize_search_text
from metricis.design.formatting import format_count
from metricis.studies.models import Study
from metricis.text.normalization import fold_case

DOMINANT = 5
"""A term's answer is that of one domain if it has this many times the rows of any other."""
MIN_VARIANT_SHARE = 0.25
"""Uncoded variants of a medication make it ambiguous if they have this share of its rows."""
MAX_CONCEPTS = 200
MIN_SEARCH_LENGTH = 3
SUGGESTIONS = 6
AS = {
    "condition": "in the medical history",
    "medication": "as a medication",
    "adverse_event": "as an adverse event",
}


@dataclass(frozen=True)
class ResolvedTerm:
    """The `concepts` of a new concept set or, with a `set_id`, of one that has a name already."""

    domain: str
    name: str
    concepts: tuple[ConceptSetTerm, ...]
    rows: int = 0
    set_id: str = ""
    note: str = ""


def _build_term_choice_error(
    reason: str, words: str, domain: str, names: Iterable[str]
) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"{reason} Which do you mean?", words, {format_term(n): f'"{n}" {AS[domain]}' for n in names}
    )


class TermResolver:
    def __init__(self, study: Study, notes: list[str], selector: InterpretationSelector) -> None:
        self.study, self.selector = study, selector
        self.words = {domain: get_vocabulary(study, domain) for domain in DOMAINS}
        self.sets = {
            normalize_search_text(found.name): ResolvedTerm(
                found.domain, found.name, tuple(found.spec.concepts), set_id=str(found.pk)
            )
            for found in list_concept_sets(study)
        }
        self.notes = notes

    @cached_property
    def known_words(self) -> set[str]:
        """Every word of the study's terms and of the synonyms, in lower case."""
        texts = [term.term for vocabulary in self.words.values() for term in vocabulary.terms.values()]
        return set(re.findall(r"[^\W\d_]+", " ".join([*texts, *CLINICAL_TERMS.values()]).lower()))

    @cached_property
    def _salts_by_base(self) -> dict[str, list[VocabularyTerm]]:
        """Medications such as "donepezil hydrochloride", by their name without the salt."""
        index: dict[str, list[VocabularyTerm]] = {}
        for words, terms in self.words["medication"].by_words.items():
            base, _, salt = words.rpartition(" ")
            if base and salt in SALTS and base not in SALTS and base not in ("calcium", "magnesium", "zinc"):
                index.setdefault(base, []).extend(terms)
        return index

    def _get_terms(self, domain: str, words: str) -> list[VocabularyTerm]:
        key = normalize_search_text(words)
        salts = self._salts_by_base.get(key, []) if domain == "medication" else []
        return self.words[domain].by_words.get(key, []) or salts

    def _list_synonyms(self, words: str) -> list[str]:
        """Other names for `words`: what any domain codes them as, then the built-in synonyms."""
        key = normalize_search_text(words)
        terms = [term for domain in DOMAINS for term in self._get_terms(domain, words)]
        coded = {
            name
            for term in terms
            if term.level in ("verbatim", "lowest_term")
            for name in term.coded_as
            if name
        }
        built_in = [TERM_BY_SYNONYM[key]] if key in TERM_BY_SYNONYM else DRUG_NAMES_BY_NAME.get(key, [])
        return [*(coded if len(set(map(fold_case, coded))) == 1 else []), *built_in]

    def list_domains(self, words: str) -> list[str]:
        """The domains that have `words` or a synonym."""
        names = [words, *self._list_synonyms(words)]
        return [domain for domain in DOMAINS if any(self._get_terms(domain, name) for name in names)]

    def are_synonyms(self, first: str, second: str) -> bool:
        ours, theirs = (
            {
                normalize_search_text(term.term)
                for name in [words, *self._list_synonyms(words)]
                for domain in DOMAINS
                for term in self._get_terms(domain, name)
            }
            for words in (first, second)
        )
        return not ours.isdisjoint(theirs)

    def is_known(self, words: str) -> bool:
        key = normalize_search_text(words)
        return bool(key) and (key in self.sets or key in TERM_BY_SYNONYM or bool(self.list_domains(words)))

    def _list_containing(self, domain: str, words: str, level: str = "coded_term") -> list[VocabularyTerm]:
        """The coded terms, or uncoded texts, that hold `words` as whole words."""
        key = f" {normalize_search_text(words)} "
        return [
            term
            for text, terms in self.words[domain].by_words.items()
            if key in f" {text} "
            for term in terms
            if term.level == level and (level != "verbatim" or term.coded_as[""])
        ]

    def _find_containing(self, domain: str, words: str) -> ResolvedTerm | None:
        terms = [*self._list_containing(domain, words), *self._list_containing(domain, words, "verbatim")]
        if len(terms) > MAX_CONCEPTS:
            raise AmbiguousInputError(
                f"More than {MAX_CONCEPTS} terms contain “{words}”. Please be more specific."
            )
        if not terms:
            return None
        found = self._build_resolved_term(terms, f"Every term that contains “{words}” counts.")
        return replace(found, name=f"Terms containing {words}"[:180])

    def _find_with_synonyms(self, domain: str, words: str, level: str) -> ResolvedTerm | None:
        if level == "containing":
            return self._find_containing(domain, words)
        if found := self._find_in_domain(domain, words, level):
            return found
        for synonym in self._list_synonyms(words):
            if found := self._find_in_domain(domain, synonym, level):
                return replace(found, note=f"“{words}” is taken as {found.name.lower()}.")
        return None

    def _select_breadth(self, found: ResolvedTerm, words: str, level: str) -> ResolvedTerm:
        """Where `words` may also stand for more terms than `found` has, or for fewer, offer both."""
        domain, key = found.domain, normalize_search_text(words)
        terms = [term for concept in found.concepts if (term := self.words[domain].get(concept))]
        if level in (*LEVELS, "containing", "exact") or terms[0].level not in ("coded_term", "verbatim"):
            return found
        synonym = self._find_in_domain(domain, TERM_BY_SYNONYM[key]) if key in TERM_BY_SYNONYM else None
        if synonym and set(map(str, synonym.concepts)).isdisjoint(map(str, found.concepts)):
            # The study codes these words to one term, and they usually mean another.
            both = replace(found, concepts=found.concepts + synonym.concepts)
            labels = [f"{found.name} or {synonym.name}", found.name, synonym.name]
            return [both, found, synonym][self.selector.select_option(labels)]
        if domain == "medication":
            names = DRUG_NAMES_BY_NAME.get(key, [""])
            is_generic = key in map(normalize_search_text, names[: 2 if names[0] == "paracetamol" else 1])
            variants = [
                t
                for name in (names if is_generic else [words])
                for t in self._list_containing(domain, name, "verbatim")
            ]
            extra = [term for term in variants if term not in terms]
            brands = [term for term in self.words[domain].by_words.get(key, []) if term.level == "verbatim"]
            if sum(term.rows for term in extra) >= MIN_VARIANT_SHARE * found.rows:
                other, label = (
                    [*terms, *extra],
                    f"{found.name}, with {', '.join(format_term(t.term) for t in extra)}",
                )
            elif (
                brands
                and key != normalize_search_text(found.name)
                and brands[0].rows < found.rows
                and not names[0]
            ):
                other, label = brands, f"Only rows reported as {format_term(brands[0].term)}"
            else:
                return found
        else:
            is_exact = key == normalize_search_text(found.name)
            stem = words.rpartition(" ")[0] if level == "family" else found.name if level == "any" else words
            systems = [term for term in self._get_terms(domain, words) if term.level == "body_system"]
            if systems and self.selector.is_question:  # Few mean the unspecific term of the system's name.
                labels = [f"The body system {format_term(systems[0].term)}", f"The term {found.name}"]
                return (
                    found
                    if self.selector.select_option(labels, is_ambiguous=False)
                    else self._build_resolved_term(systems, "")
                )
            other = systems or self._list_containing(domain, stem)
            is_broader = systems or level in ("any", "family") or not is_exact
            if not is_broader or not (systems or (len(other) > 1 and terms[0] in other)):
                return found
            label = (
                f"The body system {format_term(systems[0].term)}"
                if systems
                else f"Every term that contains “{stem.lower()}”"
            )
        is_broad = self.selector.select_option([f"The term {found.name}", label])
        return self._build_resolved_term(other[:MAX_CONCEPTS], "") if is_broad else found

    def _count_rows(self, meaning: ResolvedTerm, severities: Sequence[str]) -> ResolvedTerm:
        if meaning.domain == "medication":
            return replace(meaning, rows=0)
        rule = {"kind": meaning.domain, "concepts": meaning.concepts, "values": severities}
        rows = RuleEvaluator(self.study, []).iter_matching_rows(CohortRule.model_validate(rule), "term")
        return replace(meaning, rows=sum(1 for _ in rows))

    def _find_in_domain(self, domain: str, words: str, required_level: str = "") -> ResolvedTerm | None:
        found = self._get_terms(domain, words)
        if required_level in ("body_system", "drug_class"):
            found = [term for term in found if term.level == required_level]
        uncoded = [term for term in found if term.level == "verbatim" and term.coded_as[""]]
        # "Cardiac disorders" is a body system, and "cardiac disorder" one coded term within it.
        names = {fold_case(t.term): t.term for t in found if t.level not in ("lowest_term", "verbatim")}
        if exact := [term for term in found if fold_case(term.term) == fold_case(words)]:
            found = exact if fold_case(words) in names or not names else found
        elif len(names) > 1:
            raise _build_term_choice_error(
                f"More than one term is spelled like “{words}”.", words, domain, names.values()
            )
        for level in [level for level in reversed(HIERARCHY[domain]) if level != "lowest_term"]:
            if terms := [term for term in found if term.level == level]:
                note = f"“{words}” is a {LEVELS[level]}, so every term under it counts."
                return self._build_resolved_term([*terms, *uncoded], "" if level == "coded_term" else note)
        coded = {fold_case(name): name for term in found for name in term.coded_as if name}
        if len(coded) > 1:
            raise _build_term_choice_error(
                f"“{words}” is coded in more than one way here.", words, domain, coded.values()
            )
        if coded:
            term = self.words[domain].terms["coded_term", next(iter(coded))]
            return self._build_resolved_term(
                [term, *uncoded], f"“{words}” is coded as {term.term} here, so that is used."
            )
        note = f"“{words}” is not coded in this study, so only rows with exactly that text count."
        return self._build_resolved_term(uncoded, note) if uncoded else None

    @staticmethod
    def _build_resolved_term(terms: list[VocabularyTerm], note: str) -> ResolvedTerm:
        concepts = tuple(ConceptSetTerm(term=term.term, level=term.level) for term in terms)
        rows = sum(term.rows for term in terms)
        return ResolvedTerm(terms[0].domain, format_term(terms[0].term)[:180], concepts, rows, note=note)

    def _select_domain(self, words: str, found: list[ResolvedTerm]) -> ResolvedTerm:
        ranked = sorted(found, key=lambda meaning: -meaning.rows)
        best, *others = ranked
        if not others:
            return best
        is_ambiguous = best.rows < DOMINANT * others[0].rows
        if self.selector.is_question:
            labels = [f"{meaning.name} {AS[meaning.domain]}" for meaning in ranked]
            return ranked[self.selector.select_option(labels, is_ambiguous=is_ambiguous)]
        if is_ambiguous:
            choices = {
                f"{DOMAINS[m.domain]} ({format_count(m.rows, 'row')})": f"{words} {AS[m.domain]}"
                for m in found
            }
            raise AmbiguousInputError(
                f"“{words}” is recorded in more than one place. Which do you mean?", words, choices
            )
        self.notes += [
            f"“{words}” is taken {AS[best.domain]} ({best.rows:,} rows), not {AS[m.domain]} ({m.rows:,})."
            for m in others
        ]
        return best

    def resolve(
        self,
        words: str,
        domain: str = "",
        *,
        or_set: bool = True,
        level: str = "",
        severities: Sequence[str] = (),
    ) -> ResolvedTerm:
        """Without a `domain`, the rows with one of `severities` decide it. In that domain, a concept set of
        this name comes before the term.
        """
        found = [
            m for d in ([domain] if domain else DOMAINS) if (m := self._find_with_synonyms(d, words, level))
        ]
        named = self.sets.get(normalize_search_text(words)) if or_set else None
        if not found:
            if named and domain in ("", named.domain):
                return named
            raise self.build_unknown_term_error(words, domain)
        if severities and len(found) > 1:
            found = [meaning for m in found if (meaning := self._count_rows(m, severities)).rows] or found
        best = self._select_domain(words, found)
        if named and named.domain == best.domain and named.concepts != best.concepts:
            self.notes.append(f"“{words}” is taken as your concept set of that name.")
            return named
        self.notes += [best.note] * bool(best.note)
        return self._select_breadth(best, words, level)

    def build_unknown_term_error(self, words: str, domain: str = "") -> AmbiguousInputError:
        close = [
            term
            for v in self.words.values()
            for term in v.search(words, SUGGESTIONS)
            if len(normalize_search_text(words)) >= MIN_SEARCH_LENGTH
        ]
        close.sort(
            key=lambda term: (
                normalize_search_text(term.term) != normalize_search_text(words),
                term.domain != domain,
                -term.rows,
            )
        )
        choices = {
            f"{format_term(t.term)} ({DOMAINS[t.domain].lower()})": f'"{t.term}" {AS[t.domain]}'
            for t in close[:SUGGESTIONS]
        }
        if (
            sum(len(self._list_containing(d, words)) for d in ([domain] if domain else DOMAINS)) > 1
            and choices
        ):
            choices[f"Every term that contains “{words}”"] = f'terms containing "{words}"'
        if domain:
            message = f"I cannot find “{words}” {AS[domain]} in this study's data."
        elif normalize_search_text(words) in TERM_BY_SYNONYM:
            message = (
                f"This study has no record of “{words}” ({TERM_BY_SYNONYM[normalize_search_text(words)]})."
            )
        else:
            message = f"I do not understand “{words}”: it is no term in this study's data, nor a criterion."
        advice = "You can use a condition, medication, event, age, sex, race, site, status, visit or consent."
        return AmbiguousInputError(
            f"{message} {f'Do you mean {format_term(close[0].term).lower()}?' if choices else advice}",
            words,
            choices,
        )
