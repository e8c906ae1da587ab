"""Artifact schemas for consent versions and consent triggers."""

from typing import Annotated, Literal

from pydantic import Field

from metricis.design.artifacts.base import Artifact, ArtifactPart, Count, Line, Oid, RefersTo, Text


class ConsentOption(ArtifactPart):
    """A part that a participant may decline while still taking part."""

    code: Line = Field(title="Code")
    text: Text = Field(title="Wording")


class ConsentVersion(Artifact):
    artifact_type = "consent_version"
    noun = "consent"
    oid_field = "consent_oid"
    oid_prefix = "IC"

    consent_oid: Oid = Field(title="OID")
    kind: Literal["main", "optional", "assent", "guardian"] = Field(default="main", title="Kind")
    version: Count = Field(default=1, title="Version")
    summary: Text = Field(default="", title="What is agreed to")
    document: Line = Field(default="", title="Document", description="The file that participants sign.")
    minimum_age: Count | None = Field(default=None, title="From age")
    maximum_age: Count | None = Field(default=None, title="Up to age")
    requires_reconsent: bool = Field(
        default=False, title="Needs re-consent", description="Signers of earlier versions must sign this one."
    )
    options: list[ConsentOption] = Field(default=[], title="Optional parts")
    covers: Annotated[list[Oid], RefersTo("form_def")] = Field(default=[], title="Procedures it mentions")


class ConsentTrigger(Artifact):
    artifact_type = "consent_trigger"
    noun = "consent trigger"
    oid_field = "trigger_oid"
    oid_prefix = "ICT"

    trigger_oid: Oid = Field(title="OID")
    consent_oid: Annotated[Oid, RefersTo("consent_version")] = Field(title="Consent")
    when: Literal["enrolment", "amendment", "age_of_majority", "before_visit", "before_procedure"] = Field(
        title="Due at"
    )
    event_oid: Annotated[Oid | None, RefersTo("study_event_def")] = Field(default=None, title="Visit")
    form_oid: Annotated[Oid | None, RefersTo("form_def")] = Field(default=None, title="Procedure")
    age: Count | None = Field(default=None, title="Age")
