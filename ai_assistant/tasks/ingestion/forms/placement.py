"""Puts each planned form at its visits, and the logs in one common event."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.forms.conditions import is_excluded_by_note
from ai_assistant.tasks.ingestion.forms.plan import MarkedVisit, PlannedForm
from ai_assistant.tasks.ingestion.forms.time_points import list_mark_time_points
from documents.reading.model import ScheduleActivity, ScheduleMark
from metricis.design.artifacts.forms import FormField
from metricis.design.artifacts.schedule import FormRef
from metricis.design.library.field_notation import YES_NO, FieldDefinition
from metricis.text.normalization import fold_case, strip_accents

PLAIN_MARK = re.compile(r"\W*[xX×]?\W*")
TEXT_LENGTH = 20_000
# Unless the schedule lists them, these are collected once, at the first visit.
ENTRY_FORM_KEYS = {"demographics", "eligibility"}


def is_common_form(form: PlannedForm) -> bool:
    """Whether the form belongs to no visit: a log, or a core form that is filled in when the need arises."""
    is_unlisted = not (form.rows or form.companion_rows or form.entry_keys & {"visit", *ENTRY_FORM_KEYS})
    is_log = len(form.draft.entries) == 1 and form.draft.entries[0].log
    return is_log or is_unlisted


def add_reminder_questions(
    form: PlannedForm, rows: Sequence[ScheduleActivity], visits: Sequence[MarkedVisit]
) -> None:
    """Each row that only reminds the site of a task becomes one question, at the visits that mark it."""
    names: dict[str, str] = {}
    for row in rows:
        if fold_case(row.name) not in names:
            stem = "_".join(re.findall(r"[A-Z0-9]+", strip_accents(row.name).upper()))[:20].strip("_")
            name = f"SV_{stem}" if f"SV_{stem}" not in names.values() else f"SV_{stem}{len(names)}"
            names[fold_case(row.name)] = name
            field = FormField(
                name=name,
                label=f"Done: {row.name}",
                data_type="choice",
                code_list="NY",
                choices=YES_NO,
                section="Tasks",
                help=" ".join(citations.list_note_texts(row.notes))[:TEXT_LENGTH],
                source="Protocol: Schedule",
            )
            form.draft.definitions.append(FieldDefinition(field))
        marked = {each.visit.oid for each in visits if any(other is row for other, _ in each.marks)}
        form.field_visits.setdefault(names[fold_case(row.name)], set()).update(marked)


def build_form_refs(forms: Sequence[PlannedForm], visits: Sequence[MarkedVisit]) -> dict[str, list[FormRef]]:
    """Maps each visit's OID to its forms: the visit form, then the others in the order of their rows."""
    forms_by_row: dict[int, list[PlannedForm]] = defaultdict(list)
    for form in forms:
        for row in (*form.rows, *form.companion_rows) if not is_common_form(form) else ():
            forms_by_row[id(row)].append(form)
    visit_forms = [form for form in forms if "visit" in form.entry_keys]
    entry_forms = [form for form in forms if not form.rows and form.entry_keys & ENTRY_FORM_KEYS]
    first = next((each for each in visits if each.visit.type == "scheduled" and each.marks), None)
    refs_by_visit = {}
    for marked in visits:
        marks: dict[PlannedForm, list[tuple[ScheduleActivity, ScheduleMark]]] = defaultdict(list)
        for form in visit_forms if marked.visit.type != "common" else ():
            marks[form] = []
        for row, mark in marked.marks:
            for form in forms_by_row[id(row)] if not is_excluded_by_note(row, mark, marked) else ():
                marks[form].append((row, mark))
        marks |= {form: [] for form in entry_forms if marked is first}
        refs_by_visit[marked.visit.oid] = [_build_form_ref(f, m, marked.visit.oid) for f, m in marks.items()]
    return refs_by_visit


def _build_form_ref(
    form: PlannedForm, marks: list[tuple[ScheduleActivity, ScheduleMark]], visit_oid: str
) -> FormRef:
    """The form is mandatory if any of its rows is marked with no condition."""
    conditions = [mark.condition for _, mark in marks] if "visit" not in form.entry_keys else []
    condition = form.condition or (" ".join(dict.fromkeys(conditions)) if all(conditions) else "")
    notes = []
    is_merged = len({fold_case(row.name) for row in form.rows}) > 1 or "visit" in form.entry_keys
    for row, mark in marks if form.rows else ():
        notes += [row.name] if is_merged and form.draft.domain in ("QS", "SV") else []
        notes += [] if PLAIN_MARK.fullmatch(mark.text) else [mark.text]
        notes += citations.list_note_texts(mark.notes)
    minutes = {
        (p.minutes, p.minutes or p.label) for row, mark in marks for p in list_mark_time_points(row, mark)
    }
    points = [p.label for p in form.draft.time_points if (p.minutes, p.minutes or p.label) in minutes]
    return FormRef(
        form_oid=form.oid,
        mandatory=not condition,
        condition=condition[:TEXT_LENGTH],
        note=" ".join(text for text in dict.fromkeys(notes) if text != condition)[:TEXT_LENGTH],
        omitted_fields=[name for name, oids in form.field_visits.items() if visit_oid not in oids],
        time_points=points if len(points) < len(form.draft.time_points) else [],
    )
