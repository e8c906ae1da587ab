"""Writes ODM 2.0, with arms, epochs, criteria and timing constraints."""

from itertools import groupby

from metricis.design.artifacts.forms import FormField
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.exchange.identifiers import make_identifier
from metricis.exchange.odm.writer import OdmWriter, add_formal_expression
from metricis.exchange.odm.xml import Element, add_element
from metricis.exchange.timing import build_timing_constraints, format_duration
from metricis.exchange.tree import ODM2
from metricis.exchange.types import ExportMetadata, WriterOutput


def write(design: Design, stamp: ExportMetadata) -> WriterOutput:
    return _Odm2Writer(design, stamp).write()


class _Odm2Writer(OdmWriter):
    namespace = ODM2
    version = "2.0"
    text_attributes = {"Type": "text/plain"}

    def write(self) -> WriterOutput:
        stamp, design = self.stamp, self.design
        self.oids |= {
            a.key: self.names.allocate(a.oid) for a in design if isinstance(a, Arm | EligibilityCriterion)
        }
        self.write_text(self.root, "Description", stamp.notice)
        study = add_element(
            self.root, "Study", OID=self.study_oid, StudyName=self.title, ProtocolName=stamp.study
        )
        self.metadata = add_element(study, "MetaDataVersion", OID=f"MDV.{stamp.number}", Name=stamp.title)
        self.protocol = add_element(self.metadata, "Protocol")
        epochs = self.write_structure()
        self.write_timings()
        self.write_criteria()
        self.write_event_groups(epochs)
        for visit in design.visits:
            self.write_event(visit, "ItemGroupRef", "ItemGroupOID")
        for form in design.forms:
            element = self.write_definition(
                "ItemGroupDef",
                form,
                Repeating="Simple" if form.repeating else "No",
                Type="Form",
                Domain=form.cdash_domain or None,
            )
            for group, repeats in self.write_sections(element, form):
                group.attrib.update({"Repeating": "Simple" if repeats else "No", "Type": "Section"})
        return self.finish()

    def write_structure(self) -> dict[str, str]:
        """Writes the arms and epochs. Returns each period's epoch OID."""
        periods = dict.fromkeys(visit.period for visit in self.design.visits if visit.period)
        epochs = {
            period: self.names.allocate(f"EP.{make_identifier(period, 'EPOCH').upper()}")
            for period in periods
        }
        arms = self.design.all(Arm)
        if arms or epochs:
            structure = add_element(self.protocol, "StudyStructure")
            for arm in arms:
                element = add_element(structure, "Arm", OID=self.oids[arm.key], Name=arm.name)
                if arm.description:
                    self.write_text(element, "Description", arm.description)
            for order, (period, oid) in enumerate(epochs.items(), 1):
                add_element(structure, "Epoch", OID=oid, Name=period, SequenceNumber=order)
        return epochs

    def write_timings(self) -> None:
        if not (links := build_timing_constraints(self.design)):
            return
        timing = add_element(
            add_element(self.protocol, "StudyTimings"),
            "StudyTiming",
            OID=self.names.allocate("TIMING"),
            Name="Visits",
        )
        for link in links:
            visit, anchor = ((StudyEventDef.artifact_type, oid) for oid in (link.visit, link.anchor))
            add_element(
                timing,
                "RelativeTimingConstraint",
                OID=self.names.allocate(f"TIMING.{link.visit}"),
                Name=f"{self.design.get_name(visit)} from {self.design.get_name(anchor)}",
                PredecessorOID=self.oids[anchor],
                SuccessorOID=self.oids[visit],
                Type="FinishToStart" if link.actual else "StartToStart",
                TimepointRelativeTarget=format_duration(link.days),
                TimepointPreWindow=None if link.before is None else format_duration(link.before),
                TimepointPostWindow=None if link.after is None else format_duration(link.after),
            )

    def write_criteria(self) -> None:
        criteria = sorted(self.design.all(EligibilityCriterion), key=lambda c: c.kind != "inclusion")
        parent = add_element(self.protocol, "InclusionExclusionCriteria") if criteria else None
        for kind, of_kind in groupby(criteria, lambda criterion: criterion.kind):
            element = add_element(parent, f"{kind.capitalize()}Criteria")
            for criterion in of_kind:
                condition = self.ensure_logic_definition("ConditionDef", criterion.text)
                add_element(
                    element,
                    "Criterion",
                    OID=self.oids[criterion.key],
                    Name=criterion.name,
                    ConditionOID=condition,
                )

    def write_event_groups(self, epochs: dict[str, str]) -> None:
        """The Protocol references events through groups: one per arm for each run of consecutive visits in a
        period.
        """
        position = 0
        runs = groupby(self.design.visits, lambda visit: (visit.period, visit.arms))
        for (period, arms), run in runs:
            visits = list(run)
            for arm in dict.fromkeys(arms or [""]):
                key = (Arm.artifact_type, arm) if arm else None
                position += 1
                oid = self.names.allocate(f"SEG.{position}")
                add_element(
                    self.protocol,
                    "StudyEventGroupRef",
                    StudyEventGroupOID=oid,
                    OrderNumber=position,
                    Mandatory=True,
                )
                group = add_element(
                    self.metadata,
                    "StudyEventGroupDef",
                    OID=oid,
                    Name=(period or "Visits") + (f" ({self.design.get_name(key)})" if key else ""),
                    ArmOID=self.oids[key] if key else None,
                    EpochOID=epochs.get(period),
                )
                for order, visit in enumerate(visits, 1):
                    self.write_event_ref(group, visit, order)

    def write_expression(self, parent: Element, text: str) -> None:
        if parent.tag.endswith("RangeCheck"):
            add_element(parent, "MethodSignature")
        add_element(add_formal_expression(parent), "Code", text)

    def write_item_details(self, item: Element, field: FormField) -> None:
        if field.label or field.translations:
            self.write_text(item, "Question", field.label, field.translations)
        if field.help:
            self.write_text(item, "CRFCompletionInstructions", field.help)
