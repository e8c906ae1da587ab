"""Decides what each row is: a form, several forms, part of one, a log or nothing to collect."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ai_assistant.tasks.ingestion.forms.linking import SectionLinker
from ai_assistant.tasks.ingestion.forms.plan import PlannedForm, UnitLibraryEntry
from documents.reading.model import ExtractedSchedule, ScheduleActivity
from metricis.design.library.entries import LibraryEntry, load_entries
from metricis.design.library.forms import (
    FormDraft,
    compose_draft,
    describe_uncovered,
    format_group_title,
    group_entries,
)
from metricis.design.library.selection import EntrySelection, find_entry_mentions, select_entries
from metricis.text.normalization import fold_case
from metricis.text.phrase_index import build_phrase_key

NAME_LENGTH = 300
# Every build has these, whether or not the schedule has a row for them.
CORE_ENTRY_KEYS = (
    "visit",
    "demographics",
    "eligibility",
    "adverse_events",
    "medications",
    "disposition",
    "deviations",
    "unscheduled_visit",
)
# These keep the library's title, because they stand for more than the row that names them.
TITLED_ENTRY_KEYS = ("visit",)
PATIENT_REPORTED_TITLE = re.compile(r"(?i)(?:patient|participant|subject).reported|quality of life|\bPROs?\b")
# Instruments that a clinician rates are not what "patient-reported outcomes" stands for.
GENERIC_INSTRUMENT_KEYS = ("pain_rating", "visual_analogue", "numeric_rating", "patient_reported")


@dataclass
class RowPlanner:
    linker: SectionLinker
    unit_library: Sequence[UnitLibraryEntry]
    drug_names: Sequence[str]
    forms: dict[object, PlannedForm] = field(default_factory=dict)
    # Rows that become one question on the visit form, and rows with nothing to collect.
    reminder_rows: list[ScheduleActivity] = field(default_factory=list)
    ignored_rows: list[ScheduleActivity] = field(default_factory=list)

    def plan_forms(self, schedules: Sequence[ExtractedSchedule]) -> list[PlannedForm]:
        """An activity that several schedules list is one form; two rows of one schedule are two."""
        for schedule in schedules:
            counts: Counter[str] = Counter()
            for row in (activity for activity in schedule.activities if activity.marks):
                counts[fold_case(row.name)] += 1
                self._plan_row(row, counts[fold_case(row.name)])
        for form in list(self.forms.values()):
            for entry in form.draft.entries:
                if entry.implies:
                    self._add_implied_form(entry, form)
        if schedules:
            for key in CORE_ENTRY_KEYS:
                if not self._has_form(key):
                    self._add_library_form(load_entries()[key])
        forms = list(self.forms.values())
        for form in forms:
            form.passages = self.linker.link_rows(form.rows, form.draft.entries)
        return forms

    def _has_form(self, key: str) -> bool:
        return any(key in form.entry_keys for form in self.forms.values())

    def _add_library_form(self, entry: LibraryEntry) -> PlannedForm:
        return self._get_form(entry.key, entry.title, (entry,))

    def _get_form(self, key: object, name: str, entries: tuple[LibraryEntry, ...]) -> PlannedForm:
        if key not in self.forms:
            if unit_entry := self._find_unit_entry(
                name, *(entry.title for entry in entries if len(entries) == 1)
            ):
                self.forms[key] = PlannedForm(FormDraft(name, entries), unit_entry=unit_entry)
            else:
                self.forms[key] = PlannedForm(compose_draft(name, entries) if entries else FormDraft(name))
        return self.forms[key]

    def _find_unit_entry(self, *names: str) -> UnitLibraryEntry | None:
        keys = [build_phrase_key(name).removesuffix("s") for name in names]
        return next(
            (
                entry
                for key in filter(None, keys)
                for entry in self.unit_library
                if any(build_phrase_key(name).removesuffix("s") == key for name in entry.names)
            ),
            None,
        )

    def _add_implied_form(self, entry: LibraryEntry, form: PlannedForm) -> None:
        """Scans imply a response assessment, of the kind that the protocol's criteria call for."""
        implied = select_entries(
            load_entries()[entry.implies].title, self.linker.protocol.has_context
        ).entries
        if not any(
            other.rows and other.entry_keys & {implied[0].key, entry.implies} for other in self.forms.values()
        ):
            self._add_library_form(implied[0]).companion_rows += form.rows

    def _plan_row(self, row: ScheduleActivity, repeat: int) -> None:
        name = row.name[:NAME_LENGTH] + (f" ({row.group[:100] or repeat})" if repeat > 1 else "")
        selection = self._select_entries(row)
        groups = group_entries(entry for entry in selection.entries if entry.kind in ("form", "analyte"))
        if self._find_unit_entry(row.name, re.sub(r"\(.*?\)", "", row.name)):
            entries = tuple(entry for group in groups for entry in group)
            form = self.forms.setdefault((fold_case(row.name), repeat), PlannedForm(FormDraft(name, entries)))
            form.unit_entry = self._find_unit_entry(row.name, re.sub(r"\(.*?\)", "", row.name))
            form.rows.append(row)
            return
        kinds = {entry.kind for entry in selection.entries}
        if kinds and kinds <= {"reminder", "nothing"}:
            (self.reminder_rows if "reminder" in kinds else self.ignored_rows).append(row)
            return
        for group in groups or [()]:
            is_whole_row = len(groups) <= 1 and not (group and group[0].key in TITLED_ENTRY_KEYS)
            form_name = name if is_whole_row else format_group_title(group)[:NAME_LENGTH]
            merges = len(group) == 1 and (group[0].merges or group[0].log)
            key: object = (
                group[0].key
                if merges
                else (fold_case(row.name), repeat)
                if is_whole_row
                else (fold_case(form_name), 1)
            )
            if (
                not merges
                and key in self.forms
                and self.forms[key].draft.entries != group
                and not is_whole_row
            ):
                key, form_name = (key, row.name), f"{form_name} ({name})"[:NAME_LENGTH]
            form = self._get_form(key, form_name, group)
            if merges and form.rows and fold_case(form.rows[0].name) != fold_case(row.name):
                form.draft.name = group[0].title
            form.rows.append(row)
            form.draft.notes += map(describe_uncovered, selection.uncovered if group else ())

    def _select_entries(self, row: ScheduleActivity) -> EntrySelection:
        has_context, entries = self.linker.protocol.has_context, load_entries()
        selection = select_entries(row.name, has_context)
        keys = [entry.key for entry in selection.entries]
        names_drug = any(re.search(rf"(?i)\b{re.escape(name)}\b", row.name) for name in self.drug_names)
        if keys == ["patient_reported"]:
            return EntrySelection(self._find_instruments(row))
        if keys == ["sample"] and (names_drug or re.search(r"(?i)pharmacokinetic|\bPK\b", row.group)):
            return EntrySelection((entries["pharmacokinetics"],))
        if not keys and (long_name := self.linker.expand_abbreviation(row.name.strip())):
            return EntrySelection(
                tuple(e for e in select_entries(long_name, has_context).entries if not e.fallback)
            )
        if not keys and names_drug and len(row.name.split()) <= 4:
            return EntrySelection((entries["dosing"],))
        return selection

    def _find_instruments(self, row: ScheduleActivity) -> tuple[LibraryEntry, ...]:
        """The instruments that a row such as "PRO questionnaires" stands for, from its notes or sections."""
        protocol = self.linker.protocol
        is_generic = PATIENT_REPORTED_TITLE.search(row.name) or re.search(
            r"(?i)e?PRO|QoL|^questionnaires", row.name
        )
        sections = [
            s for s, _ in self.linker.sections if is_generic and PATIENT_REPORTED_TITLE.search(s.title)
        ]
        nested = [each for s in sections for each in (s, *(protocol.list_subsections(s) if s.number else ()))]
        for texts in ([note.text for note in row.notes], [f"{s.title}. {s.text[:1500]}" for s in nested]):
            mentions = [m.value for text in texts for m in find_entry_mentions(text, protocol.has_context)]
            if found := [e for e in mentions if e.domain == "QS" and e.key not in GENERIC_INSTRUMENT_KEYS]:
                return tuple(dict.fromkeys(found))
        return ()
