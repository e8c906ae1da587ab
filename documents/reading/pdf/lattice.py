"""Groups ruling lines into table frames and derives each frame's cells."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from documents.reading.model import BoundingBox
from documents.reading.pdf.geometry import (
    cluster_values,
    compute_bounding_box,
    compute_centre,
    contains_point,
)
from documents.reading.pdf.page_objects import PageObjects, RulingLine

# In points.
COLLINEAR_TOLERANCE = 1.2
DASH_GAP = 3.2
LONG_DASH, LONG_DASH_GAP = 10, 6.5
INTERSECTION_TOLERANCE = 2.6
MIN_LENGTH = 5
MIN_CELL_SIZE = 4.0
ARROWHEAD_TOLERANCE = 4.0
MIN_OPEN_COLUMN = 10
MAX_BAND_GAP = 32
MIN_CUT_RULES = 4
# The fraction of a cell's side that a ruling line must cover to be its border.
MIN_BORDER_COVERAGE = 0.6

CellSpan = tuple[int, int, int, int]
"""A cell's first row and column, and how many rows and columns it covers."""


@dataclass(slots=True)
class TableFrame:
    """The rules of one table."""

    horizontals: list[RulingLine]
    verticals: list[RulingLine]

    @property
    def box(self) -> BoundingBox:
        return compute_bounding_box(
            [(rule.start, rule.at, rule.end, rule.at) for rule in self.horizontals]
            + [(rule.at, rule.start, rule.at, rule.end) for rule in self.verticals]
        )


@dataclass(slots=True)
class Lattice:
    """Grid line positions. `left[r][c]` and `above[r][c]` say whether a square's left and top borders are
    drawn.
    """

    xs: list[float]
    ys: list[float]
    left: list[list[bool]]
    above: list[list[bool]]

    def find_square(self, x: float, y: float) -> tuple[int, int] | None:
        row, column = bisect_right(self.ys, y) - 1, bisect_right(self.xs, x) - 1
        return (row, column) if 0 <= row < len(self.ys) - 1 and 0 <= column < len(self.xs) - 1 else None

    def compute_box(self, span: CellSpan) -> BoundingBox:
        row, column, rows, columns = span
        return self.xs[column], self.ys[row], self.xs[column + columns], self.ys[row + rows]

    def compute_spans(self) -> list[list[CellSpan]]:
        """For every square, the cell that it is part of."""
        height, width = len(self.ys) - 1, len(self.xs) - 1
        owners: list[list] = [[None] * width for _ in range(height)]
        for row in range(height):
            for column in range(width):
                if owners[row][column]:
                    continue
                end, bottom = column + 1, row + 1
                while end < width and not self.left[row][end] and not owners[row][end]:
                    end += 1
                while (
                    bottom < height
                    and not any(self.above[bottom][column:end])
                    and not any(self.left[bottom][column + 1 : end])
                    and (column == 0 or self.left[bottom][column] or not self.left[row][column])
                    and (end == width or self.left[bottom][end] or not self.left[row][end])
                ):
                    bottom += 1
                span = (row, column, bottom - row, end - column)
                for covered in owners[row:bottom]:
                    covered[column:end] = [span] * (end - column)
        return owners


def merge_collinear_rules(rules: list[RulingLine]) -> list[RulingLine]:
    """Merges the segments and dashes of each line into one rule."""
    bands: list[list[RulingLine]] = []
    for rule in sorted(rules, key=lambda rule: rule.at):
        if bands and rule.at - bands[-1][0].at <= COLLINEAR_TOLERANCE:
            bands[-1].append(rule)
        else:
            bands.append([rule])
    merged: list[RulingLine] = []
    for band in bands:
        last, was_dash = None, False
        for rule in sorted(band, key=lambda rule: rule.start):
            is_dash = rule.end - rule.start <= LONG_DASH
            max_gap, was_dash = LONG_DASH_GAP if is_dash and was_dash else DASH_GAP, is_dash
            if last and rule.start - last.end <= max_gap:
                last.end = max(last.end, rule.end)
            else:
                last = RulingLine(rule.at, rule.start, rule.end)
                merged.append(last)
    return sorted((rule for rule in merged if rule.end - rule.start >= MIN_LENGTH), key=lambda rule: rule.at)


def repair_redacted_rules(page_objects: PageObjects) -> None:
    """Restores the rules that redaction removed under its bars, and adds borders to a bar that hides whole
    rows.
    """
    for left, top, right, bottom in page_objects.bars:
        cut = [
            rule
            for rule in page_objects.verticals
            if left - INTERSECTION_TOLERANCE < rule.at < right + INTERSECTION_TOLERANCE
            and (
                top - INTERSECTION_TOLERANCE < rule.end < bottom + INTERSECTION_TOLERANCE
                or top - INTERSECTION_TOLERANCE < rule.start < bottom + INTERSECTION_TOLERANCE
            )
        ]
        if len({round(rule.at) for rule in cut}) >= MIN_CUT_RULES:
            low, high = min(rule.at for rule in cut), max(rule.at for rule in cut)
            page_objects.verticals += [RulingLine(rule.at, top, bottom) for rule in cut]
            page_objects.horizontals += [RulingLine(top, low, high), RulingLine(bottom, low, high)]
        else:
            page_objects.horizontals += [
                RulingLine(rule.at, left, right)
                for rule in page_objects.horizontals
                if top < rule.at < bottom
                and (
                    left < rule.start < right + INTERSECTION_TOLERANCE
                    or left - INTERSECTION_TOLERANCE < rule.end < right
                )
            ]


def extract_arrows(page_objects: PageObjects) -> None:
    """Move horizontal lines that end in a head from the page's rules to its arrows."""
    heads = set()
    rules = []
    for rule in page_objects.horizontals:
        own = [
            shape
            for shape in page_objects.shapes
            if abs(compute_centre(shape)[1] - rule.at) <= COLLINEAR_TOLERANCE
            and any(
                shape[0] - ARROWHEAD_TOLERANCE <= x <= shape[2] + ARROWHEAD_TOLERANCE
                for x in (rule.start, rule.end)
            )
        ]
        if own:
            page_objects.arrows.append(compute_bounding_box([(rule.start, rule.at, rule.end, rule.at), *own]))
            heads.update(own)
        else:
            rules.append(rule)
    page_objects.horizontals = rules
    page_objects.shapes = [shape for shape in page_objects.shapes if shape not in heads]


def find_frames(page_objects: PageObjects) -> list[TableFrame]:
    """Sets of rules that meet, from the top down. Lines that float across columns become arrows."""
    verticals = page_objects.verticals
    positions = [rule.at for rule in verticals]
    parents = list(range(len(verticals)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    attached = []
    for rule in page_objects.horizontals:
        near = range(
            bisect_left(positions, rule.start - INTERSECTION_TOLERANCE),
            bisect_right(positions, rule.end + INTERSECTION_TOLERANCE),
        )
        intersecting = [
            i
            for i in near
            if verticals[i].start - INTERSECTION_TOLERANCE
            <= rule.at
            <= verticals[i].end + INTERSECTION_TOLERANCE
        ]
        if intersecting:
            attached.append((rule, intersecting))
            first = find_root(intersecting[0])
            for index in intersecting[1:]:
                parents[find_root(index)] = first
    groups: dict[int, list[tuple[RulingLine, list[int]]]] = {}
    for rule, intersecting in attached:
        groups.setdefault(find_root(intersecting[0]), []).append((rule, intersecting))
    members: dict[int, list[RulingLine]] = {}
    for index, rule in enumerate(verticals):
        members.setdefault(find_root(index), []).append(rule)
    unattached = [rule for key, rules in members.items() if key not in groups for rule in rules]
    frames = []
    for key, group in groups.items():
        frame = TableFrame([], members[key])
        starts, ends = sorted(rule.start for rule, _ in group), sorted(rule.end for rule, _ in group)
        for rule, intersecting in group:
            is_left_attached = (
                abs(positions[intersecting[0]] - rule.start) <= INTERSECTION_TOLERANCE
                or rule.start <= starts[0] + MIN_CELL_SIZE
            )
            is_right_attached = (
                abs(positions[intersecting[-1]] - rule.end) <= INTERSECTION_TOLERANCE
                or rule.end >= ends[-1] - MIN_CELL_SIZE
            )
            crosses = any(
                rule.start + INTERSECTION_TOLERANCE < positions[i] < rule.end - INTERSECTION_TOLERANCE
                for i in intersecting
            )
            if (is_left_attached and is_right_attached) or (
                crosses and (is_left_attached or is_right_attached)
            ):
                frame.horizontals.append(rule)
            elif crosses:
                page_objects.arrows.append((rule.start, rule.at, rule.end, rule.at))
        if frame.horizontals:
            box = frame.box
            frame.verticals += [
                r
                for r in unattached
                if contains_point(box, r.at, r.start)
                and contains_point(box, r.at, r.end - INTERSECTION_TOLERANCE)
            ]
            frames.append(frame)
    return _merge_stacked_frames(sorted(frames, key=lambda frame: frame.box[1]))


def _merge_stacked_frames(frames: list[TableFrame]) -> list[TableFrame]:
    """With no outer rules, a full-width heading row cuts a table in two: put the parts together."""
    merged: list[TableFrame] = []
    for frame in frames:
        box = frame.box
        last = merged[-1].box if merged else None
        if (
            last
            and box[1] - last[3] < MAX_BAND_GAP
            and abs(box[0] - last[0]) + abs(box[2] - last[2]) < MIN_CELL_SIZE
            and frame.verticals[0].at - box[0] > MIN_OPEN_COLUMN
        ):
            merged[-1].horizontals += frame.horizontals
            merged[-1].verticals += frame.verticals
        else:
            merged.append(frame)
    return merged


def to_lattice(frame: TableFrame) -> Lattice:
    left, top, right, bottom = frame.box
    xs = _compute_grid_lines(frame.verticals, left, right)
    ys = _compute_grid_lines(frame.horizontals, top, bottom)
    by_column = _compute_borders(frame.verticals, xs, ys)
    return Lattice(
        xs,
        ys,
        [list(row) for row in zip(*by_column, strict=True)],
        _compute_borders(frame.horizontals, ys, xs),
    )


def _compute_grid_lines(rules: list[RulingLine], low: float, high: float) -> list[float]:
    lines = [
        (group[0] + group[-1]) / 2 for group in cluster_values((rule.at for rule in rules), MIN_CELL_SIZE)
    ]
    if not lines or lines[0] - low > MIN_LENGTH:
        lines.insert(0, low)
    if high - lines[-1] > MIN_LENGTH:
        lines.append(high)
    return lines


def _compute_borders(rules: list[RulingLine], lines: list[float], across: list[float]) -> list[list[bool]]:
    """For each grid line, whether it is drawn between each pair of the lines that cross it."""
    covered = [[0.0] * (len(across) - 1) for _ in lines]
    for rule in rules:
        index = bisect_left(lines, rule.at - MIN_CELL_SIZE / 2 - 0.01)
        shares = covered[min(index, len(lines) - 1)]
        first, last = max(bisect_right(across, rule.start) - 1, 0), bisect_left(across, rule.end)
        for i in range(first, min(last, len(shares))):
            low, high = across[i], across[i + 1]
            if rule.start <= low and high <= rule.end:
                shares[i] = 1
            else:
                shares[i] += (min(high, rule.end) - max(low, rule.start)) / (high - low)
    return [[share >= MIN_BORDER_COVERAGE for share in shares] for shares in covered]
