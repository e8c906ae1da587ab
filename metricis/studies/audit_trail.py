"""Reading a study's audit trail: its page, endpoint and exports."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.audit.models import AuditEntry
from metricis.audit.pagination import AuditEntrySequence
from metricis.audit.trail import log_event
from metricis.core.forms import validate_form
from metricis.core.pages import paginate_rows, render_page_or_fragment
from metricis.core.spreadsheets import build_download_response, iter_csv_chunks
from metricis.studies.access import StudyAccess, lock_and_authorize
from metricis.studies.audit_visibility import AuditVisibility
from metricis.studies.base_views import StudyAPIView, StudyRequest, require_study_permission
from metricis.studies.filters import AuditEntryFilterSet
from metricis.studies.serializers import AuditEntrySerializer

DETAIL_LABELS = {"oid": "OID", "changeset": "ChangeSet"}
EXPORT_BATCH_SIZE = 2000
MAX_DIRECT_EXPORT_ENTRIES = 10_000
"""The page exports more entries than this in the background."""


def filter_audit_entries(access: StudyAccess, query: Mapping[str, Any]) -> QuerySet[AuditEntry]:
    """The entries that match the filters in `query`, newest first."""
    filterset = AuditEntryFilterSet(access, query)
    validate_form(filterset.form)
    return filterset.qs.select_related("detail").order_by("-sequence")


def build_entry_sequence(access: StudyAccess, query: QueryDict) -> AuditEntrySequence:
    chain, sequence_numbers = (
        str(access.study.pk),
        filter_audit_entries(access, query).values_list("sequence", flat=True),
    )
    used = {name for name in AuditEntryFilterSet.base_filters if query.get(name)}
    if not used:
        return AuditEntrySequence(chain)
    if "object" in used:
        # Object labels are not indexed, so search once for both the count and the page.
        return AuditEntrySequence(chain, sorted(sequence_numbers.order_by(), reverse=True))
    return AuditEntrySequence(
        chain,
        sequence_numbers.order_by("-timestamp", "-sequence")
        if used <= {"since", "until"}
        else sequence_numbers,
    )


def serialize_audit_entry(entry: AuditEntry, visibility: AuditVisibility) -> dict[str, Any]:
    values, is_withheld = visibility.filter_values(entry)
    return {
        "sequence": entry.sequence,
        "timestamp": entry.timestamp,
        "actor": entry.actor_name or None,
        "action": entry.action,
        "action_label": entry.label,
        "object_type": entry.object_type,
        "object_id": entry.object_pk,
        "object": values.get("object", ""),
        "before": values.get("before"),
        "after": values.get("after"),
        "reason": values.get("reason", ""),
        "detail": values.get("data") or None,
        "redacted": entry.detail.redaction_id is not None,
        "request_id": entry.cid,
        "hash": entry.hash,
        "withheld": is_withheld,
    }


def _format_value(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def build_display_row(entry: AuditEntry, visibility: AuditVisibility) -> dict[str, Any]:
    row = serialize_audit_entry(entry, visibility)
    details = [
        (DETAIL_LABELS.get(name, name), _format_value(value)) for name, value in (row["detail"] or {}).items()
    ]
    before, after = row["before"] or {}, row["after"] or {}
    if "before_state" in after and not before:  # Release 0.1.0 stored both states of a new item in `after`.
        before, after = after["before_state"] or {}, after["after_state"] or {}
    labels = entry.detail.values.get("labels", {})
    changes = [(labels.get(name, name), old, new) for name, old, new in _iter_changes(before, after)]
    return row | {"changes": changes, "facts": details}


def _iter_changes(
    before: dict[str, Any], after: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str, str]]:
    """The values that differ, looking inside a state that was replaced whole."""
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _iter_changes(old, new, prefix)
        elif old != new and _are_parallel_lists(old, new):
            for position, (old_part, new_part) in enumerate(zip(old, new, strict=True), 1):  # type: ignore[arg-type]
                yield from _iter_changes(old_part, new_part, f"{prefix}{name} {position} › ")
        elif old != new:
            yield prefix + name, _format_value(old), _format_value(new)


def _are_parallel_lists(old: Any, new: Any) -> bool:
    is_same_shape = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    return is_same_shape and all(isinstance(part, dict) for part in (*old, *new))


def iter_serialized_entries(
    access: StudyAccess, entries: QuerySet[AuditEntry], report_progress: Callable[[int], None] | None = None
) -> Iterator[dict[str, Any]]:
    """Oldest first. No cursor stays open between batches, so `report_progress` may write to the database."""
    visibility, last_sequence = AuditVisibility(access), 0
    entries = entries.select_related("detail").order_by("sequence")
    while batch := list(entries.filter(sequence__gt=last_sequence)[:EXPORT_BATCH_SIZE]):
        yield from (serialize_audit_entry(entry, visibility) for entry in batch)
        last_sequence = batch[-1].sequence
        if report_progress:
            report_progress(len(batch))


def iter_json_export(rows: Iterator[dict[str, Any]]) -> Iterator[str]:
    yield "["
    for index, row in enumerate(rows):
        yield ("," if index else "") + "\n" + json.dumps(row, default=_format_value)
    yield "\n]\n"


def iter_csv_export(rows: Iterator[dict[str, Any]]) -> Iterator[str]:
    def iter_csv_rows() -> Iterator[list[str]]:
        yield list(AuditEntrySerializer().fields)
        yield from ([_format_value(value) for value in row.values()] for row in rows)

    return iter_csv_chunks(iter_csv_rows())


def export_audit_trail(access: StudyAccess, query: QueryDict, kind: str) -> StreamingHttpResponse:
    matching = filter_audit_entries(access, query)
    with lock_and_authorize(access.study.pk, access.user, "read_audit"):
        log_event(
            access.study.pk, access.user, "audit_export", access.study, data={"format": kind, **query.dict()}
        )
    rows = iter_serialized_entries(access, matching)
    if kind == "json":
        return build_download_response("audit-trail.json", iter_json_export(rows), "application/json")
    return build_download_response("audit-trail.csv", iter_csv_export(rows))


@require_study_permission(get="read_audit")
def audit_trail_view(request: StudyRequest) -> HttpResponse:
    entry_page = paginate_rows(request, build_entry_sequence(request.access, request.GET))
    visibility = AuditVisibility(request.access)
    rows = [build_display_row(entry, visibility) for entry in entry_page]
    form = AuditEntryFilterSet(request.access, request.GET).form
    usernames = request.study.members.values_list("user__username", flat=True)
    context = {"page": entry_page, "rows": rows, "form": form, "people": usernames}
    context["is_long"] = entry_page.paginator.count > MAX_DIRECT_EXPORT_ENTRIES
    return render_page_or_fragment(
        request, "studies/audit.html", context, fragment="studies/audit.html#audit_entries"
    )


@require_study_permission(get="read_audit")
def audit_export_view(request: StudyRequest, kind: str) -> StreamingHttpResponse:
    return export_audit_trail(request.access, request.GET, kind)


FILTERS = [
    OpenApiParameter("actor", description="A user name."),
    OpenApiParameter("action", description="An action code."),
    OpenApiParameter("object", description="An object's id, or any part of its name or OID."),
    OpenApiParameter("since", OpenApiTypes.DATE),
    OpenApiParameter("until", OpenApiTypes.DATE),
]


class AuditEntryListView(StudyAPIView):
    """The study's audit trail, newest first."""

    permissions = {"get": "read_audit"}
    serializer_class = AuditEntrySerializer

    @extend_schema(parameters=FILTERS, responses=AuditEntrySerializer(many=True))
    def get(self, request: Request, study_id: UUID) -> Response:
        rows: Any = build_entry_sequence(self.access, request.GET)
        entry_page: Any = self.paginate_queryset(rows)
        visibility = AuditVisibility(self.access)
        return self.get_paginated_response([serialize_audit_entry(entry, visibility) for entry in entry_page])


class AuditExportView(StudyAPIView):
    """Every matching entry, oldest first, as CSV or JSON."""

    permissions = {"get": "read_audit"}

    @extend_schema(parameters=FILTERS, responses=OpenApiTypes.BINARY)
    def get(self, request: Request, study_id: UUID, kind: str) -> StreamingHttpResponse:
        return export_audit_trail(self.access, request.GET, kind)
