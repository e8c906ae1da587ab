"""Pydantic schemas for concept sets and cohort definitions. No Django imports."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from metricis.design.artifacts.base import replace_unprintable

Domain = Literal["condition", "medication", "adverse_event"]
Trait = Literal[
    "age", "sex", "site", "status", "started", "race", "ethnicity", "country", "arm", "end_reason", "enrolled"
]
Milestone = Literal["died", "visit", "missed_visit", "consent"]
Seriousness = Literal[
    "flagged",
    "death",
    "life_threatening",
    "hospitalisation",
    "disability",
    "congenital_anomaly",
    "medically_important",
    "cancer",
    "overdose",
]
Level = Literal[
    "body_system", "group_term", "high_term", "drug_class", "coded_term", "lowest_term", "verbatim"
]

MEDDRA: tuple[Level, ...] = ("body_system", "group_term", "high_term", "coded_term", "lowest_term")
HIERARCHY: dict[str, tuple[Level, ...]] = {
    "condition": MEDDRA,
    "medication": ("drug_class", "coded_term"),
    "adverse_event": MEDDRA,
}
"""Each domain's coded levels, from the broadest down."""
DOMAINS = {"condition": "Medical history", "medication": "Medication", "adverse_event": "Adverse event"}
LEVELS = {
    "body_system": "body system",
    "group_term": "group term",
    "high_term": "high-level term",
    "drug_class": "drug class",
    "coded_term": "coded term",
    "lowest_term": "lowest-level term",
    "verbatim": "verbatim text",
}
SEXES = {"F": "female", "M": "male", "U": "unknown", "INTERSEX": "intersex"}
BOUNDS = {"at_least": "{:g} or more", "over": "over {:g}", "under": "under {:g}", "at_most": "{:g} or less"}
KIND_LABELS = {
    "age": "Age",
    "sex": "Sex",
    "site": "Site",
    "status": "Status",
    "end_reason": "Reason for leaving",
    "race": "Race",
    "ethnicity": "Ethnicity",
    "country": "Country",
    "arm": "Arm",
    "visit": "Attended the visit",
    "missed_visit": "Missed the visit while on study",
    "consent": "Has a dated consent",
    "enrolled": "Enrolled (passed screening)",
    "started": "Started the study (has a day 0)",
    "died": "Died",
}
KINDS_WITHOUT_VALUES = ("started", "enrolled", "died", "consent")
SERIOUSNESS_LABELS = {
    "flagged": "flagged as serious",
    "death": "fatal",
    "life_threatening": "life-threatening",
    "hospitalisation": "with hospitalisation",
    "disability": "disabling",
    "congenital_anomaly": "congenital anomaly",
    "medically_important": "medically important",
    "cancer": "involves cancer",
    "overdose": "with an overdose",
}
ONSET_LABELS = {"treatment_emergent": "treatment-emergent", "pre_treatment": "began before day 0"}
RECORD_COLUMNS = {
    "values": "severity",
    "causality": "causality",
    "outcome": "outcome",
    "action_taken": "action_taken",
}
"""The rule fields that list accepted texts of a clinical row, and the column that each is compared with."""
RECORD_FIELDS = {
    "medication": {"concept_set_id", "concepts"},
    "condition": {"concept_set_id", "concepts", "values"},
    "adverse_event": {
        *("concept_set_id", "concepts", *RECORD_COLUMNS, "serious", "non_serious", "seriousness"),
        *("grades", "onset", "from_day", "to_day", "min_records"),
    },
}


def _normalize_line(text: str) -> str:
    if not (line := " ".join(replace_unprintable(text).split())):
        raise ValueError("must not be blank")
    return line


Name = Annotated[str, StringConstraints(max_length=200), AfterValidator(_normalize_line)]
Text = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_normalize_line)]
Years = Annotated[float, Field(ge=0, le=130)]
StudyDay = Annotated[int, Field(ge=-40_000, le=40_000)]


def format_term(term: str) -> str:
    return term.capitalize() if term.isupper() else term


class CohortSchema(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class ConceptSetTerm(CohortSchema):
    term: Text
    level: Level = "coded_term"
    descendants: bool = Field(default=True, description="Also the rows coded to terms below this one.")
    excluded: bool = Field(default=False, description="Takes these rows out of the set.")


def _find_level_error(domain: str, concepts: list[ConceptSetTerm]) -> str:
    levels = (*HIERARCHY[domain], "verbatim")
    invalid = [concept.level for concept in concepts if concept.level not in levels]
    return f"A {domain} has no {invalid[0]}. Choose from: {', '.join(levels)}." if invalid else ""


class ConceptSetSpec(CohortSchema):
    name: Name
    domain: Domain
    concepts: list[ConceptSetTerm] = Field(default=[], max_length=200)

    @model_validator(mode="after")
    def _validate_levels(self) -> Self:
        if error := _find_level_error(self.domain, self.concepts):
            raise ValueError(error)
        return self


class CohortRule(CohortSchema):
    """One test of a participant. One row of a domain must meet every field that is given."""

    kind: Domain | Trait | Milestone
    concept_set_id: UUID | None = None
    concepts: list[ConceptSetTerm] = Field(
        default=[], max_length=200, description="In place of a concept set. With neither, any term."
    )
    serious: bool = Field(default=False, description="Flagged as serious, or meets a seriousness criterion.")
    non_serious: bool = Field(default=False, description="Neither flagged nor meeting a criterion.")
    seriousness: list[Seriousness] = Field(default=[], max_length=9, description="Any of these.")
    causality: list[Name] = Field(default=[], max_length=50, description="Any of these.")
    outcome: list[Name] = Field(default=[], max_length=50, description="Any of these.")
    action_taken: list[Name] = Field(default=[], max_length=50, description="Any of these.")
    grades: list[Annotated[int, Field(ge=1, le=5)]] = Field(default=[], max_length=5)
    onset: Literal["treatment_emergent", "pre_treatment"] | None = None
    from_day: StudyDay | None = Field(default=None, description="Earliest onset. The first dose is Day 1.")
    to_day: StudyDay | None = Field(default=None, description="Latest onset. The first dose is Day 1.")
    min_records: int = Field(default=1, ge=1, le=1000, description="How many rows must meet the rule.")
    values: list[Name] = Field(
        default=[], max_length=500, description="Any of these. For a condition or an event, its severities."
    )
    at_least: Years | None = None
    over: Years | None = None
    under: Years | None = None
    at_most: Years | None = None

    @property
    def bounds(self) -> dict[str, float]:
        return {name: value for name in BOUNDS if (value := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _validate_fields_for_kind(self) -> Self:
        allowed = {
            **RECORD_FIELDS,
            "age": set(BOUNDS),
            **{kind: set[str]() for kind in KINDS_WITHOUT_VALUES},
        }.get(self.kind, {"values"})
        provided_fields = set(self.to_json()) - {"kind"}
        if extra := provided_fields - allowed:
            raise ValueError(f"A rule on {self.kind} takes no {min(extra)}.")
        if allowed and not provided_fields and self.kind not in DOMAINS:
            raise ValueError(f"A rule on {self.kind} needs {' or '.join(sorted(allowed))}.")
        if self.concepts and self.concept_set_id:
            raise ValueError("A rule takes concept_set_id or concepts, not both.")
        if self.concepts and (error := _find_level_error(self.kind, self.concepts)):
            raise ValueError(error)
        if self.non_serious and self.serious:
            raise ValueError("No event is both serious and non-serious.")
        if self.from_day is not None and self.to_day is not None and self.from_day > self.to_day:
            raise ValueError("from_day must not be after to_day.")
        bound_values = list(self.bounds.values())
        if self.bounds and not any(
            map(self.matches_age, [*bound_values, sum(bound_values) / len(bound_values), -1, 131])
        ):
            raise ValueError("No age is within these limits.")
        return self

    def matches_age(self, age: float) -> bool:
        return (
            (self.at_least is None or age >= self.at_least)
            and (self.over is None or age > self.over)
            and (self.under is None or age < self.under)
            and (self.at_most is None or age <= self.at_most)
        )

    @property
    def inline_spec(self) -> ConceptSetSpec | None:
        """The rule's own `concepts` as a concept set."""
        if not self.concepts:
            return None
        return ConceptSetSpec.model_validate(
            {"name": "Terms", "domain": self.kind, "concepts": self.concepts}
        )

    def _format_concepts(self) -> str:
        names = {False: list[str](), True: list[str]()}
        for concept in self.concepts:
            is_group = concept.level not in ("coded_term", "verbatim")
            names[concept.excluded].append(
                format_term(concept.term) + f" [{LEVELS[concept.level]}]" * is_group
            )
        included, excluded = (" or ".join(dict.fromkeys(group)) for group in names.values())
        return f"{included} except {excluded}" if excluded else included

    def _list_qualifiers(self) -> list[str]:
        qualifiers = [
            "serious" * self.serious,
            "non-serious" * self.non_serious,
            " or ".join(SERIOUSNESS_LABELS[name] for name in self.seriousness),
            " or ".join(self.values).lower(),
            *(
                f"{name.replace('_', ' ')} {' or '.join(map(str, values)).lower()}"
                for name in ("grades", "causality", "outcome", "action_taken")
                if (values := getattr(self, name))
            ),
            ONSET_LABELS.get(self.onset or "", ""),
            f"onset from Day {self.from_day}" * (self.from_day is not None),
            f"onset up to Day {self.to_day}" * (self.to_day is not None),
            f"at least {self.min_records} records" * (self.min_records > 1),
        ]
        return [qualifier for qualifier in qualifiers if qualifier]

    def format_label(self, set_names: Mapping[UUID, str]) -> str:
        if self.kind in DOMAINS:
            name = set_names[self.concept_set_id] if self.concept_set_id else self._format_concepts() or "any"
            qualifiers = ", ".join(self._list_qualifiers())
            return f"{DOMAINS[self.kind]}: {name}" + f" ({qualifiers})" * bool(qualifiers)
        if self.kind == "age":
            return "Age " + " and ".join(BOUNDS[name].format(value) for name, value in self.bounds.items())
        if self.kind in KINDS_WITHOUT_VALUES:
            return KIND_LABELS[self.kind]
        formatters = {
            "sex": lambda v: SEXES.get(v.upper(), v),
            "status": lambda v: v.replace("_", " "),
            "end_reason": format_term,
        }
        return f"{KIND_LABELS[self.kind]}: {' or '.join(map(formatters.get(self.kind, str), self.values))}"


class CohortCriterion(CohortSchema):
    """Met when any of its rules is. A single rule may stand in its place."""

    any_of: list[CohortRule] = Field(min_length=1, max_length=20)

    @model_validator(mode="before")
    @classmethod
    def _wrap_single_rule(cls, value: Any) -> Any:
        return {"any_of": [value]} if isinstance(value, dict) and "kind" in value else value

    def format_label(self, set_names: Mapping[UUID, str]) -> str:
        return ", or ".join(rule.format_label(set_names) for rule in self.any_of)


class CohortDefinition(CohortSchema):
    entry: CohortCriterion | None = Field(default=None, description="Who is considered. Null is everyone.")
    inclusion: list[CohortCriterion] = Field(default=[], max_length=30, description="All must be met.")
    exclusion: list[CohortCriterion] = Field(default=[], max_length=30, description="None may be met.")

    def iter_criteria(self) -> Iterator[tuple[str, CohortCriterion]]:
        """Each criterion and its role, in the order of the attrition table."""
        if self.entry:
            yield "entry", self.entry
        yield from (("inclusion", criterion) for criterion in self.inclusion)
        yield from (("exclusion", criterion) for criterion in self.exclusion)

    @property
    def rules(self) -> list[CohortRule]:
        return [rule for _, criterion in self.iter_criteria() for rule in criterion.any_of]

    @property
    def concept_set_ids(self) -> set[UUID]:
        return {rule.concept_set_id for rule in self.rules if rule.concept_set_id}

    @property
    def uses_arms(self) -> bool:
        return any(rule.kind == "arm" for rule in self.rules)

    def format_lines(self, set_names: Mapping[UUID, str]) -> list[str]:
        prefixes = {"entry": "Start from", "inclusion": "Include", "exclusion": "Exclude"}
        return [
            f"{prefixes[role]} · {criterion.format_label(set_names)}"
            for role, criterion in self.iter_criteria()
        ] or ["Everyone"]


class CohortSpec(CohortDefinition):
    name: Name

    @property
    def definition(self) -> CohortDefinition:
        return CohortDefinition(entry=self.entry, inclusion=self.inclusion, exclusion=self.exclusion)
