"""The current request as a context variable. Audit entries take their IP address and request id from it."""

import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]


@dataclass(frozen=True)
class RequestContext:
    request: HttpRequest
    request_id: str


current_request: ContextVar[RequestContext | None] = ContextVar("serving", default=None)


def track_request_middleware(get_response: View) -> View:
    def handle_request(request: HttpRequest) -> HttpResponse:
        token = current_request.set(RequestContext(request, uuid.uuid4().hex))
        try:
            return get_response(request)
        finally:
            current_request.reset(token)

    return handle_request
