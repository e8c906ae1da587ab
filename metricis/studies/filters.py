"""Filters for the audit trail's page, endpoint and exports."""

from datetime import UTC, date, datetime, time
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils.module_loading import import_string
from django_filters import CharFilter, ChoiceFilter, DateFilter, FilterSet

from metricis.audit.actions import get_action_labels
from metricis.audit.models import AuditEntry, ObjectLabel
from metricis.studies.access import StudyAccess
from metricis.studies.audit_visibility import AuditVisibility

Entries = QuerySet[AuditEntry]


def _list_action_choices() -> list[tuple[str, str]]:
    return sorted(get_action_labels().items(), key=lambda action: action[1])


class AuditEntryFilterSet(FilterSet):
    actor = CharFilter("actor_name", label="Person", widget=forms.TextInput({"list": "people"}))
    action = ChoiceFilter(label="Action", choices=_list_action_choices, empty_label="Any action")
    object = CharFilter(
        label="Object",
        method="filter_object",
        max_length=300,
        widget=forms.TextInput({"placeholder": "Name, OID or id"}),
    )
    since = DateFilter(label="From", method="filter_since", widget=forms.DateInput({"type": "date"}))
    until = DateFilter(label="To", method="filter_until", widget=forms.DateInput({"type": "date"}))

    def __init__(self, access: StudyAccess, query: Any) -> None:
        super().__init__(query, AuditEntry.objects.filter(chain=str(access.study.pk)))
        self.access = access

    def filter_since(self, rows: Entries, name: str, day: date) -> Entries:
        return rows.filter(timestamp__gte=datetime.combine(day, time.min, UTC))

    def filter_until(self, rows: Entries, name: str, day: date) -> Entries:
        return rows.filter(timestamp__lte=datetime.combine(day, time.max, UTC))

    def filter_object(self, rows: Entries, name: str, value: str) -> Entries:
        """Matches objects by id, or by any part of a label or OID. No other value of an entry is searched."""
        object_ids = import_string(settings.AUDIT_OBJECT_RESOLVER)(self.access.study, value)
        try:
            return rows.filter(object_pk__in={str(UUID(value)), *object_ids})
        except ValueError:
            pass
        labels = ObjectLabel.objects.filter(chain=str(self.access.study.pk))
        labelled_ids = labels.filter(Q(text__contains=value.casefold()) | Q(object_pk__in=object_ids))
        # A subquery of its own, so that the database starts from the index on `object_pk`.
        matching = AuditEntry.objects.filter(object_pk__in=labelled_ids.values("object_pk")).values("pk")
        return rows.filter(AuditVisibility(self.access).build_label_condition(), pk__in=matching)
