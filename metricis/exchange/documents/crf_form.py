"""Lays out one form's pages of a blank or annotated CRF."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from html import unescape

from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.form_evaluation import format_range
from metricis.design.formatting import format_list
from metricis.exchange.data_capture import list_form_instructions
from metricis.exchange.documents.logic_text import describe_logic
from metricis.exchange.documents.pdf import (
    BOLD,
    BOTTOM,
    GREY,
    LEFT,
    RIGHT,
    TOP,
    WIDTH,
    Color,
    Page,
    TextStyle,
    measure_text,
    truncate_text,
    wrap_text,
)
from metricis.exchange.documents.sdtm_annotations import SdtmAnnotation, build_annotation, format_domain
from metricis.exchange.types import LossCollector

NAVY: Color = (0.09, 0.2, 0.36)
SHADE: Color = (0.92, 0.94, 0.96)
# The colour sequence of CDISC's Metadata Submission Guidelines 2.0, one colour for each domain on a form.
DOMAIN_COLORS: list[Color] = [(0.75, 1, 1), (1, 1, 0.59), (0.59, 1, 0.59), (1, 0.75, 0.61)]
TITLE, BODY, STRONG = TextStyle(14, BOLD, NAVY), TextStyle(), TextStyle(9, BOLD, NAVY)
SMALL, ANNOTATION = TextStyle(7.5, color=GREY), TextStyle(7.5)
PADDING, CELL_WIDTH, BOX_HEIGHT = 5.0, 11.5, 14.0
INPUT_MASKS = {"date": "DD MMM YYYY", "time": "HH MM", "datetime": "DD MMM YYYY\nHH MM"}
HTML_TAG = re.compile(
    r"</?(?:a|b|br|center|div|em|font|h\d|i|li|ol|p|span|strong|su[bp]|u|ul)\b[^<>]*>", re.I
)

Uses = list[tuple[StudyEventDef, FormRef]]


@dataclass(frozen=True)
class Block:
    """An unbreakable part of a column. `draw` receives the page and its top left corner."""

    height: float
    draw: Callable[[Page, float, float], None]


def build_text_blocks(text: str, style: TextStyle, width: float) -> list[Block]:
    plain = unescape(HTML_TAG.sub(" ", text)) if HTML_TAG.search(text) else text
    return [
        Block(style.leading, partial(Page.draw_text, text=line, style=style))
        for line in wrap_text(plain, style, width)
    ]


class PageFlow:
    """Adds rows to `pages` from top to bottom. `start_page` draws a page's heading and returns its end."""

    def __init__(self, start_page: Callable[[Page, bool], float]) -> None:
        self.start_page = start_page
        self.pages: list[Page] = []
        self.add_page()

    def add_page(self) -> None:
        self.page = Page()
        self.y = self.start_page(self.page, bool(self.pages))
        self.pages.append(self.page)

    def reserve_height(self, height: float) -> None:
        if self.y + height > BOTTOM:
            self.add_page()

    def add_row(
        self, *columns: tuple[float, list[Block]], padding: float = PADDING, is_ruled: bool = True
    ) -> None:
        """`columns` are (x, blocks). A row is kept on one page unless it is taller than half a page."""
        height = max(sum(block.height for block in blocks) for _, blocks in columns) + 2 * padding
        self.reserve_height(height if height < (BOTTOM - TOP) / 2 else 80)
        remaining = [(x, blocks[::-1]) for x, blocks in columns]
        while True:
            ends = []
            for x, blocks in remaining:
                y = self.y + padding
                while blocks and y + blocks[-1].height <= BOTTOM:
                    block = blocks.pop()
                    block.draw(self.page, x, y)
                    y += block.height
                ends.append(y)
            self.y = max(ends) + padding
            if not any(blocks for _, blocks in remaining):
                break
            self.add_page()
        if is_ruled:
            self.page.draw_rule(self.y)

    def add_band(self, text: str) -> None:
        self.reserve_height(70)
        blocks = build_text_blocks(text, STRONG, WIDTH - 2 * PADDING)
        height = min(len(blocks) * STRONG.leading + 6, BOTTOM - self.y)
        self.page.draw_box(LEFT, self.y, WIDTH, height, fill=SHADE, stroke=None)
        self.add_row((LEFT + PADDING, blocks), padding=3, is_ruled=False)

    def add_paragraph(self, text: str, style: TextStyle = BODY) -> None:
        blocks = build_text_blocks(text, style, WIDTH - 2 * PADDING)
        self.add_row((LEFT + PADDING, blocks), padding=2, is_ruled=False)


class FormLayout:
    def __init__(
        self,
        form: FormDef,
        uses: Uses,
        all_fields: Mapping[str, FormField],
        is_annotated: bool,
        losses: LossCollector,
    ) -> None:
        self.form, self.uses, self.is_annotated, self.losses = form, uses, is_annotated, losses
        self.fields = {field.name: field for field in form.fields}
        self.all_fields = all_fields
        self.numbers = {
            field.name: number
            for number, field in enumerate((f for f in form.fields if f.data_type != "descriptive"), 1)
        }
        self.annotations = [build_annotation(f, form) if is_annotated else None for f in form.fields]
        domains = [form.cdash_domain] * is_annotated + [a.domain for a in self.annotations if a]
        self.colors = {
            domain: DOMAIN_COLORS[index % len(DOMAIN_COLORS)]
            for index, domain in enumerate(dict.fromkeys(filter(None, domains)))
        }
        self.question_x = LEFT + 24
        self.answer_x = LEFT + (215 if is_annotated else 280)
        self.annotation_x = RIGHT - 118 if is_annotated else RIGHT

    def build_pages(self) -> list[Page]:
        flow = PageFlow(self._start_page)
        if instructions := list(self._iter_instructions()):
            flow.add_band("Completion instructions")
            for instruction in instructions:
                flow.add_paragraph(instruction, TextStyle(8))
            flow.y += PADDING
        flow.page.draw_rule(flow.y, NAVY)
        section = ""
        for field, annotation in zip(self.form.fields, self.annotations, strict=True):
            if field.section not in (section, ""):
                flow.add_band(field.section + " (repeat as needed)" * field.repeats)
            section = field.section
            if field.data_type == "descriptive":
                flow.add_row((self.question_x, self._build_question(field, RIGHT - self.question_x)))
                continue
            flow.add_row(
                (LEFT + 2, build_text_blocks(str(self.numbers[field.name]), TextStyle(color=GREY), 30)),
                (self.question_x, self._build_question(field, self.answer_x - self.question_x - 10)),
                (
                    self.answer_x,
                    list(
                        _iter_answer_blocks(field, self.annotation_x - self.answer_x - 6, self.is_annotated)
                    ),
                ),
                (self.annotation_x, self._build_annotation(field, annotation)),
            )
        if not self.form.fields:
            flow.add_paragraph("The fields of this form are still to be designed.")
            self.losses.add("A form with no fields", self.form.name)
        return flow.pages

    def _start_page(self, page: Page, is_continuation: bool) -> float:
        x, y = LEFT, TOP
        for domain, color in self.colors.items():
            text, style = truncate_text(format_domain(domain), STRONG, WIDTH - 10), TextStyle(9, BOLD)
            width = measure_text(text, style) + 8
            x, y = (LEFT, y + 18) if x + width > RIGHT else (x, y)
            page.draw_box(x, y, width, 15, fill=color)
            page.draw_text(x + 4, y + 1.7, text, style)
            x += width + 5
        y += 21 * bool(self.colors)
        for line in wrap_text(self.form.name + " (continued)" * is_continuation, TITLE, WIDTH)[:4]:
            page.draw_text(LEFT, y, line, TITLE)
            y += TITLE.leading
        labels = ["Site", "Participant ID", "Visit", *["Entry number"] * self.form.repeating]
        for index, label in enumerate(labels):
            width = WIDTH / len(labels)
            page.draw_box(LEFT + index * width, y + 5, width, 26)
            page.draw_text(LEFT + index * width + 3, y + 6, label, SMALL)
        return y + 39

    def _iter_instructions(self) -> Iterator[str]:
        form = self.form
        if self.uses:
            yield f"Collected at: {'; '.join(visit.name for visit, _ in self.uses)}."
        if form.repeating:
            yield "Complete one copy of this form for each entry."
        if form.external_source:
            yield f"External data from: {form.external_source}."
        if form.time_points:
            yield f"Planned time points: {'; '.join(point.label for point in form.time_points)}."
        visits_by_text: dict[str, list[str]] = {}
        for visit, ref in self.uses:
            omitted = [str(self.numbers[name]) for name in ref.omitted_fields if name in self.numbers]
            texts = [ref.condition, ref.note, "Optional." * (not ref.mandatory and not ref.condition)]
            texts += [f"Time points: {'; '.join(ref.time_points)}."] if ref.time_points else []
            texts += (
                [f"Leave out question{'s' * (len(omitted) > 1)} {format_list(omitted, len(omitted))}."]
                if omitted
                else []
            )
            for text in dict.fromkeys(filter(None, texts)):
                visits_by_text.setdefault(text, []).append(visit.name)
        yield from (note for note in list_form_instructions(form) if note not in visits_by_text)
        for text, names in visits_by_text.items():
            yield text if len(names) == len(self.uses) else f"At {'; '.join(names)}: {text}"

    def _build_question(self, field: FormField, width: float) -> list[Block]:
        hints = [field.help]
        if field.show_if:
            hints.append(f"Only if {self._describe_logic(field.show_if)}.")
        if field.skip_if:
            hints.append(f"Skip if: {field.skip_if}")
        if field.calculation:
            hints.append(f"Calculated as {self._describe_logic(field.calculation)}.")
        if field.external:
            hints.append("Loaded from external data; the site does not enter it.")
        label = (field.label or field.name) + "\u00a0*" * field.required
        blocks = build_text_blocks(label, BODY, width)
        return blocks + build_text_blocks("\n".join(hints), SMALL, width)

    def _describe_logic(self, source: str) -> str:
        return describe_logic(source, self.numbers, self.fields, self.all_fields)

    def _build_annotation(self, field: FormField, annotation: SdtmAnnotation | None) -> list[Block]:
        if not self.is_annotated:
            return []
        width = RIGHT - self.annotation_x
        variable = build_text_blocks(field.name, TextStyle(6.5, color=GREY), width)
        if annotation is None:
            self.losses.add("A field with no SDTM target", f"{self.form.name}: {field.name}")
            return variable
        lines = wrap_text(annotation.text, ANNOTATION, width - 6)[:20]
        height = len(lines) * ANNOTATION.leading + 3

        def draw_block(page: Page, x: float, y: float) -> None:
            box_width = max(measure_text(line, ANNOTATION) for line in lines) + 6
            page.draw_box(x, y, box_width, height, fill=self.colors.get(annotation.domain, SHADE))
            for index, line in enumerate(lines):
                page.draw_text(x + 3, y + 1.5 + index * ANNOTATION.leading, line, ANNOTATION)

        return [Block(height + 1, draw_block), *variable]


def _iter_answer_blocks(field: FormField, width: float, shows_codes: bool) -> Iterator[Block]:
    choices = [(choice.code, choice.label or choice.code) for choice in field.choices]
    if field.data_type == "boolean" and not choices:
        choices = [("1", "Yes"), ("0", "No")]
    if choices and field.data_type in ("choice", "multi_choice", "boolean"):
        if field.data_type == "multi_choice":
            yield from build_text_blocks("Select all that apply.", SMALL, width)
        for code, label in choices:
            text = f"{label} [{code}]" if shows_codes and code.casefold() != label.casefold() else label
            for index, block in enumerate(build_text_blocks(text, BODY, width - 13)):
                marker = None if index else field.data_type != "multi_choice"
                yield Block(block.height + 0.8, partial(_draw_choice, block=block, is_round=marker))
    elif field.data_type in INPUT_MASKS:
        for mask in INPUT_MASKS[field.data_type].splitlines():
            yield Block(BOX_HEIGHT + 9, partial(_draw_cells, mask=mask))
    elif field.data_type == "file":
        yield from build_text_blocks("Attach the file.", SMALL, width)
    else:
        is_text = field.data_type in ("text", "choice", "multi_choice")
        height = BOX_HEIGHT * (3 if field.control == "notes" else 1)
        box_width, fill = width if is_text else 70, SHADE if field.data_type == "calculated" else None
        is_unit_inline = not is_text and measure_text(field.unit, BODY) < width - box_width - 5

        def draw_block(page: Page, x: float, y: float) -> None:
            page.draw_box(x, y, box_width, height, fill=fill)
            if field.unit and is_unit_inline:
                page.draw_text(x + box_width + 5, y + 1.5, field.unit, BODY)

        yield Block(height + 1, draw_block)
        yield from build_text_blocks("" if is_unit_inline else field.unit, BODY, width)
        limits = format_range(field)
        yield from build_text_blocks(limits and f"Expected: {limits}", SMALL, width)


def _draw_choice(page: Page, x: float, y: float, block: Block, is_round: bool | None) -> None:
    """`is_round` is None on a label's continuation lines, which have no marker."""
    if is_round is not None:
        page.draw_box(x, y + 2, 7.5, 7.5, is_round=is_round)
    block.draw(page, x + 13, y)


def _draw_cells(page: Page, x: float, y: float, mask: str) -> None:
    segments = []
    for part in mask.split():
        page.draw_box(x, y, len(part) * CELL_WIDTH, BOX_HEIGHT)
        page.draw_text(x, y + BOX_HEIGHT + 0.5, part, TextStyle(6, color=GREY))
        segments += [(x + n * CELL_WIDTH, y, x + n * CELL_WIDTH, y + BOX_HEIGHT) for n in range(1, len(part))]
        x += len(part) * CELL_WIDTH + 6
    page.draw_lines(segments)
