"""Forms for adding a user and creating an API token."""

from django import forms
from django.contrib.auth.forms import AdminUserCreationForm, UsernameField
from django.contrib.auth.models import User

from metricis.accounts import tokens


class AddUserForm(AdminUserCreationForm):
    first_name = forms.CharField(
        max_length=150, required=False, help_text="Signatures show the first and last name."
    )
    last_name = forms.CharField(max_length=150, required=False)
    email = forms.EmailField(
        label="Email address", max_length=254, required=False, help_text="Password reset links go here."
    )
    may_create_studies = forms.BooleanField(
        required=False, help_text="The creator of a study becomes its data manager."
    )
    may_manage_library = forms.BooleanField(
        label="May manage the form library", required=False, help_text="Its forms are offered to every study."
    )

    class Meta:
        model = User
        fields = ("username", "first_name", "last_name", "email")
        field_classes = {"username": UsernameField}


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100)
    days = forms.IntegerField(
        label="Days it lasts", initial=tokens.DEFAULT_DAYS, min_value=1, max_value=tokens.MAX_DAYS
    )
