"""Page layout for PDF documents, on ReportLab's canvas.

Pages are lists of drawing operations until they are rendered, so a table of contents can be laid out after
the pages that it lists. Coordinates are points from the top left corner.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from reportlab.lib.pagesizes import A4
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from metricis.exchange.types import SOURCE_SYSTEM

PAGE_WIDTH, PAGE_HEIGHT = A4
LEFT, RIGHT, TOP, BOTTOM = 54.0, PAGE_WIDTH - 40, 62.0, PAGE_HEIGHT - 52
WIDTH = RIGHT - LEFT
REGULAR, BOLD = "DejaVuSansCondensed", "DejaVuSansCondensed-Bold"
# PDF readers supply these fonts themselves. Each is listed with the encoding that gives its repertoire.
CJK_FONTS = {"STSong-Light": "gbk", "HeiseiKakuGo-W5": "cp932", "HYGothic-Medium": "cp949"}
MISSING_GLYPH = "\ufffd"

Color = tuple[float, float, float]
BLACK: Color = (0, 0, 0)
GREY: Color = (0.33, 0.36, 0.4)
RULE: Color = (0.75, 0.78, 0.81)


@dataclass(frozen=True)
class TextStyle:
    size: float = 9
    font: str = REGULAR
    color: Color = BLACK

    @property
    def leading(self) -> float:
        return self.size * 1.3


@cache
def _load_font(name: str) -> frozenset[str]:
    """Registers the font `name`. Returns the characters of an embedded font."""
    if name in CJK_FONTS:
        pdfmetrics.registerFont(UnicodeCIDFont(name))
        return frozenset()
    font = TTFont(name, Path(__file__).parent / "fonts" / f"{name}.ttf")
    pdfmetrics.registerFont(font)
    return frozenset(map(chr, font.face.charToGlyph))


def select_font(character: str, font: str = REGULAR) -> str | None:
    if character in _load_font(font):
        return font
    return next((name for name, encoding in CJK_FONTS.items() if character.encode(encoding, "ignore")), None)


def _iter_font_runs(text: str, font: str) -> Iterator[tuple[str, str]]:
    if _load_font(font).issuperset(text):
        yield font, text
        return
    for name, characters in groupby(text, lambda character: select_font(character, font)):
        run = "".join(characters)
        _load_font(name or font)
        yield name or font, run if name else MISSING_GLYPH * len(run)


@lru_cache(maxsize=20_000)
def _measure_at_unit_size(text: str, font: str) -> float:
    return sum(pdfmetrics.stringWidth(run, name, 1) for name, run in _iter_font_runs(text, font))


def measure_text(text: str, style: TextStyle) -> float:
    return _measure_at_unit_size(text, style.font) * style.size


def wrap_text(text: str, style: TextStyle, width: float) -> list[str]:
    """Breaks `text` at spaces, and inside any word that is wider than `width`."""
    lines, space = [], measure_text(" ", style)
    for paragraph in text.splitlines():
        line, used = "", 0.0
        for word in paragraph.split():
            word_width = measure_text(word, style)
            if line and used + space + word_width <= width:
                line, used = f"{line} {word}", used + space + word_width
                continue
            lines += [line] if line else []
            line, used = "", 0.0
            for part in [word] if word_width <= width else word:
                if line and used + measure_text(part, style) > width:
                    lines.append(line)
                    line, used = "", 0.0
                line, used = line + part, used + measure_text(part, style)
        lines += [line] if line else []
    return lines


def truncate_text(text: str, style: TextStyle, width: float) -> str:
    lines = wrap_text(" ".join(text.split()), style, width - measure_text("…", style))
    return lines[0] + "…" * (len(lines) > 1) if lines else ""


@dataclass
class Page:
    operations: list[Callable[[Canvas], object]] = field(default_factory=list)

    def draw_text(
        self, x: float, y: float, text: str, style: TextStyle, *, is_vertical: bool = False
    ) -> None:
        """`y` is the top of the line or, for vertical text, where its baseline starts."""

        def run_operation(canvas: Canvas) -> None:
            text_object = canvas.beginText(x, PAGE_HEIGHT - y - style.size)
            if is_vertical:
                text_object.setTextTransform(0, 1, -1, 0, x, PAGE_HEIGHT - y)
            text_object.setFillColorRGB(*style.color)
            for font, run in _iter_font_runs(text, style.font):
                text_object.setFont(font, style.size)
                text_object.textOut(run)
            canvas.drawText(text_object)

        self.operations.append(run_operation)

    def draw_right_aligned_text(self, x: float, y: float, text: str, style: TextStyle) -> None:
        self.draw_text(x - measure_text(text, style), y, text, style)

    def draw_box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        *,
        fill: Color | None = None,
        stroke: Color | None = GREY,
        is_round: bool = False,
    ) -> None:
        def run_operation(canvas: Canvas) -> None:
            if fill:
                canvas.setFillColorRGB(*fill)
            if stroke:
                canvas.setStrokeColorRGB(*stroke)
            bottom = PAGE_HEIGHT - y - height
            if is_round:
                canvas.ellipse(x, bottom, x + width, bottom + height, bool(stroke), bool(fill))
            else:
                canvas.rect(x, bottom, width, height, bool(stroke), bool(fill))

        self.operations.append(run_operation)

    def draw_lines(self, segments: list[tuple[float, float, float, float]], color: Color = RULE) -> None:
        def run_operation(canvas: Canvas) -> None:
            canvas.setStrokeColorRGB(*color)
            canvas.lines([(x1, PAGE_HEIGHT - y1, x2, PAGE_HEIGHT - y2) for x1, y1, x2, y2 in segments])

        self.operations.append(run_operation)

    def draw_rule(self, y: float, color: Color = RULE) -> None:
        self.draw_lines([(LEFT, y, RIGHT, y)], color)

    def add_link(self, y: float, height: float, target: Page) -> None:
        rectangle = LEFT, PAGE_HEIGHT - y - height, RIGHT, PAGE_HEIGHT - y
        self.operations.append(lambda canvas: canvas.linkAbsolute("", target.name, rectangle, thickness=0))

    name: str = ""
    """Its destination name, which is set when it is rendered."""


@dataclass(frozen=True)
class Bookmark:
    title: str
    level: int
    page: Page


def render_pdf(
    pages: list[Page], bookmarks: list[Bookmark], title: str, time: datetime, on_page: Callable[[int], None]
) -> bytes:
    """The output depends only on the arguments: `time` is the creation date."""
    buffer = io.BytesIO()
    _load_font(REGULAR)
    canvas = Canvas(buffer, A4, invariant=True, pageCompression=True, initialFontName=REGULAR)
    canvas.setTitle(title)
    canvas.setAuthor("")
    canvas.setSubject("")
    canvas.setCreator(SOURCE_SYSTEM)
    canvas.setDateFormatter(lambda *_: f"D:{time:%Y%m%d%H%M%S}Z")
    indexes_by_page: dict[str, list[int]] = {}
    for number, page in enumerate(pages):
        page.name = f"page{number}"
    for index, bookmark in enumerate(bookmarks):
        indexes_by_page.setdefault(bookmark.page.name, []).append(index)
    for number, page in enumerate(pages):
        on_page(number)
        canvas.setLineWidth(0.5)
        # ReportLab keeps one title for each destination, so every bookmark needs its own.
        for name in (page.name, *(f"bookmark{index}" for index in indexes_by_page.get(page.name, []))):
            canvas.bookmarkPage(name)
        for operation in page.operations:
            operation(canvas)
        canvas.showPage()
    for index, bookmark in enumerate(bookmarks):
        canvas.addOutlineEntry(bookmark.title, f"bookmark{index}", bookmark.level, closed=bookmark.level > 0)
    canvas.showOutline()
    canvas.save()
    return buffer.getvalue()
