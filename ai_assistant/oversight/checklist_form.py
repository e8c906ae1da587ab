"""The coordinator's form for the whole eligibility checklist."""

from dataclasses import dataclass
from typing import Any

from django import forms

from ai_assistant.oversight.agents.eligibility import Screening
from ai_assistant.oversight.rules.eligibility.clauses import ValueInput
from ai_assistant.oversight.rules.eligibility.lookback import normalize_event_date
from ai_assistant.oversight.rules.eligibility.screening import CriterionResult
from metricis.design.artifacts.schedule import EligibilityCriterion

ANSWERS = {"yes": True, "no": False, "": None}
CHOICE_BY_ANSWER = {answer: choice for choice, answer in ANSWERS.items()}


def _validate_event_date(text: str) -> None:
    if not normalize_event_date(text):
        raise forms.ValidationError("Write a date such as 2026-03-25 or 2026-03, or “never” or “ongoing”.")


@dataclass
class ChecklistRow:
    """`answer` is None for a criterion that the data settles. Each of `inputs` is one value's fields."""

    criterion: EligibilityCriterion
    result: CriterionResult
    answer: forms.BoundField | None
    inputs: list[dict[str, Any]]


class ChecklistForm(forms.Form):
    """Field names come from criterion OIDs and value names, so they stay valid when the data changes.

    `loaded` holds the values that the page showed. Only fields that differ from it are saved, so a stale
    page does not revert another user's entries.
    """

    version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    loaded = forms.JSONField(required=False, widget=forms.HiddenInput)
    reason = forms.CharField(label="Reason, if you are changing an answer", max_length=2000, required=False)

    def __init__(self, screening: Screening, data: Any = None) -> None:
        super().__init__(data)
        self.screening = screening
        self.inputs: dict[str, ValueInput] = {}
        self.rows = [
            self._add_row(criterion, result)
            for (_, criterion), result in zip(screening.criteria, screening.results, strict=True)
        ]
        self.shown = {name: str(field.initial or "") for name, field in self.fields.items() if ":" in name}
        self.initial = {"version": screening.version and screening.version.number, "loaded": self.shown}

    def _add_row(self, criterion: EligibilityCriterion, result: CriterionResult) -> ChecklistRow:
        answer, name = self.screening.answers[criterion.oid], f"answer:{criterion.oid}"
        is_asked = result.computed is None or answer is not None
        choices = [("yes", "Yes"), ("no", "No"), *([("", "Clear")] if answer is not None else [])]
        self.fields[name] = forms.ChoiceField(
            choices=choices, initial=CHOICE_BY_ANSWER[answer], required=False, widget=forms.RadioSelect
        )
        inputs = [self._add_input(each) for each in result.inputs if each.key not in self.inputs]
        return ChecklistRow(criterion, result, self[name] if is_asked else None, inputs)

    def _add_input(self, value_input: ValueInput) -> dict[str, Any]:
        self.inputs[value_input.key] = value_input
        current, name = value_input.current, value_input.name
        fields: dict[str, forms.Field] = {
            "value": forms.CharField(max_length=200, initial=current and current.text),
            "unit": forms.CharField(max_length=40, initial=current.unit if current else value_input.unit),
            "date": forms.DateField(
                initial=current and current.measured_on, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d")
            ),
        }
        bound: dict[str, Any] = {"name": name[:1].upper() + name[1:], "needs_date": value_input.needs_date}
        for part, field in fields.items():
            field_name = f"{part}:{value_input.key.replace(' ', '-')}"
            field.required = False
            field.widget.attrs |= {"aria-label": f"{name}: {part}", "placeholder": part.capitalize()}
            self.fields[field_name] = field
            bound[part] = self[field_name]
        if value_input.is_date:
            fields["value"].widget.attrs["placeholder"] = "YYYY-MM-DD, never or ongoing"
            fields["value"].validators.append(_validate_event_date)
        return bound | {"is_date": value_input.is_date}

    def _is_edited(self, name: str) -> bool:
        loaded = self.cleaned_data["loaded"]
        shown = loaded.get(name, "") if isinstance(loaded, dict) else self.shown[name]
        return name in self.data and str(self.cleaned_data[name] or "") != shown

    def build_arguments(self) -> dict[str, Any]:
        """The arguments of `save_checklist`."""
        data, values = self.cleaned_data, []
        answers = {
            oid: ANSWERS[data[name]]
            for oid in self.screening.answers
            if self._is_edited(name := f"answer:{oid}")
        }
        for key, value_input in self.inputs.items():
            names = [f"{part}:{key.replace(' ', '-')}" for part in ("value", "unit", "date")]
            text, unit, measured_on = (data[name] for name in names)
            if (text or value_input.current) and any(map(self._is_edited, names)):
                name = value_input.current.name if value_input.current else value_input.name
                values.append({"name": name[:200], "value": text, "unit": unit, "measured_on": measured_on})
        return {"answers": answers, "values": values, "version": data["version"], "reason": data["reason"]}
