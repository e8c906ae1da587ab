"""Shared view helpers: HTMX fragments, redirects, pagination, error display and the health check."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget

from metricis.core.errors import ServiceUnavailableError
from metricis.core.forms import validate_form
from metricis.core.outages import to_service_error


def is_htmx(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))


def render_page_or_fragment(
    request: HttpRequest, template: str, context: Mapping[str, Any], *, fragment: str
) -> HttpResponse:
    """The whole page or, for HTMX, the `fragment` that the page includes."""
    response = render(request, fragment if is_htmx(request) else template, context)
    response["Vary"] = "HX-Request"
    return response


def render_form_page(request: HttpRequest, template: str, context: Mapping[str, Any]) -> HttpResponse:
    """Render the page, with status 400 if a form in `context` has errors.

    For HTMX, which leaves the typed input on the page, raise `InvalidInputError` to show a toast instead.
    """
    invalid_forms = [form for form in context.values() if isinstance(form, BaseForm) and form.errors]
    if invalid_forms and is_htmx(request):
        validate_form(invalid_forms[0])
    return render(request, template, context, status=400 if invalid_forms else 200)


def redirect_with_message(request: HttpRequest, to: Any, *args: Any, message: str = "") -> HttpResponse:
    """Redirect to `to` (a URL name, URL or model instance), with `message` as a success message."""
    if message:
        messages.success(request, message)
    response = redirect(to, *args)
    return HttpResponseClientRedirect(response.url) if is_htmx(request) else response


def paginate_rows(request: HttpRequest, rows: Any, size: int = 50) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def render_service_error(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """A toast for HTMX, a message on the referring page, or an error page. None for other exceptions."""
    if not (service_error := to_service_error(error)):
        return None
    # The templates are rendered without the request, as the database may be what failed.
    if is_htmx(request):
        context = {"text": service_error.message, "tone": "error"}
        toast = render(None, "core/_toast.html", context, status=service_error.status)
        return reswap(retarget(toast, "#toasts"), "beforeend")
    referer = request.headers.get("Referer", "")
    can_go_back = request.method == "POST" and not isinstance(service_error, ServiceUnavailableError)
    if can_go_back and url_has_allowed_host_and_scheme(referer, request.get_host()):
        messages.error(request, service_error.message)
        response = redirect(referer)
        vars(response)["repeat_url"] = None  # Nothing was done, so the form may be submitted again.
        return response
    return render(
        None, "core/service_error.html", {"reason": service_error.message}, status=service_error.status
    )


class ServiceErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return render_service_error(request, error)


def not_found_view(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": "Not found."}, status=404)
    return render(request, "404.html", status=404)
