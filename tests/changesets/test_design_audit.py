"""Every path that changes a design leaves its fields, values and reason in the audit trail."""

import pytest

from changesets import services
from changesets.design_editor.comparison import VersionComparison, check_version
from changesets.manual_edits import ManualEdit, save_manual_edits, toggle_form
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.models import get_working_design
from metricis.design.proposals import Proposal, ProposalSet, SourceCitation
from metricis.studies.access import get_study_access
from tests.study_fixture import build_small_design, build_visit

WEEK_4 = ("study_event_def", "SE.WEEK_4")
FORMS = [FormDef(form_oid=f"F.{name}", name=f"Form {name}") for name in "ABCD"]
CRITERIA = [
    EligibilityCriterion(criterion_oid=f"IE.{n}", name=f"Inclusion {n}", kind="inclusion", text=f"Text {n}")
    for n in (1, 2, 3)
]


@pytest.fixture
def study(study_fixture):
    study_fixture.apply_changeset(study_fixture.propose_changeset([*FORMS, *build_small_design(), *CRITERIA]))
    return study_fixture


def list_entries(study, **query):
    response = study.create_api_client("monitor").get(study.build_url("studies:api-audit"), query)
    return response.json()["results"][::-1]


def describe_last_change(study, oid):
    entry = [e for e in list_entries(study, object=oid) if e["action"].startswith("design_")][-1]
    return entry["action"], entry["before"], entry["after"], entry["reason"]


def edit_artifact(study, key, reason="", apply=True, changeset=None, **changes):
    state = get_working_design(study.study).by_key[key].dump_state() | changes if changes else None
    edits = [ManualEdit(*key, state, rationale=reason)]
    return save_manual_edits(study=study.study, actor=study.dm, edits=edits, apply=apply, changeset=changeset)


def revert_changeset(study, changeset, reason=""):
    inverse = services.revert_changeset(changeset=changeset, actor=study.dm, reason=reason)
    study.apply_changeset(inverse)
    return inverse


def apply_newest_changeset(study):
    changeset = study.study.changesets.first()
    for item in changeset.items.all():
        services.review_item(item=item, actor=study.dm, status="accepted")
    services.apply_changeset(changeset=changeset, actor=study.dm)


def test_every_kind_of_design_change_is_in_the_trail_with_its_values_and_reason(study):
    browser, api = study.create_client(), study.create_api_client()

    edit = edit_artifact(study, WEEK_4, "Protocol 6.2", window_after=5)
    change = {"window_after": 3}, {"window_after": 5}, "Protocol 6.2"
    assert describe_last_change(study, "SE.WEEK_4") == ("design_change", *change)
    proposal = list_entries(study, action="ai_item_added")[-1]
    assert (proposal["before"], proposal["after"], proposal["reason"]) == change

    browser.post(study.build_url("changesets:changeset-revert", edit), {"reason": "Wrong section"})
    apply_newest_changeset(study)
    assert describe_last_change(study, "SE.WEEK_4") == (
        "design_change",
        change[1],
        change[0],
        "Wrong section",
    )

    browser.post(study.build_url("design_editor:design-grid"), {"add": "SE.WEEK_4 F.A", "reason": "Table 1"})
    apply_newest_changeset(study)
    assert describe_last_change(study, "SE.WEEK_4") == (
        "design_change",
        None,
        {"forms.F.A": "Form A"},
        "Table 1",
    )

    browser.post(
        study.build_url("changesets:artifact-remove", "form_def") + "?oid=F.A", {"_why": "Duplicate"}
    )
    removed = {"name": "Form A", "form_oid": "F.A"}
    assert describe_last_change(study, "F.A") == ("design_remove", removed, None, "Duplicate")
    assert describe_last_change(study, "SE.WEEK_4") == (
        "design_change",
        {"forms.F.A": "Form A"},
        None,
        "Duplicate",
    )

    item = {"artifact_type": "arm", "after_state": {"name": "Placebo"}, "rationale": "Section 4"}
    body = {"title": "Arms", "items": [item], "apply": True}
    assert api.post(study.build_url("changesets:api-changesets"), body).status_code == 201
    action, before, after, reason = describe_last_change(study, "placeb")
    assert (action, before, after["name"], reason) == ("design_add", None, "Placebo", "Section 4")

    proposed = study.propose_changeset([build_visit("Week 4", 29, window_before=3, window_after=3)])
    toggle_form(changeset=proposed, actor=study.dm, event_oid="SE.WEEK_4", form_oid="F.B")
    study.apply_changeset(proposed)
    assert describe_last_change(study, "SE.WEEK_4")[1:] == (
        {"target_day": 28},
        {"target_day": 29, "forms.F.B": "Form B"},
        "By hand. As proposed.",
    )

    [field] = get_working_design(study.study).get(FormDef, "F.VITALS").dump_state()["fields"]
    key = ("form_def", "F.VITALS")
    deferred = edit_artifact(study, key, "First", apply=False, name="Vitals")
    edit_artifact(study, key, "Second", changeset=deferred, name="Vitals", fields=[field | {"unit": "bpm"}])
    assert describe_last_change(study, "F.VITALS")[1:] == (
        {"name": "Vital signs", "fields.PULSE.unit": ""},
        {"name": "Vitals", "fields.PULSE.unit": "bpm"},
        "First Second",
    )
    page = study.create_client("monitor").get(study.build_url("studies:audit"), {"action": "design_change"})
    assert ("Fields › PULSE › Unit", "", "bpm") in page.context["rows"][0]["changes"]


def test_an_objects_history_spans_its_changesets_and_names(study):
    edit_artifact(study, WEEK_4, name="Month 1")
    edit_artifact(study, WEEK_4)
    by_oid = list_entries(study, object="se.week_4")
    changes = [entry["action"] for entry in by_oid if entry["action"].startswith("design_")]
    assert changes == ["design_add", "design_change", "design_remove"]
    for entry in by_oid:
        assert list_entries(study, object=entry["object_id"]) == by_oid


def test_reverting_removals_in_any_order_restores_the_original_order(study):
    original = list(get_working_design(study.study))
    removals = [
        edit_artifact(study, artifact.key) for artifact in (FORMS[1], FORMS[2], FORMS[0], CRITERIA[0])
    ]
    for removal in removals:
        revert_changeset(study, removal)
    assert list(get_working_design(study.study)) == original


def test_a_reverted_changeset_offers_no_second_revert(study):
    edit = edit_artifact(study, WEEK_4, window_after=5)
    assert "revert-dialog" in study.create_client().get(edit.get_absolute_url()).text
    inverse = revert_changeset(study, edit)
    assert "revert-dialog" not in study.create_client().get(edit.get_absolute_url()).text
    with pytest.raises(ConflictError, match="already reverted"):
        revert_changeset(study, edit)
    revert_changeset(study, inverse)
    assert get_working_design(study.study).by_key[WEEK_4].window_after == 5


def test_a_comparison_reports_a_changed_order(study):
    study.publish_version(study.study.versions.last())
    edit_artifact(study, FORMS[0].key)
    draft = study.apply_changeset(study.propose_changeset([FORMS[0]]))
    comparison = VersionComparison.from_version_ids(get_study_access(study.study.pk, study.dm), draft.pk)
    assert comparison.explanation.summary == "The order differs: Form A moved."
    diff = study.create_api_client().get(study.build_url("design_editor:api-version-diff", draft)).json()
    assert [(m["artifact_oid"], m["old_position"], m["new_position"]) for m in diff["moves"]] == [
        ("F.A", 1, 5)
    ]


def test_a_manual_edit_keeps_the_warning_that_a_visit_disagrees_with_its_source(study):
    proposal = Proposal(build_visit("Follow-up", 70), "", sources=[SourceCitation(quote="Day 57")])
    study.apply_changeset(
        services.create_changeset(
            study=study.study, actor=study.dm, title="x", proposed=ProposalSet([proposal], "")
        )
    )
    edit = edit_artifact(study, proposal.artifact.key, name="Safety follow-up")
    assert "source_day" in {result["code"] for result in edit.validation_results}
    assert "source_day" in {finding.code for finding in check_version(study.study.versions.last())}
    edit_artifact(study, proposal.artifact.key, target_day=56)
    assert "source_day" not in {finding.code for finding in check_version(study.study.versions.last())}


def test_an_invalid_rejection_keeps_what_was_typed(study):
    changeset, reason = study.propose_changeset([build_visit("Week 8", 56)]), "Too long. " * 300
    page = study.create_client().post(
        study.build_url("changesets:changeset-reject", changeset), {"reason": reason}
    )
    assert page.status_code == 400 and reason in page.text and "at most 2000 characters" in page.text


def test_redaction_masks_a_name_in_a_field_path(study):
    edit_artifact(study, ("form_def", "F.A"), fields=[{"name": "SMITH", "label": "Initials"}])
    [entry] = study.list_audit_entries("design_change")
    url = study.build_url("studies:api-audit-redact", entry.sequence)
    assert study.create_api_client().post(url, {"text": "smith", "reason": "A name"}).status_code == 200
    assert "SMITH" not in study.list_audit_entries("design_change")[0].detail.body


def test_an_entry_in_the_format_of_the_first_release_shows_its_changed_fields(study):
    before, after = ({"name": "Vitals", "fields": [{"name": "PULSE", "unit": unit}]} for unit in ("", "bpm"))
    log_event(study.study.pk, study.dm, "ai_item_added", after={"before_state": before, "after_state": after})
    page = study.create_client("monitor").get(study.build_url("studies:audit"))
    assert page.context["rows"][0]["changes"] == [("fields 1 › unit", "", "bpm")]
