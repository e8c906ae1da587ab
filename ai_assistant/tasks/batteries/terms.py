"""Extracts battery terms from one sentence, and reports the unparsed phrases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ai_assistant.llm.input_filters import strip_invisible_characters
from ai_assistant.tasks.batteries import vocabulary as words
from ai_assistant.tasks.common.ages import find_ages
from metricis.design.catalogue.lookup import ModuleCatalogue, build_phrase_pattern
from metricis.design.catalogue.specification import MAX_DURATION_MINUTES
from metricis.text.durations import parse_duration
from metricis.text.grammar import canonicalize_text
from metricis.text.negation import find_negations

Span = tuple[int, int]
CONSUMED = "\0"
JOINER = re.compile(r"(?: (?:tests?|tasks?))? ?(,|/|,? ?(?:and|n?or)) ?(?:the |an? |any )?")
# The text allowed between a term and a cue such as "is not used": no other term, except in brackets.
SUBJECT_TAIL = re.compile(rf"(?=.{{0,60}}$)[^,;({CONSUMED}]*(?:\([^,;]*)?")
MIN_LIMIT_SECONDS = 100
LIST_KINDS = ("module", "domain", "language")


@dataclass
class BatteryTerm:
    """`kind` is module, domain, language, minutes, each (a module's minutes), ages or licensed."""

    kind: str
    value: Any
    start: int
    end: int
    negated: bool = False


class BatterySentence:
    def __init__(self, printed: str, catalogue: ModuleCatalogue, *, typed: bool = False) -> None:
        self.text = self.rest = canonicalize_text(strip_invisible_characters(printed)).text
        negations = find_negations(self.text)
        # Maps the offset of each negated phrase to the offset of the cue before it.
        self._leading_cues = {n.scope[0]: n.cue[0] for n in negations if n.cue[1] < n.scope[0]}
        self._trailing_cues = [n.cue for n in negations if n.follows_scope]
        self.typed = typed
        self.terms: list[BatteryTerm] = []
        # Each match consumes its span, so "reaction time" in a module's name is not also parsed as a domain.
        for kind, value, span in self._iter_terms(catalogue):
            self.terms.append(BatteryTerm(kind, value, *span))
            self._consume_span(span)
        self.terms.sort(key=lambda term: term.start)
        self._apply_negation()

    def _consume_span(self, span: Span) -> None:
        self.rest = self.rest[: span[0]] + CONSUMED * (span[1] - span[0]) + self.rest[span[1] :]

    def _iter_terms(self, catalogue: ModuleCatalogue) -> Iterator[tuple[str, Any, Span]]:
        yield from (("module", module.code, span) for module, span in catalogue.iter_mentions(self.rest))
        yield from _iter_time_limits(self.text)
        for ages, span in self._iter_ages():
            if span[0] not in self._leading_cues:
                yield "ages", ages, span
        yield from (("language", words.LANGUAGES[m[1]], m.span()) for m in words.LANGUAGE.finditer(self.rest))
        for pattern, allowed in ((words.FREE_ONLY, False), (words.LICENSED, True)):
            yield from (("licensed", allowed, match.span()) for match in pattern.finditer(self.rest))
        custom_domains = sorted(set(catalogue.domains) - words.DOMAINS.keys(), key=len, reverse=True)
        for domain, phrase in [
            *((d, build_phrase_pattern(d)) for d in custom_domains),
            *words.DOMAINS.items(),
        ]:
            yield from (("domain", domain, m.span()) for m in re.finditer(rf"\b(?:{phrase})\b", self.rest))

    def _iter_ages(self) -> Iterator[tuple[tuple[int | None, int | None], Span]]:
        yield from (((ages.youngest, ages.oldest), span) for ages, span in find_ages(self.rest))
        for match in words.TYPED_AGE.finditer(self.rest) if self.typed else ():
            age = int(match["floor"] or match["age"]) // (12 if match["months"] else 1)
            yield (age, None if match["floor"] else age), match.span()

    def _apply_negation(self) -> None:
        """ "No A, B or C" leaves out all three, but "no A, B" only A."""
        for run in self._group_term_lists():
            for index, term in enumerate(run):
                cue_start = self._leading_cues.get(term.start)
                if cue_start is not None and CONSUMED not in self.rest[cue_start : term.start]:
                    self._consume_span((cue_start, term.start))
                    is_list = self.text[run[-2].end : run[-1].start].strip() != "," if len(run) > 1 else False
                    for each in run[index:] if is_list else [term]:
                        each.negated = True
            cue = next((cue for cue in self._trailing_cues if cue[0] >= run[-1].end), None)
            if cue and SUBJECT_TAIL.fullmatch(self.rest, run[-1].end, cue[0]):
                self._consume_span((run[-1].end, cue[1]))
                for each in run:
                    each.negated = True

    def _group_term_lists(self) -> list[list[BatteryTerm]]:
        terms = [term for term in self.terms if term.kind in LIST_KINDS]
        runs = [terms[:1]] if terms else []
        for last, term in pairwise(terms):
            if last.kind == term.kind and JOINER.fullmatch(self.text[last.end : term.start]):
                runs[-1].append(term)
            else:
                runs.append([term])
        return runs

    def find_unparsed_phrases(self, also_known: set[str]) -> list[str]:
        """Returns the unparsed phrases. An unparsed "no" stays with its phrase."""
        known, phrases = words.FILLER | also_known, []
        for piece in re.split(rf"{CONSUMED}+|[,;:()|]|\band\b|\bbut\b|\.(?!\d)", self.rest):
            tokens = list(re.finditer(r"[^\W_]+", piece))
            if any(token[0] not in known for token in tokens):
                significant_tokens = [t for t in tokens if t[0] not in known or t[0] in ("no", "not", "at")]
                phrases.append(piece[significant_tokens[0].start() : significant_tokens[-1].end()])
        return phrases

    def find_unknown_entries(self) -> list[str]:
        """In a list that is partly understood, the short entries that are not."""
        entries = re.split(r"[,;:]|\band\b|\bor\b", re.sub(r"\([^()]*\)", "", self.rest))
        known = [index for index, entry in enumerate(entries) if CONSUMED in entry]
        if not known or not any(term.kind in ("module", "domain") for term in self.terms):
            return []
        return [
            " ".join(tokens)
            for entry in entries[known[0] :]
            if CONSUMED not in entry
            and len(tokens := re.findall(r"[\w'’/-]+", entry)) <= 4
            and not words.FILLER.issuperset(tokens)
            and not re.search(r"\d|\b(?:is|are|will|must|should|which|with|at|to)\b", entry)
        ]


def _iter_time_limits(text: str) -> Iterator[tuple[str, float, Span]]:
    """Yields durations that may limit the battery or each module. For a range, yields the upper bound."""
    for match in words.TIME_LIMIT.finditer(text):
        (start, end), duration = match.span(), parse_duration(match["duration"])
        if not duration or (duration.unit == "second" and duration.amount < MIN_LIMIT_SECONDS):
            continue
        minutes = duration.convert_to("minute")
        if duration.days >= 1 or not 0 < minutes <= MAX_DURATION_MINUTES:
            continue
        each = words.EACH_BEFORE.search(text[:start])
        if each and (each[0].startswith("no ") or not words.NO_LIMIT_BEFORE.search(each[0])):
            yield "each", minutes, (each.start(), end)
        elif words.NO_LIMIT_BEFORE.search(text[:start]):
            continue
        elif each := words.EACH_AFTER.match(text, end):
            yield "each", minutes, (start, each.end())
        elif not words.NO_LIMIT_AFTER.match(text, end):
            yield "minutes", minutes, (start, end)
