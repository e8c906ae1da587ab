"""Importing from the EDC: the preview, visit mapping, bad rows and repeats."""

import random
from unittest.mock import Mock

import pytest
from django.db import OperationalError

from metricis.participants.importing import runs, services, source
from metricis.participants.models import AdverseEvent, DataImport, Participant, ScreeningValue, Visit
from metricis.participants.sdtm.domains import DOMAINS
from metricis.studies.models import Site
from tests.metricis.participants.helpers import get_relative_date, import_tables, make_csv_uploads
from tests.metricis.participants.trial import TrialFixture
from tests.study_fixture import run_jobs

DM = (
    f"USUBJID,SITEID,RFSTDTC,RFICDTC\nA-1,101,{get_relative_date(-30)},"
    f"{get_relative_date(-35)}\nA-2,205,2024-03,"
)
SV = (
    f"USUBJID,VISIT,SVSTDTC\nA-1,BASELINE,{get_relative_date(-30)}\nA-1,Month "
    f"one,{get_relative_date(-2)}\nA-2,Wk 04,2024-04\nA-2,Extra,"
)


def get_table_counts(report):
    return {
        table["domain"]: (table["new"], table["changed"], table["unchanged"]) for table in report["tables"]
    }


def test_the_page_previews_maps_and_imports(trial, study_fixture):
    dm = study_fixture.create_client()
    page = dm.post(
        study_fixture.build_url("participants:participant-imports"),
        {"files": make_csv_uploads(dm=DM, sv=SV)},
        follow=True,
    )
    upload = DataImport.objects.get()
    assert "Waiting for a worker" in page.text
    assert (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("participants:api-one-import", upload))
        .json()["status"]
        == "previewing"
    )
    assert dm.post(upload.get_absolute_url(), {"action": "import"}).status_code == 409
    run_jobs()
    page = dm.get(upload.get_absolute_url())
    assert "2 names without a match" in page.text and "New site: 205" in page.text
    assert not Participant.objects.exists() and not Site.objects.filter(code="205").exists()

    dm.post(upload.get_absolute_url(), {"action": "import", "visit:Month one": "SE.WEEK_4"})
    run_jobs()
    assert sorted(Visit.objects.values_list("name", "event_oid", "start_date")) == [
        ("BASELINE", "SE.BASELINE", get_relative_date(-30)),
        ("Extra", "", None),
        ("Month one", "SE.WEEK_4", get_relative_date(-2)),
        ("Wk 04", "SE.WEEK_4", None),
    ]
    started, undated = Participant.objects.all()
    assert trial.describe_queue(started) == ["WEEK_8 A queued v1", "WEEK_12 A queued v1"]
    assert (undated.status, undated.anchor_date) == ("on_study", None)
    assert "2024-04" in dm.get(undated.get_absolute_url()).text
    assert not upload.directory.exists()
    assert dm.post(upload.get_absolute_url(), {"action": "import"}).status_code == 409

    logged = len(study_fixture.list_audit_entries())
    assert get_table_counts(import_tables(study_fixture, dm=DM, sv=SV)) == {"DM": (0, 0, 2), "SV": (0, 0, 4)}
    assert len(study_fixture.list_audit_entries()) == logged + 1


def test_a_discarded_preview_leaves_nothing(study_fixture):
    study_fixture.create_client().post(
        study_fixture.build_url("participants:participant-imports"), {"files": make_csv_uploads(dm=DM)}
    )
    upload = DataImport.objects.get()
    study_fixture.create_client().post(upload.get_absolute_url(), {"action": "discard"})
    run_jobs()
    assert not (upload.directory.exists() or DataImport.objects.exists() or Participant.objects.exists())


def test_the_page_says_why_files_cannot_be_read(study_fixture):
    study_fixture.create_client().post(
        study_fixture.build_url("participants:participant-imports"),
        {"files": make_csv_uploads(ae=b"PK\x03\x04")},
    )
    run_jobs()
    upload = DataImport.objects.get()
    assert upload.status == "failed"
    assert "ae.csv is damaged" in study_fixture.create_client().get(upload.get_absolute_url()).text


def test_an_import_that_is_killed_between_batches_resumes(trial, study_fixture, monkeypatch):
    monkeypatch.setattr(source, "BATCH_PARTICIPANTS", 1)
    upload = services.preview_import(
        study=study_fixture.study, actor=study_fixture.dm, files=make_csv_uploads(dm=DM)
    )
    services.confirm_import(upload=upload, actor=study_fixture.dm, in_background=True)
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(runs, "sleep_between_batches", Mock(side_effect=[None, OperationalError]))
        services.handler.work(f"{upload.pk} {study_fixture.dm.pk}")
    assert (DataImport.objects.get().status, len(trial.describe_queue(Participant.objects.get()))) == (
        "importing",
        3,
    )
    run_jobs()
    upload.refresh_from_db()
    assert (upload.status, get_table_counts(upload.report)) == ("imported", {"DM": (2, 0, 0)})
    assert Participant.objects.count() == 2 and upload.report["new_sites"] == ["205"]


def test_what_is_imported_before_any_design_is_fitted_to_the_first(study_fixture):
    dm = f"USUBJID,SITEID,RFICDTC\nA-1,101,{get_relative_date(-45)}"
    report = import_tables(
        study_fixture,
        dm=dm,
        sv=f"USUBJID,VISIT,SVSTDTC\nA-1,BASELINE,{get_relative_date(-40)}\nA-1,WK 4,{get_relative_date(-12)}",
    )
    assert "matched again" in report["notes"][0]
    trial = TrialFixture(study_fixture)
    run_jobs()
    participant = Participant.objects.get()
    assert (participant.status, participant.anchor_date) == ("on_study", get_relative_date(-40))
    assert [trial.get_visit_statuses(participant)[name] for name in ("Baseline", "Week 4", "Week 8")] == [
        "done",
        "done",
        "upcoming",
    ]
    assert trial.describe_queue(participant) == ["WEEK_8 A queued v1", "WEEK_12 A queued v1"]
    assert len(study_fixture.list_audit_entries("visit_match")) == 2


def test_a_thinner_export_does_not_undo_a_match(trial, study_fixture):
    import_tables(
        study_fixture, dm=DM, sv=f"USUBJID,VISIT,VISITDY,SVSTDTC\nA-1,First review,29,{get_relative_date(-2)}"
    )
    import_tables(
        study_fixture,
        sv=f"USUBJID,VISIT,SVSTDTC\nA-1,First review,{get_relative_date(-2)}\nA-2,First review,2024-04",
    )
    assert list(Visit.objects.values_list("event_oid", flat=True)) == ["SE.WEEK_4", "SE.WEEK_4"]


def test_bad_rows_are_named_by_row_and_cause_and_good_ones_are_kept(study_fixture):
    dm = "USUBJID,SITEID,RFSTDTC,AGE\nA-1,101,,61\nA-2,,,\nA-3,101,2024-02-30,\nA-4,101,,610\nA-1,101,,61"
    report = import_tables(
        study_fixture, dm=dm, ae="USUBJID,AETERM,AESER\nA-1,Rash,maybe\nA-9,Rash,N\nA-1,Fall,Y"
    )
    assert [(e["file"], e["row"], e["cause"][:31].removesuffix(" Th")) for e in report["errors"]] == [
        ("ae.csv", 2, 'AESER "maybe" is not Y or N.'),
        ("ae.csv", 3, "A-9 is neither in the study nor"),
        ("dm.csv", 3, "SITEID is empty."),
        ("dm.csv", 4, 'RFSTDTC "2024-02-30" is not a d'),
        ("dm.csv", 5, "AGE 610 is not a possible age."),
        ("dm.csv", 6, "It repeats row 2 of dm.csv."),
    ]
    assert Participant.objects.get().age == 61
    assert dict(AdverseEvent.objects.values_list("term", "serious")) == {"Rash": None, "Fall": True}
    assert report["errors"][0]["cause"].endswith("The event is kept, with that unknown.")


def test_an_unreadable_file_stops_the_whole_import(study_fixture):
    response = study_fixture.create_api_client().post(
        study_fixture.build_url("participants:api-import"),
        {"files": make_csv_uploads(dm=DM, ae=b"PK\x03\x04")},
        format="multipart",
    )
    assert "ae.csv is damaged" in response.json()["detail"] and not Participant.objects.exists()


def test_a_correction_is_logged_and_a_renumbered_row_is_not_doubled(study_fixture):
    header = "USUBJID,AESEQ,AETERM,AESTDTC,AESEV\n"
    import_tables(study_fixture, dm=DM, ae=header + "A-1,1,Rash,2024-01-02,MILD\nA-1,2,Fall,2024-01-09,MILD")
    keys = set(AdverseEvent.objects.values_list("pk", "term"))
    import_tables(study_fixture, ae=header + "A-1,1,Fall,2024-01-09,SEVERE\nA-1,2,Rash,2024-01-02,MILD")
    assert set(AdverseEvent.objects.values_list("pk", "term")) == keys
    (entry,) = [entry.detail.values for entry in study_fixture.list_audit_entries("participant_update")]
    assert "MILD" in entry["before"].values() and "SEVERE" in entry["after"].values()


def test_a_withdrawal_cancels_the_queue_and_an_export_without_ds_does_not_undo_it(trial, study_fixture):
    import_tables(study_fixture, dm=DM)
    import_tables(
        study_fixture,
        ds=(
            "USUBJID,DSTERM,DSCAT,DSSTDTC\nA-1,WITHDRAWAL BY SUBJECT,DISPOSITION "
            f"EVENT,{get_relative_date(-1)}"
        ),
    )
    import_tables(study_fixture, dm=DM)
    participant = Participant.objects.get(identifier="A-1")
    assert (participant.status, participant.end_date, trial.describe_queue(participant)) == (
        "withdrawn",
        get_relative_date(-1),
        [],
    )


def test_findings_give_each_tests_latest_result_from_screening(study_fixture):
    header = "USUBJID,LBTEST,LBORRES,LBORRESU,LBDTC,VISIT\n"
    first = f"A-1,HbA1c,7.1,%,{get_relative_date(-34)},Screening"
    rows = [
        first,
        f"A-1,HbA1c,6.4,%,{get_relative_date(-32)},Unscheduled",
        f"A-1,HbA1c,5.0,%,{get_relative_date(-2)},Week 4",
        f"A-1,ALT,30,U/L,{get_relative_date(-34)},Screening",
        f"A-1,ALT,95,U/L,{get_relative_date(-34)},Screening",
        "A-2,ALT,<7,U/L,,Screening",
        "A-2,Sodium,140,mmol/L,,Week 4",
    ]
    assert get_table_counts(import_tables(study_fixture, dm=DM, lb=header + "\n".join(rows)))["LB"] == (
        3,
        0,
        0,
    )
    assert get_table_counts(import_tables(study_fixture, lb=header + "\n".join(rows))) == {"LB": (0, 0, 3)}
    assert get_table_counts(import_tables(study_fixture, lb=header + first)) == {
        "LB": (0, 1, 0)
    }  # held as a conflict
    assert set(ScreeningValue.objects.values_list("name", "value", "number")) == {
        ("HbA1c", "6.4", 6.4),
        ("ALT", "30 U/L; 95 U/L", None),
        ("ALT", "<7", None),
    }


def test_visits_without_numbers_are_listed_in_the_designs_order(trial, study_fixture):
    names = ["Baseline", "Week 4", "Week 12", "Extra 2", "Extra 10"]
    report = import_tables(
        study_fixture, dm=DM, sv="\n".join(["USUBJID,VISIT,SVSTDTC", *(f"A-1,{n}," for n in sorted(names))])
    )
    assert [row["name"] for row in report["visit_mapping"]] == names


def test_a_blinded_export_does_not_wipe_the_arm(study_fixture):
    for arm in ("Placebo", "BLINDED"):
        import_tables(study_fixture, dm=f"USUBJID,SITEID,ARM\nA-1,101,{arm}")
    assert Participant.objects.get().arm == "Placebo"


def test_a_time_with_an_offset_lands_on_the_sites_calendar(study_fixture):
    Site.objects.update(time_zone="America/Toronto")
    import_tables(study_fixture, dm="USUBJID,SITEID,RFSTDTC\nA-1,101,2024-03-10T04:30Z")
    assert str(Participant.objects.get().anchor_date) == "2024-03-09"


def test_random_tables_import_the_same_twice_and_every_page_shows_them(trial, study_fixture):
    rng = random.Random(7)
    dates = [
        "",
        "2024",
        "2024-03",
        "2024---05",
        "1880-01-01",
        "2199-12-31T23:59-12:00",
        str(get_relative_date(-9)),
        "soon",
    ]
    choices = {
        "USUBJID": [f"F-{n}" for n in range(25)],
        "SITEID": ["101", "9"],
        "AGEU": [""],
        "VISIT": ["Week 4", "Baseline", "?", "Screening"],
    }

    def generate_cell(name):
        if name.endswith("DTC"):
            return rng.choice(dates) if rng.random() < 0.5 else ""
        if name.endswith(("TERM", "TRT", "SEQ", "TEST", "ORRES")):
            return rng.choice("12")
        return rng.choice(choices.get(name, ["", "", "", "", "1"]))

    tables = {}
    for domain, columns in DOMAINS.items():
        names = [column.variables.replace("--", domain).split()[0] for column in columns]
        rows = [[generate_cell(name) for name in names] for _ in range(25 if domain == "DM" else 120)]
        if domain == "DM":
            rows = [[name, *row[1:]] for name, row in zip(choices["USUBJID"], rows, strict=True)]
        tables[domain.lower()] = "\n".join(map(",".join, [names, *rows]))
    first, again = import_tables(study_fixture, **tables), import_tables(study_fixture, **tables)
    assert all(table["rows"] for table in first["tables"]) and first["errors"] == again["errors"]
    assert not DataImport.objects.first().changes.exists()
    assert {changes[:2] for changes in get_table_counts(again).values()} == {(0, 0)}
    browser = study_fixture.create_client("safety")
    for participant in Participant.objects.all():
        assert browser.get(participant.get_absolute_url()).status_code == 200
