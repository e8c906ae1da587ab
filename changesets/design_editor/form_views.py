"""Pages that edit a form as a whole: the field grid, splitting, merging and the form library."""

import json

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict

from changesets.artifact_forms import parse_state
from changesets.design_editor import form_edits
from changesets.design_editor.artifact_views import ManualEditHandler, describe_service_error
from changesets.design_editor.field_grid import (
    COLUMN_HEADERS,
    MAX_ROWS,
    FieldGridRow,
    build_grid_row,
    parse_grid_rows,
)
from changesets.manual_edits import ManualEdit
from changesets.merging import validate_artifact
from metricis.core.errors import ConflictError, InvalidInputError, ServiceError
from metricis.core.pages import redirect_with_message
from metricis.design.artifacts.forms import FormDef
from metricis.design.design import Design
from metricis.library.models import MANAGE_PERMISSION, LibraryForm
from metricis.library.services import save_study_form
from metricis.studies.base_views import StudyRequest, require_study_permission

BLANK_ROW_COUNT = 3


class FormOperationForm(forms.Form):
    def __init__(self, data: QueryDict | None, design: Design, form: FormDef) -> None:
        super().__init__(data)
        self.design, self.form = design, form
        self.set_choices(design, form)

    def set_choices(self, design: Design, form: FormDef) -> None:
        """Fills the choices that depend on the design."""

    def build_edits(self) -> tuple[list[ManualEdit], str]:
        """Returns the edits and the title of their ChangeSet."""
        raise NotImplementedError


class FormSplitForm(FormOperationForm):
    name = forms.CharField(label="Name of the new form", max_length=300)
    variables = forms.MultipleChoiceField(label="Fields to move to it", widget=forms.CheckboxSelectMultiple)

    def set_choices(self, design: Design, form: FormDef) -> None:
        self.fields["variables"].choices = [(f.name, f.label or f.name) for f in form.fields]  # type: ignore[attr-defined]

    def build_edits(self) -> tuple[list[ManualEdit], str]:
        edits = form_edits.build_split_edits(self.design, self.form, **self.cleaned_data)
        return edits, f"Split {self.cleaned_data['name']} from {self.form.name}"


class FormMergeForm(FormOperationForm):
    other = forms.ChoiceField(label="Form to merge into this one")

    def set_choices(self, design: Design, form: FormDef) -> None:
        others = [(other.oid, other.name) for other in design.forms if other.oid != form.oid]
        self.fields["other"].choices = [("", "Choose a form"), *others]  # type: ignore[attr-defined]

    def build_edits(self) -> tuple[list[ManualEdit], str]:
        other = form_edits.get_form(self.design, self.cleaned_data["other"])
        return form_edits.build_merge_edits(
            self.design, self.form, other
        ), f"Merged {other.name} into {self.form.name}"


class FormFillForm(FormOperationForm):
    library_form = forms.ModelChoiceField(
        LibraryForm.objects.active().select_related("current").order_by("key"),
        label="Library form",
        empty_label="Choose a form",
    )

    def build_edits(self) -> tuple[list[ManualEdit], str]:
        version = self.cleaned_data["library_form"].version
        edits = form_edits.build_library_edits(self.design, self.form, version.form, version.rules)
        return edits, f"Filled {self.form.name} from the library's {version}"


OPERATIONS: dict[str, tuple[type[FormOperationForm], str, str]] = {
    "split": (
        FormSplitForm,
        "Split",
        "The new form is collected at the same visits, and takes its fields' edit checks.",
    ),
    "merge": (FormMergeForm, "Merge", "Each visit goes on collecting exactly the fields that it does now."),
    "fill": (FormFillForm, "Fill", "The library form's fields and edit checks replace this form's."),
}


@require_study_permission(get="manage_study_design", post="manage_study_design")
def field_grid_view(request: StudyRequest) -> HttpResponse:
    handler = ManualEditHandler(request, FormDef.artifact_type)
    if "oid" not in request.GET:
        return redirect_with_message(request, "design_editor:design-forms", request.study.pk)
    # The rows refer to the form as the page first showed it, which is merged with any change since.
    sent = request.POST.get("_base")
    form = validate_artifact(FormDef.artifact_type, parse_state(sent)) if sent else handler.get_artifact()
    assert isinstance(form, FormDef)
    rows, problem = [build_grid_row(field) for field in form.fields], ""
    if request.method == "POST":
        rows = _read_rows(request)
        try:
            return _save_rows(handler, form, rows)
        except ServiceError as error:
            problem = describe_service_error(error)
    blank_row = FieldGridRow(dict.fromkeys(COLUMN_HEADERS, ""))
    return handler.render_page(
        "design_editor/field_grid.html",
        artifact=form,
        base_state=json.dumps(form.dump_state()),
        rows=rows or [blank_row] * BLANK_ROW_COUNT,
        blank_row=blank_row,
        column_headers=COLUMN_HEADERS,
        problem=problem,
        offers_library=request.user.has_perm(MANAGE_PERMISSION),
        to_library="to_library" in request.POST if request.method == "POST" else form.stub,
    )


def _read_rows(request: StudyRequest) -> list[FieldGridRow]:
    original_names, *columns = (request.POST.getlist(name) for name in ("original_name", *COLUMN_HEADERS))
    if len(original_names) > MAX_ROWS or any(len(column) != len(original_names) for column in columns):
        raise InvalidInputError(f"The grid must have up to {MAX_ROWS:,} rows, each with every column.")
    return [
        FieldGridRow(dict(zip(COLUMN_HEADERS, cells, strict=True)), name)
        for name, *cells in zip(original_names, *columns, strict=True)
    ]


def _save_rows(handler: ManualEditHandler, form: FormDef, rows: list[FieldGridRow]) -> HttpResponse:
    request = handler.request
    fields = parse_grid_rows(rows, {field.name: field for field in form.fields})
    if any(row.errors for row in rows):
        raise InvalidInputError("Some cells need correcting. They are marked below.")
    if not (edits := form_edits.build_field_edits(handler.design, form, fields)):
        raise InvalidInputError("Nothing was changed.")
    response = handler.save_edits(edits, f"Edited the fields of {form.name}"[:300])
    for edit in (edit for edit in edits if edit.after_state is None):
        name = handler.design.get_name((edit.artifact_type, edit.artifact_oid))
        messages.warning(request, f"The edit check “{name}” was removed with its field.")
    if "to_library" in request.POST:
        design = ManualEditHandler(request, FormDef.artifact_type).design
        try:
            save_study_form(actor=request.user, design=design, form=form_edits.get_form(design, form.oid))
            messages.success(request, f"{form.name} is also in the form library.")
        except ServiceError as error:
            messages.warning(request, f"It was not saved to the form library. {error.message}")
    return response


@require_study_permission(get="manage_study_design", post="manage_study_design")
def form_operation_view(request: StudyRequest, operation: str) -> HttpResponse:
    handler = ManualEditHandler(request, FormDef.artifact_type)
    if "oid" not in request.GET or operation not in OPERATIONS:
        return redirect_with_message(request, "design_editor:design-forms", request.study.pk)
    form = form_edits.get_form(handler.design, request.GET["oid"])
    form_class, verb, explanation = OPERATIONS[operation]
    operation_form = form_class(request.POST if request.method == "POST" else None, handler.design, form)
    if operation_form.is_valid():
        try:
            edits, title = operation_form.build_edits()
            return handler.save_edits(edits, title[:300])
        except (InvalidInputError, ConflictError) as error:
            operation_form.add_error(None, describe_service_error(error))
    return handler.render_page(
        "design_editor/form_operation.html",
        artifact=form,
        form=operation_form,
        verb=verb,
        explanation=explanation,
    )


@require_study_permission(post="manage_study_design")
def form_to_library_view(request: StudyRequest) -> HttpResponse:
    design = ManualEditHandler(request, FormDef.artifact_type).design
    form = form_edits.get_form(design, request.GET.get("oid", ""))
    library_form = save_study_form(actor=request.user, design=design, form=form)
    message = (
        f"Saved as version {library_form.version.number}. Checks on "
        "criteria or other forms stay in the study."
    )
    return redirect_with_message(request, library_form, message=message)
