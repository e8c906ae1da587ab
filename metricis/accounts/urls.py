from allauth.account.views import password_reset
from django.conf import settings
from django.urls import path
from django.views.generic import RedirectView, TemplateView

from metricis.accounts import api, expired_sessions, views

app_name = "accounts"

no_mail = TemplateView.as_view(template_name="account/no_mail.html")

urlpatterns = [
    path("accounts/", views.account_view, name="account"),
    path("accounts/unsent-form/", expired_sessions.unsent_form_view, name="unsent-form"),
    path("accounts/tokens/new/", views.token_create_view, name="token-new"),
    path("accounts/tokens/<uuid:token_id>/revoke/", views.token_revoke_view, name="token-revoke"),
    path("accounts/password/reset/", password_reset if settings.MAIL_CONFIGURED else no_mail),
    # A password reset goes to the account's address, so that is the administrator's to set.
    path("accounts/email/", RedirectView.as_view(pattern_name="accounts:account")),
    path("api/tokens", api.TokenListView.as_view(), name="api-tokens"),
    path("api/tokens/<uuid:pk>", api.TokenDetailView.as_view(), name="api-token"),
]
