"""Filter types that the apps' filter sets share."""

from django import forms
from django_filters import BooleanFilter


class FlagField(forms.BooleanField):
    widget = forms.TextInput

    def to_python(self, value: object) -> bool:
        return str(value).lower() in ("true", "1")


class FlagFilter(BooleanFilter):
    """A filter that always applies: any value but `true` or `1`, or none, counts as false."""

    field_class = FlagField
