"""Single sign-on against an OpenID Connect provider on loopback."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client

from metricis.audit.models import AuditEntry
from tests.study_fixture import PASSWORD


class FakeOidcProvider(BaseHTTPRequestHandler):
    """Its codes are "subject:challenge", so that it can check PKCE without keeping any state."""

    def do_GET(self):
        if self.path == "/me":
            subject = self.headers["Authorization"].removeprefix("Bearer ")
            return self.send_json({"sub": subject, "email": "pi@example.org", "email_verified": True})
        base = f"http://127.0.0.1:{self.server.server_port}"
        endpoints = {
            "authorization_endpoint": "/authorize",
            "token_endpoint": "/token",
            "userinfo_endpoint": "/me",
        }
        return self.send_json({"issuer": base} | {name: base + path for name, path in endpoints.items()})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        subject, challenge = form["code"].split(":")
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        self.send_json({"access_token": subject} if proof.decode().rstrip("=") == challenge else {})

    def send_json(self, values):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(values).encode())


@pytest.fixture(autouse=True)
def provider(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), FakeOidcProvider) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        app = {"provider_id": "sso", "name": "Hospital", "client_id": "metricis", "secret": "shared"}
        app["settings"] = {"server_url": f"http://127.0.0.1:{server.server_port}"}
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app], "OAUTH_PKCE_ENABLED": True}}
        yield
        server.shutdown()


def sign_in_with_provider(client, subject, process="login"):
    response = client.post(f"/accounts/oidc/sso/login/?process={process}")
    authorization_params = dict(parse_qsl(urlsplit(response["Location"]).query))
    callback_params = {
        "state": authorization_params["state"],
        "code": f"{subject}:{authorization_params['code_challenge']}",
    }
    return client.get(urlsplit(authorization_params["redirect_uri"]).path, callback_params, follow=True)


def test_a_linked_account_signs_in_until_it_is_deactivated(study_fixture, client):
    assert "Continue with Hospital" in client.get("/accounts/login/").text
    client.post("/accounts/login/", {"username": "pi", "password": PASSWORD})
    sign_in_with_provider(client, "staff-1", "connect")
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    assert AuditEntry.objects.filter(action="sso_link", actor=study_fixture.pi).exists()

    assert sign_in_with_provider(Client(), "staff-1").wsgi_request.user == study_fixture.pi
    User.objects.filter(username="pi").update(is_active=False)
    assert not sign_in_with_provider(Client(), "staff-1").wsgi_request.user.is_authenticated


def test_the_provider_cannot_make_an_account_or_claim_one_by_its_email(study_fixture, client):
    User.objects.filter(username="pi").update(email="pi@example.org")
    user_count = User.objects.count()
    response = sign_in_with_provider(client, "stranger")
    assert "Ask for an account" in response.text and not response.wsgi_request.user.is_authenticated
    assert User.objects.count() == user_count
