"""Pages for documents. Files and page images are served only here, behind a role check."""

from uuid import UUID

from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404

from documents import services
from documents.citations import CitationDisplay
from documents.filters import DocumentFilterSet
from documents.forms import UploadForm
from documents.models import AgentDocument, ProcessingStatus
from documents.processing import ensure_page_image
from documents.purge import purge_documents
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import (
    paginate_rows,
    redirect_with_message,
    render_form_page,
    render_page_or_fragment,
)
from metricis.design.proposals import SourceCitation
from metricis.studies.base_views import StudyRequest, require_study_permission


@require_study_permission(get="see_changesets", post="manage_documents")
def document_list_view(request: StudyRequest) -> HttpResponse:
    form = UploadForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with capture_form_errors(form):
            uploaded = services.upload_document(study=request.study, actor=request.user, **form.cleaned_data)
            return redirect_with_message(
                request, "documents:documents", request.study.pk, message=f"{uploaded} is uploaded."
            )
    archived = "archived" in request.GET
    rows = DocumentFilterSet({"archived": archived}, request.study.documents.select_related("uploaded_by")).qs
    page = paginate_rows(request, rows)
    busy = any(document.is_being_read for document in page)
    context = {"page": page, "is_processing": busy, "archived": archived, "form": form}
    if form.errors:
        return render_form_page(request, "documents/list.html", context)
    return render_page_or_fragment(
        request, "documents/list.html", context, fragment="documents/list.html#rows"
    )


@require_study_permission(get="see_changesets")
def document_detail_view(request: StudyRequest, document_id: UUID) -> HttpResponse:
    found = get_object_or_404(request.study.documents, pk=document_id)
    page = paginate_rows(request, found.page_sizes, size=1)
    context = {
        "document": found,
        "page": page,
        "citation_display": CitationDisplay(found, SourceCitation(page=page.number)),
    }
    return render_page_or_fragment(
        request, "documents/detail.html", context, fragment="documents/detail.html#viewer"
    )


@require_study_permission(post="manage_documents")
def document_archive_view(request: StudyRequest, document_id: UUID) -> HttpResponse:
    found = get_object_or_404(request.study.documents, pk=document_id)
    services.archive_document(document=found, actor=request.user)
    return redirect_with_message(
        request,
        "documents:documents",
        request.study.pk,
        message=f"{found} is archived. Citations of it still open.",
    )


@require_study_permission(post="manage_documents")
def document_purge_view(request: StudyRequest) -> HttpResponse:
    purge_documents(study=request.study, actor=request.user)
    message = "The purge has started. The audit trail lists each file that it deletes or rewrites."
    return redirect_with_message(request, "documents:documents", request.study.pk, message=message)


def build_file_response(found: AgentDocument) -> FileResponse:
    """Until it has been read, a file may hold participants' records."""
    if found.processing_status != ProcessingStatus.READY:
        raise Http404("The file is not available.")
    return FileResponse(
        found.path.open("rb"), as_attachment=True, filename=found.filename, content_type=found.mime_type
    )


@require_study_permission(get="see_changesets")
def document_file_view(request: StudyRequest, document_id: UUID) -> FileResponse:
    return build_file_response(get_object_or_404(request.study.documents, pk=document_id))


@require_study_permission(get="see_changesets")
def page_image_view(request: StudyRequest, document_id: UUID, page: int) -> FileResponse:
    found = get_object_or_404(request.study.documents, pk=document_id)
    if not 1 <= page <= len(found.page_sizes):
        raise Http404("No such page.")
    return FileResponse(
        ensure_page_image(found, page).open("rb"), headers={"Cache-Control": "private, max-age=900"}
    )
