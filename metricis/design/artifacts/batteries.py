"""Artifact schemas for cognitive batteries and their links to visits."""

from typing import Annotated, Literal

from pydantic import Field

from metricis.design.artifacts.base import Artifact, ArtifactPart, Count, Line, Number, Oid, RefersTo, Text
from metricis.design.artifacts.forms import FormField


class BatteryModule(ArtifactPart):
    """A catalogue module, copied whole so that later catalogue edits cannot change a signed design."""

    code: Line = Field(title="Module")
    name: Line = Field(title="Name")
    domains: list[Line] = Field(default=[], title="Domains")
    minutes: Number | None = Field(default=None, title="Minutes (estimate)")
    minimum_age: Count | None = Field(default=None, title="Youngest age")
    maximum_age: Count | None = Field(default=None, title="Oldest age")
    languages: list[Line] = Field(default=[], title="Languages")
    practice_effect: Literal["low", "moderate", "high", "unknown"] = Field(
        default="unknown", title="Practice effect"
    )
    alternate_forms: Count = Field(default=0, title="Alternate forms")
    needs_licence: bool = Field(default=False, title="Needs a licence")
    follows: Line = Field(default="", title="Delayed part of", description="The code of an earlier module.")
    delay_minutes: Number | None = Field(default=None, title="Delay needed (minutes)")
    wait_minutes: Number = Field(default=0, title="Break before (minutes)")
    reason: Text = Field(default="", title="Why it is included")
    outputs: list[FormField] = Field(default=[], title="Outputs")


class BatteryVersion(Artifact):
    artifact_type = "battery_version"
    noun = "battery"
    oid_field = "battery_oid"
    oid_prefix = "BAT"

    battery_oid: Oid = Field(title="OID")
    version: Count = Field(default=1, title="Version")
    domains: list[Line] = Field(default=[], title="Domains to cover")
    max_minutes: Number | None = Field(default=None, title="Time limit (minutes)")
    minimum_age: Count | None = Field(default=None, title="Youngest participant")
    maximum_age: Count | None = Field(default=None, title="Oldest participant")
    languages: list[Line] = Field(default=[], title="Languages")
    modules: list[BatteryModule] = Field(default=[], title="Modules, in order")

    @property
    def minutes(self) -> float:
        """The estimated length, breaks included. Modules of unknown length add nothing."""
        return sum((module.minutes or 0) + module.wait_minutes for module in self.modules)


class EventLinking(Artifact):
    """One battery runs at one visit."""

    artifact_type = "event_linking"
    noun = "battery link"
    oid_field = "link_oid"
    oid_prefix = "LINK"

    link_oid: Oid = Field(title="OID")
    event_oid: Annotated[Oid, RefersTo("study_event_def")] = Field(title="Visit")
    battery_oid: Annotated[Oid, RefersTo("battery_version")] = Field(title="Battery")
    mandatory: bool = Field(default=True, title="Mandatory")
    condition: Text = Field(default="", title="Condition")
    note: Text = Field(default="", title="Note")
