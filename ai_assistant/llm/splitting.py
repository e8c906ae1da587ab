"""Retries a request whose answer was truncated as two smaller requests. Does not import Django."""

from collections.abc import Callable, Sequence
from typing import Any

from ai_assistant.llm.reply import LLMReply
from ai_assistant.llm.request import LLMRequest

MAX_SPLIT_DEPTH = 2

RequestSender = Callable[[Sequence[LLMRequest[Any]]], list[LLMReply[Any]]]


def build_splittable_request(
    build_request: Callable[..., LLMRequest[Any]], *item_lists: Sequence[Any], depth: int = 0
) -> LLMRequest[Any]:
    """Returns `build_request(*item_lists)`, with a `split` that gives each half of every list a request."""
    request = build_request(*item_lists)
    if depth < MAX_SPLIT_DEPTH and max(map(len, item_lists)) > 1:
        first = [items[: (len(items) + 1) // 2] for items in item_lists]
        second = [items[(len(items) + 1) // 2 :] for items in item_lists]
        request.split = lambda: [
            build_splittable_request(build_request, *half, depth=depth + 1) for half in (first, second)
        ]
    return request


def send_with_splitting(
    send: RequestSender, requests: Sequence[LLMRequest[Any]]
) -> list[tuple[LLMRequest[Any], LLMReply[Any]]]:
    """Each request with its reply, in order. A truncated request is replaced by its parts."""
    results = []
    for request, reply in zip(requests, send(requests), strict=True):
        if reply.outcome == "truncated" and request.split:
            parts = send_with_splitting(send, request.split())
            parts[0][1].usage += reply.usage  # The truncated call was billed too.
            results += parts
        else:
            results.append((request, reply))
    return results
