"""A scripted loopback server that implements the Messages API for the real SDK.

Import the `claude` fixture in your directory's conftest.py. It sets the key and the base URL;
`claude.environment` has both for a child process.

`claude.queue_response(answer)` scripts the next response: a dict, a Pydantic model, raw text, or a function
of the `RecordedRequest`. Pass `stop="refusal"`, "max_tokens" or None (the stream just ends) for other stop
reasons. `claude.set_default_response(schema, answer)` scripts every response for a schema, and
`claude.fail_requests(401)` fails all later requests. `claude.requests` holds the requests received.
"""

import json
import re
import select
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic import BaseModel

from tests.ai_assistant.llm.schema_limits import find_schema_violations

API_KEY = "sk-ant-test-0123456789abcdef"
MODELS = re.compile(r"claude-(sonnet-(5-6|5-5|5|4-6)|opus-(5-6|5-5|5|4-[678])|haiku-(5-5|4-5))")
FIELDS = {"model", "max_tokens", "messages", "system", "stream", "output_config", "temperature", "metadata"}
FIELDS |= {"thinking", "tools", "tool_choice", "stop_sequences", "cache_control", "top_p", "top_k"}
ERRORS = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
ERRORS |= {429: "rate_limit_error", 529: "overloaded_error"}
MAX_OUTPUT_TOKENS = 128_000
CHUNK_SIZE = 200


def count_tokens(text):
    return len(text) // 4 + 1


@dataclass
class RecordedRequest:
    body: dict

    @property
    def blocks(self):
        parts = [self.body.get("system", []), *(message["content"] for message in self.body["messages"])]
        return [b for p in parts for b in ([{"type": "text", "text": p}] if isinstance(p, str) else p)]

    @property
    def text(self):
        return "\n".join(block.get("text", "") for block in self.blocks)

    @property
    def schema(self):
        return self.body.get("output_config", {}).get("format", {}).get("schema", {})

    def get_data_block(self, name):
        match = re.search(rf'<data name="{name}">\n(.*?)\n</data>', self.text, re.S)
        return match[1] if match else ""


@dataclass
class ScriptedResponse:
    """`then` cuts the stream halfway: "drop" the connection, send an "error", "garble" an event or "hang"."""

    answer: object
    stop: str | None = "end_turn"
    then: str = ""
    stop_details: dict | None = None


def find_request_error(headers, sent):
    """The status and message with which the real API would refuse this request, or None."""
    body = sent.body
    if API_KEY not in (headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")):
        return 401, "invalid API key"
    if not headers.get("anthropic-version"):
        return 400, "anthropic-version: header is required"
    if wrong := (set(body) - FIELDS) | ({"model", "max_tokens", "messages"} - set(body)):
        return 400, f"{min(wrong)}: missing or not permitted"
    if not MODELS.fullmatch(body["model"]):
        return 404, f"model: {body['model']}"
    roles, is_new = [message["role"] for message in body["messages"]], "-4-" not in body["model"]
    faults = {
        "max_tokens: out of range": not 0 <= body["max_tokens"] <= MAX_OUTPUT_TOKENS,
        "messages: roles are user and assistant": not set(roles) <= {"user", "assistant"},
        "messages: the conversation must end with a user message": roles[-1:] != ["user"],
        "text content blocks must be non-empty": any(not b.get("text", "x").strip() for b in sent.blocks),
        "at most 4 blocks may have cache_control": sum("cache_control" in b for b in sent.blocks) > 4,
        "temperature is not supported by this model": is_new and body.get("temperature", 1) != 1,
        "forced tool use is not supported": body.get("tool_choice", {}).get("type") in ("any", "tool"),
        "citations cannot go with a format": sent.schema and any("citations" in b for b in sent.blocks),
        **dict.fromkeys(find_schema_violations(sent.schema), True),
    }
    return next(((400, message) for message, found in faults.items() if found), None)


class MessagesAPIHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def do_POST(self):
        mock = self.server.mock
        self.close_connection = True
        sent = RecordedRequest(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        mock.requests.append(sent)
        if self.path != "/v1/messages":
            return self.send_api_error(404, "Not found")
        if refused := find_request_error(self.headers, sent) or mock.failure:
            return self.send_api_error(*refused)
        script = (
            mock.scripts.popleft() if mock.scripts else mock.default_responses.get(sent.schema.get("title"))
        )
        if script is None or not sent.body.get("stream"):
            return self.send_api_error(
                400, f"The test scripted no streamed answer for {sent.schema.get('title')}"
            )
        try:
            return self.stream_response(sent, script)
        except ConnectionError:
            return mock.client_disconnected.set()

    def start_response(self, status, content_type, **headers):
        self.send_response(status)
        for name, value in {"content-type": content_type, "connection": "close", **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def send_api_error(self, status, message):
        error = {"type": "error", "error": {"type": ERRORS.get(status, "api_error"), "message": message}}
        body = json.dumps(error).encode()
        self.start_response(status, "application/json", content_length=len(body), retry_after_ms=1)
        self.wfile.write(body)

    def write_chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def write_event(self, kind, **values):
        self.write_chunk(f"event: {kind}\ndata: {json.dumps({'type': kind, **values})}\n\n")

    def stream_response(self, sent, script):
        answer = script.answer(sent) if callable(script.answer) else script.answer
        answer = answer.model_dump(mode="json") if isinstance(answer, BaseModel) else answer
        text, stop = answer if isinstance(answer, str) else json.dumps(answer), script.stop
        if count_tokens(text) > sent.body["max_tokens"]:
            text, stop = text[: 4 * sent.body["max_tokens"] - 1], "max_tokens"
        self.start_response(200, "text/event-stream", transfer_encoding="chunked")
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": sent.body["model"]}
        self.write_event(
            "message_start", message=message | {"content": [], "usage": self.server.mock.compute_usage(sent)}
        )
        self.write_event("content_block_start", index=0, content_block={"type": "thinking", "thinking": ""})
        self.write_event(
            "content_block_delta", index=0, delta={"type": "thinking_delta", "thinking": "Reading."}
        )
        self.write_event("content_block_stop", index=0)
        self.write_event("ping")
        self.write_event("content_block_start", index=1, content_block={"type": "text", "text": ""})
        streamed_text = text[: len(text) // 2] if script.then else text
        for offset in range(0, len(streamed_text), CHUNK_SIZE):
            self.write_event(
                "content_block_delta",
                index=1,
                delta={"type": "text_delta", "text": streamed_text[offset:][:CHUNK_SIZE]},
            )
        if script.then == "drop":
            return
        if script.then == "hang":
            if select.select([self.connection], [], [], 30)[0]:
                self.server.mock.client_disconnected.set()
            return
        if script.then == "error":
            self.write_event("error", error={"type": "overloaded_error", "message": "Overloaded"})
        elif script.then == "garble":
            self.write_chunk("event: content_block_delta\ndata: {not JSON\n\n")
        elif stop:
            self.write_event("content_block_stop", index=1)
            self.write_event(
                "message_delta",
                delta={"stop_reason": stop, "stop_details": script.stop_details},
                usage={"output_tokens": count_tokens(text)},
            )
            self.write_event("message_stop")
        self.write_chunk("")


class MockClaude:
    def __init__(self):
        self.requests, self.scripts, self.default_responses, self.failure = [], deque(), {}, None
        self.cached, self.client_disconnected = set(), threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), MessagesAPIHandler)
        self.server.mock = self
        url = f"http://127.0.0.1:{self.server.server_port}"
        self.environment = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": url, "NO_PROXY": "127.0.0.1"}

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def queue_response(self, answer, **options):
        self.scripts.append(ScriptedResponse(answer, **options))

    def set_default_response(self, output, answer, **options):
        self.default_responses[output.__name__] = ScriptedResponse(answer, **options)

    def fail_requests(self, status, message="Scripted failure"):
        self.failure = status, message

    def compute_usage(self, sent):
        """What comes up to the last `cache_control` is written to the cache, or read if it is there."""
        marked = max((n + 1 for n, block in enumerate(sent.blocks) if "cache_control" in block), default=0)
        prefix = json.dumps(sent.schema) + "".join(block["text"] for block in sent.blocks[:marked])
        kind = "cache_read_input_tokens" if prefix in self.cached else "cache_creation_input_tokens"
        self.cached.add(prefix)
        rest = "".join(block["text"] for block in sent.blocks[marked:])
        return {"input_tokens": count_tokens(rest), "output_tokens": 1, kind: count_tokens(prefix)}


@pytest.fixture
def claude(monkeypatch):
    with MockClaude() as mock:
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        yield mock
