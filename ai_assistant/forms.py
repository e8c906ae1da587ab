"""The form that starts a run, generated from the task's input schema."""

from datetime import date
from typing import Any

from django import forms
from django.http import QueryDict

from ai_assistant.task import TaskDefinition
from changesets.input_specs import get_input_specs
from documents.models import list_usable_documents
from metricis.studies.models import Study


class RunStartForm(forms.Form):
    """Has a field for each document, text or date input. `query_params` supplies initial values."""

    def __init__(
        self, task: TaskDefinition, study: Study, query_params: QueryDict, data: QueryDict | None
    ) -> None:
        super().__init__(data, initial=query_params.dict())
        documents, document_inputs = list(list_usable_documents(study)), task.inputs.get_document_fields()
        for input_spec in get_input_specs(task.inputs):
            name, required = input_spec.spec.name, input_spec.required
            common: dict[str, Any] = {
                "label": input_spec.spec.title,
                "help_text": input_spec.help,
                "required": required,
            }
            if name in document_inputs:
                choices = [(str(d.pk), f"{d} ({d.get_document_type_display().lower()})") for d in documents]
                newest = next(
                    (d.pk for d in documents if d.document_type == document_inputs[name].document_type), None
                )
                self.fields[name] = forms.ChoiceField(
                    choices=[("", "Choose a document" if required else "None"), *choices],
                    initial=newest if required else None,
                    **common,
                )
            elif input_spec.value_type is str:
                widget = forms.Textarea({"rows": 3}) if input_spec.kind == "text" else forms.TextInput()
                self.fields[name] = forms.CharField(widget=widget, **common)
            elif input_spec.value_type is date:
                self.fields[name] = forms.DateField(widget=forms.DateInput({"type": "date"}), **common)
            elif name in (data or query_params):
                self.fields[name] = forms.CharField(widget=forms.HiddenInput)
        if task.proposes:
            self.fields["constraints"] = forms.CharField(
                required=False, max_length=2000, help_text="Optional, such as “do not create visits”."
            )

    def get_run_arguments(self) -> dict[str, Any]:
        input_artifacts = {name: value for name, value in self.cleaned_data.items() if value}
        constraints = input_artifacts.pop("constraints", None)
        return {"input_artifacts": input_artifacts, "constraints": [constraints] if constraints else []}
