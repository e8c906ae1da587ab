"""A Word document's text and tables, with tracked changes read as accepted."""

from collections.abc import Iterator
from itertools import accumulate, takewhile
from pathlib import Path

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.parser import parse_xml
from lxml.etree import _Element as Element

from documents.reading.grid import GridCell, TableGrid
from documents.reading.model import ReadingProblem, SourceLocation, TableNote
from documents.reading.office import files
from documents.reading.office.numbering import LEVELS, W, WordNumbering, WordStyles, get_xml_attribute
from documents.reading.office.paragraphs import (
    OfficeParagraph,
    build_cell,
    build_paragraph,
    build_text_lines,
    convert_underlined_sign,
    decode_symbol_font,
    is_caption,
    is_note_start,
)
from documents.reading.tables.captions_and_notes import NoteReader, split_caption
from documents.reading.tables.patterns import SCHEDULE_TITLE

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
WORD_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing}"
WORD_2010 = "{http://schemas.microsoft.com/office/word/2010/wordml}"
RELATIONSHIPS = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
EMU_PER_TWIP = 635
MAX_CAPTION_PARAGRAPHS = 4
MAX_NOTES = 200

_WRAPPERS = {
    W + tag
    for tag in ("sdt", "sdtContent", "customXml", "smartTag", "hyperlink", "fldSimple", "ins", "moveTo")
}
_CHARACTERS = {W + "tab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_HIDDEN_TAGS = {W + "vanish", W + "strike", W + "dstrike"}
_EMBEDDED_TAGS = (DRAWING + "blip", W + "object", W + "txbxContent")
_OFF = ("0", "false", "off")


def read_word(path: Path) -> tuple[str, list[TableGrid], list[ReadingProblem]]:
    with files.translate_parse_errors():
        document = docx.Document(str(path))
        parts: dict[str, Element] = {
            relation.reltype: parse_xml(relation.target_part.blob)
            for relation in document.part.rels.values()
            if relation.reltype
            in (RELATIONSHIP_TYPE.STYLES, RELATIONSHIP_TYPE.NUMBERING, RELATIONSHIP_TYPE.FOOTNOTES)
        }
        images = {
            key: relation.target_part.blob
            for key, relation in document.part.rels.items()
            if relation.reltype == RELATIONSHIP_TYPE.IMAGE and not relation.is_external
        }
        reader = _WordReader(parts, images)
        reader.read_blocks(document.element.body)
    return "\n".join(reader.lines), sorted(reader.grids, key=lambda grid: grid.page), reader.problems


def _iter_children(parent: Element, *tags: str) -> Iterator[Element]:
    """Children with these tags, seen through content controls, links and insertions, but not deletions."""
    for child in parent:
        if child.tag in _WRAPPERS:
            yield from _iter_children(child, *tags)
        elif child.tag in tags:
            yield child


class _WordReader:
    def __init__(self, parts: dict[str, Element], images: dict[str, bytes]) -> None:
        self.images = images
        self.styles = WordStyles(parts.get(RELATIONSHIP_TYPE.STYLES))
        self.numbering = WordNumbering(parts.get(RELATIONSHIP_TYPE.NUMBERING), self.styles)
        self.footnotes = {note.get(W + "id"): note for note in parts.get(RELATIONSHIP_TYPE.FOOTNOTES, ())}
        self.footnotes_cited = 0
        self.lines: list[str] = []
        self.grids: list[TableGrid] = []
        self.problems: list[ReadingProblem] = []
        self.tables = 0
        self.cells = 0

    def read_blocks(self, parent: Element) -> list[OfficeParagraph]:
        """Reads the body, or a cell. Returns its own paragraphs, without those of its tables."""
        paragraphs: list[OfficeParagraph] = []
        tables: list[tuple[int, TableGrid]] = []
        for block in _iter_children(parent, W + "p", W + "tbl"):
            if block.tag == W + "tbl":
                tables.append((len(paragraphs), self._read_table(block)))
                continue
            self._read_picture(block)
            for paragraph in self._read_paragraphs(block):
                paragraph.is_heading &= parent.tag == W + "body"
                paragraphs.append(paragraph)
                self.lines.append(f"# {paragraph.printed}" if paragraph.is_heading else paragraph.printed)
        starts = [0, *(start for start, _ in tables), len(paragraphs)]
        for position, (start, grid) in enumerate(tables):
            above = paragraphs[max(starts[position], start - MAX_CAPTION_PARAGRAPHS) : start]
            _, caption, remarks = split_caption(
                build_text_lines([(each, f"Above table {grid.page}") for each in above])
            )
            grid.caption = caption or next((each.text for each in reversed(above) if each.is_heading), "")
            below = paragraphs[start : min(starts[position + 2], start + MAX_NOTES)]
            below = list(takewhile(lambda each: not (each.is_heading or is_caption(each.text)), below))
            NoteReader(grid).read(build_text_lines([(each, f"Below table {grid.page}") for each in below]))
            grid.notes += remarks
        return paragraphs

    def _read_picture(self, element: Element) -> None:
        """A schedule may be pasted in as a picture, a workbook or a text box, under its title."""
        title = self.lines[-1].lstrip("# ") if self.lines else ""
        if (
            is_caption(title)
            and SCHEDULE_TITLE.search(title)
            and any(True for _ in element.iter(*_EMBEDDED_TAGS))
            and not self._add_picture_grids(element, title)
        ):
            message = (
                f"A picture or an embedded object under “{title}” was not read. "
                "If it is a schedule, save the file as a PDF and read that."
            )
            self.problems.append(ReadingProblem(message))

    def _add_picture_grids(self, element: Element, title: str) -> bool:
        """Adds the tables that OCR finds in the pictures of `element`. Returns whether each had one."""
        keys = [blip.get(RELATIONSHIPS + "embed", "") for blip in element.iter(DRAWING + "blip")]
        is_complete = bool(keys)
        for key in keys:
            from documents.reading.office.pictures import read_picture_grids

            # Each image is read once, however often the document shows it.
            grids = read_picture_grids(self.images.pop(key, b""), f"Picture under “{title}”")
            is_complete &= bool(grids)
            for grid in grids:
                self.tables += 1
                grid.page, grid.caption = self.tables, grid.caption or title
                self.grids.append(grid)
        return is_complete

    def _read_paragraphs(self, element: Element) -> list[OfficeParagraph]:
        """Splits `element` at line breaks, which authors also use to separate footnotes and criteria."""
        style = get_xml_attribute(element, "pPr/pStyle")
        name = (self.styles.resolve_style_property(style, "name") or "").lower()
        if name.startswith(("toc ", "table of figures")):
            return []
        footnotes: list[TableNote] = []
        lines: list[list[tuple[bool, str]]] = [[]]
        bold = True
        for run in _iter_children(element, W + "r"):
            raised, is_bold, text = self._read_run(run, footnotes)
            text = _read_content_control_box(run) or text
            bold &= is_bold or not text.strip()
            first, *others = text.split("\n")
            lines[-1].append((raised, first))
            lines += [[(raised, other)] for other in others]
        lines = [line for line in lines if any(text.strip() for _, text in line)]
        if not lines and get_xml_attribute(element, "pPr/rPr/del") is not None:
            return []
        label = self.numbering.generate_label(element)
        is_heading = (
            name.startswith("heading ")
            or int(self.styles.resolve_paragraph_property(element, "pPr/outlineLvl") or LEVELS) < LEVELS
        )
        if is_heading and lines:
            lines = [[run for line in lines for run in (*line, (False, " "))]]
        if label and lines:
            lines[0].insert(0, (False, f"{label} "))
        paragraphs = [build_paragraph(line, bold=bold) for line in lines]
        if paragraphs:
            paragraphs[0].is_heading, paragraphs[0].footnotes = is_heading, footnotes
        return paragraphs

    def _read_run(self, run: Element, footnotes: list[TableNote]) -> tuple[bool, bool, str]:
        """Whether a run is raised, whether it is bold, and its text."""
        raised = bold = is_underlined = False
        font, text = "", ""
        for child in run:
            if child.tag == W + "t":
                text += decode_symbol_font(child.text or "", font)
            elif child.tag == W + "rPr":
                properties = {each.tag: each.get(W + "val", "") for each in child}
                if any(properties[tag] not in _OFF for tag in _HIDDEN_TAGS & properties.keys()):
                    return False, False, ""
                align = properties.get(W + "vertAlign") or self.styles.resolve_style_property(
                    properties.get(W + "rStyle"), "rPr/vertAlign"
                )
                raised, bold = align == "superscript", properties.get(W + "b", "0") not in _OFF
                is_underlined = properties.get(W + "u", "none") != "none"
                font = get_xml_attribute(child, "rFonts", "ascii") or "" if W + "rFonts" in properties else ""
            elif child.tag == W + "sym":
                text += decode_symbol_font(
                    chr(int(child.get(W + "char", "20"), 16)), child.get(W + "font", "")
                )
            elif child.tag == W + "fldChar" and (box := child.find(f"{W}ffData/{W}checkBox")) is not None:
                text += "☒" if _is_checked(box) else "☐"
            elif child.tag == W + "object" and child.find(W + "control") is not None:
                self._report_control()
            elif child.tag == W + "footnoteReference" and child.get(W + "id") in self.footnotes:
                footnotes.append(self._read_footnote(self.footnotes[child.get(W + "id")]))
            else:
                text += _CHARACTERS.get(child.tag, "")
        return raised, bold, convert_underlined_sign(text) if is_underlined else text

    def _report_control(self) -> None:
        problem = ReadingProblem(
            "The file has ActiveX controls, such as check boxes, whose state was not read. "
            "Save it as a PDF and read that."
        )
        if problem not in self.problems:
            self.problems.append(problem)

    def _read_footnote(self, element: Element) -> TableNote:
        self.footnotes_cited += 1
        text = " ".join("".join(each.text or "" for each in element.iter(W + "t")).split())
        name = f"Footnote {self.footnotes_cited}"
        return TableNote(name, text, SourceLocation(quote=text, locator=name))

    def _read_table(self, table: Element) -> TableGrid:
        self.tables += 1
        grid = TableGrid([], self.tables)
        self.grids.append(grid)
        widths = [float(column.get(W + "w", "0")) for column in table.iterfind(f"{W}tblGrid/{W}gridCol")]
        edges = list(accumulate(widths, initial=0.0)) if all(widths) else []
        rows = [row for row in _iter_children(table, W + "tr") if get_xml_attribute(row, "trPr/del") is None]
        files.check_limit(len(rows), files.MAX_ROWS, "rows in a table")
        above: dict[int, GridCell] = {}
        closing: list[tuple[OfficeParagraph, str]] = []
        closing_cells = 0
        for index, row in enumerate(rows):
            before = len(grid.cells)
            paragraphs = self._read_row(row, index, grid, above, edges)
            if len(grid.cells) == before + 1 and paragraphs and (closing or is_note_start(paragraphs[0])):
                closing += [(each, grid.cells[-1].place.locator) for each in paragraphs]
                closing_cells += 1
            else:
                closing, closing_cells = [], 0
        # Footnotes are often typed into last rows that span the table.
        if 0 < closing_cells < len(grid.cells):
            del grid.cells[-closing_cells:]
            NoteReader(grid).read(build_text_lines(closing))
        if len(edges) > max((cell.column + cell.column_span for cell in grid.cells), default=0):
            grid.edges = edges
        return grid

    def _read_row(
        self, row: Element, index: int, grid: TableGrid, above: dict[int, GridCell], edges: list[float]
    ) -> list[OfficeParagraph]:
        """Adds the row's cells to the grid, and returns the paragraphs of the last."""
        column = int(get_xml_attribute(row, "trPr/gridBefore") or 0)
        first_line = len(self.lines)
        cells: list[GridCell] = []
        arrows: list[tuple[float, float]] = []
        paragraphs: list[OfficeParagraph] = []
        is_plain = True
        for element in _iter_children(row, W + "tc"):
            span = max(int(get_xml_attribute(element, "tcPr/gridSpan") or 1), 1)
            self.cells += span
            files.check_limit(self.cells, files.MAX_CELLS, "table cells")
            files.check_limit(column + span, files.MAX_COLUMNS, "columns in a table")
            line = len(self.lines)
            paragraphs = self.read_blocks(element)
            is_plain &= len(self.lines) <= line + 1
            if get_xml_attribute(element, "tcPr/vMerge") in ("", "continue") and column in above:
                above[column].row_span = index - above[column].row + 1
            elif get_xml_attribute(element, "tcPr/hMerge") in ("", "continue") and cells:
                cells[-1].column_span += span
            else:
                locator = f"Table {grid.page}, row {index + 1}, column {column + 1}"
                cell = above[column] = build_cell(index, column, paragraphs, locator)
                cell.column_span, cell.shaded = span, _is_shaded(element)
                for note in (note for each in paragraphs for note in each.footnotes):
                    cell.marks.append(note.mark)
                    grid.notes.append(note)
                cells.append(cell)
            if column < len(edges):
                arrows += _iter_arrow_extents(element, edges[column])
            column += span
        for cell in cells if arrows and column < len(edges) else ():
            middle = (edges[cell.column] + edges[cell.column + cell.column_span]) / 2
            if not cell.text and any(left <= middle <= right for left, right in arrows):
                cell.text = "↔"
        if is_plain and len(self.lines) > first_line:
            self.lines[first_line:] = [" ".join(self.lines[first_line:])]
        grid.cells += cells
        return paragraphs


def _read_content_control_box(run: Element) -> str:
    """The state of the check box content control that `run` draws, whichever symbols it uses, or ""."""
    content = run.getparent()
    if content is None or content.tag != W + "sdtContent" or (control := content.getparent()) is None:
        return ""
    state = control.find(f"{W}sdtPr/{WORD_2010}checkbox/{WORD_2010}checked")
    return "" if state is None else "☐" if state.get(WORD_2010 + "val", "1") in _OFF else "☒"


def _is_checked(box: Element) -> bool:
    """The state of a legacy form field's check box: its `checked` element or, without one, its `default`."""
    state = next(box.iterchildren(W + "checked"), box.find(W + "default"))
    return state is not None and state.get(W + "val", "1") not in _OFF


def _is_shaded(cell: Element) -> bool:
    fill = (get_xml_attribute(cell, "tcPr/shd", "fill") or "auto").lower()
    return fill not in ("auto", "ffffff") or (get_xml_attribute(cell, "tcPr/shd") or "nil") not in (
        "nil",
        "clear",
    )


def _iter_arrow_extents(cell: Element, left: float) -> Iterator[tuple[float, float]]:
    """How far the lines and arrows drawn from this cell reach, in the table's own units."""
    for anchor in cell.iter(WORD_DRAWING + "anchor"):
        shape, extent = anchor.find(f".//{DRAWING}prstGeom"), anchor.find(WORD_DRAWING + "extent")
        offset = anchor.findtext(f"{WORD_DRAWING}positionH/{WORD_DRAWING}posOffset")
        if shape is None or extent is None or offset is None:
            continue
        if any(kind in shape.get("prst", "") for kind in ("line", "Connector", "Arrow")):
            start = left + int(offset) / EMU_PER_TWIP
            yield start, start + int(extent.get("cx", "0")) / EMU_PER_TWIP
