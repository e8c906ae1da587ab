from changesets.manual_edits import ManualEdit, save_manual_edits
from changesets.summary import ReviewSummary
from tests.changesets.factories import get_item, review_by_oid


def test_a_second_reading_does_not_undo_corrections_among_the_confident_items(study_fixture):
    inputs = {"protocol_document_id": study_fixture.upload_document().pk}
    first = study_fixture.run_task("protocol_ingestion", **inputs).output_changeset
    review_by_oid(first, "SE.WEEK_4", study_fixture.dm, "accepted", window_after=5)
    review_by_oid(first, "F.MMSE", study_fixture.dm, "rejected")
    design = study_fixture.apply_changeset(first).design
    criterion = next(one for one in design if one.artifact_type == "eligibility_criterion")
    reworded = ManualEdit(
        *criterion.key, criterion.dump_state() | {"text": f"{criterion.text} Ask the monitor."}
    )
    save_manual_edits(study=study_fixture.study, actor=study_fixture.dm, edits=[reworded], apply=True)

    second = study_fixture.run_task("protocol_ingestion", **inputs).output_changeset
    assert "undo what a person chose for its days late allowed" in get_item(second, "SE.WEEK_4").rationale
    assert "chose for its text" in get_item(second, criterion.oid).rationale
    assert "left this out" in get_item(second, "F.MMSE").rationale
    assert ReviewSummary(second).confident == []


def test_what_no_person_chose_stays_confident(study_fixture):
    inputs = {"protocol_document_id": study_fixture.upload_document().pk}
    study_fixture.apply_changeset(
        study_fixture.run_task("protocol_ingestion", "no forms", **inputs).output_changeset
    )
    second = study_fixture.run_task("protocol_ingestion", **inputs).output_changeset
    assert {"SE.WEEK_4", "F.MMSE"} <= {one.artifact_oid for one in ReviewSummary(second).confident}
