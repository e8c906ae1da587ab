"""Creates and updates the reports that a confirmed SUSAR owes. Call these under the study's lock."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from ai_assistant.oversight import notifications
from ai_assistant.oversight.models import Finding, SafetyReport, SafetyReportKind
from ai_assistant.oversight.registry import SUSAR
from ai_assistant.oversight.rules.susar import (
    EXPEDITED_REPORT_DAYS,
    NOT_SUSAR,
    STANDARD_REPORT_DAYS,
    SUSAR_REQUIRED,
    compute_report_deadlines,
)
from ai_assistant.oversight.safety_reports.cases import (
    FACT_LABELS,
    AdverseEventValues,
    build_susar_case,
    get_earliest,
    load_event_rows,
    parse_optional_date,
    serialize_event,
)
from metricis.audit.trail import log_event
from metricis.participants.models import AdverseEvent
from metricis.studies.models import Study

INITIAL, FULL, FOLLOW_UP = SafetyReportKind
# Keys of `SafetyReport.facts` that are not fields of the event.
STATUS_LABELS = {"is_on_record": "Event is on record", "is_susar": "Assessed as a SUSAR"}
CHANGE_LABELS = FACT_LABELS | STATUS_LABELS


def save_report(report: SafetyReport, actor: User | None, action: str, **values: Any) -> bool:
    """Apply `values`, save and audit. Returns False, and does nothing, if no stored value would change."""
    changed = {name: value for name, value in values.items() if getattr(report, name) != value}
    if not (changed or report._state.adding):
        return False
    before = {} if report._state.adding else {name: getattr(report, name) for name in changed}
    for name, value in changed.items():
        setattr(report, name, value)
    report.save()
    data = {"participant": report.participant_id, "kind": report.kind, "before": before, "after": changed}
    log_event(report.study_id, actor, action, report, blinded=data)
    return True


def cancel_report(report: SafetyReport, actor: User, reason: str) -> None:
    save_report(
        report, actor, "safety_report_cancel", cancelled_at=timezone.now(), cancellation_reason=reason
    )


class CaseReports:
    """The reports on one adverse event, oldest first. `row` is None if the event has been removed."""

    def __init__(
        self,
        finding: Finding,
        reports: list[SafetyReport],
        row: AdverseEventValues | None,
        actor: User | None,
    ) -> None:
        self.finding, self.reports, self.row, self.actor = finding, reports, row, actor
        self.has_changed = False

    @classmethod
    def load(cls, finding: Finding, actor: User) -> CaseReports:
        event_id = finding.detail["event_id"]
        reports = list(SafetyReport.objects.filter(study=finding.study_id, event_id=event_id))
        return cls(finding, reports, load_event_rows(AdverseEvent.objects.filter(pk=event_id)).first(), actor)

    def find_report(self, kind: str) -> SafetyReport | None:
        """The newest report of `kind` that is owed or sent."""
        return next((r for r in reversed(self.reports) if r.kind == kind and not r.cancelled_at), None)

    def confirm_case(self) -> None:
        """Create the reports that are owed. The confirmed finding's deadlines replace unsent ones."""
        detail = self.finding.detail
        due_on, full_due_on = (
            parse_optional_date(detail[n]) for n in ("report_due_on", "full_report_due_on")
        )
        initial, full = self.find_report(INITIAL), self.find_report(FULL)
        if initial is None:
            facts = detail["event"] | {"is_on_record": True, "is_susar": True}
            self._create(INITIAL, due_on=due_on, facts=facts)
            if detail["days"] == EXPEDITED_REPORT_DAYS:
                self._create(FULL, due_on=full_due_on, facts=facts)
        elif initial.is_owed:
            self._update(initial, due_on=due_on or initial.due_on)
            if full and full.is_owed:
                self._update(full, due_on=full_due_on or full.due_on)
        self.update_reports(is_susar=True)

    def dismiss_case(self, reason: str) -> None:
        """Cancel what is unsent. If any report was sent, its recipient is owed a follow-up that says so."""
        was_reported = any(report.sent_on for report in self.reports)
        for report in self.reports:
            if self.actor and report.is_owed and not (was_reported and report.kind == FOLLOW_UP):
                cancel_report(report, self.actor, f"Decided not to be a SUSAR: {reason}")
        if was_reported:
            self._raise_follow_up(self.reports[-1].facts | {"is_susar": False}, timezone.localdate())

    def update_reports(self, is_susar: bool | None = None) -> None:
        """Follow the event's current values. A deadline can be set or brought forward, never postponed."""
        initial, known = self.find_report(INITIAL), self.reports[-1].facts
        if initial is None or not (is_susar or known["is_susar"]):
            return
        if self.row is None:
            self._raise_follow_up(known | {"is_on_record": False, "is_susar": True})
            return
        case, full = build_susar_case(self.row), self.find_report(FULL)
        days, due_on, full_due_on = compute_report_deadlines(case)
        facts = serialize_event(self.row) | {"is_on_record": True, "is_susar": True}
        has_escalated = days == EXPEDITED_REPORT_DAYS and full is None
        if initial.is_owed or initial.due_on is None:
            period_days = min(initial.period_days, days) if initial.is_owed else initial.period_days
            self._update(initial, due_on=get_earliest(initial.due_on, due_on), period_days=period_days)
        # After the initial report, the clocks of a worsened case run only from `worsened_on`.
        is_undated = not initial.is_owed and not case.worsened_on
        if full and (full.is_owed or full.due_on is None) and not (is_undated and full.changes):
            self._update(full, due_on=get_earliest(full.due_on, full_due_on))
        changes = _compute_changes(known, facts)
        is_new_worsening = facts["worsened_on"] != known.get("worsened_on")
        has_become_fatal = "death" in case.met and "death" not in _list_criteria_met(self.row, known)
        self._raise_follow_up(
            facts,
            case.worsened_on if is_new_worsening else None,
            is_expedited=has_escalated or has_become_fatal,
        )
        if has_escalated:
            self._create(FULL, due_on=None if is_undated else full_due_on, facts=facts, changes=changes)

    def _raise_follow_up(
        self, facts: dict[str, Any], received_on: date | None = None, is_expedited: bool = False
    ) -> None:
        """Add the difference between `facts` and the newest report's to the owed follow-up, or a new one."""
        newest, follow_up = self.reports[-1], self.find_report(FOLLOW_UP)
        changes = _compute_changes(newest.facts, facts)
        if not (follow_up and follow_up.is_owed):
            follow_up = self._create(FOLLOW_UP, facts=facts, changes=changes) if changes else None
        if follow_up:
            merged = follow_up.changes | {
                name: [follow_up.changes.get(name, pair)[0], pair[1]] for name, pair in changes.items()
            }
            # News of a death or a threat to life shortens the period, whatever else the follow-up holds.
            days = EXPEDITED_REPORT_DAYS if is_expedited else follow_up.period_days
            received_on = get_earliest(follow_up.received_on, received_on)
            is_worsening_dated = is_expedited and facts["worsened_on"] != newest.facts.get("worsened_on")
            start = parse_optional_date(facts["worsened_on"]) if is_worsening_dated else received_on
            self._update(
                follow_up,
                changes=merged,
                facts=facts,
                period_days=days,
                received_on=received_on,
                due_on=get_earliest(follow_up.due_on, start and start + timedelta(days)),
            )
        # The newest report holds the baseline for the next comparison.
        if self.reports[-1].facts != facts:
            self.reports[-1].facts = facts
            self.reports[-1].save(update_fields=["facts"])

    def _create(self, kind: str, **values: Any) -> SafetyReport:
        finding = self.finding
        report = SafetyReport(
            study_id=finding.study_id,
            finding=finding,
            participant_id=finding.participant_id,
            participant_identifier=self.reports[0].participant_label
            if self.reports
            else str(finding.participant or ""),
            event_id=finding.detail["event_id"],
            kind=kind,
            period_days=finding.detail["days"] if kind == INITIAL else STANDARD_REPORT_DAYS,
        )
        self.has_changed |= save_report(report, self.actor, "safety_report_create", **values)
        self.reports.append(report)
        return report

    def _update(self, report: SafetyReport, **values: Any) -> None:
        self.has_changed |= save_report(report, self.actor, "safety_report_update", **values)


def _compute_changes(known: dict[str, Any], facts: dict[str, Any]) -> dict[str, list[Any]]:
    """A value that is not in `known`, as in a case confirmed by 0.1.0, is not a change."""
    return {
        name: [known[name], facts[name]]
        for name in CHANGE_LABELS
        if name in known and str(known[name]).casefold() != str(facts[name]).casefold()
    }


def _list_criteria_met(row: AdverseEventValues, facts: dict[str, Any]) -> list[str]:
    return build_susar_case(row | {name: facts[name] for name in FACT_LABELS if name in facts}).met


def apply_decision(finding: Finding, actor: User, verdict: str, reason: str) -> None:
    if verdict == SUSAR_REQUIRED:
        CaseReports.load(finding, actor).confirm_case()
    elif verdict == NOT_SUSAR:
        CaseReports.load(finding, actor).dismiss_case(reason)


def synchronize_study_reports(study: Study) -> None:
    """Follow new information on every confirmed case."""
    reports_by_event: dict[UUID, list[SafetyReport]] = defaultdict(list)
    for report in study.safety_reports.select_related("finding"):
        reports_by_event[report.event_id].append(report)
    events = AdverseEvent.objects.filter(pk__in=study.safety_reports.values("event_id"))
    rows = {row["id"]: row for row in load_event_rows(events)}
    has_changed = False
    for event_id, reports in reports_by_event.items():
        case = CaseReports(reports[-1].finding, reports, rows.get(event_id), None)
        case.update_reports()
        has_changed |= case.has_changed
    if has_changed:
        notifications.notify_reviewers(study, SUSAR)
