"""Reads forms, their fields and their range checks from ODM 1.3 and 2.0."""

from collections.abc import Iterator
from typing import Any

from metricis.design.artifacts.forms import Code, FormDef, FormField, Rule
from metricis.exchange.identifiers import VARIABLE, make_identifier
from metricis.exchange.odm.metadata import (
    OdmMetadata,
    read_expression,
    read_notes,
    read_text,
    read_translations,
    sort_by_order_number,
)
from metricis.exchange.odm.terms import DATA_TYPES, EXPRESSION_CONTEXT, PLAIN_TYPES
from metricis.exchange.odm.vendors import read_field_details
from metricis.exchange.odm.writer import build_rule_oid
from metricis.exchange.parsed_file import consume_integer, to_number
from metricis.exchange.tree import MAX_DEPTH, SourceNode

FIELD_TYPES = {name: kind for kind, names in DATA_TYPES.items() for name in names}
OPERATORS = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "=", "NE": "<>", "IN": "=", "NOTIN": "<>"}


class OdmFormReader:
    def __init__(self, metadata: OdmMetadata) -> None:
        self.metadata, self.reading = metadata, metadata.reading
        self.code_lists: dict[SourceNode, list[Code]] = {}

    def read_form(self, node: SourceNode) -> FormDef:
        name = node.get("Name").strip()
        self.domains = [node.get("Domain")]
        self.checks: list[tuple[SourceNode, str, dict[str, Any]]] = []
        fields = list(self.iter_fields(node, node, "", False, (node,)))
        form = self.reading.add_artifact(
            FormDef,
            node,
            node.get("OID"),
            name=name,
            repeating=node.get("Repeating") not in ("No", ""),
            cdash_domain=domains.pop() if len(domains := set(self.domains) - {""}) == 1 else "",
            stub=not fields,
            fields=fields,
            notes=read_notes(node),
        )
        node.get("Type")
        if len(domains) > 1:
            self.reading.losses.add("The domains of a form that has several", name)
        counts: dict[str, int] = {}
        for check, variable, values in self.checks:
            counts[variable] = counts.get(variable, 0) + 1
            oid = build_rule_oid(form.oid, variable, counts[variable])
            self.reading.add_artifact(
                Rule, check, oid, name=f"Check of {variable}", form_oid=form.oid, **values
            )
        return form

    def iter_fields(
        self,
        form: SourceNode,
        group: SourceNode,
        section: str,
        repeats: bool,
        ancestors: tuple[SourceNode, ...],
    ) -> Iterator[FormField]:
        """In ODM 2.0 groups nest to any depth. A field's section is its nearest group."""
        for ref in sort_by_order_number(group.find_children("ItemRef", "ItemGroupRef")):
            self.reading.count_parts(1)
            if ref.tag == "ItemRef":
                if item := self.metadata.resolve_reference(ref, "ItemOID", "ItemDef"):
                    yield self.read_field(ref, item, form, {"section": section, "repeats": repeats})
                continue
            ref.get("Mandatory")
            inner = self.metadata.resolve_reference(ref, "ItemGroupOID", "ItemGroupDef")
            if inner in ancestors or len(ancestors) > MAX_DEPTH:
                self.reading.repairs.add("A group inside itself was read once", inner.get("OID"))
                continue
            name = inner.get("Name").strip()
            title = read_text(inner.find_child("Description")) or name
            inner.get("Type")
            self.domains.append(inner.get("Domain"))
            yield from self.iter_fields(
                form,
                inner,
                "" if title == form.attrs.get("Name", "").strip() else title,
                repeats or inner.get("Repeating") not in ("No", ""),
                (*ancestors, inner),
            )

    def read_field(
        self, ref: SourceNode, item: SourceNode, form: SourceNode, values: dict[str, Any]
    ) -> FormField:
        follow = self.metadata.resolve_reference
        name, written = _read_variable_name(item), item.get("Name")
        odm_type = item.get("DataType")
        kind = FIELD_TYPES.get(odm_type, "text")
        question = item.find_child("Question") or item.find_child("Prompt")
        description = read_text(item.find_child("Description"))
        label = read_text(question) or description or (written if written != name else "")
        unit = follow(item.find_child("MeasurementUnitRef"), "MeasurementUnitOID", "MeasurementUnit")
        method = follow(ref, "MethodOID", "MethodDef")
        method.consumed.update(("Name", "Type"))
        explained = read_text(method.find_child("Description"))
        formulas = method.find_children("FormalExpression")
        if own_formulas := [f for f in formulas if f.attrs.get("Context") == EXPRESSION_CONTEXT]:
            method.consume_all()  # The others are translations of it
        calculation = next(map(read_expression, own_formulas or formulas), "") or explained
        code_list = follow(item.find_child("CodeListRef"), "CodeListOID", "CodeList")
        choices = self.read_choices(code_list)
        list_name = code_list.find_child("ExternalCodeList").get("Dictionary") or code_list.get("Name")
        show_if, skip_if = self.metadata.read_collection_exception(ref)
        if choices:
            kind = "choice"
        values |= self.read_range_checks(item, name, kind)
        values |= {
            "name": name,
            "label": label,
            "translations": read_translations(question or item.find_child("Description"), self.reading),
            "data_type": "calculated" if calculation and kind in ("float", "integer") else kind,
            "format": "" if odm_type in PLAIN_TYPES else odm_type,
            "required": ref.get("Mandatory") == "Yes",
            "unit": read_text(unit.find_child("Symbol")) or unit.get("Name") or _read_alias(item, "unit"),
            "length": consume_integer(item, "Length"),
            "code_list": "" if list_name == written else list_name,
            "choices": choices,
            "help": read_text(item.find_child("CRFCompletionInstructions"))
            or (description if description.casefold() != label.casefold() else ""),
            "show_if": show_if,
            "skip_if": skip_if,
            "calculation": calculation,
            "sdtm_target": _read_alias(item, "SDTM", "CDASH/SDTM") or item.get("SDSVarName"),
        }
        unit.get("Name")
        values |= read_field_details(item, form, self.metadata)
        self.reading.count_parts(len(choices))
        return self.reading.build_part(FormField, item, **values)

    def read_choices(self, code_list: SourceNode) -> list[Code]:
        if not code_list:
            return []
        if code_list not in self.code_lists:
            code_list.get("DataType")
            self.code_lists[code_list] = [
                self.reading.build_part(
                    Code,
                    entry,
                    code=entry.get("CodedValue"),
                    label=read_text(decode := entry.find_child("Decode")),
                    translations=read_translations(decode, self.reading),
                )
                for entry in sort_by_order_number(code_list.find_children("CodeListItem", "EnumeratedItem"))
            ]
        return self.code_lists[code_list]

    def read_range_checks(self, item: SourceNode, name: str, kind: str) -> dict[str, float]:
        """The first inclusive limits are the field's range. Other checks become edit checks."""
        limits: dict[str, float] = {}
        unit = item.find_child("MeasurementUnitRef").attrs.get("MeasurementUnitOID")
        for check in item.find_children("RangeCheck"):
            if check.find_child("MeasurementUnitRef").attrs.get("MeasurementUnitOID", unit) != unit:
                continue  # The limit is in a different unit from the item's
            formula = check.find_child("FormalExpression")
            comparator = check.attrs.get("Comparator", "")
            if formula.attrs.get("Context") == EXPRESSION_CONTEXT:
                text = read_expression(formula)
            elif comparator in OPERATORS and check.find_children("CheckValue"):
                check.get("Comparator")
                check.find_child("MeasurementUnitRef").get("MeasurementUnitOID")
                values = [value.text for value in check.find_children("CheckValue")]
                side = {"GE": "minimum", "LE": "maximum"}.get(comparator)
                if side and side not in limits and (limit := to_number(values[0])) is not None:
                    limits[side] = limit
                    if check.attrs.get("SoftHard") != "Hard":  # A field's range only warns
                        check.get("SoftHard")
                        continue
                numeric = kind in ("integer", "float")
                tests = (
                    f"[{name}] {OPERATORS[comparator]} {_format_literal(value, numeric)}" for value in values
                )
                text = (" or " if comparator == "IN" else " and ").join(tests)
            else:
                continue
            severity = "error" if check.get("SoftHard") == "Hard" else "warning"
            message = read_text(check.find_child("ErrorMessage"))
            self.checks.append((check, name, {"expression": text, "severity": severity, "message": message}))
        return limits


def _format_literal(value: str, numeric: bool) -> str:
    if numeric and to_number(value) is not None:
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


def _read_alias(item: SourceNode, *contexts: str) -> str:
    for alias in item.find_children("Alias"):
        if alias.attrs.get("Context") in contexts:
            alias.get("Context")
            return alias.get("Name")
    return ""


def _read_variable_name(item: SourceNode) -> str:
    """Some systems put the question in `Name`, and the variable elsewhere."""
    names = _read_alias(item, "CDASH"), item.attrs.get("Name", ""), item.attrs.get("SASFieldName", "")
    name = next((n for n in names if VARIABLE.fullmatch(n)), "") or make_identifier(item.get("OID"), "ITEM")
    item.consume_if_equal("SASFieldName", name)
    return name
