"""Session policy: the idle timeout, and the restriction of sessions opened with a temporary password."""

import time

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from metricis.accounts.passwords import require_password_change
from metricis.audit.context import View

RENEW_SECONDS = 60


def extend_session_middleware(get_response: View) -> View:
    """A session expires `SESSION_COOKIE_AGE` after its last save.

    Saving at most every `RENEW_SECONDS` avoids most writes.
    """
    get_response = require_password_change(get_response)

    def handle_request(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        in_use = settings.SESSION_COOKIE_NAME in request.COOKIES and response.status_code < 500
        if in_use and request.session.accessed and "_auth_user_id" in request.session:
            now = int(time.time())
            if now - request.session.get("renewed", 0) >= RENEW_SECONDS:
                request.session["renewed"] = now
        return response

    return handle_request
