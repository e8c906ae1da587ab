"""Joins table fragments that continue on later pages, vertically or horizontally, into whole tables."""

import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from documents.reading.tables import patterns
from documents.reading.tables.fragments import ActivityRow, TableFragment
from documents.reading.tables.layout import ColumnBand

# Pages of footnotes may come between the fragments of one table.
MAX_PAGE_GAP = 5
# Fractions of a fragment's columns, or of its rows.
SAME_COLUMNS = 0.6
SAME_ROWS = 0.5
NEW_ROWS = 0.2
SAME_TEXT = 0.9


@dataclass(slots=True)
class JoinedRow:
    """One activity: its printed rows, each with its fragment and the table indexes of that fragment's
    columns.
    """

    parts: list[tuple[ActivityRow, TableFragment, list[int]]]
    name: str
    group: str


@dataclass(slots=True)
class HeaderGroup:
    """The fragments that share one header. `columns` are indexes into the table's columns."""

    bands: list[ColumnBand]
    columns: list[int]
    lines: list[JoinedRow] = field(default_factory=list)


@dataclass(slots=True)
class JoinedTable:
    caption: str
    fragments: list[TableFragment] = field(default_factory=list)
    columns: list[tuple[ColumnBand, TableFragment]] = field(default_factory=list)
    lines: list[JoinedRow] = field(default_factory=list)
    strips: list[HeaderGroup] = field(default_factory=list)
    # By column index, every fragment that shows the column.
    printings: dict[int, list[tuple[ColumnBand, TableFragment]]] = field(default_factory=dict)


def join_fragments(fragments: list[TableFragment]) -> list[JoinedTable]:
    tables: list[JoinedTable] = []
    for fragment in fragments:
        # A small table of another kind may interrupt a schedule.
        if not any(_try_extend_table(table, fragment) for table in tables[:-3:-1]):
            table = JoinedTable(fragment.caption)
            _add_fragment(table, _create_header_group(table, fragment), fragment)
            tables.append(table)
    return tables


def _try_extend_table(table: JoinedTable, fragment: TableFragment) -> bool:
    gap = fragment.page - table.fragments[-1].page
    if gap > MAX_PAGE_GAP:
        return False
    retitled = bool(fragment.caption) and not _is_same_caption(table, fragment.caption)
    header_group = next(
        (s for s in reversed(table.strips) if _is_same_header(s.bands, fragment.layout.visits)), None
    )
    if header_group:
        repeated, count = _count_repeated_rows(header_group.lines, fragment)
        restarts = repeated > 2 and repeated > SAME_ROWS * count
        if restarts or (retitled and (repeated > NEW_ROWS * count or patterns.ARM.search(fragment.caption))):
            return False
    else:
        repeated, count = _count_repeated_rows(table.lines, fragment)
        if retitled or not repeated or repeated < SAME_ROWS * min(count, len(table.lines)):
            return False
        if gap > 1 and not fragment.caption:
            return False
        header_group = _create_header_group(table, fragment)
    _add_fragment(table, header_group, fragment)
    return True


def _is_same_caption(table: JoinedTable, caption: str) -> bool:
    if not table.caption:
        return bool(patterns.CONTINUED.search(caption))
    one, other = (patterns.CONTINUED.sub("", text) for text in (table.caption, caption))
    numbers = [
        match and patterns.to_comparison_key(match[0]) for match in map(patterns.CAPTION.match, (one, other))
    ]
    if all(numbers) and one.lower().startswith("table"):
        return numbers[0] == numbers[1]
    if patterns.CONTINUED.search(caption):
        return True
    labels = [re.findall(r"\b(?:\d+|[A-Z]|[IVX]+)\b", text) for text in (one, other)]
    return patterns.to_comparison_key(one).endswith(patterns.to_comparison_key(other)) or (
        labels[0] == labels[1] and _is_similar(one, other, 0.97)
    )


def _is_similar(one: str, other: str, min_ratio: float = SAME_TEXT) -> bool:
    matcher = SequenceMatcher(
        None, patterns.to_comparison_key(one), patterns.to_comparison_key(other), autojunk=False
    )
    return (
        matcher.real_quick_ratio() >= min_ratio
        and matcher.quick_ratio() >= min_ratio
        and matcher.ratio() >= min_ratio
    )


def _is_same_header(old: list[ColumnBand], new: list[ColumnBand]) -> bool:
    if len(old) == len(new):
        same = sum(_is_same_column(one, other) for one, other in zip(old, new, strict=True))
    else:
        same = (Counter(band.key for band in old) & Counter(band.key for band in new)).total()
    return same >= SAME_COLUMNS * max(len(old), len(new))


def _is_same_column(one: ColumnBand, other: ColumnBand) -> bool:
    """A later page may repeat only some of the header's rows, or wrap their text differently."""
    first_key, second_key = one.key, other.key
    if set(second_key) <= set(first_key) or set(first_key) <= set(second_key):
        return bool(first_key) == bool(second_key)
    text, other_text = " ".join(first_key), " ".join(second_key)
    return re.findall(r"\d+", text) == re.findall(r"\d+", other_text) and _is_similar(text, other_text)


def _count_repeated_rows(lines: list[JoinedRow], fragment: TableFragment) -> tuple[int, int]:
    """The number of named rows of `fragment` that are in `lines`, and its total number of named rows."""
    known = {patterns.to_comparison_key(line.name) for line in lines}
    names = {patterns.to_comparison_key(row.name) for row in fragment.rows if row.name and not row.redacted}
    names = {name for name in names if not name.endswith("visit")}  # "Fasting visit" repeats with the header
    return len(names & known), len(names)


def _create_header_group(table: JoinedTable, fragment: TableFragment) -> HeaderGroup:
    header_group = HeaderGroup(
        fragment.layout.visits, _assign_columns(table, fragment, range(len(table.columns)))
    )
    table.strips.append(header_group)
    return header_group


def _assign_columns(table: JoinedTable, fragment: TableFragment, candidates: range | list[int]) -> list[int]:
    """For each column of `fragment`, the index in `candidates` with the same header, or else a
    new column's.
    """
    free = list(candidates)
    columns = []
    for band in fragment.layout.visits:
        column = next((i for i in free if table.columns[i][0].key == band.key), None)
        if column is None:
            column = len(table.columns)
            table.columns.append((band, fragment))
        else:
            free.remove(column)
        columns.append(column)
    return columns


def _add_fragment(table: JoinedTable, header_group: HeaderGroup, fragment: TableFragment) -> None:
    table.fragments.append(fragment)
    columns = header_group.columns
    if len(fragment.layout.visits) != len(header_group.bands):
        columns = _assign_columns(table, fragment, range(len(table.columns)))
    for column, band in zip(columns, fragment.layout.visits, strict=True):
        table.printings.setdefault(column, []).append((band, fragment))
    own = {id(line) for line in header_group.lines}
    earlier = list(header_group.lines)
    group = earlier[-1].group if earlier else ""
    opening = bool(earlier)
    for row in fragment.rows:
        part = row, fragment, columns
        if opening and (line := _find_continued_row(earlier, row)):
            line.parts.append(part)
            continue
        opening = False
        line = _find_tiled_row([line for line in table.lines if id(line) not in own], row)
        if line:
            line.parts.append(part)
        else:
            line = JoinedRow([part], row.name, row.group or group)
            after = next(
                (
                    i
                    for i, known in enumerate(table.lines)
                    if header_group.lines and known is header_group.lines[-1]
                ),
                None,
            )
            table.lines.insert(
                len(table.lines) if after is None or len(table.strips) == 1 else after + 1, line
            )
        header_group.lines.append(line)
        own.add(id(line))


def _find_continued_row(lines: list[JoinedRow], row: ActivityRow) -> JoinedRow | None:
    """The line that a page's opening row belongs to: one repeated with the header, or cut by the break."""
    if row.redacted:
        return None
    last = lines[-1]
    name = patterns.to_comparison_key(patterns.CONTINUED.sub("", row.name))
    for line in (last, *lines[:3]):
        if name == patterns.to_comparison_key(line.name) and (
            line is last or row.marks.keys() == line.parts[0][0].marks.keys()
        ):
            return line
    if not row.name:
        return last
    if patterns.is_continuation(last.name, row.name) and not (row.marks and last.parts[-1][0].marks):
        last.name += f" {row.name}"
        return last
    return None


def _find_tiled_row(lines: list[JoinedRow], row: ActivityRow) -> JoinedRow | None:
    if row.redacted or not row.name:
        return None
    name = patterns.to_comparison_key(row.name)
    same = [line for line in lines if patterns.to_comparison_key(line.name) == name]
    if same:
        return next((line for line in same if line.group == row.group), same[0])
    digits = re.findall(r"\d+", name)
    return next(
        (
            line
            for line in lines
            if re.findall(r"\d+", line.name) == digits and _is_similar(line.name, name, 0.95)
        ),
        None,
    )
