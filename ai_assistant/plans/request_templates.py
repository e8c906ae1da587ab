"""Request templates with fields to fill in. A completed template is planned like any typed request."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from metricis.core.errors import InvalidInputError
from metricis.studies.models import Study


@dataclass(frozen=True)
class RequestTemplateField:
    """`format_string` is the text that a value adds to the request.

    With `options`, the value is one of them.
    """

    name: str
    label: str
    words: str
    hint: str = ""
    required: bool = False
    options: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RequestTemplate:
    name: str
    title: str
    icon: str
    start: str
    blanks: list[RequestTemplateField]

    def render(self, values: Mapping[str, object]) -> str:
        field_values = [
            (template_field, str(values.get(template_field.name, "")).strip())
            for template_field in self.blanks
        ]
        if missing := [
            template_field.label
            for template_field, value in field_values
            if template_field.required and not value
        ]:
            raise InvalidInputError(f"Fill in “{missing[0]}”.")
        return self.start + "".join(
            template_field.words.format(value) for template_field, value in field_values if value
        )


def list_request_templates(study: Study) -> list[RequestTemplate]:
    """Return the templates whose prerequisites (a protocol, a version) the study meets."""
    protocols = study.documents.filter(archived_at=None, document_type="protocol").order_by("-created_at")
    files = list(protocols.values_list("filename", flat=True)[:20])
    versions = [f"version {number}" for number in study.versions.reverse().values_list("number", flat=True)]
    protocol = RequestTemplateField("file", "Protocol", ' "{}"', required=True, options=files)
    cohort = [
        RequestTemplateField(
            "condition", "With a history of", " with a history of {}", "Such as hypertension or diabetes"
        ),
        RequestTemplateField("medication", "Taking", " on {}"),
        RequestTemplateField("event", "Who had the adverse event", " who experienced {}"),
        RequestTemplateField("age", "Aged at least", " aged {} or older"),
        RequestTemplateField(
            "but", "Except those", ", excluding those {}", "Such as “at site 101” or “on insulin”"
        ),
        RequestTemplateField("then", "Then", " and {}", options=["export it", "characterise it"]),
    ]
    change = RequestTemplateField(
        "change", "The change", "{}", "Such as “Add a Week 6 visit on day 42”", required=True
    )
    impact = RequestTemplateField("then", "Then", " and {}", required=True, options=["show me the impact"])
    export = [
        RequestTemplateField("version", "Version", " {}", required=True, options=versions),
        RequestTemplateField(
            "format", "Format", " as {}", required=True, options=["ODM", "ODM 2.0", "USDM", "REDCap", "Excel"]
        ),
    ]
    candidates = [
        (
            True,
            RequestTemplate("cohort", "Build a cohort", "filter", "Build a cohort of participants", cohort),
        ),
        (
            files and not versions,
            RequestTemplate("setup", "Set up the study", "file", "Set up the study from", [protocol]),
        ),
        (
            files and versions,
            RequestTemplate("protocol", "Read a new protocol", "file", "Read", [protocol, impact]),
        ),
        (versions, RequestTemplate("amend", "Amend the study", "pen", "", [change, impact])),
        (versions, RequestTemplate("export", "Export a version", "download", "Export", export)),
    ]
    return [template for is_ready, template in candidates if is_ready]
