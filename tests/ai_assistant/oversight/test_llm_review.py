"""Each agent with a model that is absent, fails, gives malformed output, lowers the verdict or
escalates it.
"""

import json
import re

import pytest

from ai_assistant.oversight.agents.base import redact_identifiers
from ai_assistant.oversight.llm_review import Opinion
from ai_assistant.oversight.registry import AGENT_DEFINITIONS
from ai_assistant.oversight.study_settings import update_oversight_settings
from metricis.participants.models import AdverseEvent
from metricis.participants.services.clinical import record_screening_value
from tests.ai_assistant.oversight.helpers import (
    NO_CRITERION,
    create_impact_report,
    enrol_candidates,
    enrol_participants,
    list_findings,
    load_events,
    make_change,
    make_criterion,
    report_event,
    run_agent,
    update_settings,
)
from tests.metricis.participants.helpers import get_relative_date, import_tables, publish_artifacts
from tests.study_fixture import build_small_design, run_jobs

LOWEST_VERDICTS = {task_type: definition.verdicts[0] for task_type, definition in AGENT_DEFINITIONS.items()}
FALLBACKS = {
    "eligibility_screening": "MARGINAL",
    "susar_assessment": "SUSAR_REQUIRED",
    "dsmb_signals": "FLAG_FOR_REVIEW",
    "trial_supervision": "REVIEW_REQUIRED",
    "amendment_advice": "REFER_TO_DSMB",
}
each_agent = pytest.mark.parametrize("task_type", FALLBACKS)


@pytest.fixture
def uneventful_trial(study_fixture):
    """A trial in which every agent's rules find nothing wrong."""
    publish_artifacts(study_fixture, [*build_small_design(), make_criterion("Age ≥ 50")])
    enrol_participants(study_fixture, 1)
    enrol_candidates(study_fixture, "ZQ-C-0")
    import_tables(
        study_fixture,
        sv=f"USUBJID,VISIT,SVSTDTC\nZQ-A-0,Baseline,{get_relative_date(-20)}\nZQ-P-0,Baseline,{get_relative_date(-20)}",
    )
    plan = {
        "enrolment_target": 4,
        "enrolment_start": get_relative_date(-20),
        "enrolment_end": get_relative_date(20),
    }
    update_oversight_settings(
        study=study_fixture.study,
        actor=study_fixture.dm,
        part="conduct",
        values={"send_participant_data": True, **plan},
    )
    report_event(study_fixture, causality="None")
    create_impact_report(study_fixture)
    return study_fixture


def collect_verdicts(study_fixture, task_type):
    return {finding.verdict for finding in run_agent(study_fixture, task_type)}


def mock_verdict(claude, verdict, reasoning="It looks so."):
    claude.set_default_response(Opinion, {"verdict": verdict, "explanation": reasoning})


def get_audit_data(study_fixture, finding):
    entries = [entry for entry in study_fixture.list_audit_entries() if entry.object_pk == str(finding.pk)]
    return entries[-1].detail.values["data"]


def test_with_no_model_the_rules_stand(uneventful_trial):
    for task_type in ("amendment_advice", *FALLBACKS):
        for finding in run_agent(uneventful_trial, task_type):
            assert (finding.verdict, finding.fallback) == (LOWEST_VERDICTS[task_type], False)
            assert "no API key" in finding.model["note"]
            facts = get_audit_data(uneventful_trial, finding)
            assert (facts["model_id"], facts["input_tokens"], facts["cost_usd"]) == ("", 0, 0)
            assert facts["fallback"] is False


@each_agent
def test_a_model_that_is_malformed_or_fails_gives_the_fallback(uneventful_trial, claude, task_type):
    faults = {
        "required form": lambda: claude.set_default_response(Opinion, "All is well."),
        "no usable verdict": lambda: mock_verdict(claude, "FINE"),
        "key was rejected": lambda: claude.fail_requests(401),
    }
    for expected_note, arrange in faults.items():
        arrange()
        finding = run_agent(uneventful_trial, task_type)[0]
        assert (finding.verdict, finding.rule_verdict) == (FALLBACKS[task_type], LOWEST_VERDICTS[task_type])
        assert (
            expected_note in finding.model["note"]
            and get_audit_data(uneventful_trial, finding)["fallback"] is True
        )


@each_agent
def test_a_reassuring_model_lowers_nothing(uneventful_trial, request, task_type):
    problem_setups = {
        "eligibility_screening": lambda: uneventful_trial.study.participants.update(age=None),
        "susar_assessment": lambda: AdverseEvent.objects.update(causality="Probable"),
        "dsmb_signals": lambda: uneventful_trial.study.participants.update(arm=""),
        "trial_supervision": lambda: update_settings(
            uneventful_trial, "conduct", enrolment_target=None, enrolment_start=None, enrolment_end=None
        ),
        "amendment_advice": lambda: create_impact_report(uneventful_trial, make_change("arm", "update")),
    }
    problem_setups[task_type]()
    mock_verdict(request.getfixturevalue("claude"), LOWEST_VERDICTS[task_type])
    finding = run_agent(uneventful_trial, task_type)[0]
    assert finding.verdict == FALLBACKS[task_type] and "cannot lower" in finding.model["note"]


def test_signals_and_a_halt_stand_whether_the_model_reassures_or_fails(study_fixture, claude):
    mock_verdict(claude, "NO_SIGNAL")
    enrol_participants(study_fixture, 12)
    update_settings(
        study_fixture, "safety", stopping_rules=[{"term": "Rash", "rate": 0.2, "probability": 0.99}]
    )
    load_events(study_fixture, "Rash", [f"ZQ-A-{n}" for n in range(8)])
    assert collect_verdicts(study_fixture, "dsmb_signals") == {"SIGNAL", "STOPPING_RULE_MET"}
    claude.fail_requests(401)
    assert collect_verdicts(study_fixture, "dsmb_signals") == {
        "SIGNAL",
        "STOPPING_RULE_MET",
        "FLAG_FOR_REVIEW",
    }
    create_impact_report(study_fixture)
    assert collect_verdicts(study_fixture, "amendment_advice") == {"HALT"}


@each_agent
def test_a_model_may_raise_concern_and_is_asked_only_once(uneventful_trial, claude, task_type):
    mock_verdict(claude, AGENT_DEFINITIONS[task_type].verdicts[-1], "The timing is suggestive.")
    finding, request_count = run_agent(uneventful_trial, task_type)[0], len(claude.requests)
    # It can never exclude anyone, or declare a signal or a stopping rule met.
    assert finding.verdict == (FALLBACKS | {"amendment_advice": "HALT"})[task_type]
    facts = get_audit_data(uneventful_trial, finding)
    assert facts["model_id"] and facts["output_tokens"] and facts["cost_usd"] and "seconds" in facts
    assert facts["fallback"] is False
    assert (
        run_agent(uneventful_trial, task_type)[0].verdict == finding.verdict
        and len(claude.requests) == request_count
    )
    viewer = uneventful_trial.create_client(
        {"trial_supervision": "dm"}.get(task_type, "safety" if finding.agent_definition.unblinded else "pi")
    )
    assert (
        "The timing is suggestive."
        in viewer.get(uneventful_trial.build_url("oversight:finding", finding)).text
    )


def test_a_model_cannot_widen_what_is_reportable(uneventful_trial, claude):
    mock_verdict(claude, "SUSAR_REQUIRED")
    update_settings(uneventful_trial, "safety", expected_reactions=["Nausea"])
    report_event(uneventful_trial, term="Nausea")
    report_event(uneventful_trial, term="Neutropenia", grade=4, **NO_CRITERION)
    report_event(uneventful_trial, term="Headache", **NO_CRITERION)
    found = {finding.title: finding.verdict for finding in list_findings(uneventful_trial)}
    assert found == {"Pancreatitis": "SUSAR_REQUIRED", "Nausea": "NOT_SUSAR", "Neutropenia": "NOT_SUSAR"}


def test_a_fallback_is_lifted_when_the_model_answers_and_invented_numbers_are_not_shown(
    uneventful_trial, claude
):
    claude.fail_requests(401)
    assert run_agent(uneventful_trial, "susar_assessment")[0].due_on == get_relative_date(13)
    claude.failure = None
    mock_verdict(claude, "NOT_SUSAR", "It began 412 days after dosing.")
    [finding] = run_agent(uneventful_trial, "susar_assessment")
    assert (finding.verdict, finding.fallback, finding.model["reasoning"]) == ("NOT_SUSAR", False, "")


def test_without_the_opt_in_only_unnamed_counts_leave(uneventful_trial, claude):
    mock_verdict(claude, "NO_SIGNAL")
    update_settings(uneventful_trial, "conduct", send_participant_data=False)
    load_events(uneventful_trial, "Alopecia", ["ZQ-P-0"])
    for task_type in ("susar_assessment", "eligibility_screening"):
        finding = run_agent(uneventful_trial, task_type)[0]
        assert finding.verdict == LOWEST_VERDICTS[task_type] and "not opted in" in finding.model["note"]
    sent = " ".join(request.get_data_block("case") for request in claude.requests)
    assert "participants_by_arm" in sent and not re.search("ZQ-|Alopecia|Pancreatitis|Zetamab|101", sent)


def test_with_the_opt_in_a_case_has_study_days_and_no_identifier(uneventful_trial, claude):
    mock_verdict(claude, "NOT_SUSAR")
    person = uneventful_trial.study.participants.get(identifier="ZQ-C-0")
    import_tables(uneventful_trial, mh=f"USUBJID,MHTERM,MHSTDTC\nZQ-C-0,Gout,{get_relative_date(-40)}")
    record_screening_value(participant=person, actor=uneventful_trial.dm, name="Locker", value="55512")
    report_event(uneventful_trial, term=f"Fall of ZQ-A-0 on {get_relative_date(-18)}, chart 8841236")
    run_jobs()
    cases = [json.loads(request.get_data_block("case")) for request in claude.requests]
    [case] = [case for case in cases if case.get("event", {}).get("term", "").startswith("Fall")]
    assert (case["event"]["start_day"], case["doses"][0]["start_day"], case["doses"][0]["dose"]) == (3, 1, 73)
    assert [case["conditions"][0]["start_day"] for case in cases if "conditions" in case] == [-10]
    assert not re.search(rf"ZQ-|Zetamab|8841236|55512|{person.pk}|\d{{4}}-\d\d", json.dumps(cases))


@pytest.mark.parametrize(
    "typed", ["12 March 2026", "March 12, 2026", "12MAR26", "12/3/26", "3rd May", "2026"]
)
def test_dates_are_taken_out_of_typed_text(typed):
    assert not re.search(r"\d|(?i:mar|may)", redact_identifiers(f"Fell on {typed} at home", "P-1"))
    assert redact_identifiers("Type 2 diabetes, marked", "P-1") == "Type 2 diabetes, marked"


def test_an_exclusion_stands_against_a_reassuring_model_and_goes_to_the_pi_if_it_fails(
    uneventful_trial, claude
):
    uneventful_trial.study.participants.update(age=30)
    claude.fail_requests(401)
    finding = run_agent(uneventful_trial, "eligibility_screening")[0]
    assert (finding.verdict, finding.rule_verdict, finding.fallback) == ("MARGINAL", "EXCLUDED", True)
    assert finding.reasons == ["Inclusion 1 is not met. Age is 30."]
    claude.failure = None
    mock_verdict(claude, "ELIGIBLE")
    assert collect_verdicts(uneventful_trial, "eligibility_screening") == {"EXCLUDED"}
