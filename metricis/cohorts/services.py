"""Creating, changing, deleting and generating concept sets and cohorts."""

from collections.abc import Mapping
from itertools import count
from typing import Any
from uuid import UUID

import pydantic
from django.contrib.auth.models import User

from metricis.audit.trail import log_event
from metricis.cohorts.engine import CohortEvaluation, compute_basis_hash, evaluate_definition
from metricis.cohorts.models import (
    Cohort,
    ConceptSet,
    Generation,
    Named,
    get_data_revision,
    list_cohorts,
    list_concept_sets,
)
from metricis.cohorts.schemas import (
    DOMAINS,
    LEVELS,
    RECORD_COLUMNS,
    CohortDefinition,
    CohortSpec,
    ConceptSetSpec,
)
from metricis.cohorts.visits import map_study_visits
from metricis.cohorts.vocabulary import get_vocabulary, list_known_values
from metricis.core.errors import (
    ConflictError,
    InvalidInputError,
    PermissionDeniedError,
    format_validation_error,
)
from metricis.participants.sdtm.visit_names import tokenize_visit_name
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize
from metricis.studies.models import Study
from metricis.text.normalization import fold_case

PERMISSION = "manage_cohorts"
BLINDED = "This study is blinded, so a cohort cannot be defined by arm or shown if it was."


def parse_spec[Spec: pydantic.BaseModel](schema: type[Spec], values: Any) -> Spec:
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        raise InvalidInputError(format_validation_error(error)) from error


def _list_used_names[Kept: (ConceptSet, Cohort)](
    study: Study, model: type[Kept], excluded_id: UUID | None = None
) -> set[str]:
    rows = model.objects.filter(study=study, deleted=False).values_list("pk", "name")
    return {fold_case(name) for pk, name in rows if pk != excluded_id}


def generate_unique_name[Kept: (ConceptSet, Cohort)](study: Study, model: type[Kept], name: str) -> str:
    """`name`, with a number after it if it is taken."""
    taken = _list_used_names(study, model)
    numbered = (f"{name[:190]} ({n})" if n > 1 else name for n in count(1))
    return next(candidate for candidate in numbered if fold_case(candidate) not in taken)


def check_concepts(study: Study, spec: ConceptSetSpec, previous_spec: ConceptSetSpec | None = None) -> None:
    """Reject a term that is not in the study's data, as it would silently match nobody."""
    for concept in spec.concepts:
        if previous_spec and concept in previous_spec.concepts:
            continue
        study_vocabulary = get_vocabulary(study, spec.domain)
        if study_vocabulary.get(concept) is None:
            close = [
                f"{term.term} ({LEVELS[term.level]})" for term in study_vocabulary.search(concept.term, 5)
            ]
            raise InvalidInputError(
                f"{DOMAINS[spec.domain]} rows in this study have no {LEVELS[concept.level]} “{concept.term}”."
                + (f" The closest are: {', '.join(close)}." if close else "")
            )


def check_definition(access: StudyAccess, definition: CohortDefinition, domains: Mapping[UUID, str]) -> None:
    """`domains` gives the domain of each concept set that may be used."""
    if definition.uses_arms and not access.can_view_arms:
        raise PermissionDeniedError(BLINDED)
    for rule in definition.rules:
        if rule.concept_set_id and domains.get(rule.concept_set_id) != rule.kind:
            raise InvalidInputError(f"This study has no {rule.kind} concept set {rule.concept_set_id}.")
        if spec := rule.inline_spec:
            check_concepts(access.study, spec)
        for name, column in RECORD_COLUMNS.items():
            if values := getattr(rule, name):
                _check_values(access.study, rule.kind, column, values)


def _check_values(study: Study, kind: str, column: str, values: list[str]) -> None:
    known = list_known_values(study, kind, column)
    if not (unknown := [value for value in values if fold_case(value) not in map(fold_case, known)]):
        return
    noun = (column if kind in DOMAINS else kind).replace("_", " ")
    if kind in ("visit", "missed_visit"):
        visit = map_study_visits(study).get(tokenize_visit_name(unknown[0]))
        if visit and visit.is_arm_specific:
            raise InvalidInputError(
                f"Not every arm may have the visit “{visit.name}”, so it could reveal arms."
            )
        noun = "visit" if kind == "visit" else "scheduled visit"
    choices = f" Choose from: {', '.join(known[:40])}." if known else ""
    raise InvalidInputError(f"This study has no {noun} “{unknown[0]}”.{choices}")


def get_concept_set_domains(study: Study) -> dict[UUID, str]:
    return dict(list_concept_sets(study).values_list("pk", "domain"))


def list_cohorts_using(concept_set: ConceptSet) -> list[Cohort]:
    return [c for c in list_cohorts(concept_set.study) if concept_set.pk in c.definition.concept_set_ids]


def refresh_and_check(row: Named, expected_fingerprint: str = "") -> None:
    """Reload `row`. Raise `ConflictError` if it is deleted, or differs from a non-empty
    `expected_fingerprint`.
    """
    row.refresh_from_db()
    if row.deleted:
        raise ConflictError(f"“{row}” has been deleted.")
    if expected_fingerprint and expected_fingerprint != row.fingerprint:
        raise ConflictError(f"“{row}” has changed since you saw it, so nothing was saved. Look at it again.")


def _save_and_log[Kept: (ConceptSet, Cohort)](row: Kept, actor: User, verb: str, **values: Any) -> Kept:
    before = None if verb == "create" else row.state
    for name, value in values.items():
        setattr(row, name, value)
    noun = str(row._meta.verbose_name)
    if not row.deleted and fold_case(row.name) in _list_used_names(row.study, type(row), excluded_id=row.pk):
        raise ConflictError(f"Another {noun} is named “{row}”.")
    if row.state != before:
        row.save()
        log_event(
            row.study_id, actor, f"{noun.replace(' ', '_')}_{verb}", row, before=before, after=row.state
        )
    return row


def _build_concept_set_values(spec: ConceptSetSpec) -> dict[str, Any]:
    concepts = {(c.level, fold_case(c.term)): c.model_dump() for c in spec.concepts}
    return {"name": spec.name, "domain": spec.domain, "concepts": list(concepts.values())}


def create_concept_set(*, study: Study, actor: User, values: Mapping[str, Any]) -> ConceptSet:
    spec = parse_spec(ConceptSetSpec, values)
    with lock_and_authorize(study.pk, actor, PERMISSION):
        check_concepts(study, spec)
        return _save_and_log(
            ConceptSet(study=study, created_by=actor), actor, "create", **_build_concept_set_values(spec)
        )


def update_concept_set(
    *, concept_set: ConceptSet, actor: User, values: Mapping[str, Any], expected_fingerprint: str = ""
) -> ConceptSet:
    with lock_and_authorize(concept_set.study_id, actor, PERMISSION) as access:
        refresh_and_check(concept_set, expected_fingerprint)
        spec = parse_spec(ConceptSetSpec, {**concept_set.spec.model_dump(), **values})
        if spec.domain != concept_set.domain:
            raise InvalidInputError("A concept set cannot move to another domain. Make a new one.")
        check_concepts(access.study, spec, concept_set.spec)
        return _save_and_log(concept_set, actor, "update", **_build_concept_set_values(spec))


def delete_concept_set(*, concept_set: ConceptSet, actor: User) -> ConceptSet:
    with lock_and_authorize(concept_set.study_id, actor, PERMISSION):
        refresh_and_check(concept_set)
        if cohorts := list_cohorts_using(concept_set):
            raise ConflictError(f"The cohort “{cohorts[0]}” uses the concept set “{concept_set}”.")
        return _save_and_log(concept_set, actor, "delete", deleted=True)


def create_cohort(*, study: Study, actor: User, values: Mapping[str, Any]) -> Cohort:
    spec = parse_spec(CohortSpec, values)
    with lock_and_authorize(study.pk, actor, PERMISSION) as access:
        check_definition(access, spec, get_concept_set_domains(study))
        cohort = Cohort(study=study, created_by=actor)
        return _save_and_log(cohort, actor, "create", name=spec.name, criteria=spec.definition.to_json())


def update_cohort(
    *, cohort: Cohort, actor: User, values: Mapping[str, Any], expected_fingerprint: str = ""
) -> Cohort:
    with lock_and_authorize(cohort.study_id, actor, PERMISSION) as access:
        refresh_and_check(cohort, expected_fingerprint)
        spec = parse_spec(CohortSpec, {"name": cohort.name, **cohort.criteria, **values})
        check_definition(access, spec, get_concept_set_domains(access.study))
        return _save_and_log(cohort, actor, "update", name=spec.name, criteria=spec.definition.to_json())


def clone_cohort(*, cohort: Cohort, actor: User, name: str = "") -> Cohort:
    with lock_and_authorize(cohort.study_id, actor, PERMISSION) as access:
        refresh_and_check(cohort)
        name = name or generate_unique_name(access.study, Cohort, f"{cohort.name[:180]} copy")
        return create_cohort(study=access.study, actor=actor, values={"name": name, **cohort.criteria})


def delete_cohort(*, cohort: Cohort, actor: User) -> Cohort:
    with lock_and_authorize(cohort.study_id, actor, PERMISSION):
        refresh_and_check(cohort)
        return _save_and_log(cohort, actor, "delete", deleted=True)


def restore_state[Kept: (ConceptSet, Cohort)](*, row: Kept, actor: User, state: Mapping[str, Any]) -> Kept:
    """Puts back an earlier `state`, even of what has been deleted."""
    with lock_and_authorize(row.study_id, actor, PERMISSION) as access:
        row.refresh_from_db()
        needed = CohortDefinition.model_validate(state.get("criteria", {})).concept_set_ids
        if deleted_set := ConceptSet.objects.filter(
            pk__in=needed - set(get_concept_set_domains(access.study))
        ).first():
            raise ConflictError(
                f"“{row}” used the concept set “{deleted_set}”, which has since been deleted."
            )
        return _save_and_log(row, actor, "restore", **state)


def compute_current_basis(cohort: Cohort) -> str:
    definition = cohort.definition
    return compute_basis_hash(definition, ConceptSet.objects.in_bulk(definition.concept_set_ids))


def generate_cohort(*, cohort: Cohort, actor: User, outcome: CohortEvaluation | None = None) -> Generation:
    """The definition is evaluated before the study is locked. `outcome` is that evaluation, if
    already done.
    """
    study = get_study_access(cohort.study_id, actor, PERMISSION).study
    outcome = outcome or evaluate_definition(study, cohort.definition)
    with lock_and_authorize(study.pk, actor, PERMISSION) as access:
        refresh_and_check(cohort)
        if cohort.definition.uses_arms and not access.can_view_arms:
            raise PermissionDeniedError(BLINDED)
        if outcome.basis != compute_current_basis(cohort):
            raise ConflictError(f"“{cohort}” was changed while it was being generated. Generate it again.")
        generation = cohort.current = Generation.objects.create(
            cohort=cohort,
            count=len(outcome.members),
            total=outcome.total,
            attrition=outcome.attrition,
            members=" ".join(outcome.members),
            basis=outcome.basis,
            data_revision=outcome.data_revision,
            uses_arms=cohort.definition.uses_arms,
            created_by=actor,
        )
        cohort.save(update_fields=["current"])
        counted = {"blinded" if generation.uses_arms else "after": {"count": generation.count}}
        log_event(study.pk, actor, "cohort_generate", cohort, data={"generation": generation.pk}, **counted)
        return generation


def discard_generation(*, generation: Generation, actor: User) -> None:
    """Removes a cohort's newest generation, so that the one before it is current again."""
    cohort = generation.cohort
    with lock_and_authorize(cohort.study_id, actor, PERMISSION):
        cohort.refresh_from_db()
        if cohort.current_id != generation.pk:
            raise ConflictError(f"“{cohort}” has been generated again since.")
        if generation.exports.exists():
            raise ConflictError(f"“{cohort}” has been exported since it was generated.")
        log_event(cohort.study_id, actor, "cohort_discard", cohort, data={"generation": generation.pk})
        generation.delete()
        cohort.current = cohort.generations.defer("members").order_by("created_at").last()
        cohort.save(update_fields=["current"])


def get_visible_generation(access: StudyAccess, cohort: Cohort) -> Generation | None:
    current = cohort.current
    return current if current and (access.can_view_arms or not current.uses_arms) else None


def get_outdated_reason(cohort: Cohort) -> str:
    """Why generating the cohort again might give other members; "" if it would not."""
    if cohort.current is None:
        return "It has not been generated."
    if cohort.current.basis != compute_current_basis(cohort):
        return "Its definition or a concept set has changed since it was generated."
    if cohort.current.data_revision != get_data_revision(cohort.study_id):
        return "Participant data has changed since it was generated."
    return ""


def regenerate_if_outdated(*, cohort: Cohort, actor: User) -> None:
    if get_outdated_reason(cohort):
        generate_cohort(cohort=cohort, actor=actor)


def require_current_generation(access: StudyAccess, cohort: Cohort) -> Generation:
    """The cohort's newest generation, if it is up to date and this person may see it."""
    access.require(PERMISSION)
    if reason := get_outdated_reason(cohort):
        raise ConflictError(f"Generate “{cohort}” first. {reason}")
    if (generation := get_visible_generation(access, cohort)) is None:
        raise PermissionDeniedError(BLINDED)
    return generation


def get_cohort_members(access: StudyAccess, cohort_id: UUID | str) -> tuple[Cohort, set[UUID]]:
    """A cohort and its participants' keys as of now, for filtering a report. Nothing is written."""
    access.require(PERMISSION)
    try:
        cohort = list_cohorts(access.study).get(pk=UUID(str(cohort_id)))
    except (ValueError, Cohort.DoesNotExist) as error:
        raise InvalidInputError("This study has no such cohort.") from error
    if cohort.definition.uses_arms and not access.can_view_arms:
        raise PermissionDeniedError(BLINDED)
    if get_outdated_reason(cohort):
        return cohort, set(map(UUID, evaluate_definition(access.study, cohort.definition).members))
    return cohort, set(map(UUID, require_current_generation(access, cohort).keys))
