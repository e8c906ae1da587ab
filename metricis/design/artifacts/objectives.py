"""Artifact schemas for a study's objectives and endpoints."""

from typing import Annotated, Literal

from pydantic import Field

from metricis.design.artifacts.base import Artifact, Days, Oid, RefersTo, Text

ObjectiveLevel = Literal["primary", "secondary", "exploratory"]


class Objective(Artifact):
    artifact_type = "objective"
    noun = "objective"
    oid_field = "objective_oid"
    oid_prefix = "OBJ"

    objective_oid: Oid = Field(title="OID")
    level: ObjectiveLevel = Field(default="primary", title="Level")
    text: Text = Field(title="Text")


class Endpoint(Artifact):
    artifact_type = "endpoint"
    noun = "endpoint"
    oid_field = "endpoint_oid"
    oid_prefix = "END"

    endpoint_oid: Oid = Field(title="OID")
    level: ObjectiveLevel = Field(default="primary", title="Level")
    text: Text = Field(title="Text")
    objective_oid: Annotated[Oid | None, RefersTo("objective")] = Field(default=None, title="Objective")
    forms: Annotated[list[Oid], RefersTo("form_def")] = Field(default=[], title="Measured by")
    target_day: Days | None = Field(default=None, title="Measured on day", description="Days from day 0.")
