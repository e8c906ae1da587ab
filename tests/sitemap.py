"""Every route of a study, and a study populated so that each route has a record to show.

Each area of tests/ has a `routes.py` with `ROUTES`, the roles allowed for each URL name and method, and
`create_route_objects(study_fixture, ids)`, which creates the records that its URLs refer to.
`KWARGS` sets a route's other
URL parameters.
"""

import re
from importlib import import_module

from django.db import transaction
from django.urls import URLResolver, get_resolver, reverse

from tests.shared import ROOT

AREAS = [
    import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    for path in sorted((ROOT / "tests").rglob("routes.py"), key=lambda path: (len(path.parts), path))
]
ROUTES = {name: methods for area in AREAS for name, methods in area.ROUTES.items()}
KWARGS = {name: values for area in AREAS for name, values in getattr(area, "KWARGS", {}).items()}


def iter_url_patterns(patterns, prefix="", namespace=""):
    """Yields the full path, the namespaced name and the `URLPattern` of each route."""
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            nested = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from iter_url_patterns(pattern.url_patterns, prefix + str(pattern.pattern), nested)
        else:
            yield prefix + str(pattern.pattern), f"{namespace}{pattern.name}", pattern


STUDY_ROUTES = {
    name: (path, pattern)
    for path, name, pattern in iter_url_patterns(get_resolver().url_patterns)
    if "study_id>" in path
}


def populate_route_records(study_fixture):
    """Populates the study, and returns the ids that its routes take."""
    ids = {"study_id": study_fixture.study.pk}
    for area in AREAS:
        ids |= area.create_route_objects(study_fixture, ids)
    return ids


def build_url_kwargs(name, ids):
    needed = re.findall(r"<(?:\w+:)?(\w+)>", STUDY_ROUTES[name][0])
    return {key: (ids | KWARGS.get(name, {}))[key] for key in needed}


def build_route_url(name, ids):
    return reverse(name, kwargs=build_url_kwargs(name, ids))


def get_allowed_username(name, method="get"):
    return ROUTES[name][method].split()[0]


def send_and_roll_back(client, method, url, **options):
    """Sends a request, reads the whole response into `response.body`, and rolls back its writes."""
    with transaction.atomic():
        response = client.generic(method.upper(), url, **options)
        response.body = response.getvalue()
        transaction.set_rollback(True)
    return response
