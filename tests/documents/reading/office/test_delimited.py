import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from documents.reading.model import UnreadableDocumentError
from documents.reading.office import files, read_office
from documents.reading.office.delimited import read_delimited
from documents.reading.reader import read
from tests.documents.reading.office.sample_schedule import (
    NOTE,
    ROWS,
    TITLE,
    map_activity_visits,
    read_and_verify_schedule,
)


def write_csv(output_directory, rows=ROWS, encoding="utf-8", prefix="", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    path = output_directory / "schedule.csv"
    path.write_bytes((prefix + text.getvalue()).encode(encoding))
    return path


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_and_encodings(tmp_path, delimiter, encoding):
    read_and_verify_schedule(write_csv(tmp_path, encoding=encoding, delimiter=delimiter))


def test_a_declared_separator(tmp_path):
    read_and_verify_schedule(write_csv(tmp_path, prefix="sep=;\r\n", delimiter=";"))


def test_titles_margins_and_empty_rows(tmp_path):
    rows = [["Study ABC, version 2"], [TITLE], ["Sponsor:", "Acme"], [], *ROWS[:6], [""] * 6, *ROWS[6:], []]
    schedule = read_and_verify_schedule(write_csv(tmp_path, [["", *row] for row in rows]))
    assert schedule.title == TITLE
    location = schedule.activities[0].place
    assert (location.page, location.locator) == (None, "Row 9, column B")


@pytest.mark.parametrize("mark", ["Xᵃ", "X^a", "X (a)", "Xa"])
@pytest.mark.parametrize("note", [[f"a. {NOTE}"], ["a", NOTE], [f"ᵃ {NOTE}"]])
def test_typed_footnotes_make_a_mark_conditional(tmp_path, mark, note):
    rows = [*ROWS[:7], ["Pregnancy test", mark, "X", "", "", "X"], ROWS[8], [], note]
    marks = read_and_verify_schedule(write_csv(tmp_path, rows)).activities[3].marks
    assert [each.condition for each in marks] == [NOTE, "", ""]


def test_a_heading_spreads_over_its_columns_but_a_window_does_not(tmp_path):
    rows = [ROWS[0], ["Window (days)", "", "", "±2", "", ""], *ROWS[1:3], *ROWS[4:]]
    visits = read_and_verify_schedule(write_csv(tmp_path, rows)).visits
    assert ["Treatment" in visit.header for visit in visits] == [False, True, True, True, False]
    assert "±2" not in visits[3].header


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("Y", "N"), ("TRUE", "FALSE"), ("x", "-"), ("Yes", "No")]
)
def test_other_ways_to_tick(tmp_path, yes, no):
    read_and_verify_schedule(
        write_csv(
            tmp_path, [*ROWS[:4], *([row[0], *(yes if x else no for x in row[1:])] for row in ROWS[4:])]
        )
    )


def test_visits_down_the_side(tmp_path):
    read_and_verify_schedule(write_csv(tmp_path, list(zip(*ROWS[1:], strict=True))))


def test_two_schedules_in_one_file_stay_apart(tmp_path):
    rows = [["Table 1 Schedule for Arm A"], *ROWS, [], ["Table 2 Schedule for Arm B"], *ROWS[:-1]]
    first, second = read(write_csv(tmp_path, rows)).schedules
    assert set(map_activity_visits(first)) - set(map_activity_visits(second)) == {"Adverse events"}


def test_an_unclosed_quote_is_named(tmp_path):
    with pytest.raises(UnreadableDocumentError, match="quotation mark"):
        read(write_csv(tmp_path, prefix='"Title\n'))


@pytest.mark.parametrize("rows", [[["a"]] * (files.MAX_ROWS + 1), [["a"] * (files.MAX_COLUMNS + 1)]])
def test_limits(tmp_path, rows):
    with pytest.raises(UnreadableDocumentError, match="too large"):
        read_office(write_csv(tmp_path, rows))


@given(
    st.lists(
        st.lists(st.sampled_from(["", "X", "1", "Day 1", "ECG", "a", TITLE, "a. Note", "ᵃ"]), max_size=5)
    )
)
def test_cells_never_overlap(rows):
    with suppress(UnreadableDocumentError):
        for grid in read_delimited("\n".join(map(",".join, rows)))[1]:
            squares = [(c.row, c.column + step) for c in grid.cells for step in range(c.column_span)]
            assert len(squares) == len(set(squares))


@pytest.mark.parametrize(("column", "mark"), [(2, "X"), (5, "X"), (5, "1")])
def test_names_may_be_in_any_column(tmp_path, column, mark):
    rows = [[cell.replace("X", mark) for cell in row] for row in ROWS]
    rows = [[*cells[:column], name, *cells[column:]] for name, *cells in rows]
    assert read_and_verify_schedule(write_csv(tmp_path, [[TITLE], *rows])).title == TITLE


def test_rows_without_names_are_refused(tmp_path):
    rows = [row[1:] for row in ROWS]
    with pytest.raises(UnreadableDocumentError, match=r"start with marks \(Row 6, column A\)"):
        read(write_csv(tmp_path, rows))
