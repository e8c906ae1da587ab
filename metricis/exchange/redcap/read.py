"""Reads REDCap's tables into a design, whether they came from its XML file or its CSV files."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from metricis.design.artifacts.forms import Code, FormDef, FormField
from metricis.design.artifacts.schedule import Arm, FormRef, StudyEventDef
from metricis.exchange.parsed_file import ParsedDesignFile, consume_integer, consume_number
from metricis.exchange.redcap import terms
from metricis.exchange.redcap.read_rules import read_rules
from metricis.exchange.redcap.terms import OPTIONS, VALIDATION
from metricis.exchange.tree import SourceNode, report_unconsumed
from metricis.exchange.types import ExchangeError

# REDCap's field type, as (type, control).
FIELD_TYPES = {
    "text": ("text", ""),
    "notes": ("text", "notes"),
    "radio": ("choice", ""),
    "dropdown": ("choice", "dropdown"),
    "checkbox": ("multi_choice", ""),
    "yesno": ("boolean", ""),
    "truefalse": ("boolean", "truefalse"),
    "calc": ("calculated", ""),
    "slider": ("integer", "slider"),
    "file": ("file", ""),
    "descriptive": ("descriptive", ""),
}
DICTIONARY_WORDS = {xml: word for word, xml in terms.XML_WORDS.items()}
TRUE_VALUES = ("y", "yes", "1", "true")


@dataclass
class RedcapTables:
    """Rows by table, with the column names of `terms.TABLES`."""

    rows: Mapping[str, list[SourceNode]]
    scheduling: bool = True


def read_tables(tables: RedcapTables, reading: ParsedDesignFile) -> None:
    added = _read_forms(tables, reading)
    _read_events(tables, reading, added)
    read_rules(tables.rows["data_quality_rules"], reading)
    for name, rows in tables.rows.items():
        table = SourceNode(name, {})
        table.children = rows
        report_unconsumed(table, reading.losses, frozenset({"event_id"}))


def _read_forms(tables: RedcapTables, reading: ParsedDesignFile) -> set[str]:
    """Returns the instruments that Metricis added only to hold the record's ID."""
    rows = defaultdict(list)
    for row in tables.rows["dictionary"]:
        if not (row.get("field_name") and row.get("form_name") and row.attrs.get("field_type")):
            raise ExchangeError(
                f"The field at {row.location} lacks its variable name, form name or field type."
            )
        rows[row.get("form_name").lower()].append(row)
    instruments = {row.get("instrument_name").lower(): row for row in tables.rows["instruments"]}
    repeating = {row.get("form_name").lower() for row in tables.rows["repeating"]}
    added = set()
    for name in instruments | rows:
        fields, section = [], ""
        form_markers: dict[str, str] = {}
        for row in rows[name]:
            section = row.get("section_header") or section
            annotation, markers = terms.extract_markers(row.get("field_annotation"))
            form_markers |= markers
            values = {"section": section, "annotation": annotation}
            read = _read_field(
                row, reading, values, markers.get("unit", ""), row is tables.rows["dictionary"][0]
            )
            if not markers.get("added"):
                fields.append(read)
        instrument = instruments.get(name)
        label = instrument.get("instrument_label") if instrument else form_markers.get("form")
        if form_markers.get("added") == "form" and not fields:
            added.add(name)
            continue
        reading.add_artifact(
            FormDef,
            instrument or rows[name][0],
            terms.build_form_oid(name),
            name=label or terms.derive_instrument_label(name),
            repeating=name in repeating,
            stub=not fields,
            fields=fields,
        )
    return added


def _read_field(
    row: SourceNode, reading: ParsedDesignFile, values: dict[str, Any], unit: str, first: bool
) -> FormField:
    written, validation = (row.get(name).lower() for name in ("field_type", VALIDATION))
    written, validation = (DICTIONARY_WORDS.get(word, word) for word in (written, validation))
    if written not in FIELD_TYPES:
        reading.repairs.add(f"A field of type “{written}” was read as text", row.get("field_name"))
    kind, control = FIELD_TYPES.get(written, FIELD_TYPES["text"])
    if written == "text":
        kind = terms.infer_data_type(validation)
    if kind in ("integer", "float"):
        values |= {
            "minimum": _read_limit(row, "text_validation_min"),
            "maximum": _read_limit(row, "text_validation_max"),
        }
    if written in terms.CODED:
        pairs = terms.split_choices(row.get(OPTIONS))
        if any("|" in label for _, label in pairs):
            reading.repairs.add(
                "A bar with no code after it was read as part of a label", row.get("field_name")
            )
        values["choices"] = [reading.build_part(Code, row, code=code, label=label) for code, label in pairs]
    elif written in terms.XML_OPTIONS:
        values["calculation" if written == "calc" else "scale_labels"] = row.get(OPTIONS)
    note = row.get("field_note")
    return reading.build_part(
        FormField,
        row,
        name=row.get("field_name"),
        label=row.get("field_label"),
        data_type=kind,
        control=control,
        format="" if validation == terms.VALIDATIONS.get(kind) else validation,
        unit=unit,
        help="" if note == unit else note.removesuffix(f" ({unit})"),
        required=row.get("required_field").lower() in TRUE_VALUES,
        identifying=row.get("identifier").lower() in TRUE_VALUES,
        show_if=row.get("branching_logic"),
        matrix=row.get("matrix_group_name"),
        is_record_id=first and written == "text" and kind in ("text", "integer"),
        **values,
    )


def _read_limit(row: SourceNode, column: str) -> float | None:
    """ "1,000" is ambiguous, so a comma is read as a decimal separator only if the validation is
    comma_decimal.
    """
    if "comma_decimal" in row.get(VALIDATION) and row.attrs.get(column):
        row.attrs[column] = row.attrs[column].replace(",", ".")
    return consume_number(row, column)


def _read_events(tables: RedcapTables, reading: ParsedDesignFile, added: set[str]) -> None:
    events = tables.rows["events"]
    arms = {row.get("arm_num"): row for row in tables.rows["arms"]}
    for event in events:
        number = event.get("arm_num") or "1"
        arms.setdefault(number, SourceNode("arm", {"name": f"Arm {number}"}, event.location))
    for number, row in arms.items():
        if row.get("name") != terms.DEFAULT_ARM or len(arms) > 1:
            reading.add_artifact(Arm, row, terms.build_arm_oid(number), name=row.get("name"))
    forms: dict[str, list[FormRef]] = defaultdict(list)
    instructions = _read_instructions(tables.rows["dictionary"])
    for row in tables.rows["mapping"]:
        row.get("arm_num")
        refs = forms[unique := row.get("unique_event_name").lower()]
        if (form := row.get("form").lower()) not in added:
            refs.append(FormRef(form_oid=terms.build_form_oid(form)[:200], **instructions[unique, form]))
    for unique in forms.keys() - {event.get("unique_event_name").lower() for event in events}:
        reading.losses.add("The forms of an event that is not in the list of events", unique)
    forms_known = bool(tables.rows["mapping"])
    dated = _has_day_offsets(tables, reading)
    # An event that is identical in several arms becomes one visit.
    shared: dict[tuple[str, int], list[tuple[SourceNode, dict[str, Any]]]] = defaultdict(list)
    seen: Counter[tuple[str, str]] = Counter()
    repeating_events = {row.get("event_name") for row in tables.rows["repeating"] if not row.get("form_name")}
    for row in tables.rows["repeating"]:
        row.get("event_name")
    for event in events:
        unique = event.get("unique_event_name").lower()
        values = _read_visit_values(event, dated) | {"forms": forms[unique]}
        if unique in repeating_events and not values["repeat_every_days"] and values["type"] != "unscheduled":
            reading.losses.add("That a visit repeats, as the file does not say how often", unique)
        event_key = repr(values) if forms_known else f"{event.location} {event.quote}"
        seen[event.get("arm_num"), event_key] += 1
        shared[event_key, seen[event.get("arm_num"), event_key]].append((event, values))
    zeros: set[str] = set()
    ordered_groups = sorted(shared.values(), key=lambda same: consume_integer(same[0][0], "day_offset") or 0)
    for order, same in enumerate(ordered_groups, 1):
        first, values = same[0]
        arm_numbers = {event.get("arm_num") or "1" for event, _ in same}
        is_zero = values["target_day"] == 0 and not zeros & arm_numbers
        zeros |= arm_numbers if is_zero else set()
        unique = first.get("unique_event_name")
        reading.add_artifact(
            StudyEventDef,
            first,
            terms.build_event_oid(unique) if unique else reading.oid_from(StudyEventDef, values["name"]),
            order=order,
            is_day_zero=is_zero,
            arms=[]
            if arm_numbers == arms.keys()
            else [terms.build_arm_oid(number) for number in arms if number in arm_numbers],
            **values,
        )
    if len(shared) < len(events):
        message = f"The {len(events)} events are {len(shared)} visits, as some are the same in several arms."
        reading.add_flag("events_merged", message, info=True)


def _read_instructions(rows: list[SourceNode]) -> dict[tuple[str, str], dict[str, Any]]:
    """Returns the conditions and notes that were exported as descriptive fields, by event and form."""
    instructions: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for row in rows:
        attribute = terms.extract_markers(row.get("field_annotation"))[1].get("instruction")
        if attribute in ("condition", "note"):
            text = row.get("field_label").removeprefix(terms.CONDITION_PREFIX)
            for event in terms.EVENT_TEST.findall(row.get("branching_logic")):
                instructions[event, row.get("form_name").lower()][attribute] = text
    return instructions


def _has_day_offsets(tables: RedcapTables, reading: ParsedDesignFile) -> bool:
    """With scheduling off, REDCap uses consecutive offsets only to order each arm's events."""
    if tables.scheduling:
        return True
    offsets = defaultdict(list)
    for event in tables.rows["events"]:
        if (
            terms.parse_event_label(event.attrs.get("custom_event_label", ""))[0]
            not in terms.UNDATED.values()
        ):
            offsets[event.get("arm_num")].append(consume_integer(event, "day_offset") or 0)
    counted = all(days == list(range(days[0], days[0] + len(days))) for days in offsets.values())
    if offsets:
        outcome = (
            "only number the events, so no days were read" if counted else "were read as days: check them"
        )
        reading.add_flag(
            "scheduling_off", f"The project does not use REDCap's scheduling. Its offsets {outcome}."
        )
    return not counted


def _read_visit_values(event: SourceNode, dated: bool) -> dict[str, Any]:
    label, interval = terms.parse_event_label(event.attrs.get("custom_event_label", ""))
    undated = [kind for kind, undated_label in terms.UNDATED.items() if undated_label == label]
    if undated or not label:
        event.get("custom_event_label")
    name = event.get("event_name")
    unnumbered_name = terms.EVENT_NUMBER_PREFIX.sub("", name)
    day, before, after = (consume_integer(event, name) for name in ("day_offset", "offset_min", "offset_max"))
    if not (before or after):  # REDCap writes zeros where no window was entered
        before = after = None
    return {
        "name": name if terms.derive_event_stem(unnumbered_name) else unnumbered_name,
        "repeat_every_days": interval,
        "type": undated[0] if undated else "scheduled",
        "target_day": day if dated and not undated else None,
        "window_before": before and abs(before),
        "window_after": after and abs(after),
    }
