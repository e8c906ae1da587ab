from decimal import Decimal

from auditlog.registry import auditlog
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from metricis.design.artifacts.batteries import BatteryModule
from metricis.design.artifacts.forms import FormField
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.specification import LANGUAGE_CODE, MAX_AGE

CODE_VALIDATOR = RegexValidator(
    r"^[A-Z][A-Z0-9_]*\Z", "Use capital letters, digits and underscores, a letter first."
)
DURATION_VALIDATORS = [MinValueValidator(Decimal("0.1"))]
AGE_VALIDATORS = [MaxValueValidator(MAX_AGE)]


def split_comma_list(text: str) -> list[str]:
    return list(dict.fromkeys(" ".join(part.split()) for part in text.split(",") if part.strip()))


class Module(models.Model):
    """A cognitive task. Batteries copy it, so an edit here changes no design."""

    class Practice(models.TextChoices):
        LOW = "low"
        MODERATE = "moderate"
        HIGH = "high"
        UNKNOWN = "unknown"

    code = models.CharField(max_length=16, unique=True, validators=[CODE_VALIDATOR])
    name = models.CharField(max_length=200, unique=True)
    aliases = models.CharField(
        "other names", max_length=1000, blank=True, help_text="What protocols call it, with commas between."
    )
    domains = models.CharField(max_length=300, help_text="With commas between, the main one first.")
    minutes = models.DecimalField(
        max_digits=4, decimal_places=1, validators=DURATION_VALIDATORS, help_text="An estimate, for planning."
    )
    minimum_age = models.PositiveSmallIntegerField(
        "youngest age", null=True, blank=True, validators=AGE_VALIDATORS
    )
    maximum_age = models.PositiveSmallIntegerField(
        "oldest age", null=True, blank=True, validators=AGE_VALIDATORS
    )
    languages = models.CharField(
        max_length=300, blank=True, help_text="Codes such as “en, fr”. Empty if it suits any language."
    )
    practice_effect = models.CharField(max_length=10, choices=Practice, default=Practice.UNKNOWN)
    alternate_forms = models.PositiveSmallIntegerField(default=0, help_text="Besides the first form.")
    needs_licence = models.BooleanField("needs a licence", default=False)
    follows = models.OneToOneField(
        "self", models.PROTECT, null=True, blank=True, related_name="+", verbose_name="delayed part of"
    )
    delay_minutes = models.DecimalField(
        max_digits=4, decimal_places=1, null=True, blank=True, validators=DURATION_VALIDATORS
    )
    position = models.PositiveSmallIntegerField(
        default=50, help_text="Lower numbers come earlier in a battery."
    )
    available = models.BooleanField(default=True, help_text="Untick to keep it out of new batteries.")

    class Meta:
        ordering = ["position", "code"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        first = self.follows
        is_followed = self.pk and Module.objects.filter(follows=self).exists()
        checks = [
            ("domains", "Name at least one domain.", self.domains and not split_comma_list(self.domains)),
            (
                "maximum_age",
                "This is below the youngest age.",
                self.maximum_age is not None and self.maximum_age < (self.minimum_age or 0),
            ),
            (
                "languages",
                "Use codes such as en or fr-CA.",
                not all(
                    LANGUAGE_CODE.fullmatch(code) for code in split_comma_list(self.languages.casefold())
                ),
            ),
            (
                "delay_minutes",
                "A delayed part needs a delay, and only a delayed part can have one.",
                bool(first) != bool(self.delay_minutes),
            ),
            (
                "follows",
                "A module cannot be both a first part and a delayed part.",
                first and (first == self or first.follows_id or is_followed),
            ),
        ]
        if errors := {field: message for field, message, is_wrong in checks if is_wrong}:
            raise ValidationError(errors)

    def as_part(self) -> BatteryModule:
        copied_fields = (
            "code name minutes minimum_age maximum_age practice_effect alternate_forms needs_licence"
        )
        return BatteryModule(
            **{name: getattr(self, name) for name in copied_fields.split()},
            domains=split_comma_list(self.domains.casefold()),
            languages=split_comma_list(self.languages.casefold()),
            follows=self.follows.code if self.follows else "",
            delay_minutes=float(self.delay_minutes) if self.delay_minutes else None,
            outputs=[output.as_field() for output in self.outputs.all()],
        )


class Output(models.Model):
    """A score that a module gives. It is exported as an ODM ItemDef."""

    class Type(models.TextChoices):
        INTEGER = "integer"
        FLOAT = "float", "Decimal"
        BOOLEAN = "boolean", "Yes or no"
        TEXT = "text"

    module = models.ForeignKey(Module, models.CASCADE, related_name="outputs")
    name = models.CharField("variable", max_length=32, unique=True, validators=[CODE_VALIDATOR])
    label = models.CharField(max_length=200)
    data_type = models.CharField("type", max_length=10, choices=Type, default=Type.INTEGER)
    unit = models.CharField(max_length=40, blank=True)
    minimum = models.FloatField(null=True, blank=True)
    maximum = models.FloatField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        bounds = [end for end in (self.minimum, self.maximum) if end is not None]
        if bounds != sorted(bounds):
            raise ValidationError({"maximum": "This is below the minimum."})
        if bounds and self.data_type not in (self.Type.INTEGER, self.Type.FLOAT):
            raise ValidationError({"data_type": "Only a number can have a range."})

    def as_field(self) -> FormField:
        copied_fields = ("name", "label", "data_type", "unit", "minimum", "maximum")
        return FormField(**{name: getattr(self, name) for name in copied_fields})


auditlog.register(Module)
auditlog.register(Output)


def load_catalogue() -> ModuleCatalogue:
    rows = Module.objects.filter(available=True).exclude(follows__available=False)
    rows = rows.select_related("follows").prefetch_related("outputs")
    aliases = [(row.code, alias) for row in rows for alias in split_comma_list(row.aliases)]
    return ModuleCatalogue([row.as_part() for row in rows], aliases)
