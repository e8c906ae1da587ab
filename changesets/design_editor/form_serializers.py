"""Request bodies of the endpoints in form_api.py."""

from rest_framework import serializers

from metricis.library.models import LibraryForm


class FormOperationSerializer(serializers.Serializer):
    form_oid = serializers.CharField(max_length=200)
    reason = serializers.CharField(default="", allow_blank=True, max_length=5000)
    apply = serializers.BooleanField(default=False, help_text="Apply the ChangeSet to the draft at once.")


class FormSplitSerializer(FormOperationSerializer):
    name = serializers.CharField(max_length=300, help_text="Of the new form.")
    variables = serializers.ListField(child=serializers.CharField(), help_text="The fields to move to it.")


class FormMergeSerializer(FormOperationSerializer):
    other_form_oid = serializers.CharField(max_length=200)


class FormFillSerializer(FormOperationSerializer):
    library_form_id = serializers.PrimaryKeyRelatedField(
        queryset=LibraryForm.objects.active(), pk_field=serializers.UUIDField()
    )
