from typing import Self
from urllib.parse import urlencode

from django.conf import settings
from django.db import models
from django.urls import reverse

from changesets.models import ChangeSet
from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study

MAX_COMMENT_LENGTH = 5000


class TargetType(models.TextChoices):
    ITEM = "item"
    FORM = "form"
    VERSION = "version"


class CommentThreadQuerySet(models.QuerySet["CommentThread"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """The study's threads with their comments. Raises `PermissionDeniedError` for other roles."""
        access.require("see_changesets")
        comments = models.Prefetch("comments", Comment.objects.select_related("author"))
        return self.filter(study=access.study).select_related("resolved_by").prefetch_related(comments)


class CommentThread(UUIDModel):
    """A discussion of one target. It outlives the target: an item can be withdrawn, and a form removed."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="comment_threads")
    target_type = models.CharField(max_length=10, choices=TargetType)
    target_id = models.CharField(max_length=200, help_text="An item's id, a form's OID or a version's id.")
    target_name = models.TextField()
    changeset = models.ForeignKey(ChangeSet, models.PROTECT, null=True, related_name="+")
    resolved_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    resolved_at = models.DateTimeField(null=True)

    objects = CommentThreadQuerySet.as_manager()

    class Meta:
        ordering = ["created_at"]
        indexes = [models.Index(fields=["study", "target_id"], name="threads_by_target")]

    def __str__(self) -> str:
        return self.target_name

    def get_absolute_url(self) -> str:
        return reverse("comments:thread", args=[self.study_id, self.pk])

    @property
    def target_url(self) -> str:
        if self.target_type == TargetType.ITEM:
            page = reverse("changesets:changeset", args=[self.study_id, self.changeset_id])
            return f"{page}?item={self.target_id}"
        if self.target_type == TargetType.VERSION:
            return reverse("design_editor:version", args=[self.study_id, self.target_id])
        page = reverse("design_editor:design-form", args=[self.study_id])
        return f"{page}?{urlencode({'oid': self.target_id})}"


class Comment(UUIDModel):
    """Never edited or deleted."""

    thread = models.ForeignKey(CommentThread, models.PROTECT, related_name="comments")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.text[:200]
