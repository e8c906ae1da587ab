"""Starting, answering, resolving and reopening comment threads."""

from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from changesets.comments.models import Comment, CommentThread, TargetType
from changesets.models import ChangeSetItem
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.forms import FormDef
from metricis.design.models import get_working_design
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Study
from metricis.studies.notifications import notify_members


def _build_thread(study: Study, target_type: str, target_id: str) -> CommentThread:
    thread = CommentThread(study=study, target_type=target_type, target_id=target_id)
    missing = InvalidInputError(f"The study has no {target_type} “{target_id}”. It may have been removed.")
    if target_type == TargetType.FORM:
        form = get_working_design(study).get(FormDef, target_id)
        thread.target_name = f"{form.name} (form)" if form else ""
    else:
        try:
            thread.target_id = str(UUID(target_id))
        except ValueError:
            raise missing from None
        if target_type == TargetType.VERSION:
            thread.target_name = str(
                study.versions.filter(pk=thread.target_id).only("number", "study").first() or ""
            )
        elif item := ChangeSetItem.objects.filter(changeset__study=study, pk=thread.target_id).first():
            thread.target_name, thread.changeset_id = str(item), item.changeset_id
    if not thread.target_name:
        raise missing
    return thread


def _add_comment(thread: CommentThread, actor: User, text: str) -> None:
    if not (text := replace_unprintable(text.replace("\r\n", "\n")).strip()):
        raise InvalidInputError("Write a comment first.")
    Comment.objects.create(thread=thread, author=actor, text=text)
    log_event(thread.study_id, actor, "comment_add", thread, after={"comment": text})


def start_thread(*, study: Study, actor: User, target_type: str, target_id: str, text: str) -> CommentThread:
    """Notifies the data managers, who act on comments."""
    with lock_and_authorize(study.pk, actor, "write_comments"):
        thread = _build_thread(study, target_type, target_id)
        thread.save()
        _add_comment(thread, actor, text)
        message = f"A comment from {actor} is waiting for a reply."
        notify_members(study, actor, message, thread.get_absolute_url(), permission="review_changesets")
        return thread


def reply_to_thread(*, thread: CommentThread, actor: User, text: str) -> CommentThread:
    """Reopens a resolved thread, so that no reply goes unseen. Notifies everyone who has written in it."""
    with lock_and_authorize(thread.study_id, actor, "write_comments") as access:
        thread.refresh_from_db()
        if thread.resolved_at:
            set_thread_resolved(thread=thread, actor=actor, resolved=False)
        _add_comment(thread, actor, text)
        notify_members(
            access.study,
            actor,
            f"A reply from {actor} is waiting.",
            thread.get_absolute_url(),
            permission="write_comments",
            user_ids=thread.comments.values_list("author_id", flat=True),
        )
        return thread


def set_thread_resolved(*, thread: CommentThread, actor: User, resolved: bool) -> CommentThread:
    with lock_and_authorize(thread.study_id, actor, "write_comments"):
        thread.refresh_from_db()
        if bool(thread.resolved_at) == resolved:
            raise ConflictError(f"The thread is already {'resolved' if resolved else 'open'}.")
        thread.resolved_by, thread.resolved_at = (actor, timezone.now()) if resolved else (None, None)
        thread.save(update_fields=["resolved_by", "resolved_at"])
        log_event(thread.study_id, actor, "comment_resolve" if resolved else "comment_reopen", thread)
        return thread
