"""Views for the signed-in user's account page and API tokens."""

from typing import Any
from uuid import UUID

from allauth.account.decorators import reauthentication_required
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from metricis.accounts import tokens
from metricis.accounts.forms import TokenForm
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import redirect_with_message, render_form_page
from metricis.core.submissions import mark_submission_complete


@login_required
@require_safe
def account_view(request: Any) -> HttpResponse:
    return render(
        request,
        "account/home.html",
        {"sso": settings.OIDC_URL, "tokens": request.user.api_tokens.all()[:100]},
    )


@login_required
@reauthentication_required
@never_cache
def token_create_view(request: Any) -> HttpResponse:
    form = TokenForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            key = tokens.create_token(user=request.user, actor=request.user, **form.cleaned_data)
            response = render(request, "account/token.html", {"key": key})
            return mark_submission_complete(response, reverse("accounts:account"))
    return render_form_page(request, "account/token.html", {"form": form})


@login_required
@require_POST
def token_revoke_view(request: Any, token_id: UUID) -> HttpResponse:
    tokens.revoke_token(token=get_object_or_404(request.user.api_tokens, pk=token_id), actor=request.user)
    return redirect_with_message(request, "accounts:account", message="The token is revoked.")
