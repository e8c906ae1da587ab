"""Pages for the conversation and the plan card."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from ai_assistant.plans import services
from ai_assistant.plans.answers import (
    apply_card_action,
    build_answer_context,
    get_answered_step,
    is_answered,
    replace_definition,
)
from ai_assistant.plans.conversation import (
    load_step_query,
    submit_query,
    submit_query_as_cohort,
    submit_request,
)
from ai_assistant.plans.execution import PERMISSION
from ai_assistant.plans.models import Message, Plan, PlanStatus, StepStatus, ToolRisk
from ai_assistant.plans.request_templates import list_request_templates
from ai_assistant.services import get_disabled_reason
from metricis.cohorts.forms import CohortCriterionForm
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.core.forms import capture_form_errors
from metricis.core.pages import is_htmx, paginate_rows, redirect_with_message, render_form_page
from metricis.studies.access import StudyAccess
from metricis.studies.base_views import StudyRequest, require_study_permission

MESSAGES_PER_PAGE = 8


def build_card_context(
    access: StudyAccess, plan: Plan, effects: list[dict[str, Any]] | None = None
) -> dict[str, Any]:
    steps = list(plan.steps.all())
    positions = {step.key: step.position for step in steps}
    completed_keys = {step.key for step in steps if step.status == StepStatus.COMPLETED}
    dependencies = {step.key: step.depends_on for step in steps}
    reversible_steps = [] if plan.is_open else [step for step in steps if step.can_roll_back]
    rows: list[dict[str, Any]] = [
        {
            "step": step,
            "answer": build_answer_context(access, step) if is_answered(step) else None,
            "result": services.get_visible_result(access, step) if step.key in completed_keys else None,
            "after": [
                positions[key]
                for key in step.depends_on
                if all(key not in dependencies[k] for k in step.depends_on)
            ],
            "can_roll_back": len(reversible_steps) > 1
            and step in reversible_steps
            and not services.find_dependent_step(step, steps),
            "effect": effects[n] if effects else None,
        }
        for n, step in enumerate(steps)
    ]
    links = {link["url"]: link for row in rows if row["result"] for link in row["result"]["links"]}
    rolled_back_count = sum(step.status == StepStatus.ROLLED_BACK for step in steps)
    can_roll_back = bool(reversible_steps)
    return {
        "plan": plan,
        "rows": rows,
        "is_answer": all(map(is_answered, steps)),
        "done": len(completed_keys),
        "links": [] if rolled_back_count and not can_roll_back else list(links.values()),
        "is_busy": any(
            s.status == StepStatus.RUNNING or (s.queued and s.status == StepStatus.PENDING) for s in steps
        ),
        "is_waiting": plan.status == PlanStatus.EXECUTING and any(step.needs_confirmation for step in steps),
        "has_high_risk": any(step.risk == ToolRisk.HIGH for step in steps),
        "can_roll_back": can_roll_back,
        "is_rolled_back": bool(rolled_back_count) and not can_roll_back,
        "undone": rolled_back_count,
        "rehearsed": effects is not None,
    }


def _render_turn(request: StudyRequest, message: Message) -> HttpResponse:
    if not is_htmx(request):
        return redirect_with_message(request, "plans:conversation", request.study.pk)
    turn = {"message": message, "card": message.plan and build_card_context(request.access, message.plan)}
    return render(request, "plans/conversation.html#turn", {"turn": turn})


@require_study_permission(get=PERMISSION, post=PERMISSION)
def conversation_view(request: StudyRequest) -> HttpResponse:
    access, study = request.access, request.study
    text, error_message = request.POST.get("request", ""), ""
    if request.method == "POST":
        try:
            if "template" in request.POST:
                templates = {template.name: template for template in list_request_templates(study)}
                if request.POST["template"] not in templates:
                    raise InvalidInputError("There is no such template.")
                text = templates[request.POST["template"]].render(request.POST)
            message = submit_request(study=study, actor=request.user, request=text)
        except InvalidInputError as error:
            if is_htmx(request):
                raise  # The page is not replaced, so it keeps the text.
            error_message = error.message
        else:
            return _render_turn(request, message)
    page = paginate_rows(request, Message.objects.visible_to(access), MESSAGES_PER_PAGE)
    plans = services.list_plans(study).in_bulk([message.plan_id for message in page if message.plan_id])
    turns = [
        {"message": m, "card": m.plan_id and build_card_context(access, plans[m.plan_id])}
        for m in reversed(list(page))
    ]
    context = {
        "page": page,
        "turns": turns,
        "disabled_reason": get_disabled_reason(study),
        "templates": list_request_templates(study),
        "request_text": text,
        "error_message": error_message,
    }
    return render(request, "plans/conversation.html", context, status=400 if error_message else 200)


@require_study_permission(get=PERMISSION, post=PERMISSION)
def plan_detail_view(request: StudyRequest, plan_id: UUID) -> HttpResponse:
    """A POST names its action by the button that was pressed. A conflict is shown on the card."""
    stored_plan, post_data = get_object_or_404(services.list_plans(request.study), pk=plan_id), request.POST
    service_kwargs: dict[str, Any] = {"plan": stored_plan, "actor": request.user}
    effects, error_message = None, ""
    try:
        if "approve" in post_data:
            services.approve_plan(**service_kwargs, digest=post_data["approve"])
        elif "confirm" in post_data:
            services.confirm_step(**service_kwargs, step=post_data["confirm"])
        elif "cancel" in post_data:
            services.cancel_plan(**service_kwargs)
        elif "rollback" in post_data:
            services.rollback_plan(**service_kwargs, step=post_data["rollback"])
        elif "rehearse" in post_data:
            effects = services.simulate_plan(**service_kwargs)
    except ConflictError as conflict:
        stored_plan.refresh_from_db()
        error_message = "" if "approve" in post_data and stored_plan.approved_at else conflict.message
    context = {"card": build_card_context(request.access, stored_plan, effects) | {"refusal": error_message}}
    return render(request, "plans/_card.html" if is_htmx(request) else "plans/plan.html", context)


@require_study_permission(get=PERMISSION, post=PERMISSION)
def answer_edit_view(request: StudyRequest, plan_id: UUID, step: str) -> HttpResponse:
    """A GET gives the form for one criterion. A POST answers the edited query, or plans to save it."""
    answered = get_answered_step(get_object_or_404(services.list_plans(request.study), pk=plan_id), step)
    query, is_post = load_step_query(answered), request.method == "POST"
    service_kwargs: dict[str, Any] = {"study": request.study, "actor": request.user}
    if "save" in request.POST:
        message = submit_query_as_cohort(
            **service_kwargs, query=query, export=request.POST["save"] == "export"
        )
        return _render_turn(request, message)
    if is_post and "where" not in request.POST:
        return _render_turn(
            request, submit_query(**service_kwargs, values=apply_card_action(query, request.POST))
        )
    data = request.POST if is_post else request.GET
    form = CohortCriterionForm(
        request.access, query.definition, data, is_post, auto_id=f"rule-{answered.pk}-%s"
    )
    if form.is_valid():
        with capture_form_errors(form):
            return _render_turn(
                request,
                submit_query(**service_kwargs, values=replace_definition(query, form.build_criteria())),
            )
    template = "plans/_criterion_form.html" if is_htmx(request) else "plans/criterion.html"
    return render_form_page(request, template, {"form": form})
