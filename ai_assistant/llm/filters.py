from django_filters.rest_framework import FilterSet, UUIDFilter


class ModelCallFilter(FilterSet):
    run = UUIDFilter()
