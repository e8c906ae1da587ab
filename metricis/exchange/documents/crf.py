"""Writes the blank CRF and the annotated CRF: a cover, the contents, the schedule and each form once."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from functools import partial
from itertools import batched

from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.design import Design
from metricis.design.form_evaluation import index_fields
from metricis.exchange.documents.crf_form import (
    BODY,
    NAVY,
    SMALL,
    STRONG,
    TITLE,
    FormLayout,
    PageFlow,
    Uses,
    build_text_blocks,
)
from metricis.exchange.documents.pdf import (
    BOLD,
    BOTTOM,
    LEFT,
    RIGHT,
    TOP,
    WIDTH,
    Bookmark,
    Page,
    TextStyle,
    render_pdf,
    select_font,
    truncate_text,
)
from metricis.exchange.types import (
    MAX_DOCUMENT_EXAMPLES,
    ExportMetadata,
    LossCollector,
    ProgressCallback,
    WriterOutput,
)

DRAFT_STYLE = TextStyle(7.5, BOLD, (0.7, 0.1, 0.1))
ROW_HEIGHT, VISIT_COLUMN_WIDTH, VISIT_HEADING_HEIGHT, VISITS_PER_PAGE = 14.0, 16.0, 130.0, 20
GENERAL_INSTRUCTIONS = (
    "Enter the site, the participant ID and the visit on every page.",
    "A question marked * must be answered, unless its condition does not apply.",
    "Select one option where there are circles, and all that apply where there are squares.",
    "Write dates as DD MMM YYYY, such as 05 MAR 2027, and times on the 24-hour clock.",
    "Report each value in the unit shown. Check any value outside the expected range against the source.",
    "To correct an entry, strike it through once, write the new value beside it, then initial and date it.",
)
ANNOTATION_NOTES = (
    "Each SDTM annotation has the colour of its domain, which is named at the top of the page.",
    "The collection variable is in grey under the annotation. A stored code follows its option in brackets.",
    "A field with only a collection variable has no SDTM target in this version.",
)


def write_blank_crf(design: Design, stamp: ExportMetadata, report_progress: ProgressCallback) -> WriterOutput:
    return _CrfWriter(design, stamp, is_annotated=False).write(report_progress)


def write_annotated_crf(
    design: Design, stamp: ExportMetadata, report_progress: ProgressCallback
) -> WriterOutput:
    return _CrfWriter(design, stamp, is_annotated=True).write(report_progress)


class _CrfWriter:
    def __init__(self, design: Design, stamp: ExportMetadata, is_annotated: bool) -> None:
        self.design, self.stamp, self.is_annotated = design, stamp, is_annotated
        self.title = "Annotated case report form" if is_annotated else "Case report form"
        self.info = next(iter(design.all(StudyInfo)), StudyInfo(name=""))
        self.losses = LossCollector(MAX_DOCUMENT_EXAMPLES)
        self.uses: dict[str, Uses] = defaultdict(list)
        for visit in design.visits:
            for ref in visit.forms:
                self.uses[ref.form_oid].append((visit, ref))
        order = {oid: index for index, oid in enumerate(self.uses)}
        self.forms = sorted(design.forms, key=lambda form: order.get(form.oid, len(order)))
        all_fields = index_fields(design.forms)
        self.form_pages = {
            form.oid: FormLayout(
                form, self.uses[form.oid], all_fields, is_annotated, self.losses
            ).build_pages()
            for form in self.forms
        }

    def write(self, report_progress: ProgressCallback) -> WriterOutput:
        cover, schedule = self.build_cover(), list(self.iter_schedule_pages())
        contents = self.build_contents(len(cover) + len(self.build_contents(0)) + len(schedule) + 1)
        pages = [
            *cover,
            *contents,
            *schedule,
            *(page for pages in self.form_pages.values() for page in pages),
        ]
        for number, page in enumerate(pages, 1):
            self.draw_margins(page, f"Page {number} of {len(pages)}")
        bookmarks = [Bookmark("Contents", 0, contents[0])]
        bookmarks += [Bookmark("Schedule of forms", 0, page) for page in schedule[:1]]
        bookmarks += self.iter_form_bookmarks()
        for form in self.forms:
            if characters := sorted(
                c for c in set(form.model_dump_json()) if c.isprintable() and not select_font(c)
            ):
                self.losses.add("Characters that the fonts lack", f"{form.name}: {''.join(characters[:20])}")
        content = render_pdf(
            pages,
            bookmarks,
            f"{self.title}: {self.stamp.lines[0]}",
            self.stamp.time.astimezone(UTC),
            lambda index: report_progress(index, len(pages)),
        )
        return WriterOutput(content, losses=self.losses.list_entries())

    def build_cover(self) -> list[Page]:
        flow, info = PageFlow(lambda page, is_continuation: TOP if is_continuation else TOP + 70), self.info
        flow.add_paragraph(self.title, TextStyle(24, BOLD, NAVY))
        flow.add_paragraph(self.stamp.study, TextStyle(15, BOLD))
        if info.name != self.stamp.study:
            flow.add_paragraph(info.name, TextStyle(11))
        flow.y += 20
        flow.page.draw_rule(flow.y, NAVY)
        details = {
            "Sponsor": info.sponsor,
            "Protocol number": info.protocol_number,
            "Protocol version": info.protocol_version,
            "Phase": info.phase,
            "CRF version": self.stamp.title,
        }
        for label, value in details.items():
            if value:
                flow.add_row(
                    (LEFT + 5, build_text_blocks(label, STRONG, 110)),
                    (LEFT + 120, build_text_blocks(value, BODY, WIDTH - 120)),
                )
        sections = {
            "Approval": self.stamp.lines,
            "How to complete the forms": GENERAL_INSTRUCTIONS,
            "How to read the annotations": ANNOTATION_NOTES * self.is_annotated,
        }
        for heading, paragraphs in sections.items():
            if paragraphs:
                flow.y += 20
                flow.add_band(heading)
                for paragraph in paragraphs:
                    flow.add_paragraph(paragraph, TextStyle(8.5))
        return flow.pages

    def build_contents(self, first_page_number: int) -> list[Page]:
        flow, number = PageFlow(partial(_draw_heading, "Contents")), first_page_number
        for form in self.forms:
            flow.reserve_height(ROW_HEIGHT + 4)
            page, y = flow.page, flow.y
            page.draw_text(LEFT, y + 3, truncate_text(form.name, BODY, WIDTH - 90), BODY)
            page.draw_text(RIGHT - 80, y + 4, truncate_text(form.cdash_domain, SMALL, 40), SMALL)
            page.draw_right_aligned_text(RIGHT, y + 3, str(number), BODY)
            page.add_link(y, ROW_HEIGHT + 4, self.form_pages[form.oid][0])
            flow.y += ROW_HEIGHT + 4
            page.draw_rule(flow.y)
            number += len(self.form_pages[form.oid])
        return flow.pages

    def iter_schedule_pages(self) -> Iterator[Page]:
        rows_per_page = int((BOTTOM - TOP - VISIT_HEADING_HEIGHT - 50) // ROW_HEIGHT)
        style = TextStyle(7.5)
        for visits in batched(self.design.visits, VISITS_PER_PAGE, strict=False):
            refs = [{ref.form_oid: ref for ref in visit.forms} for visit in visits]
            forms = [form for form in self.forms if any(form.oid in visit_refs for visit_refs in refs)]
            columns = [RIGHT - (len(visits) - index) * VISIT_COLUMN_WIDTH for index in range(len(visits))]
            for page_forms in batched(forms, rows_per_page, strict=False):
                page = Page()
                top = _draw_heading("Schedule of forms", page, False)
                y = top + VISIT_HEADING_HEIGHT
                for x, visit in zip(columns, visits, strict=True):
                    name = truncate_text(visit.name, style, VISIT_HEADING_HEIGHT - 5)
                    page.draw_text(x + 10.5, y - 4, name, style, is_vertical=True)
                page.draw_rule(y, NAVY)
                for form in page_forms:
                    page.draw_text(
                        LEFT, y + 2.5, truncate_text(form.name, style, columns[0] - LEFT - 4), style
                    )
                    page.add_link(y, ROW_HEIGHT, self.form_pages[form.oid][0])
                    for x, visit_refs in zip(columns, refs, strict=True):
                        if ref := visit_refs.get(form.oid):
                            page.draw_text(
                                x + 5, y + 2.5, "●" if ref.mandatory and not ref.condition else "○", style
                            )
                    y += ROW_HEIGHT
                    page.draw_rule(y)
                page.draw_lines([(x, top, x, y) for x in (*columns, RIGHT)])
                page.draw_text(LEFT, y + 5, "● Mandatory    ○ Optional or conditional", SMALL)
                yield page

    def iter_form_bookmarks(self) -> Iterator[Bookmark]:
        def build_bookmark(form: FormDef, level: int) -> Bookmark:
            return Bookmark(form.name, level, self.form_pages[form.oid][0])

        forms = {form.oid: form for form in self.forms}
        visits = [visit for visit in self.design.visits if visit.forms]
        for index, visit in enumerate(visits):
            first_page = self.form_pages[visit.forms[0].form_oid][0]
            if index == 0:
                yield Bookmark("By visit", 0, first_page)
            yield Bookmark(visit.name, 1, first_page)
            yield from (build_bookmark(forms[ref.form_oid], 2) for ref in visit.forms)
        for index, form in enumerate(sorted(self.forms, key=lambda form: form.name.casefold())):
            first_page = self.form_pages[form.oid][0]
            if index == 0:
                yield Bookmark("By form", 0, first_page)
            yield build_bookmark(form, 1)
            yield from (Bookmark(visit.name, 2, first_page) for visit, _ in self.uses[form.oid])

    def draw_margins(self, page: Page, page_label: str) -> None:
        stamp = self.stamp
        study = " · ".join(dict.fromkeys(filter(None, (stamp.study, self.info.protocol_number))))
        page.draw_text(LEFT, TOP - 26, truncate_text(study, SMALL, WIDTH - 200), SMALL)
        page.draw_right_aligned_text(RIGHT, TOP - 26, f"{self.title} · {stamp.title}", SMALL)
        page.draw_rule(TOP - 13)
        page.draw_rule(BOTTOM + 10)
        if stamp.signatures:
            signature = stamp.signatures[-1]
            status = f"Signed by {signature.name} on {signature.time.astimezone(UTC):%Y-%m-%d}"
            page.draw_text(LEFT, BOTTOM + 14, truncate_text(status, SMALL, WIDTH - 200), SMALL)
        else:
            page.draw_text(LEFT, BOTTOM + 14, "DRAFT: not signed, not for use in a study", DRAFT_STYLE)
        page.draw_right_aligned_text(
            RIGHT, BOTTOM + 14, f"Content {stamp.content_hash[:12]} · {page_label}", SMALL
        )


def _draw_heading(text: str, page: Page, is_continuation: bool) -> float:
    page.draw_text(LEFT, TOP, text + " (continued)" * is_continuation, TITLE)
    return TOP + TITLE.leading + 8
