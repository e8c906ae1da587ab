"""Claude's review of an agent's result.

It can escalate the verdict within the rules' limits, and never lower it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ai_assistant.llm.grounding import find_unsupported_numbers
from ai_assistant.llm.reply import LLMOutput, LLMReply
from ai_assistant.llm.request import LLMRequest
from ai_assistant.llm.service import query_model_batch
from ai_assistant.oversight.agents.base import AgentResult
from ai_assistant.oversight.registry import VERDICT_BADGES, AgentDefinition
from ai_assistant.task import RunContext
from metricis.design.artifacts.base import replace_unprintable

MAX_REASONING_LENGTH = 3000


class Opinion(LLMOutput):
    explanation: str
    verdict: str


@dataclass(frozen=True)
class ReviewedVerdict:
    """The final verdict, and the record of the model's review that is stored in `Finding.model`."""

    verdict: str
    model: dict[str, Any]
    reply: LLMReply[Opinion]


def build_unreviewed_verdict(result: AgentResult, reason: str) -> ReviewedVerdict:
    reply: LLMReply[Opinion] = LLMReply(reason=reason)
    return ReviewedVerdict(result.verdict, _build_model_record(reply, reply.note), reply)


def request_reviews(
    context: RunContext,
    agent_definition: AgentDefinition,
    results: Sequence[AgentResult],
    shared: Mapping[str, Any],
) -> list[ReviewedVerdict]:
    """Make one call per result, so that the answers are independent and each has its own cost."""
    requests = []
    for result in results:
        allowed = [
            result.verdict,
            *(
                v
                for v in result.escalation_verdicts
                if agent_definition.get_most_severe(v, result.verdict) != result.verdict
            ),
        ]
        data = {"case": result.question, "verdicts": {"by_the_rules": result.verdict, "allowed": allowed}}
        requests.append(LLMRequest(f"{agent_definition.task_type}.v2", data, Opinion, shared))
    replies = query_model_batch(context, requests) if requests else []
    return [
        _apply_review(agent_definition, result, reply, shared)
        for result, reply in zip(results, replies, strict=True)
    ]


def _build_model_record(reply: LLMReply[Opinion], note: str, **extra_fields: Any) -> dict[str, Any]:
    usage = {
        name: value for name, value in reply.to_audit_data().items() if name not in ("fallback", "reason")
    }
    return {"note": note, "asked": reply.configured, "failed": False, "usage": usage, **extra_fields}


def _apply_review(
    agent_definition: AgentDefinition,
    result: AgentResult,
    reply: LLMReply[Opinion],
    shared: Mapping[str, Any],
) -> ReviewedVerdict:
    if not reply.configured:
        return build_unreviewed_verdict(result, reply.reason)
    opinion = reply.answer
    model_verdict = opinion.verdict.strip().upper() if opinion else ""
    if not (opinion and model_verdict in agent_definition.verdicts and opinion.explanation.strip()):
        reason = "its answer had no usable verdict and explanation" if opinion else reply.reason
        verdict = agent_definition.get_failure_verdict(result.verdict)
        outcome = "stays" if verdict == result.verdict else "is therefore"
        note = f"Claude failed: {reason}. The verdict {outcome} “{VERDICT_BADGES[verdict][0]}”."
        return ReviewedVerdict(verdict, _build_model_record(reply, note, failed=True), reply)
    # A verdict above the allowed ones is capped at the highest allowed verdict.
    allowed_verdicts = [
        v
        for v in result.escalation_verdicts
        if agent_definition.get_most_severe(v, model_verdict) == model_verdict
    ]
    verdict = agent_definition.get_most_severe(result.verdict, *allowed_verdicts)
    if model_verdict == result.verdict:
        note = "Claude agrees with the rules."
    elif agent_definition.get_most_severe(model_verdict, result.verdict) == result.verdict:
        note = (
            f"Claude answered “{VERDICT_BADGES[model_verdict][0]}”, but it cannot lower what the rules found."
        )
    elif verdict == model_verdict:
        note = f"Claude raised the verdict from “{VERDICT_BADGES[result.verdict][0]}”."
    else:
        note = f"Claude answered “{VERDICT_BADGES[model_verdict][0]}”, which is more than it may decide here."
    reasoning = replace_unprintable(opinion.explanation).strip()[:MAX_REASONING_LENGTH]
    if find_unsupported_numbers(reasoning, json.dumps([result.question, shared], ensure_ascii=False)):
        reasoning, note = (
            "",
            f"{note} Its explanation is not shown, as it has numbers that are not in the data.",
        )
    return ReviewedVerdict(
        verdict, _build_model_record(reply, note, verdict=model_verdict, reasoning=reasoning), reply
    )
