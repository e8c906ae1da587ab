"""The base class of the ODM 1.3.2 and 2.0 writers: items, code lists, conditions and the extension."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import ClassVar

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef, FormField, Rule, Translation
from metricis.design.artifacts.schedule import FormRef, StudyEventDef, StudyInfo
from metricis.design.design import Design
from metricis.design.expressions import ExpressionError
from metricis.design.formatting import format_number
from metricis.exchange.extension import iter_extension_entries
from metricis.exchange.identifiers import FIELD_REFERENCE, NameAllocator, make_identifier
from metricis.exchange.odm import openedc
from metricis.exchange.odm.terms import (
    DATA_TYPES,
    EXPRESSION_CONTEXT,
    NOTE_CONTEXT,
    NOTE_SEPARATOR,
    UNLESS_PREFIX,
)
from metricis.exchange.odm.xml import Element, add_element, create_document, serialize_document
from metricis.exchange.tree import XML
from metricis.exchange.types import SOURCE_SYSTEM, ExportMetadata, LossCollector, Patches, WriterOutput

LANGUAGE = re.compile(r"[A-Za-z]{1,8}(-[A-Za-z0-9]{1,8})*")
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")

# The order that both schemas demand of a MetaDataVersion's children.
ELEMENT_ORDER = (
    "Description",
    "Protocol",
    "StudyEventGroupDef",
    "StudyEventDef",
    "FormDef",
    "ItemGroupDef",
    "ItemDef",
    "CodeList",
    "ConditionDef",
    "MethodDef",
)


class OdmWriter:
    namespace: ClassVar[str]
    version: ClassVar[str]
    text_attributes: ClassVar[dict[str, str]] = {}

    metadata: Element
    protocol: Element

    def __init__(self, design: Design, stamp: ExportMetadata) -> None:
        self.design, self.stamp = design, stamp
        self.names = NameAllocator()
        # ODM requires OIDs to be unique across artifact types; a design does not.
        self.oids = {a.key: self.names.allocate(a.oid) for a in (*design.visits, *design.forms)}
        self.holders: dict[Key, Element] = {}
        self.notes: list[tuple[Element, str]] = []
        self.limitations = LossCollector()
        self.shared: dict[tuple[object, ...], str] = {}
        self.rules: dict[str, list[Rule]] = defaultdict(list)
        for rule in design.all(Rule):
            self.rules[rule.form_oid].append(rule)
        self.study_oid = f"S.{make_identifier(stamp.study, 'STUDY').upper()}"
        self.title = stamp.study
        for info in design.all(StudyInfo)[:1]:
            self.title, self.oids[info.key] = info.name, StudyInfo(name="").oid
        self.root = create_document(
            {None: self.namespace},
            FileOID=f"{self.study_oid}.V{stamp.number}.{stamp.content_hash[:12]}",
            FileType="Snapshot",
            Granularity="Metadata",
            CreationDateTime=stamp.iso_time,
            ODMVersion=self.version,
            SourceSystem=SOURCE_SYSTEM,
        )

    def finish(self) -> WriterOutput:
        for element, text in self.notes:
            add_element(element, "Alias", Context=NOTE_CONTEXT, Name=text)
        self.metadata[:] = sorted(
            self.metadata, key=lambda child: ELEMENT_ORDER.index(child.tag.rpartition("}")[2])
        )
        return WriterOutput(
            serialize_document(self.root), self.oids, self.extend, limitations=self.limitations.list_entries()
        )

    def extend(self, patches: Patches) -> bytes:
        """Writes `patches` as Alias elements, ODM's mechanism for other systems' values, so the file stays
        schema-valid.
        """
        for holder, name, text in iter_extension_entries(patches, self.holders, self.protocol):
            add_element(holder, "Alias", Context=name, Name=text)
        return serialize_document(self.root)

    def write_expression(self, parent: Element, text: str) -> None:
        raise NotImplementedError

    def write_item_details(self, item: Element, field: FormField) -> None:
        """Adds everything that comes before the item's range checks."""
        raise NotImplementedError

    def write_text(
        self, parent: Element, tag: str, text: str, translations: Sequence[Translation] = ()
    ) -> None:
        element = add_element(parent, tag)
        add_element(element, "TranslatedText", text, **self.text_attributes)
        for code, other in {t.code: t.text for t in translations if LANGUAGE.fullmatch(t.code)}.items():
            add_element(element, "TranslatedText", other, **self.text_attributes).set(f"{{{XML}}}lang", code)

    def write_definition(
        self, tag: str, artifact: StudyEventDef | FormDef, /, **attributes: object
    ) -> Element:
        element = add_element(
            self.metadata, tag, OID=self.oids[artifact.key], Name=artifact.name, **attributes
        )
        if artifact.notes and self.version == "2.0":
            self.write_text(element, "Description", NOTE_SEPARATOR.join(artifact.notes))
        elif artifact.notes:  # OpenEDC would show a Description in place of the name
            self.notes.append((element, NOTE_SEPARATOR.join(artifact.notes)))
        self.holders[artifact.key] = element
        return element

    def write_event(self, visit: StudyEventDef, tag: str, attribute: str) -> None:
        element = self.write_definition(
            "StudyEventDef",
            visit,
            Repeating=visit.repeat_every_days is not None or visit.type == "unscheduled",
            Type=visit.type.capitalize(),
            Category=visit.period or None,
        )
        for order, ref in enumerate(visit.forms, 1):
            add_element(
                element,
                tag,
                **{attribute: self.oids[FormDef.artifact_type, ref.form_oid]},
                OrderNumber=order,
                Mandatory=ref.mandatory,
                CollectionExceptionConditionOID=self.ensure_collection_exception(ref),
            )

    def write_event_ref(self, parent: Element, visit: StudyEventDef, order: int) -> None:
        oid = self.oids[visit.key]
        add_element(parent, "StudyEventRef", StudyEventOID=oid, OrderNumber=order, Mandatory=visit.mandatory)

    def ensure_logic_definition(
        self,
        tag: str,
        description: str,
        expression: str = "",
        openedc_expression: str = "",
        /,
        **attributes: str,
    ) -> str:
        """The OID of a ConditionDef or MethodDef, which is added on first use."""
        key = tag, description, expression, openedc_expression
        if key not in self.shared:
            oid = self.shared[key] = self.names.allocate(tag.removesuffix("Def").upper())
            element = add_element(self.metadata, tag, OID=oid, Name=oid, **attributes)
            self.write_text(element, "Description", description)
            if self.version == "2.0":
                add_element(element, "MethodSignature")
            if openedc_expression:  # OpenEDC reads only the first FormalExpression
                add_element(element, "FormalExpression", openedc_expression, Context=openedc.CONTEXT)
            if expression:
                self.write_expression(element, expression)
        return self.shared[key]

    def translate_for_openedc(self, translate: Callable[[str], str], source: str, location: str) -> str:
        """Returns "" for ODM 2.0, which OpenEDC does not read, and for logic that it cannot run."""
        if not source or self.version == "2.0":
            return ""
        try:
            return translate(source)
        except ExpressionError:
            self.limitations.add("Logic that OpenEDC cannot run", f"{location}: {source[:100]}")
            return ""

    def ensure_collection_exception(
        self, part: FormRef | FormField, openedc_expression: str = ""
    ) -> str | None:
        if isinstance(part, FormRef):
            return (
                self.ensure_logic_definition("ConditionDef", UNLESS_PREFIX + part.condition)
                if part.condition
                else None
            )
        if part.show_if:
            return self.ensure_logic_definition(
                "ConditionDef", UNLESS_PREFIX + part.show_if, f"not ({part.show_if})", openedc_expression
            )
        return self.ensure_logic_definition("ConditionDef", part.skip_if) if part.skip_if else None

    def write_sections(self, element: Element, form: FormDef) -> Iterator[tuple[Element, bool]]:
        """Writes the form's groups and items. Yields each group, and whether it repeats."""
        names = {field.name for field in form.fields}
        rules = defaultdict(list)
        for rule in self.rules[form.oid] if form.fields else []:
            named = (m[1] for m in FIELD_REFERENCE.finditer(rule.expression) if m[1] in names)
            rules[next(named, form.fields[0].name)].append(rule)
        # OpenEDC resolves an OID in an expression only if it has a single dot and no hyphen.
        stem = make_identifier(form.oid.removeprefix("F."), "FORM")[:100].rstrip("_")
        runs = [(key, list(run)) for key, run in groupby(form.fields, lambda f: (f.section, f.repeats))]
        group_oids = [self.names.allocate(f"IG.{stem}_{order}") for order in range(1, len(runs) + 1)]
        item_oids = {
            f.name: self.names.allocate(f"I.{stem}_{make_identifier(f.name[:60], 'ITEM')}")
            for f in form.fields
        }
        paths = {
            f.name: f"{oid}-{item_oids[f.name]}"
            for oid, (_, run) in zip(group_oids, runs, strict=True)
            for f in run
        }
        translator = openedc.OpenEdcTranslator({field.name: field for field in form.fields}, paths)
        for order, (oid, ((section, repeats), fields)) in enumerate(zip(group_oids, runs, strict=True), 1):
            mandatory = any(field.required for field in fields)
            add_element(element, "ItemGroupRef", ItemGroupOID=oid, OrderNumber=order, Mandatory=mandatory)
            group = add_element(self.metadata, "ItemGroupDef", OID=oid, Name=section or form.name)
            for position, field in enumerate(fields, 1):
                formula, location = field.calculation, f"{form.name} › {field.name}"
                method = self.translate_for_openedc(translator.translate_calculation, formula, location)
                condition = self.translate_for_openedc(
                    translator.translate_condition, field.show_if, location
                )
                add_element(
                    group,
                    "ItemRef",
                    ItemOID=self.write_item(item_oids[field.name], field, rules[field.name], form),
                    OrderNumber=position,
                    Mandatory=field.required,
                    MethodOID=self.ensure_logic_definition(
                        "MethodDef", formula, formula, method, Type="Computation"
                    )
                    if formula
                    else None,
                    CollectionExceptionConditionOID=self.ensure_collection_exception(field, condition),
                )
            yield group, repeats

    def write_item(self, oid: str, field: FormField, rules: list[Rule], form: Artifact) -> str:
        data_type = _get_odm_data_type(field)
        length = field.length if field.length and field.length > 0 else None
        item = add_element(
            self.metadata, "ItemDef", OID=oid, Name=field.name, DataType=data_type, Length=length
        )
        self.write_item_details(item, field)
        for comparator, limit in (("GE", field.minimum), ("LE", field.maximum)):
            if limit is not None:
                add_element(
                    add_element(item, "RangeCheck", Comparator=comparator, SoftHard="Soft"),
                    "CheckValue",
                    format_number(limit),
                )
        for n, rule in enumerate(rules, 1):
            check = add_element(item, "RangeCheck", SoftHard="Hard" if rule.severity == "error" else "Soft")
            self.write_expression(check, rule.expression)
            if rule.message:
                self.write_text(check, "ErrorMessage", rule.message)
            self.oids[rule.key] = build_rule_oid(self.oids[form.key], field.name, n)
        if field.choices:
            add_element(item, "CodeListRef", CodeListOID=self.ensure_code_list(field, data_type))
        if field.sdtm_target:
            add_element(item, "Alias", Context="SDTM", Name=field.sdtm_target)
        if field.unit and self.version == "2.0":  # 2.0 dropped MeasurementUnit
            add_element(item, "Alias", Context="unit", Name=field.unit)
        return oid

    def ensure_code_list(self, field: FormField, data_type: str) -> str:
        name = field.code_list or field.name
        key = name, data_type, field.model_dump_json(include={"choices"})
        if key not in self.shared:
            oid = self.shared[key] = self.names.allocate(f"CL.{make_identifier(name, 'LIST')}")
            kind = "integer" if data_type == "integer" else "text"
            element = add_element(self.metadata, "CodeList", OID=oid, Name=name, DataType=kind)
            for choice in field.choices:
                entry = add_element(element, "CodeListItem", CodedValue=choice.code)
                self.write_text(entry, "Decode", choice.label, choice.translations)
        return self.shared[key]


def build_rule_oid(form_oid: str, variable: str, n: int) -> str:
    """A RangeCheck has no OID, so the edit check's OID is built from its form, its variable and its position
    `n`.
    """
    return f"R.{form_oid.removeprefix('F.')[:100]}.{variable[:80]}.{n}"


def add_formal_expression(parent: Element) -> Element:
    return add_element(parent, "FormalExpression", Context=EXPRESSION_CONTEXT)


def _get_odm_data_type(field: FormField) -> str:
    if field.data_type == "choice" and field.choices:
        return "integer" if all(WHOLE_NUMBER.fullmatch(c.code) for c in field.choices) else "text"
    names = DATA_TYPES.get("float" if field.data_type == "calculated" else field.data_type, ("text",))
    return field.format if field.format in names and field.format != "decimal" else names[0]
