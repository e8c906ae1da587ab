"""Tools that read metadata versions."""

from typing import Literal

from django.urls import reverse
from pydantic import Field

from ai_assistant.plans.models import ToolRisk
from ai_assistant.plans.tools.base import PlanningScope, PlanTool, ToolResult
from changesets.design_editor.comparison import VersionComparison
from metricis.cohorts.schemas import CohortSchema
from metricis.core.errors import InvalidInputError
from metricis.design.formatting import format_count
from metricis.design.models import MetadataVersion
from metricis.exchange.formats import FORMATS
from metricis.exchange.services import list_export_losses
from metricis.studies.access import StudyAccess

MAX_CHANGES_LISTED = 20


class VersionParameters(CohortSchema):
    version: int = Field(ge=1, le=10**6, description="Its number.")


class VersionComparisonParameters(VersionParameters):
    against: int = Field(ge=1, le=10**6, description="The number of the earlier one.")


class VersionExportParameters(VersionParameters):
    format: Literal[tuple(FORMATS)]  # type: ignore[valid-type]


def _get_version(access: StudyAccess, number: int) -> MetadataVersion:
    if (version := MetadataVersion.objects.visible_to(access).filter(number=number).first()) is None:
        raise InvalidInputError(f"This study has no version {number}.")
    return version


def _explain_comparison(scope: PlanningScope, parameters: VersionComparisonParameters) -> list[str]:
    old, new = _get_version(scope.access, parameters.against), _get_version(scope.access, parameters.version)
    return [f"Compare version {new.number} with version {old.number}"]


def _compare_versions(access: StudyAccess, parameters: VersionComparisonParameters) -> ToolResult:
    old, new = _get_version(access, parameters.against), _get_version(access, parameters.version)
    comparison = VersionComparison(access, old, new)
    url = f"{reverse('design_editor:version-compare', args=[access.study.pk])}?old={old.pk}&new={new.pk}"
    lines = [point.text for point in comparison.explanation.points[:MAX_CHANGES_LISTED]]
    facts = {"totals": comparison.totals, "lines": lines}
    return ToolResult(comparison.explanation.summary, {"The differences": url}, facts)


def _explain_export(scope: PlanningScope, parameters: VersionExportParameters) -> list[str]:
    return [
        f"Export version {_get_version(scope.access, parameters.version).number} "
        f"as {FORMATS[parameters.format].title}"
    ]


def _export_version(access: StudyAccess, parameters: VersionExportParameters) -> ToolResult:
    """Return download links. The file is generated, and the export audited, on download."""
    version, title = _get_version(access, parameters.version), FORMATS[parameters.format].title
    ids, losses = (
        [access.study.pk, version.pk, parameters.format],
        list_export_losses(version, parameters.format),
    )
    links = {f"Download {title}": reverse("exchange:version-export-file", args=ids)}
    if losses:
        links["What the format leaves out"] = reverse("exchange:version-export", args=ids[:2])
    return ToolResult(
        f"Version {version.number} ({version.get_status_display().lower()}) is ready to download.",
        links,
        {"url": reverse("exchange:api-version-export", args=ids)},
        [f"{title} cannot hold everything in this design: see {format_count(len(losses), 'note')}."]
        * bool(losses),
    )


tools = [
    PlanTool(
        "compare_versions",
        "Explains what differs between two metadata versions.",
        VersionComparisonParameters,
        "see_versions",
        ToolRisk.READ_ONLY,
        _explain_comparison,
        _compare_versions,
    ),
    PlanTool(
        "export_version",
        "Gives a metadata version as a file. It holds no participant data.",
        VersionExportParameters,
        "see_versions",
        ToolRisk.READ_ONLY,
        _explain_export,
        _export_version,
    ),
]
