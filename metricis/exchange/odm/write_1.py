"""Writes ODM 1.3.2. It has no timing, so days and windows go in the extension."""

from metricis.design.artifacts.forms import FormField
from metricis.design.design import Design
from metricis.exchange.identifiers import make_identifier
from metricis.exchange.odm.writer import OdmWriter, add_formal_expression
from metricis.exchange.odm.xml import Element, add_element
from metricis.exchange.tree import ODM1
from metricis.exchange.types import ExportMetadata, WriterOutput


def write(design: Design, stamp: ExportMetadata) -> WriterOutput:
    return _Odm1Writer(design, stamp).write()


class _Odm1Writer(OdmWriter):
    namespace = ODM1
    version = "1.3.2"

    def write(self) -> WriterOutput:
        stamp = self.stamp
        self.root.set("Description", stamp.lines[0])
        study = add_element(self.root, "Study", OID=self.study_oid)
        variables = add_element(study, "GlobalVariables")
        add_element(variables, "StudyName", self.title)
        add_element(variables, "StudyDescription", stamp.notice)
        add_element(variables, "ProtocolName", stamp.study)
        self.units = {}
        if units := sorted({field.unit for form in self.design.forms for field in form.fields} - {""}):
            definitions = add_element(study, "BasicDefinitions")
            for unit in units:
                self.units[unit] = self.names.allocate(f"MU.{make_identifier(unit, 'UNIT')}")
                self.write_text(
                    add_element(definitions, "MeasurementUnit", OID=self.units[unit], Name=unit),
                    "Symbol",
                    unit,
                )
        self.metadata = add_element(study, "MetaDataVersion", OID=f"MDV.{stamp.number}", Name=stamp.title)
        self.protocol = add_element(self.metadata, "Protocol")
        for order, visit in enumerate(self.design.visits, 1):
            self.write_event_ref(self.protocol, visit, order)
            self.write_event(visit, "FormRef", "FormOID")
        for form in self.design.forms:
            for group, repeats in self.write_sections(
                self.write_definition("FormDef", form, Repeating=form.repeating), form
            ):
                group.set("Repeating", "Yes" if repeats else "No")
                if form.cdash_domain:
                    group.set("Domain", form.cdash_domain)
        return self.finish()

    def write_expression(self, parent: Element, text: str) -> None:
        add_formal_expression(parent).text = text

    def write_item_details(self, item: Element, field: FormField) -> None:
        if field.help:
            self.write_text(item, "Description", field.help)
        if field.label or field.translations:
            self.write_text(item, "Question", field.label, field.translations)
        if field.unit:
            add_element(item, "MeasurementUnitRef", MeasurementUnitOID=self.units[field.unit])
