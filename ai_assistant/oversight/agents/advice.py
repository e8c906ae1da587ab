"""The amendment advice agent: one finding per amendment, to proceed, refer it to the DSMB, or halt."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from pydantic import Field

from ai_assistant.amendments.models import ImpactReport
from ai_assistant.models import RunStatus
from ai_assistant.oversight.agents.base import AgentAssessment, AgentResult, FindingDeadline
from ai_assistant.oversight.models import FindingStatus
from ai_assistant.oversight.registry import DSMB, NO_SIGNAL, STOPPING_RULE_MET, SUSAR
from ai_assistant.oversight.rules.advice import HALT, REFER_TO_DSMB, TrialSafetyStatus, evaluate_amendment
from ai_assistant.oversight.rules.susar import NOT_SUSAR
from ai_assistant.oversight.triggers import is_run_requested
from ai_assistant.task import TaskInputs
from changesets.models import ChangeSetStatus
from metricis.core.errors import InvalidInputError
from metricis.participants.impact import TOTALS
from metricis.participants.models import AdverseEvent
from metricis.studies.models import Study

REPORTED_TOTALS = ("on_study", "reconsent", "added", "moved", "removed", "out_of_window", "cancelled", "held")


class AdviceInputs(TaskInputs):
    impact_report_id: UUID | None = Field(default=None, title="Impact report")
    changeset_id: UUID | None = Field(default=None, title="ChangeSet")

    def find_report(self, study: Study) -> ImpactReport | None:
        """Return the report that the inputs identify, or else the newest one whose ChangeSet is not
        rejected.
        """
        reports = ImpactReport.objects.filter(study=study, changeset__isnull=False)
        identifiers = {"pk": self.impact_report_id, "changeset": self.changeset_id}
        if lookups := {name: value for name, value in identifiers.items() if value}:
            return reports.filter(**lookups).first()
        return reports.exclude(changeset__status=ChangeSetStatus.REJECTED).first()

    def validate_for_study(self, study: Study) -> None:
        if (self.impact_report_id or self.changeset_id) and not self.find_report(study):
            raise InvalidInputError(
                "This study has no such impact report. Ask the data manager to analyse the amendment."
            )


def _get_safety_status(study: Study) -> TrialSafetyStatus:
    current_findings = study.findings.filter(task_type__in=[SUSAR.task_type, DSMB.task_type], lapsed=False)
    open_findings = current_findings.filter(status=FindingStatus.OPEN)
    latest = (
        study.runs.filter(task_type=d.task_type).values_list("status", flat=True).first()
        for d in (SUSAR, DSMB)
    )
    current = all(status == RunStatus.COMPLETED for status in latest) and not is_run_requested(study, SUSAR)
    newer_decisions = study.findings.filter(
        task_type=DSMB.task_type, key=OuterRef("key"), created_at__gt=OuterRef("created_at")
    ).filter(Q(status=FindingStatus.DECIDED) | Q(lapsed=True))
    return TrialSafetyStatus(
        open_findings.filter(verdict=STOPPING_RULE_MET).count(),
        current_findings.filter(~Exists(newer_decisions), outcome=STOPPING_RULE_MET).count(),
        open_findings.exclude(verdict__in=[NOT_SUSAR, NO_SIGNAL, STOPPING_RULE_MET]).count(),
        current or not AdverseEvent.objects.filter(study=study).exists(),
    )


def assess_amendment(study: Study, inputs: AdviceInputs) -> AgentAssessment:
    report, safety = inputs.find_report(study), _get_safety_status(study)
    verdict, reasons = (
        evaluate_amendment(report.changes, len(report.unread), safety)
        if report
        else evaluate_amendment(None, 0, safety)
    )
    result = AgentResult(
        None, "An amendment with no impact report", verdict, reasons, deadline=FindingDeadline(HALT, None)
    )
    result.basis = [reason.partition(":")[0] for reason in reasons]
    result.is_missing_data = verdict == REFER_TO_DSMB and not (report and safety.assessed)
    if report is None:
        result.missing = ["An impact report. The data manager makes one by analysing the amendment."]
    else:
        totals = {} if report.tells_arms else report.totals
        impact = [[TOTALS[kind], totals[kind]] for kind in REPORTED_TOTALS if totals.get(kind)]
        changes = [change["text"] for change in report.changes]
        result.subject, result.title = report.changeset_id, report.title
        result.basis.append(report.design_hash)
        result.detail = {"impact_report_id": str(report.pk), "changes": changes, "impact": impact}
        result.question = {"changes": changes, "participants": dict(impact), "safety": vars(safety)}
        result.escalation_verdicts = (REFER_TO_DSMB, HALT)
    return AgentAssessment([result], whole=False)
