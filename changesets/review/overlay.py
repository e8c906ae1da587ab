"""Overlays the design's schedule on its source page, to reveal missed or extra marks."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from changesets.models import ChangeSetItem, ItemStatus
from changesets.summary import ReviewSummary
from metricis.design.checks.sources import MARKED_FORMS_LOCATOR, MARKED_ROW_PREFIX, SCHEDULE_ROW_LOCATOR
from metricis.design.proposals import SourceCitation

TOLERANCE_POINTS = 2
INSET_POINTS = 1


class OverlayBox(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def is_under(self, header: OverlayBox) -> bool:
        """Whether this is a row that the header's column crosses."""
        spans = self.left < header.left and self.right + TOLERANCE_POINTS >= header.right
        return spans and self.top + TOLERANCE_POINTS >= header.bottom

    @property
    def path(self) -> str:
        return f"M{self.left:.1f} {self.top:.1f}H{self.right:.1f}V{self.bottom:.1f}H{self.left:.1f}z"


@dataclass(frozen=True)
class ScheduleOverlay:
    """`table` is the extent of the cited rows and columns; `cells` are those that the design holds."""

    table: OverlayBox
    cells: list[OverlayBox]

    @property
    def cells_path(self) -> str:
        return "".join(cell.path for cell in self.cells)


def build_overlay(
    summary: ReviewSummary, shown: SourceCitation, only: ChangeSetItem | None = None
) -> ScheduleOverlay | None:
    """Returns the cells of the item `only`, or of all items. None if `shown` is not located in
    a schedule.
    """

    def is_on_page(source: SourceCitation) -> bool:
        return source.page == shown.page and source.document_id == shown.document_id

    visits, forms = summary.groups.get("study_event_def", []), summary.groups.get("form_def", [])
    columns = [
        (visit, OverlayBox(*s.bbox))
        for visit in visits
        for s in _list_table_sources(visit)
        if s.bbox and is_on_page(s)
    ]
    rows: dict[str, list[OverlayBox]] = defaultdict(list)
    shared_rows: list[tuple[ChangeSetItem, str, OverlayBox]] = []
    marked_lines = {visit.pk: _list_marked_lines(visit) for visit in visits}
    all_marked_lines = set().union(*marked_lines.values())
    placed = set()
    for form in forms:
        cited_rows = [source for source in form.sources if source.locator == SCHEDULE_ROW_LOCATOR]
        if not cited_rows and any(source.locator.startswith("Library") for source in form.sources):
            placed.add(form.artifact_oid)  # the schedule has no row for it
            continue
        for source in cited_rows or _list_table_sources(form):
            line = MARKED_ROW_PREFIX + " ".join(source.quote.split())
            if line in all_marked_lines or (source.page or 0) >= (shown.page or 0):
                placed.add(form.artifact_oid)
            if source.bbox and is_on_page(source) and line in all_marked_lines:
                shared_rows.append((form, line, OverlayBox(*source.bbox)))
            elif source.bbox and is_on_page(source):
                rows[form.artifact_oid].append(OverlayBox(*source.bbox))
    parts = [box for _, box in columns] + [box for row_boxes in rows.values() for box in row_boxes]
    parts += [box for _, _, box in shared_rows]
    if not columns or len(parts) == len(columns) or shown.bbox not in parts:
        return None
    lefts, tops, rights, bottoms = zip(*parts, strict=True)
    table = OverlayBox(min(lefts), min(tops), max(rights), max(bottoms))

    # Cells that cannot be placed would look like marks that were missed, so then none is drawn.
    starting = [visit.proposed_state or {} for visit, _ in columns if is_on_page(visit.sources[0])]
    if any(ref["form_oid"] not in placed for state in starting for ref in state.get("forms", [])):
        return ScheduleOverlay(table, [])
    if {visit.oid for visit in summary.base.visits} - {visit.artifact_oid for visit in visits}:
        return ScheduleOverlay(table, [])
    cells = []
    log_references = {key for visit in visits if not marked_lines[visit.pk] for key in visit.references}
    for visit, header in columns:
        if visit.status == ItemStatus.REJECTED:
            continue
        references = (
            visit.references if only is None or only.key == visit.key else visit.references & {only.key}
        )
        for kind, oid in references:
            if kind == "form_def" and (under := [row for row in rows.get(oid, []) if row.is_under(header)]):
                cells.append(_compute_cell_box(header, min(under, key=lambda row: row.top)))
        cells += [
            _compute_cell_box(header, row)
            for form, line, row in shared_rows
            if line in marked_lines[visit.pk]
            and row.is_under(header)
            and form.status != ItemStatus.REJECTED
            and (form.key in visit.references or form.key in log_references)
            and (only is None or only.key in (visit.key, form.key))
        ]
    return ScheduleOverlay(table, list(dict.fromkeys(cells)))


def _list_marked_lines(visit: ChangeSetItem) -> set[str]:
    return {line for s in visit.sources if s.locator == MARKED_FORMS_LOCATOR for line in s.quote.split("\n")}


def _list_table_sources(item: ChangeSetItem) -> list[SourceCitation]:
    """Returns the sources of the item's header or row on every page, excluding footnotes."""
    sources = item.sources
    return [source for source in sources if source.quote == sources[0].quote]


def _compute_cell_box(column: OverlayBox, row: OverlayBox) -> OverlayBox:
    inset = INSET_POINTS
    return OverlayBox(column.left + inset, row.top + inset, column.right - inset, row.bottom - inset)
