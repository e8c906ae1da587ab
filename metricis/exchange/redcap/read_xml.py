"""Reads a REDCap project's XML file by turning it back into REDCap's tables."""

import re
from collections import defaultdict

from metricis.design.artifacts.schedule import StudyInfo
from metricis.exchange.odm.metadata import STRUCTURAL_ATTRIBUTES, OdmMetadata, read_text
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.redcap import terms
from metricis.exchange.redcap.read import RedcapTables, read_tables
from metricis.exchange.tree import SourceNode, report_unconsumed
from metricis.exchange.types import SOURCE_SYSTEM

RC = "redcap:"
# REDCap adds these items to an export: the survey identifier and timestamps, and the data access group.
GENERATED_VARIABLE = re.compile(r"redcap_\w+|\w+_timestamp")
LIMITS = {"GE": "text_validation_min", "LE": "text_validation_max"}
# REDCap derives these from the values in its own namespace, which are read instead.
DERIVED = frozenset({"Name", "Type", "Repeating", "Mandatory", "DataType", "Length", "SignificantDigits"})


def is_project(root: SourceNode) -> bool:
    return any(
        f"{RC}FormName" in form.attrs
        for form in root.find_child("Study", "MetaDataVersion").find_children("FormDef")
    )


def read_project_xml(root: SourceNode) -> ParsedDesignFile:
    reading = ParsedDesignFile("redcap", "REDCap project XML")
    metadata = OdmMetadata(root, reading)
    settings = metadata.study.find_child("GlobalVariables")
    is_own_export, name = (
        root.attrs.get("SourceSystem") == SOURCE_SYSTEM,
        settings.find_child("StudyName").text,
    )
    # A design with no title of its own is written under the study's name.
    if name and not (is_own_export and name == settings.find_child("ProtocolName").text):
        reading.add_artifact(StudyInfo, settings, StudyInfo(name="").oid, name=name)
    if is_own_export:  # Export metadata is not part of the design
        settings.consume_all()
        root.get("Description")
    metadata.version.get(f"{RC}RecordIdField")
    metadata.protocol.consume_all()
    rows: dict[str, list[SourceNode]] = defaultdict(list)
    for event in metadata.nodes["StudyEventDef"]:
        values = {column: event.get(RC + name) for column, name in terms.EVENT_ATTRIBUTES.items()}
        rows["events"].append(_build_row(event, **values))
        if values["arm_num"] not in (arm.attrs["arm_num"] for arm in rows["arms"]):
            rows["arms"].append(_build_row(event, arm_num=values["arm_num"], name=event.get(f"{RC}ArmName")))
        event.get(f"{RC}ArmName")
        for ref in event.find_children("FormRef"):
            defined = metadata.resolve_reference(ref, "FormOID", "FormDef").get(f"{RC}FormName")
            name = ref.get(f"{RC}FormName") or defined
            rows["mapping"].append(_build_row(ref, unique_event_name=values["unique_event_name"], form=name))
    for form in metadata.nodes["FormDef"]:
        name = form.get(f"{RC}FormName")
        rows["instruments"].append(_build_row(form, instrument_name=name, instrument_label=form.get("Name")))
        rows["dictionary"] += _read_field_rows(form, name, metadata)
    for repeat in settings.find_descendants(f"{RC}RepeatingInstrument", f"{RC}RepeatingEvent"):
        event_name, form_name = repeat.get(f"{RC}UniqueEventName"), repeat.get(f"{RC}RepeatInstrument")
        rows["repeating"].append(_build_row(repeat, event_name=event_name, form_name=form_name))
    for rule in settings.find_descendants(f"{RC}DataQualityRules"):
        rule.consume_all()
        values = {name: rule.get(name) for name in ("rule_name", "rule_logic")}
        rows["data_quality_rules"].append(_build_row(rule, **values))
    read_tables(RedcapTables(rows, settings.find_child(f"{RC}SchedulingEnabled").text != "0"), reading)
    report_unconsumed(root, reading.losses, STRUCTURAL_ATTRIBUTES | DERIVED)
    return reading


def _build_row(element: SourceNode, /, **values: str) -> SourceNode:
    return SourceNode(element.tag, {name: value.strip() for name, value in values.items()}, element.location)


def _read_field_rows(form: SourceNode, form_name: str, metadata: OdmMetadata) -> list[SourceNode]:
    """A checkbox field has one item per choice, and REDCap adds a status item to each form."""
    rows: dict[str, SourceNode] = {}
    for group_ref in form.find_children("ItemGroupRef"):
        for ref in metadata.resolve_reference(group_ref, "ItemGroupOID", "ItemGroupDef").find_children(
            "ItemRef"
        ):
            metadata.reading.count_parts(1)
            ref.get(f"{RC}Variable")
            if not (item := metadata.resolve_reference(ref, "ItemOID", "ItemDef")):
                continue
            if f"{RC}FieldType" not in item.attrs and GENERATED_VARIABLE.fullmatch(item.get(f"{RC}Variable")):
                item.consume_all()
                continue
            values = {column: item.get(RC + name) for column, _, name in terms.COLUMNS if name}
            values |= {"form_name": form_name, "field_label": read_text(item.find_child("Question"))}
            code_list = metadata.resolve_reference(item.find_child("CodeListRef"), "CodeListOID", "CodeList")
            code_list.get(f"{RC}Variable")
            choices = [
                (c.get("CodedValue"), read_text(c.find_child("Decode")))
                for c in code_list.find_children("CodeListItem")
            ]
            metadata.reading.count_parts(len(choices))
            values[terms.OPTIONS] = (
                terms.join_choices(choices)
                if values["field_type"] in ("radio", "select")
                else code_list.get(f"{RC}CheckboxChoices")
                or "".join(item.get(RC + name) for name in terms.XML_OPTIONS.values())
            )
            for check in item.find_children("RangeCheck"):
                if column := LIMITS.get(check.attrs.get("Comparator", "")):
                    check.consume_all()
                    values[column] = check.find_child("CheckValue").text
            if values["field_name"] != f"{form_name}_complete":
                rows.setdefault(values["field_name"], _build_row(item, **values))
    return list(rows.values())
