"""Administrators' views of studies. Each write goes through the same service as the study's own pages."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from metricis.core.admin import ReadOnlyAdmin
from metricis.core.errors import ServiceError
from metricis.studies import services
from metricis.studies.models import Member, Signature, Site, Study


class StudyAdminForm(forms.ModelForm):
    def clean_config(self) -> dict[str, Any]:
        config = self.cleaned_data["config"] or {}
        if not isinstance(config, dict):
            raise forms.ValidationError("The settings must be a JSON object.")
        try:
            return services.validate_study_config(self.instance, config)
        except ServiceError as error:
            raise forms.ValidationError(error.message) from error


@admin.register(Study)
class StudyAdmin(admin.ModelAdmin):
    form = StudyAdminForm
    fields = ("name", "config")
    list_display = ("name", "created_at")
    search_fields = ("name",)
    view_on_site = False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: Any, obj: Study, form: Any, change: bool) -> None:
        if not change:
            obj.pk = services.create_study(name=obj.name, actor=request.user).pk
        services.update_study(study=obj, actor=request.user, name=obj.name, config=obj.config, as_admin=True)


@admin.register(Member)
class MemberAdmin(admin.ModelAdmin):
    fields = ("study", "user", "role")
    list_display = ("user", "study", "role")
    list_filter = ("role", "study")
    list_select_related = ("user", "study")
    autocomplete_fields = ("study", "user")
    actions = None

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("study", "user") if obj else ()

    def save_model(self, request: Any, obj: Member, form: Any, change: bool) -> None:
        values: dict[str, Any] = {"study": obj.study, "username": obj.user.username, "role": obj.role}
        obj.pk = services.set_member(actor=request.user, as_admin=True, **values)[0].pk

    def delete_model(self, request: Any, obj: Member) -> None:
        services.remove_member(member=obj, actor=request.user, as_admin=True)


@admin.register(Site)
class SiteAdmin(ReadOnlyAdmin):
    list_display = ("code", "name", "study", "time_zone")


@admin.register(Signature)
class SignatureAdmin(ReadOnlyAdmin):
    list_display = ("signer_name", "meaning", "study", "created_at")
