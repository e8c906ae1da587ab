"""The entry point for calling Claude: `query_model`, or `query_model_batch` for concurrent requests.

Pass a `RunContext` (or `LLMCaller(study, actor)` outside a run), a prompt name such as "advice.v1", a data
mapping and an `LLMOutput` subclass. If `reply.answer` is None, use the built-in result and show `reply.note`.

The instructions are in `ai_assistant/prompts/advice.v1.md` and take no variables. All variable content is
data, which is delimited and filtered for identifiers and prompt injection (`input_filters.py`).

`query_model` raises only `RunCancelledError`. `reply.configured` is false with no key or a disabled
assistant, and true when a call was attempted. `reply.to_audit_data()` is for the caller's audit entry. With a
run it streams progress, and sets the run's `model_id`, `model_note` and `usage_stats`.

Call it outside any transaction, and check the answer with `grounding.py` before using it. `link_reply`
associates a reply with the items or record under review. Tests use the `claude` fixture of
`tests/ai_assistant/llm/mock.py`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db.models import Model

from ai_assistant.llm.client import send_requests
from ai_assistant.llm.config import NO_API_KEY_REASON, has_api_key
from ai_assistant.llm.models import ModelCall
from ai_assistant.llm.reply import LLMOutput, LLMReply
from ai_assistant.llm.request import LLMRequest, PromptData
from ai_assistant.llm.usage import StudyMeter, aggregate_usage, close_abandoned_calls
from ai_assistant.models import AgentRun
from ai_assistant.registry import get_task_registry
from ai_assistant.services import get_disabled_reason
from ai_assistant.task import RunContext, TaskDefinition
from metricis.studies.models import Study


@dataclass(frozen=True)
class LLMCaller:
    """The study and user of a call made outside a run. The caller has already authorized `actor`."""

    study: Study
    actor: User | None


def query_model[T: LLMOutput](
    caller: RunContext | LLMCaller,
    prompt: str,
    data: PromptData,
    output: type[T],
    *,
    shared: PromptData | None = None,
) -> LLMReply[T]:
    """`shared` is data that later calls will repeat, which the API then reads from its cache."""
    return query_model_batch(caller, [LLMRequest(prompt, data, output, shared or {})])[0]


def query_model_batch(
    caller: RunContext | LLMCaller, requests: Sequence[LLMRequest[Any]]
) -> list[LLMReply[Any]]:
    run = caller.run if isinstance(caller, RunContext) else None
    replies: list[LLMReply[Any]] = []
    try:
        if disabled_reason := get_unavailable_reason(
            caller.study, get_task_registry().get(run.task_type) if run else None
        ):
            replies = [LLMReply(reason=disabled_reason, prompt=request.prompt) for request in requests]
        elif isinstance(caller, RunContext):
            close_abandoned_calls(caller.run)
            replies = send_requests(
                requests, StudyMeter(caller.study, caller.run.created_by, run), caller.report_progress
            )
        else:
            replies = send_requests(requests, StudyMeter(caller.study, caller.actor, None))
    finally:
        if run:
            _update_run_usage(run, replies)
    return replies


def is_model_available(context: RunContext) -> bool:
    """Lets a task skip preparing data. When it returns False, it sets the run's `model_note` to
    the reason.
    """
    if reason := get_unavailable_reason(context.study, get_task_registry().get(context.run.task_type)):
        context.run.model_note = LLMReply(reason=reason).note
    return not reason


def get_unavailable_reason(study: Study, task: TaskDefinition | None = None) -> str:
    """Returns the reason that `study` may not call the model, even from an `always_on` task, or ""."""
    if task and not task.uses_model:
        return "this task needs no model"
    if not has_api_key():
        return NO_API_KEY_REASON
    reason = get_disabled_reason(study, task and replace(task, always_on=False))
    return reason[:1].lower() + reason[1:].rstrip(".")


def link_reply(
    reply: LLMReply[Any], subject: Model | None = None, *, oids: Iterable[str] | None = None
) -> None:
    """Links the reply's calls to `subject`, a record with a `status`, or to the ChangeSet items
    in `oids`.
    """
    calls = ModelCall.objects.filter(pk__in=reply.call_ids)
    if subject:
        calls.update(subject_type=ContentType.objects.get_for_model(subject), subject_id=str(subject.pk))
    if oids is not None:
        calls.update(artifact_oids=sorted(oids))


def _update_run_usage(run: AgentRun, replies: list[LLMReply[Any]]) -> None:
    calls = list(run.model_calls.defer("raw_output")) if has_api_key() else []
    if not calls:
        run.model_note = replies[0].note if replies else run.model_note
        return
    answered = sum(call.outcome == "answered" for call in calls)
    failed = [call.reason for call in calls if call.fallback or call.outcome == "cancelled"]
    failure_reasons = "; ".join(dict.fromkeys(failed))
    run.model_id = calls[0].model_id
    run.usage_stats = run.usage_stats | aggregate_usage(run.model_calls.all()) | {"fallback": bool(failed)}
    if not failed:
        run.model_note = f"Claude ({run.model_id}) was used."
    elif answered:
        parts = f"{len(failed)} of {len(failed) + answered} parts"
        run.model_note = f"Claude ({run.model_id}) was not used for {parts}: {failure_reasons}."
    else:
        run.model_note = f"Claude was not used: {failure_reasons}."
