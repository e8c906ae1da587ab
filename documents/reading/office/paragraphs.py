"""Formatted text as cells, captions and footnotes: what Word tables and sheets have in common."""

import re
from dataclasses import dataclass, field

from documents.reading import symbols
from documents.reading.grid import GridCell
from documents.reading.model import SourceLocation, TableNote
from documents.reading.tables.captions_and_notes import PARAGRAPH_GAP, TextLine, is_title
from documents.reading.tables.superscripts import split_superscript_marks

MAX_QUOTE_LENGTH = 400

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
_LOWERED = str.maketrans(_RAISED, "0123456789abcdefghijklmnoprstuvwxyz", "^")
# Raised marks as people type them where there is no formatting: Xᵃ, X^a.
_TYPED_RAISED = re.compile(rf"([{_RAISED}]+(?:,[{_RAISED}]+)*|\^\w{{1,2}}(?:,\w{{1,2}})*\b)")
_NOTE = re.compile(
    r"[*†‡§¶#]|[(\[]?(?:[a-z]{1,2}|\d{1,2})[.):\]]+\s|[a-z]\s+[A-Z]|\S{1,12} ?= ?\w"
    r"|(?i:abbreviations?|notes?|key|legend|footnotes?)\b"
)


@dataclass(slots=True)
class OfficeParagraph:
    """`printed` is the full text.

    `text` omits the superscript marks, which are in `marks`; `lead` is a mark at the start.
    """

    printed: str
    text: str
    marks: list[str] = field(default_factory=list)
    lead: str = ""
    bold: bool = False
    is_heading: bool = False
    # Word's own footnotes that it cites.
    footnotes: list[TableNote] = field(default_factory=list)


def build_paragraph(runs: list[tuple[bool, str]], *, bold: bool = False) -> OfficeParagraph:
    """Each of `runs` is a pair of a superscript flag and text."""
    printed = " ".join("".join(text for _, text in runs).split())
    merged: list[tuple[bool, str]] = []
    for raised, run in runs:
        for position, part in enumerate(_TYPED_RAISED.split(run)):
            is_raised = raised or position % 2 == 1
            part = part.translate(_LOWERED) if is_raised else part
            if merged and merged[-1][0] == is_raised:
                merged[-1] = is_raised, merged[-1][1] + part
            elif part:
                merged.append((is_raised, part))
    if not any(raised for raised, _ in merged):
        return OfficeParagraph(printed, printed, bold=bold)
    text, marks, lead = split_superscript_marks(merged)
    return OfficeParagraph(printed, text, marks, lead, bold)


def decode_symbol_font(text: str, font: str) -> str:
    """Symbol fonts store their signs under the codes of letters."""
    name = font.lower().replace(" ", "")
    if codes := next(
        (codes for known, codes in symbols.DINGBAT_FONTS.items() if name.startswith(known)), None
    ):
        return text.translate(codes)
    text = text.replace("\xad", "").translate(symbols.ANY_FONT)
    return text.translate(symbols.SYMBOL) if font == "Symbol" and len(text.strip()) == 1 else text


def convert_underlined_sign(text: str) -> str:
    """People make "±" and "≥" by underlining "+" and ">". In a longer run the underline is emphasis."""
    sign = text.strip()
    return text.replace(sign, symbols.UNDERLINED.get(sign, sign))


def locate_paragraphs(locator: str, paragraphs: list[OfficeParagraph]) -> SourceLocation:
    return SourceLocation(
        quote=" ".join(each.printed for each in paragraphs)[:MAX_QUOTE_LENGTH], locator=locator
    )


def build_cell(row: int, column: int, paragraphs: list[OfficeParagraph], locator: str) -> GridCell:
    return GridCell(
        row,
        column,
        " ".join(each.text for each in paragraphs if each.text),
        marks=[mark for each in paragraphs for mark in each.marks],
        place=locate_paragraphs(locator, paragraphs),
        bold=bool(paragraphs) and all(each.bold for each in paragraphs),
    )


def is_caption(text: str) -> bool:
    return is_title(TextLine(text))


def is_note_start(paragraph: OfficeParagraph) -> bool:
    return bool(paragraph.lead or _NOTE.match(paragraph.text))


def build_text_lines(paragraphs: list[tuple[OfficeParagraph, str]]) -> list[TextLine]:
    """Paragraphs, each with its locator, as lines. One with no full stop runs on into the next."""
    lines: list[TextLine] = []
    for each, locator in paragraphs:
        gap = 2 * PARAGRAPH_GAP if not lines or lines[-1].text.endswith(".") else PARAGRAPH_GAP / 2
        bold, location = each.bold or each.is_heading, locate_paragraphs(locator, [each])
        lines.append(TextLine(each.text, each.marks, each.lead, bold, gap=gap, hanging=True, place=location))
    return lines
