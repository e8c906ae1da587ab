"""Keeps a form that was submitted after its session expired, and offers it again after sign-in.

A signed cookie names the browser's last user, so only that user is offered the form. Passwords and files are
never kept. An HTMX request gets status 401 instead, which leaves the page and its inputs as they are.
"""

import re
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render, resolve_url
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from metricis.audit.context import View
from metricis.core.pages import is_htmx

LAST_USER_COOKIE = "last_user"
SESSION_KEY = "unsent_form"
SECRET_FIELD = re.compile(r"csrfmiddlewaretoken|(old_?|new_?)?password\d?")


def keep_unsent_form_middleware(get_response: View) -> View:
    def handle_request(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if not request.session.accessed or response.status_code >= 500:
            return response
        last_user_id = request.get_signed_cookie(LAST_USER_COOKIE, None)
        if user_id := request.session.get("_auth_user_id"):
            if user_id != last_user_id:
                secure = settings.SESSION_COOKIE_SECURE
                response.set_signed_cookie(
                    LAST_USER_COOKIE, user_id, secure=secure, httponly=True, samesite="Lax"
                )
            return response
        if not response.get("Location", "").startswith(f"{resolve_url(settings.LOGIN_URL)}?next="):
            return response
        if is_htmx(request):
            return HttpResponse(status=401)
        if request.method == "POST" and last_user_id:
            return _store_form(request, last_user_id)
        return response

    return handle_request


def _store_form(request: HttpRequest, user_id: str) -> HttpResponse:
    request.session[SESSION_KEY] = {
        "user_id": user_id,
        "action": request.get_full_path(),
        "fields": [
            (name, value)
            for name, values in request.POST.lists()
            for value in values
            if not SECRET_FIELD.fullmatch(name)
        ],
        "is_incomplete": bool(request.FILES) or any("password" in name for name in request.POST),
    }
    messages.info(request, "Your session expired. Sign in again to continue: what you typed is kept.")
    return redirect_to_login(reverse("accounts:unsent-form"))


@login_required
@require_safe
@never_cache
def unsent_form_view(request: Any) -> HttpResponse:
    """Shows the kept form once, for the user to submit again."""
    form = request.session.pop(SESSION_KEY, None)
    if form is None or form["user_id"] != str(request.user.pk):
        return redirect("studies:home")
    return render(request, "account/unsent_form.html", {"unsent": form})
