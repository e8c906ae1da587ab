"""Gives each laboratory form exactly the analytes that the protocol lists for it."""

import re
from collections.abc import Sequence

from ai_assistant.tasks.ingestion.forms.analyte_lists import (
    SAFETY_PANELS,
    ListedAnalyte,
    find_listed_analytes,
)
from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from documents.reading.facts.passages import Excerpt, Passage, ProtocolText
from metricis.design.library.entries import LibraryEntry, list_members, load_entries
from metricis.design.library.forms import (
    FASTING_PANELS,
    USUAL_MEASUREMENTS_NOTE,
    get_panel_title,
    start_draft,
)
from metricis.design.library.selection import find_entry_mentions

CENTRAL_LABORATORY = re.compile(r"(?i)central(?:ly| lab|ized lab|ised lab)")
LOCAL_LABORATORY = re.compile(r"(?i)local(?:ly| lab)")
ADDITION = re.compile(r"(?i)\bincl|\bplus\b|\bwith\b|\bw/")
# The panels whose form collects a panel that has no row, in order of preference.
HOST_PANELS = {"coagulation": ("haematology", "chemistry"), "lipids": ("chemistry",)}
OTHER_TESTS_NAME = "Other laboratory tests"
OTHER_TESTS_CONDITION = "When the protocol's list of laboratory tests calls for them."


def fit_laboratory_forms(forms: list[PlannedForm], protocol: ProtocolText, notes: Sequence[Passage]) -> None:
    """Appends a form to `forms` for the listed tests that no row covers."""
    laboratory = [
        f for f in forms if f.draft.entries and f.draft.entries[0].is_laboratory_test and not f.unit_entry
    ]
    if not laboratory:
        return
    listed = find_listed_analytes([*protocol.passages, *notes])
    row_panels = {entry.key for form in laboratory for entry in form.draft.entries}
    row_analytes = {
        m.key
        for form in laboratory
        for e in form.draft.entries
        if e.key not in (*SAFETY_PANELS, "laboratory")
        for m in list_members(e)
    }
    covered: set[str] = set()
    for form in laboratory:
        analytes = _list_form_analytes(form, listed, row_panels, row_analytes)
        covered |= {analyte.key for analyte in analytes}
        _rebuild_draft(form, analytes, listed)
    remaining = {each.entry: each for each in listed if each.entry.key not in covered}
    hosts = [form for form in laboratory if form.entry_keys & {"chemistry", "haematology", "laboratory"}]
    if remaining and hosts:
        form = PlannedForm(start_draft(OTHER_TESTS_NAME, list(remaining)), condition=OTHER_TESTS_CONDITION)
        form.companion_rows = [row for host in hosts for row in host.rows]
        _rebuild_draft(form, list(remaining), listed)
        forms.append(form)


def _list_form_analytes(
    form: PlannedForm, listed: list[ListedAnalyte], row_panels: set[str], row_analytes: set[str]
) -> list[LibraryEntry]:
    entries = load_entries()
    named = [entry for entry in form.draft.entries if entry.kind == "analyte"]
    panels = [entry.key for entry in form.draft.entries if entry.general]
    if "laboratory" in panels:
        # A general row stands for the panels that its notes name or the list has, unless they have rows.
        noted = [m.value.key for p in form.passages if p.location for m in find_entry_mentions(p.text)]
        present = {*noted, *(each.panel for each in listed)} & {*SAFETY_PANELS}
        present |= set() if present & {"haematology", "chemistry"} else {"haematology", "chemistry"}
        panels = [panel for panel in SAFETY_PANELS if panel in present - row_panels] or sorted(present)
    for guest, hosts in HOST_PANELS.items():
        host = next((panel for panel in hosts if panel in row_panels), None)
        if host in panels and guest not in row_panels and "laboratory" not in row_panels:
            panels += [guest] * any(e.panel == guest and e.entry.key not in row_analytes for e in listed)
    analytes = []
    for panel in dict.fromkeys(panels):
        usual = list_members(entries[panel])
        is_narrowed = panel not in SAFETY_PANELS[:3] and any(entry.panel == panel for entry in named)
        if not is_narrowed or ADDITION.search(form.row_text):
            own = [each.entry for each in listed if each.panel == panel]
            has_only_counts = panel == "haematology" and {entry.key for entry in own} <= {"DIFF"}
            analytes += usual if has_only_counts else own or usual
    return list(dict.fromkeys([*analytes, *named]))


def _rebuild_draft(form: PlannedForm, analytes: list[LibraryEntry], listed: list[ListedAnalyte]) -> None:
    listed_by_entry = {each.entry: each for each in listed}
    printed = {m.value: m.text for row in form.rows for m in find_entry_mentions(row.name)}
    draft = start_draft(form.draft.name, form.draft.entries)
    draft.notes = [note for note in form.draft.notes if note != USUAL_MEASUREMENTS_NOTE]
    panels = {e: listed_by_entry[e].panel if e in listed_by_entry else e.panel for e in analytes}
    if set(panels.values()) & {*FASTING_PANELS} or "fasting" in form.row_text.lower():
        draft.add_notation("@LBFAST", "Library: Laboratory")
    cited = [listed_by_entry[entry] for entry in analytes if entry in listed_by_entry]
    is_central = _is_central_laboratory(form, cited)
    order = list(dict.fromkeys(panels.values()))
    for entry in sorted(analytes, key=lambda entry: order.index(panels[entry])):
        changes: dict[str, object] = {"external": is_central}
        changes["section"] = get_panel_title(panels[entry]) if len(order) > 1 else ""
        if item := listed_by_entry.get(entry):
            changes |= {
                "label": item.label,
                "source": f"Protocol: {item.excerpt.passage.title or 'text'}"[:200],
            }
        elif entry in printed:
            changes |= {"label": _format_label(printed[entry], entry), "source": "Protocol: Schedule"}
        elif entry not in form.draft.entries:
            draft.notes.append(USUAL_MEASUREMENTS_NOTE)
        draft.add_analyte(entry, **changes)
    for panel in order:
        if items := [item for item in cited if item.panel == panel]:
            first = items[0].excerpt
            end = max(item.excerpt.end for item in items if item.excerpt.passage is first.passage)
            form.cite_excerpt(get_panel_title(panel), Excerpt(first.passage, first.start, end))
    if is_central:
        draft.external_source = "Central laboratory"
    else:
        draft.add_notation(
            "LBCLSIG | Was any result clinically significant? | yes_no\n"
            'LBCSDESC* | Which results? | text | if [LBCLSIG] = "Y"',
            "Library: Laboratory",
        )
    form.draft = draft


def _format_label(printed: str, entry: LibraryEntry) -> str:
    """An abbreviation that the library's title lacks is printed with that title."""
    if printed.lower() in entry.title.lower():
        return entry.title
    return f"{printed} ({entry.title})" if " " not in printed else printed[0].upper() + printed[1:]


def _is_central_laboratory(form: PlannedForm, cited: list[ListedAnalyte]) -> bool:
    """The nearest text that names a laboratory decides. If it names both kinds, sites enter the results."""
    labels = " ".join(f"{row.name} {row.group}" for row in form.rows)
    if named := set(re.findall(r"\b(central|local)\b", labels.lower())):
        return named == {"central"}
    notes = " ".join(passage.text for passage in form.passages if passage.location)
    lists = " ".join(dict.fromkeys(item.excerpt.passage.text for item in cited))
    for text in (notes, lists):
        central, local = len(CENTRAL_LABORATORY.findall(text)), len(LOCAL_LABORATORY.findall(text))
        if central or local:
            return central > 2 * local
    return False
