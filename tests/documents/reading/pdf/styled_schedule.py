"""One known schedule, drawn as a PDF in many styles."""

import random
from dataclasses import dataclass, fields

from reportlab.lib.utils import simpleSplit
from reportlab.pdfgen.canvas import Canvas

WIDTH, HEIGHT, MARGIN = 842, 595, 40
PERIODS = ["Screening", *["Treatment"] * 6, "Follow-up"]
DAYS = ["-14", "1", "15", "29", "57", "85", "113", "141"]
WINDOWS = ["", "", "±2", "±3", "±3", "±3", "±3", "±7"]
GROUPS = {
    "Enrolment": {
        "Informed consent": "X.......",
        "Inclusion and exclusion criteria, reviewed with the study partner": "XX......",
        "Demographics": "X.......",
        "Medical history": "X.......",
        "Randomisation": ".X......",
    },
    "Safety": {
        "Physical examination": "X.....XX",
        "Vital signs": "XXXXXXXX",
        "12-lead ECG": "X..X..X.",
        "Haematology and serum chemistry (central laboratory)": "X.X.X.XX",
        "Pregnancy test": "XX..X..X",
        "Adverse events": ".XXXXXXX",
    },
    "Efficacy": {
        "Word list recall": ".X.X.X..",
        "Trail making": ".X....X.",
        "Study drug dispensing": ".XXXXX..",
        "Exit interview": ".......X",
    },
}
MARKS = {name: marks for rows in GROUPS.values() for name, marks in rows.items()}
RUNNING = "Adverse events"
NOTED_ROW, NOTED_CELL = "Vital signs", ("12-lead ECG", 3)
FOOTNOTES = {"a": "Measured after five minutes of rest.", "b": "Only if clinically indicated."}
COMMENTS = {"Medical history": "Includes surgery in the past five years.", "Trail making": "See Section 8.2."}
PROSE = "Participants attend the clinic in the morning, and the site records each procedure on the day."

CHOICES = {
    "rules": ["grid", "boxes", "strips", "inner", "rows", "columns", "three", "none"],
    "shading": ["", "header", "zebra"],
    "mark": ["X", "x", "tick", "dot", "drawn"],
    "turn": ["", "page", "sideways"],
    "split": ["", "repeat", "headless", "tiled"],
    "side": ["", "notes right", "notes left", "reference", "category"],
    "running": ["marks", "arrow", "merged"],
    "align": ["top", "middle"],
    "size": [7, 8, 9],
    "font": ["Helvetica", "Times-Roman"],
    "upright_header": [True, True, False],
    "groups": [True, False],
    "after_prose": [False, True],
    "symbol_font": [False, True],
}


@dataclass
class ScheduleStyle:
    rules: str = "grid"
    shading: str = ""
    mark: str = "X"
    turn: str = ""
    split: str = ""
    side: str = ""
    running: str = "marks"
    align: str = "middle"
    size: int = 8
    font: str = "Helvetica"
    upright_header: bool = True
    groups: bool = True
    after_prose: bool = False
    symbol_font: bool = False

    @classmethod
    def from_seed(cls, seed):
        rng = random.Random(seed)
        style = cls(**{field.name: rng.choice(CHOICES[field.name]) for field in fields(cls)})
        # Without rules to bound them, not even a person can tell how far these cells reach.
        if style.rules not in ("grid", "boxes", "strips", "inner"):
            style.running = "marks" if style.running == "merged" else style.running
            style.side = "" if style.side == "category" else style.side
        return style


@dataclass
class CellSpec:
    text: str = ""
    span: int = 1
    raised: str = ""
    bold: bool = False
    centred: bool = True
    turned: bool = False
    open_above: bool = False
    open_below: bool = False


def draw_schedule(path, style):
    ScheduleRenderer(path, style).save()
    return path


class ScheduleRenderer:
    def __init__(self, path, style):
        self.style = style
        self.canvas = Canvas(str(path))
        self.pages = 0

    def save(self):
        style = self.style
        self.start_page()
        for _ in range(24 if style.after_prose else 0):
            self.draw_text_line(PROSE)
        tiles = [range(4), range(4, 8)] if style.split == "tiled" else [range(8)]
        for index, visits in enumerate(tiles):
            if index:
                self.start_page()
            self.y -= 10
            self.draw_text_line("Table 2 Schedule of Activities" + " (continued)" * index, bold=True)
            self.draw_table(visits)
        self.y -= 4
        for mark, text in FOOTNOTES.items():
            if self.y < MARGIN + 14:
                self.start_page()
            self.canvas.setFont(style.font, 5.5)
            self.canvas.drawString(MARGIN, self.y - 7, mark)
            self.draw_text_line(text, indent=6)
        self.canvas.save()

    def start_page(self):
        canvas, turn = self.canvas, self.style.turn
        if self.pages:
            canvas.showPage()
        self.pages += 1
        canvas.setPageSize((HEIGHT, WIDTH) if turn == "sideways" else (WIDTH, HEIGHT))
        canvas.setPageRotation(90 if turn == "page" else 0)
        if turn:
            canvas.translate(HEIGHT, 0)
            canvas.rotate(90)
        canvas.setFont("Helvetica", 8)
        canvas.drawString(MARGIN, HEIGHT - 22, "Protocol MTR-204")
        canvas.drawRightString(WIDTH - MARGIN, HEIGHT - 22, "Confidential")
        canvas.drawCentredString(WIDTH / 2, 16, f"Page {self.pages}")
        self.y = HEIGHT - MARGIN - 10

    def select_font(self, bold):
        return self.style.font.removesuffix("-Roman") + "-Bold" if bold else self.style.font

    def draw_text_line(self, text, bold=False, indent=0):
        self.canvas.setFont(self.select_font(bold), 9)
        self.canvas.drawString(MARGIN + indent, self.y - 10, text)
        self.y -= 14 if bold else 12

    def draw_table(self, visits):
        style = self.style
        self.widths = self.order_columns(140, [52] * len(visits), 110 if "notes" in style.side else 60)
        header = self.build_header_rows(visits)
        rows = list(self.iter_body_rows(visits))
        for index, row in enumerate(header):
            self.draw_row(row, "header", index == 0, index == len(header) - 1)
        for index, row in enumerate(rows):
            breaks = self.y - self.measure_row_height(row) < MARGIN or (
                style.split in ("repeat", "headless") and index == 9
            )
            if breaks:
                self.start_page()
                for position, repeated in enumerate(header if style.split != "headless" else []):
                    self.draw_row(repeated, "header", position == 0, position == len(header) - 1)
            self.draw_row(row, "zebra" if index % 2 else "body", False, index == len(rows) - 1)

    def order_columns(self, name, visits, side):
        return {
            "": [name, *visits],
            "notes right": [name, *visits, side],
            "reference": [name, side, *visits],
        }.get(self.style.side, [side, name, *visits])

    def build_header_rows(self, visits):
        periods = []
        for visit in visits:
            if periods and periods[-1].text == PERIODS[visit]:
                periods[-1].span += 1
            else:
                periods.append(CellSpec(PERIODS[visit], bold=True))
        side = {"reference": "Section", "category": "Category"}.get(self.style.side, "Notes")
        turned = not self.style.upright_header
        rows = [
            ("Period", periods, side),
            ("Visit", [CellSpec(f"Visit {visit + 1}", bold=True, turned=turned) for visit in visits], ""),
            ("Study day", [CellSpec(DAYS[visit]) for visit in visits], ""),
            ("Window (days)", [CellSpec(WINDOWS[visit]) for visit in visits], ""),
        ]
        return [
            self.order_columns(
                CellSpec(label, bold=True, centred=False), boxes, CellSpec(extra, bold=True, centred=False)
            )
            for label, boxes, extra in rows
        ]

    def iter_body_rows(self, visits):
        style = self.style
        for group, rows in GROUPS.items():
            if style.groups and style.side != "category":
                yield [CellSpec(group, len(self.widths), bold=True, centred=False)]
            for index, (name, marks) in enumerate(rows.items()):
                boxes = [
                    CellSpec(marks[v].strip("."), raised="b" * ((name, v) == NOTED_CELL)) for v in visits
                ]
                if name == RUNNING and style.running != "marks":
                    count = sum(bool(box.text) for box in boxes)
                    boxes = boxes[: len(boxes) - count]
                    if style.running == "merged":
                        boxes.append(CellSpec("<---- Throughout ---->", count))
                    else:
                        boxes += [CellSpec("X"), *[CellSpec()] * (count - 2), CellSpec(f"arrow {count}")]
                side = CellSpec(COMMENTS.get(name, ""), centred=False)
                if style.side == "reference":
                    side = CellSpec(f"8.{index + 1}.2")
                elif style.side == "category":
                    side = CellSpec("" if index else group, bold=True, centred=False)
                    side.open_above, side.open_below = index > 0, index < len(rows) - 1
                yield self.order_columns(
                    CellSpec(name, raised="a" * (name == NOTED_ROW), centred=False), boxes, side
                )

    def iter_cell_positions(self, row):
        column = 0
        for box in row:
            width = sum(self.widths[column : column + box.span])
            lines = simpleSplit(box.text, self.select_font(box.bold), self.style.size, width - 8)
            yield box, MARGIN + sum(self.widths[:column]), width, lines
            column += box.span

    def measure_row_height(self, row):
        lines = max(4 if box.turned else len(lines) for box, _, _, lines in self.iter_cell_positions(row))
        return max(lines, 1) * self.style.size * 1.15 + 5

    def draw_row(self, row, kind, first, last):
        canvas, style = self.canvas, self.style
        top, bottom = self.y, self.y - self.measure_row_height(row)
        right = MARGIN + sum(self.widths)
        for box, left, width, lines in self.iter_cell_positions(row):
            if kind == style.shading:
                canvas.setFillGray(0.85)
                canvas.rect(left, bottom, width, top - bottom, stroke=0, fill=1)
                canvas.rect(left + 1, bottom, 2, top - bottom, stroke=0, fill=1)
                canvas.setFillGray(0)
            if style.rules in ("grid", "boxes", "strips", "inner", "rows"):
                if not box.open_above and not (first and style.rules == "inner"):
                    self.draw_rule(left, top, left + width, top)
                if not box.open_below and not (last and kind != "header" and style.rules == "inner"):
                    self.draw_rule(left, bottom, left + width, bottom)
            elif style.rules in ("three", "columns") and (first or last):
                self.draw_rule(left, top if first else bottom, left + width, top if first else bottom)
            if style.rules == "boxes" and not (box.open_above or box.open_below):
                canvas.rect(left, bottom, width, top - bottom)
            elif style.rules in ("grid", "boxes", "strips", "inner", "columns"):
                for x in (left, left + width):
                    if style.rules != "inner" or MARGIN < x < right:
                        self.draw_rule(x, bottom, x, top)
            self.draw_cell_content(box, lines, left, width, top, bottom)
        self.y = bottom

    def draw_rule(self, left, bottom, right, top):
        if self.style.rules == "strips":
            self.canvas.rect(left, bottom, right - left + 0.5, top - bottom + 0.5, stroke=0, fill=1)
        else:
            self.canvas.setLineWidth(0.5)
            self.canvas.line(left, bottom, right, top)

    def draw_cell_content(self, box, lines, left, width, top, bottom):
        canvas, style, size = self.canvas, self.style, self.style.size
        spare = top - bottom - 5 - len(lines) * size * 1.15
        y = top - 2 - size * 0.9 - (spare / 2 if style.align == "middle" else 0)
        middle = left + width / 2
        if box.text.startswith("arrow"):
            canvas.line(middle - (int(box.text[6:]) - 1) * width + 8, y + 3, middle, y + 3)
            head = canvas.beginPath()
            head.moveTo(middle, y + 0.5)
            head.lineTo(middle + 6, y + 3)
            head.lineTo(middle, y + 5.5)
            head.close()
            canvas.drawPath(head, stroke=0, fill=1)
            return
        if box.turned:
            canvas.saveState()
            canvas.translate(middle + size / 3, bottom + 4)
            canvas.rotate(90)
            canvas.setFont(self.select_font(box.bold), size)
            canvas.drawString(0, 0, box.text)
            canvas.restoreState()
            return
        for line in lines:
            runs = [(self.select_font(box.bold), line)]
            if line == "X":
                glyph = {"tick": "✓", "dot": "●", "drawn": " "}.get(style.mark, style.mark)
                runs = [("ZapfDingbats" if style.mark in ("tick", "dot") else style.font, glyph)]
                if style.mark == "drawn":
                    canvas.circle(middle - 1, y + 3, 2.4, stroke=0, fill=1)
            elif line.startswith("±") and style.symbol_font:
                runs = [("Symbol", "±"), (style.font, line[1:])]
            length = sum(canvas.stringWidth(text, font, size) for font, text in runs)
            x = middle - length / 2 if box.centred else left + 4
            for font, text in runs:
                canvas.setFont(font, size)
                canvas.drawString(x, y, text)
                x += canvas.stringWidth(text, font, size)
            y -= size * 1.15
        if box.raised:
            canvas.setFont(style.font, size * 0.65)
            canvas.drawString(x + 0.5, y + size * 1.5, box.raised)
