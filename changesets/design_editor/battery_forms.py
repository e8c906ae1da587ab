"""The battery builder's form."""

from typing import Any

import pydantic
from django import forms

from metricis.core.errors import format_validation_error
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.models import split_comma_list
from metricis.design.catalogue.specification import MAX_AGE, MAX_DURATION_MINUTES, BatterySpecification


def _build_checkbox_field(label: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=label, required=False, widget=forms.CheckboxSelectMultiple({"class": "ticks"})
    )


class BatteryBuilderForm(forms.Form):
    domains = _build_checkbox_field("Domains to cover")
    max_minutes = forms.FloatField(
        label="Minutes, at most", required=False, min_value=1, max_value=MAX_DURATION_MINUTES
    )
    minimum_age = forms.IntegerField(label="Youngest age", required=False, min_value=0, max_value=MAX_AGE)
    maximum_age = forms.IntegerField(label="Oldest age", required=False, min_value=0, max_value=MAX_AGE)
    languages = forms.CharField(
        required=False, max_length=200, help_text="Codes with commas between: en, fr."
    )
    allow_licensed = forms.BooleanField(label="Allow instruments that need a licence", required=False)
    include = _build_checkbox_field("Must include")
    exclude = _build_checkbox_field("Leave out")
    name = forms.CharField(required=False, max_length=200, help_text="Optional. By default, its domains.")
    battery_oid = forms.CharField(required=False, max_length=200, widget=forms.HiddenInput)

    def __init__(self, catalogue: ModuleCatalogue, data: Any) -> None:
        super().__init__(data, label_suffix="")
        modules = sorted(((m.code, m.name) for m in catalogue), key=lambda choice: choice[1].casefold())
        domains = [(domain, domain.capitalize()) for domain in catalogue.domains]
        for name, choices in (("domains", domains), ("include", modules), ("exclude", modules)):
            field = self.fields[name]
            assert isinstance(field, forms.MultipleChoiceField)
            field.choices = choices

    def clean(self) -> None:
        if self.errors:
            return
        values = self.cleaned_data | {"languages": split_comma_list(self.cleaned_data["languages"])}
        try:
            self.specification = BatterySpecification(
                **values | {"battery_oid": values["battery_oid"] or None}
            )
        except pydantic.ValidationError as error:
            message = format_validation_error(error)
            raise forms.ValidationError(f"{message[:1].upper()}{message[1:]}.") from error


def build_form_data(battery: BatteryVersion, catalogue: ModuleCatalogue) -> dict[str, Any]:
    """Returns form data that reproduces `battery`, omitting domains and modules no longer in `catalogue`."""
    return battery.model_dump(include={"name", "battery_oid", "minimum_age", "maximum_age"}) | {
        "max_minutes": battery.max_minutes and f"{battery.max_minutes:g}",
        "domains": [domain for domain in battery.domains if domain in catalogue.domains],
        "languages": ", ".join(battery.languages),
        "include": [module.code for module in battery.modules if module.code in catalogue.modules],
    }
