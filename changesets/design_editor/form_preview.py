"""A form as a site would see it, with its branching, calculations and edit checks. Nothing is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.expressions import CURRENT_TIME_KEY
from metricis.design.form_evaluation import REQUIRED_MESSAGE, FormEvaluator, index_fields
from metricis.design.formatting import format_number

MAX_RADIO_BUTTONS = 5
YES_NO = [("1", "Yes"), ("0", "No")]
DATETIME_INPUT_TYPES = {"date": "date", "time": "time", "datetime": "datetime-local"}
EXTERNAL_SECTION = "Values from other forms and visits"


@dataclass(frozen=True)
class PreviewField:
    field: FormField
    input: forms.BoundField
    shown: bool
    value: str
    errors: list[str]


def _build_form_field(field: FormField) -> forms.Field:
    kind = field.data_type
    common: dict[str, Any] = {"required": False, "label": field.label or field.name}
    choices = [(choice.code, choice.label or choice.code) for choice in field.choices]
    if kind in ("integer", "float"):
        return (forms.IntegerField if kind == "integer" else forms.FloatField)(**common)
    if kind == "multi_choice":
        return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **common)
    if kind in ("choice", "boolean"):
        choices = choices or (YES_NO if kind == "boolean" else [])
        if len(choices) > MAX_RADIO_BUTTONS:
            return forms.ChoiceField(choices=[("", ""), *choices], **common)
        return forms.ChoiceField(choices=choices, widget=forms.RadioSelect, **common)
    widget = forms.TextInput({"type": DATETIME_INPUT_TYPES.get(kind, "text")})
    length = field.length if kind == "text" and (field.length or 0) > 0 else None
    return forms.CharField(max_length=length, widget=widget, **common)


class FormPreview:
    """`finished` is true once the form is submitted, which enforces required fields.

    The preview also asks for each value that the form's logic reads from `other_forms` or another visit.
    """

    def __init__(
        self,
        form: FormDef,
        rules: list[Rule],
        data: QueryDict | None = None,
        finished: bool = False,
        other_forms: Sequence[FormDef] = (),
    ):
        evaluator = FormEvaluator(form, rules, index_fields(other_forms))
        inputs = [(field.name, field) for field in form.fields]
        inputs += [(key, _build_external_field(key, f)) for key, f in evaluator.external_fields.items()]
        entered = forms.Form(QueryDict() if data is None else data)
        # Variable names need not be valid HTML names, or even distinct.
        entered.fields = {f"q{n}": _build_form_field(field) for n, (_, field) in enumerate(inputs)}
        entered.is_valid()
        bound_inputs = list(zip(inputs, entered, strict=True))
        answers = {key: entered.cleaned_data.get(bound.name) for (key, _), bound in bound_inputs}
        result = evaluator.evaluate(answers | {CURRENT_TIME_KEY: timezone.localtime()})
        self.questions = []
        for (key, field), bound in bound_inputs:
            answer, errors = result.values[key], [str(error) for error in bound.errors]
            if key in result.range_errors:
                errors.append(result.range_errors[key])
            if finished and key in result.missing:
                errors = errors or [REQUIRED_MESSAGE]
            value = format_number(round(answer, 6)) if isinstance(answer, float) else str(answer or "")
            shown = key not in result.hidden
            self.questions.append(PreviewField(field, bound, shown, value, errors if shown else []))
        self.hidden = len(result.hidden)
        self.broken = result.failed_rules
        sources = [(rule.name, rule.expression) for rule in rules]
        sources += [(f.name, source) for f in form.fields for source in (f.show_if, f.calculation)]
        self.untried = [(name, evaluator.errors[s]) for name, s in sources if s in evaluator.errors]
        has_errors = any(r.severity == "error" for r in self.broken) or any(q.errors for q in self.questions)
        self.passes = finished and not has_errors


def _build_external_field(key: str, field: FormField) -> FormField:
    changes = {
        "label": f"{field.label} ({key})" if field.label else key,
        "section": EXTERNAL_SECTION,
        "data_type": "float" if field.data_type == "calculated" else field.data_type,
    }
    return field.model_copy(update=changes | {"required": False, "help": ""})
