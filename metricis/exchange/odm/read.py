"""Reads ODM 1.3 and 2.0, with or without SDM. A file need not be valid against its schema."""

from collections import defaultdict

from metricis.design.artifacts import Key
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, FormRef, StudyEventDef, StudyInfo
from metricis.exchange.extension import EXTENSION_PREFIX, read_extension_entry
from metricis.exchange.odm import vendors
from metricis.exchange.odm.metadata import (
    STRUCTURAL_ATTRIBUTES,
    OdmMetadata,
    read_notes,
    read_text,
    sort_by_order_number,
)
from metricis.exchange.odm.read_forms import OdmFormReader
from metricis.exchange.parsed_file import ParsedDesignFile, consume_integer
from metricis.exchange.timing import TimingConstraint, apply_timing_constraints, consume_duration_days
from metricis.exchange.tree import SourceNode, report_unconsumed
from metricis.exchange.types import SOURCE_SYSTEM

EVENT_TYPES = {"Unscheduled": "unscheduled", "Common": "common"}


def read_odm(root: SourceNode) -> ParsedDesignFile:
    is_odm_2 = root.tag == "MetaDataVersion" or root.attrs.get("ODMVersion", "").startswith("2")
    reading = ParsedDesignFile("odm2", "ODM 2.0") if is_odm_2 else ParsedDesignFile("odm", "ODM 1.3")
    metadata = OdmMetadata(root, reading)
    _read_study(root, metadata)
    _read_arms_and_criteria(metadata)
    _read_visits(metadata)
    used = {ref.form_oid for visit in reading.design.visits for ref in visit.forms}
    groups = metadata.nodes["ItemGroupDef"] if is_odm_2 else []
    forms = OdmFormReader(metadata)
    for node in metadata.nodes["FormDef"] + [
        group for group in groups if group.attrs.get("Type") == "Form" or group.attrs.get("OID") in used
    ]:
        _read_extension(node, forms.read_form(node).key, reading)
    apply_timing_constraints(reading, _read_timing_constraints(metadata))
    _read_extension(metadata.protocol, None, reading)
    report_unconsumed(root, reading.losses, STRUCTURAL_ATTRIBUTES)
    return reading


def _read_study(root: SourceNode, metadata: OdmMetadata) -> None:
    study, variables = metadata.study, metadata.study.find_child("GlobalVariables")
    if name := variables.find_child("StudyName").text or study.get("StudyName"):
        metadata.reading.add_artifact(StudyInfo, variables or study, StudyInfo(name="").oid, name=name)
    if root.attrs.get("SourceSystem") == SOURCE_SYSTEM:  # Export metadata is not part of the design
        variables.consume_all()
        root.find_child("Description").consume_all()
        root.get("Description")
        study.get("ProtocolName")


def _read_extension(node: SourceNode, key: Key | None, reading: ParsedDesignFile) -> None:
    for alias in node.find_children("Alias"):
        if alias.attrs.get("Context", "").startswith(EXTENSION_PREFIX):
            read_extension_entry(reading, key, alias.get("Context"), alias.get("Name"), alias)


def _read_arms_and_criteria(metadata: OdmMetadata) -> None:
    reading = metadata.reading
    for arm in metadata.protocol.find_descendants("Arm", "sdm:Arm"):
        reading.add_artifact(
            Arm,
            arm,
            arm.get("OID"),
            name=arm.get("Name"),
            description=read_text(arm.find_child("Description")),
        )
    vendors.read_arms(metadata)
    for kind in ("inclusion", "exclusion"):
        tag = f"{kind.capitalize()}Criteria"
        for node in (
            c for parent in metadata.protocol.find_descendants(tag, f"sdm:{tag}") for c in parent.children
        ):
            if node.tag.endswith("Criterion"):
                condition = metadata.resolve_reference(node, "ConditionOID", "ConditionDef")
                condition.get("Name")
                name = node.get("Name")
                text = (
                    read_text(node.find_child("Description"))
                    or read_text(condition.find_child("Description"))
                    or name
                )
                reading.add_artifact(
                    EligibilityCriterion, node, node.get("OID"), name=name, kind=kind, text=text
                )


def _list_event_refs(metadata: OdmMetadata) -> list[tuple[SourceNode, SourceNode]]:
    """Each reference to an event, in the protocol's order, with the ODM 2.0 group that holds it."""
    found, seen = [], set()
    stack = [
        (ref, SourceNode("", {}))
        for ref in sort_by_order_number(
            metadata.protocol.find_children("StudyEventRef", "StudyEventGroupRef")
        )
    ]
    stack.reverse()
    while stack:
        ref, group = stack.pop()
        if ref.tag == "StudyEventRef":
            found.append((ref, group))
        elif (
            inner := metadata.resolve_reference(ref, "StudyEventGroupOID", "StudyEventGroupDef")
        ) not in seen:
            seen.add(inner)
            ref.consume_if_equal("Mandatory", "Yes")
            inner.get("Name")
            stack += [
                (r, inner)
                for r in reversed(
                    sort_by_order_number(inner.find_children("StudyEventRef", "StudyEventGroupRef"))
                )
            ]
    return found


def _read_visits(metadata: OdmMetadata) -> None:
    reading = metadata.reading
    refs = defaultdict(list)
    for ref, group in _list_event_refs(metadata):
        refs[ref.get("StudyEventOID")].append((ref, group))
    positions = {oid: n for n, oid in enumerate(refs)}
    epochs = {epoch.attrs.get("OID"): epoch for epoch in metadata.protocol.find_descendants("Epoch")}
    activities = {
        node.attrs.get("OID"): node for node in metadata.protocol.find_descendants("sdm:ActivityDef")
    }
    events = sorted(
        metadata.nodes["StudyEventDef"], key=lambda node: positions.get(node.get("OID"), len(positions))
    )
    for order, node in enumerate(events, 1):
        oid, uses = node.get("OID"), refs[node.get("OID")]
        kind = EVENT_TYPES.get(node.get("Type"), "scheduled")
        arms = [group.get("ArmOID") for _, group in uses]
        periods = [epochs[e] for _, group in uses if (e := group.get("EpochOID")) in epochs]
        for epoch in periods:
            epoch.consumed.update(("Name", "SequenceNumber"))
        forms = [
            _read_form_ref(ref, oid, metadata)
            for ref in sort_by_order_number(node.find_children("FormRef", "ItemGroupRef"))
        ]
        for activity in node.find_children("sdm:ActivityRef"):
            for ref in activities.get(activity.get("ActivityOID"), SourceNode("", {})).find_children(
                "FormRef"
            ):
                if (extra := _read_form_ref(ref, oid, metadata)).form_oid not in {f.form_oid for f in forms}:
                    forms.append(extra)
        skipped = [text for ref, _ in uses if (text := metadata.read_collection_exception(ref)[1])]
        visit = reading.add_artifact(
            StudyEventDef,
            node,
            oid,
            name=node.get("Name").strip(),
            type=kind,
            mandatory="No" not in [ref.get("Mandatory") for ref, _ in uses],
            order=order,
            target_day=consume_integer(node, "mdsol:TargetDays"),
            period=periods[0].get("Name") if periods else node.get("Category"),
            arms=list(dict.fromkeys(arms)) if all(arms) else [],
            forms=forms,
            notes=read_notes(node) + [f"Skipped if: {text}" for text in skipped[:1]],
        )
        node.consume_if_equal("Category", visit.period)
        _read_extension(node, visit.key, reading)
        interval = "repeat_every_days" in (reading.patches.get(visit.key) or {})
        if node.get("Repeating") == "Yes" and kind != "unscheduled" and not interval:
            reading.losses.add("That a visit repeats, as the file does not say how often", visit.name)


def _read_form_ref(ref: SourceNode, event_oid: str, metadata: OdmMetadata) -> FormRef:
    oid = ref.get("FormOID") or ref.get("ItemGroupOID") or f"{FormDef.oid_prefix}.MISSING"
    only_if, skip_if = metadata.read_collection_exception(ref)
    alternative = vendors.is_alternative(metadata.index.get(("FormDef", oid), ref), event_oid)
    return metadata.reading.build_part(
        FormRef,
        ref,
        form_oid=oid,
        mandatory=ref.get("Mandatory") != "No" and not alternative,
        condition=f"Skipped if: {skip_if}" if skip_if else only_if,
        note="Another version of this form is the default." if alternative else "",
    )


def _read_timing_constraints(metadata: OdmMetadata) -> list[TimingConstraint]:
    """SDM constraints refer to activities, which are mapped to the visits that contain them."""
    visit_of: dict[str, str] = {}
    for event in metadata.nodes["StudyEventDef"]:
        for ref in event.find_children("sdm:ActivityRef"):
            visit_of.setdefault(ref.get("ActivityOID"), event.get("OID"))
    for timing in metadata.protocol.find_descendants("StudyTiming"):
        timing.get("Name")
    transitions = {
        t.attrs.get("OID"): t for w in metadata.nodes["WorkflowDef"] for t in w.find_children("Transition")
    }
    links = []
    for node in metadata.protocol.find_descendants(
        "RelativeTimingConstraint", "sdm:RelativeTimingConstraint", "TransitionTimingConstraint"
    ):
        node.get("Name")
        if node.tag.startswith("sdm:"):
            ends = [node.get("SuccessorActivityOID"), node.get("PredecessorActivityOID")]
            ends = [visit_of.get(end, end) for end in ends]
            actual = node.get("SubsequentSchedulingBasis") == "Actual"
            node.get("Type")
        else:
            step = transitions.get(node.get("TransitionOID"), node)
            ends = [node.get("SuccessorOID") or step.get("TargetOID")]
            ends.append(node.get("PredecessorOID") or step.get("SourceOID"))
            actual = node.get("Type") == "FinishToStart"
        target = "TimepointTarget" if "TimepointTarget" in node.attrs else "TimepointRelativeTarget"
        days, before, after = (
            consume_duration_days(node, name, metadata.reading)
            for name in (target, "TimepointPreWindow", "TimepointPostWindow")
        )
        if days is not None:
            links.append(TimingConstraint(ends[0], ends[1], days, before, after, actual))
    return links
