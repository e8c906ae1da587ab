"""The design checks. docs/validation.md lists their codes."""

from collections.abc import Mapping

from metricis.design.artifacts import Key
from metricis.design.checks.batteries import check_batteries, check_links
from metricis.design.checks.consent import check_consent_comes_first, check_consents, check_triggers
from metricis.design.checks.context import CheckContext
from metricis.design.checks.coverage import check_endpoints, check_visit_fields
from metricis.design.checks.fields import check_forms
from metricis.design.checks.finding import DesignFinding
from metricis.design.checks.identity import check_duplicates, check_identity
from metricis.design.checks.logic import check_logic
from metricis.design.checks.printed_timing import check_printed_timing
from metricis.design.checks.published import check_against_published
from metricis.design.checks.sources import check_sources
from metricis.design.checks.visits import check_anchors, check_sequence, check_visits
from metricis.design.design import Design
from metricis.design.proposals import SourceCitation

__all__ = ["DesignFinding", "check_design"]

CHECKS = (
    check_identity,
    check_against_published,
    check_sources,
    check_printed_timing,
    check_visits,
    check_anchors,
    check_sequence,
    check_consent_comes_first,
    check_duplicates,
    check_forms,
    check_logic,
    check_endpoints,
    check_visit_fields,
    check_batteries,
    check_links,
    check_consents,
    check_triggers,
)


def check_design(
    design: Design,
    *,
    published: Design | None = None,
    sources: Mapping[Key, list[SourceCitation]] | None = None,
) -> list[DesignFinding]:
    """Returns the errors and warnings of `design`, errors first.

    `published` is the design that sites are using; `sources` maps each artifact's key to its citations.
    """
    context = CheckContext(design, published, sources or {})
    findings = dict.fromkeys(finding for check in CHECKS for finding in check(context))
    return sorted(findings, key=lambda finding: finding.severity != "error")
