"""Helpers that build a small running trial through the real services."""

from ai_assistant.amendments.models import ImpactReport
from ai_assistant.models import AgentRun
from ai_assistant.oversight.decisions import decide_finding
from ai_assistant.oversight.study_settings import update_oversight_settings
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.participants.models import AdverseEvent
from metricis.participants.services.clinical import record_adverse_event, update_adverse_event
from metricis.participants.services.participants import enrol_participant
from tests.metricis.participants.helpers import get_relative_date, import_tables
from tests.study_fixture import run_jobs

AGENT_ROLES = {
    "eligibility_screening": "pi",
    "susar_assessment": "safety",
    "dsmb_signals": "safety",
    "trial_supervision": "dm",
    "amendment_advice": "pi",
}
NO_CRITERION = dict.fromkeys(["serious", *AdverseEvent.CRITERIA], False)


def make_criterion(text, kind="inclusion", number=1):
    oid = f"IE.{kind.upper()}_{number}"
    return EligibilityCriterion(criterion_oid=oid, name=oid, kind=kind, number=str(number), text=text)


def enrol_participants(study_fixture, per_arm=2, started=-20, sites=("101",)):
    """ZQ-A-0… on Zetamab at 73 mg, and ZQ-P-0… on placebo. All are 60."""
    participants = [
        (f"ZQ-{arm[0] if arm == 'Placebo' else 'A'}-{n}", sites[n % len(sites)], arm)
        for arm in ("Zetamab", "Placebo")
        for n in range(per_arm)
    ]
    dm = [
        f"{name},{site},{arm},{get_relative_date(started)},{get_relative_date(started - 7)},60,F"
        for name, site, arm in participants
    ]
    ex = [
        f"{name},{arm},{73 * (arm != 'Placebo')},mg,{get_relative_date(started)}"
        for name, _, arm in participants
    ]
    import_tables(
        study_fixture,
        dm="\n".join(["USUBJID,SITEID,ARM,RFSTDTC,RFICDTC,AGE,SEX", *dm]),
        ex="\n".join(["USUBJID,EXTRT,EXDOSE,EXDOSU,EXSTDTC", *ex]),
    )


def enrol_candidates(study_fixture, *identifiers):
    """Women of 60 who are in screening."""
    values = {"site": "101", "age": 60, "sex": "F", "enrolled_on": get_relative_date(-30)}
    return [
        enrol_participant(study=study_fixture.study, actor=study_fixture.dm, identifier=name, **values)
        for name in identifiers
    ]


def correct_event(study_fixture, event, **values):
    update_adverse_event(event=event, actor=study_fixture.dm, reason="Follow-up.", **values)
    run_jobs()


def load_events(study_fixture, term, identifiers):
    rows = [f"{name},{term},{term},N,NONE,{get_relative_date(-5)}" for name in identifiers]
    import_tables(study_fixture, ae="\n".join(["USUBJID,AETERM,AEDECOD,AESER,AEREL,AESTDTC", *rows]))
    run_jobs()


def report_event(study_fixture, identifier="ZQ-A-0", **values):
    """By default an admission that is possibly related, of which the sponsor learned two days ago."""
    defaults = {
        "term": "Pancreatitis",
        "start": str(get_relative_date(-18)),
        "grade": 3,
        "causality": "Possible",
    }
    defaults |= NO_CRITERION | {"hospitalisation": True, "aware_on": get_relative_date(-2)}
    participant = study_fixture.study.participants.get(identifier=identifier)
    event = record_adverse_event(participant=participant, actor=study_fixture.dm, **defaults | values)
    run_jobs()
    return event


def update_settings(study_fixture, part, **values):
    actor = study_fixture.safety if part == "safety" else study_fixture.dm
    update_oversight_settings(study=study_fixture.study, actor=actor, part=part, values=values)
    run_jobs()


def run_agent(study_fixture, task_type, **inputs):
    """Run the agent, and return the run's findings."""
    agent_run = study_fixture.run_task(
        task_type, actor=getattr(study_fixture, AGENT_ROLES[task_type]), **inputs
    )
    assert agent_run.status == "completed", agent_run.error_message
    return list(agent_run.findings.order_by("title"))


def list_findings(study_fixture, task_type="susar_assessment", **conditions):
    return list(study_fixture.study.findings.filter(task_type=task_type, **conditions).order_by("created_at"))


def record_decision(study_fixture, finding, verdict=None, actor=None):
    actor = actor or getattr(study_fixture, AGENT_ROLES[finding.task_type])
    return decide_finding(
        finding=finding, actor=actor, verdict=verdict or finding.verdict, reason="I have read it."
    )


def make_change(
    artifact_type="study_event_def", action="create", level="compatible", text="Week 6 is added."
):
    return {"artifact_type": artifact_type, "action": action, "level": level, "text": text, "need": "nothing"}


def create_impact_report(study_fixture, *changes):
    analysis = AgentRun.objects.create(
        study=study_fixture.study, task_type="amendment_analysis", status="completed"
    )
    return ImpactReport.objects.create(
        study=study_fixture.study,
        run=analysis,
        changeset=study_fixture.propose_changeset([make_criterion("Able to swallow.", number=99)]),
        title="Add Week 6",
        as_of=get_relative_date(),
        changes=list(changes or [make_change()]),
        totals={"on_study": 4, "added": 4},
    )
