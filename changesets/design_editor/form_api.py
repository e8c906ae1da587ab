"""Endpoints that split and merge forms, and fill one from the form library. Each makes a ChangeSet."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from changesets.design_editor import form_edits
from changesets.design_editor.form_serializers import (
    FormFillSerializer,
    FormMergeSerializer,
    FormSplitSerializer,
)
from changesets.manual_edits import ManualEdit, save_manual_edits
from changesets.serializers import ChangeSetSerializer
from metricis.core.api import validate_request_body
from metricis.design.artifacts.forms import FormDef
from metricis.design.design import Design
from metricis.design.models import get_working_design
from metricis.studies.base_views import StudyAPIView


class FormOperationView(StudyAPIView):
    permissions = {"post": "manage_study_design"}

    def build_edits(self, design: Design, form: FormDef, values: dict[str, Any]) -> list[ManualEdit]:
        raise NotImplementedError

    @extend_schema(responses={201: ChangeSetSerializer})
    def post(self, request: Request, **ids: UUID) -> Response:
        values = validate_request_body(request, self.get_serializer_class())  # type: ignore[arg-type]
        design = get_working_design(self.study)
        edits = self.build_edits(design, form_edits.get_form(design, values["form_oid"]), values)
        changeset = save_manual_edits(
            study=self.study,
            actor=self.actor,
            edits=[replace(edit, rationale=values["reason"]) for edit in edits],
            apply=values["apply"],
        )
        return self.build_detail_response(changeset, 201, ChangeSetSerializer)


class FormSplitView(FormOperationView):
    """Moves some fields, with their edit checks, to a new form that is collected at the same visits."""

    serializer_class = FormSplitSerializer

    def build_edits(self, design: Design, form: FormDef, values: dict[str, Any]) -> list[ManualEdit]:
        return form_edits.build_split_edits(design, form, values["name"], values["variables"])


class FormMergeView(FormOperationView):
    """Moves another form's fields and edit checks into this one, and removes the other form."""

    serializer_class = FormMergeSerializer

    def build_edits(self, design: Design, form: FormDef, values: dict[str, Any]) -> list[ManualEdit]:
        return form_edits.build_merge_edits(
            design, form, form_edits.get_form(design, values["other_form_oid"])
        )


class FormFillView(FormOperationView):
    """Replaces a form's fields and edit checks with those of a library form."""

    serializer_class = FormFillSerializer

    def build_edits(self, design: Design, form: FormDef, values: dict[str, Any]) -> list[ManualEdit]:
        version = values["library_form_id"].version
        return form_edits.build_library_edits(design, form, version.form, version.rules)
