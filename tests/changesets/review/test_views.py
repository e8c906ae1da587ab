from django.db import connection
from django.test.utils import CaptureQueriesContext

from metricis.design.proposals import RiskFlag, SourceCitation
from tests.changesets.factories import (
    get_item,
    list_visit_form_oids,
    make_form,
    make_linked_design,
    make_question,
    propose_changeset,
    review_by_oid,
)
from tests.changesets.page_helpers import (
    ReviewPageClient,
    extract_editor_values,
    get_element_text,
    parse_html,
)
from tests.metricis.design.sample_design import VALID_DESIGN
from tests.study_fixture import build_visit


def test_review_goes_through_questions_then_doubts_and_ends_on_the_version(study_fixture):
    asking = {"questions": [make_question("window", {}, {"window_after": 7})]}
    changeset = propose_changeset(study_fixture, SE_WEEK_4=asking, F_LABS={"confidence": 0.6})
    dm = ReviewPageClient(study_fixture, changeset)
    assert get_element_text(dm.page, "card-title") == "Question 1 of 1"
    assert (
        get_element_text(dm.page, "standing")
        == "Before you can apply: 1 question to answer, 6 items to decide."
    )
    assert get_element_text(dm.post_action("answer", number=1, option=1), "card-title") == "Labs"
    assert "No questions to answer" in get_element_text(
        dm.post_action("decide", item=get_item(changeset, "F.LABS").pk, status="accepted"), "card"
    )
    assert "Ready to apply" in get_element_text(dm.post_action("accept-confident"), "standing")
    applied = dm.browser.post(study_fixture.build_url("changesets:changeset-apply", changeset), dm.seen)
    assert applied.url == study_fixture.study.versions.get().get_absolute_url()


def test_a_decision_sends_only_what_changed(study_fixture):
    changeset = propose_changeset(study_fixture)
    dm, baseline = ReviewPageClient(study_fixture, changeset), get_item(changeset, "SE.BASELINE")
    ids = parse_html(dm.post_action("decide", item=baseline.pk, status="accepted")).xpath(
        "//*[@hx-swap-oob]/@id"
    )
    assert ids == ["bar", "needs", "card", "citation", f"line-{baseline.pk}", "said"]


def test_another_citation_leaves_the_card_alone(study_fixture):
    changeset = propose_changeset(
        study_fixture, F_ECG={"sources": [SourceCitation(quote="A row"), SourceCitation(quote="A footnote")]}
    )
    shown = ReviewPageClient(study_fixture, changeset).open_page(item=get_item(changeset, "F.ECG").pk, cite=2)
    assert parse_html(shown).xpath("//*[@hx-swap-oob]/@id") == ["citation"]
    assert "A footnote" in get_element_text(shown, "citation")


def test_queries_do_not_grow_with_items(study_fixture):
    counts = []
    for size in (2, 30):
        changeset = propose_changeset(
            study_fixture,
            [*make_linked_design(), *(build_visit(f"Day {n}", n) for n in range(50, 50 + size))],
        )
        with CaptureQueriesContext(connection) as queries:
            dm = ReviewPageClient(study_fixture, changeset)
            dm.post_action("decide", item=get_item(changeset, "F.VITALS").pk, status="rejected")
            dm.post_action("undo")
            dm.post_action("accept-confident")
        counts.append(len([query for query in queries if "session" not in query["sql"]]))
    assert counts[0] == counts[1]


def test_a_decision_on_an_item_that_moved_shows_it_as_it_is(study_fixture, second_data_manager):
    changeset = propose_changeset(study_fixture)
    dm = ReviewPageClient(study_fixture, changeset)
    changed = review_by_oid(changeset, "SE.WEEK_4", second_data_manager, window_after=5)
    refused = dm.post_action("decide", item=changed.pk, status="accepted")
    assert refused.status_code == 409 and parse_html(refused).xpath("//ins/text()") == ["5"]
    assert dm.post_action("decide", item=changed.pk, status="accepted").status_code == 200


def test_an_item_is_edited_beside_its_proposal(study_fixture):
    changeset = propose_changeset(study_fixture)
    dm = ReviewPageClient(study_fixture, changeset)
    values = extract_editor_values(dm.open_page(item=get_item(changeset, "SE.WEEK_4").pk, edit=1))
    dm.post_action("save", **values | {"a.window_after": "5", "_then": "accept"})
    week_4 = get_item(changeset, "SE.WEEK_4")
    assert (week_4.after.window_after, week_4.status) == (5, "accepted")
    row = parse_html(dm.open_page(item=week_4.pk, edit=1)).xpath("//*[label='Days late allowed']")[0]
    assert row.xpath(".//input/@value | span/text()") == ["5", "3"]


def test_a_cell_comes_back_with_its_place_and_each_schedule_has_a_grid(study_fixture):
    changeset = propose_changeset(
        study_fixture, [*make_linked_design(), build_visit("Extension", 100, schedule="Extension")]
    )
    dm, cell = ReviewPageClient(study_fixture, changeset), {"event_oid": "SE.BASELINE", "form_oid": "F.ECG"}
    assert [len(grid.xpath("tbody/tr")) for grid in parse_html(dm.page).xpath("//table[@role='grid']")] == [
        3,
        1,
    ]
    assert len(parse_html(dm.post_action("toggle", on=False, **cell)).find_class("removed")) == 1
    dm.post_action("toggle", on=True, **cell)
    assert list_visit_form_oids(changeset, "SE.BASELINE") == ["F.VITALS", "F.ECG", "F.LABS"]


def test_a_draft_that_moved_shows_three_ways(study_fixture):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    changeset = propose_changeset(study_fixture, [make_form("F.ECG", "Mine")])
    study_fixture.apply_changeset(propose_changeset(study_fixture, [make_form("F.ECG", "Theirs")]))
    dm = ReviewPageClient(study_fixture, changeset)
    assert parse_html(dm.page).xpath("//form//tbody/tr/*/text()") == ["Name", "ECG", "Mine", "Theirs"]
    assert "draft has changed" not in get_element_text(
        dm.post_action("merge", item=changeset.items.get().pk, keep="proposed"), "standing"
    )


def test_every_type_has_a_card_and_the_pi_gets_no_controls(study_fixture):
    risk = RiskFlag(code="scan", message="Page 3 is a <scan>.", severity="high")
    changeset = propose_changeset(study_fixture, list(VALID_DESIGN), [risk])
    pi = ReviewPageClient(study_fixture, changeset, "pi")
    assert risk.message in get_element_text(pi.page, "card") and not parse_html(pi.page).xpath(
        "//*[@hx-post]"
    )
    for one in {one.artifact_type: one for one in changeset.items.all()}.values():
        card = pi.open_page(item=one.pk, edit=1)
        assert get_element_text(card, "card-title") == one.name
        assert [form.action for form in parse_html(card).forms] == [
            study_fixture.build_url("comments:threads")
        ]


def test_an_applied_changeset_is_listed_and_can_be_reverted(study_fixture):
    changeset = propose_changeset(study_fixture)
    study_fixture.apply_changeset(changeset)
    browser = study_fixture.create_client()
    assert "6 of 6" in get_element_text(browser.get(study_fixture.build_url("changesets:changesets")), "main")
    assert "Applied to version 1 by dm" in get_element_text(browser.get(changeset.get_absolute_url()), "bar")
    assert "−6 removed" in get_element_text(
        browser.post(study_fixture.build_url("changesets:changeset-revert", changeset), follow=True), "bar"
    )


def test_the_list_puts_grave_risks_first_and_notes_last_and_says_why_an_item_needs_a_look(study_fixture):
    flags = [RiskFlag(code="x", message=level, severity=level) for level in ("info", "warning", "high")]
    design = [*make_linked_design(), build_visit("Week 8", 70, "F.ECG")]
    page = parse_html(ReviewPageClient(study_fixture, propose_changeset(study_fixture, design, flags)).page)
    assert page.xpath("//*[@id='needs']/a/b/text()") == ["Overview", "high", "warning", "Week 8", "info"]
    assert "70" in page.xpath("//*[@id='needs']/a/small/text()")[0]


def test_a_changeset_with_nothing_to_change_closes_in_one_click(study_fixture):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    changeset = propose_changeset(study_fixture)
    dm = ReviewPageClient(study_fixture, changeset)
    button = parse_html(dm.page).get_element_by_id("close")
    dm.browser.post(button.getparent().action, {button.get("name"): button.get("value")})
    changeset.refresh_from_db()
    assert changeset.status == "rejected"
