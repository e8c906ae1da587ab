"""Email that tells a member what is waiting. It holds one sentence and a link, and no study data."""

import logging
from collections.abc import Iterable

from django.conf import settings
from django.contrib.auth.models import User
from django.core.mail import send_mail
from django.db.models import Q

from metricis.jobs.queue import JobHandler
from metricis.studies.models import Notification, Study
from metricis.studies.roles import PERMISSIONS

logger = logging.getLogger(__name__)


def notify_members(
    study: Study, actor: User, text: str, path: str, *, permission: str, user_ids: Iterable[int] | None = None
) -> None:
    """Queues `text` and a link to `path` for the members other than `actor` who have `permission`.

    `user_ids`, if given, limits the recipients. Call it in the action's transaction.
    """
    if not settings.MAIL_CONFIGURED:
        return
    recipients = study.members.filter(
        Q() if user_ids is None else Q(user__in=user_ids),
        role__in=PERMISSIONS[permission],
        user__is_active=True,
    )
    for member in recipients.exclude(user=actor).exclude(user__email=""):
        mail_job.enqueue(Notification.objects.create(member=member, text=text, path=path).pk)


def _send_notification(notification_id: str) -> None:
    notifications = Notification.objects.filter(pk=notification_id)
    for notification in notifications.select_related("member__study", "member__user"):
        member = notification.member
        subject = " ".join(f"Metricis, {member.study}: {notification.text}".split())
        body = f"{notification.text}\n\nStudy: {member.study}\n{settings.PUBLIC_URL}{notification.path}\n"
        send_mail(subject, body, None, [member.user.email])
    notifications.delete()


def _log_failure(notification_id: str, message: str) -> None:
    logger.error("Notification %s was not sent. %s", notification_id, message)
    Notification.objects.filter(pk=notification_id).delete()


mail_job = JobHandler(f"{__name__}.mail_job", _send_notification, _log_failure)
