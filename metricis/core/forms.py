"""Form rendering and validation helpers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict

from metricis.core.errors import InvalidInputError, ServiceError


class MetricisFormRenderer(TemplatesSetting):
    form_template_name = "core/_form.html"
    field_template_name = "core/_field.html"


def validate_form(form: forms.BaseForm) -> dict[str, Any]:
    """Return `form.cleaned_data`, or raise `InvalidInputError` with the form's errors."""
    if form.is_valid():
        return form.cleaned_data
    field_errors = [f"{field.label}: {' '.join(map(str, field.errors))}" for field in form if field.errors]
    raise InvalidInputError(" ".join([*map(str, form.non_field_errors()), *field_errors]))


def get_post_data(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to: None unless the request is a POST, even one with an empty body."""
    return request.POST if request.method == "POST" else None


@contextmanager
def capture_form_errors(form: forms.BaseForm, *error_types: type[ServiceError]) -> Iterator[None]:
    """Suppress an `InvalidInputError`, or one of `error_types`, and add its message to `form`'s errors."""
    captured_types: tuple[type[ServiceError], ...] = (InvalidInputError, *error_types)
    try:
        yield
    except captured_types as error:
        form.add_error(None, error.message)


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=2000, widget=forms.Textarea(attrs={"rows": 2}))
