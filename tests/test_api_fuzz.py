"""Schemathesis sends each endpoint generated requests, valid and not. None may get a server error.

A study's own ids are put in the path, so that the requests get past 404 to the code behind it.
FUZZ_EXAMPLES sets how many requests each operation gets.
"""

import os
import re

import pytest
import schemathesis
from django.contrib.admindocs.views import simplify_regex
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from metricis.accounts.tokens import create_token
from tests.sitemap import ROUTES, STUDY_ROUTES, build_url_kwargs, get_allowed_username, populate_route_records
from tests.study_fixture import ROLES, StudyFixture, get_or_create_user

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))
OPERATIONS = [(n, method) for n in ROUTES if STUDY_ROUTES[n][0].startswith("api/") for method in ROUTES[n]]


@pytest.fixture(scope="module")
def target(django_db_setup, django_db_blocker):
    # As Django's test client does, so that a request does not close the test's transaction.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    with django_db_blocker.unblock(), transaction.atomic():
        ids = populate_route_records(StudyFixture())
        tokens = {
            name: create_token(user=get_or_create_user(name), actor=get_or_create_user(name), name="Fuzz")
            for name in ROLES
        }
        schema = schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True))
        schema.app = get_wsgi_application()
        yield schema, ids, tokens
        transaction.set_rollback(True)
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def send_generated_requests(operation, token, path_parameters):
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(valid | invalid)
    def send_case(case):
        case.path_parameters = (case.path_parameters or {}) | path_parameters
        with transaction.atomic():
            response = case.call(headers={"Authorization": f"Token {token}"})
            transaction.set_rollback(True)
        assert response.status_code < 500 and response.status_code not in (401, 429), case.as_curl_command()

    send_case()


@pytest.mark.django_db
@pytest.mark.parametrize(("name", "method"), OPERATIONS)
def test_a_studys_endpoints(target, name, method):
    schema, ids, tokens = target
    values = {key: str(value) for key, value in build_url_kwargs(name, ids).items()}
    path = simplify_regex(STUDY_ROUTES[name][0])
    path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", path)
    send_generated_requests(schema[path][method], tokens[get_allowed_username(name, method)], values)


@pytest.mark.django_db
def test_the_other_endpoints(target):
    schema, _, tokens = target
    non_study_operations = [
        found.ok() for found in schema.get_all_operations() if "study_id" not in found.ok().path
    ]
    assert non_study_operations
    for operation in non_study_operations:
        send_generated_requests(operation, tokens["dm"], {})
