from datetime import date

from metricis.participants.impact_loader import compute_impact
from metricis.participants.models import AdverseEvent, Exposure, Medication, Visit
from metricis.studies.access import get_study_access
from tests.metricis.participants.pilot import load_pilot, load_pilot_uploads
from tests.shared import PILOT, needs_corpus, needs_standards
from tests.study_fixture import build_visit


@needs_corpus
@needs_standards
def test_the_pilot_imports_into_the_design_read_from_its_protocol(study_fixture):
    run = study_fixture.run_task(
        "protocol_ingestion", protocol_document_id=study_fixture.upload_document(PILOT.read_bytes()).pk
    )
    design = study_fixture.publish_version(study_fixture.apply_changeset(run.output_changeset)).design
    answer = (
        study_fixture.create_api_client()
        .post(
            study_fixture.build_url("participants:api-import"),
            {"files": load_pilot_uploads()},
            format="multipart",
        )
        .json()
    )
    assert answer["errors"] == []
    rows = {table["domain"]: table["rows"] for table in answer["tables"]}
    assert rows == {"DM": 306, "SV": 3559, "DS": 596, "AE": 1191, "EX": 591, "MH": 1818, "CM": 7510}
    assert (study_fixture.study.participants.count(), Visit.objects.count()) == (306, 3559)
    matched = {row["name"]: row["number"] for row in answer["visit_mapping"] if row["event_oid"]}
    assert list(matched.values()) == ["1", "2", "3", "4", "5", "7", "8", "9", "10", "11", "12", "13", "201"]

    statuses = list(study_fixture.study.participants.values_list("status", flat=True))
    assert [statuses.count(s) for s in ("completed", "withdrawn", "screen_failed")] == [110, 144, 52]
    assert AdverseEvent.objects.filter(start_date=None).count() == 26
    assert Medication.objects.filter(drug_class="").count() == 6085
    assert Exposure.objects.filter(dose=0).count() == 226

    for window in (None, 3):
        amended = design.with_changes([build_visit("Week 10", 70, window_before=window, window_after=window)])
        totals = compute_impact(
            get_study_access(study_fixture.study.pk, study_fixture.dm), amended, as_of=date(2013, 7, 1)
        ).totals
        assert [totals[k] for k in ("started", "on_study", "added", "not_applicable")] == [131, 44, 20, 24]

    again = load_pilot(study_fixture).report
    assert {(table["new"], table["changed"], table["not_in_file"]) for table in again["tables"]} == {
        (0, 0, 0)
    }
    assert (Medication.objects.count(), Exposure.objects.count()) == (7510, 591)
    assert not study_fixture.list_audit_entries("participant_update")
