import re
from datetime import timedelta

import pytest
from allauth.account.views import password_reset
from allauth.mfa.totp.internal import auth as totp
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.cache import caches
from django.urls import path
from django.utils import timezone

from metricis import urls
from metricis.accounts.models import ApiToken
from metricis.accounts.tokens import PerProcessRateThrottle, create_token
from metricis.audit.models import SYSTEM, AuditEntry
from metricis.design.services import submit_version
from tests.study_fixture import PASSWORD

# The site as it is when mail is configured.
urlpatterns = [path("accounts/password/reset/", password_reset), *urls.urlpatterns]


def sign_in(client, username="pi", password=PASSWORD):
    return client.post("/accounts/login/", {"username": username, "password": password})


def is_signed_in(client):
    return client.get("/").status_code == 200


def has_audit_entry(action):
    return AuditEntry.objects.filter(chain=SYSTEM, action=action).exists()


def request_with_token(client, key):
    return client.get("/api/studies", headers={"Authorization": f"Token {key}"})


@pytest.fixture
def root(study_fixture):
    User.objects.create_superuser("root")
    return study_fixture.create_client("root")


def test_five_wrong_passwords_lock_the_account_until_an_admin_unlocks_it(study_fixture, client, root):
    for _ in range(5):
        sign_in(client, password="wrong")
    assert sign_in(client).status_code == 429 and not is_signed_in(client) and has_audit_entry("account_lock")
    assert sign_in(type(client)(), "dm").status_code == 302
    root.post("/admin/auth/user/", {"action": "unlock", "_selected_action": study_fixture.pi.pk})
    sign_in(client)
    assert is_signed_in(client) and has_audit_entry("account_unlock")


def test_wrong_passwords_lock_signing_too(study_fixture):
    url = study_fixture.build_url(
        "design:api-version-approve",
        submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm),
    )
    for password in [*["wrong"] * 5, PASSWORD]:
        response = study_fixture.create_api_client("pi").post(url, {"username": "pi", "password": password})
    assert response.status_code == 403 and "locked" in response.json()["detail"]
    assert len(study_fixture.list_audit_entries("signature_refused")) == 6 and not has_audit_entry(
        "sign_in_refused"
    )


def test_a_session_is_extended_by_use_and_ends_when_idle(study_fixture, client):
    sign_in(client)
    Session.objects.update(expire_date=timezone.now() + timedelta(minutes=1))
    assert is_signed_in(client)
    assert timedelta(minutes=29) < Session.objects.get().expire_date - timezone.now() <= timedelta(minutes=30)
    Session.objects.update(expire_date=timezone.now())
    assert not is_signed_in(client)


@pytest.mark.urls(__name__)
def test_a_password_is_reset_by_mail_and_must_follow_the_rules(study_fixture, client, mailoutbox):
    User.objects.filter(username="pi").update(email="pi@example.org")
    client.post("/accounts/password/reset/", {"email": "pi@example.org"})
    form = client.get(re.search(r"http://\S+/key/\S+", mailoutbox[0].body)[0]).url
    assert "too short" in client.post(form, {"password1": "short", "password2": "short"}).text
    client.post(form, {"password1": "a much longer phrase", "password2": "a much longer phrase"})
    sign_in(client, password="a much longer phrase")
    assert is_signed_in(client) and has_audit_entry("password_change")


def test_without_mail_the_reset_page_says_so_and_nobody_can_sign_up(db, client):
    assert "no mail set up" in client.get("/accounts/password/reset/").text
    client.post("/accounts/signup/", {"username": "new", "password1": PASSWORD, "password2": PASSWORD})
    assert not User.objects.exists()


def test_a_second_factor_is_asked_for_once_it_is_set_up(
    study_fixture, client, root, django_capture_on_commit_callbacks
):
    def generate_totp_code(offset):
        return totp.format_hotp_value(totp.hotp_value(secret, int(timezone.now().timestamp()) // 30 + offset))

    sign_in(client)
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    secret = client.get("/accounts/2fa/totp/activate/").context["form"].secret
    with django_capture_on_commit_callbacks(execute=True):
        client.post("/accounts/2fa/totp/activate/", {"code": generate_totp_code(0)})
    client.logout()
    challenge = sign_in(client).url
    client.post(challenge, {"code": "000000"})
    assert (
        not is_signed_in(client)
        and has_audit_entry("second_factor_add")
        and has_audit_entry("second_factor_refused")
    )
    sign_in(client)
    client.post(challenge, {"code": generate_totp_code(1)})
    assert is_signed_in(client)
    root.post(
        "/admin/auth/user/", {"action": "remove_second_factor", "_selected_action": study_fixture.pi.pk}
    )
    assert sign_in(type(client)()).url == "/" and has_audit_entry("second_factor_remove")


def test_the_admin_site_has_no_sign_in_of_its_own(study_fixture, client):
    User.objects.create_superuser("root", password=PASSWORD)
    assert client.post("/admin/login/", {"username": "root", "password": PASSWORD}).url.startswith(
        "/accounts/login/"
    )
    assert not is_signed_in(client)


def test_an_admin_cannot_take_over_a_signers_account(study_fixture, client, root):
    sign_in(client)
    new = {"password1": "chosen by the admin", "password2": "chosen by the admin", "usable_password": "true"}
    assert root.post(f"/admin/auth/user/{study_fixture.pi.pk}/password/", new).status_code == 403
    root.post(
        f"/admin/auth/user/{study_fixture.pi.pk}/change/", {"email": "root@example.org", "is_active": "on"}
    )
    study_fixture.pi.refresh_from_db()
    assert study_fixture.pi.check_password(PASSWORD) and not study_fixture.pi.email
    assert root.post(f"/admin/auth/user/{study_fixture.crc.pk}/password/", new).status_code == 302


def test_tokens_are_stored_hashed_expire_and_can_be_revoked(study_fixture, client):
    sign_in(client)
    assert "reauthenticate" in client.get("/accounts/tokens/new/").url
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    key = re.search(r"Token (\w{64})", client.post("/accounts/tokens/new/", {"name": "ETL", "days": 1}).text)[
        1
    ]
    token, script = ApiToken.objects.get(), type(client)()
    assert request_with_token(script, key).status_code == 200 and key not in str(vars(token))
    assert study_fixture.create_api_client("dm").delete(f"/api/tokens/{token.pk}").status_code == 404
    ApiToken.objects.update(expires_at=timezone.now())
    assert request_with_token(script, key).json()["detail"] == "This token is expired."
    client.post(f"/accounts/tokens/{token.pk}/revoke/")
    assert request_with_token(script, key).json()["detail"] == "This token is revoked." and has_audit_entry(
        "token_revoke"
    )


def test_a_script_that_is_too_fast_is_told_to_wait(study_fixture, monkeypatch):
    caches["local"].clear()
    assert PerProcessRateThrottle().num_requests / PerProcessRateThrottle().duration >= 50
    monkeypatch.setattr(PerProcessRateThrottle, "rate", "3/minute", raising=False)
    assert [study_fixture.create_api_client().get("/api/studies").status_code for _ in range(4)] == [
        200,
        200,
        200,
        429,
    ]


def test_demo_users_stop_working_on_a_public_server(study_fixture, client, settings):
    User.objects.filter(username="pi").update(email="pi@demo.invalid")
    key = create_token(user=study_fixture.pi, actor=None)
    sign_in(client)
    settings.PUBLIC_URL = "https://trials.example.org"
    assert not is_signed_in(client) and request_with_token(client, key).status_code == 401
    assert sign_in(client).status_code == 200


def test_pages_carry_a_strict_policy(db, client):
    policy = client.get("/accounts/login/")["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy
