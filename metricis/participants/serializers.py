"""Serializers for participants, their records, cutovers and imports."""

from typing import Any

from rest_framework import serializers

from metricis.core.api import build_username_field
from metricis.participants.impact.engine import sum_site_totals
from metricis.participants.importing.decisions import list_open_changes
from metricis.participants.models import (
    AdverseEvent,
    Assessment,
    Consent,
    Cutover,
    DataImport,
    ImportChange,
    Move,
    ParticipantStatus,
    ScreeningValue,
    SiteActivation,
    Todo,
    Visit,
)
from metricis.participants.services import participants
from metricis.participants.services.clinical import EVENT_FIELDS

VERSION_HELP = "The number of the version that you are working from. If another applies, the answer is 409."


def build_optional_text_field(max_length: int, **options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=max_length, required=False, allow_blank=True, **options)


def build_version_field(help_text: str = VERSION_HELP) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=0, max_value=10**6, help_text=help_text)


def build_query_response_field() -> serializers.CharField:
    return build_optional_text_field(2000, help_text="Why a date is right, after a 400 that lists `queries`.")


class TimelineVisitSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="attended.id", default=None, help_text="Null until it takes place.")
    event_oid = serializers.CharField()
    name = serializers.CharField()
    status = serializers.CharField(
        help_text="done, due, upcoming, overdue, missed, not_done or not_applicable."
    )
    date = serializers.CharField(source="attended.start", default=None, help_text="Perhaps partial.")
    study_day = serializers.IntegerField(allow_null=True, help_text="The start date is Day 1.")
    target = serializers.DateField(source="window.target", default=None)
    opens = serializers.DateField(source="window.opens", default=None)
    closes = serializers.DateField(source="window.closes", default=None)
    in_window = serializers.BooleanField(allow_null=True, help_text="Null when no window is stated.")
    version = serializers.IntegerField()
    note = serializers.CharField()


class ParticipantSerializer(serializers.Serializer):
    """A participant, with their version, consent status and next visit."""

    id = serializers.UUIDField(source="participant.pk")
    participant_id = serializers.CharField(source="participant.identifier", help_text="SDTM's USUBJID.")
    site = serializers.CharField(source="participant.site.code")
    status = serializers.ChoiceField(ParticipantStatus.choices, source="participant.status")
    version = serializers.IntegerField(source="person.version", help_text="0 until one is published.")
    site_version = serializers.IntegerField()
    enrolled_on = serializers.DateField(source="participant.enrolled_on", allow_null=True)
    anchor_date = serializers.DateField(source="participant.anchor_date", allow_null=True)
    end_date = serializers.DateField(source="participant.end_date", allow_null=True)
    end_reason = serializers.CharField(source="participant.end_reason")
    died = serializers.BooleanField(source="participant.died")
    off_treatment_on = serializers.DateField(source="participant.off_treatment_on", allow_null=True)
    age = serializers.FloatField(source="participant.age", allow_null=True)
    sex = serializers.CharField(source="participant.sex")
    arm = serializers.CharField(source="participant.arm", required=False, help_text="Absent if blinded.")
    consent = serializers.ChoiceField(["given", "reconsent", "unknown"])
    consents_owed = serializers.SerializerMethodField()
    next_visit = TimelineVisitSerializer(allow_null=True)

    def get_consents_owed(self, summary: Any) -> list[str]:
        return [consent.oid for consent in summary.owed]

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        if not self.context["can_view_arms"]:
            del data["arm"]
        return data


class SignedConsentSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="version.number", default=None)

    class Meta:
        model = Consent
        fields = [
            "id",
            "consent_oid",
            "consent_version",
            "kind",
            "version",
            "signed_on",
            "options",
            "imported",
        ]


class AttendedVisitSerializer(serializers.ModelSerializer):
    date = serializers.CharField(source="start", help_text="ISO 8601, perhaps partial.")
    version = serializers.IntegerField(source="version.number", default=None)

    class Meta:
        model = Visit
        fields = ["id", "event_oid", "name", "date", "version"]


class QueueEntrySerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="version.number")
    consent_version = serializers.IntegerField(source="consent.consent_version", default=None)
    date_warning = serializers.CharField(help_text="Blank unless it was completed far outside its window.")
    due_at = serializers.SerializerMethodField(help_text="With the site's offset from UTC on that day.")

    class Meta:
        model = Assessment
        fields = [
            *("id", "event_oid", "battery_oid", "battery_version", "version", "status", "due_on"),
            *("due_time", "due_at", "consent", "consent_version", "completed_on", "replaces", "date_warning"),
        ]

    def get_due_at(self, assessment: Assessment) -> str | None:
        return assessment.due_at.isoformat() if assessment.due_at else None


class AdverseEventSerializer(serializers.ModelSerializer):
    """`start` and `end` may be partial, as in 2024-03. Null is unknown, which is not the same as false."""

    class Meta:
        model = AdverseEvent
        fields = ["id", *EVENT_FIELDS]


class ScreeningValueSerializer(serializers.ModelSerializer):
    class Meta:
        model = ScreeningValue
        fields = ["id", "name", "value", "number", "unit", "measured_on", "created_at"]
        read_only_fields = ["number"]


class ParticipantValuesSerializer(serializers.Serializer):
    enrolled_on = serializers.DateField(required=False)
    anchor_date = serializers.DateField(required=False, allow_null=True, help_text="Day 0.")
    age = serializers.FloatField(required=False, allow_null=True)
    sex = serializers.ChoiceField(participants.SEXES, required=False, allow_blank=True)
    arm = build_optional_text_field(200, help_text="Refused while the study is blinded.")


class EnrolSerializer(ParticipantValuesSerializer):
    participant_id = serializers.CharField(source="identifier", max_length=100)
    site = serializers.CharField(max_length=40, help_text="The site's code.")
    reason = build_optional_text_field(2000, help_text="Needed to start someone not decided to be eligible.")
    version = build_version_field()


class ParticipantChangeSerializer(ParticipantValuesSerializer):
    query_response = build_query_response_field()
    reason = build_optional_text_field(
        2000, help_text="Needed to change a value, but not to fill in a blank."
    )


class EndingSerializer(serializers.Serializer):
    status = serializers.ChoiceField(
        [str(status) for status in participants.END_STATUSES], default="withdrawn"
    )
    end_date = serializers.DateField(required=False, help_text="By default, today at the site.")
    reason = build_optional_text_field(200)
    died = serializers.BooleanField(required=False)
    query_response = build_query_response_field()


class ReinstateSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000)


class MilestoneSerializer(serializers.Serializer):
    date = serializers.DateField()
    kind = serializers.ChoiceField(["enrolled", "consent", "started", "off_treatment", "moved", "ended"])
    text = serializers.CharField()


class TimelineSerializer(serializers.Serializer):
    today = serializers.DateField(help_text="On the site's calendar.")
    visits = TimelineVisitSerializer(many=True)
    history = MilestoneSerializer(many=True)


class NewConsentSerializer(serializers.Serializer):
    query_response = build_query_response_field()
    signed_on = serializers.DateField()
    consent_oid = build_optional_text_field(200, help_text="By default, the first that is owed.")
    options = serializers.DictField(
        child=serializers.BooleanField(), required=False, help_text="An answer for each optional part's code."
    )
    version = build_version_field("The design whose consent was signed. By default, the site's on that day.")
    reason = build_optional_text_field(
        2000, help_text="Needed if that version had been replaced at the site."
    )


class ConsentCorrectionSerializer(serializers.Serializer):
    query_response = build_query_response_field()
    signed_on = serializers.DateField(allow_null=True, help_text="Null strikes out one recorded in error.")
    reason = serializers.CharField(max_length=2000)


class NewVisitSerializer(serializers.Serializer):
    query_response = build_query_response_field()
    date = serializers.DateField(source="visit_date")
    event_oid = build_optional_text_field(200)
    name = build_optional_text_field(200, help_text="For a visit that the design does not have.")
    reason = build_optional_text_field(2000, help_text="Needed to start someone not decided to be eligible.")
    version = build_version_field()


class VisitCorrectionSerializer(serializers.Serializer):
    query_response = build_query_response_field()
    date = serializers.DateField(source="visit_date", required=False)
    event_oid = build_optional_text_field(200, help_text="Blank makes it an unscheduled visit.")
    reason = serializers.CharField(max_length=2000)


class BookingSerializer(serializers.Serializer):
    due_time = serializers.TimeField(allow_null=True, help_text="On the site's wall clock.")


class CompletionSerializer(serializers.Serializer):
    completed_on = serializers.DateField(required=False, help_text="By default, its visit's date, or today.")


class AssessmentCorrectionSerializer(serializers.Serializer):
    completed_on = serializers.DateField()
    reason = serializers.CharField(max_length=2000)


class AdverseEventChangeSerializer(AdverseEventSerializer):
    reason = build_optional_text_field(
        2000, help_text="Needed to change a value, but not to fill in a blank."
    )

    class Meta(AdverseEventSerializer.Meta):
        fields = [*AdverseEventSerializer.Meta.fields, "reason"]


class TargetVersionSerializer(serializers.Serializer):
    version = build_version_field("The version's number. By default, the newest published one.")


class NewActivationSerializer(TargetVersionSerializer):
    site = serializers.CharField(max_length=40, help_text="The site's code.")
    approved_on = serializers.DateField(required=False, allow_null=True)
    reference = build_optional_text_field(200)
    hazard_reason = build_optional_text_field(
        2000, help_text="The immediate hazard that lets it go ahead of approval and consent."
    )


class ActivationSerializer(serializers.ModelSerializer):
    site = serializers.CharField(source="site.code")
    version = serializers.IntegerField(source="version.number")

    class Meta:
        model = SiteActivation
        fields = ["id", "site", "version", "live_on", "approved_on", "reference", "hazard_reason"]


class SiteRolloutSerializer(serializers.Serializer):
    site = serializers.CharField(source="site.code")
    version = serializers.IntegerField(source="version.number", default=None, help_text="Live at the site.")
    active = serializers.IntegerField(help_text="Participants in screening or on study.")
    by_version = serializers.DictField(child=serializers.IntegerField())
    awaiting_consent = serializers.IntegerField()
    awaiting_cutover = serializers.IntegerField()


class CutoverSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="version.number")
    actor = build_username_field("actor")
    expected = serializers.SerializerMethodField(help_text="The dry run's counts of participants.")
    totals = serializers.SerializerMethodField(help_text="The real run's, so far.")
    expected_by_site = serializers.JSONField(source="expected")
    totals_by_site = serializers.JSONField(source="totals")

    class Meta:
        model = Cutover
        fields = [
            *("id", "version", "status", "actor", "created_at", "started_at", "completed_at", "done"),
            *("total", "expected", "totals", "expected_by_site", "totals_by_site", "error_message"),
        ]

    def get_expected(self, cutover: Cutover) -> dict[str, int]:
        return sum_site_totals(cutover.expected)

    def get_totals(self, cutover: Cutover) -> dict[str, int]:
        return sum_site_totals(cutover.totals)


class MoveSerializer(serializers.ModelSerializer):
    participant_id = serializers.CharField(source="participant.identifier")
    site = serializers.CharField(source="participant.site.code")

    class Meta:
        model = Move
        fields = ["participant_id", "site", "reviewed", "outcome"]


class TodoSerializer(serializers.ModelSerializer):
    participant_id = serializers.CharField(source="participant.identifier")
    participant_key = serializers.UUIDField(source="participant.pk")
    site = serializers.CharField(source="participant.site.code")

    class Meta:
        model = Todo
        fields = [
            "id",
            "participant_id",
            "participant_key",
            "site",
            "kind",
            "text",
            "due_on",
            "done_at",
            "is_replaced",
        ]


class DataImportSerializer(serializers.ModelSerializer):
    actor = build_username_field("actor")
    status = serializers.CharField()
    tables = serializers.JSONField(source="report.tables")
    new_sites = serializers.JSONField(source="report.new_sites")
    visit_mapping = serializers.JSONField(source="report.visit_mapping")
    error_count = serializers.IntegerField(source="report.error_count")
    errors_listed = serializers.JSONField(source="report.errors")
    notes = serializers.JSONField(source="report.notes")
    open_changes = serializers.SerializerMethodField(help_text="How many of its changes you have to decide.")

    class Meta:
        model = DataImport
        fields = [
            "id",
            "files",
            "actor",
            "created_at",
            "imported_at",
            "status",
            "progress",
            "error_message",
            "tables",
            "new_sites",
            "visit_mapping",
            "error_count",
            "errors_listed",
            "notes",
            "study_identifier",
            "open_changes",
            "undone_at",
        ]

    def get_open_changes(self, upload: DataImport) -> int:
        return list_open_changes(self.context["view"].access).filter(data_import=upload).count()

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        fields["errors"] = fields.pop("errors_listed")  # a serializer has an `errors` of its own
        return fields


class VisitMapField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> dict[str, str]:
        names = serializers.DictField(child=serializers.CharField(allow_blank=True, max_length=200))
        return names.run_validation(super().to_internal_value(data))


MAPPING_HELP = 'A JSON object: for each visit name in SV, the OID of a visit in the design, or "" for none.'


class ImportFilesSerializer(serializers.Serializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True))
    mapping = VisitMapField(required=False, help_text=MAPPING_HELP)
    date_order = serializers.ChoiceField(["dmy", "mdy"], required=False, help_text="For 03/04/2024.")
    study_identifier = build_optional_text_field(200, help_text="The new STUDYID, only if it has changed.")


class RemapSerializer(serializers.Serializer):
    mapping = VisitMapField(help_text=MAPPING_HELP)


class ImportChangeSerializer(serializers.ModelSerializer):
    participant_id = serializers.CharField(source="identifier")

    class Meta:
        model = ImportChange
        fields = [
            *("id", "data_import", "participant_id", "kind", "action", "state", "row_count", "label"),
            *("differences", "note", "is_serious"),
        ]


class ImportDecisionSerializer(serializers.Serializer):
    changes = serializers.ListField(child=serializers.UUIDField(), source="change_ids", max_length=10_000)
    accept = serializers.BooleanField(help_text="True follows the file, and strikes out a missing row.")
    reason = serializers.CharField(max_length=2000)


class ImportDecisionResultSerializer(serializers.Serializer):
    decided = serializers.IntegerField()


class ImportUndoSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000)
    confirm_less_serious = serializers.BooleanField(required=False)
