from django import forms

from documents.models import DocumentType
from documents.services import MIME_TYPES


class UploadForm(forms.Form):
    file = forms.FileField(allow_empty_file=True, widget=forms.FileInput({"accept": ",".join(MIME_TYPES)}))
    document_type = forms.ChoiceField(label="Kind of document", choices=DocumentType.choices)
