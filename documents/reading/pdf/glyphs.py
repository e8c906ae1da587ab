"""A page's glyphs, gathered into words."""

import math
import re
import sys
from ctypes import cast, create_string_buffer
from dataclasses import dataclass
from itertools import repeat

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from documents.reading import symbols
from documents.reading.pdf import bindings
from documents.reading.pdf.geometry import AffineMatrix, compose_matrices, transform_box
from documents.reading.pdf.page_objects import PageWord

# In ems.
ASCENT, DESCENT = 0.8, 0.2
SPACE = 0.15
WORD_GAP = 0.17
LETTER_GAP = 0.22
HIDDEN_LETTER_GAP = 0.7
# More slant than this is a watermark or a stamp, not a table's text.
MAX_SLANT = 0.1
# Kept as words of their own, since an underline turns them into "±", "≤" and "≥".
UNDERLINED_SIGNS = "+<>"
# Invisible text over a flattened page may give every glyph one narrow box, set back from the end of
# the printed glyph by the width of its object's first letter.
NARROW = 0.35
USUAL_WIDTH = 0.48
WIDTHS = (
    dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZw", 0.68)
    | dict.fromkeys("fijlrtI.,:;()[]/-'’", 0.31)
    | dict.fromkeys("mMW—%", 0.88)
)

# The last letter of these reaches over the gap after it, for which PDFium generates a space.
OVERHANGING_WORDS = frozenset({"of", "Of", "if", "If", "off", "self", "staff", "brief", "Brief", "half"})

FONTS = symbols.DINGBAT_FONTS | {"symbolmt": symbols.IN_SYMBOL}

# A row of marks may be one string of widely spaced letters, so no plain word starts with an X.
_UNIT = re.compile(r"[A-WYZa-wyz][a-z]+|[^ \r\n]")
_UNPAIRED = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class _GlyphStyle:
    """What the glyphs of one text object share. `turn` is on the displayed page, `axis` in the page's own."""

    size: float
    turn: int
    axis: int
    bold: bool
    hidden: bool
    codes: dict[int, str]


def expand_hidden_text_box(text_object: int) -> None:
    """Give glyphless text a size: PDFium leaves out text with an empty box, such as a lone hidden "X"."""
    handle = cast(text_object, raw.FPDF_PAGEOBJECT)
    raw.FPDFTextObj_SetTextRenderMode(handle, raw.FPDF_TEXTRENDERMODE_STROKE)
    raw.FPDFPageObj_Transform(handle, 1, 0, 0, 1, 0, 0)
    raw.FPDFTextObj_SetTextRenderMode(handle, raw.FPDF_TEXTRENDERMODE_INVISIBLE)


def read_words(page: pdfium.PdfPage, to_display: AffineMatrix, hidden: set[int]) -> list[PageWord]:
    text_page = page.get_textpage()
    try:
        return _build_words(bindings.get_address(text_page.raw), text_page.count_chars(), to_display, hidden)
    finally:
        text_page.close()


@dataclass(slots=True)
class _GlyphRun:
    """A word being assembled, from `start` to `stop` along its baseline.

    `index` is the index of its first glyph.
    """

    index: int
    text: str
    start: float
    stop: float
    style: _GlyphStyle
    joined: bool


def _build_words(text_page: int, count: int, to_display: AffineMatrix, hidden: set[int]) -> list[PageWord]:
    codes = map(bindings.get_char_code, repeat(text_page), range(count))
    letters = _UNPAIRED.sub(
        "\ufffd", "".join([chr(code) if 0 < code <= sys.maxunicode else "\ufffd" for code in codes])
    )
    units = _split_glyph_units(text_page, letters)
    firsts = {owner: first for first, _, owner in reversed(units)}
    styles = _read_styles(text_page, firsts, to_display, hidden)
    heads = bindings.read_char_boxes(text_page, [first for first, _, _ in units])
    tails = iter(bindings.read_char_boxes(text_page, [end - 1 for first, end, _ in units if end - first > 1]))

    runs: list[_GlyphRun] = []
    last_owner, last_end, alone = 0, 0, False
    for (first, end, owner), head in zip(units, heads, strict=True):
        tail = next(tails) if end - first > 1 else head
        style = styles.get(owner)
        if style is None:
            continue
        text = letters[first:end] if end - first > 1 else style.codes.get(ord(letters[first]), letters[first])
        if not text.strip():
            continue
        size, max_gap = style.size, WORD_GAP
        start, stop = (
            (head[0], tail[2])
            if style.axis == 0
            else (_compute_baseline_extent(head, style)[0], _compute_baseline_extent(tail, style)[1])
        )
        if style.hidden and stop - (last := _compute_baseline_extent(tail, style)[0]) < size * NARROW:
            lag = size * WIDTHS.get(letters[firsts[owner]], USUAL_WIDTH)
            start, stop = start + lag - size * WIDTHS.get(text[0], USUAL_WIDTH), last + lag
            max_gap = HIDDEN_LETTER_GAP if owner == last_owner else WORD_GAP
        elif first == last_end and text.isalpha():
            max_gap = LETTER_GAP  # PDFium saw no space here either
        touching = bool(runs) and -size < start - runs[-1].stop < max_gap * size
        if (
            touching
            and first > last_end
            and (
                (runs[-1].text in OVERHANGING_WORDS and not style.hidden)
                or not bindings.is_char_generated(text_page, first - 1)
            )
        ):
            # A space, which an overhanging letter must not close up.
            runs[-1].stop = max(runs[-1].start, min(runs[-1].stop, start - SPACE * size))
            touching = False
        sign = text in UNDERLINED_SIGNS
        if touching and owner == last_owner and not (sign or alone):
            runs[-1].text += text
            runs[-1].stop = stop
        else:
            runs.append(_GlyphRun(first, text, start, stop, style, touching))
        last_owner, last_end, alone = owner, end, sign
    origins = bindings.read_char_origins(text_page, [run.index for run in runs])
    return [_build_word(run, origin, to_display) for run, origin in zip(runs, origins, strict=True)]


def _split_glyph_units(text_page: int, letters: str) -> list[tuple[int, int, int]]:
    """The start, end and text object of each plain word or other glyph. Measuring these saves most calls."""
    spans = [match.span() for match in _UNIT.finditer(letters)]
    owners = map(bindings.get_char_object, repeat(text_page), [first for first, _ in spans])
    units = []
    for (first, end), owner in zip(spans, owners, strict=True):
        if end - first == 1 or owner == bindings.get_char_object(text_page, end - 1):
            units.append((first, end, owner))
        else:
            units += [(i, i + 1, bindings.get_char_object(text_page, i)) for i in range(first, end)]
    return [unit for unit in units if unit[2]]


def _compute_baseline_extent(box: bindings.Quad, style: _GlyphStyle) -> tuple[float, float]:
    left, top, right, bottom = box
    return ((left, right), (bottom, top), (-right, -left), (-top, -bottom))[style.axis]


def _build_word(run: _GlyphRun, origin: tuple[float, float], to_display: AffineMatrix) -> PageWord:
    (x, y), style = origin, run.style
    up, down = style.size * ASCENT, style.size * DESCENT
    if style.axis == 0:
        box = (run.start, y - down, run.stop, y + up)
    elif style.axis == 1:
        box = (x - up, run.start, x + down, run.stop)
    elif style.axis == 2:
        box = (-run.stop, y - up, -run.start, y + down)
    else:
        box = (x - down, -run.stop, x + up, -run.start)
    return PageWord(run.text, *transform_box(box, to_display), style.turn, False, run.joined, style.bold)


def _read_styles(
    text_page: int, firsts: dict[int, int], to_display: AffineMatrix, hidden: set[int]
) -> dict[int, _GlyphStyle]:
    styles = {}
    style_cache: dict[tuple, _GlyphStyle | None] = {}
    owners = list(firsts)
    matrices = bindings.read_char_matrices(text_page, list(firsts.values()))
    fonts = map(bindings.get_object_font, owners)
    for owner, matrix, (size,), font in zip(
        owners, matrices, bindings.read_font_sizes(owners), fonts, strict=True
    ):
        key = matrix[:4], size, font, owner in hidden
        if key not in style_cache:
            style_cache[key] = _build_style(*key, to_display)
        if style := style_cache[key]:
            styles[owner] = style
    return styles


def _build_style(
    matrix: tuple[float, ...], size: float, font: int, hidden: bool, to_display: AffineMatrix
) -> _GlyphStyle | None:
    a, b, c, d = (value * size for value in matrix)
    if min(abs(a), abs(b)) >= MAX_SLANT * max(abs(a), abs(b)):
        return None
    name = _read_font_name(font)
    across, down = compose_matrices((a, b, c, d, 0, 0), to_display)[:2]
    return _GlyphStyle(
        size=abs(a * d - b * c) / math.hypot(a, b),
        turn=_compute_quarter_turns(across, -down),
        axis=_compute_quarter_turns(a, b),
        bold="bold" in name or "black" in name,
        hidden=hidden,
        codes=next(
            (codes for font, codes in FONTS.items() if font in re.sub("[ _-]", "", name)), symbols.ANY_FONT
        ),
    )


def _compute_quarter_turns(x: float, y: float) -> int:
    if abs(x) > abs(y):
        return 0 if x > 0 else 2
    return 1 if y > 0 else 3


def _read_font_name(font: int) -> str:
    name = create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(cast(font, raw.FPDF_FONT), name, len(name))
    return name.value.decode("latin-1").lower()
