"""Schemas of the oversight settings.

The safety officer edits the safety section, and the data manager the conduct section.
"""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from metricis.design.artifacts.base import replace_unprintable

Causality = Literal["none", "remote", "unlikely", "possible", "probable", "definite", "missing"]
StoppingRuleEventKind = Literal["term", "serious", "death", "grade_3"]
SettingText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=200), AfterValidator(replace_unprintable)
]
NonEmptySettingText = Annotated[SettingText, Field(min_length=1)]

EVENT_KIND_LABELS = {
    "term": "One term or body system",
    "serious": "Any serious event",
    "death": "Death",
    "grade_3": "Any event of Grade 3 or more",
}


class BaseOversightSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class StoppingRule(BaseOversightSettings):
    """Met in an arm when P(true rate > `rate`) reaches `probability`, under a uniform prior."""

    counts: StoppingRuleEventKind = "term"
    term: SettingText = ""
    rate: float = Field(gt=0, lt=1)
    probability: float = Field(ge=0.5, lt=1)
    min_participants: int = Field(default=3, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _validate_term(self) -> Self:
        if (self.counts == "term") != bool(self.term):
            raise ValueError("Name a term when the rule counts one term, and only then")
        return self

    @property
    def subject(self) -> str:
        return self.term or EVENT_KIND_LABELS[self.counts]


class SafetySettings(BaseOversightSettings):
    expected_reactions: list[NonEmptySettingText] = Field(default=[], max_length=2000)
    suspected_causality: list[Causality] = ["possible", "probable", "definite", "missing"]
    unrelated_wordings: list[NonEmptySettingText] = Field(default=[], max_length=50)
    control_arm: SettingText = ""
    group_by: Literal["assigned", "actual"] = "assigned"
    false_discovery_rate: float = Field(default=0.05, gt=0, le=0.5)
    stopping_rules: list[StoppingRule] = Field(default=[], max_length=20)

    @model_validator(mode="after")
    def _validate_suspected_causality(self) -> Self:
        if not {"probable", "definite"} <= set(self.suspected_causality):
            raise ValueError("Probable and definite causality always count as suspected")
        return self


class ConductSettings(BaseOversightSettings):
    send_participant_data: bool = False
    agreement_threshold: float | None = Field(default=None, gt=0, le=1)
    enrolment_target: int | None = Field(default=None, ge=1, le=10_000_000)
    enrolment_start: date | None = None
    enrolment_end: date | None = None
    enrolment_tolerance: float = Field(default=0.2, ge=0, lt=1)
    max_dropout: float = Field(default=0.2, gt=0, le=1)
    max_missed_visits: float = Field(default=0.1, gt=0, le=1)
    max_out_of_window: float = Field(default=0.2, gt=0, le=1)

    @model_validator(mode="after")
    def _validate_enrolment_plan(self) -> Self:
        plan = (self.enrolment_target, self.enrolment_start, self.enrolment_end)
        if any(plan) and not all(plan):
            raise ValueError("An enrolment plan needs a target, a first day and a last day")
        if self.enrolment_start and self.enrolment_end and self.enrolment_end <= self.enrolment_start:
            raise ValueError("Enrolment must end after it starts")
        return self
