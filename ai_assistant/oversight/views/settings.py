"""The two pages of oversight settings."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from ai_assistant.oversight import study_settings
from ai_assistant.oversight.forms import ConductSettingsForm, SafetySettingsForm, StoppingRuleFormSet
from ai_assistant.oversight.registry import SUPERVISION, SUSAR
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import redirect_with_message
from metricis.studies.base_views import StudyRequest, require_study_permission


def _save_settings(
    request: StudyRequest, part: str, form: forms.Form, **extra_values: Any
) -> HttpResponse | None:
    with capture_form_errors(form):
        study_settings.update_oversight_settings(
            study=request.study, actor=request.user, part=part, values=form.cleaned_data | extra_values
        )
        return redirect_with_message(
            request, request.path, message="Saved. The agents will run again on these settings."
        )
    return None


@require_study_permission(get=SUSAR.permission, post=SUSAR.permission)
def safety_settings_view(request: StudyRequest) -> HttpResponse:
    current = study_settings.get_safety_settings(request.study).model_dump()
    data = get_post_data(request)
    form = SafetySettingsForm(data, initial=current)
    rules = StoppingRuleFormSet(data, initial=current["stopping_rules"])
    if form.is_valid() and rules.is_valid():
        stopping_rules = [rule for rule in rules.cleaned_data if rule.get("counts")]
        if response := _save_settings(request, "safety", form, stopping_rules=stopping_rules):
            return response
    context = {"form": form, "rules": rules, "warnings": study_settings.list_rule_warnings(request.study)}
    return render(request, "oversight/safety_settings.html", context)


@require_study_permission(get=SUPERVISION.permission, post=SUPERVISION.permission)
def conduct_settings_view(request: StudyRequest) -> HttpResponse:
    current = study_settings.get_conduct_settings(request.study).model_dump()
    form = ConductSettingsForm(get_post_data(request), initial=current)
    if form.is_valid() and (response := _save_settings(request, "conduct", form)):
        return response
    return render(request, "oversight/conduct_settings.html", {"form": form})
