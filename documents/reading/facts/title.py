"""The protocol's title and the trial's phase, from its cover or synopsis."""

import re
from collections.abc import Iterator

from documents.reading.facts.outline import unwrap_lines
from documents.reading.model import Ambiguity, AmbiguityOption, DocumentPage, ProtocolFact, SourceLocation

COVER_PAGES = 4
COVER_LINES = 60
# A long history of amendments can come between the cover and the synopsis.
FRONT_PAGES = 60
MAX_TITLE_LINES = 8
MIN_TITLE_WORDS = 5
# A line shorter than this share of the title's longest was ended on purpose.
LAST_LINE_SHARE = 0.6

_LABEL = re.compile(
    r"(?i)(?:(?:official|full|protocol|study|trial|clinical|scientific) ){0,3}title"
    r"(?: of (?:the )?(?:study|trial|protocol))?(?: ?: *| +(?=An? )|$)"
)
_TITLE_WORDS = re.compile(
    r"(?i)\b(phase [1-4iv]|randomi[sz]ed|(?:double|single|observer).(?:blind|masked)|open.label"
    r"|controlled|multi.?cent|versus|vs\b"
    r"|efficacy|safety|effects? of|pharmacokinetic|(?:study|trial) (?:of|to|in|comparing|evaluating"
    r"|assessing)\b)"
)
_NOT_TITLE = re.compile(
    r"(?i)(?:[\w()/.#’-]+ ){0,4}[\w()/.#’-]+ ?:(?: |$)|\*|nct\d|\d{1,2}[ -]\w{3,9}[ -]\d{4}"
    r"|\w+ \d{1,2}, \d{4}"
    r"|(?:clinical |study |trial |amended |final ){0,3}protocol\b|(?:amendment|version|sponsor"
    r"|confidential|eudract"
    r"|ind|table of contents|(?:short|brief|lay) title|investigational product|study (?:number|code)"
    r"|page|(?:document )?date)\b"
    r"|th(?:is|e information)\b|\W*(?:phase \S+)?$|#"
)
# A colon that introduces the study's design, where any other would end a field's label.
_SUBTITLE = re.compile(
    r"(?i)^(?!.*\b(?:title|design|type|acronym)\b.*:).*: (?:an?|the) .*\b(?:study|trial|randomi)"
)
_UNFINISHED = re.compile(
    r"(?i)(?:[,:-]|\b(?:of|in|with|and|or|to|the|an?|for|on|versus|vs\.?|who|as|by|plus))$"
)
_NUMERAL = r"(?:IV|I{1,3}|[1-4])[abAB]?"
_PHASES = rf"({_NUMERAL}(?: ?[/-] ?(?:(?i:phase) )?{_NUMERAL})?)(?![\w.]\w|\w)"
_PHASE = re.compile(rf"(?i:\bphase)[ -]?{_PHASES}")
_LABELLED_PHASE = re.compile(
    r"(?m)(?:^|; )(?i:(?:(?:clinical|study|trial|development|protocol) ){0,2}phase(?: of (?:development"
    r"|study|trial))?)"
    rf"(?: ?:\s*| +|\s*\n)(?i:phase )?{_PHASES}\s*$"
)
# In a synopsis laid out in columns, the value can end the line below its label.
_PHASE_BELOW = re.compile(rf"(?i:phase of development)\s*\n.{{0,80}}(?i:phase) {_PHASES}")
_STATED_PHASE = re.compile(rf"This (?:study |trial )?is an? [^.]{{0,120}}?(?i:phase) {_PHASES}")
_ARABIC = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}


def find_title(pages: list[DocumentPage]) -> ProtocolFact | None:
    for position, page in enumerate(pages[:FRONT_PAGES]):
        lines = [text for line in page.text.split("\n") if (text := line.strip())]
        for texts in _iter_title_candidates(lines, is_cover=position < COVER_PAGES, wraps=bool(page.width)):
            title = unwrap_lines(texts)
            if len(title.split()) >= MIN_TITLE_WORDS and "...." not in title:
                return ProtocolFact(
                    title, SourceLocation(page=page.number if page.width else None, quote=" ".join(texts))
                )
    return None


def _iter_title_candidates(lines: list[str], *, is_cover: bool, wraps: bool) -> Iterator[list[str]]:
    """Runs of lines that could be the title, the likeliest first."""
    for index, line in enumerate(lines):
        if label := _LABEL.match(line):
            rest = [line[label.end() :], *lines[index + 1 : index + 1 + MAX_TITLE_LINES]]
            rest = rest if rest[0] else rest[1:]
            if rest and (label.end() < len(line) or not _NOT_TITLE.match(rest[0])):
                title = _collect_title_lines(rest, wraps)
                # A bare "Title:" also asks for a signatory's job title.
                is_qualified = not label[0].lower().startswith("title") or " of " in label[0].lower()
                if (is_cover and is_qualified) or _TITLE_WORDS.search(title[0]):
                    yield title
    if is_cover:
        lines = [line.lstrip("# ") or line for line in lines[:COVER_LINES]]
        for index, line in enumerate(lines):
            opens = re.match(r"A[Nn]? ", line) or _TITLE_WORDS.search(line)
            if opens and not line[0].islower() and not _NOT_TITLE.match(line.partition(": ")[2] or line):
                title = _collect_title_lines(lines[index : index + MAX_TITLE_LINES], wraps)
                if len(_TITLE_WORDS.findall(" ".join(title))) >= 2 and ". " not in " ".join(title).replace(
                    "vs.", ""
                ):
                    yield title


def _collect_title_lines(lines: list[str], wraps: bool) -> list[str]:
    title = lines[:1]
    for line in lines[1:]:
        last = title[-1]
        if not (_UNFINISHED.search(last) or line[0].islower()) or line.endswith(":"):
            is_short = len(last) < LAST_LINE_SHARE * max(map(len, title))
            is_subtitle = bool(_SUBTITLE.search(line))
            if not wraps or is_short or last[-1] == "." or (_NOT_TITLE.match(line) and not is_subtitle):
                break
        title.append(line)
    return title


def find_phase(pages: list[DocumentPage], title: ProtocolFact | None) -> ProtocolFact | None:
    """The phase in Arabic numerals, such as "3", "2b" or "1/2"."""
    stated = _search_phase(pages, _LABELLED_PHASE) or _search_phase(pages, _PHASE_BELOW)
    match = _PHASE.search(title.text) if title else None
    if not (title and match):
        return stated or _search_phase(pages, _STATED_PHASE)
    phase = ProtocolFact(_normalize_phase(match[1]), title.place)
    if stated and not set(stated.text) & set(phase.text) & set("1234"):
        question = f"The title says phase {phase.text}, but elsewhere it is {stated.text}. Which is right?"
        phase.doubts.append(
            Ambiguity("phase", question, [AmbiguityOption(phase.text), AmbiguityOption(stated.text)])
        )
    return phase


def _search_phase(pages: list[DocumentPage], pattern: re.Pattern[str]) -> ProtocolFact | None:
    for page in pages[: FRONT_PAGES // 3]:
        if ("hase" in page.text or "HASE" in page.text) and (match := pattern.search(page.text)):
            quote = " ".join(match[0].lstrip("; ").split())
            return ProtocolFact(
                _normalize_phase(match[1]),
                SourceLocation(page=page.number if page.width else None, quote=quote),
            )
    return None


def _normalize_phase(printed: str) -> str:
    parts = re.findall(r"(iv|i{1,3}|[1-4])([ab]?)", printed.lower().replace("phase", ""))
    return "/".join(_ARABIC.get(numeral, numeral) + letter for numeral, letter in parts)
