"""The page and the endpoints of the cutover checklists."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from ai_assistant.amendments.checklist import PERMISSION, list_checklist_rows, update_checklist_step
from ai_assistant.amendments.forms import ChecklistStepForm
from ai_assistant.amendments.serializers import ChecklistRowSerializer, ChecklistUpdateSerializer
from metricis.core.api import validate_request_body
from metricis.core.forms import capture_form_errors
from metricis.core.pages import redirect_with_message
from metricis.studies.base_views import StudyAPIView, StudyRequest, require_study_permission


@require_study_permission(get=PERMISSION, post=PERMISSION)
def checklist_view(request: StudyRequest) -> HttpResponse:
    form = ChecklistStepForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with capture_form_errors(form):
            row = update_checklist_step(study_id=request.study.pk, actor=request.user, **form.cleaned_data)
            url = reverse("amendments:checklist", args=[request.study.pk])
            return redirect_with_message(
                request, url, f"Step {row.number} of version {row.version_number} is recorded."
            )
    context = {"rows": list_checklist_rows(request.access), "form": form, "role": request.access.member.role}
    return render(request, "amendments/checklist.html", context, status=400 if form.errors else 200)


class CutoverChecklistView(StudyAPIView, ListAPIView):
    """The steps of each published version's cutover checklist."""

    permissions = {"get": PERMISSION, "post": PERMISSION}
    serializer_class = ChecklistRowSerializer

    def get_queryset(self) -> Any:
        return list_checklist_rows(self.access)

    @extend_schema(request=ChecklistUpdateSerializer)
    def post(self, request: Request, **ids: UUID) -> Response:
        body = validate_request_body(request, ChecklistUpdateSerializer)
        return self.build_detail_response(
            update_checklist_step(study_id=self.study.pk, actor=self.access.user, **body)
        )
