"""Forms of the oversight pages. The services validate their values again."""

from typing import Any, get_args

from django import forms

from ai_assistant.oversight.decisions import MAX_REASON_LENGTH
from ai_assistant.oversight.models import Finding, SafetyReport
from ai_assistant.oversight.registry import ELIGIBILITY, REFER_TO_ETHICS_BOARD, VERDICT_BADGES
from ai_assistant.oversight.rules.settings_schemas import EVENT_KIND_LABELS, Causality


def _build_date_field(label: str, **options: Any) -> forms.DateField:
    return forms.DateField(label=label, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"), **options)


class PercentField(forms.FloatField):
    """A fraction, shown and typed as a percentage."""

    def __init__(self, min_percent: float = 0.1, max_percent: float = 100, **options: Any) -> None:
        super().__init__(min_value=min_percent, max_value=max_percent, **options)

    def clean(self, value: Any) -> float | None:
        percent = super().clean(value)
        return None if percent is None else round(percent / 100, 6)

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:g}" if isinstance(value, float) else value


class LineListField(forms.CharField):
    """A list, one entry to a line."""

    def __init__(self, rows: int, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}), required=False, **options)

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, super().clean(value).splitlines()))))

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value


class FindingDecisionForm(forms.Form):
    verdict = forms.ChoiceField(label="Your decision", widget=forms.RadioSelect)
    reason = forms.CharField(max_length=MAX_REASON_LENGTH, widget=forms.Textarea({"rows": 3}))
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, finding: Finding, data: Any = None) -> None:
        super().__init__(data, initial={"revision": finding.revision})
        choices = [
            v
            for v in finding.agent_definition.choices
            if not (v == REFER_TO_ETHICS_BOARD and finding.referred_at)
        ]
        self.fields["verdict"].choices = [(v, VERDICT_BADGES[v][0]) for v in choices]  # type: ignore[attr-defined]


class AwarenessForm(forms.Form):
    aware_on = _build_date_field("The sponsor first knew on")
    worsened_on = _build_date_field("Learned it had become fatal or life-threatening on", required=False)
    reason = forms.CharField(label="Reason, if you are changing a date", max_length=2000, required=False)


class SafetySettingsForm(forms.Form):
    expected_reactions = LineListField(
        6,
        help_text="One preferred term to a line, from the reference safety information. Add "
        "“(life-threatening)” or “(fatal)” after a term that is expected to be so. With no list, nothing "
        "counts as expected.",
    )
    suspected_causality = forms.MultipleChoiceField(
        label="Causality that counts as suspected",
        choices=[(term, term.title()) for term in get_args(Causality)],
        widget=forms.CheckboxSelectMultiple,
    )
    unrelated_wordings = LineListField(
        2,
        label="Other wordings that mean not related",
        help_text="One to a line. Any wording that is not recognised counts as suspected.",
    )
    control_arm = forms.CharField(
        required=False,
        max_length=200,
        help_text="As the data spells it. Leave it empty for “Placebo” or “Control”.",
    )
    group_by = forms.ChoiceField(
        label="Group participants by",
        choices=[("assigned", "Assigned arm"), ("actual", "Arm actually received")],
    )
    false_discovery_rate = PercentField(max_percent=50, label="False discovery rate (%)")


class StoppingRuleForm(forms.Form):
    counts = forms.ChoiceField(choices=[("", "No rule"), *EVENT_KIND_LABELS.items()], required=False)
    term = forms.CharField(required=False, max_length=200)
    rate = PercentField(max_percent=99.9, label="Rate is above (%)", required=False)
    probability = PercentField(50, 99.99, label="With probability (%)", required=False)
    min_participants = forms.IntegerField(label="Fewest exposed", min_value=1, initial=3, required=False)

    def clean(self) -> None:
        values = self.cleaned_data
        for name in ("rate", "probability", "min_participants") if values.get("counts") else ():
            if values.get(name) is None and name not in self.errors:
                self.add_error(name, "The rule needs this.")
        if not self.initial and not values.get("counts") and (values.get("term") or values.get("rate")):
            self.add_error("counts", "Choose what the rule counts.")


StoppingRuleFormSet = forms.formset_factory(StoppingRuleForm, extra=1, max_num=20, absolute_max=40)


class ConductSettingsForm(forms.Form):
    enrolment_target = forms.IntegerField(label="Participants to start", min_value=1, required=False)
    enrolment_start = _build_date_field("First day", required=False)
    enrolment_end = _build_date_field("Last day", required=False)
    enrolment_tolerance = PercentField(0, 99, label="Shortfall allowed (%)")
    max_dropout = PercentField(label="Dropout (%)")
    max_missed_visits = PercentField(label="Missed visits (%)")
    max_out_of_window = PercentField(label="Visits out of window (%)")
    agreement_threshold = PercentField(
        label="Agreement threshold (%)",
        required=False,
        help_text="An agent that reviewers agree with less often needs a second reviewer, so each deciding "
        "role then needs two people. Leave it empty for no threshold.",
    )
    send_participant_data = forms.BooleanField(
        label="Participant data may be sent to Claude",
        required=False,
        help_text="For SUSAR assessment and eligibility, when a key is configured. Only the fields needed "
        "are sent, with no IDs and with study days in place of dates. Doses are among them.",
    )


class SubmissionForm(forms.Form):
    sent_on = _build_date_field("Sent on")
    recipient = forms.CharField(max_length=300, help_text="The authorities and ethics committees.")
    reference = forms.CharField(max_length=200, help_text="The acknowledgement or message number.")
    includes_owed = forms.BooleanField(
        label="It also completes this case's other owed reports", required=False
    )
    reason = forms.CharField(label="Reason for the correction", max_length=MAX_REASON_LENGTH)

    def __init__(self, report: SafetyReport, data: Any, has_other_owed: bool) -> None:
        initial = {name: getattr(report, name) for name in ("sent_on", "recipient", "reference")}
        super().__init__(data, initial=initial)
        if not report.sent_on:
            del self.fields["reason"]
        if not has_other_owed:
            del self.fields["includes_owed"]


class ReceiptForm(forms.Form):
    received_on = _build_date_field("The sponsor received the news on")
    reason = forms.CharField(label="Reason for changing the date", max_length=MAX_REASON_LENGTH)

    def __init__(self, report: SafetyReport, data: Any) -> None:
        super().__init__(data, initial={"received_on": report.received_on}, auto_id="receipt_%s")
        if not report.received_on:
            del self.fields["reason"]


class EligibilityDecisionForm(forms.Form):
    verdict = forms.ChoiceField(
        label="Your decision",
        choices=[(verdict, VERDICT_BADGES[verdict][0]) for verdict in ELIGIBILITY.choices],
        widget=forms.RadioSelect,
    )
    reason = forms.CharField(max_length=MAX_REASON_LENGTH, widget=forms.Textarea({"rows": 3}))
    fingerprint = forms.CharField(widget=forms.HiddenInput)
