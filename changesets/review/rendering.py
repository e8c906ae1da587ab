"""Renders the review page: in full or, for HTMX, only the parts changed since the client's revision."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render

from changesets.models import UNDECIDED_STATUSES, ChangeSetItem
from changesets.review.cards import ItemCard, build_list_row, compute_question_effects
from changesets.review.grid import SHOWN_TYPES, build_review_grids
from changesets.review.overlay import build_overlay
from changesets.summary import GroupedQuestion, ReviewSummary
from documents.citations import CitationDisplay
from metricis.core.forms import ReasonForm
from metricis.core.pages import is_htmx
from metricis.core.template_tags import humanize_code
from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.checks.sources import MARKED_FORMS_LOCATOR
from metricis.design.formatting import format_plural
from metricis.design.proposals import RiskFlag, SourceCitation
from metricis.studies.base_views import StudyRequest

MAX_CITATIONS = 24
MAX_PANEL_ENTRIES = 50
"""How many findings, or items that need a look, a panel lists. Each also shows on its item's card."""


@dataclass(frozen=True)
class ReviewFocus:
    """What the card shows. With nothing set, it is the overview."""

    item: ChangeSetItem | None = None
    question: GroupedQuestion | None = None
    risk: int | None = None
    cite: int = 1

    @property
    def query(self) -> str:
        if self.item:
            return f"?item={self.item.pk}"
        if self.question:
            return f"?question={self.question.number}"
        return f"?risk={self.risk}" if self.risk else "?overview=1"


class ClientStateForm(forms.Form):
    """The client's state: `seen` is its ChangeSet revision, and `listed` a fingerprint of its item list."""

    seen = forms.IntegerField(required=False)
    listed = forms.CharField(required=False)


class RevertForm(forms.Form):
    reason = forms.CharField(max_length=2000, required=False, widget=forms.Textarea(attrs={"rows": 2}))


def parse_client_state(request: StudyRequest) -> dict[str, Any]:
    form = ClientStateForm(request.POST or request.GET)
    form.is_valid()
    return {"seen": None, "listed": ""} | form.cleaned_data


def find_first_focus(summary: ReviewSummary) -> ReviewFocus:
    """Questions first, then the items that need a look of their own."""
    if not summary.changeset.is_open:
        return ReviewFocus()
    if summary.open_questions:
        return ReviewFocus(question=summary.open_questions[0])
    return ReviewFocus(next((item for item, _ in summary.doubtful.values()), None))


def group_items_for_list(summary: ReviewSummary) -> dict[str, list[ChangeSetItem]]:
    """The items type by type, except that each edit check follows its form if that is an item too."""
    forms, checks = summary.groups.get("form_def", []), defaultdict(list)
    form_oids = {form.artifact_oid for form in forms}
    for item in summary.groups.get("rule", []):
        form_oid = getattr(item.after or item.before, "form_oid", None)
        checks[form_oid if form_oid in form_oids else None].append(item)
    nested = [item for form in forms for item in (form, *checks.pop(form.artifact_oid, ()))]
    groups = summary.groups | {"form_def": nested, "rule": checks[None]}
    return {kind: items for kind, items in groups.items() if items}


def find_next_focus(summary: ReviewSummary, decided: ChangeSetItem, needed_attention: bool) -> ReviewFocus:
    """The focus after a decision: the next item needing attention if this one did, or else the next undecided
    item.
    """
    order = [item for items in group_items_for_list(summary).values() for item in items]
    index = order.index(decided)
    others = [item for item in order[index + 1 :] + order[:index] if item.status in UNDECIDED_STATUSES]
    if not needed_attention:
        return ReviewFocus(others[0]) if others else find_first_focus(summary)
    if summary.open_questions:
        return find_first_focus(summary)
    return ReviewFocus(next((item for item in others if item.pk in summary.doubtful), None))


def render_review_page(
    request: StudyRequest,
    summary: ReviewSummary,
    focus: ReviewFocus,
    *,
    message: str = "",
    status: int = 200,
    **extra: Any,
) -> HttpResponse:
    changeset, client_state = summary.changeset, parse_client_state(request)
    listed = f"{len(summary.items)}:{summary.items[-1].pk if summary.items else ''}"
    partial = is_htmx(request)
    seen = client_state["seen"] if partial and client_state["listed"] == listed else None
    editable = changeset.is_open and request.access.can("review_changesets") and not request.study.archived_at
    risks = [RiskFlag(**flag) for flag in changeset.risk_flags]
    context = {
        "changeset": changeset,
        "open_threads": summary.open_threads,
        "commented_item_ids": {UUID(thread.target_id) for thread in summary.open_threads},
        "run": getattr(changeset, "run", None),
        "summary": summary,
        "focus": focus,
        "partial": partial,
        "editable": editable,
        "listed": listed,
        "status_message": message,
        "is_overview": focus.query == ReviewFocus().query,
        "risks": [(n, flag) for n, flag in enumerate(risks, 1) if flag.severity != "info"],
        "remarks": [(n, flag) for n, flag in enumerate(risks, 1) if flag.severity == "info"],
        "risk": risks[focus.risk - 1] if focus.risk else None,
        "uncertain_items": list(summary.doubtful.values())[:MAX_PANEL_ENTRIES] if changeset.is_open else [],
        "last_step": editable and changeset.steps.filter(actor=request.user).defer("changes").last(),
        "reject_form": ReasonForm(),
        "revert_form": RevertForm(),
        "types": [(kind, model.noun) for kind, model in ARTIFACT_TYPES.items()],
        **_build_card_context(request, summary, focus, risks),
        **extra,
    }
    if partial and "cite" in request.GET:  # an edit or a note in progress is left alone
        return _render_response(request, "_citation", context, status)
    if seen is None:
        context["groups"] = [
            _build_group_context(summary, kind, items)
            for kind, items in group_items_for_list(summary).items()
        ]
    else:
        context["lines"] = [
            build_list_row(item, summary.name_of) for item in summary.items if item.revision > seen
        ]
    if seen is None or changeset.validated_revision > seen:
        context |= {
            "design_changed": True,
            "grids": build_review_grids(summary),
            "errors": summary.errors[:MAX_PANEL_ENTRIES],
            "warnings": summary.warnings[:MAX_PANEL_ENTRIES],
        }
    return _render_response(request, "_update" if partial else "review", context, status)


def _render_response(
    request: StudyRequest, template: str, context: dict[str, Any], status: int
) -> HttpResponse:
    response = render(request, f"changesets/{template}.html", context, status=status)
    response["Vary"] = "HX-Request"
    if status >= 400:
        response["HX-Retarget"] = "#review"  # tells base.js that the answer explains itself
    return response


def _build_group_context(summary: ReviewSummary, kind: str, items: list[ChangeSetItem]) -> dict[str, Any]:
    noun = ARTIFACT_TYPES[kind].noun
    title = humanize_code(format_plural(noun) if len(summary.groups[kind]) > 1 else noun)
    return {
        "title": f"{title} and edit checks" if any(item.artifact_type != kind for item in items) else title,
        "lines": [build_list_row(item, summary.name_of) for item in items],
        "finished": len(summary.groups) > 1
        and bool(summary.undecided)
        and not any(i.status in UNDECIDED_STATUSES for i in items),
    }


def _build_card_context(
    request: StudyRequest, summary: ReviewSummary, focus: ReviewFocus, risks: list[RiskFlag]
) -> dict[str, Any]:
    context: dict[str, Any] = {}
    sources: list[SourceCitation]
    if item := focus.item:
        sources = item.sources
        context["card"] = ItemCard(summary, item)
        if item.reviewed_by_id:
            # Cached items must not hold a related object, so the reviewer is queried separately.
            context["reviewer"] = User.objects.get(pk=item.reviewed_by_id)
    elif question := focus.question:
        sources = [source for item in question.items for source in item.sources]
        context["effects"] = compute_question_effects(question, summary.name_of)
    elif focus.risk:
        sources = [source] if (source := risks[focus.risk - 1].source) else []
    else:
        sources = _list_overview_sources(summary)
    context |= _build_citation_context(request, sources, focus.cite)
    if (shown := context.get("citation_display")) and shown.size:
        context["overlay"] = build_overlay(summary, shown.source, focus.item)
        if focus.query == ReviewFocus().query:
            whole_page = shown.source.model_copy(update={"quote": "", "bbox": None})
            context["citation_display"] = CitationDisplay(shown.document, whole_page)
    return context


def _list_overview_sources(summary: ReviewSummary) -> list[SourceCitation]:
    """The overview shows the pages of the schedule or, with no schedule, the first place cited."""
    cited = [item.sources[0] for item in summary.items if item.sources]
    in_grid = [i.sources[0] for kind in SHOWN_TYPES for i in summary.groups.get(kind, []) if i.sources]
    in_grid = [
        source for source in in_grid if source.document_id and (source.bbox or not source.page)
    ] or in_grid
    pages = {(source.document_id, source.page): source for source in reversed(in_grid)}
    return sorted(pages.values(), key=lambda source: source.page or 0) or cited[:1]


def _build_citation_context(
    request: StudyRequest, sources: list[SourceCitation], number: int
) -> dict[str, Any]:
    """A visit's list of marks cites the same place as its header, so it is shown only on its own."""
    sources_by_location = {
        (s.document_id, s.page, s.bbox, s.quote, s.locator): s
        for s in sources
        if s.locator != MARKED_FORMS_LOCATOR
    }
    distinct = list(sources_by_location.values() or sources)[:MAX_CITATIONS]
    if not distinct:
        return {}
    number = min(max(number, 1), len(distinct))
    source = distinct[number - 1]
    documents = request.study.documents.only("study_id", "filename", "page_sizes")
    document = documents.filter(pk=UUID(source.document_id)).first() if source.document_id else None
    return {"citations": distinct, "cite": number, "citation_display": CitationDisplay(document, source)}
