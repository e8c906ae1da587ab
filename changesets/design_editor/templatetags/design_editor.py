"""Links to an artifact's pages, and the cells of grids and specifications, too many for a template loop."""

import html
from functools import lru_cache
from urllib.parse import quote
from uuid import UUID

from django import template
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from changesets.design_editor.schedule import DesignGridRow
from changesets.design_editor.specification import ArtifactSpecification, SpecificationTable
from metricis.design.artifacts import Key

register = template.Library()


@register.simple_tag(takes_context=True)
def artifact_url(context: template.Context, url_name: str, key: Key, version: object = None) -> str:
    """The URL of a page that takes a type and `?oid=`, in the displayed version unless `version`
    is given.
    """
    pin = f"version={version}" if version else context.get("version_query")
    url = _reverse_artifact_url(url_name, context["study"].pk, key[0])
    return f"{url}?oid={quote(key[1], safe='')}{f'&{pin}' if pin else ''}"


@lru_cache(maxsize=256)
def _reverse_artifact_url(url_name: str, study_id: UUID, artifact_type: str) -> str:
    """Cached, because a page may link to hundreds of artifacts and `reverse` is slow."""
    return reverse(url_name, args=[study_id, artifact_type])


@register.simple_tag
def render_grid_cells(row: DesignGridRow) -> SafeString:
    conditional = '<td title="{}">○</td>'
    cells = (
        "<td></td>"
        if use is None
        else "<td>●</td>"
        if use.mandatory
        else format_html(conditional, use.condition or "Not mandatory")
        for _, use in row.cells
    )
    return SafeString("".join(cells))


@register.simple_tag
def render_grid_checkboxes(row: DesignGridRow) -> SafeString:
    """A checkbox for each cell, which adds the form at that visit or removes it."""
    form_oid, form = _escape_oid_and_name(row.artifact.oid, row.artifact.name)
    cells = []
    for visit, use in row.cells:
        event_oid, visit_name = _escape_oid_and_name(visit.event_oid, visit.name)
        name, label = (
            ("remove", f"Remove {form} from {visit_name}") if use else ("add", f"Add {form} to {visit_name}")
        )
        class_attribute = ' class="conditional"' if use and not use.mandatory else ""
        value = f"{event_oid} {form_oid}"
        cells.append(
            f'<td><input type="checkbox" value="{value}" name="{name}"{class_attribute} '
            f'aria-label="{label}"></td>'
        )
    return SafeString("".join(cells))


@register.simple_tag
def render_artifact_details(sheet: ArtifactSpecification) -> SafeString:
    """The facts and tables of `sheet`. Every text is escaped."""
    facts = "".join(
        f'<dt>{html.escape(label)}</dt><dd class="lines">{_render_lines(text)}</dd> '
        for label, text in sheet.facts
    )
    return SafeString(f'<dl class="facts">{facts}</dl>{"".join(map(_render_table, sheet.tables))}')


def _render_lines(text: str) -> str:
    if len(lines := text.splitlines()) <= 1:
        return html.escape(text)
    return "".join(f'<span class="hanging">{html.escape(line)} </span>' for line in lines)


def _render_table(table: SpecificationTable) -> str:
    headers = "".join(f"<th>{html.escape(column)}</th>" for column in table.columns)
    parts = [f"<caption>{html.escape(table.title)}</caption><thead><tr>{headers}</tr></thead>"]
    for cells, details in table.rows:
        parts += ["<tbody><tr>", *(f"<td>{html.escape(text)}</td>" for text in cells), "</tr>"]
        if details:
            parts.append(f'<tr class="details"><td colspan="{len(cells)}">{html.escape(details)}</td></tr>')
        parts.append("</tbody>")
    return f'<table class="table parts">{"".join(parts)}</table>'


@lru_cache(maxsize=4096)
def _escape_oid_and_name(oid: str, name: str) -> tuple[str, str]:
    return quote(oid, safe=""), escape(name[:110])
