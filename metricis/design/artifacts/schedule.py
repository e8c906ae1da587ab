"""Artifact schemas for the study description, arms, eligibility criteria and visits."""

from typing import Annotated, Literal

from pydantic import Field

from metricis.design.artifacts.base import Artifact, ArtifactPart, Count, Days, Line, Oid, RefersTo, Text


class StudyDrug(ArtifactPart):
    name: Line = Field(title="Drug")
    dose: Line = Field(default="", title="Dose", description='With its unit, such as "10 mg or 25 mg".')
    route: Line = Field(default="", title="Route", description='A CDISC term, such as "ORAL".')
    frequency: Line = Field(default="", title="Frequency")


class StudyInfo(Artifact):
    """A design has at most one. `name` is the protocol's title."""

    artifact_type = "study_info"
    noun = "study description"
    oid_field = "info_oid"
    oid_prefix = "INFO"

    info_oid: Oid = Field(default="INFO.STUDY", title="OID")
    phase: Line = Field(default="", title="Phase")
    countries: list[Line] = Field(default=[], title="Countries")
    estimated_enrollment: Count | None = Field(default=None, title="Estimated enrolment")
    sponsor: Line = Field(default="", title="Sponsor")
    sponsor_type: Literal[
        "not_stated",
        "drug_company",
        "device_company",
        "academic_institution",
        "healthcare_facility",
        "government_institute",
    ] = Field(default="not_stated", title="Sponsor type")
    intervention_model: Literal[
        "not_stated", "parallel", "crossover", "factorial", "sequential", "single_group"
    ] = Field(default="not_stated", title="Intervention model")
    blinding: Literal["not_stated", "open_label", "single_blind", "observer_blind", "double_blind"] = Field(
        default="not_stated", title="Blinding"
    )
    protocol_number: Line = Field(default="", title="Protocol number")
    protocol_version: Line = Field(default="", title="Protocol version")
    minimum_age: Count | None = Field(default=None, title="Youngest age (years)")
    maximum_age: Count | None = Field(default=None, title="Oldest age (years)")
    sex: Literal["not_stated", "both", "female", "male"] = Field(default="not_stated", title="Sex")
    drugs: list[StudyDrug] = Field(default=[], title="Study drugs")


class Arm(Artifact):
    artifact_type = "arm"
    noun = "arm"
    oid_field = "arm_oid"
    oid_prefix = "ARM"

    arm_oid: Oid = Field(title="OID")
    description: Text = Field(default="", title="Description")


class EligibilityCriterion(Artifact):
    artifact_type = "eligibility_criterion"
    noun = "criterion"
    oid_field = "criterion_oid"
    oid_prefix = "IE"

    criterion_oid: Oid = Field(title="OID")
    kind: Literal["inclusion", "exclusion"] = Field(title="Kind")
    number: Line = Field(default="", title="Printed number")
    text: Text = Field(title="Text")


class FormRef(ArtifactPart):
    form_oid: Annotated[Oid, RefersTo("form_def")] = Field(title="Form")
    mandatory: bool = Field(default=True, title="Mandatory")
    condition: Text = Field(default="", title="Condition")
    note: Text = Field(default="", title="Note")
    omitted_fields: list[Line] = Field(
        default=[], title="Fields not collected", description="Variables that this visit leaves out."
    )
    time_points: list[Line] = Field(
        default=[], title="Time points", description="None means every time point of the form."
    )


class StudyEventDef(Artifact):
    """A visit. Days are offsets from day 0; a window of None is unknown, not zero."""

    artifact_type = "study_event_def"
    noun = "visit"
    oid_field = "event_oid"
    oid_prefix = "SE"

    event_oid: Oid = Field(title="OID")
    type: Literal["scheduled", "unscheduled", "common"] = Field(default="scheduled", title="Type")
    mandatory: bool = Field(default=True, title="Mandatory")
    target_day: Days | None = Field(default=None, title="Target day")
    window_before: Days | None = Field(default=None, title="Days early allowed")
    window_after: Days | None = Field(default=None, title="Days late allowed")
    is_day_zero: bool = Field(default=False, title="This visit is day 0")
    number: Line = Field(default="", title="Printed number")
    label: Line = Field(default="", title="Printed timing")
    period: Line = Field(default="", title="Period")
    schedule: Line = Field(default="", title="Schedule", description="Set when a study has several.")
    order: Count = Field(default=0, title="Order", description="Orders visits that their days do not.")
    anchor: Line = Field(default="", title="Timed from", description='Such as "last dose".')
    anchor_event_oid: Annotated[Oid | None, RefersTo("study_event_def")] = Field(
        default=None, title="Timed from visit"
    )
    anchor_offset_days: Days | None = Field(default=None, title="Days after that")
    repeat_every_days: Days | None = Field(default=None, title="Repeats every (days)")
    repeat_until_day: Days | None = Field(default=None, title="Repeats until day")
    arms: Annotated[list[Oid], RefersTo("arm")] = Field(
        default=[], title="Arms", description="None means every arm."
    )
    forms: list[FormRef] = Field(default=[], title="Forms")
    notes: list[Text] = Field(default=[], title="Notes")
