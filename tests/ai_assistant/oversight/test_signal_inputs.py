"""Which participants and events the safety signals count, and how stopping rules match terms."""

import io
from datetime import date, timedelta

import pdfplumber
import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ai_assistant.oversight.agents.dsmb import assess_safety_signals
from ai_assistant.oversight.rules.emergence import is_treatment_emergent
from ai_assistant.task import TaskInputs
from metricis.core.errors import InvalidInputError
from metricis.participants.models import AdverseEvent, Exposure
from tests.ai_assistant.oversight.helpers import (
    enrol_candidates,
    enrol_participants,
    list_findings,
    load_events,
    record_decision,
    report_event,
    update_settings,
)
from tests.metricis.participants.helpers import import_tables
from tests.study_fixture import run_jobs

RULE = {"rate": 0.05, "probability": 0.9}


def summarize_safety(study):
    assessment = assess_safety_signals(study, TaskInputs())
    [deaths] = [row["total"] for row in assessment.report["blinded"]["rows"] if row["term"] == "Death"]
    return {r.title for r in assessment.results if r.verdict in ("SIGNAL", "STOPPING_RULE_MET")}, deaths


@pytest.mark.parametrize(
    ("start", "end", "worsened_on", "expected"),
    [
        ("2027-03-09", "", None, False),
        ("2027-02", "", None, False),
        ("2027-03", "2027-03-05", None, False),
        ("2027-03-10T06:00", "", None, True),
        ("2027-03", "", None, True),
        ("", "", None, True),
        ("2027-03-12", "2027-03-01", None, True),
        ("2027-03-01", "", date(2027, 3, 10), True),
    ],
)
def test_event_is_emergent_unless_it_certainly_precedes_the_first_dose(start, end, worsened_on, expected):
    assert is_treatment_emergent(date(2027, 3, 10), start, end, worsened_on) is expected


@pytest.mark.parametrize("has_start_dates", [True, False])
def test_pre_dose_events_and_missing_exposure_rows_never_remove_a_signal_or_a_death(
    study_fixture, has_start_dates
):
    study = study_fixture.study
    enrol_participants(study_fixture, 30)
    update_settings(study_fixture, "safety", stopping_rules=[{"counts": "death", **RULE}])
    load_events(study_fixture, "Rash", [f"ZQ-A-{n}" for n in range(15)])
    import_tables(
        study_fixture,
        ae="USUBJID,AETERM,AEOUT\n" + "\n".join(f"ZQ-A-{n},Sepsis,FATAL" for n in range(20, 24)),
    )
    participants = list(study.participants.all())
    first_dose = participants[0].anchor_date
    if not has_start_dates:
        study.participants.update(anchor_date=None, status="screening")
    expected_signals, expected_deaths = summarize_safety(study)
    assert {"Rash", "Death: Zetamab"} <= expected_signals and expected_deaths == (4, 60)
    people = st.sampled_from(participants)

    @settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(
            st.tuples(people, st.sampled_from(["Rash", "Sepsis", "Cough"]), st.integers(1, 400)),
            min_size=10,
            max_size=40,
        ),
        st.sets(people) | st.just(set(participants[:30])) | st.just(set(participants[1:])),
    )
    def check_property(pre_dose_events, without_exposure):
        with transaction.atomic():
            Exposure.objects.filter(participant__in=without_exposure).delete()
            AdverseEvent.objects.bulk_create(
                AdverseEvent(
                    study=study, participant=person, term=term, start=str(first_dose - timedelta(days))
                )
                for person, term, days in pre_dose_events
                # With no dose date on record, no event can be known to precede it.
                if has_start_dates or person not in without_exposure
            )
            signals, deaths = summarize_safety(study)
            transaction.set_rollback(True)
        assert signals >= expected_signals and deaths == expected_deaths

    check_property()


def test_death_counts_without_a_start_date_or_an_adverse_event(study_fixture):
    enrol_participants(study_fixture)
    enrol_candidates(study_fixture, "BY-HAND")
    report_event(study_fixture, "BY-HAND", death=True)
    import_tables(study_fixture, ds="USUBJID,DSTERM,DSDECOD,DSCAT\nZQ-P-0,Died,DEATH,DISPOSITION EVENT")
    run_jobs()
    assert summarize_safety(study_fixture.study)[1] == (2, 5)
    page = study_fixture.create_client("safety").get(study_fixture.build_url("oversight:safety-report")).text
    assert "no fatal adverse event: 1" in page and "with no arm" in page and "Placebo" not in page


def test_stopping_rule_terms_are_matched_when_saved(study_fixture):
    enrol_participants(study_fixture, 10)
    load_events(study_fixture, "DIARRHOEA", [f"ZQ-A-{n}" for n in range(5)])
    with pytest.raises(InvalidInputError, match="Did you mean “DIARRHOEA”"):
        update_settings(study_fixture, "safety", stopping_rules=[{"term": "Diarhea", **RULE}])
    rules = [{"term": term, **RULE} for term in ("Diarrhea", "Hepatic failure")]
    update_settings(study_fixture, "safety", stopping_rules=rules)
    assert list_findings(
        study_fixture, "dsmb_signals", title="Diarrhoea: Zetamab", verdict="STOPPING_RULE_MET"
    )
    browser = study_fixture.create_client("safety")
    report = browser.get(study_fixture.build_url("oversight:safety-report")).text
    assert "No matching term" in report and "Not met" not in report
    settings_page = browser.get(study_fixture.build_url("oversight:safety-settings")).text
    assert "“Hepatic failure” matches no recorded event" in settings_page


def test_dsmb_report_downloads_whole_and_the_open_version_names_no_arm(study_fixture):
    enrol_participants(study_fixture, 15)
    rules = [{"term": term, **RULE} for term in ("Rash", "Stroke")]
    update_settings(study_fixture, "safety", stopping_rules=rules)
    rows = [f"ZQ-A-{n},Rash,N" for n in range(12)] + [f"ZQ-P-0,Érythème {n},N" for n in range(60)]
    import_tables(study_fixture, ae="\n".join(["USUBJID,AETERM,AESER", *rows]))
    report_event(study_fixture)
    record_decision(study_fixture, list_findings(study_fixture)[0])
    texts = {}
    for view in ("blinded", "unblinded"):
        url = study_fixture.build_url("oversight:api-safety-report-download")
        response = study_fixture.create_api_client("safety").get(url, {"view": view})
        with pdfplumber.open(io.BytesIO(response.getvalue())) as document:
            texts[view] = [page.extract_text_simple() for page in document.pages]
    open_text, closed_text = map(" ".join, texts.values())
    for expected in ("Érythème 59", "“Stroke” matches no recorded event", "No matching term", "Owed: 1"):
        assert expected in open_text and expected in closed_text
    assert not [word for word in ("Zetamab", "Placebo", "ZQ-", "Signals between") if word in open_text]
    assert "Signals between arms: Any adverse event; Rash" in closed_text and "12/15" in closed_text
    assert all("UNBLINDED" in page for page in texts["unblinded"])
    assert len(study_fixture.list_audit_entries("dsmb_report_download")) == 2
