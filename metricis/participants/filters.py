"""Filters for participants and to-dos, for their pages and endpoints."""

from django import forms
from django.db.models import Q, QuerySet
from django_filters import CharFilter, ChoiceFilter, FilterSet, NumberFilter, TypedChoiceFilter
from drf_spectacular.utils import extend_schema_field

from metricis.core.filters import FlagFilter
from metricis.participants.models import ACTIVE_STATUSES, ImportChange, Participant, ParticipantStatus
from metricis.participants.version_history import VersionHistory
from metricis.studies.base_views import StudyRequest

Participants = QuerySet[Participant]
STATUS_CHOICES = [("active", "Screening or on study"), *ParticipantStatus.choices]


@extend_schema_field(int)
class IntegerFilter(NumberFilter):
    field_class = forms.IntegerField


class ParticipantFilterSet(FilterSet):
    participant_id = CharFilter("identifier", max_length=100)
    q = CharFilter("identifier", "icontains", max_length=100, help_text="Part of an ID.")
    site = CharFilter("site__code", max_length=40, help_text="A site's code.")
    status = ChoiceFilter(
        label="Status", method="filter_status", choices=STATUS_CHOICES, empty_label="Any status"
    )
    version = IntegerFilter(
        method="filter_version", min_value=0, max_value=10**6, help_text="The number of their version."
    )

    def filter_status(self, rows: Participants, name: str, status: str) -> Participants:
        return rows.filter(status__in=ACTIVE_STATUSES if status == "active" else [status])

    def filter_version(self, rows: Participants, name: str, number: int) -> Participants:
        """A participant enrolled before any version was published is on the study's starting version."""
        if not number:
            return rows
        history = VersionHistory(self.request.study)
        condition = Q(version__in=[version for version in history.versions if version.number == number])
        return rows.filter(
            condition | Q(version=None) if number == history.get_version_number(None) else condition
        )


class ParticipantPageFilterSet(ParticipantFilterSet):
    """Offers the user's sites and the study's versions as choices."""

    participant_id = None
    q = CharFilter(
        "identifier",
        "icontains",
        label="Participant",
        max_length=100,
        widget=forms.SearchInput({"placeholder": "Search by ID"}),
    )
    site = ChoiceFilter("site__code", label="Site", empty_label="All sites")
    version = TypedChoiceFilter(label="Version", method="filter_version", coerce=int, empty_value=None)

    def __init__(self, request: StudyRequest, version_history: VersionHistory) -> None:
        rows = Participant.objects.visible_to(request.access).select_related("site")
        super().__init__(request.GET, rows, request=request)
        versions = [(version.number, str(version)) for version in version_history.versions]
        self.filters["version"].extra["choices"] = [("", "Any version"), *versions]
        self.filters["site"].extra["choices"] = [(s.code, str(s)) for s in request.access.list_sites()]


class TodoFilterSet(FilterSet):
    done = FlagFilter("done_at", "isnull", exclude=True, label="The finished ones, instead of the open.")


class ImportChangeFilterSet(FilterSet):
    action = ChoiceFilter(choices=ImportChange.Action.choices)
    kind = CharFilter(max_length=20, help_text='A table, such as "visits".')
    q = CharFilter("identifier", "icontains", max_length=100, help_text="Part of a participant's ID.")
