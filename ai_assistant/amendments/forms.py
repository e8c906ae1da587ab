from typing import Any

from django import forms

from ai_assistant.amendments.models import ChecklistStatus
from ai_assistant.amendments.parser.parsing import MAX_TEXT_LENGTH
from changesets.models import ChangeSetStatus
from documents.models import list_usable_documents
from documents.services import MIME_TYPES
from metricis.design.models import RELEASED_STATUSES
from metricis.studies.models import Study

SOURCES = {
    "description": "Describe it",
    "protocol_document_id": "Amended protocol",
    "changeset_id": "ChangeSet",
}
MAX_CHANGESET_CHOICES = 100
MAX_SUMMARY_LENGTH, MAX_NOTE_LENGTH = 50_000, 1000


class AmendmentForm(forms.Form):
    """The fields of one of the three `SOURCES`, and the date."""

    def __init__(self, study: Study, source: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if source == "description":
            placeholder = (
                "Add a visit at Week 10 with ECG and vital signs; widen the Week 4 window to ±5 days"
            )
            self.fields[source] = forms.CharField(
                label="What changes?",
                max_length=MAX_TEXT_LENGTH,
                widget=forms.Textarea({"rows": 4, "placeholder": placeholder}),
            )
        elif source == "changeset_id":
            changesets = study.changesets.exclude(status=ChangeSetStatus.REJECTED)
            unpublished = changesets.exclude(target_metadata_version__status__in=RELEASED_STATUSES)[
                :MAX_CHANGESET_CHOICES
            ]
            self.fields[source] = forms.ChoiceField(
                label="ChangeSet",
                choices=[
                    ("", "Choose a ChangeSet"),
                    *((str(c.pk), f"{c} ({c.status})") for c in unpublished),
                ],
                help_text="Those that are open, or applied and not yet published.",
            )
        else:
            self.fields["file"] = forms.FileField(
                label="Amended protocol",
                required=False,
                allow_empty_file=True,
                widget=forms.FileInput({"accept": ",".join(MIME_TYPES)}),
                help_text="The whole protocol as amended. A renamed or renumbered visit "
                "is read as an update.",
            )
            self.fields[source] = forms.ChoiceField(
                label="Or one already uploaded",
                required=False,
                choices=[("", "None"), *((str(d.pk), str(d)) for d in list_usable_documents(study))],
            )
            self.fields["summary_of_changes"] = forms.CharField(
                label="Summary of changes, if it is a separate document",
                required=False,
                max_length=MAX_SUMMARY_LENGTH,
                widget=forms.Textarea({"rows": 3}),
                help_text="Paste it to see which stated changes are found, and which found changes it omits.",
            )
        self.fields["as_of"] = forms.DateField(
            label="As of",
            required=False,
            widget=forms.DateInput({"type": "date"}),
            help_text="Today, if empty.",
        )

    def clean(self) -> None:
        source_values = [self.cleaned_data.get(name) for name in ("file", "protocol_document_id")]
        if "file" in self.fields and sum(map(bool, source_values)) != 1:
            raise forms.ValidationError("Choose either a file or a document that is already uploaded.")


class ChecklistStepForm(forms.Form):
    version_id = forms.UUIDField()
    number = forms.IntegerField()
    status = forms.ChoiceField(choices=ChecklistStatus.choices)
    done_on = forms.DateField(required=False)
    note = forms.CharField(required=False, max_length=MAX_NOTE_LENGTH)
