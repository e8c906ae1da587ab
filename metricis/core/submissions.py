"""Makes every form act once, however often the browser sends it.

The CSRF token is masked differently in each rendered page, so the token and the submitted values together
identify one submission. A form therefore needs nothing but `{% csrf_token %}`. A submission counts as
complete when its view redirects, or calls `mark_submission_complete`. Any other response, such as a form with
errors, a preview or a download, can be requested again.
"""

import contextlib
import json
import time
from typing import Any

from django.contrib import messages
from django.core.cache import cache
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from metricis.core.errors import ConflictError
from metricis.core.pages import redirect_with_message, render_service_error

PENDING = "pending"
PENDING_TIMEOUT_SECONDS = 300
COMPLETE_TIMEOUT_SECONDS = 24 * 3600
WAIT_TIMEOUT_SECONDS = 20
POLL_INTERVAL_SECONDS = 0.1
DUPLICATE_MESSAGE = "This form was sent twice. It took effect once."


def mark_submission_complete(response: HttpResponse, repeat_url: str) -> HttpResponse:
    """For a view that acts and then renders a page. A repeated submission is redirected to `repeat_url`."""
    vars(response)["repeat_url"] = repeat_url
    return response


def _compute_submission_key(request: HttpRequest) -> str | None:
    """None unless `request` is a form submitted by a signed-in user."""
    if request.method != "POST" or request.path.startswith("/api/"):
        return None
    token = request.POST.get("csrfmiddlewaretoken") or request.headers.get("X-CSRFToken")
    if not (token and request.user.is_authenticated):
        return None
    files = [(name, file.name, file.size) for name, uploads in request.FILES.lists() for file in uploads]
    identity = json.dumps([request.user.pk, request.get_full_path(), token, [*request.POST.lists()], files])
    # Keyed with the secret, because the values can include a password.
    return "submission:" + salted_hmac(__name__, identity, algorithm="sha256").hexdigest()


class DuplicateSubmissionMiddleware(MiddlewareMixin):
    """Gives a repeated submission the first one's redirect, waiting for the first if it is still running."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        try:
            key = _compute_submission_key(request)
            return self._claim_submission(request, key) if key else None
        except (DatabaseError, InterfaceError, ConflictError) as error:
            if response := render_service_error(request, error):
                return response
            raise

    def _claim_submission(self, request: HttpRequest, key: str) -> HttpResponse | None:
        deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
        while not cache.add(key, PENDING, PENDING_TIMEOUT_SECONDS):
            if (repeat_url := cache.get(key)) not in (None, PENDING):
                messages.info(request, DUPLICATE_MESSAGE)
                return redirect_with_message(request, repeat_url)
            if time.monotonic() > deadline:
                raise ConflictError("The server is still busy with this form. Check the result in a moment.")
            time.sleep(POLL_INTERVAL_SECONDS)
        vars(request)["submission_key"] = key
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if key := vars(request).get("submission_key"):
            redirect_url = response.get("Location") or response.get("HX-Redirect")
            repeat_url = vars(response).get("repeat_url", redirect_url)
            # The action has already committed or failed, so an outage here must not replace its response.
            with contextlib.suppress(DatabaseError, InterfaceError):
                if repeat_url:
                    cache.set(key, repeat_url, COMPLETE_TIMEOUT_SECONDS)
                else:
                    cache.delete(key)
        return response
