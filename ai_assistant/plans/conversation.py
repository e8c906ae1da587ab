"""Answers a request with a plan or with a clarifying question, and stores the message."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from django.contrib.auth.models import User
from django.utils import timezone

from ai_assistant.llm.config import has_api_key
from ai_assistant.llm.reply import LLMReply
from ai_assistant.llm.service import link_reply
from ai_assistant.plans.execution import PERMISSION
from ai_assistant.plans.graph import ToolCall, build_validated_steps, resolve_step_parameters
from ai_assistant.plans.llm_planner import parse_tool_calls, request_llm_plan
from ai_assistant.plans.models import Message, Step, StepStatus
from ai_assistant.plans.parser.builder import PlanBuilder
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.requests import normalize_request, parse_request
from ai_assistant.plans.services import save_plan
from ai_assistant.plans.tools import get_tool_registry
from ai_assistant.plans.tools.base import ToolResult
from ai_assistant.plans.tools.questions import QUESTION_TOOL
from ai_assistant.services import get_disabled_reason
from metricis.audit.trail import log_event
from metricis.cohorts.query_schemas import CohortQuery
from metricis.cohorts.services import parse_spec
from metricis.cohorts.vocabulary import normalize_search_text
from metricis.core.errors import InvalidInputError, PermissionDeniedError, ServiceError
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize
from metricis.studies.models import Study

MAX_REQUEST_LENGTH = 2000
HISTORY_LENGTH = 4


@dataclass
class PlannerResponse:
    """Steps, or else a `reply`."""

    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reply: str = ""
    choices: list[dict[str, str]] = field(default_factory=list)


def _find_recent_subject(previous_messages: list[Message]) -> tuple[str, dict[str, Any] | None]:
    """What "it" means: the id of the last plan's cohort, if that plan has run, or else its query."""
    plan = next((message.plan for message in previous_messages if message.plan), None)
    for step in plan.steps.filter(status=StepStatus.COMPLETED).reverse() if plan else []:
        if step.tool == QUESTION_TOOL:
            return "", load_step_query(step).to_json()
        cohort_id = (step.result or {}).get("cohort_id") or step.parameters.get("cohort_id")
        if cohort_id and not cohort_id.startswith("$"):
            return cohort_id, None
    return "", None


def load_step_query(step: Step) -> CohortQuery:
    """The query of a completed `answer_question` step."""
    results = dict(step.plan.steps.values_list("key", "result")) if step.depends_on else {}
    return cast(CohortQuery, resolve_step_parameters(step, results))


def _resolve_typed_choice(request: str, previous_messages: list[Message]) -> str:
    """If `request` is the label of a choice in the last question, return that choice's request."""
    choices, typed = previous_messages[0].choices if previous_messages else [], normalize_search_text(request)
    matching_choices = [
        c
        for c in choices
        if typed in (normalize_search_text(c["label"]), normalize_search_text(c["label"].split(" (")[0]))
    ]
    return matching_choices[0]["request"] if len(matching_choices) == 1 else request


def plan_with_parser(
    access: StudyAccess, request: str, recent_cohort: str = "", recent_query: dict[str, Any] | None = None
) -> PlannerResponse:
    draft = PlanBuilder(access, recent_cohort, recent_query)
    try:
        parse_request(draft, request)
        return PlannerResponse(build_validated_steps(access, draft.calls), list(dict.fromkeys(draft.notes)))
    except AmbiguousInputError as ambiguity:
        return PlannerResponse(reply=ambiguity.message, choices=ambiguity.build_choice_requests(request))
    except ServiceError as error:
        return PlannerResponse(reply=error.message)


def _remove_verbatim_terms(value: Any) -> Any:
    """Return a copy of a query without verbatim texts, which are free text about participants."""
    if isinstance(value, list):
        return [_remove_verbatim_terms(inner) for inner in value]
    if isinstance(value, dict):
        is_verbatim = value.get("level") == "verbatim"
        return (
            value | {"term": "(withheld)"}
            if is_verbatim
            else {k: _remove_verbatim_terms(v) for k, v in value.items() if k != "interpretations"}
        )
    return value


def _serialize_history(previous_messages: list[Message]) -> list[dict[str, Any]]:
    return [
        {
            "request": m.text,
            "answer": [step.title for step in m.plan.steps.all()] if m.plan else "A question.",
            "queries": [_remove_verbatim_terms(s.parameters) for s in m.plan.steps.filter(tool=QUESTION_TOOL)]
            if m.plan
            else [],
        }
        for m in reversed(previous_messages)
    ]


def _authorize_request(study: Study, actor: User) -> StudyAccess:
    access = get_study_access(study.pk, actor, PERMISSION)
    if reason := get_disabled_reason(access.study):
        raise PermissionDeniedError(reason)
    return access


def _answer_questions(access: StudyAccess, steps: list[Step]) -> dict[str, ToolResult]:
    """Run the questions that depend on no other step, before the study is locked. Results are by step key."""
    results = {}
    for step in steps:
        if step.tool == QUESTION_TOOL and not step.depends_on:
            step.started_at, step.unblinded = timezone.now(), access.can_view_arms
            results[step.key] = get_tool_registry()[step.tool].run_now(access, load_step_query(step))
    return results


def _save_message(
    access: StudyAccess,
    typed: str,
    request: str,
    answer: PlannerResponse,
    reply: LLMReply[Any] | None = None,
    model_note: str = "",
) -> Message:
    """`request` is what was planned, and `typed` what the user entered."""
    study, actor, results = access.study, access.user, _answer_questions(access, answer.steps)
    with lock_and_authorize(study.pk, actor, PERMISSION) as access:
        message = Message(study=study, author=actor, text=typed, choices=answer.choices)
        data: dict[str, Any] = {"request": request, "model": reply.to_audit_data() if reply else None}
        if answer.steps:
            message.plan = save_plan(
                access, request, answer.steps, results, data, notes=answer.notes, model_note=model_note
            )
            if reply:
                link_reply(reply, message.plan)
        else:
            message.reply = f"{answer.reply}\n{model_note}".strip()
            log_event(study.pk, actor, "ai_plan_question", message, data=data | {"reply": message.reply})
        message.save()
        return message


def submit_query(*, study: Study, actor: User, values: Mapping[str, Any]) -> Message:
    """Answers a typed `CohortQuery`, such as an earlier answer's with edited criteria."""
    access = _authorize_request(study, actor)
    call = ToolCall("s1", QUESTION_TOOL, parse_spec(CohortQuery, values).to_json())
    steps = build_validated_steps(access, [call])
    text = f"{steps[0].title}: {'; '.join(steps[0].details)}"[:MAX_REQUEST_LENGTH]
    return _save_message(access, text, text, PlannerResponse(steps))


def submit_query_as_cohort(*, study: Study, actor: User, query: CohortQuery, export: bool) -> Message:
    """Plans to save the participants of `query` as a cohort and, with `export`, to export them."""
    access, request = _authorize_request(study, actor), "Export them" if export else "Save them as a cohort"
    return _save_message(access, request, request, plan_with_parser(access, request, "", query.to_json()))


def submit_request(*, study: Study, actor: User, request: str) -> Message:
    """Stores the request and its answer. No tool that writes runs until the plan is approved."""
    access = _authorize_request(study, actor)
    if len(request) > MAX_REQUEST_LENGTH or not (typed := normalize_request(request)):
        raise InvalidInputError(f"Say what you want, in at most {MAX_REQUEST_LENGTH:,} characters.")
    previous_messages = list(Message.objects.visible_to(access).select_related("plan")[:HISTORY_LENGTH])
    request, answer, model_note = _resolve_typed_choice(typed, previous_messages), None, ""
    reply = (
        request_llm_plan(access, request, _serialize_history(previous_messages)) if has_api_key() else None
    )
    if reply:
        model_note = reply.note
    if reply and (llm_plan := reply.answer):
        try:
            if question := normalize_request(llm_plan.question)[:1000]:
                answer = PlannerResponse(reply=question)
            else:
                notes = [f"Claude: {normalize_request(note)[:300]}" for note in llm_plan.notes[:10]]
                answer = PlannerResponse(build_validated_steps(access, parse_tool_calls(llm_plan)), notes)
        except ServiceError as error:
            model_note = (
                "Claude's plan was refused, so the built-in planner answered. "
                f"{normalize_request(error.message)}"
            )
    answer = answer or plan_with_parser(access, request, *_find_recent_subject(previous_messages))
    return _save_message(access, typed, request, answer, reply, model_note)
