from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse

from metricis.core.errors import PermissionDeniedError
from metricis.core.models import UUIDModel
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.studies.roles import PERMISSIONS
from metricis.text.names import normalize_name

MANAGE_PERMISSION = "library.manage_library"


def build_name_key(name: str) -> str:
    """Names that differ only in case, plurals, spelling or punctuation have the same key."""
    return " ".join(normalize_name(name))


def can_read_library(user: User) -> bool:
    """True for the people who manage the library or design a study."""
    return (
        user.has_perm(MANAGE_PERMISSION)
        or user.has_perm("studies.add_study")
        or user.memberships.filter(role__in=PERMISSIONS["manage_study_design"]).exists()
    )


class LibraryFormQuerySet(models.QuerySet["LibraryForm"]):
    def visible_to(self, user: User) -> LibraryFormQuerySet:
        if not can_read_library(user):
            raise PermissionDeniedError("The form library is for the people who design studies.")
        return self.select_related("current__created_by").order_by("key")

    def active(self) -> LibraryFormQuerySet:
        return self.filter(retired=False)


class LibraryForm(UUIDModel):
    """`key` is the form's normalized name. Its content is in `versions`, of which `current` is the newest."""

    key = models.CharField(max_length=1000, unique=True)
    retired = models.BooleanField(default=False)
    current = models.OneToOneField("LibraryFormVersion", models.PROTECT, null=True, related_name="+")

    objects = LibraryFormQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        permissions = [("manage_library", "Can manage the form library")]

    def __str__(self) -> str:
        return self.version.form.name

    def get_absolute_url(self) -> str:
        return reverse("library:library-form", args=[self.pk])

    @property
    def version(self) -> LibraryFormVersion:
        """`current`, which is null only inside the transaction that creates the form."""
        assert self.current is not None
        return self.current


class LibraryFormVersion(UUIDModel):
    """Never changed once saved. `aliases` are the other schedule row names that the form matches."""

    library_form = models.ForeignKey(LibraryForm, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    aliases = models.JSONField(default=list)
    form_state = models.JSONField()
    rule_states = models.JSONField(default=list)
    reason = models.TextField(blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["library_form", "number"], name="library_version_number")
        ]

    def __str__(self) -> str:
        return f"{self.form.name}, version {self.number}"

    @cached_property
    def form(self) -> FormDef:
        return FormDef.model_validate(self.form_state)

    @cached_property
    def rules(self) -> list[Rule]:
        return [Rule.model_validate(state) for state in self.rule_states]
