"""Serializers for exports."""

from rest_framework import serializers


class LossSerializer(serializers.Serializer):
    what = serializers.CharField()
    count = serializers.IntegerField()
    examples = serializers.ListField(child=serializers.CharField())
    in_extension = serializers.BooleanField(help_text="It is in the file, but only Metricis reads it.")


class DocumentJobSerializer(serializers.Serializer):
    format_name = serializers.CharField()
    status = serializers.CharField(help_text="running, ready or failed.")
    percent_done = serializers.IntegerField()
    error = serializers.CharField()
