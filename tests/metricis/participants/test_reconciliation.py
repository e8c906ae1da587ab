"""An import as a three-way merge: corrections, conflicts, missing rows, blinded files and undo."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings as django_settings
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from metricis.core.errors import ConflictError
from metricis.participants.importing import services, uploads
from metricis.participants.importing.decisions import decide_changes
from metricis.participants.models import AdverseEvent, DataImport, Exposure, ImportChange, Participant
from metricis.participants.sdtm import files
from metricis.participants.services.clinical import (
    record_adverse_event,
    record_screening_value,
    update_adverse_event,
)
from metricis.participants.services.participants import end_participation, update_participant
from metricis.participants.services.striking import strike_out_record
from metricis.participants.services.visits import correct_visit
from metricis.participants.tables import MODELS
from tests.metricis.participants.helpers import get_relative_date, import_tables, make_csv_uploads
from tests.study_fixture import run_jobs

START = get_relative_date(-30)
DM = f"USUBJID,SITEID,RFSTDTC,RFICDTC,AGE\nA-1,101,{START},{START},60\nA-2,101,{START},{START},70"
AE = "USUBJID,AESEQ,AETERM,AESTDTC,AETOXGR,AESDTH,AEACN\n"
DS = "USUBJID,DSTERM,DSCAT,DSSTDTC\n"
WITHDRAWAL = f"A-1,WITHDRAWAL BY SUBJECT,DISPOSITION EVENT,{get_relative_date(-1)}"


@pytest.fixture(autouse=True)
def read_in_process(monkeypatch):
    monkeypatch.setattr(
        uploads, "read_files", lambda paths: [t for path in paths for t in files.read_file(*path)]
    )


def list_open_changes(**filters):
    return list(ImportChange.objects.filter(state="open", **filters))


def decide_open_changes(study_fixture, accept, **filters):
    if change_ids := [change.pk for change in list_open_changes(**filters)]:
        decide_changes(
            study=study_fixture.study,
            actor=study_fixture.dm,
            change_ids=change_ids,
            accept=accept,
            reason="Checked.",
        )


def undo_latest_import(study_fixture):
    upload = DataImport.objects.filter(undone_at=None).latest("imported_at")
    services.undo_import(
        upload=upload, actor=study_fixture.dm, reason="Wrong file.", confirm_less_serious=True
    )


def correct_event(study_fixture, **values):
    update_adverse_event(
        event=AdverseEvent.objects.get(), actor=study_fixture.dm, reason="From the site.", **values
    )


def test_the_same_file_again_keeps_a_death_that_was_entered_by_hand(study_fixture):
    tables = {"dm": DM, "ae": AE + "A-1,1,Stroke,2025-01-02,3,N,"}
    import_tables(study_fixture, **tables)
    correct_event(study_fixture, death=True, grade=5, term="Fatal stroke", start="2025-01-03")
    end_participation(participant=Participant.objects.first(), actor=study_fixture.dm, died=True)
    import_tables(study_fixture, **tables)
    assert AdverseEvent.objects.values_list("term", "death", "grade").get() == ("Fatal stroke", True, 5)
    assert Participant.objects.first().died and not DataImport.objects.first().changes.exists()


@pytest.mark.parametrize(("accept", "expected"), [(True, "INTERRUPTED"), (False, "REDUCED")])
def test_a_conflict_waits_for_a_decision_and_is_not_asked_twice(study_fixture, accept, expected):
    import_tables(study_fixture, dm=DM, ae=AE + "A-1,1,Rash,2025-01-02,1,N,NONE")
    correct_event(study_fixture, action_taken="REDUCED")
    changed = AE + "A-1,1,Rash,2025-01-02,2,N,INTERRUPTED"
    import_tables(study_fixture, ae=changed), import_tables(study_fixture, ae=changed)
    (conflict,) = list_open_changes()
    assert conflict.differences == [{"field": "action_taken", "stored": "REDUCED", "file": "INTERRUPTED"}]
    assert AdverseEvent.objects.values_list("grade", "action_taken").get() == (2, "REDUCED")
    decide_open_changes(study_fixture, accept)
    import_tables(study_fixture, ae=changed)
    assert (AdverseEvent.objects.get().action_taken, list_open_changes()) == (expected, [])
    assert len(study_fixture.list_audit_entries("import_decide")) == 1


def test_in_a_conflict_the_more_serious_value_applies_until_it_is_decided(study_fixture):
    import_tables(study_fixture, dm=DM)
    values = {"term": "stroke", "start": "2025-01-02", "death": False}
    record_adverse_event(participant=Participant.objects.first(), actor=study_fixture.dm, **values)
    for _ in range(2):
        import_tables(study_fixture, ae=AE + "A-1,1,STROKE,2025-01-02,,Y,")
    assert AdverseEvent.objects.get().death and [c.action for c in list_open_changes()] == ["conflict"]
    decide_open_changes(study_fixture, False)
    assert AdverseEvent.objects.get().death is False


def test_a_less_serious_value_is_named_on_the_preview_and_confirmed_on_the_page(study_fixture):
    import_tables(study_fixture, dm=DM, ae=AE + "A-1,1,Stroke,2025-01-02,5,Y,")
    client, uploaded = study_fixture.create_client(), make_csv_uploads(ae=AE + "A-1,1,Stroke,2025-01-02,3,N,")
    upload = services.preview_import(study=study_fixture.study, actor=study_fixture.dm, files=uploaded)
    page = client.get(upload.get_absolute_url()).text
    assert "1 record that the file makes less serious" in page and "Death:</span> yes → <strong>no" in page
    services.confirm_import(upload=upload, actor=study_fixture.dm)
    assert AdverseEvent.objects.get().death
    url, selection = study_fixture.build_url("participants:import-decisions"), [list_open_changes()[0].pk]
    assert client.post(url, {"changes": selection, "decision": "accept"}).status_code == 400
    client.post(url, {"changes": selection, "decision": "accept", "reason": "The site withdrew the report."})
    assert AdverseEvent.objects.values_list("grade", "death").get() == (3, False)


def test_every_missing_row_is_counted_and_the_routine_ones_are_struck_out_together(study_fixture):
    rows = ["A-1,1,Rash,,1,N,", "A-1,2,Cough,,1,N,", "A-2,1,Fall,,1,N,", "A-2,2,Stroke,,5,Y,"]
    import_tables(study_fixture, dm=DM, ae=AE + "\n".join(rows))
    record_adverse_event(participant=Participant.objects.first(), actor=study_fixture.dm, term="By hand")
    report = import_tables(study_fixture, dm=DM.rpartition("\n")[0], ae=AE + rows[0])
    assert [table["not_in_file"] for table in report["tables"]] == [1, 3]
    decision = {"decision": "strike_missing", "reason": "Deleted in the EDC."}
    study_fixture.create_client().post(study_fixture.build_url("participants:import-decisions"), decision)
    assert set(AdverseEvent.objects.values_list("term", flat=True)) == {"Rash", "Stroke", "By hand"}
    decide_open_changes(study_fixture, True)
    assert (Participant.objects.count(), AdverseEvent.objects.count()) == (1, 2)
    undo_latest_import(study_fixture)
    assert (Participant.objects.count(), AdverseEvent.objects.count()) == (2, 5)


@pytest.mark.parametrize("has_dm", [True, False])
def test_a_withdrawal_that_the_edc_takes_back_is_taken_back(trial, study_fixture, has_dm):
    import_tables(study_fixture, dm=DM)
    import_tables(study_fixture, ds=DS + WITHDRAWAL)
    import_tables(study_fixture, ds=DS, **({"dm": DM} if has_dm else {}))
    if not has_dm:
        decide_open_changes(study_fixture, True)
    import_tables(study_fixture, dm=DM)
    participant = Participant.objects.first()
    assert (participant.status, participant.end_date, participant.end_reason) == ("on_study", None, "")
    assert "WEEK_8 A queued v1" in trial.describe_queue(participant)


def test_an_unreadable_row_takes_no_withdrawal_back(study_fixture):
    import_tables(study_fixture, dm=DM, ds=DS + WITHDRAWAL)
    import_tables(study_fixture, dm=DM, ds=DS + WITHDRAWAL + "x")
    assert Participant.objects.first().status == "withdrawn" and list_open_changes()[0].note


def test_a_struck_out_row_stays_out_until_the_edc_changes_it(study_fixture):
    tables = {"dm": DM, "ae": AE + "A-1,1,Rash,2025-01-02,1,N,"}
    import_tables(study_fixture, **tables)
    for row in (AdverseEvent.objects.get(), Participant.objects.last()):
        strike_out_record(row=row, actor=study_fixture.dm, reason="Entered in error.")
    assert "A-2" in import_tables(study_fixture, **tables)["notes"][0]
    assert (Participant.objects.count(), AdverseEvent.objects.count(), list_open_changes()) == (1, 0, [])
    import_tables(study_fixture, ae=AE + "A-1,1,Rash,2025-01-02,4,N,")
    decide_open_changes(study_fixture, True)
    assert AdverseEvent.objects.get().grade == 4


def test_a_screening_value_entered_by_hand_stays_current_until_a_decision(study_fixture):
    header, day = "USUBJID,LBTEST,LBORRES,LBDTC\n", get_relative_date(-35)
    import_tables(study_fixture, dm=DM, lb=f"{header}A-1,ALT,30,{day}")
    participant = Participant.objects.first()
    record_screening_value(participant=participant, actor=study_fixture.dm, name="ALT", value="31")
    for result, open_count in ((30, 0), (90, 1)):
        import_tables(study_fixture, lb=f"{header}A-1,ALT,{result},{day}")
        assert (participant.screening_values.last().value, len(list_open_changes())) == ("31", open_count)
    decide_open_changes(study_fixture, True)
    assert participant.screening_values.last().value == "90"


def test_undo_names_serious_events_and_keeps_what_was_entered_since(study_fixture):
    import_tables(study_fixture, dm=DM.replace("A-2,101", "A-2,205"), ae=AE + "A-2,1,Stroke,,5,Y,")
    record_adverse_event(participant=Participant.objects.first(), actor=study_fixture.dm, term="By hand")
    upload = DataImport.objects.get()
    refused = study_fixture.create_api_client().post(
        study_fixture.build_url("participants:api-import-undo", upload), {"reason": "Wrong file."}
    )
    assert refused.status_code == 409 and "A-2 Stroke" in refused.json()["detail"]
    values = {"reason": "Wrong file.", "confirm_less_serious": "on"}
    study_fixture.create_client().post(study_fixture.build_url("participants:import-undo", upload), values)
    run_jobs()
    assert (Participant.objects.get().identifier, AdverseEvent.objects.get().term) == ("A-1", "By hand")
    assert DataImport.objects.get().status == "undone" and study_fixture.study.sites.count() == 1


def test_a_completed_assessment_follows_a_visit_date_that_the_edc_corrects(trial, study_fixture):
    participant, header = trial.enrol("A-1", 28), "USUBJID,VISIT,SVSTDTC\nA-1,Week 4,"
    import_tables(study_fixture, sv=f"{header}{get_relative_date(-1)}")
    trial.start(participant, "WEEK_4"), trial.complete(participant, "WEEK_4")
    import_tables(study_fixture, sv=f"{header}{get_relative_date(-12)}")
    assessment = trial.get_assessment(participant, "WEEK_4")
    assert (assessment.completed_on, assessment.date_warning) == (get_relative_date(-12), "")
    undo_latest_import(study_fixture)
    assert trial.get_assessment(participant, "WEEK_4").completed_on == get_relative_date(-1)


def test_the_upgrade_recovers_earlier_corrections_from_the_audit_trail(trial, study_fixture):
    tables = build_tables({"A-1": {"age": 60, "grade": 1, "day": -2}})
    import_tables(study_fixture, **tables)
    for name, value in (("age", 61), ("age", 62), ("grade", 5), ("day", -3), ("day", -4)):
        apply_correction(study_fixture, name, "A-1", value)
    end_participation(participant=Participant.objects.get(), actor=study_fixture.dm, reason="Moved away")
    corrected = load_values()
    for model in MODELS.values():
        model.objects.update(edc_values=None, import_id=None)
    Participant.objects.update(edc_facts=None)
    import_module("metricis.participants.migrations.0004_merge_bases").recover_merge_bases(apps, None)
    import_tables(study_fixture, **tables)
    assert (load_values(), list_open_changes()) == (corrected, [])


def test_only_the_latest_import_can_be_undone(study_fixture):
    import_tables(study_fixture, dm=DM), import_tables(study_fixture, dm=DM)
    with pytest.raises(ConflictError, match="A later import"):
        services.undo_import(upload=DataImport.objects.last(), actor=study_fixture.dm, reason="Wrong file.")


def test_the_safety_officer_imports_arms_and_exposure_unseen_by_the_data_manager(study_fixture):
    import_tables(study_fixture, dm=DM)
    tables = {
        "zebraxol_dm": "USUBJID,ARM,AGE\nA-1,Zebraxol,99\nX-9,Placebo,1",
        "ex": "USUBJID,EXTRT\nA-1,Zebraxol",
        "ae": AE + "A-1,1,Rash,,,,",
    }
    answer = (
        study_fixture.create_api_client("safety")
        .post(
            study_fixture.build_url("participants:api-import"),
            {"files": make_csv_uploads(**tables)},
            format="multipart",
        )
        .json()
    )
    assert [(t["domain"], t["new"], t["changed"]) for t in answer["tables"]] == [("DM", 0, 1), ("EX", 1, 0)]
    import_tables(study_fixture, dm=DM)
    assert list(Participant.objects.values_list("arm", "age")) == [("Zebraxol", 60), ("", 70)]
    assert (Exposure.objects.count(), AdverseEvent.objects.count(), answer["error_count"]) == (1, 0, 1)
    client = study_fixture.create_client()
    assert (
        client.get(study_fixture.build_url("participants:participant-import", answer["id"])).status_code
        == 404
    )
    for name in ("participants:participant-imports", "studies:audit", "participants:api-imports"):
        assert "zebraxol" not in client.get(study_fixture.build_url(name)).text.lower()


def test_a_preview_is_stored_in_the_shared_directory_and_expires_after_a_day(study_fixture):
    upload = services.preview_import(
        study=study_fixture.study, actor=study_fixture.dm, files=make_csv_uploads(dm=DM)
    )
    uploads.delete_expired_uploads()
    assert upload.directory.is_relative_to(django_settings.DOCUMENT_DIR) and upload.directory.exists()
    DataImport.objects.update(created_at=upload.created_at - timedelta(hours=25))
    with pytest.raises(ConflictError, match="expired"):
        services.confirm_import(upload=upload, actor=study_fixture.dm)
    uploads.delete_expired_uploads()
    assert not (upload.directory.exists() or DataImport.objects.exists() or ImportChange.objects.exists())


IDENTIFIERS = st.sampled_from(["A-1", "A-2"])
VALUES = {"age": st.sampled_from([50, 60, 70]), "grade": st.integers(1, 3), "day": st.integers(-4, -2)}
SUBJECTS = st.fixed_dictionaries(
    {"age": VALUES["age"], "is_withdrawn": st.booleans()}, optional={k: VALUES[k] for k in ("grade", "day")}
)
EXTRACTS = st.tuples(
    st.just("import"), st.dictionaries(IDENTIFIERS, SUBJECTS, min_size=1), st.booleans(), st.booleans()
)
CORRECTIONS = st.one_of(st.tuples(st.just(name), IDENTIFIERS, values) for name, values in VALUES.items())


def build_tables(extract):
    def build_table(header, template, key):
        rows = (
            template.format(name, **v, date=get_relative_date(v.get("day", 0)))
            for name, v in extract.items()
            if v.get(key)
        )
        return header + "\n".join(rows)

    return {
        "dm": build_table("USUBJID,SITEID,RFSTDTC,RFICDTC,AGE\n", f"{{}},101,{START},{START},{{age}}", "age"),
        "ae": build_table(AE, "{},1,Rash,2025-01-02,{grade},N,", "grade"),
        "sv": build_table("USUBJID,VISIT,SVSTDTC\n", "{},Week 4,{date}", "day"),
        "ds": build_table(DS, WITHDRAWAL.replace("A-1", "{}"), "is_withdrawn"),
    }


def load_values():
    """The stored values, keyed as the model of the property test keys them."""
    values = {}
    for participant in Participant.objects.all():
        name = participant.identifier
        values |= {(name, "age"): participant.age, (name, "is_withdrawn"): participant.status == "withdrawn"}
        for event in participant.adverse_events.all():
            values[name, "grade"] = event.grade
        for visit in participant.visits.all():
            values[name, "day"] = (visit.start_date - get_relative_date()).days
    return values


def dump_rows():
    rows = {kind: list(model.objects.order_by("pk").values()) for kind, model in MODELS.items()}
    for row in (row for table in rows.values() for row in table):
        row.pop("created_at", None), row.pop("recorded_at", None)  # a restored row keeps only milliseconds
    return rows, {change.pk for change in list_open_changes()}


def apply_correction(study_fixture, name, identifier, value):
    participant, options = (
        Participant.objects.get(identifier=identifier),
        {"actor": study_fixture.dm, "reason": "Misread."},
    )
    if name == "age":
        update_participant(participant=participant, age=value, **options)
    elif name == "grade":
        update_adverse_event(event=participant.adverse_events.get(), grade=value, **options)
    else:
        correct_visit(visit=participant.visits.get(), visit_date=get_relative_date(value), **options)


def test_any_sequence_ends_with_the_last_extract_plus_the_corrections_and_undo_restores(trial, study_fixture):
    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(EXTRACTS, st.lists(st.one_of(EXTRACTS, CORRECTIONS, CORRECTIONS), min_size=3, max_size=7))
    def check_sequence(first_step, steps):
        extracted, corrections = {}, {}
        with transaction.atomic():
            for kind, *arguments in [first_step, *steps]:
                if kind != "import":
                    if (key := (arguments[0], kind)) in extracted:
                        apply_correction(study_fixture, kind, *arguments)
                        corrections[key] = arguments[1]
                else:
                    extract, follows_file, is_undone = arguments
                    before = dump_rows()
                    import_tables(study_fixture, **build_tables(extract))
                    decide_open_changes(study_fixture, True, action="missing")
                    for change in list_open_changes():
                        field = {"start": "day"}.get(name := change.differences[0]["field"], name)
                        is_corrected = (change.identifier, field) in corrections
                        decide_open_changes(study_fixture, follows_file or not is_corrected, pk=change.pk)
                    if is_undone and extracted:
                        undo_latest_import(study_fixture)
                        assert dump_rows() == before
                        continue
                    latest = {
                        (name, key): value for name, row in extract.items() for key, value in row.items()
                    }
                    corrections = {
                        key: value
                        for key, value in corrections.items()
                        if key in latest and (latest[key] == extracted[key] or not follows_file)
                    }
                    extracted = latest
                corrections = {key: value for key, value in corrections.items() if value != extracted[key]}
                assert load_values() == extracted | corrections
            transaction.set_rollback(True)

    check_sequence()
