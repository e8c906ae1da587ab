"""The form library's pages."""

from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from metricis.core.errors import ConflictError
from metricis.core.forms import ReasonForm, capture_form_errors, get_post_data
from metricis.core.pages import paginate_rows, redirect_with_message, render_form_page
from metricis.design.formatting import format_count
from metricis.exchange.formats import MAX_BYTES
from metricis.library import services
from metricis.library.forms import AliasesForm, LibraryImportForm
from metricis.library.models import LibraryForm, build_name_key

MAX_NOTES_SHOWN = 20


class UserRequest(HttpRequest):
    user: User


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def library_list_view(request: UserRequest) -> HttpResponse:
    library_forms = LibraryForm.objects.visible_to(request.user)
    form = LibraryImportForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with capture_form_errors(form):
            file = form.cleaned_data["file"]
            result = services.import_library_forms(
                actor=request.user, filename=file.name, content=file.read(MAX_BYTES + 1)
            )
            for note in result.notes[:MAX_NOTES_SHOWN]:
                messages.warning(request, note)
            if hidden_count := len(result.notes[MAX_NOTES_SHOWN:]):
                messages.warning(request, f"{format_count(hidden_count, 'more note')} did not fit here.")
            message = f"Imported {format_count(len(result.saved), 'form')}."
            return redirect_with_message(request, "library:library", message=message)
    matching = library_forms.filter(key__contains=build_name_key(request.GET.get("q", "")))
    return render_form_page(
        request, "library/list.html", {"page": paginate_rows(request, matching), "form": form}
    )


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def library_form_view(request: UserRequest, form_id: UUID) -> HttpResponse:
    """A POST with a `reason` retires the form; any other sets its other names."""
    library_form = get_object_or_404(LibraryForm.objects.visible_to(request.user), pk=form_id)
    is_retiring = "reason" in request.POST
    initial = {"aliases": "\n".join(library_form.version.aliases)}
    aliases_form = AliasesForm(None if is_retiring else get_post_data(request), initial=initial)
    retire_form = ReasonForm(request.POST if is_retiring else None)
    if aliases_form.is_valid():
        with capture_form_errors(aliases_form, ConflictError):
            services.set_aliases(library_form=library_form, actor=request.user, **aliases_form.cleaned_data)
            return redirect_with_message(request, library_form, message="The names are saved.")
    if retire_form.is_valid():
        services.retire_library_form(
            library_form=library_form, actor=request.user, **retire_form.cleaned_data
        )
        return redirect_with_message(request, library_form, message=f"{library_form} is retired.")
    context = {
        "library_form": library_form,
        "versions": library_form.versions.select_related("created_by").defer("form_state", "rule_states"),
        "aliases_form": aliases_form,
        "retire_form": retire_form,
    }
    return render_form_page(request, "library/form.html", context)
