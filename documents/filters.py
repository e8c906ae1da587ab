"""The filter of the document list, for its page and its endpoint."""

from django_filters import FilterSet

from metricis.core.filters import FlagFilter


class DocumentFilterSet(FilterSet):
    archived = FlagFilter("archived_at", "isnull", exclude=True, label="List the archived documents instead.")
