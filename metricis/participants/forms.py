"""Forms for the participant pages, and the helper that handles and renders them."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from django import forms
from django.db.models import Model
from django.forms import model_to_dict
from django.http import HttpResponse

from metricis.core.errors import ConflictError
from metricis.core.forms import capture_form_errors
from metricis.core.pages import render_form_page
from metricis.design.artifacts.consent import ConsentVersion
from metricis.participants.models import AdverseEvent
from metricis.participants.services.editing import DateQueryError
from metricis.participants.services.participants import END_STATUSES, SEXES
from metricis.studies.base_views import StudyRequest

Choices = Sequence[tuple[Any, str]]
CAUSALITIES = ["Definite", "Probable", "Possible", "Unlikely", "None"]
SEVERITIES = ["Mild", "Moderate", "Severe"]
OUTCOMES = ["Recovered/resolved", "Recovering/resolving", "Not recovered/not resolved"]
OUTCOMES += ["Recovered/resolved with sequelae", "Fatal"]
ACTIONS = ["Dose not changed", "Dose reduced", "Dose increased", "Drug interrupted", "Drug withdrawn"]
GRADES = ["1, mild", "2, moderate", "3, severe", "4, life-threatening", "5, death"]


def handle_form_page(
    request: StudyRequest,
    form_class: type[forms.Form],
    save: Callable[[dict[str, Any]], HttpResponse],
    context: dict[str, Any],
    template: str = "participants/form.html",
    **options: Any,
) -> HttpResponse:
    """Call `save` with valid data.

    On a service error, render the form again with the input, the error and the current version. A query on
    a date adds a field for the response.
    """
    form = form_class(request.POST.copy() if request.method == "POST" else None, **options)
    if "query_response" in form.data and isinstance(form, DateQueryForm):
        form.add_response_field()
    if form.is_valid():
        with capture_form_errors(form, ConflictError):
            try:
                return save(dict(form.cleaned_data))
            except DateQueryError:
                cast(DateQueryForm, form).add_response_field()
                raise
        if "version" in form.initial:
            form.data["version"] = form.initial["version"]
    return render_form_page(request, template, context | {"form": form})


def choose_save_message(before: Model, after: Model, message: str) -> str:
    """`message` if the two states of a row differ."""
    return message if model_to_dict(before) != model_to_dict(after) else "Nothing was changed."


def build_date_field(label: str, help_text: str = "", *, required: bool = True) -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")
    return forms.DateField(
        label=label, help_text=help_text, required=required, widget=widget, input_formats=["%Y-%m-%d"]
    )


def build_text_field(label: str, max_length: int = 200, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, max_length=max_length, required=False, help_text=help_text)


def build_reason_field(
    help_text: str = "", *, required: bool = False, label: str = "Reason"
) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(
        label=label, max_length=2000, required=required, widget=widget, help_text=help_text
    )


def build_hidden_version_field() -> forms.IntegerField:
    return forms.IntegerField(required=False, widget=forms.HiddenInput)


def set_choices(form: forms.Form, name: str, choices: Choices) -> None:
    form.fields[name].choices = choices  # type: ignore[attr-defined]


def add_initial_choice(form: forms.Form, name: str) -> None:
    """An imported value that is not among the choices is offered too, so that saving does not change it."""
    choices, current = list(form.fields[name].choices), form.initial.get(name)  # type: ignore[attr-defined]
    if current and current not in dict(choices):
        set_choices(form, name, [*choices, (current, current)])


START_REASON_HELP = "Only to start someone whom the investigator has not decided is eligible."


class DateQueryForm(forms.Form):
    """A form whose service takes `query_response`."""

    def add_response_field(self) -> None:
        self.fields["query_response"] = build_reason_field(
            "Only if the date is right. It is kept in the audit trail.", label="Explanation of the date"
        )


class ParticipantDetailsForm(forms.Form):
    enrolled_on = build_date_field("Enrolled on", "The first contact: consent or screening.")
    anchor_date = build_date_field("Start date", "Left empty, it is set by the day 0 visit.", required=False)
    age = forms.FloatField(label="Age at enrolment", required=False, help_text="In years.")
    sex = forms.ChoiceField(choices=[("", "Not recorded"), *SEXES], required=False)
    arm = forms.ChoiceField(required=False)

    def __init__(self, data: Any, initial: dict[str, Any], arms: Sequence[str]) -> None:
        """`arms` is empty in a blinded study."""
        super().__init__(data, initial=initial)
        set_choices(self, "arm", [("", "Not assigned"), *((arm, arm) for arm in arms)])
        add_initial_choice(self, "arm")
        add_initial_choice(self, "sex")
        self.fields["enrolled_on"].required = bool(initial["enrolled_on"])
        if not arms:
            del self.fields["arm"]


class EnrolForm(ParticipantDetailsForm):
    identifier = forms.CharField(
        label="Participant ID", max_length=100, help_text="The study's own code. Never a name or initials."
    )
    site = forms.ChoiceField()
    reason = build_reason_field(START_REASON_HELP)
    field_order = ["identifier", "site"]

    def __init__(self, data: Any, sites: Choices, **options: Any) -> None:
        super().__init__(data, **options)
        set_choices(self, "site", sites if len(sites) == 1 else [("", "Choose a site"), *sites])


class ParticipantCorrectionForm(ParticipantDetailsForm, DateQueryForm):
    reason = build_reason_field("Needed to change a value, but not to fill in a blank.")


class EndParticipationForm(DateQueryForm):
    status = forms.ChoiceField(
        label="How it ended", choices=[(s.value, s.label) for s in END_STATUSES], widget=forms.RadioSelect
    )
    end_date = build_date_field("Last day")
    reason = build_text_field("Reason", help_text="Needed for a withdrawal.")
    died = forms.BooleanField(label="They have died", required=False)


class ReinstateForm(forms.Form):
    reason = build_reason_field(required=True)


class ParticipantConsentForm(DateQueryForm):
    signed_on = build_date_field("Signed on")
    reason = build_reason_field("Only if a newer version was already live at the site on that day.")

    def __init__(self, data: Any, initial: dict[str, Any], consent: ConsentVersion, outdated: bool) -> None:
        super().__init__(data, initial=initial)
        explanation = self.fields.pop("reason")
        for index, option in enumerate(consent.options):
            self.fields[f"option_{index}"] = forms.ChoiceField(
                label=option.text, choices=[("yes", "Agreed"), ("no", "Declined")], widget=forms.RadioSelect
            )
        if outdated:
            self.fields["reason"] = explanation


class ConsentCorrectionForm(DateQueryForm):
    signed_on = build_date_field(
        "Signed on", "Left empty, the signature no longer counts as given.", required=False
    )
    reason = build_reason_field(required=True)


class ParticipantVisitForm(DateQueryForm):
    event_oid = forms.ChoiceField(label="Visit", required=False)
    visit_date = build_date_field("Date")
    name = build_text_field("Name", help_text="Only for a visit that is not in the design.")
    reason = build_reason_field(START_REASON_HELP)
    version = build_hidden_version_field()

    def __init__(self, data: Any, initial: dict[str, Any], visits: Choices) -> None:
        super().__init__(data, initial=initial)
        set_choices(self, "event_oid", [*visits, ("", "Not in the design")])
        add_initial_choice(self, "event_oid")


class VisitCorrectionForm(ParticipantVisitForm):
    name = version = None  # type: ignore[assignment]
    visit_date = build_date_field("Date", required=False)
    reason = build_reason_field(required=True)


class BookingForm(forms.Form):
    due_time = forms.TimeField(
        label="Time",
        required=False,
        widget=forms.TimeInput({"type": "time"}, "%H:%M"),
        help_text="At the site.",
    )


class CompletionForm(forms.Form):
    completed_on = build_date_field("Completed on", required=False)


class AssessmentCorrectionForm(forms.Form):
    completed_on = build_date_field("Completed on")
    reason = build_reason_field(required=True)


class ScreeningValueForm(forms.Form):
    name = forms.CharField(
        label="What was measured",
        max_length=200,
        help_text="As the criteria name it, such as MMSE or HbA1c. To answer a criterion that takes "
        "judgement, name it (Inclusion 3) and give yes or no.",
    )
    value = forms.CharField(max_length=200, help_text="A number, or an answer such as yes or no.")
    unit = build_text_field("Unit", 40)
    measured_on = build_date_field("Measured on", required=False)


def _build_term_field(label: str, terms: Sequence[str]) -> forms.ChoiceField:
    choices = [("", "Unknown"), *((term.upper(), term) for term in terms)]
    return forms.ChoiceField(label=label, choices=choices, required=False)


def _build_flag_field(label: str) -> forms.NullBooleanField:
    return forms.NullBooleanField(label=label, required=False)


class AdverseEventAwarenessForm(forms.Form):
    aware_on = build_date_field(
        "Sponsor first aware on", "The reporting clock runs from this day.", required=False
    )
    worsened_on = build_date_field(
        "Sponsor learned of worsening on",
        "Only if a known case has since become fatal or life-threatening.",
        required=False,
    )
    reason = build_reason_field("Needed to change a value, but not to fill in a blank.")

    SECTIONS = {"Reporting": "aware_on worsened_on reason"}

    @property
    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        named = ((title, names.split()) for title, names in self.SECTIONS.items())
        return [(title, [self[name] for name in names if name in self.fields]) for title, names in named]


class AdverseEventForm(AdverseEventAwarenessForm):
    term = forms.CharField(label="Event", max_length=1000, help_text="In the reporter's words.")
    coded_term = build_text_field("Preferred term", help_text="If it has been coded.")
    body_system = build_text_field("Body system")
    start = build_text_field("Onset", 40, "2024-03-25, or 2024-03 if the day is unknown.")
    end = build_text_field("End", 40, "Empty while it goes on.")
    grade = forms.TypedChoiceField(
        choices=[("", "Not graded"), *enumerate(GRADES, 1)], coerce=int, empty_value=None, required=False
    )
    severity = _build_term_field("Severity", SEVERITIES)
    causality = _build_term_field("Related to treatment", CAUSALITIES)
    outcome = _build_term_field("Outcome", OUTCOMES)
    action_taken = _build_term_field("Action taken", ACTIONS)
    serious = _build_flag_field("Reported as serious")
    death = _build_flag_field("Resulted in death")
    life_threatening = _build_flag_field("Life-threatening")
    hospitalisation = _build_flag_field("Admission or a longer stay")
    disability = _build_flag_field("Disability")
    congenital_anomaly = _build_flag_field("Congenital anomaly")
    medically_important = _build_flag_field("Otherwise medically important")
    cancer = _build_flag_field("Involves cancer")
    overdose = _build_flag_field("Overdose")

    SECTIONS = {
        "The event": "term start end outcome grade severity causality coded_term body_system action_taken",
        "Seriousness": f"serious {' '.join(AdverseEvent.CRITERIA)} cancer overdose",
        **AdverseEventAwarenessForm.SECTIONS,
    }

    def __init__(self, data: Any, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, initial=initial)
        for name in ("severity", "causality", "outcome", "action_taken"):
            add_initial_choice(self, name)
        if not initial:
            del self.fields["reason"], self.fields["worsened_on"]


class ActivationForm(forms.Form):
    approved_on = build_date_field(
        "Approved on", "The last of the approvals that this site needs.", required=False
    )
    reference = build_text_field("Reference", help_text="Of the approval letter.")
    hazard_reason = build_reason_field(
        "Only to remove an immediate hazard to participants. The version then goes live today, and "
        "participants move without waiting for approval or re-consent. Both stay owed.",
        label="Immediate hazard",
    )

    def __init__(self, data: Any, already_live: bool) -> None:
        super().__init__(data)
        if already_live:
            del self.fields["hazard_reason"]


DATE_ORDER_CHOICES = [
    ("", "Work it out from the files"),
    ("dmy", "Day first: 3 April"),
    ("mdy", "Month first: March 4"),
]


class ImportOptionsForm(forms.Form):
    date_order = forms.ChoiceField(
        label="Dates like 03/04/2024",
        choices=DATE_ORDER_CHOICES,
        required=False,
        help_text="If the files do not show which it is, the import asks instead of guessing.",
    )
    study_identifier = build_text_field(
        "New STUDYID", help_text="Only if it has changed. Files of another STUDYID than before are refused."
    )


class ImportUndoForm(forms.Form):
    reason = build_reason_field(required=True)
    confirm_less_serious = forms.BooleanField(
        label="I confirm the changes to the deaths and serious events listed"
    )

    def __init__(self, data: Any, is_serious: bool) -> None:
        super().__init__(data)
        if not is_serious:
            del self.fields["confirm_less_serious"]


class ImportDecisionForm(forms.Form):
    changes = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    decision = forms.ChoiceField(choices=[(name, name) for name in ("accept", "reject", "strike_missing")])
    reason = build_reason_field("It is kept in the audit trail with each decision.", required=True)

    def clean_changes(self) -> list[Any]:
        return [forms.UUIDField().clean(key) for key in self.cleaned_data["changes"] or ()]
