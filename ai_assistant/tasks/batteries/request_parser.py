"""Parses a sentence, a battery plan or a protocol into a `BatteryRequest`. Does not import Django."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ai_assistant.tasks.batteries import vocabulary as words
from ai_assistant.tasks.batteries.terms import BatterySentence, BatteryTerm
from ai_assistant.tasks.common.document_text import BULLET, DocumentText
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.specification import BatterySpecification
from metricis.design.proposals import SourceCitation

# How many sentences after one about cognitive testing are taken to be about it too.
FOLLOWING_SENTENCE_COUNT = 4
SHORT_LINE_WORDS = 8
MAX_LIST_LENGTH = 30
PRIOR_STUDY = re.compile(
    r"(?i)\bet al\b|\b(?:previous|earlier|prior|pilot|published) (?:\w+ ){0,2}(?:stud|trial|work)"
)


@dataclass
class BatteryRequest:
    """`terms` maps a term kind to its values, each with its first source.

    Excluded terms use "not module" etc.
    """

    terms: dict[str, dict[Any, SourceCitation]] = field(default_factory=dict)
    unknown: dict[str, SourceCitation] = field(default_factory=dict)

    def add_value(self, kind: str, value: Any, source: SourceCitation) -> None:
        self.terms.setdefault(kind, {}).setdefault(value, source)

    def add_term(self, term: BatteryTerm, source: SourceCitation, catalogue: ModuleCatalogue) -> None:
        if term.kind == "each":
            for module in (module for module in catalogue if (module.minutes or 0) > term.value):
                self.add_value("not module", module.code, source)
        else:
            self.add_value(f"not {term.kind}" if term.negated else term.kind, term.value, source)

    def get_values(self, kind: str) -> list[Any]:
        return list(self.terms.get(kind, ()))

    def get_included_values(self, kind: str) -> list[Any]:
        return [value for value in self.get_values(kind) if value not in self.get_values(f"not {kind}")]

    @property
    def sources(self) -> list[SourceCitation]:
        return [source for values in self.terms.values() for source in values.values()]

    def build_specification(self, catalogue: ModuleCatalogue) -> BatterySpecification:
        """Uses the strictest of several time limits, and the span of several age ranges."""
        lows, highs = (
            [n for ages in self.get_values("ages") if (n := ages[end]) is not None] for end in (0, 1)
        )
        youngest, oldest = min(lows, default=None), max(highs, default=None)
        if oldest is not None and oldest < max(lows, default=0):
            oldest = None
        include = self.get_included_values("module")
        # "A word list with delayed recall" names both parts.
        include += [
            m.code
            for m in catalogue
            if m.follows in include and m.domains[0] in self.get_included_values("domain")
        ]
        excluded_codes = [
            module.code for module in catalogue if module.domains[0] in self.get_values("not domain")
        ]
        return BatterySpecification(
            domains=self.get_included_values("domain")[:MAX_LIST_LENGTH],
            max_minutes=min(self.get_values("minutes"), default=None),
            minimum_age=youngest,
            maximum_age=oldest,
            languages=self.get_included_values("language")[:MAX_LIST_LENGTH],
            include=include,
            exclude=[
                code for code in (*self.get_values("not module"), *excluded_codes) if code not in include
            ],
            allow_licensed=self.get_values("licensed") == [True],
        )


def parse_typed_request(typed: DocumentText, catalogue: ModuleCatalogue) -> BatteryRequest:
    """Parses typed text. Every unparsed phrase is stored in `unknown`."""
    request = BatteryRequest()
    text = " ; ".join(page.text.replace("\n", " ; ") for page in typed.reading.pages)
    sentence = BatterySentence(text, catalogue, typed=True)
    source = SourceCitation(quote=typed.reading.pages[0].text, locator="Request")
    for term in sentence.terms:
        request.add_term(term, source, catalogue)
    if not request.get_values("ages") and re.search(
        r"(?<!older )(?<!young )(?<!not )\badults\b", sentence.rest
    ):
        request.add_value("ages", (18, None), source)
        known = {"adults"}
    else:
        known = words.PEOPLE if request.get_values("ages") else set()
    request.unknown = dict.fromkeys(sentence.find_unparsed_phrases(known), source)
    return request


def parse_document_request(sources: Sequence[SourceCitation], catalogue: ModuleCatalogue) -> BatteryRequest:
    """Parses document sentences. Only apparent instrument names and list entries are stored in `unknown`."""
    request = BatteryRequest()
    parsed = [
        (source, BatterySentence(source.quote, catalogue))
        for source in sources
        if not PRIOR_STUDY.search(source.quote)
    ]
    for index, (source, sentence) in enumerate(parsed):
        modules = {term.value for term in sentence.terms if term.kind == "module"}
        for term in sentence.terms:
            # In a sentence that names exactly one module, a duration is that module's, not the battery's.
            limit = {"minutes": words.LIMIT_WORDS, "each": words.AT_MOST}.get(term.kind)
            if not limit or (limit.search(sentence.text) and len(modules) != 1):
                request.add_term(term, source, catalogue)
        names = [m[0].removeprefix("The ") for m in words.INSTRUMENT.finditer(source.quote)]
        names = [
            name for name in names if not (catalogue.find_module_codes(name) or words.COGNITIVE.search(name))
        ]
        names = [name for name in names if not words.FILLER.issuperset(name.casefold().split())]
        neighbours = parsed[max(index - 1, 0) : index + 2]
        for phrase in (
            names or sentence.find_unknown_entries() or _find_unknown_list_entry(source, sentence, neighbours)
        ):
            request.unknown.setdefault(phrase, source)
    return request


def _find_unknown_list_entry(
    source: SourceCitation,
    sentence: BatterySentence,
    neighbours: Iterable[tuple[SourceCitation, BatterySentence]],
) -> list[str]:
    """A bullet or a table row that names no module, next to one that does."""

    def classify_line(line: str) -> tuple[bool, bool]:
        return bool(BULLET.match(line)), bool(re.search(r"\d(?: ?min\w*)?$", line))

    neighbour_kinds = [
        {term.kind for term in other.terms}
        for near, other in neighbours
        if near is not source
        and near.section == source.section
        and classify_line(near.quote) == classify_line(source.quote)
    ]
    expected = next(
        (kind for kind in ("module", "domain") if any(kind in kinds for kinds in neighbour_kinds)), None
    )
    is_entry = any(classify_line(source.quote)) and len(source.quote.split()) <= SHORT_LINE_WORDS
    if is_entry and expected and not {"module", expected} & {term.kind for term in sentence.terms}:
        return [BULLET.sub("", source.quote, count=1)] if sentence.find_unparsed_phrases(words.PEOPLE) else []
    return []


def find_cognitive_sentences(protocol: DocumentText) -> list[SourceCitation]:
    """A protocol's sentences on cognitive testing, apart from its criteria and its schedule."""
    schedule_pages = {page for schedule in protocol.reading.schedules for page in schedule.pages}
    found: list[SourceCitation] = []
    last_related_index = -1
    for index, sentence in enumerate(protocol.sentences):
        if re.search(r"(?i)(?:in|ex)clusion", sentence.section) or re.search(r"(?: X\w?){2}", sentence.quote):
            continue
        if words.COGNITIVE.search(sentence.quote) or words.COGNITIVE.search(sentence.section):
            last_related_index = index + (
                0 if sentence.page in schedule_pages and sentence.page else FOLLOWING_SENTENCE_COUNT
            )
            found.append(sentence)
        elif index <= last_related_index and sentence.section == found[-1].section:
            found.append(sentence)
    return found
