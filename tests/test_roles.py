"""Every page and endpoint of a study, by every role, by outsiders, and with another study's ids."""

from uuid import UUID

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver

from metricis.studies.models import Member
from tests.sitemap import (
    ROUTES,
    STUDY_ROUTES,
    build_route_url,
    iter_url_patterns,
    populate_route_records,
    send_and_roll_back,
)
from tests.study_fixture import ROLES, StudyFixture, get_or_create_user


@pytest.fixture(scope="module")
def studies(django_db_setup, django_db_blocker):
    """Two filled studies with the same members: the ids of each, and a signed-in client for each person."""
    with django_db_blocker.unblock(), transaction.atomic():
        study_fixture = StudyFixture("Ours")
        both = populate_route_records(study_fixture), populate_route_records(StudyFixture("Theirs"))
        yield (
            *both,
            {name: study_fixture.create_client(name) for name in [*ROLES, "outsider"]} | {"nobody": Client()},
        )
        transaction.set_rollback(True)


def get_status(client, method, name, ids):
    response = send_and_roll_back(client, method, build_route_url(name, ids))
    return "sign in" if "/login" in response.get("Location", "") else response.status_code


def test_every_route_and_method_is_listed():
    declared = {}
    for name, (_, pattern) in STUDY_ROUTES.items():
        declared[name] = set(getattr(pattern.callback, "cls", pattern.callback).permissions)
    assert declared == {name: set(methods) for name, methods in ROUTES.items()}


@pytest.mark.django_db
@pytest.mark.parametrize("name", ROUTES)
def test_route(studies, name):
    study_ids, other_study_ids, clients = studies
    for method, allowed in ROUTES[name].items():
        # A role marked "?" passes the role check but must not find this record, such as another role's.
        allowed, hidden = allowed.split(), [r[:-1] for r in allowed.split() if r.endswith("?")]
        assert get_status(clients["nobody"], method, name, study_ids) in ("sign in", 401)
        assert get_status(clients["outsider"], method, name, study_ids) == 404
        for role in ROLES:
            expected = (
                (200, 201, 202, 204, 302, 400, 409)
                if role in allowed
                else (404,)
                if role in hidden
                else (403,)
            )
            assert get_status(clients[role], method, name, study_ids) in expected, (method, role)
        for key, value in other_study_ids.items():
            if key != "study_id" and isinstance(value, UUID) and f":{key}>" in STUDY_ROUTES[name][0]:
                assert get_status(clients[allowed[0]], method, name, study_ids | {key: value}) == 404, (
                    method,
                    key,
                )


@pytest.mark.django_db
def test_what_is_outside_a_study_needs_a_sign_in(client):
    public = ("healthz", "accounts/", "admin/", "api/schema", "api/docs")
    for path, _, _ in iter_url_patterns(get_resolver().url_patterns):
        if "<" not in path and not path.startswith(public):
            assert client.get(f"/{path}").status_code in (302, 401, 403, 404), path
    assert client.get("/admin/auth/user/").status_code == 302


@pytest.mark.django_db
def test_a_reviewer_reads_nothing_about_participants(studies):
    study_ids, _, clients = studies
    Member.objects.create(
        study_id=study_ids["study_id"], user=get_or_create_user("outsider"), role="reviewer"
    )
    apps = ("participants:", "cohorts:", "oversight:", "plans:")
    for name in (name for name in ROUTES if name.startswith(apps) and "get" in ROUTES[name]):
        assert get_status(clients["outsider"], "get", name, study_ids) in (403, 404), name
