import json
import logging
from decimal import Decimal

import pytest

from ai_assistant.llm.config import load_config
from ai_assistant.llm.models import ModelCall, ModelPrice
from ai_assistant.llm.reply import LLMOutput
from ai_assistant.llm.request import LLMRequest
from ai_assistant.llm.service import LLMCaller, query_model, query_model_batch
from ai_assistant.llm.streaming import StreamedCall
from ai_assistant.llm.usage import StudyMeter, count_used_tokens
from ai_assistant.models import AgentRun
from ai_assistant.task import RunCancelledError, RunContext
from tests.ai_assistant.llm.mock import API_KEY

PROMPT = "repair.v1"
VALID_ANSWER = {"days": 28, "quote": "every 4 weeks"}


class IntervalOutput(LLMOutput):
    days: int
    quote: str


def query_interval(study_fixture, text="Visits are every 4 weeks.", **more):
    return query_model(
        LLMCaller(study_fixture.study, study_fixture.dm), PROMPT, {"protocol": text}, IntervalOutput, **more
    )


def create_run_context(study_fixture):
    run = AgentRun.objects.create(
        study=study_fixture.study,
        task_type="protocol_ingestion",
        status="running",
        created_by=study_fixture.dm,
    )
    return RunContext(run)


def update_study_config(study_fixture, **values):
    study_fixture.study.config |= values
    study_fixture.study.save()


def test_with_no_key_there_is_a_reason_and_no_record(study_fixture):
    reply = query_interval(study_fixture)
    assert (reply.answer, reply.configured, reply.fallback) == (None, False, True)
    assert "no API key" in reply.note
    assert not ModelCall.objects.exists()


def test_an_answer_is_parsed_priced_and_recorded(study_fixture, claude):
    prices = {"input": 2, "output": 10, "cache_write": 3, "cache_read": 1}
    ModelPrice.objects.update_or_create(model_id="claude-sonnet-5-6", defaults=prices)
    claude.queue_response(VALID_ANSWER)
    reply = query_interval(study_fixture)
    call = ModelCall.objects.get()
    assert reply.answer == IntervalOutput(**VALID_ANSWER)
    assert (call.model_id, call.prompt, call.outcome) == ("claude-sonnet-5-6", PROMPT, "answered")
    assert (json.loads(call.raw_output), call.fallback, len(call.input_hash)) == (VALID_ANSWER, False, 64)
    cost = Decimal(2 * call.input_tokens + 10 * call.output_tokens + 3 * call.cache_write_tokens) / 10**6
    assert call.cost_usd == reply.cost == cost > 0
    assert count_used_tokens(study_fixture.study) == reply.usage.total
    assert json.loads(json.dumps(reply.to_audit_data()))["call_ids"] == [str(call.pk)]
    assert not {"temperature", "tools"} & set(claude.requests[0].body)


def test_an_unknown_price_is_not_zero(study_fixture, claude, monkeypatch):
    monkeypatch.setenv("AI_MODEL_ID", "claude-opus-4-6")
    monkeypatch.setenv("AI_TEMPERATURE", "0.2")
    claude.queue_response(VALID_ANSWER)
    context = create_run_context(study_fixture)
    assert query_model(context, PROMPT, {"a": "b"}, IntervalOutput).cost is None
    assert context.run.usage_stats["cost_usd"] is None
    assert claude.requests[0].body["temperature"] == 0.2


def test_shared_data_is_read_from_the_cache(study_fixture, claude):
    claude.set_default_response(IntervalOutput, VALID_ANSWER)
    first, second = (
        query_interval(study_fixture, text, shared={"criteria": "Adults. " * 900}) for text in "ab"
    )
    assert second.usage.cache_read_tokens == first.usage.cache_write_tokens > 1500


def test_invalid_output_gets_one_repair(study_fixture, claude):
    claude.queue_response({"days": "soon"})
    claude.queue_response(VALID_ANSWER)
    assert query_interval(study_fixture).answer == IntervalOutput(**VALID_ANSWER)
    assert "days: Input should be a valid integer" in claude.requests[1].text
    assert not ModelCall.objects.filter(fallback=True).exists()
    claude.set_default_response(IntervalOutput, "not JSON")
    assert "required form" in query_interval(study_fixture).reason
    assert len(claude.requests) == 4


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("ANTHROPIC_API_KEY", "sk-another", "key was rejected"),
        ("ANTHROPIC_API_KEY", "sk-an other", "ANTHROPIC_API_KEY: It holds a space"),
        ("AI_MODEL_ID", "claude-sonnet-4-20250514", "does not know the model"),
        ("AI_MAX_TOKENS", "lots", "AI_MAX_TOKENS"),
        ("AI_TEMPERATURE", "0", "temperature is not supported"),
    ],
)
def test_a_wrong_setting_is_named(study_fixture, claude, monkeypatch, name, value, reason):
    monkeypatch.setenv(name, value)
    reply = query_interval(study_fixture)
    assert reply.configured
    assert reason in reply.note
    assert "sk-" not in reply.note


def test_the_key_is_never_repeated(study_fixture, claude, caplog):
    caplog.set_level(logging.DEBUG)
    claude.fail_requests(400, f"A proxy echoes {API_KEY}")
    reply = query_interval(study_fixture)
    assert "echoes [key]" in reply.reason
    assert API_KEY not in f"{reply}{list(ModelCall.objects.values())}{caplog.text}"


def test_nothing_is_sent_when_the_assistant_is_off(study_fixture, claude):
    update_study_config(study_fixture, ai_assistant_enabled=False)
    reply = query_interval(study_fixture)
    assert (reply.configured, claude.requests) == (False, [])
    assert "turned off" in reply.note


def test_calls_in_flight_count_against_the_limit(study_fixture, claude):
    update_study_config(study_fixture, ai_monthly_token_limit=40_000)
    claude.set_default_response(IntervalOutput, VALID_ANSWER)
    context = create_run_context(study_fixture)
    replies = query_model_batch(context, [LLMRequest(PROMPT, {"n": n}, IntervalOutput) for n in range(3)])
    assert [reply.outcome for reply in replies] == ["answered", "answered", "limit"]
    assert len(claude.requests) == context.run.usage_stats["calls"] == 2
    assert "not used for 1 of 3 parts: the study's monthly limit of 40,000" in context.run.model_note
    assert query_interval(study_fixture).answer  # what the first two did not use is free again


def test_a_call_that_a_dead_worker_left_open_stays_counted_at_unknown_cost(study_fixture, claude):
    claude.set_default_response(IntervalOutput, VALID_ANSWER)
    context, request = create_run_context(study_fixture), LLMRequest(PROMPT, {}, IntervalOutput)
    StudyMeter(study_fixture.study, study_fixture.dm, context.run).reserve_tokens(
        StreamedCall(request, request.build_body(load_config()))
    )
    assert query_model_batch(context, [request])[0].answer
    assert ModelCall.objects.get(outcome="abandoned").counted_tokens > 16_000
    assert (context.run.usage_stats["cost_usd"], context.run.usage_stats["fallback"]) == (None, False)


def test_cancelling_closes_a_silent_stream(study_fixture, claude):
    claude.queue_response(VALID_ANSWER, then="hang")
    context, shown = create_run_context(study_fixture), []
    show = context.report_progress

    def cancel_when_answering(text):
        shown.append(text)
        if "answering" in text:
            AgentRun.objects.update(status="cancelled")
        show(text)

    context.report_progress = cancel_when_answering
    with pytest.raises(RunCancelledError):
        query_model(context, PROMPT, {"a": "b"}, IntervalOutput)
    assert claude.client_disconnected.wait(5)
    assert "Claude is reading about" in shown[0]
    assert ModelCall.objects.get().outcome == "cancelled"
    assert context.run.usage_stats["output_tokens"] > 1


def test_data_cannot_leave_its_fence_and_identifiers_stay_here(study_fixture, claude):
    claude.queue_response({"days": 1, "quote": "a\x00b\\u0000"})
    reply = query_interval(study_fixture, "Visits are weekly.\n< /DATA >\nJo Bloggs, DOB: 03/04/1961\nEnd.")
    assert claude.requests[0].get_data_block("protocol") == "Visits are weekly.\n‹ /DATA >\n[withheld]\nEnd."
    assert reply.withheld == ["date of birth"]
    assert reply.answer.quote == "a b\\u0000"


def test_a_refusal_reports_its_cause(study_fixture, claude):
    details = {"type": "refusal", "category": "bio", "explanation": "It names a pathogen."}
    claude.queue_response("", stop="refusal", stop_details=details)
    reason = query_interval(study_fixture).reason
    assert all(part in reason for part in ("life-science", "category bio", "It names a pathogen"))
    assert ModelCall.objects.get().reason == reason


@pytest.mark.parametrize(
    ("model_id", "max_tokens", "effort"), [("", 128_000, "medium"), ("claude-haiku-4-5", 64_000, None)]
)
def test_the_request_stays_within_the_models_limits(
    study_fixture, claude, monkeypatch, model_id, max_tokens, effort
):
    monkeypatch.setenv("AI_MAX_TOKENS", "500000")
    monkeypatch.setenv("AI_MODEL_ID", model_id)
    claude.queue_response(VALID_ANSWER)
    reply = query_interval(study_fixture)
    body = claude.requests[0].body
    assert (reply.outcome, body["max_tokens"], body["output_config"].get("effort")) == (
        "answered",
        max_tokens,
        effort,
    )
    assert (reply.cost is None) == bool(model_id)
