"""The view decorator and API base class that enforce study permissions."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar
from uuid import UUID

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseNotAllowed
from django.http.response import HttpResponseBase
from django.utils.cache import add_never_cache_headers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from metricis.studies.access import StudyAccess, get_study_access
from metricis.studies.models import Study

View = Callable[..., HttpResponseBase]


class StudyRequest(HttpRequest):
    user: User
    access: StudyAccess
    study: Study


def require_study_permission(**permissions: str) -> Callable[[View], View]:
    """Require a permission for each allowed HTTP method: `@require_study_permission(get="see_versions")`."""

    def wrap_view(view: View) -> View:
        @wraps(view)
        def guarded_view(request: StudyRequest, study_id: UUID, **kwargs: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return redirect_to_login(request.get_full_path())
            request.access = get_study_access(study_id, request.user)
            request.study = request.access.study
            method = "get" if request.method == "HEAD" else str(request.method).lower()
            if method not in permissions:
                return HttpResponseNotAllowed([name.upper() for name in permissions])
            request.access.require(permissions[method])
            if method != "get":
                request.access.require_unarchived(permissions[method])
            response = view(request, **kwargs)
            if "Cache-Control" not in response:
                add_never_cache_headers(response)
            return response

        guarded_view.permissions = permissions  # type: ignore[attr-defined]
        return guarded_view

    return wrap_view


class StudyAPIView(GenericAPIView):
    """`permissions` names the permission for each method: `{"get": "see_versions"}`."""

    permissions: ClassVar[dict[str, str]]
    access: StudyAccess
    study: Study
    actor: User

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        assert isinstance(request.user, User)
        self.access = get_study_access(kwargs["study_id"], request.user)
        self.study, self.actor = self.access.study, request.user
        vars(request).update(access=self.access, study=self.study)  # as on a page's request, for filter sets
        method = "get" if request.method == "HEAD" else str(request.method).lower()
        if method not in self.permissions:
            self.http_method_not_allowed(request)
        self.access.require(self.permissions[method])
        if method != "get":
            self.access.require_unarchived(self.permissions[method])

    def build_list_response(self, rows: Any) -> Response:
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(rows), many=True).data)

    def build_detail_response(
        self, row: Any, status: int = 200, serializer_class: type[BaseSerializer] | None = None
    ) -> Response:
        serializer = serializer_class or self.get_serializer_class()
        return Response(serializer(row, context=self.get_serializer_context()).data, status=status)
