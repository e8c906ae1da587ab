"""A form acts once, survives an expired session, and the API bounds its JSON."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.test import Client

from metricis.core import submissions
from metricis.studies.models import Study
from tests.study_fixture import PASSWORD


def read_token(browser, url="/"):
    return {
        "csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(url).text)[
            1
        ]
    }


def sign_in(browser, username, url="/accounts/login/"):
    return browser.post(url, {"username": username, "password": PASSWORD}, follow=True)


def test_a_form_sent_twice_acts_once_and_a_fresh_form_acts_again(study_fixture):
    browser = study_fixture.create_client()
    values = read_token(browser) | {"name": "Twice"}
    first, second = browser.post("/", values), browser.post("/", values)
    assert first.url == second.url and Study.objects.filter(name="Twice").count() == 1
    browser.post("/", values | read_token(browser))
    assert Study.objects.filter(name="Twice").count() == 2


def test_a_repeat_waits_for_the_submission_that_is_still_running(study_fixture, monkeypatch):
    browser = study_fixture.create_client()
    monkeypatch.setattr(submissions, "_compute_submission_key", lambda request: "key")
    monkeypatch.setattr(submissions.time, "sleep", lambda seconds: cache.set("key", "/done/"))
    cache.set("key", submissions.PENDING)
    assert browser.post("/", {"name": "Twice"}).url == "/done/"
    assert not Study.objects.filter(name="Twice").exists()


def test_a_refused_form_can_be_sent_again(study_fixture):
    browser, version = study_fixture.create_client(), study_fixture.apply_changeset()
    url, token = study_fixture.build_url("design_editor:version-return", version), read_token(browser)
    options = {"data": token | {"reason": "Again"}, "headers": {"Referer": "http://testserver/"}}
    assert browser.post(url, **options).url == "http://testserver/"
    browser.post(study_fixture.build_url("design_editor:version-submit", version), token)
    assert browser.post(url, **options).url == version.get_absolute_url()


def test_reloading_the_new_token_page_makes_no_second_token(study_fixture):
    browser = study_fixture.create_client()
    browser.post("/accounts/reauthenticate/", {"password": PASSWORD})
    values = read_token(browser, "/accounts/tokens/new/") | {"name": "Script", "days": 30}
    assert "Authorization: Token" in browser.post("/accounts/tokens/new/", values).text
    assert browser.post("/accounts/tokens/new/", values).url == "/accounts/"
    assert study_fixture.dm.api_tokens.count() == 1


@pytest.mark.parametrize(("username", "is_offered"), [("dm", True), ("pi", False)])
def test_a_form_sent_after_the_session_expired_is_offered_to_its_author_only(
    study_fixture, username, is_offered
):
    browser, url = Client(), study_fixture.build_url("studies:site-new")
    sign_in(browser, "dm")
    Session.objects.all().delete()
    login_url = browser.post(url, {"code": "102", "name": 'A "long" name', "password": "secret"}).url
    assert "secret" not in str([session.get_decoded() for session in Session.objects.all()])
    page = sign_in(browser, username, login_url).text
    assert (
        ('name="name" value="A &quot;long&quot; name"' in page) == (f'action="{url}"' in page) == is_offered
    )
    assert study_fixture.study.sites.count() == 1


def test_an_expired_htmx_request_leaves_the_page_alone(study_fixture):
    response = Client().post(study_fixture.build_url("studies:team"), headers={"HX-Request": "true"})
    assert response.status_code == 401 and "HX-Refresh" not in response


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("[" * 50 + "]" * 50, "nested"),
        ("[" * 10**6 + "]" * 10**6, "nested"),
        (f'"{"x" * 11 * 2**20}"', "10 MB"),
    ],
    ids=["deep", "very deep", "large"],
)
def test_deep_or_oversized_json_gets_a_400(study_fixture, value, message):
    url, body = study_fixture.build_url("studies:api-study"), f'{{"config": {{"blinded": {value}}}}}'
    response = study_fixture.create_api_client().patch(url, body, content_type="application/json")
    assert response.status_code == 400 and message in response.json()["detail"]
