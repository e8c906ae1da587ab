from rest_framework import serializers

from changesets.comments.models import MAX_COMMENT_LENGTH, Comment, CommentThread, TargetType
from metricis.core.api import build_username_field


class CommentSerializer(serializers.ModelSerializer):
    author = build_username_field("author")

    class Meta:
        model = Comment
        fields = ["id", "author", "text", "created_at"]


class CommentThreadSerializer(serializers.ModelSerializer):
    resolved_by = build_username_field("resolved_by")
    comments = CommentSerializer(many=True)

    class Meta:
        model = CommentThread
        fields = ["id", "target_type", "target_id", "target_name", "resolved_by", "resolved_at", "comments"]


class NewCommentSerializer(serializers.Serializer):
    text = serializers.CharField(max_length=MAX_COMMENT_LENGTH)


class NewThreadSerializer(NewCommentSerializer):
    target_type = serializers.ChoiceField(TargetType.choices)
    target_id = serializers.CharField(
        max_length=200, help_text="An item's id, a form's OID or a version's id."
    )


class ThreadStateSerializer(serializers.Serializer):
    resolved = serializers.BooleanField()
