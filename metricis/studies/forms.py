from typing import Any

from django import forms

from metricis.core.forms import ReasonForm
from metricis.studies.config import get_task_names
from metricis.studies.models import Study
from metricis.studies.roles import Role
from metricis.studies.services import list_time_zones


class StudyForm(forms.Form):
    name = forms.CharField(label="Study name", max_length=200)


class StudySettingsForm(StudyForm):
    ai_assistant_enabled = forms.BooleanField(label="The assistant is on", required=False)
    ai_allowed_tasks = forms.MultipleChoiceField(
        label="Tasks it may run",
        choices=get_task_names,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="The SUSAR rules always run.",
    )
    ai_monthly_token_limit = forms.IntegerField(
        label="Model tokens per month",
        min_value=0,
        help_text="Past this, tasks use the built-in readers only.",
    )
    max_visit_minutes = forms.IntegerField(label="Testing minutes allowed at one visit", min_value=1)

    @staticmethod
    def get_initial_values(study: Study) -> dict[str, Any]:
        values = {"name": study.name, **study.settings.model_dump()}
        return (
            values | {"ai_allowed_tasks": list(get_task_names())}
            if values["ai_allowed_tasks"] is None
            else values
        )

    def clean_ai_allowed_tasks(self) -> list[str] | None:
        chosen = self.cleaned_data["ai_allowed_tasks"]
        return None if set(chosen) == set(get_task_names()) else chosen


class SiteForm(forms.Form):
    code = forms.CharField(max_length=40)
    name = forms.CharField(max_length=200, required=False)
    country = forms.CharField(max_length=60, required=False)
    time_zone = forms.ChoiceField(
        choices=lambda: [(zone, zone) for zone in list_time_zones()],
        initial="UTC",
        help_text="Visit dates are the site's calendar dates.",
    )


class MemberForm(forms.Form):
    username = forms.CharField(label="User name", max_length=150)
    role = forms.ChoiceField(choices=[("", "Choose a role"), *Role.choices])
    sites = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="A coordinator sees these sites only."
    )

    def __init__(self, study: Study, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["sites"].choices = [(site.code, str(site)) for site in study.sites.all()]  # type: ignore[attr-defined]


class SignatureForm(forms.Form):
    """The user name and password must be typed for each signature, so autocomplete is off."""

    username = forms.CharField(label="User name", widget=forms.TextInput(attrs={"autocomplete": "off"}))
    password = forms.CharField(strip=False, widget=forms.PasswordInput(attrs={"autocomplete": "off"}))


class UnblindForm(SignatureForm):
    reason = forms.CharField(max_length=2000, widget=forms.Textarea(attrs={"rows": 2}))
    field_order = ["reason"]


class IdentityConfirmationForm(SignatureForm):
    reason = forms.CharField(
        label="How you verified their identity", max_length=2000, widget=forms.Textarea(attrs={"rows": 2})
    )
    field_order = ["reason"]


class RedactionForm(ReasonForm):
    text = forms.CharField(
        label="Text to redact", max_length=2000, help_text="Such as a name typed by mistake."
    )
    field_order = ["text"]
