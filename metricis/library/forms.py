from django import forms


class LibraryImportForm(forms.Form):
    file = forms.FileField(help_text="A REDCap data dictionary or project XML, or an ODM or USDM file.")


class AliasesForm(forms.Form):
    aliases = forms.CharField(
        label="Other names",
        required=False,
        max_length=30_000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Schedule rows with these names also get this form. Write one on each line.",
    )

    def clean_aliases(self) -> list[str]:
        return self.cleaned_data["aliases"].splitlines()
