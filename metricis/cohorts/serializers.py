"""Serializers for concept sets and cohorts."""

from typing import Any

from django.urls import reverse
from rest_framework import serializers

from metricis.cohorts import services
from metricis.cohorts.engine import format_cautions
from metricis.cohorts.models import Cohort, ConceptSet, Export, Generation
from metricis.cohorts.schemas import DOMAINS


class TermSearchSerializer(serializers.Serializer):
    domain = serializers.ChoiceField(list(DOMAINS))
    q = serializers.CharField(max_length=200, default="", allow_blank=True)


class TermSerializer(serializers.Serializer):
    term = serializers.CharField()
    level = serializers.CharField()
    rows = serializers.IntegerField()


class ConceptSetSerializer(serializers.ModelSerializer):
    class Meta:
        model = ConceptSet
        fields = ["id", "name", "domain", "concepts", "created_at"]


class GenerationSerializer(serializers.ModelSerializer):
    cautions = serializers.SerializerMethodField()

    class Meta:
        model = Generation
        fields = ["id", "count", "total", "attrition", "cautions", "created_at"]

    def get_cautions(self, generation: Generation) -> list[str]:
        return format_cautions(generation.attrition)


class CohortSerializer(serializers.ModelSerializer):
    entry = serializers.JSONField(source="criteria.entry", default=None)
    inclusion = serializers.JSONField(source="criteria.inclusion", default=list)
    exclusion = serializers.JSONField(source="criteria.exclusion", default=list)
    generation = GenerationSerializer(allow_null=True, source="current")

    class Meta:
        model = Cohort
        fields = ["id", "name", "entry", "inclusion", "exclusion", "generation", "created_at"]

    def to_representation(self, cohort: Cohort) -> dict[str, Any]:
        hidden = not services.get_visible_generation(self.context["view"].access, cohort)
        return super().to_representation(cohort) | ({"generation": None} if hidden else {})


class CohortDetailSerializer(CohortSerializer):
    outdated = serializers.SerializerMethodField(help_text="Why to generate it again; empty if no need.")

    class Meta(CohortSerializer.Meta):
        fields = [*CohortSerializer.Meta.fields, "outdated"]

    def get_outdated(self, cohort: Cohort) -> str:
        return services.get_outdated_reason(cohort)


class CohortCloneSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200, default="")


class CohortExportSerializer(serializers.ModelSerializer):
    url = serializers.SerializerMethodField()

    class Meta:
        model = Export
        fields = ["id", "filename", "sha256", "url", "created_at"]

    def get_url(self, export: Export) -> str:
        return reverse("cohorts:api-cohort-file", args=[export.generation.cohort.study_id, export.pk])
