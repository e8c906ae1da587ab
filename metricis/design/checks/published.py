"""Design checks that compare a design with the published version."""

from collections.abc import Iterator

from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.checks.context import CheckContext
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.design.diff import diff_designs
from metricis.design.severity import classify_change, classify_field

BREAKING = register_warning(
    "breaking_change", "Undo it, or run an amendment analysis to see whom it affects."
)
VERSION_NOT_RAISED = register_error(
    "version_not_raised", "Raise its version number: a published one never changes."
)


def check_against_published(context: CheckContext) -> Iterator[DesignFinding]:
    if context.published is None:
        return
    for change in diff_designs(context.published, context.design):
        before, after, artifact = change.before, change.after, change.artifact
        if isinstance(before, ConsentVersion):
            # Removing a form from the design also removes it from `covers`, which does not change the signed
            # consent.
            existing_oids = [oid for oid in before.covers if ("form_def", oid) in context.design.by_key]
            before = before.model_copy(update={"covers": existing_oids})
        if before == after:
            continue
        versioned = BatteryVersion | ConsentVersion
        if isinstance(before, versioned) and isinstance(after, versioned) and after.version <= before.version:
            yield VERSION_NOT_RAISED.build_finding(
                after,
                f"{after.name} differs from the published version {before.version}, but has no new number.",
            )
        if change.action == "update":
            labels: dict[str, list[str]] = {}
            for field in change.changes:
                if (severity := classify_field(change, field)).level == "breaking":
                    labels.setdefault(severity.reason, []).append(field.label)
            for reason, changed in labels.items():
                changed_labels = "; ".join(dict.fromkeys(changed))
                yield BREAKING.build_finding(
                    artifact,
                    f"{artifact.name} differs from the published design ({changed_labels}). {reason}",
                )
        elif change.action == "deprecate" and (severity := classify_change(change)).level == "breaking":
            yield BREAKING.build_finding(
                artifact, f"The published {artifact.noun} {artifact.name} is removed. {severity.reason}"
            )
