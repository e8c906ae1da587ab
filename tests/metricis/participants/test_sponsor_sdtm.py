"""SDTM as sponsors write it: epochs, follow-up, deaths, specimens, blanks and uncertain dates."""

import pytest

from ai_assistant.oversight.rules.eligibility.clauses import normalize_measure_name
from metricis.core.errors import InvalidInputError
from metricis.participants.importing.services import import_files
from metricis.participants.models import AdverseEvent, Participant
from metricis.participants.sdtm import subjects
from tests.metricis.participants.helpers import get_relative_date, import_tables, make_csv_uploads

TABLES = {
    "dm": """STUDYID,USUBJID,SITEID,RFSTDTC,RFENDTC,RFPENDTC,ARM,ARMNRS,DTHFL
S,EPOCH-1,101,2025-12-01,,,Placebo,,
S,FOLLOWUP-1,101,2025-10-01,2025-11-15,,Placebo,,
S,FOLLOWUP-2,101,2025-10-01,2025-11-15,,Placebo,,
S,URINE-1,101,,,,,,
S,RNA-1,101,NA,NA,NA,NA,SCREEN FAILURE,NA
S,DEAD-1,101,2025-10-01,,,Placebo,,Y""",
    "ds": """USUBJID,DSDECOD,DSCAT,DSSCAT,EPOCH,DSSTDTC
EPOCH-1,COMPLETED,DISPOSITION EVENT,STUDY PARTICIPATION,SCREENING,2025-11-30
FOLLOWUP-1,PROGRESSIVE DISEASE,DISPOSITION EVENT,STUDY TREATMENT,TREATMENT,2025-11-15""",
    "sv": "USUBJID,VISITNUM,VISIT,SVSTDTC\nEPOCH-1,4.1,,2025-12-20",
    "cm": "USUBJID,CMTRT,CMSTDTC\nEPOCH-1,WARFARIN,2025-11-01/2025-11-10\nEPOCH-1,ASPIRIN,--11-15",
    "lb": """USUBJID,LBTESTCD,LBTEST,LBSPEC,LBORRES,LBDTC
URINE-1,CREAT,Creatinine,SERUM,0.9,2025-12-01
URINE-1,CREAT,Creatinine,URINE,120,2025-12-02
URINE-1,NA,Sodium,SERUM,140,2025-12-02""",
}


def test_each_participant_has_the_status_and_rows_that_the_sponsor_meant(study_fixture):
    assert import_tables(study_fixture, **TABLES)["errors"] == []
    people = {participant.identifier: participant for participant in Participant.objects.all()}
    assert {name: (p.status, str(p.off_treatment_on or ""), p.died) for name, p in people.items()} == {
        "EPOCH-1": ("on_study", "", False),
        "FOLLOWUP-1": ("on_study", "2025-11-15", False),
        "FOLLOWUP-2": ("on_study", "2025-11-15", False),
        "URINE-1": ("screening", "", False),
        "RNA-1": ("screen_failed", "", False),
        "DEAD-1": ("withdrawn", "", True),
    }
    assert people["RNA-1"].arm == "" and people["EPOCH-1"].visits.get().name == "Unscheduled"
    assert set(people["EPOCH-1"].medications.values_list("start", "start_date")) == {
        ("2025-11-01/2025-11-10", None),
        ("--11-15", None),
    }
    values = dict(people["URINE-1"].screening_values.values_list("name", "number"))
    assert values == {"Creatinine": 0.9, "Urine creatinine": 120, "Sodium": 140}
    assert len(set(map(normalize_measure_name, values))) == 3
    for name, text in (("DEAD-1", "Died"), ("FOLLOWUP-1", "In follow-up"), ("EPOCH-1", "--11-15")):
        assert text in study_fixture.create_client().get(people[name].get_absolute_url()).text


@pytest.mark.parametrize(
    ("rows", "periods", "status"),
    [
        ([("COMPLETED", "", "")], [], "completed"),
        ([("COMPLETED", "STUDY PARTICIPATION", "TREATMENT")], [], ""),
        ([("COMPLETED", "", "TREATMENT")], ["Screening", "Treatment period"], "completed"),
        ([("COMPLETED", "", "TREATMENT")], ["Treatment", "Follow-up"], ""),
        ([("COMPLETED", "", "TREATMENT"), ("COMPLETED", "", "FOLLOW-UP")], [], "completed"),
        ([("COMPLETED", "", "FOLLOW-UP")], ["Follow-up", "Extension"], ""),
        ([("COMPLETED", "STUDY TREATMENT", "")], [], ""),
        ([("ADVERSE EVENT", "", "TREATMENT")], [], ""),
        ([("ADVERSE EVENT", "STUDY PARTICIPATION", "TREATMENT")], [], "withdrawn"),
        ([("WITHDRAWAL BY SUBJECT", "STUDY TREATMENT", "TREATMENT")], [], ""),
        ([("DEATH", "STUDY TREATMENT", "TREATMENT")], [], "withdrawn"),
    ],
)
def test_only_the_last_epoch_or_the_study_ends_participation(rows, periods, status):
    dispositions = [
        {"subject": "A", "term": term, "category": "DISPOSITION EVENT", "subcategory": scope, "epoch": epoch}
        | {"start": f"2025-0{index}-01"}
        for index, (term, scope, epoch) in enumerate(rows, 1)
    ]
    facts = subjects.extract_disposition_facts(
        dispositions, subjects.find_final_epochs(dispositions, periods)
    )
    assert subjects.derive_participant_fields(facts)["status"] == status


def test_another_studys_files_are_refused_unless_the_new_identifier_is_stated(study_fixture):
    other = "STUDYID,USUBJID,SITEID\nOTHER,X-1,101"
    import_tables(study_fixture, dm=TABLES["dm"])
    with pytest.raises(InvalidInputError, match="their STUDYID is OTHER, and this study's is S"):
        import_tables(study_fixture, dm=other)
    with pytest.raises(InvalidInputError, match="more than one study"):
        import_tables(study_fixture, dm=other + "\nS,X-2,101")
    assert Participant.objects.count() == 6
    files = make_csv_uploads(dm=other)
    import_files(study=study_fixture.study, actor=study_fixture.dm, files=files, study_identifier="OTHER")
    assert Participant.objects.count() == 7


def test_a_date_in_the_future_is_refused_but_its_adverse_event_is_kept(study_fixture):
    tomorrow = get_relative_date(1)
    report = import_tables(
        study_fixture,
        dm=f"USUBJID,SITEID,RFSTDTC\nA-1,101,{get_relative_date()}\nA-2,101,{tomorrow}",
        ae=f"USUBJID,AETERM,AESTDTC\nA-1,Fall,{tomorrow}",
    )
    assert ["is in the future" in error["cause"] for error in report["errors"]] == [True, True]
    assert (Participant.objects.get().identifier, AdverseEvent.objects.get().start) == ("A-1", "")
