"""Endpoints for the battery module catalogue and for previewing a battery specification."""

from typing import Any
from uuid import UUID

import pydantic
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from changesets.design_editor.serializers import BatterySelectionSerializer, CatalogueEntrySerializer
from metricis.core.errors import InvalidInputError, format_validation_error
from metricis.design.catalogue.models import load_catalogue
from metricis.design.catalogue.services import preview_specification
from metricis.design.catalogue.specification import BatterySpecification
from metricis.studies.base_views import StudyAPIView


class BatteryModuleListView(StudyAPIView, ListAPIView):
    """The modules that batteries can be built from."""

    permissions = {"get": "see_versions"}
    serializer_class = CatalogueEntrySerializer

    def get_queryset(self) -> Any:
        return list(load_catalogue())


class BatterySelectionView(StudyAPIView):
    """The battery that a specification would give, or its conflicts. Nothing is saved."""

    permissions = {"post": "manage_batteries"}
    serializer_class = BatterySelectionSerializer

    @extend_schema(request=BatterySpecification)
    def post(self, request: Request, study_id: UUID) -> Response:
        try:
            specification = BatterySpecification.model_validate(request.data)
        except pydantic.ValidationError as error:
            raise InvalidInputError(format_validation_error(error)) from error
        return self.build_detail_response(
            preview_specification(access=self.access, specification=specification)
        )
