"""Expedited reports, from a confirmed SUSAR to the record of each submission."""

from importlib import import_module

import pytest
from django.apps import apps

from ai_assistant.oversight.decisions import reopen_finding
from ai_assistant.oversight.models import SafetyReport
from ai_assistant.oversight.safety_reports import services
from ai_assistant.oversight.selectors import count_inbox
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.participants.services.striking import strike_out_record
from metricis.studies.access import get_study_access
from tests.ai_assistant.oversight.helpers import (
    correct_event,
    enrol_participants,
    list_findings,
    record_decision,
    report_event,
    run_agent,
)
from tests.metricis.participants.helpers import get_relative_date, import_tables
from tests.study_fixture import run_jobs


@pytest.fixture
def trial(study_fixture, settings):
    settings.AI_ENABLED = False  # only the SUSAR agent runs
    enrol_participants(study_fixture)
    return study_fixture


def confirm_event(trial, **values):
    event = report_event(trial, **values)
    record_decision(trial, list_findings(trial)[-1], "SUSAR_REQUIRED")
    return event


def list_owed(trial):
    """Each owed report's kind, and its deadline in days from today."""
    reports = trial.study.safety_reports.filter_owed()
    return {r.kind: r.due_on and (r.due_on - get_relative_date()).days for r in reports}


def get_owed_report(trial, kind):
    return trial.study.safety_reports.filter_owed().get(kind=kind)


def send_report(trial, kind, days=0, **values):
    values = {"sent_on": get_relative_date(days), "recipient": "EMA", "reference": "EV-1"} | values
    return services.record_submission(report=get_owed_report(trial, kind), actor=trial.safety, **values)


def get_counts(trial):
    counts = count_inbox(get_study_access(trial.study.pk, trial.safety))
    return counts["reports"], counts["urgent"], counts["overdue"]


def test_confirmed_susar_stays_overdue_until_it_is_recorded_as_sent(trial):
    confirm_event(trial, aware_on=get_relative_date(-17), term="=Pancreatitis")
    api, url = trial.create_api_client("safety"), trial.build_url("oversight:api-expedited-reports")
    [row] = api.get(url).json()["results"]
    assert (row["participant"], row["due_on"], row["sent_on"]) == ("ZQ-A-0", str(get_relative_date(-2)), None)
    assert get_counts(trial) == (1, 0, 1) and list_findings(trial)[0].overdue
    assert (
        "No report on record" in trial.create_client("safety").get(trial.build_url("oversight:findings")).text
    )

    body = {"sent_on": get_relative_date(), "recipient": "EMA", "reference": "EV-77"}
    for invalid in (
        {"sent_on": get_relative_date(3)},
        {"sent_on": get_relative_date(-18)},
        {"reference": " "},
    ):
        assert api.post(f"{url}/{row['id']}/send", body | invalid).status_code == 400
    assert api.post(f"{url}/{row['id']}/send", body).json()["days_late"] == 2
    assert api.post(f"{url}/{row['id']}/send", body).status_code == 409
    assert get_counts(trial) == (0, 0, 0) and api.get(f"{url}/timeliness").json()["on_time_rate"] == 0
    exported = api.get(f"{url}/export").getvalue().decode()
    assert "'=Pancreatitis" in exported and "sent_late,2,EMA,EV-77,safety" in exported
    assert (
        "EV-77"
        not in trial.create_client("dm").get(trial.build_url("studies:api-audit"), {"limit": 999}).text
    )

    correction = body | {"sent_on": get_relative_date(-3), "reason": "The receipt has the date."}
    assert api.post(f"{url}/{row['id']}/send", correction).json()["status"] == "sent"
    assert api.post(f"{url}/{row['id']}/retract", {"reason": "Another case."}).json()["status"] == "overdue"


@pytest.mark.parametrize(
    ("initial_values", "expected"),
    [({}, {"initial": 5, "full": 15}), ({"life_threatening": True}, {"initial": -3, "full": 5})],
)
def test_worse_news_never_postpones_an_unsent_report(trial, initial_values, expected):
    event = confirm_event(trial, aware_on=get_relative_date(-10), **initial_values)
    correct_event(trial, event, death=True, worsened_on=get_relative_date())
    assert list_owed(trial) == expected | {"follow_up": 7}
    [raised_again] = list_findings(trial, status="open")
    assert raised_again.due_on == get_relative_date(expected["initial"])
    record_decision(trial, raised_again)
    assert list_owed(trial) == expected | {"follow_up": 7}
    send_report(trial, "initial", includes_owed=True)
    run_agent(trial, "susar_assessment")
    assert list_owed(trial) == {}


def test_later_awareness_date_applies_only_once_the_safety_officer_confirms_it(trial):
    event = confirm_event(trial, aware_on=get_relative_date(-10))
    correct_event(trial, event, aware_on=get_relative_date(-1))
    assert list_owed(trial) == {"initial": 5}
    record_decision(trial, list_findings(trial, status="open")[0])
    assert list_owed(trial) == {"initial": 14}


def test_new_information_raises_one_follow_up_that_asks_for_its_date(trial):
    event = confirm_event(trial)
    send_report(trial, "initial")
    correct_event(trial, event, outcome="Recovering")
    correct_event(trial, event, outcome="Recovered", action_taken="Drug withdrawn")
    follow_up = get_owed_report(trial, "follow_up")
    assert follow_up.changes == {"outcome": ["", "Recovered"], "action_taken": ["", "Drug withdrawn"]}
    assert get_counts(trial) == (1, 1, 0)
    services.record_receipt(report=follow_up, actor=trial.safety, received_on=get_relative_date(-1))
    assert list_owed(trial) == {"follow_up": 14}
    services.waive_follow_up(report=follow_up, actor=trial.safety, reason="Not significant.")
    run_agent(trial, "susar_assessment")
    assert list_owed(trial) == {}

    correct_event(trial, event, outcome="Fatal")
    assert list_owed(trial) == {"follow_up": None, "full": None}
    correct_event(trial, event, worsened_on=get_relative_date(-1))
    assert list_owed(trial) == {"follow_up": 6, "full": 14}
    with pytest.raises(ConflictError):
        services.waive_follow_up(report=get_owed_report(trial, "full"), actor=trial.safety, reason="No.")


def test_confirmed_fatal_case_without_awareness_date_stays_urgent(trial):
    event = confirm_event(trial, death=True, aware_on=None)
    assert list_owed(trial) == {"initial": None, "full": None} and get_counts(trial) == (2, 2, 0)
    correct_event(trial, event, aware_on=get_relative_date(-1))
    assert list_owed(trial) == {"initial": 6, "full": 14} and not list_findings(trial, status="open")


def test_reopened_decision_can_be_reversed_in_both_directions(trial):
    event = report_event(trial, death=True)
    [finding] = list_findings(trial)
    record_decision(trial, finding, "NOT_SUSAR")
    with pytest.raises(InvalidInputError):
        reopen_finding(finding=finding, actor=trial.safety, reason=" ")
    for verdict, expected in (("SUSAR_REQUIRED", {"initial": 5, "full": 13}), ("NOT_SUSAR", {})) * 2:
        reopen_finding(finding=finding, actor=trial.safety, reason="The wrong button.")
        run_jobs()
        record_decision(trial, finding, verdict)
        assert list_owed(trial) == expected
    assert finding.decisions.count() == 9
    correct_event(trial, event, causality="Definite")
    with pytest.raises(ConflictError, match="newer"):
        reopen_finding(finding=finding, actor=trial.safety, reason="Again.")


def test_ruling_out_a_reported_case_raises_a_follow_up(trial):
    event = confirm_event(trial, death=True)
    send_report(trial, "initial")
    correct_event(trial, event, causality="Not related")
    record_decision(trial, list_findings(trial, status="open")[0], "NOT_SUSAR")
    assert list_owed(trial) == {"follow_up": 15}
    assert get_owed_report(trial, "follow_up").changes.keys() == {"causality", "is_susar"}


def test_event_flagged_serious_with_every_criterion_denied_is_a_susar(trial):
    columns = "USUBJID,AETERM,AESER,AESDTH,AESLIFE,AESHOSP,AESDISAB,AESCONG,AESMIE,AEREL"
    import_tables(trial, ae=f"{columns}\nZQ-A-0,Hepatic failure,Y,N,N,N,N,N,N,RELATED")
    run_jobs()
    [finding] = list_findings(trial)
    assert finding.verdict == "SUSAR_REQUIRED" and "Query the site" in finding.missing[-1]


def test_case_summary_is_blinded_by_default(trial):
    confirm_event(trial)
    url = trial.build_url("oversight:case-summary", get_owed_report(trial, "initial"))
    browser = trial.create_client("safety")
    assert "Pancreatitis" in (page := browser.get(url).text) and "Zetamab" not in page
    assert "Zetamab" in browser.get(url, {"view": "unblinded"}).text


def test_migration_gives_confirmed_susars_an_owed_report(trial):
    confirm_event(trial, death=True, aware_on=get_relative_date(-10))
    report_event(trial, "ZQ-A-1")
    record_decision(trial, list_findings(trial)[-1], "NOT_SUSAR")
    SafetyReport.objects.all().delete()
    for finding in list_findings(trial):  # as 0.1.0 stored them
        del (
            finding.detail["severity_rank"],
            finding.detail["deadline_limits"],
            finding.detail["event"]["death"],
        )
        finding.save()
    import_module("ai_assistant.oversight.migrations.0004_owed_reports").create_owed_reports(apps, None)
    run_agent(trial, "susar_assessment")
    assert list_owed(trial) == {"initial": -3, "full": 5} and not list_findings(trial, status="open")


def test_reports_outlive_a_participant_who_is_struck_out(trial):
    event = confirm_event(trial)
    report = send_report(trial, "initial")
    strike_out_record(row=event.participant, actor=trial.dm, reason="Entered twice.")
    run_jobs()
    assert get_owed_report(trial, "follow_up").changes == {"is_on_record": [True, False]}
    browser = trial.create_client("safety")
    for name in ("findings", "expedited-reports", "expedited-reports-export", "api-expedited-reports"):
        assert b"ZQ-A-0" in browser.get(trial.build_url(f"oversight:{name}")).getvalue()
    for name in ("expedited-report", "case-summary"):
        assert "ZQ-A-0" in browser.get(trial.build_url(f"oversight:{name}", report)).text
    assert browser.get(report.finding.get_absolute_url()).status_code == 200
