"""The intervention model and the blinding, and the sponsor where the cover names it without a label."""

import re
from collections.abc import Iterator

from documents.reading.model import ProtocolFact, Reading, SourceLocation
from metricis.text.normalization import squash_text

COVER_PAGE_COUNT = 3
DESIGN_TITLE = re.compile(
    r"(?i)design|synopsis|summary|overview|investigational plan|study plan|description of"
)
OTHER_TITLE = re.compile(
    r"(?i)rationale|amendment|change|background|clinical (?:data|stud)|previous|sub-?study"
)
# A sentence in which the protocol describes its own study.
DESCRIPTION = re.compile(
    r"(?:(?:This|The)(?: \S+){0,3}|Study \S+(?: \S+)?|[A-Z][A-Z\d-]{3,}) (?:is|will be)(?: designed as)? an? "
    r"(?:[^.]|\.\S){0,250}?\b(?:study|trial|design)\b(?:[^.]|\.\S){0,120}"
    r"|(?i:intervention model|study design|trial design|disclosure statement) ?: (?:[^.]|\.\S){5,200}"
)
VALUE_PATTERNS = {
    "intervention_model": {
        "crossover": r"(?<!optional )cross-? ?over(?=,| study| trial| design|$)",
        "factorial": r"factorial",
        "parallel": r"parallel(?=[- ]+(?:group|arm|design|study|trial|assignment|treatment|dos)|,)",
        "single_group": r"single[- ]+(?:arm|group)",
    },
    "blinding": {
        "double_blind": r"double[- ]+(?:blind|mask)",
        "single_blind": r"single[- ]+(?:blind|mask)",
        "observer_blind": r"(?:observer|assessor)[- ]+blind",
        "open_label": r"open[- ]+label(?! extension)",
    },
}
COMPANY = re.compile(
    r"(?<![\w.-])((?:[A-Z][\w.-]*,? (?:(?:&|and) )?){1,5}?"
    r"(?:Inc\b\.?|Ltd\b\.?|Limited\b|LLC\b|GmbH\b|AG\b|AB\b|A/S\b|Corporation\b|(?<=and )Company\b))"
)
COMPANY_PREFIX = re.compile(r"(?i)^(?:(?:the|copyright|confidential|sponsor|for|property) )+")
CONTRACTOR = re.compile(r"(?i)\bCRO\b|contract research|laborator|vendor|manufactur|supplied|trademark")


def find_design_facts(reading: Reading) -> dict[str, ProtocolFact]:
    """Returns facts by attribute of the study description. The first sentence with a single value decides."""
    facts: dict[str, ProtocolFact] = {}
    for sentence, location in _iter_descriptions(reading):
        for attribute, patterns in VALUE_PATTERNS.items():
            values = [
                value for value, pattern in patterns.items() if re.search(pattern, sentence, re.IGNORECASE)
            ]
            if len(values) == 1:
                facts.setdefault(attribute, ProtocolFact(values[0], location))
    return facts


def _iter_descriptions(reading: Reading) -> Iterator[tuple[str, SourceLocation]]:
    if title := reading.facts.title:
        yield title.text, title.place
    for section in reading.sections:
        if DESIGN_TITLE.search(section.title) and not OTHER_TITLE.search(section.title):
            for match in DESCRIPTION.finditer(" ".join(section.text[:20_000].split())):
                pages = (p for p in reading.pages[(section.page or 1) - 1 : section.last_page] if p.width)
                page = next(
                    (p.number for p in pages if match[0][:40] in " ".join(p.text.split())), section.page
                )
                yield match[0], SourceLocation(page, section.title, match[0])


def find_cover_company(reading: Reading) -> ProtocolFact | None:
    """Returns the company that the first pages name, if they name exactly one."""
    facts: dict[str, ProtocolFact] = {}
    for page in reading.pages[:COVER_PAGE_COUNT]:
        for line in (" ".join(line.split()) for line in page.text[:5000].splitlines()):
            for match in () if CONTRACTOR.search(line) else COMPANY.finditer(line):
                name = COMPANY_PREFIX.sub("", match[1])
                location = SourceLocation(page.number if page.width else None, quote=line)
                facts.setdefault(squash_text(name), ProtocolFact(name, location))
    return next(iter(facts.values())) if len(facts) == 1 else None
