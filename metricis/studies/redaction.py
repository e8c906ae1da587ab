"""Redacting an entry of a study's trail: the service, its page and its endpoint."""

from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.audit.models import AuditEntry
from metricis.audit.redaction import redact_audit_detail
from metricis.core.api import validate_request_body
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import redirect_with_message, render_form_page
from metricis.studies.access import lock_and_authorize
from metricis.studies.audit_trail import build_display_row, serialize_audit_entry
from metricis.studies.audit_visibility import AuditVisibility
from metricis.studies.base_views import StudyAPIView, StudyRequest, require_study_permission
from metricis.studies.forms import RedactionForm
from metricis.studies.models import Study
from metricis.studies.serializers import AuditEntrySerializer, RedactionSerializer


def _get_entry(study: Study, sequence: int) -> AuditEntry:
    return get_object_or_404(AuditEntry, chain=str(study.pk), sequence=sequence)


def redact_entry(*, study: Study, actor: User, sequence: int, text: str, reason: str) -> AuditEntry:
    with lock_and_authorize(study.pk, actor, "redact_audit"):
        redact_audit_detail(entry=_get_entry(study, sequence), actor=actor, text=text, reason=reason)
        return _get_entry(study, sequence)


@require_study_permission(get="redact_audit", post="redact_audit")
def audit_redact_view(request: StudyRequest, sequence: int) -> HttpResponse:
    form = RedactionForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            entry = redact_entry(
                study=request.study, actor=request.user, sequence=sequence, **form.cleaned_data
            )
            return redirect_with_message(
                request, "studies:audit", request.study.pk, message=f"{entry} is redacted."
            )
    row = build_display_row(_get_entry(request.study, sequence), AuditVisibility(request.access))
    return render_form_page(request, "studies/redact.html", {"row": row, "form": form})


class AuditRedactView(StudyAPIView):
    """Masks stray personal data in one entry. The redaction is logged, and the chain still verifies."""

    permissions = {"post": "redact_audit"}

    @extend_schema(request=RedactionSerializer, responses=AuditEntrySerializer)
    def post(self, request: Request, study_id: UUID, sequence: int) -> Response:
        values = validate_request_body(request, RedactionSerializer)
        entry = redact_entry(study=self.study, actor=self.actor, sequence=sequence, **values)
        return Response(serialize_audit_entry(entry, AuditVisibility(self.access)))
