"""Services with which the safety officer records what happened to an expedited report."""

from datetime import date, timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from ai_assistant.oversight.decisions import validate_reason
from ai_assistant.oversight.models import SafetyReport, SafetyReportKind
from ai_assistant.oversight.registry import SUSAR
from ai_assistant.oversight.safety_reports.cases import parse_optional_date
from ai_assistant.oversight.safety_reports.tracking import cancel_report, save_report
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.participants.dates import format_date, parse_date_range
from metricis.studies.access import lock_and_authorize

# The sponsor's calendar date may be ahead of the server's, which is in UTC.
MAX_UTC_OFFSET = timedelta(hours=14)


def _validate_date(label: str, day: date, report: SafetyReport) -> None:
    if day > (timezone.now() + MAX_UTC_OFFSET).date():
        raise InvalidInputError(f"{label} is in the future.")
    if (aware_on := parse_optional_date(report.facts.get("aware_on"))) and day < aware_on:
        raise InvalidInputError(f"{label} is before the sponsor first knew, on {format_date(aware_on)}.")
    if (onset := parse_date_range(report.facts["start"])) and day < onset[0]:
        raise InvalidInputError(f"{label} is before the event's onset.")


def record_submission(
    *,
    report: SafetyReport,
    actor: User,
    sent_on: date,
    recipient: str,
    reference: str,
    includes_owed: bool = False,
    reason: str = "",
) -> SafetyReport:
    """Record that `report` was sent or, with a `reason`, correct that record.

    With `includes_owed`, the same submission also completes the case's other owed reports.
    """
    recipient, reference = (" ".join(replace_unprintable(text).split()) for text in (recipient, reference))
    values = {"sent_on": sent_on, "recipient": recipient, "reference": reference}
    with lock_and_authorize(report.study_id, actor, SUSAR.permission):
        report.refresh_from_db()
        if report.cancelled_at:
            raise ConflictError("This report is recorded as not needed.")
        if not (recipient and reference):
            raise InvalidInputError("Give both the recipient and the reference of the submission.")
        owed = SafetyReport.objects.filter(event_id=report.event_id).filter_owed().exclude(pk=report.pk)
        covered = [report, *owed] if includes_owed else [report]
        for each in covered:
            _validate_date("The date of sending", sent_on, each)
            if each.received_on and sent_on < each.received_on:
                raise InvalidInputError(
                    f"The date of sending is before the news arrived, on {format_date(each.received_on)}."
                )
        if report.sent_on and not reason.strip():
            raise ConflictError("This report is already recorded as sent. Give a reason to correct that.")
        for each in covered:
            if each.sent_on:
                _log_correction(each, actor, reason)
            each.recorded_by = actor
            save_report(
                each, actor, "safety_report_update" if each.sent_on else "safety_report_send", **values
            )
        return report


def _log_correction(report: SafetyReport, actor: User, reason: str) -> None:
    log_event(
        report.study_id, actor, "safety_report_correct", report, blinded={"reason": validate_reason(reason)}
    )


def retract_submission(*, report: SafetyReport, actor: User, reason: str) -> SafetyReport:
    """Make a report that was recorded as sent by mistake owed again."""
    with lock_and_authorize(report.study_id, actor, SUSAR.permission):
        report.refresh_from_db()
        if not report.sent_on:
            raise ConflictError("This report is not recorded as sent.")
        _log_correction(report, actor, reason)
        report.recorded_by = None
        save_report(report, actor, "safety_report_update", sent_on=None, recipient="", reference="")
        return report


def record_receipt(*, report: SafetyReport, actor: User, received_on: date, reason: str = "") -> SafetyReport:
    """Set the date on which the sponsor received a follow-up's new information, which starts its clock."""
    with lock_and_authorize(report.study_id, actor, SUSAR.permission):
        report.refresh_from_db()
        if report.kind != SafetyReportKind.FOLLOW_UP or report.cancelled_at:
            raise ConflictError("Only a follow-up that is owed or sent has a date of receipt.")
        _validate_date("The date of receipt", received_on, report)
        if report.sent_on and received_on > report.sent_on:
            raise InvalidInputError("The date of receipt is after the follow-up was sent.")
        if report.received_on == received_on:
            return report
        if report.received_on:
            _log_correction(report, actor, reason)
        due_on = received_on + timedelta(report.period_days)
        save_report(report, actor, "safety_report_update", received_on=received_on, due_on=due_on)
        # A full report that the same news raised has its own 15 days from that date.
        undated = SafetyReport.objects.filter(
            event_id=report.event_id, kind=SafetyReportKind.FULL, due_on=None
        )
        for full in undated.filter_active().exclude(changes={}):
            save_report(full, actor, "safety_report_update", due_on=received_on + timedelta(full.period_days))
        return report


def waive_follow_up(*, report: SafetyReport, actor: User, reason: str) -> SafetyReport:
    """Record that a follow-up's new information is not significant enough to report."""
    with lock_and_authorize(report.study_id, actor, SUSAR.permission):
        report.refresh_from_db()
        if report.kind != SafetyReportKind.FOLLOW_UP:
            raise ConflictError(
                "Only a follow-up can be waived. If the case is not a SUSAR, reopen its decision."
            )
        if not report.is_owed:
            raise ConflictError("This follow-up is no longer owed.")
        cancel_report(report, actor, validate_reason(reason))
        return report
