"""Claude's paraphrase of a version diff's built-in explanation, which is always shown as well."""

from dataclasses import dataclass
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from ai_assistant.llm.config import has_api_key
from ai_assistant.llm.grounding import find_unsupported_numbers, normalize_text
from ai_assistant.llm.reply import LLMOutput
from ai_assistant.llm.service import LLMCaller, get_unavailable_reason, query_model
from ai_assistant.serializers import DiffParaphraseSerializer
from changesets.design_editor.api import AGAINST_PARAMETER
from changesets.design_editor.comparison import VersionComparison
from metricis.audit.trail import log_event
from metricis.design.artifacts.base import replace_unprintable
from metricis.studies.access import lock_and_authorize
from metricis.studies.base_views import StudyAPIView, StudyRequest, require_study_permission

PERMISSION = "see_changesets"


class ParaphraseOutput(LLMOutput):
    paragraphs: list[str]


@dataclass(frozen=True)
class DiffParaphrase:
    """If `paragraphs` is empty, `note` gives the reason."""

    paragraphs: list[str]
    note: str


def generate_paraphrase(comparison: VersionComparison) -> DiffParaphrase:
    """Claude's text is used only if it names every breaking change and has no number absent from
    the diff.
    """
    access, explanation = comparison.access, comparison.explanation
    access.require(PERMISSION)
    if not explanation.points:
        return DiffParaphrase([], explanation.summary)
    points = [
        {
            "name": comparison.name_of((p.artifact_type, p.oid)),
            "change": p.text,
            "level": p.level,
            "reason": p.reason,
        }
        for p in explanation.points
    ]
    data = {"differences": {"summary": explanation.summary, "changes": points}}
    reply = query_model(LLMCaller(access.study, access.user), "explain.v1", data, ParaphraseOutput)
    prose = DiffParaphrase([], reply.note)
    if reply.answer:
        paragraphs = [replace_unprintable(text) for text in reply.answer.paragraphs if text.strip()]
        text = normalize_text(" ".join(paragraphs))
        source = " ".join([explanation.summary, *(point.text for point in explanation.points)])
        unnamed = [p for p in points if p["level"] == "breaking" and normalize_text(p["name"]) not in text]
        if find_unsupported_numbers(text, source):
            prose = DiffParaphrase(
                [], "Claude's wording is not shown: it had numbers that are not in the differences."
            )
        elif unnamed or not paragraphs:
            prose = DiffParaphrase([], "Claude's wording is not shown: it left out a change that matters.")
        else:
            prose = DiffParaphrase(paragraphs, reply.note)
    if reply.configured:
        detail = {"against": str(comparison.old or ""), "shown": prose.paragraphs, **reply.to_audit_data()}
        with lock_and_authorize(access.study.pk, access.user, PERMISSION):
            log_event(access.study.pk, access.user, "ai_version_explain", comparison.new, data=detail)
    return prose


@require_study_permission(get=PERMISSION, post=PERMISSION)
def version_paraphrase_view(request: StudyRequest, version_id: UUID) -> HttpResponse:
    """GET renders the button if the model is available. POST calls the model."""
    comparison = VersionComparison.from_version_ids(request.access, version_id, request.GET.get("against"))
    if request.method == "POST":
        return render(request, "design_editor/_paraphrase.html", {"prose": generate_paraphrase(comparison)})
    if not has_api_key() or get_unavailable_reason(request.study):
        return HttpResponse(status=204)
    return render(request, "design_editor/_paraphrase.html")


class VersionParaphraseView(StudyAPIView):
    """Claude's retelling of a version's explanation. With no paragraphs, `note` says why."""

    permissions = {"post": PERMISSION}
    serializer_class = DiffParaphraseSerializer

    @extend_schema(request=None, parameters=[AGAINST_PARAMETER])
    def post(self, request: Request, study_id: UUID, version_id: UUID) -> Response:
        against = request.query_params.get("against")
        comparison = VersionComparison.from_version_ids(self.access, version_id, against)
        return self.build_detail_response(generate_paraphrase(comparison))
