"""Composes forms from library entries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from metricis.design.artifacts.forms import FormDef, FormField, PlannedTimePoint
from metricis.design.library.edit_checks import build_edit_checks
from metricis.design.library.entries import LibraryEntry, list_members, load_entries
from metricis.design.library.field_notation import EditCheck, FieldDefinition, parse_fields
from metricis.design.library.selection import select_entries

CATEGORY_DOMAINS = {
    "Safety": "AE EG PE VS DE",
    "Medications": "CM",
    "Study treatment": "DA EC ML",
    "Enrolment": "DM IE",
    "Milestones": "DS SS SV DV DD",
    "Laboratory": "LB PC IS BE MB MI GF",
    "History": "MH SU RP SC",
    "Procedures": "PR",
    "Events": "CE HO",
    "Questionnaires and scales": "QS FT",
}
CATEGORIES = {domain: name for name, domains in CATEGORY_DOMAINS.items() for domain in domains.split()}
# Suffixes of the yes/no fields that control whether the fields after them are shown.
GATE_VARIABLE = re.compile(r".*(?:PERF|OCCUR)|(?!IE)[A-Z]{2}YN")
# The fields that open a form made of several measurements.
FORM_OPENINGS = {
    "VS": "@VS\nVSTIM | Time of measurement | time",
    "LB": "@collected\nLBREFID | Sample identifier | text",
}
FASTING_PANELS = ("chemistry", "lipids")
LICENCE_NOTICE = (
    "Only scores are recorded. The instrument belongs to its owner, and its use may need a licence."
)
USUAL_MEASUREMENTS_NOTE = "These are the usual measurements: check them against the protocol's own list."


@dataclass
class FormDraft:
    """A form that is being fitted to a protocol. A draft with no definitions is a stub."""

    name: str
    entries: tuple[LibraryEntry, ...] = ()
    definitions: list[FieldDefinition] = field(default_factory=list)
    checks: list[EditCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    time_points: list[PlannedTimePoint] = field(default_factory=list)
    external_source: str = ""
    repeating: bool = False
    # The display condition of the whole form.
    show_if: str = ""

    @property
    def domain(self) -> str:
        return self.entries[0].domain if self.entries else ""

    def get_field(self, name: str) -> FormField | None:
        return next((each.field for each in self.definitions if each.field.name == name), None)

    def update_field(self, name: str, /, **changes: Any) -> None:
        self.definitions = [d.copy_with(**changes) if d.field.name == name else d for d in self.definitions]

    def add_notation(self, notation: str, source: str, after: str = "", entry_key: str = "") -> None:
        """Adds the fields of `notation` that the draft lacks, following the field `after` or at the end."""
        parsed, names = parse_fields(notation, self.domain or "QS"), [d.field.name for d in self.definitions]
        index = names.index(after) + 1 if after in names else len(names)
        self.definitions[index:index] = [
            replace(d.copy_with(source=_describe_source(source, d.field)), entry_key=entry_key)
            for d in parsed.definitions
            if d.field.name not in names
        ]
        self.checks += [check for check in parsed.checks if check not in self.checks]

    def add_entry(self, entry: LibraryEntry, after: str = "") -> None:
        self.add_notation(entry.fields, f"Library: {entry.title}", after, entry.key)

    def add_analyte(self, analyte: LibraryEntry, **changes: Any) -> None:
        """`changes` apply to the result field, and all but its label to the unit field too."""
        count = len(self.definitions)
        self.add_entry(analyte)
        label = changes.pop("label", analyte.title)
        for index, definition in enumerate(self.definitions[count:], count):
            values = changes | {"label": label if index == count else f"{label} unit"}
            if definition.field.data_type in ("integer", "float"):
                values |= {"minimum": 0, "maximum": 14 if analyte.key == "PH" else None}
            self.definitions[index] = definition.copy_with(required=False, **values)

    def list_checks(self) -> list[EditCheck]:
        names = {definition.field.name for definition in self.definitions}
        complete = [c for c in self.checks if names.issuperset(re.findall(r"\[(\w+)\]", c.expression))]
        return [*build_edit_checks(self.definitions), *complete]

    def build_form(self, oid: str) -> FormDef:
        return FormDef(
            form_oid=oid,
            name=self.name,
            category=CATEGORIES.get(self.domain, "Assessments" if self.domain else ""),
            cdash_domain=self.domain,
            repeating=self.repeating,
            stub=not self.definitions,
            external_source=self.external_source,
            time_points=self.time_points,
            fields=list(self._iter_gated_fields()),
            notes=list(dict.fromkeys(self.notes)),
        )

    def _iter_gated_fields(self) -> Iterator[FormField]:
        gate, gate_entry = "", ""
        for definition in self.definitions:
            form_field = definition.field
            # Each substance has its own opening question; a later question of one entry depends on the first.
            is_gate = bool(GATE_VARIABLE.fullmatch(form_field.name)) and (
                not gate or definition.entry_key != gate_entry
            )
            show_if = self.show_if if is_gate else form_field.show_if or gate or self.show_if
            yield form_field.model_copy(update={"show_if": show_if})
            if is_gate:
                gate, gate_entry = f'[{form_field.name}] = "Y"', definition.entry_key


def _describe_source(source: str, form_field: FormField) -> str:
    if not source.startswith("Library"):
        return source
    return f"{source} ({form_field.source or 'model-written'})"


def group_entries(entries: Iterable[LibraryEntry]) -> list[tuple[LibraryEntry, ...]]:
    """One group for each form: vital signs share a form, as do laboratory tests and substances."""
    groups: dict[str, list[LibraryEntry]] = {}
    for entry in entries:
        is_shared = entry.is_laboratory_test or entry.domain in ("VS", "SU")
        groups.setdefault(entry.domain if is_shared else entry.key, []).append(entry)
    return [tuple(group) for group in groups.values()]


def format_group_title(entries: Sequence[LibraryEntry]) -> str:
    return ", ".join(dict.fromkeys(entry.title for entry in entries))


def start_draft(name: str, entries: Sequence[LibraryEntry]) -> FormDraft:
    """A draft with only the fields that open a form of several measurements."""
    draft = FormDraft(name, tuple(entries), repeating=any(entry.repeating or entry.log for entry in entries))
    if entries[0].is_laboratory_test or draft.domain == "VS":
        draft.add_notation(FORM_OPENINGS[draft.domain], f"Library: {CATEGORIES[draft.domain]}")
    if any(entry.licensed for entry in entries):
        draft.notes.append(LICENCE_NOTICE)
    return draft


def compose_draft(name: str, entries: Sequence[LibraryEntry]) -> FormDraft:
    """`entries` is one group from `group_entries`."""
    draft = start_draft(name, entries)
    members = list(dict.fromkeys(member for entry in entries for member in list_members(entry)))
    panels = {member.panel for member in members}
    if not panels.isdisjoint(FASTING_PANELS):
        draft.add_notation("@LBFAST", "Library: Laboratory")
    for member in members:
        if member.kind == "analyte":
            draft.add_analyte(member, section=get_panel_title(member.panel) if len(panels) > 1 else "")
        else:
            draft.add_entry(member)
    if any(entry.general for entry in entries):
        draft.notes.append(USUAL_MEASUREMENTS_NOTE)
    return draft


def get_panel_title(panel: str) -> str:
    return entry.title if (entry := load_entries().get(panel)) else "Other tests"


def describe_uncovered(part: str) -> str:
    return f"The library has no fields for “{part}”: add them if they are needed."


def standard_form(activity_name: str) -> FormDef | None:
    """The library's form for an activity, or None if the name does not clearly call for one.

    If the name lists several activities, the form has a section for each.
    """
    selection = select_entries(activity_name)
    groups = group_entries(entry for entry in selection.entries if entry.domain and entry.kind != "group")
    if not groups:
        return None
    forms = [
        compose_draft(format_group_title(group), group).build_form(f"F.{group[0].key.upper()}")
        for group in groups
    ]
    notes = [*map(describe_uncovered, selection.uncovered), *(note for form in forms for note in form.notes)]
    changes: dict[str, Any] = {
        "name": ", ".join(form.name for form in forms),
        "notes": list(dict.fromkeys(notes)),
    }
    changes |= {"repeating": any(form.repeating for form in forms), "fields": _merge_fields(forms)}
    return forms[0].model_copy(update=changes)


def _merge_fields(forms: list[FormDef]) -> list[FormField]:
    """A variable that an earlier form has gets a prefix: consent and randomisation each have a DSSTDAT."""
    fields: dict[str, FormField] = {}
    for number, form in enumerate(forms, 1):
        renamed = {each.name: f"F{number}_{each.name}" for each in form.fields if each.name in fields}
        for each in form.fields:
            changes = {"name": renamed.get(each.name, each.name)}
            for attribute in ("show_if", "calculation"):
                changes[attribute] = getattr(each, attribute)
                for old, new in renamed.items():
                    changes[attribute] = changes[attribute].replace(f"[{old}]", f"[{new}]")
            changes["section"] = each.section or (form.name if len(forms) > 1 else "")
            fields[changes["name"]] = each.model_copy(update=changes)
    return list(fields.values())
