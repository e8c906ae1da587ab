"""The demo's second study, which is already running. Background jobs build it through the real services.

Each step is one job. One short transaction deletes the step's `Job` row, performs the step and enqueues the
next, so a step takes effect exactly once across restarts and SQLite's write lock is released between steps.
"""

import logging
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial

from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction

from ai_assistant.models import ACTIVE_STATUSES
from ai_assistant.oversight.decisions import decide_finding
from ai_assistant.oversight.models import SafetyReportKind
from ai_assistant.oversight.registry import SUSAR
from ai_assistant.oversight.rules.susar import SUSAR_REQUIRED
from ai_assistant.oversight.safety_reports.services import record_submission
from ai_assistant.oversight.study_settings import update_oversight_settings
from ai_assistant.oversight.triggers import has_active_run
from ai_assistant.services import get_disabled_reason, get_task, start_run
from changesets.models import ChangeSet
from changesets.review_actions import accept_confident_items
from changesets.services import apply_changeset, create_changeset
from metricis.audit.models import AuditEntry
from metricis.design.artifacts import Artifact
from metricis.design.catalogue.models import load_catalogue
from metricis.design.proposals import Proposal, ProposalSet
from metricis.design.services import approve_version, publish_version, submit_version
from metricis.jobs.models import Job
from metricis.jobs.queue import JobHandler, RetryJob
from metricis.operations import demo_data, demo_design
from metricis.operations.demo import add_demo_members, get_demo_password
from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.runs import preview_cutover, start_cutover
from metricis.participants.importing.services import import_files
from metricis.participants.models import AdverseEvent, CutoverStatus, Participant, ParticipantStatus
from metricis.participants.services.assessments import complete_assessment, start_assessment
from metricis.participants.services.clinical import record_adverse_event, update_adverse_event
from metricis.participants.services.consents import record_consent
from metricis.participants.version_history import get_site_today
from metricis.studies.access import lock_study
from metricis.studies.models import Study
from metricis.studies.services import create_study, save_site

logger = logging.getLogger(__name__)

STUDY_NAME = "MERIDIAN-2 (running demo)"
RATIONALE = "Generated for the demo."
BATCH_SIZE = 4
ACTIVATED_SITE_CODES = ("201", "202")
RECONSENT_COUNT = 12


@transaction.atomic
def start_running_study() -> None:
    """Creates the study and enqueues its first step, once per database. Requires the demo users."""
    # The audit entry keeps the original name, so a renamed study is not created again.
    if AuditEntry.objects.filter(action="study_create", detail__body__contains=STUDY_NAME).exists():
        return
    manager = User.objects.get(username="dm")
    if not manager.has_perm("studies.add_study"):
        return
    study = create_study(name=STUDY_NAME, actor=manager)
    for code, (name, country, time_zone) in demo_data.SITES.items():
        save_site(study=study, actor=manager, code=code, name=name, country=country, time_zone=time_zone)
    add_demo_members(study, manager, coordinator_site_code=ACTIVATED_SITE_CODES[0])
    step_handler.enqueue(f"{study.pk} 0")


def _get_cutoff_date(study: Study) -> date:
    """Returns the day before the study's creation in UTC, which is not in the future in any time zone."""
    return study.created_at.date() - timedelta(1)


def _propose_artifacts(study: Study, manager: User, title: str, artifacts: list[Artifact]) -> ChangeSet:
    proposals = [Proposal(artifact, RATIONALE) for artifact in artifacts]
    proposed = ProposalSet(proposals, RATIONALE)
    return create_changeset(study=study, actor=manager, title=title, proposed=proposed)


def _propose_design(study: Study, manager: User) -> None:
    _propose_artifacts(study, manager, "Initial design", demo_design.build_design(load_catalogue()))


def _publish_changeset(study: Study, manager: User) -> None:
    """Applies the generated ChangeSet, then has the demo PI sign the version, and publishes it."""
    if study.runs.filter(task_type="amendment_analysis", status__in=ACTIVE_STATUSES).exists():
        raise RetryJob
    changeset = study.changesets.filter(summary=RATIONALE).latest("created_at")
    accept_confident_items(changeset=changeset, actor=manager)
    version = apply_changeset(changeset=changeset, actor=manager).target_metadata_version
    assert version is not None
    submit_version(version=version, actor=manager)
    investigator = User.objects.get(username="pi")
    approve_version(version=version, actor=investigator, username="pi", password=get_demo_password())
    publish_version(version=version, actor=manager)


def _configure_oversight(study: Study, manager: User) -> None:
    safety = {
        "expected_reactions": ["Nausea", "Headache", "Dizziness"],
        "control_arm": demo_design.CONTROL_ARM,
        "stopping_rules": [{"counts": "serious", "rate": 0.2, "probability": 0.9}],
    }
    update_oversight_settings(
        study=study, actor=User.objects.get(username="safety"), part="safety", values=safety
    )
    cutoff_date = _get_cutoff_date(study)
    conduct = {
        "enrolment_target": demo_design.ENROLMENT_TARGET,
        "enrolment_start": cutoff_date - timedelta(demo_data.ENROLMENT_DAYS),
        "enrolment_end": cutoff_date + timedelta(60),
    }
    update_oversight_settings(study=study, actor=manager, part="conduct", values=conduct)


def _import_domains(study: Study, manager: User, *, domains: tuple[str, ...]) -> None:
    tables = demo_data.generate_tables(_get_cutoff_date(study))
    files = [SimpleUploadedFile(f"{domain.lower()}.csv", tables[domain]) for domain in domains]
    import_files(study=study, actor=manager, files=files)


def _sign_consent(participant: Participant, manager: User, signed_on: date) -> None:
    options = {demo_design.SAMPLES_OPTION: not participant.identifier.endswith(("0", "5"))}
    record_consent(participant=participant, actor=manager, signed_on=signed_on, options=options)


def _record_consents_and_assessments(study: Study, manager: User, *, offset: int) -> None:
    """Records a batch's first consents, and completes the assessments of the visits that took place."""
    for participant in study.participants.all()[offset : offset + BATCH_SIZE]:
        assert participant.enrolled_on is not None
        _sign_consent(participant, manager, participant.enrolled_on)
        visit_dates = dict(participant.visits.values_list("event_oid", "start_date"))
        for assessment in participant.assessments.filter(status="queued", event_oid__in=visit_dates):
            start_assessment(assessment=assessment, actor=manager)
            completed_on = visit_dates[assessment.event_oid]
            complete_assessment(assessment=assessment, actor=manager, completed_on=completed_on)


def _record_admission(study: Study, manager: User, arm: str, index: int, **values: str) -> None:
    cutoff_date = _get_cutoff_date(study)
    candidates = study.participants.filter(
        status=ParticipantStatus.ON_STUDY, anchor_date__lt=cutoff_date - timedelta(30), arm=arm
    )
    record_adverse_event(
        participant=candidates[index],
        actor=manager,
        coded_term=values["term"],
        start=(cutoff_date - timedelta(4)).isoformat(),
        aware_on=cutoff_date - timedelta(2),
        grade=3,
        outcome="Recovering",
        serious=True,
        **{criterion: criterion == "hospitalisation" for criterion in AdverseEvent.CRITERIA} | values,
    )


def _record_serious_events(study: Study, manager: User) -> None:
    """Records two admissions. The angioedema is unexpected and probably related, so it is a SUSAR."""
    for arm, term, body_system, causality in [
        (demo_design.ACTIVE_ARM, "Angioedema", "Skin and subcutaneous tissue disorders", "Probable"),
        (demo_design.CONTROL_ARM, "Pneumonia", "Infections and infestations", "Not related"),
    ]:
        _record_admission(study, manager, arm, 1, term=term, body_system=body_system, causality=causality)


def _record_initial_report(study: Study, manager: User) -> None:
    """Confirms the SUSAR and records its initial report. The site's later news then raises a follow-up."""
    finding = study.findings.filter(task_type=SUSAR.task_type, verdict=SUSAR_REQUIRED).first()
    if finding is None:
        if has_active_run(study, [SUSAR]):
            raise RetryJob
        return
    officer = User.objects.get(username="safety")
    if finding.is_open:
        decide_finding(finding=finding, actor=officer, verdict=SUSAR_REQUIRED, reason=RATIONALE)
    for report in finding.safety_reports.filter(
        kind=SafetyReportKind.INITIAL, sent_on=None, cancelled_at=None
    ):
        record_submission(
            report=report,
            actor=officer,
            sent_on=_get_cutoff_date(study),
            recipient="Competent authorities and ethics committees",
            reference="DEMO-0001",
        )
    event = AdverseEvent.objects.get(pk=finding.detail["event_id"])
    update_adverse_event(event=event, actor=manager, reason=RATIONALE, action_taken="Drug withdrawn")


def _record_undecided_susar(study: Study, manager: User) -> None:
    """Records a SUSAR that is left for the demo's safety officer to decide."""
    values = {
        "term": "Acute pancreatitis",
        "body_system": "Gastrointestinal disorders",
        "causality": "Possible",
    }
    _record_admission(study, manager, demo_design.ACTIVE_ARM, 0, **values)


def _propose_amendment(study: Study, manager: User) -> None:
    title = "Amendment 1: a safety visit at Week 18"
    changeset = _propose_artifacts(study, manager, title, demo_design.build_amendment())
    if not get_disabled_reason(study, get_task("amendment_analysis")):
        inputs = {"changeset_id": changeset.pk}
        start_run(study=study, actor=manager, task_type="amendment_analysis", input_artifacts=inputs)


def _start_rollout(study: Study, manager: User) -> None:
    version = study.versions.get(number=2)
    for site in study.sites.filter(code__in=ACTIVATED_SITE_CODES):
        reference = f"EC-{site.code}-A1"
        activate_site(
            site=site, version=version, actor=manager, approved_on=get_site_today(site), reference=reference
        )
    start_cutover(cutover=preview_cutover(version=version, actor=manager), actor=manager)


def _record_reconsents(study: Study, manager: User) -> None:
    if study.cutovers.filter(status=CutoverStatus.RUNNING).exists():
        raise RetryJob
    participants = study.participants.filter(
        site__code=ACTIVATED_SITE_CODES[0], status=ParticipantStatus.ON_STUDY
    )
    for participant in participants.select_related("site")[:RECONSENT_COUNT]:
        _sign_consent(participant, manager, get_site_today(participant.site))


STEPS: list[Callable[[Study, User], None]] = [
    _propose_design,
    _publish_changeset,
    _configure_oversight,
    # Assessments are queued only for future visits and cancelled at the end of participation,
    # so DM is imported before SV, and DS after the assessments are completed.
    partial(_import_domains, domains=("DM",)),
    partial(_import_domains, domains=("DM", "SV")),
    *(
        partial(_record_consents_and_assessments, offset=offset)
        for offset in range(0, demo_data.PARTICIPANT_COUNT, BATCH_SIZE)
    ),
    partial(_import_domains, domains=("DM", "DS", "SV", "EX", "MH", "CM", "QS", "AE")),
    _record_serious_events,
    _record_initial_report,
    _record_undecided_susar,
    _propose_amendment,
    _publish_changeset,
    _start_rollout,
    _record_reconsents,
]


def _run_step(subject: str) -> None:
    """`subject` is the study's id and an index into `STEPS`, separated by a space."""
    study_id, step_index = subject.split()
    with lock_study(study_id) as study:
        deleted_count, _ = Job.objects.filter(handler=step_handler.path, subject=subject).delete()
        if not deleted_count:  # Another worker has committed this step.
            return
        STEPS[int(step_index)](study, User.objects.get(username="dm"))
        if (next_index := int(step_index) + 1) < len(STEPS):
            step_handler.enqueue(f"{study_id} {next_index}")


def _log_failure(subject: str, message: str) -> None:
    logger.error(
        "The running demo study is incomplete: the step with subject=%r failed. %s", subject, message
    )


step_handler = JobHandler(f"{__name__}.step_handler", _run_step, _log_failure)
