"""A version's export page."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.models import MetadataVersion
from metricis.exchange import services
from metricis.exchange.formats import FORMATS
from metricis.exchange.usdm.study import list_missing_values
from metricis.studies.base_views import StudyRequest, require_study_permission


def _get_version(request: StudyRequest, version_id: UUID) -> MetadataVersion:
    return get_object_or_404(MetadataVersion.objects.visible_to(request.access), pk=version_id)


@require_study_permission(get="see_versions")
def export_page_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    version = _get_version(request, version_id)
    documents = {document.format_name: document for document in services.list_prepared_documents(version)}
    context = {
        "version": version,
        "formats": [entry for entry in FORMATS.values() if not entry.is_document],
        "documents": [(entry, documents.get(entry.name)) for entry in FORMATS.values() if entry.is_document],
        "missing_usdm_values": list_missing_values(version.design),
        "study_info": next(iter(version.design.all(StudyInfo)), None),
    }
    return render(request, "exchange/export.html", context)


@require_study_permission(get="see_versions", post="see_versions")
def export_document_view(request: StudyRequest, version_id: UUID, format_name: str) -> HttpResponse:
    """A document's card. A POST starts generating the document."""
    version = _get_version(request, version_id)
    if request.method == "POST":
        services.prepare_document(version=version, format_name=format_name, actor=request.user)
    document = services.list_prepared_documents(version).filter(format_name=format_name).first()
    context = {"version": version, "format": services.get_format(format_name), "document": document}
    return render(request, "exchange/_document.html", context)


@require_study_permission(get="see_versions")
def export_losses_view(request: StudyRequest, version_id: UUID, format_name: str) -> HttpResponse:
    found = services.list_export_losses(_get_version(request, version_id), format_name)
    return render(request, "exchange/_losses.html", {"losses": found})


@require_study_permission(get="see_versions")
def export_file_view(request: StudyRequest, version_id: UUID, format_name: str) -> HttpResponse:
    version = _get_version(request, version_id)
    return services.build_download_response(
        services.export_version(version=version, format_name=format_name, actor=request.user)
    )
