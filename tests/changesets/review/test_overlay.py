import pytest

from changesets.manual_edits import toggle_form
from changesets.review.overlay import OverlayBox, build_overlay
from changesets.summary import ReviewSummary
from documents.reading.reader import read
from metricis.design.proposals import SourceCitation
from tests.changesets.factories import get_item, propose_changeset, review_by_oid
from tests.changesets.page_helpers import ReviewPageClient, get_element_text, parse_html

BASELINE, WEEK_4 = (100, 0, 120, 10), (120, 0, 140, 10)


def make_source(bbox, quote="As printed", page=3):
    return SourceCitation(page=page, bbox=bbox, quote=quote)


def make_row_source(number, page=3):
    return make_source((0, 10 * number, 140, 10 * number + 10), page=page)


def propose_with_table_sources(study_fixture, **changes):
    sources = {
        "SE_BASELINE": [make_source(BASELINE)],
        "SE_WEEK_4": [make_source(WEEK_4)],
        "F_VITALS": [make_row_source(1), make_source((0, 90, 300, 99), "A footnote")],
        "F_ECG": [make_row_source(2)],
        "F_LABS": [make_row_source(3)],
    }
    return propose_changeset(
        study_fixture, **{oid: {"sources": own} for oid, own in (sources | changes).items()}
    )


def list_overlay_cells(changeset, oid=None):
    """As (column, row), from 0 and 1."""
    found = build_overlay(ReviewSummary(changeset), make_source(BASELINE), oid and get_item(changeset, oid))
    return sorted((int(cell.left - 100) // 20, int(cell.top) // 10) for cell in found.cells)


def test_cells_are_where_a_visits_column_crosses_its_forms_rows(study_fixture):
    changeset = propose_with_table_sources(study_fixture)
    assert build_overlay(ReviewSummary(changeset), make_source(BASELINE)).table == OverlayBox(0, 0, 140, 40)
    assert list_overlay_cells(changeset) == [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]
    assert list_overlay_cells(changeset, "SE.WEEK_4") == [(1, 1), (1, 2)]
    assert list_overlay_cells(changeset, "F.LABS") == [(0, 3)]
    assert build_overlay(ReviewSummary(changeset), make_source((0, 90, 300, 99))) is None


def test_cells_follow_the_review(study_fixture):
    changeset = propose_with_table_sources(study_fixture)
    toggle_form(
        changeset=changeset, actor=study_fixture.dm, event_oid="SE.WEEK_4", form_oid="F.LABS", on=True
    )
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "rejected")
    review_by_oid(changeset, "SE.BASELINE", study_fixture.dm, "rejected")
    assert list_overlay_cells(changeset) == [(1, 1), (1, 3)]


@pytest.mark.parametrize(
    ("labs", "expected_count"),
    [([make_row_source(1, page=4)], 4), ([make_row_source(1, page=2)], 0), ([], 0)],
)
def test_none_is_drawn_if_a_mark_on_the_page_cannot_be_placed(study_fixture, labs, expected_count):
    assert len(list_overlay_cells(propose_with_table_sources(study_fixture, F_LABS=labs))) == expected_count


def test_the_overview_tints_every_mark_of_the_sample_protocol(study_fixture):
    document = study_fixture.upload_document()
    changeset = study_fixture.run_task(
        "protocol_ingestion", protocol_document_id=document.pk
    ).output_changeset
    page = ReviewPageClient(study_fixture, changeset).open_page(overview=1)
    marks = sum(len(activity.marks) for activity in read(document.path).schedules[0].activities)
    assert parse_html(page).find_class("held")[0].get("d").count("M") == marks > 40
    assert "Every printed mark should be tinted" in get_element_text(page, "citation")
