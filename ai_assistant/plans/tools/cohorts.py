"""Tools for concept sets and cohorts."""

from typing import Any
from uuid import UUID

from django.urls import reverse
from pydantic import Field

from ai_assistant.plans.models import ToolRisk
from ai_assistant.plans.tools.base import PlanningScope, PlanTool, ToolResult
from metricis.cohorts import exports, profiles, services
from metricis.cohorts.engine import CohortEvaluation, evaluate_definition, format_cautions
from metricis.cohorts.models import Cohort, ConceptSet, Export, Generation
from metricis.cohorts.schemas import (
    DOMAINS,
    LEVELS,
    CohortCriterion,
    CohortDefinition,
    CohortSchema,
    CohortSpec,
    ConceptSetSpec,
    ConceptSetTerm,
    Name,
)
from metricis.cohorts.services import PERMISSION
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.formatting import format_count
from metricis.studies.access import StudyAccess
from metricis.text.normalization import fold_case


class ConceptSetChangeParameters(CohortSchema):
    concept_set_id: UUID
    name: Name | None = None
    add: list[ConceptSetTerm] = Field(default=[], max_length=200)
    remove: list[str] = Field(default=[], max_length=200, description="Terms to take out.")


class CohortParameters(CohortSchema):
    cohort_id: UUID


class CohortCloneParameters(CohortParameters):
    name: Name | None = None


class CohortChangeParameters(CohortCloneParameters):
    add_inclusion: list[CohortCriterion] = Field(default=[], max_length=30)
    add_exclusion: list[CohortCriterion] = Field(default=[], max_length=30)
    definition: CohortDefinition | None = Field(default=None, description="Replaces every criterion.")


class CohortComparisonParameters(CohortParameters):
    other_cohort_id: UUID


def _load_record[Kept: (ConceptSet, Cohort)](model: type[Kept], access: StudyAccess, pk: UUID) -> Kept:
    row = model.objects.get(study=access.study, pk=pk)
    services.refresh_and_check(row)
    return row


def _map_dependent_generations(row: ConceptSet | Cohort) -> dict[str, str]:
    """Map the id of each cohort that depends on `row` to the id of its current generation."""
    cohorts = services.list_cohorts_using(row) if isinstance(row, ConceptSet) else [row]
    return {str(cohort.pk): str(cohort.current_id) for cohort in cohorts}


def _build_write_result(
    row: ConceptSet | Cohort, verb: str, before: dict[str, Any] | None = None
) -> ToolResult:
    noun = str(row._meta.verbose_name)
    return ToolResult(
        f"{verb} the {noun} “{row}”.",
        {} if row.deleted else {row.name: row.get_absolute_url()},
        {f"{noun.replace(' ', '_')}_id": str(row.pk), "name": row.name},
        checkpoint={
            "kind": noun,
            "id": str(row.pk),
            "before": before,
            "after": row.state,
            "use": _map_dependent_generations(row),
        },
    )


def _restore_checkpoint(access: StudyAccess, checkpoint: dict[str, Any]) -> None:
    model: Any = Cohort if checkpoint["kind"] == "cohort" else ConceptSet
    row = model.objects.get(study=access.study, pk=checkpoint["id"])
    if row.deleted and checkpoint["before"] is None:
        return
    if row.state != checkpoint["after"]:
        raise ConflictError(f"“{row}” has been {'deleted' if row.deleted else 'changed'} since.")
    if newer := [
        pk for pk, current in _map_dependent_generations(row).items() if checkpoint["use"].get(pk) != current
    ]:
        cohort = Cohort.objects.get(pk=newer[0])
        if newer[0] in checkpoint["use"]:
            raise ConflictError(f"The cohort “{cohort}” has been generated since.")
        raise ConflictError(f"The cohort “{cohort}” now uses the concept set “{row}”.")
    services.restore_state(row=row, actor=access.user, state=checkpoint["before"] or {"deleted": True})


def _format_concept(concept: ConceptSetTerm) -> str:
    descendants_note = (
        "" if concept.level == "verbatim" else f", with{'' if concept.descendants else 'out'} descendants"
    )
    return f"{'Except ' * concept.excluded}{concept.term} ({LEVELS[concept.level]}{descendants_note})"


def _explain_concept_set(scope: PlanningScope, parameters: ConceptSetSpec) -> list[str]:
    if all(concept.excluded for concept in parameters.concepts):
        raise InvalidInputError("A concept set needs at least one term.")
    services.check_concepts(scope.access.study, parameters)
    lines = [f"{DOMAINS[parameters.domain]}: {_format_concept(concept)}" for concept in parameters.concepts]
    return [f"Create the concept set “{parameters.name}”", *lines]


def _create_concept_set(access: StudyAccess, parameters: ConceptSetSpec) -> ToolResult:
    values = parameters.model_dump() | {
        "name": services.generate_unique_name(access.study, ConceptSet, parameters.name)
    }
    return _build_write_result(
        services.create_concept_set(study=access.study, actor=access.user, values=values), "Created"
    )


def _explain_concept_set_change(scope: PlanningScope, parameters: ConceptSetChangeParameters) -> list[str]:
    name = scope.names[parameters.concept_set_id]
    added = {"name": name, "domain": scope.domains[parameters.concept_set_id], "concepts": parameters.add}
    services.check_concepts(scope.access.study, services.parse_spec(ConceptSetSpec, added))
    lines = [f"Rename it “{parameters.name}”"] * bool(parameters.name)
    lines += [
        *(f"Add {_format_concept(c)}" for c in parameters.add),
        *(f"Remove {term}" for term in parameters.remove),
    ]
    if not lines:
        raise InvalidInputError(f"Say what to change in “{name}”.")
    if existing := ConceptSet.objects.filter(pk=parameters.concept_set_id).first():
        _list_remaining_concepts(existing, parameters)
        lines += [f"This affects the cohort “{cohort}”" for cohort in services.list_cohorts_using(existing)]
    return [f"Change the concept set “{name}”", *lines]


def _list_remaining_concepts(
    instance: ConceptSet, parameters: ConceptSetChangeParameters
) -> list[dict[str, Any]]:
    current_terms = {fold_case(concept["term"]) for concept in instance.concepts}
    if missing := [term for term in parameters.remove if fold_case(term) not in current_terms]:
        raise InvalidInputError(f"The concept set “{instance}” does not hold “{missing[0]}”.")
    return [
        concept
        for concept in instance.concepts
        if fold_case(concept["term"]) not in map(fold_case, parameters.remove)
    ]


def _update_concept_set(access: StudyAccess, parameters: ConceptSetChangeParameters) -> ToolResult:
    instance = _load_record(ConceptSet, access, parameters.concept_set_id)
    before = instance.state
    values = {
        "name": parameters.name or instance.name,
        "concepts": [*_list_remaining_concepts(instance, parameters), *parameters.add],
    }
    services.update_concept_set(concept_set=instance, actor=access.user, values=values)
    return _build_write_result(instance, "Changed", before)


def _explain_cohort(scope: PlanningScope, parameters: CohortSpec) -> list[str]:
    services.check_definition(scope.access, parameters, scope.domains)
    return [f"Define the cohort “{parameters.name}”", *parameters.format_lines(scope.names)]


def _create_cohort(access: StudyAccess, parameters: CohortSpec) -> ToolResult:
    values = parameters.to_json() | {
        "name": services.generate_unique_name(access.study, Cohort, parameters.name)
    }
    return _build_write_result(
        services.create_cohort(study=access.study, actor=access.user, values=values), "Defined"
    )


def _explain_cohort_change(scope: PlanningScope, parameters: CohortChangeParameters) -> list[str]:
    lines = [f"Rename it “{parameters.name}”"] * bool(parameters.name)
    if parameters.definition:
        services.check_definition(scope.access, parameters.definition, scope.domains)
        lines += ["Replace every criterion with:", *parameters.definition.format_lines(scope.names)]
    if (
        added := CohortDefinition(inclusion=parameters.add_inclusion, exclusion=parameters.add_exclusion)
    ).rules:
        services.check_definition(scope.access, added, scope.domains)
        lines += [f"Add: {line}" for line in added.format_lines(scope.names)]
    if not lines:
        raise InvalidInputError(f"Say what to change in “{scope.names[parameters.cohort_id]}”.")
    return [f"Change the cohort “{scope.names[parameters.cohort_id]}”", *lines]


def _update_cohort(access: StudyAccess, parameters: CohortChangeParameters) -> ToolResult:
    instance = _load_record(Cohort, access, parameters.cohort_id)
    before, base = instance.state, parameters.definition or instance.definition
    values = {
        "name": parameters.name or instance.name,
        "entry": base.entry,
        "inclusion": [*base.inclusion, *parameters.add_inclusion],
        "exclusion": [*base.exclusion, *parameters.add_exclusion],
    }
    return _build_write_result(
        services.update_cohort(cohort=instance, actor=access.user, values=values), "Changed", before
    )


def _clone_cohort(access: StudyAccess, parameters: CohortCloneParameters) -> ToolResult:
    name = services.generate_unique_name(access.study, Cohort, parameters.name) if parameters.name else ""
    instance = _load_record(Cohort, access, parameters.cohort_id)
    return _build_write_result(
        services.clone_cohort(cohort=instance, actor=access.user, name=name), "Created"
    )


def _delete_cohort(access: StudyAccess, parameters: CohortParameters) -> ToolResult:
    instance = _load_record(Cohort, access, parameters.cohort_id)
    before = instance.state
    return _build_write_result(services.delete_cohort(cohort=instance, actor=access.user), "Deleted", before)


def _build_count_result(generation: Generation) -> ToolResult:
    cohort = generation.cohort
    return ToolResult(
        f"{format_count(generation.count, 'participant')} of {generation.total:,}.",
        {cohort.name: cohort.get_absolute_url()},
        {"cohort_id": str(cohort.pk), "count": generation.count, "attrition": generation.attrition},
        format_cautions(generation.attrition),
    )


def _evaluate_cohort(access: StudyAccess, parameters: CohortParameters) -> CohortEvaluation:
    return evaluate_definition(access.study, _load_record(Cohort, access, parameters.cohort_id).definition)


def _generate_cohort(
    access: StudyAccess, parameters: CohortParameters, outcome: CohortEvaluation
) -> ToolResult:
    instance = _load_record(Cohort, access, parameters.cohort_id)
    generation = services.generate_cohort(cohort=instance, actor=access.user, outcome=outcome)
    tool_result = _build_count_result(generation)
    tool_result.checkpoint = {"generation": str(generation.pk)}
    return tool_result


def _discard_generation(access: StudyAccess, checkpoint: dict[str, Any]) -> None:
    generation = Generation.objects.get(pk=checkpoint["generation"])
    services.discard_generation(generation=generation, actor=access.user)


def _describe_cohort(access: StudyAccess, parameters: CohortParameters) -> ToolResult:
    instance = _load_record(Cohort, access, parameters.cohort_id)
    profile = profiles.describe_cohort(access, instance)
    size, age = profile["cohorts"][0]["count"], profile["cohorts"][0]["age"]["mean"]
    parts = [format_count(size, "participant"), *[f"mean age {age}"] * (age is not None)]
    parts += [
        f"{row['cohorts'][0]['count']:,} {row['value'].lower()}" for row in profile["groups"][0]["rows"]
    ]
    url = reverse("cohorts:cohort-characteristics", args=[access.study.pk, instance.pk])
    return ToolResult(
        f"{', '.join(parts)}.", {f"Characteristics of {instance}": url}, {"count": size, **profile}
    )


def _compare_cohorts(access: StudyAccess, parameters: CohortComparisonParameters) -> ToolResult:
    first, other = (
        _load_record(Cohort, access, parameters.cohort_id),
        _load_record(Cohort, access, parameters.other_cohort_id),
    )
    profile = profiles.compare_cohorts(access, first, other)
    both, only_first, only_second = profile["overlap"].values()
    return ToolResult(
        f"{both:,} in both, {only_first:,} only in “{first}” and {only_second:,} only in “{other}”.",
        {"The comparison": reverse("cohorts:cohort-compare", args=[access.study.pk, first.pk, other.pk])},
        profile,
    )


def _export_cohort(access: StudyAccess, parameters: CohortParameters, draft: Export) -> ToolResult:
    instance = _load_record(Cohort, access, parameters.cohort_id)
    cohort_export = exports.export_cohort(cohort=instance, actor=access.user, draft=draft)
    ids, rows = [access.study.pk, cohort_export.pk], cohort_export.generation.count
    return ToolResult(
        f"Exported {format_count(rows, 'participant')}.",
        {"Download the CSV": reverse("cohorts:cohort-file", args=ids)},
        {
            "cohort_id": str(instance.pk),
            "export_id": str(cohort_export.pk),
            "count": rows,
            "url": reverse("cohorts:api-cohort-file", args=ids),
        },
        checkpoint={"export": str(cohort_export.pk)},
    )


def _withdraw_export(access: StudyAccess, checkpoint: dict[str, Any]) -> None:
    exports.withdraw_export(export=Export.objects.get(pk=checkpoint["export"]), actor=access.user)


def _make_title_explainer(template: str) -> Any:
    """Return an `explain` function that formats `template` with the names of the cohorts in
    the parameters.
    """
    return lambda scope, parameters: [template.format(*(scope.names[pk] for _, pk in parameters))]


def _explain_clone(scope: PlanningScope, parameters: CohortCloneParameters) -> list[str]:
    return [
        f"Clone the cohort “{scope.names[parameters.cohort_id]}”"
        + (f" as “{parameters.name}”" if parameters.name else "")
    ]


def _explain_export(scope: PlanningScope, parameters: CohortParameters) -> list[str]:
    headings = ", ".join(name.replace("_", " ") for name in exports.get_export_columns(scope.access))
    return [f"Export “{scope.names[parameters.cohort_id]}” as CSV", f"A row for each participant: {headings}"]


ROLLBACK_DELETES, ROLLBACK_RESTORES = "Deletes what it made.", "Restores the earlier state."

tools = [
    PlanTool(
        "create_concept_set",
        "Names a list of conditions, medications or adverse events, for cohorts to use.",
        ConceptSetSpec,
        PERMISSION,
        ToolRisk.LOW,
        _explain_concept_set,
        _create_concept_set,
        rollback=_restore_checkpoint,
        rollback_description=ROLLBACK_DELETES,
        makes="concept_set_id",
    ),
    PlanTool(
        "modify_concept_set",
        "Renames a concept set, or adds and removes its terms.",
        ConceptSetChangeParameters,
        PERMISSION,
        ToolRisk.HIGH,
        _explain_concept_set_change,
        _update_concept_set,
        rollback=_restore_checkpoint,
        rollback_description=ROLLBACK_RESTORES,
        changes="concept_set_id",
    ),
    PlanTool(
        "create_cohort_definition",
        "Defines a cohort by entry, inclusion and exclusion criteria.",
        CohortSpec,
        PERMISSION,
        ToolRisk.LOW,
        _explain_cohort,
        _create_cohort,
        rollback=_restore_checkpoint,
        rollback_description=ROLLBACK_DELETES,
        makes="cohort_id",
    ),
    PlanTool(
        "modify_cohort_definition",
        "Renames a cohort, adds criteria to it, or replaces them.",
        CohortChangeParameters,
        PERMISSION,
        ToolRisk.HIGH,
        _explain_cohort_change,
        _update_cohort,
        rollback=_restore_checkpoint,
        rollback_description=ROLLBACK_RESTORES,
        changes="cohort_id",
    ),
    PlanTool(
        "clone_cohort",
        "Copies a cohort's definition. The copy shares its concept sets.",
        CohortCloneParameters,
        PERMISSION,
        ToolRisk.LOW,
        _explain_clone,
        _clone_cohort,
        rollback=_restore_checkpoint,
        rollback_description=ROLLBACK_DELETES,
        makes="cohort_id",
    ),
    PlanTool(
        "delete_cohort_definition",
        "Deletes a cohort.",
        CohortParameters,
        PERMISSION,
        ToolRisk.HIGH,
        _make_title_explainer("Delete the cohort “{}”"),
        _delete_cohort,
        rollback=_restore_checkpoint,
        rollback_description=ROLLBACK_RESTORES,
        changes="cohort_id",
    ),
    PlanTool(
        "generate_cohort",
        "Finds a cohort's participants and their count. A new, changed or outdated cohort needs this first.",
        CohortParameters,
        PERMISSION,
        ToolRisk.LOW,
        _make_title_explainer("Generate “{}” and count it"),
        _generate_cohort,
        prepare=_evaluate_cohort,
        rollback=_discard_generation,
        rollback_description="Returns to the generation before.",
        changes="cohort_id",
        reads_participants=True,
    ),
    PlanTool(
        "count_cohort",
        "Shows a generated cohort's count and attrition.",
        CohortParameters,
        PERMISSION,
        ToolRisk.READ_ONLY,
        _make_title_explainer("Count “{}”"),
        lambda access, parameters: _build_count_result(
            services.require_current_generation(access, _load_record(Cohort, access, parameters.cohort_id))
        ),
        reads_participants=True,
    ),
    PlanTool(
        "characterise_cohort",
        "Summarises a generated cohort's demographics and commonest terms.",
        CohortParameters,
        PERMISSION,
        ToolRisk.READ_ONLY,
        _make_title_explainer("Characterise “{}”"),
        _describe_cohort,
        reads_participants=True,
    ),
    PlanTool(
        "compare_cohorts",
        "Gives two generated cohorts' overlap, and their characteristics side by side.",
        CohortComparisonParameters,
        PERMISSION,
        ToolRisk.READ_ONLY,
        _make_title_explainer("Compare “{}” with “{}”"),
        _compare_cohorts,
        reads_participants=True,
    ),
    PlanTool(
        "export_results",
        "Writes a generated cohort's participants to a CSV file.",
        CohortParameters,
        PERMISSION,
        ToolRisk.MEDIUM,
        _explain_export,
        _export_cohort,
        prepare=lambda access, parameters: exports.build_export(
            access, _load_record(Cohort, access, parameters.cohort_id)
        ),
        rollback=_withdraw_export,
        rollback_description="Withdraws the file. Copies already downloaded are not recalled.",
        changes="cohort_id",
        reads_participants=True,
    ),
]
