import pytest
from django.http import QueryDict

from changesets.design_editor.form_preview import FormPreview
from changesets.design_editor.schedule import build_design_grids, build_timelines
from changesets.services import create_changeset, review_item
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.artifacts.schedule import FormRef
from metricis.design.proposals import Proposal, ProposalSet, SourceCitation
from metricis.design.services import APPROVAL_MEANING
from tests.changesets.page_helpers import parse_html
from tests.metricis.design.sample_design import (
    PRESSURE_RULE,
    VALID_DESIGN,
    VITALS,
    edit_artifact,
    get_artifact,
)
from tests.study_fixture import build_small_design

PAGES = {
    "design_editor:design": "Core battery",
    "design_editor:design-grid": "Remove Vital signs from Week 4",
    "design_editor:design-timeline": "30 days after last dose",
    "design_editor:design-population": "Aged 12 to 65.",
    "design_editor:design-checks": "Informed consent is still a stub",
    "design_editor:design-forms": "Informed consent",
    "design_editor:design-code-lists": "Standing",
    "design_editor:design-edit-checks": "[SYSBP] &gt; [DIABP]",
    "design_editor:versions": "Version 1",
}


@pytest.fixture
def draft(study_fixture):
    return study_fixture.apply_changeset(study_fixture.propose_changeset(VALID_DESIGN))


def test_each_page_is_empty_at_first_and_then_shows_the_design(study_fixture):
    dm = study_fixture.create_client()
    for name in PAGES:
        assert " yet" in dm.get(study_fixture.build_url(name)).text, name
    study_fixture.apply_changeset(study_fixture.propose_changeset(VALID_DESIGN))
    for name, text in PAGES.items():
        assert text in dm.get(study_fixture.build_url(name)).text, name


def test_a_design_with_no_findings_says_so(study_fixture):
    completed = FormDef(
        form_oid="F.IC", name="Informed consent", fields=[FormField(name="GIVEN", label="Given")]
    )
    design = [completed if artifact.oid == completed.oid else artifact for artifact in VALID_DESIGN]
    study_fixture.apply_changeset(study_fixture.propose_changeset(design))
    page = study_fixture.create_client().get(study_fixture.build_url("design_editor:design-checks"))
    assert "passes every design check" in page.text


def test_every_artifact_has_a_page(study_fixture, draft):
    dm = study_fixture.create_client()
    for artifact in VALID_DESIGN:
        assert (
            "Accepted by dm"
            in dm.get(
                study_fixture.build_url("design_editor:artifact", artifact.artifact_type),
                {"oid": artifact.oid},
            ).text
        )
    assert (
        dm.get(study_fixture.build_url("design_editor:artifact", "arm"), {"oid": "F.VS"}).status_code == 404
    )


def test_names_and_oids_stay_text(study_fixture):
    odd = FormDef(form_oid="F a&b/#?", name="<script>x</script>", stub=True)
    version, dm = (
        study_fixture.apply_changeset(study_fixture.propose_changeset([*build_small_design(), odd])),
        study_fixture.create_client(),
    )
    for url in (
        study_fixture.build_url("design_editor:design-forms"),
        study_fixture.build_url("design_editor:design-grid"),
        study_fixture.build_url("design_editor:version", version),
    ):
        page = dm.get(url).text
        assert "<script>x" not in page
        assert "F%20a%26b%2F%23%3F" in page
    dm.post(study_fixture.build_url("design_editor:design-grid"), {"add": "SE.WEEK_4 F%20a%26b%2F%23%3F"})
    assert study_fixture.study.changesets.first().items.get().after.forms[-1].form_oid == odd.oid


def test_forms_are_found_by_field(study_fixture, draft):
    rows = (
        study_fixture.create_client()
        .get(study_fixture.build_url("design_editor:design-forms"), {"q": "systolic"})
        .context["rows"]
    )
    assert rows == [(VITALS, 6, 1)]


def test_grid_edits_become_one_changeset(study_fixture, draft):
    cells = {"add": ["SE.W4 F.IC", "SE.D8 F.VS"], "remove": ["SE.W4 F.VS", "SE.W12 F.VS"], "reason": "Memo 3"}
    response = study_fixture.create_client().post(study_fixture.build_url("design_editor:design-grid"), cells)
    changeset = study_fixture.study.changesets.first()
    assert response.url == changeset.get_absolute_url()
    assert {i.artifact_oid: [r.form_oid for r in i.after.forms] for i in changeset.items.all()} == {
        "SE.W4": ["F.IC"],
        "SE.W12": [],
    }
    assert changeset.summary == "Memo 3"
    assert study_fixture.study.versions.get().design.by_key == VALID_DESIGN.by_key


@pytest.mark.parametrize(
    ("cells", "status"), [({}, 400), ({"add": "x"}, 400), ({"add": "SE.GONE F.VS"}, 409)]
)
def test_a_bad_grid_edit_is_refused(study_fixture, draft, cells, status):
    assert (
        study_fixture.create_client()
        .post(study_fixture.build_url("design_editor:design-grid"), cells)
        .status_code
        == status
    )


def test_why_is_this_here(study_fixture):
    document = study_fixture.upload_document()
    source = SourceCitation(document_id=str(document.pk), page=1, quote="V4 | Week 4", bbox=(10, 10, 50, 50))
    proposals = [
        Proposal(artifact, "A column of the schedule.", sources=[source]) for artifact in build_small_design()
    ]
    changeset = create_changeset(
        study=study_fixture.study, actor=study_fixture.dm, title="Read", proposed=ProposalSet(proposals, "")
    )
    item = changeset.items.get(artifact_oid="SE.WEEK_4")
    review_item(item=item, actor=study_fixture.dm, after_state=item.after_state | {"window_after": 5})
    first = study_fixture.publish_version(study_fixture.apply_changeset(changeset))
    second = study_fixture.apply_changeset(
        study_fixture.propose_changeset([item.after.model_copy(update={"name": "Month 1"})])
    )

    url, query = study_fixture.build_url("design_editor:artifact", "study_event_def"), {"oid": "SE.WEEK_4"}
    page = study_fixture.create_client("pi").get(url, query).text
    for text in (
        "protocol.pdf, page 1",
        "V4 | Week 4",
        "Corrected and accepted by dm",
        APPROVAL_MEANING,
        "Not signed",
    ):
        assert text in page
    page = study_fixture.create_client("crc").get(url, query).text
    assert APPROVAL_MEANING in page
    assert not any(text in page for text in ("V4 | Week 4", "A column of", "Month 1"))

    query["artifact_type"] = "study_event_def"
    later, earlier = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("design_editor:api-version-provenance", second), query)
        .json()["history"]
    )
    assert (later["origin"], later["changes"][0]["after"], later["signatures"]) == ("person", "Month 1", [])
    assert [(c["before"], c["after"]) for c in earlier["corrections"]] == [("3", "5")]
    assert (earlier["source_references"][0]["page"], earlier["signatures"][0]["username"]) == (1, "pi")
    assert (
        len(
            study_fixture.create_api_client()
            .get(study_fixture.build_url("design_editor:api-version-provenance", first), query)
            .json()["history"]
        )
        == 1
    )


def test_a_printed_grid_is_cut_into_pages_and_loses_no_mark():
    pieces = build_design_grids(VALID_DESIGN, max_columns=4)
    assert [len(grid.columns) for grid in pieces] == [4, 2]
    assert sum(bool(use) for grid in pieces for row in grid.rows for _, use in row.cells) == 7 + 2


def test_the_timeline_is_to_scale():
    (timeline,) = build_timelines(edit_artifact("SE.W4", repeat_every_days=28))
    bars, ticks = {bar.column.visit.oid: bar for bar in timeline.bars}, dict(timeline.ticks)
    assert (bars["SE.BASE"].at, bars["SE.W4"].at, bars["SE.FU"].at) == (ticks[0], ticks[28], None)
    assert bars["SE.W4"].repeats == [ticks[56], ticks[84]]
    assert bars["SE.W12"].width == pytest.approx(ticks[14] - ticks[0], abs=0.02)


def build_preview(answers, form=VITALS, finished=False):
    preview = FormPreview(form, [PRESSURE_RULE], QueryDict(answers), finished)
    return preview, {question.field.name: question for question in preview.questions}


def test_the_preview_branches_and_runs_edit_checks():
    preview, questions = build_preview("")
    assert (questions["POSOTH"].shown, preview.broken) == (False, [])
    preview, questions = build_preview("q1=80&q2=90&q3=9")
    assert (questions["POSOTH"].shown, preview.broken) == (True, [PRESSURE_RULE])


def test_the_preview_checks_ranges_and_required_answers():
    preview, questions = build_preview("q1=300", finished=True)
    assert "250" in questions["SYSBP"].errors[0]
    assert questions["VSDAT"].errors and not preview.passes
    assert build_preview("q0=2027-03-01&q1=120&q2=80", finished=True)[0].passes


def test_the_preview_calculates_and_asks_for_values_of_other_forms():
    fields = [
        *VITALS.fields,
        FormField(name="PP", data_type="calculated", calculation="[SYSBP] - [DIABP]"),
        FormField(name="PREG", show_if="[SEX] = 'F'"),
    ]
    _, questions = build_preview("q1=120&q2=80", get_artifact("F.VS", edit_artifact("F.VS", fields=fields)))
    assert (questions["PP"].value, questions["PREG"].shown) == ("40", False)
    assert questions["SEX"].field.section == "Values from other forms and visits"


def test_names_and_conditions_stay_text_in_the_grids(study_fixture):
    odd = 'Temp <38 & "well"'
    ref = FormRef(form_oid="F.VITALS", mandatory=False, condition=odd)
    baseline, week, vitals = build_small_design()
    named = [one.model_copy(update={"name": odd}) for one in (week, vitals)]
    study_fixture.apply_changeset(
        study_fixture.propose_changeset([baseline.model_copy(update={"forms": [ref]}), *named])
    )
    assert parse_html(
        study_fixture.create_client().get(study_fixture.build_url("design_editor:design"))
    ).xpath("//tbody//td/@title") == [odd]
    boxes = parse_html(
        study_fixture.create_client().get(study_fixture.build_url("design_editor:design-grid"))
    ).xpath("//td/input/@aria-label")
    assert boxes == [f"Remove {odd} from Baseline", f"Remove {odd} from {odd}"]


def test_edit_checks_are_paginated(study_fixture, monkeypatch):
    monkeypatch.setattr("changesets.design_editor.views.EDIT_CHECKS_PER_PAGE", 2)
    rules = [
        Rule(
            rule_oid=f"R.{limit}", name=f"Under {limit}", form_oid="F.VITALS", expression=f"[PULSE] < {limit}"
        )
        for limit in (200, 210, 220)
    ]
    study_fixture.apply_changeset(study_fixture.propose_changeset([*build_small_design(), *rules]))
    client, url = study_fixture.create_client(), study_fixture.build_url("design_editor:design-edit-checks")
    first_page, second_page = (client.get(url, {"page": number}).text for number in (1, 2))
    assert [rule.name in first_page for rule in rules] == [True, True, False]
    assert [rule.name in second_page for rule in rules] == [False, False, True]
    assert "?page=2" in first_page
