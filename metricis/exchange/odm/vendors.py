"""Reads OpenClinica's ODM extensions."""

from typing import Any

from metricis.design.artifacts.forms import Code
from metricis.design.artifacts.schedule import Arm
from metricis.exchange.odm.metadata import OdmMetadata, read_text
from metricis.exchange.tree import SourceNode

OC = "OpenClinica:"
CONTROLS = {"single-select": "dropdown", "radio": "radio", "textarea": "notes"}


def read_field_details(item: SourceNode, form: SourceNode, metadata: OdmMetadata) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if ref := item.find_child(f"{OC}MultiSelectListRef"):
        options = metadata.resolve_reference(ref, "MultiSelectListID", f"{OC}MultiSelectList")
        values["choices"] = [
            metadata.reading.build_part(
                Code, o, code=o.get("CodedOptionValue"), label=read_text(o.find_child("Decode"))
            )
            for o in options.find_children(f"{OC}MultiSelectListItem")
        ]
        values |= {"data_type": "multi_choice", "code_list": options.get("Name")}
        options.consumed.update(options.attrs)
        metadata.reading.count_parts(len(values["choices"]))
    for shown in item.find_child(f"{OC}ItemDetails").find_children(f"{OC}ItemPresentInForm"):
        if shown.get("FormOID") != form.attrs.get("OID"):
            continue
        values["identifying"] = shown.get("PHI") == "Yes"
        values["control"] = CONTROLS.get(shown.find_child(f"{OC}ItemResponse").get("ResponseType"), "")
        values["section"] = shown.find_child(f"{OC}SectionLabel").text
        shown.find_child(f"{OC}LeftItemText").get("")  # Duplicates the question
        if rule := shown.find_child(f"{OC}SimpleConditionalDisplay"):
            name, value = (rule.find_child(OC + tag).text for tag in ("ControlItemName", "OptionValue"))
            values["show_if"] = f'[{name}] = "{value}"'
    return values


def is_alternative(form: SourceNode, event_oid: str) -> bool:
    """OpenClinica lists every version of a form at a visit, though only one of them is filled in."""
    uses = form.find_child(f"{OC}FormDetails").find_children(f"{OC}PresentInEventDefinition")
    return any(u.get("StudyEventOID") == event_oid and u.get("IsDefaultVersion") == "No" for u in uses)


def read_arms(metadata: OdmMetadata) -> None:
    for groups in metadata.nodes[f"{OC}StudyGroupClassList"]:
        if groups.attrs.get("Type") == "Arm":
            for arm in groups.find_children(f"{OC}StudyGroupItem"):
                name = arm.get("Name")
                oid = metadata.reading.oid_from(Arm, name)
                metadata.reading.add_artifact(Arm, arm, oid, name=name, description=arm.get("Description"))
