"""Writes a REDCap project as its XML file, or as its CSV files."""

import csv
import io
import re
from collections import defaultdict
from itertools import groupby
from operator import itemgetter

from metricis.design.design import Design
from metricis.exchange.archive import NOTICE_FILENAME, create_zip
from metricis.exchange.identifiers import make_identifier
from metricis.exchange.odm.xml import Element, add_element, create_document, serialize_document
from metricis.exchange.redcap import terms
from metricis.exchange.redcap.project import RedcapProject, Row
from metricis.exchange.redcap.terms import OPTIONS, VALIDATION
from metricis.exchange.tree import ODM1, REDCAP
from metricis.exchange.types import SOURCE_SYSTEM, ExportMetadata, WriterOutput

RC = f"{{{REDCAP}}}"
FORMULA = re.compile(r"[=+@\t\r]|-(?![\d.]+$)")
TEXT_LENGTH = 999
UPLOAD_INSTRUCTIONS = """Upload the files that are present, in this order:
1. dictionary.csv, under Data Dictionary.
2. arms.csv and events.csv, under Define My Events. Enable the scheduling module first, for days and windows.
3. mapping.csv, under Designate Instruments for My Events.
4. repeating.csv, with the API method Import Repeating Instruments and Events, or by hand under Project Setup.
5. data_quality_rules.csv, under Data Quality.
"""
FIXED_CHOICES = {
    "yesno": [("1", "Yes"), ("0", "No")],
    "truefalse": [("1", "True"), ("0", "False")],
    "checkbox": [("1", "Checked"), ("0", "Unchecked")],
}
STATUS = {
    "field_type": "dropdown",
    "field_label": "Complete?",
    "section_header": "Form Status",
    OPTIONS: "0, Incomplete | 1, Unverified | 2, Complete",
}


def write_dictionary(design: Design, stamp: ExportMetadata) -> WriterOutput:
    """The project that receives it has its own events, so its logic names none."""
    project = RedcapProject(design.with_changes(remove=[visit.key for visit in design.visits]), stamp)
    return WriterOutput(_render_csv(project, "dictionary"), project.oids)


def write_tables(design: Design, stamp: ExportMetadata) -> WriterOutput:
    project = RedcapProject(design, stamp)
    names = [name for name, rows in project.tables.items() if rows and name != "instruments"]
    files = {f"{name}.csv": _render_csv(project, name) for name in names}
    files[NOTICE_FILENAME] = f"{stamp.notice}\n\n{UPLOAD_INSTRUCTIONS}".encode()
    return WriterOutput(create_zip(files), project.oids, limitations=project.limitations.list_entries())


def _render_csv(project: RedcapProject, table: str) -> bytes:
    """A value that a spreadsheet would evaluate as a formula gets a leading space, as in REDCap's own files.

    REDCap trims it.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    columns = terms.TABLES[table]
    writer.writerow([column[1] for column in terms.COLUMNS] if table == "dictionary" else columns)
    for row in project.tables[table]:
        writer.writerow(f" {row[c]}" if FORMULA.match(row[c]) else row[c] for c in columns)
    return buffer.getvalue().encode("utf-8-sig")


def write_xml(design: Design, stamp: ExportMetadata) -> WriterOutput:
    project = RedcapProject(design, stamp)
    tables = project.tables
    root = create_document(
        {None: ODM1, "redcap": REDCAP},
        ODMVersion="1.3.1",
        FileOID="000-00-0000",
        FileType="Snapshot",
        Description=stamp.lines[0],
        AsOfDateTime=stamp.iso_time,
        CreationDateTime=stamp.iso_time,
        SourceSystem=SOURCE_SYSTEM,
    )
    stem = make_identifier(stamp.study, "Study").replace("_", "")
    study = add_element(root, "Study", OID=f"Project.{stem}")
    _write_settings(add_element(study, "GlobalVariables"), project, stamp)
    metadata = add_element(study, "MetaDataVersion", OID=f"Metadata.{stem}_{stamp.number}", Name=stamp.title)
    metadata.set(f"{RC}RecordIdField", tables["dictionary"][0]["field_name"])
    _write_events(metadata, project)
    rows = defaultdict(list)
    for row in tables["dictionary"]:
        rows[row["form_name"]].append(row)
    definitions = _RedcapDefinitions(metadata)
    for instrument in tables["instruments"]:
        name = instrument["instrument_name"]
        status = dict.fromkeys(terms.TABLES["dictionary"], "") | STATUS | {"field_name": f"{name}_complete"}
        definitions.add_form(name, instrument["instrument_label"], [*rows[name], status])
    metadata.extend([*definitions.groups, *definitions.items, *definitions.code_lists])
    return WriterOutput(
        serialize_document(root), project.oids, limitations=project.limitations.list_entries()
    )


def _write_settings(variables: Element, project: RedcapProject, stamp: ExportMetadata) -> None:
    add_element(variables, "StudyName", project.title)
    add_element(variables, "StudyDescription", stamp.notice)
    add_element(variables, "ProtocolName", stamp.study)
    dated = any(event.visit.target_day is not None for event in project.events)
    add_element(variables, f"{RC}SchedulingEnabled", str(int(dated)))
    add_element(variables, f"{RC}ProjectNotes", stamp.notice)
    if project.tables["repeating"]:
        _write_repetitions(
            add_element(variables, f"{RC}RepeatingInstrumentsAndEvents"), project.tables["repeating"]
        )
    if rules := project.tables["data_quality_rules"]:
        group = add_element(variables, f"{RC}DataQualityRulesGroup")
        for order, rule in enumerate(rules, 1):
            add_element(
                group,
                "DataQualityRules",
                rule_order=order,
                rule_name=rule["rule_name"],
                rule_logic=rule["rule_logic"],
                real_time_execute=1,
            )


def _write_repetitions(parent: Element, rows: list[Row]) -> None:
    for event, event_rows in groupby(rows, itemgetter("event_name")):
        forms = [row["form_name"] for row in event_rows]
        if forms == [""]:
            add_element(parent, "RepeatingEvent", **_add_redcap_namespace(UniqueEventName=event))
            continue
        group = add_element(parent, "RepeatingInstruments")
        for form in forms:
            attributes = _add_redcap_namespace(UniqueEventName=event, RepeatInstrument=form, CustomLabel="")
            add_element(group, "RepeatingInstrument", **attributes)


def _add_redcap_namespace(**attributes: str) -> dict[str, str]:
    return {RC + name: value for name, value in attributes.items()}


def _write_events(metadata: Element, project: RedcapProject) -> None:
    tables = project.tables
    arms = {arm["arm_num"]: arm["name"] for arm in tables["arms"]}
    protocol = add_element(metadata, "Protocol") if arms else None
    elements = {}
    for order, event in enumerate(tables["events"], 1):
        unique, arm = event["unique_event_name"], event["arm_num"]
        add_element(
            protocol, "StudyEventRef", StudyEventOID=f"Event.{unique}", OrderNumber=order, Mandatory=False
        )
        elements[unique] = add_element(
            metadata,
            "StudyEventDef",
            OID=f"Event.{unique}",
            Name=event["event_name"] + (f" (Arm {arm}: {arms[arm]})" if len(arms) > 1 else ""),
            Type="Common",
            Repeating=False,
            **_add_redcap_namespace(
                **{name: event[column] for column, name in terms.EVENT_ATTRIBUTES.items()}, ArmName=arms[arm]
            ),
        )
    for row in tables["mapping"]:
        parent, form = elements[row["unique_event_name"]], row["form"]
        order = len(parent) + 1
        add_element(
            parent,
            "FormRef",
            FormOID=f"Form.{form}",
            OrderNumber=order,
            Mandatory=False,
            **_add_redcap_namespace(FormName=form),
        )


class _RedcapDefinitions:
    """Collects definitions by element type, because the file lists them grouped by type."""

    def __init__(self, metadata: Element) -> None:
        self.metadata = metadata
        self.groups: list[Element] = []
        self.items: list[Element] = []
        self.code_lists: list[Element] = []

    def add_form(self, name: str, label: str, rows: list[Row]) -> None:
        form = add_element(
            self.metadata,
            "FormDef",
            OID=f"Form.{name}",
            Name=label,
            Repeating=False,
            **_add_redcap_namespace(FormName=name),
        )
        for row in rows:
            variable = row["field_name"]
            oids = [variable]
            if row["field_type"] == "checkbox":
                codes = (code for code, _ in terms.split_choices(row[OPTIONS]))
                oids = [f"{variable}___{re.sub(r'[.-]', '_', code.lower())}" for code in codes]
            if row is rows[0] or row["section_header"]:
                group = f"{name}.{oids[0]}"
                add_element(form, "ItemGroupRef", ItemGroupOID=group, Mandatory=False)
                title = row["section_header"] or label
                self.groups.append(
                    add_element(self.metadata, "ItemGroupDef", OID=group, Name=title, Repeating=False)
                )
            for oid in oids:
                required = bool(row["required_field"])
                add_element(
                    self.groups[-1],
                    "ItemRef",
                    ItemOID=oid,
                    Mandatory=required,
                    **_add_redcap_namespace(Variable=variable),
                )
                self.add_item(oid, row)

    def add_item(self, oid: str, row: Row) -> None:
        kind = row["field_type"]
        choices = FIXED_CHOICES.get(kind) or (
            terms.split_choices(row[OPTIONS]) if kind in terms.CODED else []
        )
        data_type = {"calc": "float", "slider": "integer"}.get(kind) or terms.infer_data_type(row[VALIDATION])
        data_type = "boolean" if kind in FIXED_CHOICES else data_type
        values = row | {
            name: terms.XML_WORDS.get(row[name], row[name]) for name in ("field_type", VALIDATION)
        }
        redcap_attributes = {
            name: values[column] for column, _, name in terms.COLUMNS if name and values[column]
        }
        if kind in terms.XML_OPTIONS and row[OPTIONS]:
            redcap_attributes[terms.XML_OPTIONS[kind]] = row[OPTIONS]
        length = max((len(code) for code, _ in choices), default=TEXT_LENGTH)
        item = add_element(
            self.metadata,
            "ItemDef",
            OID=oid,
            Name=oid,
            DataType=data_type,
            Length=length,
            **_add_redcap_namespace(**redcap_attributes),
        )
        self.items.append(item)
        add_element(add_element(item, "Question"), "TranslatedText", row["field_label"])
        for comparator, column in (("GE", "text_validation_min"), ("LE", "text_validation_max")):
            if row[column]:
                add_element(
                    add_element(item, "RangeCheck", Comparator=comparator, SoftHard="Soft"),
                    "CheckValue",
                    row[column],
                )
        if choices:
            add_element(item, "CodeListRef", CodeListOID=f"{oid}.choices")
            redcap_attributes = _add_redcap_namespace(Variable=row["field_name"]) | (
                _add_redcap_namespace(CheckboxChoices=row[OPTIONS]) if kind == "checkbox" else {}
            )
            code_list = add_element(
                self.metadata,
                "CodeList",
                OID=f"{oid}.choices",
                Name=oid,
                DataType=data_type,
                **redcap_attributes,
            )
            self.code_lists.append(code_list)
            for code, label in choices:
                add_element(
                    add_element(add_element(code_list, "CodeListItem", CodedValue=code), "Decode"),
                    "TranslatedText",
                    label,
                )
