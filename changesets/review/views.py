"""The ChangeSets tab, the review page and its actions."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

import pydantic
from django import forms
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from changesets import manual_edits, review_actions, services
from changesets.artifact_forms import map_errors_to_inputs, parse_form_data, parse_state
from changesets.design_editor.artifact_views import build_editor_context, resolve_submitted_state
from changesets.merging import EditConflictError, validate_artifact
from changesets.models import CLOSED_STATUSES, UNDECIDED_STATUSES, ChangeSet, ChangeSetItem, ItemStatus
from changesets.review.rendering import (
    RevertForm,
    ReviewFocus,
    find_first_focus,
    find_next_focus,
    parse_client_state,
    render_review_page,
)
from changesets.summary import ReviewSummary
from metricis.core.errors import ConflictError, InvalidInputError, ServiceError
from metricis.core.forms import ReasonForm, capture_form_errors, validate_form
from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, parse_artifact
from metricis.design.formatting import format_count
from metricis.studies.base_views import StudyRequest, View, require_study_permission


class ReviewFocusForm(forms.Form):
    item = forms.UUIDField(required=False)
    question = forms.IntegerField(required=False, min_value=1)
    risk = forms.IntegerField(required=False, min_value=1)
    cite = forms.IntegerField(required=False, min_value=1)


class ItemDecisionForm(forms.Form):
    item = forms.UUIDField()
    status = forms.ChoiceField(choices=ItemStatus.choices, required=False)
    note = forms.CharField(max_length=5000, required=False)


class QuestionAnswerForm(forms.Form):
    number = forms.IntegerField(min_value=1)
    option = forms.IntegerField(required=False)
    note = forms.CharField(max_length=5000, required=False)


class FormToggleForm(forms.Form):
    event_oid = forms.CharField(strip=False)
    form_oid = forms.CharField(strip=False)
    on = forms.NullBooleanField(required=False)


class DraftMergeForm(forms.Form):
    item = forms.UUIDField(required=False)
    keep = forms.ChoiceField(choices=[("proposed", "proposed"), ("current", "current")], required=False)


@require_study_permission(get="see_changesets")
def changeset_list_view(request: StudyRequest) -> HttpResponse:
    changesets = (
        request.study.changesets.select_related("created_by", "target_metadata_version")
        .defer("validation_results", "risk_flags", "target_metadata_version__content")
        .annotate(
            total=Count("items"),
            decided=Count("items", filter=~Q(items__status__in=UNDECIDED_STATUSES)),
            closed=Q(status__in=CLOSED_STATUSES),
        )
        .order_by("closed", "-created_at")
    )
    return render(request, "changesets/list.html", {"page": paginate_rows(request, changesets)})


def _get_changeset(request: StudyRequest, changeset_id: UUID) -> ChangeSet:
    return get_object_or_404(request.study.changesets, pk=changeset_id)


def _resolve_focus(request: StudyRequest, summary: ReviewSummary) -> ReviewFocus:
    """Returns the focus in the request's parameters or, if it does not exist, the first that needs
    attention.
    """
    form = ReviewFocusForm(request.POST or request.GET)
    form.is_valid()
    item, question, risk, cite = (form.cleaned_data.get(name) for name in ReviewFocusForm.base_fields)
    if item in summary.by_id:
        return ReviewFocus(item=summary.by_id[item], cite=cite or 1)
    if question and question <= len(summary.questions):
        return ReviewFocus(question=summary.questions[question - 1], cite=cite or 1)
    if risk and risk <= len(summary.changeset.risk_flags):
        return ReviewFocus(risk=risk)
    has_high_risk = any(flag["severity"] == "high" for flag in summary.changeset.risk_flags)
    return (
        ReviewFocus(cite=cite or 1)
        if "overview" in request.GET or has_high_risk
        else find_first_focus(summary)
    )


@require_study_permission(get="see_changesets")
def changeset_review_view(request: StudyRequest, changeset_id: UUID) -> HttpResponse:
    summary = ReviewSummary(_get_changeset(request, changeset_id))
    focus = _resolve_focus(request, summary)
    may_edit = summary.changeset.is_open and request.access.can("review_changesets")
    if "edit" in request.GET and may_edit and focus.item and (after := focus.item.after):
        return render_review_page(
            request,
            summary,
            focus,
            **_build_item_editor_context(summary, focus.item, after, after.dump_state()),
        )
    return render_review_page(request, summary, focus)


def _build_item_editor_context(
    summary: ReviewSummary, item: ChangeSetItem, base: Artifact, state: Any, **more: Any
) -> dict[str, Any]:
    proposal = validate_artifact(item.artifact_type, item.proposed_state or base.dump_state())
    is_fixed = item.before is not None
    return build_editor_context(
        type(base), summary.design, state, base, beside=proposal, oid_fixed=is_fixed, **more
    )


def as_review_action(view: Callable[..., HttpResponse]) -> View:
    """Decorates a review action.

    On a conflict, an HTMX request gets the reason and the current state with 409.
    """

    @require_study_permission(post="review_changesets")
    @wraps(view)
    def handle_action(request: StudyRequest, changeset_id: UUID) -> HttpResponse:
        try:
            return view(request, _get_changeset(request, changeset_id))
        except ConflictError as service_error:
            if not is_htmx(request):
                raise
            summary = ReviewSummary(_get_changeset(request, changeset_id))
            return render_review_page(
                request,
                summary,
                _resolve_focus(request, summary),
                status=409,
                error_message=service_error.message,
            )

    return handle_action


def _render_action_result(
    request: StudyRequest, summary: ReviewSummary, focus: ReviewFocus, message: str
) -> HttpResponse:
    if is_htmx(request):
        return render_review_page(request, summary, focus, message=message)
    return redirect_with_message(request, summary.changeset.get_absolute_url() + focus.query, message=message)


def _get_item(changeset: ChangeSet, item_id: UUID) -> ChangeSetItem:
    if item := changeset.items.filter(pk=item_id).first():
        return item
    raise ConflictError("That item has been withdrawn.")


@as_review_action
def item_decide_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    values = validate_form(ItemDecisionForm(request.POST))
    item, status = _get_item(changeset, values["item"]), values["status"]
    needed_attention = (
        not review_actions.filter_confident_items(changeset, [item]) and item.status in UNDECIDED_STATUSES
    )
    services.review_item(
        item=item,
        actor=request.user,
        status=status or None,
        reviewer_notes=values["note"].replace("\r\n", "\n"),
        revision=parse_client_state(request)["seen"],
    )
    summary = ReviewSummary(changeset)
    should_advance = status in (ItemStatus.ACCEPTED, ItemStatus.REJECTED)
    focus = find_next_focus(summary, item, needed_attention) if should_advance else ReviewFocus(item)
    others = sum(other.revision == item.revision for other in summary.items) - 1
    also = f" This changed {format_count(others, 'other item')} too." if others and status else ""
    return _render_action_result(
        request, summary, focus, f"{services.STATUS_VERBS.get(status, 'Noted on')} {item.name}.{also}"
    )


@as_review_action
def question_answer_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    values, questions = validate_form(QuestionAnswerForm(request.POST)), ReviewSummary(changeset).questions
    if values["number"] > len(questions):
        raise InvalidInputError("There is no such question.")
    note = values["note"] or ("Right as proposed." if "as_proposed" in request.POST else "")
    covered = review_actions.answer_question(
        changeset=changeset,
        actor=request.user,
        key=questions[values["number"] - 1].key,
        option=values["option"],
        note=note,
        revision=parse_client_state(request)["seen"],
    )
    summary = ReviewSummary(changeset)
    return _render_action_result(
        request, summary, find_first_focus(summary), f"Answered for {format_count(len(covered), 'item')}."
    )


@as_review_action
def accept_confident_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    seen = parse_client_state(request)["seen"]
    accepted = review_actions.accept_confident_items(changeset=changeset, actor=request.user, revision=seen)
    summary = ReviewSummary(changeset)
    return _render_action_result(
        request,
        summary,
        find_first_focus(summary),
        f"Accepted {format_count(len(accepted), 'confident item')}.",
    )


@as_review_action
def review_undo_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    step = review_actions.undo_last_step(changeset=changeset, actor=request.user)
    summary = ReviewSummary(changeset)
    asked = next((question for question in summary.questions if question.key == step.question), None)
    focus = (
        ReviewFocus(question=asked)
        if asked
        else ReviewFocus(summary.by_id.get(step.item) if step.item else None)
    )
    return _render_action_result(request, summary, focus, f"Undone: {step.label}.")


@as_review_action
def draft_merge_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    values = validate_form(DraftMergeForm(request.POST))
    merged = review_actions.merge_draft(
        changeset=changeset,
        actor=request.user,
        item_id=values["item"],
        keep=values["keep"] or None,
        revision=parse_client_state(request)["seen"],
    )
    summary = ReviewSummary(changeset)
    focus = ReviewFocus(summary.by_id[values["item"]]) if values["item"] else find_first_focus(summary)
    return _render_action_result(
        request, summary, focus, f"Merged the draft's changes into {format_count(len(merged), 'item')}."
    )


@as_review_action
def form_toggle_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    values = validate_form(FormToggleForm(request.POST))
    [visit] = manual_edits.toggle_form(changeset=changeset, actor=request.user, **values)
    summary = ReviewSummary(changeset)
    return _render_action_result(
        request, summary, ReviewFocus(summary.by_id[visit]), f"{changeset.steps.last()}."
    )


@as_review_action
def item_save_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    item = _get_item(changeset, validate_form(ItemDecisionForm(request.POST))["item"])
    base = validate_artifact(item.artifact_type, parse_state(request.POST.get("_base", "")))
    state = parse_form_data(ARTIFACT_TYPES[item.artifact_type], request.POST)
    error_context: dict[str, Any]
    try:
        edited = parse_artifact(item.artifact_type, resolve_submitted_state(request, state))
        status = ItemStatus.ACCEPTED if request.POST.get("_then") == "accept" else None
        services.review_item(
            item=item,
            actor=request.user,
            status=status,
            after_state=edited.dump_state(),
            base_state=base.dump_state(),
        )
    except pydantic.ValidationError as error:
        error_context = {"faults": map_errors_to_inputs(error)}
    except EditConflictError as conflict:
        base, state, error_context = (
            conflict.now,
            conflict.outcome.proposed.dump_state(),
            {"conflict": conflict},
        )
    except ServiceError as service_error:
        error_context = {"problem": service_error.message}
    else:
        return _render_action_result(
            request, ReviewSummary(changeset), ReviewFocus(item), f"Saved {item.name}."
        )
    summary = ReviewSummary(changeset)
    return render_review_page(
        request,
        summary,
        ReviewFocus(item),
        **_build_item_editor_context(summary, item, base, state, **error_context),
    )


@as_review_action
def changeset_apply_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    services.apply_changeset(
        changeset=changeset, actor=request.user, revision=parse_client_state(request)["seen"]
    )
    draft = changeset.target_metadata_version
    return redirect_with_message(request, draft, message=f"“{changeset}” is applied to {str(draft).lower()}.")


@as_review_action
def changeset_reject_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    form = ReasonForm(request.POST)
    if form.is_valid():
        with capture_form_errors(form):
            services.reject_changeset(changeset=changeset, actor=request.user, **form.cleaned_data)
            message = f"“{changeset}” is rejected. The design is unchanged."
            return redirect_with_message(request, "changesets:changesets", request.study.pk, message=message)
    return render_review_page(request, ReviewSummary(changeset), ReviewFocus(), status=400, reject_form=form)


@as_review_action
def changeset_revert_view(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    form = RevertForm(request.POST)
    if not form.is_valid():
        return render_review_page(
            request, ReviewSummary(changeset), ReviewFocus(), status=400, revert_form=form
        )
    inverse = services.revert_changeset(changeset=changeset, actor=request.user, **form.cleaned_data)
    return redirect_with_message(request, inverse)
