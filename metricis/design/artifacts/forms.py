"""Case report forms, their fields and their edit checks."""

from typing import Annotated, Literal

from pydantic import Field

from metricis.design.artifacts.base import Artifact, ArtifactPart, Count, Line, Number, Oid, RefersTo, Text

DataType = Literal[
    "text",
    "integer",
    "float",
    "date",
    "time",
    "datetime",
    "boolean",
    "choice",
    "multi_choice",
    "calculated",
    "file",
    "descriptive",
]


class Translation(ArtifactPart):
    code: Line = Field(title="Language", description='Such as "de" or "fr-CA".')
    text: Text = Field(title="Text")


class Code(ArtifactPart):
    code: Line = Field(title="Code")
    label: Text = Field(default="", title="Label")
    translations: list[Translation] = Field(default=[], title="Translations")


class FormField(ArtifactPart):
    """`name` is the variable name, unique within its form."""

    name: Line = Field(title="Variable")
    label: Text = Field(default="", title="Question")
    data_type: DataType = Field(default="text", title="Type")
    required: bool = Field(default=False, title="Required")
    unit: Line = Field(default="", title="Unit")
    length: Count | None = Field(default=None, title="Length")
    minimum: Number | None = Field(default=None, title="Minimum")
    maximum: Number | None = Field(default=None, title="Maximum")
    code_list: Line = Field(default="", title="Code list")
    choices: list[Code] = Field(default=[], title="Choices")
    section: Text = Field(default="", title="Section")
    help: Text = Field(default="", title="Instructions")
    show_if: Text = Field(default="", title="Shown if")
    calculation: Text = Field(default="", title="Calculation")
    sdtm_target: Line = Field(default="", title="SDTM target")
    skip_if: Text = Field(default="", title="Skipped if", description="As another system words it.")
    format: Line = Field(default="", title="Format", description='Such as "email" or "partialDate".')
    control: Line = Field(default="", title="Shown as", description='Such as "dropdown" or "slider".')
    scale_labels: Line = Field(default="", title="Slider labels")
    matrix: Line = Field(default="", title="Matrix", description="Shared by questions shown as one table.")
    repeats: bool = Field(default=False, title="In a repeating section")
    identifying: bool = Field(default=False, title="Identifies the participant")
    is_record_id: bool = Field(default=False, title="Holds the participant ID")
    external: bool = Field(
        default=False, title="External data", description="Loaded from a vendor's file, not entered by sites."
    )
    source: Line = Field(default="", title="Source", description="The protocol section or library entry.")
    annotation: Text = Field(default="", title="Annotation")
    translations: list[Translation] = Field(default=[], title="Translations")


class PlannedTimePoint(ArtifactPart):
    label: Line = Field(title="Time point")
    minutes: Number | None = Field(default=None, title="Minutes after the dose")


class FormDef(Artifact):
    artifact_type = "form_def"
    noun = "form"
    oid_field = "form_oid"
    oid_prefix = "F"

    form_oid: Oid = Field(title="OID")
    category: Line = Field(default="", title="Category")
    cdash_domain: Line = Field(default="", title="CDASH domain")
    repeating: bool = Field(default=False, title="Repeating")
    stub: bool = Field(default=False, title="Stub", description="Its fields are still to be designed.")
    external_source: Line = Field(
        default="", title="External data from", description='Such as "Central laboratory".'
    )
    time_points: list[PlannedTimePoint] = Field(default=[], title="Planned time points")
    fields: list[FormField] = Field(default=[], title="Fields")
    notes: list[Text] = Field(default=[], title="Notes")


class Rule(Artifact):
    """An edit check. The expression must hold, and names fields in brackets: `[SYSBP] > [DIABP]`."""

    artifact_type = "rule"
    noun = "edit check"
    oid_field = "rule_oid"
    oid_prefix = "R"

    rule_oid: Oid = Field(title="OID")
    form_oid: Annotated[Oid, RefersTo("form_def")] = Field(title="Form")
    expression: Text = Field(title="Must hold")
    message: Text = Field(default="", title="Message")
    severity: Literal["error", "warning"] = Field(default="error", title="Severity")
