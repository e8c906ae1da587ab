import pytest

from changesets import services
from metricis.core.errors import ConflictError, InvalidInputError, PermissionDeniedError
from metricis.design.services import submit_version
from tests.study_fixture import build_small_design, build_visit


def get_item(changeset, oid):
    return changeset.items.get(artifact_oid=oid)


def test_apply_writes_the_accepted_items_only(study_fixture):
    changeset = study_fixture.propose_changeset()
    services.review_item(item=get_item(changeset, "SE.WEEK_4"), actor=study_fixture.dm, status="rejected")
    draft = study_fixture.apply_changeset(changeset)
    assert [artifact.oid for artifact in draft.design] == ["SE.BASELINE", "F.VITALS"]
    entry = draft.entries["form_def", "F.VITALS"]
    assert (entry.author, entry.source_item) == ("dm", str(get_item(changeset, "F.VITALS").pk))


def test_apply_names_the_undecided_items(study_fixture):
    with pytest.raises(ConflictError, match=r"undecided: Baseline \(visit\), Week 4"):
        services.apply_changeset(changeset=study_fixture.propose_changeset(), actor=study_fixture.dm)
    assert not study_fixture.study.versions.exists()


def test_apply_works_once(study_fixture):
    changeset = study_fixture.propose_changeset()
    study_fixture.apply_changeset(changeset)
    with pytest.raises(ConflictError, match="already applied"):
        services.apply_changeset(changeset=changeset, actor=study_fixture.dm)


def test_apply_refuses_a_design_that_fails_validation(study_fixture):
    changeset = study_fixture.propose_changeset(
        [*build_small_design(), build_visit("Week 8", 56, "F.MISSING")]
    )
    assert (changeset.status, changeset.validation_status) == ("draft", "failed")
    with pytest.raises(ConflictError, match=r"Validation fails.*F\.MISSING"):
        study_fixture.apply_changeset(changeset)
    assert not study_fixture.study.versions.exists()


def test_apply_refuses_when_the_draft_changed_under_an_item(study_fixture):
    study_fixture.apply_changeset()
    first, second = (study_fixture.propose_changeset([build_visit("Week 4", day)]) for day in (27, 29))
    study_fixture.apply_changeset(first)
    with pytest.raises(ConflictError, match=r"changed under.*Week 4"):
        study_fixture.apply_changeset(second)


def test_a_failed_audit_write_undoes_the_apply(study_fixture, monkeypatch):
    changeset = study_fixture.accept_items(study_fixture.propose_changeset())
    monkeypatch.setattr(services, "log_event", lambda *a, **k: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        services.apply_changeset(changeset=changeset, actor=study_fixture.dm)
    changeset.refresh_from_db()
    assert changeset.is_open and not study_fixture.study.versions.exists()


def test_a_version_with_the_pi_cannot_be_written(study_fixture):
    submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm)
    with pytest.raises(ConflictError, match="in review"):
        study_fixture.apply_changeset(study_fixture.propose_changeset([build_visit("Week 8", 56)]))


def test_a_published_version_is_copied_not_changed(study_fixture):
    first = study_fixture.publish_version()
    second = study_fixture.apply_changeset(study_fixture.propose_changeset([build_visit("Week 4", 29)]))
    first.refresh_from_db()
    key = ("study_event_def", "SE.WEEK_4")
    assert (second.number, first.design.by_key[key].target_day, second.design.by_key[key].target_day) == (
        2,
        28,
        29,
    )
    assert first.entries[key].id == second.entries[key].id


def test_an_edit_replaces_the_state_and_keeps_every_earlier_value(study_fixture):
    item = get_item(study_fixture.propose_changeset(), "SE.WEEK_4")
    for window in (5, 6, None):
        services.review_item(
            item=item, actor=study_fixture.dm, after_state=item.after_state | {"window_after": window}
        )
    history = [
        entry.detail.values["after"]["window_after"]
        for entry in study_fixture.list_audit_entries("ai_item_modified")
    ]
    assert history == [5, 6, None]
    assert item.proposed_state["window_after"] == 3


def test_an_edit_must_fit_the_schema(study_fixture):
    item = get_item(study_fixture.propose_changeset(), "SE.WEEK_4")
    with pytest.raises(InvalidInputError, match="target_day"):
        services.review_item(
            item=item, actor=study_fixture.dm, after_state=item.after_state | {"target_day": "soon"}
        )


def test_a_flagged_item_is_accepted_only_with_a_note(study_fixture):
    item = get_item(study_fixture.propose_changeset(), "SE.WEEK_4")
    services.review_item(item=item, actor=study_fixture.dm, status="needs_input")
    with pytest.raises(InvalidInputError, match="note"):
        services.review_item(item=item, actor=study_fixture.dm, status="accepted")
    services.review_item(
        item=item, actor=study_fixture.dm, status="accepted", reviewer_notes="Checked with the PI."
    )
    assert (
        study_fixture.list_audit_entries("ai_item_accepted")[0].detail.values["reason"]
        == "Checked with the PI."
    )


def test_rejecting_takes_a_reason_and_a_data_manager(study_fixture):
    changeset = study_fixture.propose_changeset()
    with pytest.raises(PermissionDeniedError):
        services.reject_changeset(changeset=changeset, actor=study_fixture.pi, reason="No")
    with pytest.raises(InvalidInputError):
        services.reject_changeset(changeset=changeset, actor=study_fixture.dm, reason=" ")
    assert (
        services.reject_changeset(changeset=changeset, actor=study_fixture.dm, reason="Wrong file").status
        == "rejected"
    )
