"""The visits-by-forms grids of a ChangeSet: one for each schedule, marked with what the items change."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from uuid import UUID

from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from changesets.models import ChangeSetItem, ItemStatus
from changesets.review.cards import format_visit_timing
from changesets.summary import ReviewSummary
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.context import cache_per_artifact
from metricis.design.design import Design

SHOWN_TYPES = ("study_event_def", "form_def")


@dataclass
class ReviewGridHeading:
    """A visit's column heading. `gone` is true if the visit is rejected or removed."""

    oid: str
    name: str
    item_id: UUID | str
    gone: bool
    day: str
    timing: str


@dataclass
class ReviewGrid:
    name: str
    periods: list[tuple[str, int]]
    visits: list[ReviewGridHeading]
    rows: list[SafeString]


@cache
def _render_cell(mark: str, change: str) -> str:
    """There are few kinds of cell and up to tens of thousands of cells, so each kind is rendered once."""
    return render_to_string("changesets/_cell.html", {"mark": mark, "change": change}).strip()


@lru_cache(maxsize=4096)
def _render_row_header(oid: str, name: str, item_id: UUID | str, gone: bool) -> str:
    """Cached, because the grid is rendered after each edit and its hundreds of forms seldom change."""
    head = '<th scope="row" data-oid="{}" data-item="{}" class="{}">{}</th>'
    return format_html(head, oid, item_id, "gone" * gone, name)


@cache_per_artifact
def _get_form_marks(visit: Artifact) -> dict[str, str]:
    refs = visit.forms if isinstance(visit, StudyEventDef) else []
    return {ref.form_oid: "on" if ref.mandatory else "if" for ref in refs}


def _render_column(visit: StudyEventDef, item: ChangeSetItem | None) -> dict[str, str]:
    """Renders a visit's non-blank cells, diffed against the draft or, for a new visit, the proposal."""
    current_marks = previous_marks = _get_form_marks(visit)
    if item and item.status != ItemStatus.REJECTED:
        if item.before:
            previous_marks = _get_form_marks(item.before)
        elif item.proposed_state and item.revision:
            previous_marks = {
                ref["form_oid"]: "on" if ref["mandatory"] else "if" for ref in item.proposed_state["forms"]
            }
    cells = {oid: _render_cell("", "removed") for oid in previous_marks.keys() - current_marks.keys()}
    for oid, mark in current_marks.items():
        cells[oid] = _render_cell(
            mark, "" if previous_marks.get(oid) == mark else "changed" if oid in previous_marks else "added"
        )
    return cells


def build_review_grids(summary: ReviewSummary) -> list[ReviewGrid]:
    items = {item.key: item for kind in SHOWN_TYPES for item in summary.groups.get(kind, [])}
    if not items:
        return []
    remaining = summary.design.by_key
    # Rejected and removed artifacts are shown struck out, so that the grid's layout is stable.
    covered = {key: artifact for key, item in items.items() if (artifact := item.after or item.before)}
    everything = Design((summary.base.by_key | covered | remaining).values())

    def build_heading(artifact: Artifact) -> tuple[str, str, UUID | str, bool]:
        key = artifact.key
        return key[1], artifact.name, items[key].pk if key in items else "", key not in remaining

    schedules = defaultdict(list)
    for visit in everything.visits:
        schedules[visit.schedule].append(visit)
    blank, found = _render_cell("", ""), []
    columns = {visit.oid: _render_column(visit, items.get(visit.key)) for visit in everything.visits}
    scheduled = {oid for column in columns.values() for oid in column}
    for name, visits in schedules.items():
        blanks = [blank] * len(visits)
        rows: dict[str, list[str]] = defaultdict(blanks.copy)
        for index, visit in enumerate(visits):
            for oid, cell in columns[visit.oid].items():
                rows[oid][index] = cell
        grid = ReviewGrid(name, [(p, len(list(run))) for p, run in groupby(v.period for v in visits)], [], [])
        for visit in visits:
            day = "·" if visit.target_day is None else str(visit.target_day)
            grid.visits.append(
                ReviewGridHeading(*build_heading(visit), day, format_visit_timing(visit, summary.name_of))
            )
        for form in everything.forms:
            if (oid := form.oid) in rows or oid not in scheduled:
                grid.rows.append(SafeString("".join([_render_row_header(*build_heading(form)), *rows[oid]])))
        found.append(grid)
    return found
