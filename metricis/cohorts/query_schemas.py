"""Pydantic schemas for a question about participants. No Django imports."""

from typing import Literal

from pydantic import Field

from metricis.cohorts.schemas import DOMAINS, KIND_LABELS, CohortDefinition, CohortSchema, Domain, Name

ParticipantGrouping = Literal[
    "site", "sex", "age", "race", "ethnicity", "country", "status", "end_reason", "arm", "visit"
]
Grouping = Literal[ParticipantGrouping, "severity", "causality", "outcome", "body_system", Domain]
Measure = Literal["count", "list", "percentage", "mean_age", "median_age", "min_age", "max_age", "sd_age"]
GROUPING_LABELS = {
    **{name: KIND_LABELS[name] for name in ("site", "sex", "race", "ethnicity", "country", "status", "arm")},
    "age": "Age group",
    "end_reason": KIND_LABELS["end_reason"],
    "visit": "Visit attended",
    "severity": "Event severity",
    "causality": "Event causality",
    "outcome": "Event outcome",
    "body_system": "Event body system",
    **DOMAINS,
}
MEASURE_LABELS = {
    "count": "Count",
    "list": "List",
    "percentage": "Percentage",
    "mean_age": "Mean age",
    "median_age": "Median age",
    "min_age": "Minimum age",
    "max_age": "Maximum age",
    "sd_age": "Standard deviation of age",
}


class Interpretation(CohortSchema):
    label: Name
    definition: CohortDefinition


class CohortQuery(CohortSchema):
    """A question about the participants who meet `definition`."""

    definition: CohortDefinition = CohortDefinition()
    measure: Measure = "count"
    group_by: Grouping | None = None
    denominator: CohortDefinition | None = Field(
        default=None, description="For a percentage: whom it is of. Null is everyone."
    )
    interpretations: list[Interpretation] = Field(
        default=[],
        max_length=8,
        description="Every meaning of the question, if it has several. Each is counted.",
    )
    is_ambiguous: bool = Field(
        default=False,
        description="The wording prefers none of the interpretations, so there is one answer only if they "
        "all select the same participants.",
    )

    @property
    def definitions(self) -> list[CohortDefinition]:
        others = [interpretation.definition for interpretation in self.interpretations]
        return [self.definition, *others, *filter(None, [self.denominator])]
