"""Endpoints for the installation's form library."""

from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.generics import GenericAPIView, ListAPIView, RetrieveAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from metricis.core.api import validate_request_body
from metricis.exchange.formats import MAX_BYTES
from metricis.library import serializers, services
from metricis.library.models import LibraryForm, LibraryFormVersion


class LibraryAPIView(GenericAPIView):
    queryset = LibraryForm.objects.none()
    serializer_class: Any = serializers.LibraryFormSerializer
    lookup_url_kwarg = "form_id"

    @property
    def actor(self) -> User:
        assert isinstance(self.request.user, User)
        return self.request.user

    def get_queryset(self) -> Any:
        return LibraryForm.objects.visible_to(self.actor)


class LibraryFormListView(LibraryAPIView, ListAPIView):
    @extend_schema(
        request=serializers.NewLibraryFormSerializer, responses={201: serializers.LibraryFormSerializer}
    )
    def post(self, request: Request) -> Response:
        """Adds a form, or a new version of the library form that has its name."""
        values = validate_request_body(request, serializers.NewLibraryFormSerializer)
        return Response(self.get_serializer(services.save_library_form(actor=self.actor, **values)).data, 201)


class LibraryFormDetailView(LibraryAPIView, RetrieveAPIView):
    @extend_schema(request=serializers.LibraryAliasesSerializer)
    def put(self, request: Request, form_id: UUID) -> Response:
        """Replaces the other names that the form matches."""
        values = validate_request_body(request, serializers.LibraryAliasesSerializer)
        library_form = services.set_aliases(library_form=self.get_object(), actor=self.actor, **values)
        return Response(self.get_serializer(library_form).data)


class LibraryFormVersionListView(LibraryAPIView, ListAPIView):
    queryset: Any = LibraryFormVersion.objects.none()
    serializer_class = serializers.LibraryFormVersionSerializer

    def get_queryset(self) -> Any:
        library_form = get_object_or_404(super().get_queryset(), pk=self.kwargs["form_id"])
        return library_form.versions.select_related("created_by")


class LibraryFormRetireView(LibraryAPIView):
    @extend_schema(request=serializers.LibraryRetirementSerializer)
    def post(self, request: Request, form_id: UUID) -> Response:
        """Stops the form from being matched."""
        values = validate_request_body(request, serializers.LibraryRetirementSerializer)
        library_form = services.retire_library_form(
            library_form=self.get_object(), actor=self.actor, **values
        )
        return Response(self.get_serializer(library_form).data)


class LibraryImportView(LibraryAPIView):
    parser_classes = [MultiPartParser]
    serializer_class = serializers.LibraryImportSerializer

    @extend_schema(request=serializers.LibraryFileSerializer)
    def post(self, request: Request) -> Response:
        """Saves each form of a REDCap, ODM or USDM file."""
        file = validate_request_body(request, serializers.LibraryFileSerializer)["file"]
        result = services.import_library_forms(
            actor=self.actor, filename=file.name, content=file.read(MAX_BYTES + 1)
        )
        return Response(self.get_serializer(result).data)
