"""The Comments page, and the actions of the panel that items, forms and versions include."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from changesets.comments import services
from changesets.comments.models import MAX_COMMENT_LENGTH, CommentThread, TargetType
from metricis.core.forms import validate_form
from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message
from metricis.studies.access import StudyAccess
from metricis.studies.base_views import StudyRequest, require_study_permission


class ReplyForm(forms.Form):
    text = forms.CharField(label="Comment", max_length=MAX_COMMENT_LENGTH, required=False)
    resolved = forms.NullBooleanField(required=False)


class ThreadForm(forms.Form):
    target_type = forms.ChoiceField(choices=TargetType.choices)
    target_id = forms.CharField(max_length=200, strip=False)
    text = forms.CharField(label="Comment", max_length=MAX_COMMENT_LENGTH)


def build_panel_context(access: StudyAccess, target_type: str, target_id: object) -> dict[str, Any]:
    threads = CommentThread.objects.visible_to(access).filter(target_type=target_type, target_id=target_id)
    return {"threads": list(threads), "target_type": target_type, "target_id": target_id}


def _render_panel(request: StudyRequest, thread: CommentThread) -> HttpResponse:
    if not is_htmx(request):
        return redirect_with_message(request, thread)
    context = build_panel_context(request.access, thread.target_type, thread.target_id)
    return render(request, "comments/_panel.html", context)


@require_study_permission(get="see_changesets", post="write_comments")
def thread_list_view(request: StudyRequest) -> HttpResponse:
    if request.method == "POST":
        values = validate_form(ThreadForm(request.POST))
        return _render_panel(
            request, services.start_thread(study=request.study, actor=request.user, **values)
        )
    shows_resolved = "resolved" in request.GET
    threads = CommentThread.objects.visible_to(request.access).filter(resolved_at__isnull=not shows_resolved)
    context = {"page": paginate_rows(request, threads.reverse()), "shows_resolved": shows_resolved}
    return render(request, "comments/list.html", context)


@require_study_permission(get="see_changesets", post="write_comments")
def thread_detail_view(request: StudyRequest, thread_id: UUID) -> HttpResponse:
    """A POST replies with `text`, sets `resolved`, or does both."""
    thread = get_object_or_404(CommentThread.objects.visible_to(request.access), pk=thread_id)
    if request.method != "POST":
        return render(request, "comments/thread.html", {"thread": thread})
    values = validate_form(ReplyForm(request.POST))
    if values["text"] or values["resolved"] is None:
        services.reply_to_thread(thread=thread, actor=request.user, text=values["text"])
    if values["resolved"] not in (None, bool(thread.resolved_at)):
        services.set_thread_resolved(thread=thread, actor=request.user, resolved=values["resolved"])
    return _render_panel(request, thread)
