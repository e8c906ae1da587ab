"""Checks every page, populated and empty, in Chromium: axe-core, tablet width and the content security
policy.

The pages are rendered first and served to the browser by request interception, so no server is needed. Each
feature's browser tests cover the states after interaction.
"""

import mimetypes
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.contrib.staticfiles import finders
from django.test import Client

from tests.live import assert_accessible, collect_page_errors, run_chromium
from tests.sitemap import (
    ROUTES,
    STUDY_ROUTES,
    build_route_url,
    get_allowed_username,
    populate_route_records,
    send_and_roll_back,
)
from tests.study_fixture import ROLES, StudyFixture

pytestmark = pytest.mark.live

PAGES = [n for n in ROUTES if "get" in ROUTES[n] and not STUDY_ROUTES[n][0].startswith("api/")]
NON_STUDY_URLS = [
    "/",
    "/accounts/",
    "/accounts/tokens/new/",
    "/accounts/password/change/",
    "/accounts/2fa/",
    "/gone",
]


def render_pages(study_fixture):
    full, empty = populate_route_records(study_fixture), {"study_id": StudyFixture("Empty").study.pk}
    clients = {name: study_fixture.create_client(name) for name in ROLES}
    requests = [(Client(), "/accounts/login/"), *((clients["dm"], url) for url in NON_STUDY_URLS)]
    for name in PAGES:
        requests.append((clients[get_allowed_username(name)], build_route_url(name, full)))
        if STUDY_ROUTES[name][0].count("<") == 1:
            requests.append((clients[get_allowed_username(name)], build_route_url(name, empty)))
    responses = {url: send_and_roll_back(client, "get", url) for client, url in requests}
    assert not [url for url, response in responses.items() if response.status_code >= 500]
    return {url: response for url, response in responses.items() if response.body.lstrip().startswith(b"<!")}


def test_every_page(study_fixture):
    pages = render_pages(study_fixture)
    assert len(pages) > len(PAGES)

    def serve_request(route):
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            file = Path(finders.find(path.removeprefix("/static/")))
            route.fulfill(body=file.read_bytes(), content_type=mimetypes.guess_type(file)[0])
        elif route.request.is_navigation_request():
            route.fulfill(body=pages[path].body, headers=dict(pages[path].headers))
        else:
            route.fulfill(status=204)

    with run_chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        collect_page_errors(page)
        page.route("**/*", serve_request)
        for url in pages:
            page.goto(f"http://localhost{url}")
            try:
                assert_accessible(page)
            except AssertionError as finding:
                page.errors.append(str(finding))
        assert page.errors == []
