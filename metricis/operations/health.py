"""The health check that load balancers poll."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from metricis.jobs.queue import count_live_clusters


@require_safe
def health_view(request: HttpRequest) -> HttpResponse:
    try:
        state = {"database": True, "workers": count_live_clusters() > 0}
    except DatabaseError:
        state = {"database": False, "workers": False}
    response = JsonResponse(state, status=200 if all(state.values()) else 503)
    response._has_been_logged = True  # type: ignore[attr-defined]  # a 503 here is an answer, not an error
    return response
