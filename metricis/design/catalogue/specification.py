"""The requirements and constraints from which a battery is selected."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from metricis.design.artifacts.base import Line, Oid
from metricis.design.artifacts.batteries import BatteryModule
from metricis.text.normalization import fold_case

MAX_DURATION_MINUTES = 1440
MAX_AGE = 120
LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})?")


def _normalize_words(words: list[str]) -> list[str]:
    return list(dict.fromkeys(fold_case(word) for word in words if word.strip()))


def _normalize_codes(words: list[str]) -> list[str]:
    return list(dict.fromkeys(word.strip().upper() for word in words if word.strip()))


Words = Annotated[list[Line], Field(max_length=30), AfterValidator(_normalize_words)]
Codes = Annotated[list[Line], Field(max_length=200), AfterValidator(_normalize_codes)]
Age = Annotated[int, Field(ge=0, le=MAX_AGE)]


class BatterySpecification(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Line = ""
    battery_oid: Oid | None = Field(default=None, description="The battery to make a new version of.")
    domains: Words = []
    max_minutes: Annotated[float, Field(gt=0, le=MAX_DURATION_MINUTES)] | None = None
    minimum_age: Age | None = None
    maximum_age: Age | None = None
    languages: Words = []
    include: Codes = Field(default=[], description="The codes of modules that must be in it.")
    exclude: Codes = []
    allow_licensed: bool = Field(
        default=False, description="A licensed module in `include` is always allowed."
    )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.maximum_age is not None and self.maximum_age < (self.minimum_age or 0):
            raise ValueError("the youngest age is above the oldest")
        if both := set(self.include) & set(self.exclude):
            raise ValueError(f"{min(both)} is both included and left out")
        if invalid_codes := [code for code in self.languages if not LANGUAGE_CODE.fullmatch(code)]:
            raise ValueError(f"“{invalid_codes[0]}” is not a language code such as en or fr-CA")
        return self

    def copy_with(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    @property
    def ages(self) -> str:
        return format_age_range(self.minimum_age, self.maximum_age)

    def find_violated_constraints(self, module: BatteryModule) -> set[str]:
        """Returns the names of the constraints, other than `max_minutes`, that exclude `module`."""
        stated = [age for age in (self.minimum_age, self.maximum_age) if age is not None]
        oldest = MAX_AGE if module.maximum_age is None else module.maximum_age
        module_languages = {code.casefold() for code in module.languages}
        violations = {
            "ages": any(not (module.minimum_age or 0) <= age <= oldest for age in stated),
            "languages": bool(module_languages) and not module_languages.issuperset(self.languages),
            "licence": module.needs_licence and not (self.allow_licensed or module.code in self.include),
            "exclude": module.code in self.exclude,
        }
        return {limit for limit, is_violated in violations.items() if is_violated}


def format_age_range(youngest: int | None, oldest: int | None) -> str:
    """ "8 to 17", "18 and over", "up to 17", or an empty string."""
    if oldest is None:
        return "" if youngest is None else f"{youngest} and over"
    return f"up to {oldest}" if youngest is None else f"{youngest} to {oldest}"
