from django_filters import BooleanFilter, FilterSet

from changesets.comments.models import CommentThread


class CommentThreadFilterSet(FilterSet):
    open = BooleanFilter("resolved_at", "isnull")

    class Meta:
        model = CommentThread
        fields = ["target_type", "target_id"]
