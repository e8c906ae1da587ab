"""Compares an imported design with its protocol, artifact by artifact."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ai_assistant.models import AgentRun
from ai_assistant.tasks.ingestion.field_comparison import find_host_form, iter_field_differences
from ai_assistant.tasks.ingestion.reconciliation import DAY_FIELDS, WINDOW_FIELDS
from changesets.models import ChangeSetItem, ChangeSetStatus
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import diff_artifact
from metricis.design.explain import summarize_artifact
from metricis.design.formatting import NameResolver, format_plural, format_window, list_schema_fields
from metricis.design.proposals import Proposal, ProposalSet
from metricis.exchange.extension import restore_original_oids
from metricis.exchange.importing import export_for_comparison
from metricis.exchange.matching import match_designs
from metricis.studies.models import Study

COMPARED_TYPES = ("study_event_def", "form_def", "arm", "eligibility_criterion")
VERDICTS = ("differs", "missing", "extra", "agrees")

Point = tuple[str, str, str]
"""One disagreement: (label, build value, protocol value)."""


def find_build_format(study: Study) -> str | None:
    """Returns the format of the newest import that was applied, or None if there is none."""
    imports = study.runs.filter(task_type="design_import", output_changeset__status=ChangeSetStatus.APPLIED)
    return imports.order_by("created_at").values_list("result__format", flat=True).last()


def has_imported_design(study: Study) -> bool:
    """Whether the design, or some of it, came from another system."""
    return find_build_format(study) is not None


def compare_with_build(
    proposed: ProposalSet, extracted: Design, build: Design, format_name: str
) -> dict[str, Any]:
    """`extracted` is the protocol's design, and `proposed` is that design reconciled with `build`.

    What the format `format_name` cannot hold is counted under `not_compared`, and is no disagreement.
    """
    comparison = _BuildComparison(proposed, extracted, build, format_name)
    rows = defaultdict(list)
    for proposal in proposed.proposals:
        if (kind := proposal.artifact.artifact_type) in COMPARED_TYPES and (
            row := comparison.build_row(proposal)
        ):
            rows[kind].append(row)
    verdicts = Counter(row["verdict"] for found in rows.values() for row in found)
    return {
        "totals": {verdict: verdicts[verdict] for verdict in VERDICTS},
        "not_compared": [{"what": what, "count": count} for what, count in comparison.not_compared.items()],
        "groups": [
            {
                "artifact_type": kind,
                "title": format_plural(ARTIFACT_TYPES[kind].noun).capitalize(),
                "disagreements": [row for row in rows[kind] if row["verdict"] != "agrees"],
                "agreements": [row["name"] for row in rows[kind] if row["verdict"] == "agrees"],
            }
            for kind in COMPARED_TYPES
            if rows[kind]
        ],
    }


def link_disagreements_to_items(run: AgentRun) -> None:
    """Stores on each disagreement the id of the ChangeSet item that resolves it."""
    items = ChangeSetItem.objects.filter(changeset=run.output_changeset)
    ids = {(kind, oid): str(pk) for kind, oid, pk in items.values_list("artifact_type", "artifact_oid", "pk")}
    for group in run.result["build_check"]["groups"]:
        for row in group["disagreements"]:
            row["item_id"] = ids.get((group["artifact_type"], row["oid"]))


class _BuildComparison:
    def __init__(self, proposed: ProposalSet, extracted: Design, build: Design, format_name: str) -> None:
        self.build, self.is_redcap = build, format_name.startswith("redcap")
        self.name_of = Design(p.artifact for p in proposed.proposals).with_changes(build).get_name
        self.expected = build.with_changes(
            (p.artifact for p in proposed.proposals if not p.remove),
            (p.artifact.key for p in proposed.proposals if p.remove),
        )
        # The protocol's design after a round trip shows what a perfect build in this format would hold.
        export = export_for_comparison(self.expected, format_name, build)
        self.representable = restore_original_oids(self.expected, export.read_back, export.oids)
        self.not_compared: Counter[str] = Counter()
        self.field_differences: dict[str, list[Point]] = defaultdict(list)
        matches = match_designs(Design(extracted.forms), Design(build.forms), several=True).old_oids
        for form in extracted.forms:
            if built_forms := [f for oid in matches.get(form.key, []) if (f := build.get(FormDef, oid))]:
                self.field_differences[built_forms[0].oid] += iter_field_differences(form, built_forms)
        new_forms = (form for form in self.expected.forms if form.key not in build.by_key)
        self.hosts = {
            form.oid: host for form in new_forms if (host := find_host_form(form.name, build.forms))
        }
        # A log in an event of its own serves every visit.
        self.log_oids = {
            ref.form_oid
            for visit in build.visits
            for ref in visit.forms
            if visit.type == "common" and (log := build.get(FormDef, ref.form_oid)) and log.repeating
        }

    def build_row(self, proposal: Proposal) -> dict[str, Any] | None:
        """Returns None if the build's format cannot hold the artifact."""
        expected, built = proposal.artifact, self.build.by_key.get(proposal.artifact.key)
        points: list[Point] = []
        if proposal.remove:
            verdict = "agrees" if self.is_implied_visit(expected) else "extra"
            points = [("", summarize_artifact(expected, self.name_of), "")] * (verdict == "extra")
        elif built:
            points = list(_iter_differences(*self.select_comparable_values(built, expected), self.name_of))
            points += self.field_differences[built.oid] if isinstance(built, FormDef) else []
            verdict = "differs" if points else "agrees"
        elif expected.key not in self.representable.by_key and not self.build.all(type(expected)):
            self.not_compared[format_plural(expected.noun).capitalize()] += 1
            return None
        elif isinstance(expected, FormDef) and expected.oid in self.hosts:
            verdict = "agrees"
        else:
            summary = summarize_artifact(expected, self.name_of)
            verdict, points = "missing", [("", "", summary)]
        return {
            "oid": expected.oid,
            "name": (built or expected).name,
            "verdict": verdict,
            "points": [dict(zip(("what", "build", "protocol"), point, strict=True)) for point in points],
            "page": next((source.page for source in proposal.sources if source.page), None),
            "in_doubt": bool(proposal.questions),
        }

    def is_implied_visit(self, visit: Artifact) -> bool:
        """Whether `visit` only holds logs, or is one occurrence of a visit that the protocol repeats."""
        if not isinstance(visit, StudyEventDef):
            return False
        holds_logs = visit.forms and all(ref.form_oid in self.log_oids for ref in visit.forms)
        return bool(holds_logs) or any(_is_occurrence(visit, other) for other in self.expected.visits)

    def select_comparable_values(self, built: Artifact, expected: Artifact) -> tuple[Artifact, Artifact]:
        """Returns both with the differences removed that come only from the build's format."""
        representable = self.representable.by_key.get(expected.key)
        changes = self.find_format_changes(built, expected, representable, expected.noun.capitalize())
        if isinstance(built, StudyEventDef) and isinstance(expected, StudyEventDef):
            if not built.repeat_every_days and _is_occurrence(built, expected):
                changes |= {name: getattr(built, name) for name in DAY_FIELDS}
            built_refs = {ref.form_oid: ref for ref in built.forms if ref.form_oid not in self.log_oids}
            representable_refs = {ref.form_oid: ref for ref in getattr(representable, "forms", [])}
            changes["forms"] = [
                self.select_comparable_ref(
                    built_refs.get(ref.form_oid), ref, representable_refs.get(ref.form_oid)
                )
                for ref in expected.forms
                if ref.form_oid not in self.log_oids
                and not (ref.form_oid in self.hosts and self.hosts[ref.form_oid].oid in built_refs)
            ]
            built = built.model_copy(update={"forms": list(built_refs.values())})
        return built, expected.model_copy(update=changes)

    def select_comparable_ref(
        self, built: FormRef | None, expected: FormRef, representable: FormRef | None
    ) -> FormRef:
        if built is None:
            return expected
        # REDCap holds a condition only as a free-text instruction, which cannot be compared.
        representable = built if self.is_redcap else representable
        return expected.model_copy(
            update=self.find_format_changes(built, expected, representable, "Form at a visit")
        )

    def find_format_changes(
        self, built: ArtifactPart, expected: ArtifactPart, representable: ArtifactPart | None, title: str
    ) -> dict[str, Any]:
        """Returns the build's values that differ from the protocol's exactly as an export's would."""
        changes = {}
        for spec in list_schema_fields(type(expected)) if representable else ():
            value = getattr(built, spec.name)
            if spec.name != "forms" and getattr(expected, spec.name) != value == getattr(
                representable, spec.name
            ):
                changes[spec.name] = value
                self.not_compared[f"{title} › {spec.title}"] += 1
        return changes


def _is_occurrence(visit: StudyEventDef, repeating: StudyEventDef) -> bool:
    day, first, interval = visit.target_day, repeating.target_day, repeating.repeat_every_days
    if day is None or first is None or not interval:
        return False
    last = day if repeating.repeat_until_day is None else repeating.repeat_until_day
    return first <= day <= last and (day - first) % interval == 0


def _iter_differences(
    built: Artifact, extracted: Artifact, name_of: NameResolver
) -> Iterator[tuple[str, str, str]]:
    """Yields (label, build value, protocol value). A visit's window and its forms are one entry each."""
    for change in diff_artifact(built, extracted, name_of):
        if change.path[0] not in (*WINDOW_FIELDS, "forms") or len(change.path) > 2:
            yield change.label, change.before, change.after
    if isinstance(built, StudyEventDef) and isinstance(extracted, StudyEventDef):
        if format_window(built) != format_window(extracted):
            yield "Window in days", format_window(built), format_window(extracted)
        build_form_oids, protocol_form_oids = (
            [ref.form_oid for ref in visit.forms] for visit in (built, extracted)
        )
        surplus, lacking = (
            "; ".join(name_of(("form_def", oid)) for oid in own if oid not in other)
            for own, other in ((build_form_oids, protocol_form_oids), (protocol_form_oids, build_form_oids))
        )
        if surplus or lacking:
            yield "Forms not in both", surplus, lacking
