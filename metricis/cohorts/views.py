"""The pages of cohorts and concept sets."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render

from metricis.cohorts import exports, profiles, services
from metricis.cohorts.engine import compute_basis_hash
from metricis.cohorts.forms import CohortCriterionForm, CohortNameForm, ConceptSetCreateForm, remove_criterion
from metricis.cohorts.models import Cohort, ConceptSet, get_data_revision, list_cohorts, list_concept_sets
from metricis.cohorts.schemas import LEVELS
from metricis.cohorts.services import PERMISSION
from metricis.cohorts.vocabulary import get_vocabulary
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import (
    paginate_rows,
    redirect_with_message,
    render_form_page,
    render_page_or_fragment,
)
from metricis.studies.base_views import StudyRequest, require_study_permission


def _get_cohort(request: StudyRequest, cohort_id: UUID) -> Cohort:
    return get_object_or_404(list_cohorts(request.study), pk=cohort_id)


def _build_rename_form(request: StudyRequest, record: Cohort | ConceptSet) -> CohortNameForm:
    data = request.POST if "name" in request.POST else None
    return CohortNameForm(data, initial={"name": record.name}, auto_id="new-%s")


def _get_concept_set(request: StudyRequest, concept_set_id: UUID) -> ConceptSet:
    return get_object_or_404(list_concept_sets(request.study), pk=concept_set_id)


@require_study_permission(get=PERMISSION, post=PERMISSION)
def cohort_list_view(request: StudyRequest) -> HttpResponse:
    form = CohortNameForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            created = services.create_cohort(
                study=request.study, actor=request.user, values=form.cleaned_data
            )
            services.generate_cohort(cohort=created, actor=request.user)
            return redirect_with_message(request, created)
    return _render_cohort_list(request, form, ConceptSetCreateForm(auto_id="set_%s"))


def _render_cohort_list(
    request: StudyRequest, form: CohortNameForm, set_form: ConceptSetCreateForm
) -> HttpResponse:
    study = request.study
    sets, revision = list_concept_sets(study).in_bulk(), get_data_revision(study.pk)
    names, page, rows = (
        {pk: s.name for pk, s in sets.items()},
        paginate_rows(request, list_cohorts(study)),
        [],
    )
    for cohort in page:
        generation, definition = services.get_visible_generation(request.access, cohort), cohort.definition
        is_current = generation and (generation.basis, generation.data_revision) == (
            compute_basis_hash(definition, sets),
            revision,
        )
        rows.append(
            {
                "cohort": cohort,
                "generation": generation,
                "fresh": is_current,
                "lines": definition.format_lines(names),
            }
        )
    context = {
        "page": page,
        "rows": rows,
        "sets": sets.values(),
        "form": form,
        "set_form": set_form,
        "has_participants": study.participants.exists(),
    }
    return render_form_page(request, "cohorts/list.html", context)


@require_study_permission(get=PERMISSION, post=PERMISSION)
def cohort_detail_view(request: StudyRequest, cohort_id: UUID) -> HttpResponse:
    """A POST renames it, or adds or removes a criterion and generates it again."""
    cohort, access, post_data = _get_cohort(request, cohort_id), request.access, request.POST
    definition, rename_form = cohort.definition, _build_rename_form(request, cohort)
    is_adding = request.method == "POST" and not {"name", "remove"} & post_data.keys()
    form = CohortCriterionForm(access, definition, post_data if is_adding else request.GET, is_adding)

    def save_cohort(values: dict[str, Any]) -> HttpResponse:
        services.update_cohort(
            cohort=cohort, actor=request.user, values=values, expected_fingerprint=post_data.get("seen", "")
        )
        if "name" not in values:
            services.generate_cohort(cohort=cohort, actor=request.user)
        return redirect_with_message(request, cohort)

    if rename_form.is_valid():
        with capture_form_errors(rename_form):
            return save_cohort(rename_form.cleaned_data)
    elif form.is_valid():
        with capture_form_errors(form):
            return save_cohort(form.build_criteria())
    elif "remove" in post_data:
        return save_cohort(remove_criterion(definition, post_data["remove"]))
    outdated = services.get_outdated_reason(cohort)
    generation = None if outdated else services.get_visible_generation(access, cohort)
    names = dict(list_concept_sets(request.study).values_list("pk", "name"))
    rows = [
        (generation.attrition[n] if generation else {})
        | {
            "role": role,
            "rules": [(rule.format_label(names), rule.concept_set_id) for rule in criterion.any_of],
        }
        for n, (role, criterion) in enumerate(definition.iter_criteria())
    ]
    context: dict[str, Any] = {"cohort": cohort, "form": form, "generation": generation, "rows": rows}
    context |= {"outdated": outdated or ("" if generation else services.BLINDED)}
    context["others"] = list_cohorts(request.study).exclude(pk=cohort.pk)
    if generation:
        page = context["page"] = paginate_rows(request, generation.keys, 25)
        context["members"] = exports.list_member_rows(access, list(page))
    context["rename_form"] = rename_form
    if request.method == "POST":
        return render_form_page(request, "cohorts/cohort.html", context)
    return render_page_or_fragment(
        request, "cohorts/cohort.html", context, fragment="cohorts/cohort.html#criterion_fields"
    )


@require_study_permission(post=PERMISSION)
def cohort_generate_view(request: StudyRequest, cohort_id: UUID) -> HttpResponse:
    return redirect_with_message(
        request, services.generate_cohort(cohort=_get_cohort(request, cohort_id), actor=request.user).cohort
    )


@require_study_permission(post=PERMISSION)
def cohort_clone_view(request: StudyRequest, cohort_id: UUID) -> HttpResponse:
    created = services.clone_cohort(cohort=_get_cohort(request, cohort_id), actor=request.user)
    services.generate_cohort(cohort=created, actor=request.user)
    return redirect_with_message(request, created, message="This is the copy.")


@require_study_permission(post=PERMISSION)
def cohort_delete_view(request: StudyRequest, cohort_id: UUID) -> HttpResponse:
    deleted = services.delete_cohort(cohort=_get_cohort(request, cohort_id), actor=request.user)
    return redirect_with_message(
        request, "cohorts:cohorts", request.study.pk, message=f"“{deleted}” is deleted."
    )


@require_study_permission(get=PERMISSION)
def cohort_characteristics_view(request: StudyRequest, cohort_id: UUID) -> HttpResponse:
    cohort = _get_cohort(request, cohort_id)
    context = {"cohort": cohort, "profile": profiles.describe_cohort(request.access, cohort)}
    return render(request, "cohorts/profile.html", context)


@require_study_permission(get=PERMISSION)
def cohort_compare_view(request: StudyRequest, cohort_id: UUID, other_cohort_id: UUID) -> HttpResponse:
    first, other = _get_cohort(request, cohort_id), _get_cohort(request, other_cohort_id)
    context = {
        "cohort": first,
        "other": other,
        "profile": profiles.compare_cohorts(request.access, first, other),
    }
    return render(request, "cohorts/profile.html", context)


@require_study_permission(post=PERMISSION)
def cohort_export_view(request: StudyRequest, cohort_id: UUID) -> HttpResponse:
    created = exports.export_cohort(cohort=_get_cohort(request, cohort_id), actor=request.user)
    return redirect_with_message(request, "cohorts:cohort-file", request.study.pk, created.pk)


@require_study_permission(get=PERMISSION)
def export_download_view(request: StudyRequest, export_id: UUID) -> StreamingHttpResponse:
    export = get_object_or_404(exports.list_exports(request.study), pk=export_id)
    return exports.download_export(export=export, actor=request.user)


@require_study_permission(post=PERMISSION)
def concept_set_create_view(request: StudyRequest) -> HttpResponse:
    form = ConceptSetCreateForm(request.POST, auto_id="set_%s")
    if form.is_valid():
        with capture_form_errors(form):
            created = services.create_concept_set(
                study=request.study, actor=request.user, values=form.cleaned_data
            )
            return redirect_with_message(request, created)
    return _render_cohort_list(request, CohortNameForm(), form)


@require_study_permission(get=PERMISSION, post=PERMISSION)
def concept_set_detail_view(request: StudyRequest, concept_set_id: UUID) -> HttpResponse:
    """A POST renames it, or adds, excludes or removes a term, or turns a term's descendants on or off."""
    concept_set, post_data = _get_concept_set(request, concept_set_id), request.POST
    rename_form = _build_rename_form(request, concept_set)

    def save_concept_set(values: dict[str, Any]) -> HttpResponse:
        services.update_concept_set(
            concept_set=concept_set,
            actor=request.user,
            values=values,
            expected_fingerprint=post_data.get("seen", ""),
        )
        return redirect_with_message(request, request.get_full_path())

    if rename_form.is_valid():
        with capture_form_errors(rename_form):
            return save_concept_set(rename_form.cleaned_data)
    elif request.method == "POST" and not rename_form.is_bound:
        concepts = [
            concept | {"descendants": concept["descendants"] != (str(n) == post_data.get("toggle"))}
            for n, concept in enumerate(concept_set.concepts)
            if str(n) != post_data.get("remove")
        ]
        if choice := post_data.get("add") or post_data.get("exclude"):
            level, _, term = choice.partition(":")
            concepts.append({"level": level, "term": term, "excluded": "exclude" in post_data})
        return save_concept_set({"concepts": concepts})
    study_vocabulary, query = (
        get_vocabulary(request.study, concept_set.domain),
        request.GET.get("q", "")[:200],
    )
    chosen = [(concept, study_vocabulary.get(concept)) for concept in concept_set.spec.concepts]
    context = {
        "set": concept_set,
        "selected_concepts": chosen,
        "query": query,
        "terms": [
            term for term in study_vocabulary.search(query) if all(term is not taken for _, taken in chosen)
        ],
        "levels": LEVELS,
        "referencing_cohorts": services.list_cohorts_using(concept_set),
        "rename_form": rename_form,
    }
    if rename_form.errors:
        return render_form_page(request, "cohorts/concept_set.html", context)
    return render_page_or_fragment(
        request, "cohorts/concept_set.html", context, fragment="cohorts/concept_set.html#terms"
    )


@require_study_permission(post=PERMISSION)
def concept_set_delete_view(request: StudyRequest, concept_set_id: UUID) -> HttpResponse:
    deleted = services.delete_concept_set(
        concept_set=_get_concept_set(request, concept_set_id), actor=request.user
    )
    return redirect_with_message(
        request, "cohorts:cohorts", request.study.pk, message=f"“{deleted}” is deleted."
    )
