"""A document's body lines indexed by section, with helpers that locate and unwrap ranges of lines."""

import re
from bisect import bisect_right

from documents.reading.lines import BodyLine, extract_body_lines
from documents.reading.model import DocumentPage, DocumentSection, SourceLocation
from documents.reading.pdf.schedule_detection import is_blank
from documents.reading.sections import find_section_starts

MAX_QUOTE_LENGTH = 4000
BULLETS = "•●◦○▪■□‣⁃·∙♦◆❖➢►✓*!–—−-"

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# Plain text flattens the exponent of a cell count: "1.5 × 109/L".
_FLATTENED_POWER = re.compile(r"([×xX*] ?10)(3|6|9|12)(?= ?(?:cells ?)?/ ?(?:[µμum]?[Ll]|mm))")


class DocumentOutline:
    def __init__(self, pages: list[DocumentPage], sections: list[DocumentSection]) -> None:
        self.lines = extract_body_lines(pages)
        self.sections = sections
        self.starts = find_section_starts(self.lines, sections)
        self.unread = [page.number for page in pages if page.scanned and is_blank(page)]
        self.scanned = {page.number for page in pages if page.scanned}

    def find_section(self, line: int) -> DocumentSection | None:
        position = bisect_right(self.starts, line)
        return self.sections[position - 1] if position else None

    def find_next_heading(self, line: int) -> int:
        """The line of the first heading after this line, or the end of the document."""
        position = bisect_right(self.starts, line)
        return self.starts[position] if position < len(self.starts) else len(self.lines)

    def locate_lines(self, start: int, end: int) -> SourceLocation:
        """Cites lines `start` to `end`, quoting as much of them as is on the first one's page."""
        first = self.lines[start]
        quote = " ".join(line.text for line in self.lines[start:end] if line.page == first.page)
        if len(quote) > MAX_QUOTE_LENGTH:
            quote = quote[:MAX_QUOTE_LENGTH].rsplit(" ", 1)[0]
        section = self.find_section(start)
        name = f"{section.number} {section.title}".strip() if section else ""
        return SourceLocation(page=first.page, section=name, quote=quote)

    def locate_continuations(self, start: int, end: int) -> list[SourceLocation]:
        """One location for each page after the first that lines `start` to `end` cover."""
        page_breaks = (at for at in range(start + 1, end) if self.lines[at].page != self.lines[at - 1].page)
        return [self.locate_lines(at, end) for at in page_breaks]


def parse_bullet(text: str) -> str:
    """The bullet that opens this line, if any. Symbol fonts put theirs in the private-use range."""
    first = text[0]
    if first in "•●▪" or (text[1:2] in ("", " ") and (first in BULLETS or "\uf000" <= first <= "\uf0ff")):
        return first
    return "o" if text[:2] == "o " else ""


def estimate_wrap_width(lines: list[BodyLine]) -> int:
    """Lines with at least this many characters were probably ended by the margin, not by the writer."""
    if not lines or lines[0].page is None:
        return 10**6
    lengths = sorted(len(line.text) for line in lines)
    return int(0.72 * lengths[len(lengths) * 9 // 10])


def unwrap_lines(texts: list[str]) -> str:
    """Wrapped lines as one paragraph. PDF text also breaks after a superscript."""
    joined = ""
    for text in texts:
        tight = not joined or text[:1] in "/),.;" or (joined[-1] == "-" and joined[-2:-1].islower())
        joined += text if tight else f" {text}"
    return _FLATTENED_POWER.sub(lambda match: match[1] + match[2].translate(_SUPERSCRIPTS), joined)
