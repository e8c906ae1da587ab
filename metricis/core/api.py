"""Shared API helpers: pagination, request validation and the exception handler."""

from difflib import get_close_matches
from typing import Any

from django.core.exceptions import RequestDataTooBig
from rest_framework import pagination, serializers, views
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.outages import to_service_error
from metricis.core.parsers import describe_size_limit

SIMILARITY_CUTOFF = 0.78


class ApiPagination(pagination.LimitOffsetPagination):
    max_limit = 1000


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, RequestDataTooBig):
        error = ParseError(describe_size_limit())
    if service_error := to_service_error(error):
        return Response(
            {"detail": service_error.message, **service_error.details}, status=service_error.status
        )
    return views.exception_handler(error, context)


def validate_request_body(
    request: Request, serializer_class: type[serializers.Serializer], partial: bool = False
) -> dict[str, Any]:
    """Return the request's body, validated by `serializer_class`."""
    serializer = serializer_class(data=request.data, partial=partial)
    serializer.is_valid(raise_exception=True)
    # Members that an endpoint does not take are ignored, but a misspelt one would be a change silently lost.
    received_names, field_names = set(request.data), set(serializer.fields)
    for name in received_names - field_names:
        if close_matches := get_close_matches(
            name[:100], field_names - received_names, n=1, cutoff=SIMILARITY_CUTOFF
        ):
            raise serializers.ValidationError(
                {name: [f"There is no such field. Did you mean {close_matches[0]}?"]}
            )
    return serializer.validated_data


def build_username_field(source: str) -> serializers.Field:
    """A read-only field that shows a user as their user name."""
    return serializers.CharField(source=f"{source}.username", read_only=True, allow_null=True)
