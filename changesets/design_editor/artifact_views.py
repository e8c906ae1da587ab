"""Page views that add, edit and remove an artifact manually, and the edit form context shared
with review.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pydantic
from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from changesets.artifact_forms import (
    INPUT_PREFIX,
    ArtifactFormBuilder,
    find_list_spec,
    map_errors_to_inputs,
    parse_collapsed_entry,
    parse_form_data,
    parse_initial_values,
    parse_state,
)
from changesets.item_operations import find_dependents
from changesets.manual_edits import ManualEdit, find_pending_edits_changeset, save_manual_edits
from changesets.merging import EditConflictError, validate_artifact
from changesets.models import ChangeSet
from changesets.selectors import list_changeset_items
from changesets.validation import build_resulting_design
from metricis.core.errors import ConflictError, InvalidInputError, ServiceError
from metricis.core.forms import validate_form
from metricis.core.pages import redirect_with_message
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, parse_artifact
from metricis.design.design import Design
from metricis.design.models import get_working_design
from metricis.studies.base_views import StudyRequest, require_study_permission

MAX_WARNINGS_SHOWN = 3


class TargetChangeSetForm(forms.Form):
    changeset = forms.UUIDField(required=False)


class ListEntryForm(forms.Form):
    list_name = forms.CharField()
    token = forms.SlugField()
    state = forms.CharField(required=False)


def build_editor_context(
    model: type[Artifact],
    design: Design,
    state: Mapping[str, Any],
    base: Artifact | None,
    *,
    beside: Artifact | None,
    oid_fixed: bool,
    faults: Mapping[str, str] | None = None,
    conflict: EditConflictError | None = None,
    problem: str = "",
) -> dict[str, Any]:
    """What changesets/_editor.html needs. `base` is what the edit began from."""
    inputs = ArtifactFormBuilder(design, faults or {}).build_inputs(model, state, beside=beside)
    oid = next(one for one in inputs if one.name == INPUT_PREFIX + model.oid_field)
    oid.locked = oid_fixed
    oid.hint = "" if base else "Leave it empty to make it from the name."
    return {
        "editor": {
            "artifact_type": model.artifact_type,
            "inputs": inputs,
            "base": json.dumps(base.dump_state()) if base else "",
            "has_proposal": beside is not None,
            "conflict": conflict,
            "theirs": json.dumps(conflict.outcome.current.dump_state()) if conflict else "",
            "problem": problem or ("Some values need correcting. They are marked below." if faults else ""),
        }
    }


def resolve_submitted_state(request: StudyRequest, state: dict[str, Any]) -> dict[str, Any]:
    """Returns `state` or, if the user resolved a conflict for the other side, the merged state
    in `_theirs`.
    """
    return parse_state(request.POST["_theirs"]) if "_theirs" in request.POST else state


class ManualEditHandler:
    """Saves a manual edit to the ChangeSet in `?changeset=`, or else to the user's own pending ChangeSet."""

    def __init__(self, request: StudyRequest, artifact_type: str) -> None:
        if artifact_type not in ARTIFACT_TYPES:
            raise Http404("No such kind of artifact.")
        self.request, self.model, study = request, ARTIFACT_TYPES[artifact_type], request.study
        named = validate_form(TargetChangeSetForm(request.GET))["changeset"]
        self.requested_changeset = get_object_or_404(study.changesets, pk=named) if named else None
        self.changeset = self.requested_changeset or find_pending_edits_changeset(study, request.user)
        self.design = build_resulting_design(
            get_working_design(study), list_changeset_items(self.changeset) if self.changeset else []
        )

    def get_artifact(self) -> Artifact:
        oid = self.request.GET.get("oid", "")
        if found := self.design.get(self.model, oid):
            return found
        raise ConflictError(f"The design has no {self.model.noun} “{oid}”. It may have been removed.")

    def save_edit(
        self, oid: str, state: Mapping[str, Any] | None, base: Artifact | None = None
    ) -> HttpResponse:
        return self.save_edits(
            [ManualEdit(self.model.artifact_type, oid, state, base.dump_state() if base else None)]
        )

    def save_edits(self, edits: Sequence[ManualEdit], title: str = "") -> HttpResponse:
        request = self.request
        applies = request.POST.get("_then", "apply") == "apply" and not self.requested_changeset
        rationale = request.POST.get("_why", "")[:5000]
        changeset = save_manual_edits(
            study=request.study,
            actor=request.user,
            edits=[replace(edit, rationale=rationale) for edit in edits],
            title=title if applies else "",
            changeset=self.changeset,
            gather=True,
            apply=applies,
        )
        if self.requested_changeset:
            item = changeset.items.filter(artifact_type=self.model.artifact_type).order_by("revision").last()
            return redirect_with_message(request, f"{changeset.get_absolute_url()}?item={item and item.pk}")
        if applies:
            return _redirect_after_apply(request, changeset)
        message = (
            "Saved with your other edits. The design changes when you apply them from the ChangeSets tab."
        )
        return redirect_with_message(request, _get_next_url(request) or changeset, message=message)

    def render_page(self, template: str, **context: Any) -> HttpResponse:
        request = self.request
        back = (
            self.requested_changeset.get_absolute_url()
            if self.requested_changeset
            else _get_next_url(request, request.headers.get("Referer"))
        )
        context |= {
            "noun": self.model.noun,
            "requested_changeset": self.requested_changeset,
            "deferred_changeset": None if self.requested_changeset else self.changeset,
            "next": back,
            "back_url": back or reverse("changesets:changesets", args=[request.study.pk]),
            "change_reason": request.POST.get("_why", ""),
        }
        return render(request, template, context)


def _get_next_url(request: StudyRequest, default: str | None = None) -> str:
    url = request.POST.get("next") or request.GET.get("next") or default or ""
    is_same_host = url_has_allowed_host_and_scheme(url, request.get_host())
    return url if is_same_host and url.startswith(("/", "http")) else ""


def _redirect_after_apply(request: StudyRequest, changeset: ChangeSet) -> HttpResponse:
    draft = changeset.target_metadata_version
    response = redirect_with_message(
        request, _get_next_url(request) or draft, message=f"{changeset}: applied to {str(draft).lower()}."
    )
    for warning in [r for r in changeset.validation_results if r["item_id"]][:MAX_WARNINGS_SHOWN]:
        messages.warning(request, f"{warning['message']} {warning['fix']}")
    return response


@require_study_permission(get="manage_study_design", post="manage_study_design")
def artifact_create_view(request: StudyRequest, artifact_type: str) -> HttpResponse:
    handler = ManualEditHandler(request, artifact_type)
    return _handle_artifact_form(handler, None, parse_initial_values(handler.model, request.GET))


@require_study_permission(get="manage_study_design", post="manage_study_design")
def artifact_edit_view(request: StudyRequest, artifact_type: str) -> HttpResponse:
    handler = ManualEditHandler(request, artifact_type)
    sent = request.POST.get("_base")
    base = validate_artifact(artifact_type, parse_state(sent)) if sent else handler.get_artifact()
    return _handle_artifact_form(handler, base, base.dump_state())


def _handle_artifact_form(
    handler: ManualEditHandler, base: Artifact | None, state: dict[str, Any]
) -> HttpResponse:
    request, model = handler.request, handler.model
    error_context: dict[str, Any] = {}
    if request.method == "POST":
        state = parse_form_data(model, request.POST)
        try:
            submitted_state = resolve_submitted_state(request, state)
            # A new artifact's OID may be left for the service to make.
            parse_artifact(
                model.artifact_type,
                submitted_state | {model.oid_field: submitted_state.get(model.oid_field) or "-"},
            )
            return handler.save_edit(base.oid if base else "", submitted_state, base)
        except pydantic.ValidationError as error:
            error_context = {"faults": map_errors_to_inputs(error)}
        except EditConflictError as conflict:
            base, state, error_context = (
                conflict.now,
                conflict.outcome.proposed.dump_state(),
                {"conflict": conflict},
            )
        except ServiceError as service_error:
            error_context = {"problem": describe_service_error(service_error)}
    editor = build_editor_context(
        model, handler.design, state, base, beside=base, oid_fixed=bool(base), **error_context
    )
    return handler.render_page("changesets/edit.html", artifact=base, **editor)


def describe_service_error(service_error: ServiceError) -> str:
    if errors := service_error.details.get("validation_results"):
        faults = " ".join(f"{error['message']} {error['fix']}" for error in errors[:MAX_WARNINGS_SHOWN])
        return f"Not applied. {faults} Or save it for later, with the edits that complete it."
    return service_error.message


@require_study_permission(get="manage_study_design", post="manage_study_design")
def artifact_remove_view(request: StudyRequest, artifact_type: str) -> HttpResponse:
    handler, problem = ManualEditHandler(request, artifact_type), ""
    artifact = handler.get_artifact()
    if request.method == "POST":
        try:
            return handler.save_edit(artifact.oid, None)
        except ServiceError as service_error:
            problem = describe_service_error(service_error)
    affected = find_dependents(handler.design, artifact.key)
    return handler.render_page(
        "changesets/remove.html", artifact=artifact, affected=affected, problem=problem
    )


@require_study_permission(post="manage_study_design")
def artifact_list_entry_view(request: StudyRequest, artifact_type: str) -> HttpResponse:
    """The inputs of one entry of a list, when it is opened or added. Nothing is saved."""
    handler, values = ManualEditHandler(request, artifact_type), validate_form(ListEntryForm(request.POST))
    name, editor = values["list_name"], ArtifactFormBuilder(handler.design)
    input_spec = find_list_spec(handler.model, name)
    if input_spec.part is None:
        raise InvalidInputError("The form has no such list.")
    state = parse_collapsed_entry(input_spec.part, values["state"]) if values["state"] else {}
    opened = editor.build_entry(input_spec.part, name, values["token"], state, opened=True)
    return render(request, "changesets/_inputs.html#entries", {"entries": [opened]})
