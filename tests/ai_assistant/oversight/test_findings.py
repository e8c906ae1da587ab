"""From new data to a decided finding, with no model."""

import pytest
from django.core import mail
from django.utils.html import escape
from django.utils.module_loading import import_string
from django_q.models import Schedule

from ai_assistant.oversight.decisions import compute_agreement, reopen_finding
from ai_assistant.oversight.models import Report
from ai_assistant.oversight.registry import SUSAR
from metricis.core.errors import ConflictError, InvalidInputError, PermissionDeniedError
from metricis.participants.services.clinical import record_screening_value
from metricis.studies.services import remove_member, set_member
from tests.ai_assistant.oversight.helpers import (
    correct_event,
    create_impact_report,
    enrol_candidates,
    enrol_participants,
    list_findings,
    load_events,
    make_change,
    make_criterion,
    record_decision,
    report_event,
    run_agent,
    update_settings,
)
from tests.metricis.participants.helpers import get_relative_date, import_tables, publish_artifacts
from tests.study_fixture import build_small_design, get_or_create_user, run_jobs


@pytest.fixture
def trial(study_fixture):
    enrol_participants(study_fixture)
    return study_fixture


def run_daily_schedule():
    import_string(Schedule.objects.get(name="Daily oversight", schedule_type=Schedule.DAILY).func)()
    run_jobs()


def test_a_new_event_is_assessed_once_however_often_the_agents_run(trial):
    report_event(trial)
    assert {run.task_type for run in trial.study.runs.all()} == {
        "susar_assessment",
        "dsmb_signals",
        "trial_supervision",
    }
    [finding], count = list_findings(trial), trial.study.findings.count()
    assert (finding.verdict, finding.due_on, finding.urgent) == (
        "SUSAR_REQUIRED",
        get_relative_date(13),
        False,
    )
    run_daily_schedule()
    assert run_agent(trial, "susar_assessment") == [finding]
    record_decision(trial, finding)
    run_daily_schedule()
    assert trial.study.findings.count() == count and finding.runs.count() == 4


def test_the_findings_of_a_run_include_those_that_an_earlier_one_raised(trial):
    report_event(trial)
    api = trial.create_api_client("safety")
    started = api.post(
        trial.build_url("ai_assistant:api-runs"), {"task_type": "susar_assessment"}, format="json"
    ).json()
    run_jobs()
    [found] = api.get(trial.build_url("oversight:api-findings"), {"run": started["id"]}).json()["results"]
    assert (found["verdict"], found["status"], found["participant"]) == ("SUSAR_REQUIRED", "open", "ZQ-A-0")
    assert api.get(trial.build_url("oversight:api-findings"), {"run": "nonsense"}).status_code == 400


def test_the_susar_rules_run_when_the_assistant_is_off(trial, settings):
    settings.AI_ENABLED = False
    report_event(trial)
    assert [finding.task_type for finding in trial.study.findings.all()] == ["susar_assessment"]
    with pytest.raises(PermissionDeniedError):
        run_agent(trial, "dsmb_signals")


def test_with_no_date_of_awareness_it_is_urgent_and_asks_for_it(trial):
    report_event(trial, aware_on=None)
    [finding] = list_findings(trial)
    assert finding.urgent and finding.due_on is None and "sponsor first knew" in finding.missing[0]
    trial.create_client("safety").post(
        trial.build_url("oversight:finding-awareness", finding), {"aware_on": get_relative_date(-16)}
    )
    run_jobs()
    [finding] = list_findings(trial)
    assert (finding.urgent, finding.due_on, finding.overdue, finding.missing) == (
        False,
        get_relative_date(-1),
        True,
        [],
    )


def test_a_case_that_worsens_is_recomputed_and_cannot_be_decided_on_the_old_facts(trial):
    event = report_event(trial)
    correct_event(trial, event, life_threatening=True, worsened_on=get_relative_date(-1))
    [finding] = list_findings(trial)
    assert (finding.due_on, finding.detail["full_report_due_on"]) == (
        get_relative_date(6),
        str(get_relative_date(14)),
    )
    stale = {"verdict": "NOT_SUSAR", "reason": "My careful reasons.", "revision": 1}
    assert (
        trial.create_api_client("safety")
        .post(trial.build_url("oversight:api-finding-decide", finding), stale)
        .status_code
        == 409
    )
    page = trial.create_client("safety").post(trial.build_url("oversight:finding", finding), stale)
    assert "has changed since you read it" in page.text and "My careful reasons." in page.text


def test_a_decided_case_that_worsens_is_raised_again(trial):
    event = report_event(trial, aware_on=get_relative_date(-17))
    record_decision(trial, list_findings(trial)[0])
    correct_event(trial, event, action_taken="Drug withdrawn")
    assert len(list_findings(trial)) == 1
    correct_event(trial, event, death=True, worsened_on=get_relative_date(0))
    # The 15-day report was never sent, so the death does not postpone it.
    assert [(f.status, f.due_on) for f in list_findings(trial)] == [
        ("decided", get_relative_date(-2)),
        ("open", get_relative_date(-2)),
    ]


def test_a_finding_that_no_longer_holds_waits_for_a_person(trial):
    event = report_event(trial)
    correct_event(trial, event, hospitalisation=False)
    [finding] = list_findings(trial)
    assert finding.is_open and finding.lapsed
    record_decision(trial, finding, "NOT_SUSAR")
    correct_event(trial, event, hospitalisation=True)
    assert [f.status for f in list_findings(trial)] == ["decided", "open"]


def test_the_inbox_has_the_urgent_first_and_then_goes_by_deadline(trial):
    for term, aware in (
        ("Later", get_relative_date(-1)),
        ("Late", get_relative_date(-17)),
        ("Undated", None),
    ):
        report_event(trial, term=term, aware_on=aware)
    listed = (
        trial.create_api_client("safety")
        .get(trial.build_url("oversight:api-findings"), {"task_type": "susar_assessment"})
        .json()
    )
    order = [(found["title"], found["overdue"]) for found in listed["results"]]
    assert order == [("Undated", False), ("Late", True), ("Later", False)]
    assert "Undated" not in trial.create_client("dm").get(trial.build_url("oversight:findings")).text


def test_the_inbox_takes_the_same_queries_however_full(trial, django_assert_max_num_queries):
    rows = [f"ZQ-A-0,Event {n},Y" for n in range(30)]
    import_tables(trial, ae="\n".join(["USUBJID,AETERM,AESHOSP", *rows]))
    run_jobs()
    browser = trial.create_client("safety")
    for name in ("oversight:findings", "oversight:api-findings"):
        with django_assert_max_num_queries(16):
            assert "Event 29" in browser.get(trial.build_url(name)).text


def test_a_decision_needs_a_reason_and_is_made_once(trial):
    [finding] = run_agent(trial, "trial_supervision")
    url, api = trial.build_url("oversight:api-finding-decide", finding), trial.create_api_client("dm")
    for invalid_body in ({"verdict": "ON_TRACK", "reason": " "}, {"verdict": "HALT", "reason": "Why not."}):
        assert api.post(url, invalid_body).status_code == 400
    valid_body = {"verdict": "ON_TRACK", "reason": "No plan is needed."}
    assert api.post(url, valid_body).json()["status"] == "decided"
    assert api.post(url, valid_body).status_code == 409
    [entry] = trial.list_audit_entries("ai_finding_decide")
    assert (entry.actor_name, entry.detail.values["reason"]) == ("dm", "No plan is needed.")


def test_an_agent_that_reviewers_often_overrule_needs_a_second_reviewer(trial):
    update_settings(trial, "conduct", agreement_threshold=0.8)
    import_tables(trial, ae="\n".join(["USUBJID,AETERM,AESHOSP", *(f"ZQ-A-0,Event {n},Y" for n in range(6))]))
    run_jobs()
    *earlier, last = list_findings(trial)
    for n, finding in enumerate(earlier):
        assert record_decision(trial, finding, "NOT_SUSAR" if n < 2 else None).status == "decided"
    assert compute_agreement(trial.study, SUSAR).rate == 0.6
    assert not compute_agreement(trial.study, SUSAR).second_reviewer
    second = get_or_create_user("second")
    set_member(study=trial.study, actor=trial.dm, username="second", role="safety_officer")
    assert "Two reviewers" in trial.create_client("pi").get(trial.build_url("oversight:agreement")).text
    assert record_decision(trial, last).is_open
    with pytest.raises(ConflictError):
        record_decision(trial, last)
    assert last.safety_reports.get().is_owed
    assert record_decision(trial, last, "NOT_SUSAR", second).outcome == "SUSAR_REQUIRED"

    reopen_finding(finding=last, actor=second, reason="A slip.")
    assert record_decision(trial, last, "NOT_SUSAR").is_open
    remove_member(member=trial.study.members.get(user=second), actor=trial.dm)
    assert record_decision(trial, last, "NOT_SUSAR").outcome == "NOT_SUSAR"


def test_email_goes_to_the_deciding_role_with_no_participant_data(trial, settings):
    for person in (trial.safety, trial.pi):
        person.email = f"{person.username}@example.org"
        person.save()
    report_event(trial, aware_on=get_relative_date(-17))
    assert mail.outbox == []
    settings.MAIL_CONFIGURED = True
    run_daily_schedule()
    report_event(trial, "ZQ-A-1", term="Seizure")
    assert len(mail.outbox) == 2 and {tuple(sent.to) for sent in mail.outbox} == {("safety@example.org",)}
    text = " ".join(sent.subject + sent.body for sent in mail.outbox)
    assert "Overdue: 1" in text and trial.build_url("oversight:findings") in text
    assert not [
        word
        for word in ("ZQ-", "Pancreatitis", "Seizure", "Zetamab", str(get_relative_date(-17)))
        if word in text
    ]


def test_no_blinded_role_learns_an_arm_a_dose_or_a_signal(study_fixture):
    enrol_participants(study_fixture, 20)
    update_settings(
        study_fixture,
        "safety",
        control_arm="Placebo",
        stopping_rules=[{"term": "Rash", "rate": 0.2, "probability": 0.9}],
    )
    load_events(study_fixture, "Alopecia", [f"ZQ-A-{n}" for n in range(15)])
    load_events(study_fixture, "Rash", [f"ZQ-A-{n}" for n in range(9)])
    [stop] = list_findings(study_fixture, "dsmb_signals", verdict="STOPPING_RULE_MET")
    assert stop.title == "Rash: Zetamab" and stop.urgent
    create_impact_report(study_fixture)
    [advice] = run_agent(study_fixture, "amendment_advice")
    assert advice.verdict == "HALT"
    body = {"verdict": "STOPPING_RULE_MET", "reason": "All are on Zetamab."}
    assert (
        study_fixture.create_api_client("safety")
        .post(study_fixture.build_url("oversight:api-finding-decide", stop), body)
        .status_code
        == 200
    )
    run_jobs()
    assert run_agent(study_fixture, "amendment_advice")[0].verdict == "HALT"
    seen = [
        study_fixture.create_client("safety").get(study_fixture.build_url(name)).text
        for name in ("oversight:safety-report", "oversight:api-safety-report")
    ]
    assert "Alopecia" in seen[0] and "Placebo" not in "".join(seen) and 'signal"' not in seen[1]
    for role in ("dm", "pi", "monitor"):
        browser = study_fixture.create_client(role)
        names = (
            "studies:api-audit",
            "oversight:api-findings",
            "ai_assistant:api-runs",
            "oversight:findings",
            "oversight:conduct-report",
            "oversight:api-conduct-report",
        )
        text = "".join(browser.get(study_fixture.build_url(name), {"limit": 1000}).text for name in names)
        assert "ai_finding_create" in text and "Alopecia" not in text
        seen.append(text + browser.get(study_fixture.build_url("oversight:finding", advice)).text)
    assert "Zetamab" not in "".join(seen)
    assert (
        "Zetamab"
        in study_fixture.create_client("safety")
        .get(study_fixture.build_url("oversight:safety-report"), {"view": "unblinded"})
        .text
    )


def test_a_decided_signal_returns_only_when_its_evidence_has_grown_by_half(study_fixture):
    enrol_participants(study_fixture, 20)
    for count, expected in ((10, 1), (12, 1), (15, 2)):
        load_events(study_fixture, "Rash", [f"ZQ-A-{n}" for n in range(count)])
        raised = list_findings(study_fixture, "dsmb_signals", title="Rash")
        assert len(raised) == expected
        if raised[-1].is_open:
            record_decision(study_fixture, raised[-1])


def test_settings_are_checked_audited_and_acted_on(trial):
    report_event(trial)
    api, url = trial.create_api_client("safety"), trial.build_url("oversight:api-safety-settings")
    for invalid_body in (
        {"suspected_causality": ["possible"]},
        {"stopping_rules": [{"rate": 2}]},
        {"x": 1},
        [],
    ):
        assert api.patch(url, invalid_body, format="json").status_code == 400
    assert api.patch(url, {"expected_reactions": ["Pancreatitis"]}, format="json").status_code == 200
    run_jobs()
    assert list_findings(trial)[0].verdict == "NOT_SUSAR"
    values = trial.list_audit_entries("oversight_settings_update")[0].detail.values
    assert (values["before"], values["after"]) == (
        {"expected_reactions": []},
        {"expected_reactions": ["Pancreatitis"]},
    )


def test_the_settings_pages_take_percentages_and_keep_what_was_typed(trial):
    browser, url = trial.create_client("safety"), trial.build_url("oversight:safety-settings")
    form = {"suspected_causality": ["probable", "definite"], "group_by": "actual", "false_discovery_rate": 10}
    form |= {"expected_reactions": "Rash\r\n\r\n Nausea ", "form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0}
    form |= {"form-0-counts": "death", "form-0-rate": 5, "form-0-min_participants": 3}
    assert "The rule needs this." in (page := browser.post(url, form).text) and "Nausea" in page
    assert browser.post(url, form | {"form-0-probability": 90}).status_code == 302
    saved = trial.create_api_client("safety").get(trial.build_url("oversight:api-safety-settings")).json()
    assert (saved["expected_reactions"], saved["stopping_rules"][0]["rate"]) == (["Rash", "Nausea"], 0.05)
    limits = dict.fromkeys(
        ["enrolment_tolerance", "max_dropout", "max_missed_visits", "max_out_of_window"], 25
    )
    page = trial.create_client("dm").post(
        trial.build_url("oversight:conduct-settings"), limits | {"enrolment_target": 90}
    )
    assert "needs a target, a first day and a last day" in page.text


def test_supervision_finds_slow_enrolment_and_the_site_that_misses_visits(study_fixture):
    publish_artifacts(study_fixture, build_small_design())
    enrol_participants(study_fixture, 12, started=-60, sites=("101", "102", "103"))
    attendees = study_fixture.study.participants.exclude(site__code="103").values_list(
        "identifier", flat=True
    )
    rows = [
        f"{name},Baseline,{get_relative_date(-60)}"
        for name in study_fixture.study.participants.values_list("identifier", flat=True)
    ]
    rows += [f"{name},Week 4,{get_relative_date(-28 if n == 0 else -29)}" for n, name in enumerate(attendees)]
    import_tables(study_fixture, sv="\n".join(["USUBJID,VISIT,SVSTDTC", *rows]))
    update_settings(
        study_fixture,
        "conduct",
        enrolment_target=100,
        enrolment_start=get_relative_date(-90),
        enrolment_end=get_relative_date(10),
    )
    assert [finding.title for finding in run_agent(study_fixture, "trial_supervision")] == [
        "Enrolment is behind plan",
        "Missed visits: above the study's limit",
        "Missed visits: high at site 103",
    ]
    report = (
        study_fixture.create_api_client("dm")
        .get(study_fixture.build_url("oversight:api-conduct-report"))
        .json()["content"]
    )
    overall = {indicator["key"]: indicator["overall"] for indicator in report["indicators"]}
    assert (overall["missed"], overall["out_of_window"]) == ([8, 48], [1, 40])
    assert (
        "Very high"
        in study_fixture.create_client("dm").get(study_fixture.build_url("oversight:conduct-report")).text
    )


def test_screening_follows_each_new_value_and_can_go_to_the_ethics_board(study_fixture):
    publish_artifacts(
        study_fixture,
        [*build_small_design(), make_criterion("Age ≥ 50"), make_criterion("MMSE of 10 to 23", number=2)],
    )
    enrol_participants(study_fixture, 1)
    enrol_candidates(study_fixture, "C-1", "C-2")
    first, second = run_agent(study_fixture, "eligibility_screening")
    assert (first.verdict, first.fallback) == ("MARGINAL", True)
    assert record_decision(study_fixture, second, "REFER_TO_ETHICS_BOARD").is_open and second.referred_at
    with pytest.raises(InvalidInputError):
        record_decision(study_fixture, second, "MARGINAL")
    assert record_decision(study_fixture, second, "ELIGIBLE").agreed is None
    for score, verdict in (("28", "EXCLUDED"), ("20", "ELIGIBLE")):
        record_screening_value(
            participant=first.participant, actor=study_fixture.dm, name="MMSE", value=score
        )
        run_jobs()
        first.refresh_from_db()
        assert first.verdict == verdict
    assert (
        "MMSE is 20."
        in study_fixture.create_client("pi").get(study_fixture.build_url("oversight:finding", first)).text
    )
    assert not study_fixture.study.findings.filter(task_type="eligibility_screening", lapsed=True)
    with pytest.raises(InvalidInputError):
        run_agent(study_fixture, "eligibility_screening", participant_id="Nobody")


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        (make_change(), "PROCEED"),
        (make_change("arm", "update", "cosmetic"), "PROCEED"),
        (make_change("arm", "update"), "REFER_TO_DSMB"),
        (make_change("eligibility_criterion", "deprecate"), "REFER_TO_DSMB"),
        (make_change(action="deprecate", level="breaking"), "REFER_TO_DSMB"),
        (make_change(action="update", text="Week 4: ECG is removed."), "REFER_TO_DSMB"),
    ],
)
def test_advice_follows_what_the_amendment_changes(study_fixture, changed, verdict):
    create_impact_report(study_fixture, changed)
    assert run_agent(study_fixture, "amendment_advice")[0].verdict == verdict


def test_advice_is_never_to_proceed_with_no_report_or_an_open_susar(trial):
    [finding] = run_agent(trial, "amendment_advice")
    assert (finding.verdict, finding.fallback) == ("REFER_TO_DSMB", True)
    create_impact_report(trial)
    report_event(trial)
    assert run_agent(trial, "amendment_advice")[0].verdict == "REFER_TO_DSMB"
    record_decision(trial, list_findings(trial)[0])
    assert run_agent(trial, "amendment_advice")[0].verdict == "PROCEED"
    trial.study.runs.filter(task_type="dsmb_signals").update(status="failed")
    assert "not been assessed" in run_agent(trial, "amendment_advice")[0].reasons[0]


def test_advice_reads_a_real_impact_report(study_fixture):
    publish_artifacts(study_fixture, build_small_design())
    enrol_participants(study_fixture)
    for description, verdict in (("Add a Week 6 visit", "PROCEED"), ("Remove Week 4", "REFER_TO_DSMB")):
        report = study_fixture.run_task("amendment_analysis", description=description).impact_report
        [finding] = run_agent(study_fixture, "amendment_advice")
        assert (finding.verdict, finding.detail["impact_report_id"]) == (verdict, str(report.pk))
    assert (
        report.get_absolute_url()
        in study_fixture.create_client("pi").get(study_fixture.build_url("oversight:finding", finding)).text
    )


def test_a_death_that_only_the_severity_tells_of_is_assessed_and_counted(trial):
    import_tables(trial, ae="USUBJID,AETERM,AESER,AESEV,AEREL\nZQ-A-0,Sepsis,N,FATAL,POSSIBLE")
    run_jobs()
    [finding] = list_findings(trial)
    assert (finding.verdict, finding.detail["days"]) == ("SUSAR_REQUIRED", 7)
    rows = Report.objects.get(run__task_type="dsmb_signals").content["blinded"]["rows"]
    assert [row["total"] for row in rows if row["term"] == "Death"] == [[1, 4]]


def test_a_case_that_was_ruled_out_comes_back_when_the_site_gives_its_causality(trial):
    event = report_event(trial, causality="")
    record_decision(trial, list_findings(trial)[0], "NOT_SUSAR")
    correct_event(trial, event, causality="Definite")
    assert [finding.verdict for finding in list_findings(trial, status="open")] == ["SUSAR_REQUIRED"]


def test_open_advice_follows_the_safety_findings(trial):
    create_impact_report(trial)
    assert [advice.verdict for advice in run_agent(trial, "amendment_advice")] == ["PROCEED"]
    report_event(trial)
    assert [advice.verdict for advice in list_findings(trial, "amendment_advice")] == ["REFER_TO_DSMB"]
    record_decision(trial, list_findings(trial)[0])
    run_jobs()
    run_daily_schedule()
    assert [(f.verdict, f.revision) for f in list_findings(trial, "amendment_advice")] == [("PROCEED", 3)]


def test_imported_history_rescreens_those_who_were_screened(trial):
    publish_artifacts(trial, [*build_small_design(), make_criterion("History of stroke", "exclusion")])
    enrol_candidates(trial, "C-1", "C-2")
    import_tables(trial, mh="USUBJID,MHTERM,MHDECOD\nC-1,Gout,Gout")
    [finding] = run_agent(trial, "eligibility_screening", participant_id="C-1")
    assert record_decision(trial, finding).outcome == "ELIGIBLE"
    import_tables(trial, mh="USUBJID,MHTERM,MHDECOD\nC-1,Stroke,Stroke")
    run_jobs()
    assert [f.verdict for f in list_findings(trial, "eligibility_screening", status="open")] == ["EXCLUDED"]


def test_findings_written_in_batches_are_kept_once(trial, monkeypatch):
    monkeypatch.setattr("ai_assistant.oversight.runner.iter_batches", lambda rows: ([row] for row in rows))
    enrol_candidates(trial, *"ABCD")
    first = run_agent(trial, "eligibility_screening")
    assert len(first) == 4 and run_agent(trial, "eligibility_screening") == first
    assert not list_findings(trial, "eligibility_screening", lapsed=True)
    assert sum(entry.object_pk == str(first[0].pk) for entry in trial.list_audit_entries()) == 1


def test_the_first_page_tells_each_role_of_its_own_findings(trial):
    report_event(trial, aware_on=None)
    page = f"/studies/{trial.study.pk}/"
    assert "1 is urgent" in trial.create_client("safety").get(page, follow=True).text
    assert "your decision" not in trial.create_client("pi").get(page, follow=True).text


def test_imported_screening_values_start_screening(trial):
    publish_artifacts(trial, [*build_small_design(), make_criterion("MMSE score of 10 to 23")])
    enrol_candidates(trial, "C-0", "C-1", "C-2")
    rows = [f"C-{n},MMSE,{score},{get_relative_date(-25)}" for n, score in enumerate((20, 28))]
    import_tables(trial, qs="\n".join(["USUBJID,QSTEST,QSORRES,QSDTC", *rows]))
    run_jobs()
    found = {f.participant.identifier: f.verdict for f in list_findings(trial, "eligibility_screening")}
    assert found == {"C-0": "ELIGIBLE", "C-1": "EXCLUDED", "C-2": "MARGINAL"}


def test_a_rejected_awareness_date_is_rendered_again_with_the_error(trial):
    report_event(trial)
    [finding] = list_findings(trial)
    values = {"aware_on": get_relative_date(30), "reason": "Corrected from the fax"}
    response = trial.create_client("safety").post(
        trial.build_url("oversight:finding-awareness", finding), values
    )
    [error] = response.context["awareness"].non_field_errors()
    assert response.status_code == 400 and "future" in error and escape(error) in response.text
    assert all(f'value="{value}"' in response.text for value in values.values())
