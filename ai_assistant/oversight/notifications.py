"""Email notifications about open findings. They hold counts and a link: no participant, term, arm
or date.
"""

import logging
from collections.abc import Iterable

from django.conf import settings
from django.core.mail import send_mass_mail
from django.urls import reverse

from ai_assistant.oversight.registry import AgentDefinition
from ai_assistant.oversight.selectors import count_inbox, list_permitted_agents
from metricis.jobs.queue import SAFETY_QUEUE, JobHandler
from metricis.studies.access import StudyAccess
from metricis.studies.models import Member, Study

logger = logging.getLogger(__name__)


def _list_recipients(study: Study) -> Iterable[StudyAccess]:
    members = study.members.filter(user__is_active=True).exclude(user__email="").select_related("user")
    return map(StudyAccess, members) if settings.MAIL_CONFIGURED else ()


def notify_reviewers(study: Study, agent_definition: AgentDefinition) -> None:
    """Queue an email to each member who decides this agent's findings."""
    for access in _list_recipients(study):
        if agent_definition in list_permitted_agents(access):
            mail_job.enqueue(access.member.pk, queue=SAFETY_QUEUE if access.can("oversee_safety") else "")


def send_reminders(study: Study) -> None:
    for access in _list_recipients(study):
        counts = count_inbox(access)
        if counts["overdue"] or counts["urgent"]:
            mail_job.enqueue(access.member.pk)


def _send_findings_email(member_id: str) -> None:
    member = Member.objects.select_related("study", "user").filter(pk=member_id).first()
    if member is None:
        return
    counts = count_inbox(StudyAccess(member))
    if not (counts["open"] or counts["reports"]):
        return
    owed = f"Expedited reports owed: {counts['reports']}\n" if counts["reports"] else ""
    name = " ".join(member.study.name.split())
    link = settings.PUBLIC_URL + reverse("oversight:findings", args=[member.study_id])
    body = (
        f"Findings in {name} need your attention.\n\n"
        f"Open: {counts['open']}\n{owed}Urgent: {counts['urgent']}\nOverdue: {counts['overdue']}\n\n"
        f"Your inbox: {link}\n"
    )
    subject_prefix = "Urgent: findings" if counts["urgent"] or counts["overdue"] else "Findings"
    send_mass_mail([(f"Metricis: {subject_prefix} to decide in {name}", body, None, [member.user.email])])


def _log_email_failure(member_id: str, message: str) -> None:
    logger.error("No email reached member %s; the findings are in their inbox. %s", member_id, message)


mail_job = JobHandler(f"{__name__}.mail_job", _send_findings_email, _log_email_failure)
