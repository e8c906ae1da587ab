"""Converts a design to REDCap's tables, following REDCap's naming rules."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from functools import partial

from metricis.design.artifacts import Key
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.artifacts.schedule import FormRef, StudyInfo
from metricis.design.design import Design
from metricis.design.expressions import ExpressionError, FieldReferenceNode, list_field_references
from metricis.design.form_evaluation import format_range, format_range_message
from metricis.design.formatting import format_number
from metricis.exchange.data_capture import list_form_instructions
from metricis.exchange.identifiers import NameAllocator, make_identifier
from metricis.exchange.redcap import terms
from metricis.exchange.redcap.events import RedcapEvent, build_events, list_arms
from metricis.exchange.redcap.logic import LogicTranslator, RedcapVariable, join_tests
from metricis.exchange.redcap.terms import OPTIONS, VALIDATION
from metricis.exchange.types import ExportMetadata, LossCollector

Row = dict[str, str]

CODE = re.compile(r"[A-Za-z0-9._-]+")
TEXT_VALIDATION = re.compile(r"[a-z0-9_]+")
RECORD_ID = FormField(name="record_id", label="Record ID", is_record_id=True)
PLACEHOLDER = "The fields of this form are still to be designed."


class RedcapProject:
    def __init__(self, design: Design, stamp: ExportMetadata) -> None:
        self.design = design
        self.oids: dict[Key, str] = {}
        self.tables: dict[str, list[Row]] = {name: [] for name in terms.TABLES}
        self.title = stamp.study
        for info in design.all(StudyInfo)[:1]:
            self.title, self.oids[info.key] = info.name, StudyInfo(name="").oid
        # REDCap always uses a project's first field as the record ID.
        forms = sorted(design.forms, key=lambda form: not (form.fields and form.fields[0].is_record_id))
        self.added = None
        if not (forms and forms[0].fields and forms[0].fields[0].is_record_id):
            oid = NameAllocator(form.oid for form in forms).allocate("F.RECORD")
            self.added = FormDef(form_oid=oid, name="Record", fields=[RECORD_ID])
            forms.insert(0, self.added)
        names = NameAllocator(limit=terms.MAX_FORM_NAME)
        stems = {form.oid: make_identifier(form.oid.removeprefix("F."), "form").lower() for form in forms}
        self.forms = {
            oid: names.allocate(stem[: terms.MAX_FORM_NAME].rstrip("_")) for oid, stem in stems.items()
        }
        self.repeating = {self.forms[form.oid] for form in forms if form.repeating}
        self.variables = NameAllocator(
            (f"{name}_complete" for name in self.forms.values()), terms.MAX_VARIABLE
        )
        self.variables_by_form = {
            form.oid: {field.name: self._allocate_variable(field) for field in form.fields} for form in forms
        }
        self.variables_by_name = {
            name: found for own in reversed(self.variables_by_form.values()) for name, found in own.items()
        }
        self.form_oids_by_variable = {f.name: form.oid for form in reversed(forms) for f in form.fields}
        self.limitations = LossCollector()
        self.events: list[RedcapEvent] = []
        self.uses: dict[str, list[tuple[RedcapEvent, FormRef]]] = defaultdict(list)
        self._add_events(stamp.is_blinded)
        self._rule_oids = NameAllocator()
        rules = defaultdict(list)
        for rule in design.all(Rule):
            rules[rule.form_oid].append(rule)
        for form in forms:
            variables = ChainMap(self.variables_by_form[form.oid], self.variables_by_name)
            translator = LogicTranslator(variables, partial(self._qualify_reference, form))
            self._add_form(form, translator, stamp.notice if form is forms[0] else "")
            for rule in (*rules[form.oid], *_iter_calculated_range_rules(form)):
                self._add_rule(rule, form, translator)

    def _allocate_variable(self, field: FormField) -> RedcapVariable:
        codes = NameAllocator(choice.code for choice in field.choices)
        legal = {
            c.code: c.code if CODE.fullmatch(c.code) else codes.allocate(make_identifier(c.code, "c"))
            for c in field.choices
        }
        name = field.name.lower()
        if not re.fullmatch(r"[a-z](_{0,2}[a-z0-9])*", name):
            name = make_identifier(name, "field")
        return RedcapVariable(self.variables.allocate(name), legal, field)

    def _qualify_reference(self, form: FormDef, reference: FieldReferenceNode, text: str) -> str:
        """Prefixes `text` with an event if the field is collected at a different event from `form`."""
        if reference.event:
            names = (reference.event.lower(), f"se.{reference.event.lower()}")
            events = [
                event
                for event in self.events
                if event.visit.oid.lower() in names or terms.derive_event_stem(event.name) in names
            ]
            if not events:
                return f"[{reference.event}]{text}"
        elif reference.name in self.variables_by_form[form.oid]:
            return text
        else:
            events = [event for event, _ in self.uses[self.form_oids_by_variable.get(reference.name, "")]]
            source_names = {event.unique_name for event in events}
            own_names = {event.unique_name for event, _ in self.uses[form.oid]}
            is_collected_once = len(events) == len({event.arm_number for event in events})
            if (
                not events
                or own_names <= source_names
                or (own_names & source_names and not is_collected_once)
            ):
                return text
        first_events = {event.arm_number: event for event in reversed(events)}
        last, *others = first_events.values()
        qualified = f"[{last.unique_name}]{text}"
        for event in others:
            qualified = f"if([arm-number] = {event.arm_number}, [{event.unique_name}]{text}, {qualified})"
        return qualified

    def _list_omission_tests(self, form: FormDef, names: set[str]) -> list[str]:
        """Returns tests that exclude each event at which one of the variables `names` is not collected."""
        return [
            f'[event-name] <> "{event.unique_name}"'
            for event, ref in self.uses[form.oid]
            if not names.isdisjoint(ref.omitted_fields)
        ]

    def _add_rule(self, rule: Rule, form: FormDef, translator: LogicTranslator) -> None:
        try:
            logic = translator.translate_discrepancy(rule.expression)
        except ExpressionError:
            return  # The loss list reports it
        names = {reference.key for reference in list_field_references(rule.expression)}
        prefix = terms.WARNING_PREFIX if rule.severity == "warning" else ""
        name = " ".join(f"{prefix}{form.name}: {rule.message or rule.name}".split())
        oid = self._rule_oids.allocate(terms.build_rule_oid(name))
        if rule.key in self.design.by_key:
            self.oids[rule.key] = oid
        self.tables["data_quality_rules"].append(
            {
                "rule_name": name,
                "rule_logic": join_tests("and", [logic, *self._list_omission_tests(form, names)]),
                "real_time_execution": "y",
            }
        )

    def _iter_instruction_rows(self, form: FormDef) -> Iterator[Row]:
        """Yields a descriptive field for each note and condition, shown at the events that have it."""
        events_by_instruction: dict[tuple[str, str], list[str]] = {
            ("", note): [] for note in list_form_instructions(form)
        }
        for event, ref in self.uses[form.oid]:
            time_points = f"Time points: {', '.join(ref.time_points)}" if ref.time_points else ""
            for key in (("condition", ref.condition), ("note", ref.note), ("time_points", time_points)):
                events_by_instruction.setdefault(key, []).append(event.unique_name)
        if form.time_points:
            events_by_instruction[
                "", f"Planned time points: {', '.join(p.label for p in form.time_points)}"
            ] = []
        for (attribute, text), events in events_by_instruction.items():
            if text.strip():
                yield {
                    "field_name": self.variables.allocate(f"{self.forms[form.oid]}_instruction"),
                    "field_type": "descriptive",
                    "field_label": terms.CONDITION_PREFIX * (attribute == "condition") + text,
                    "branching_logic": " or ".join(f'[event-name] = "{event}"' for event in events),
                    "field_annotation": terms.add_markers("", added="field", instruction=attribute),
                }

    def _add_form(self, form: FormDef, translator: LogicTranslator, notice: str) -> None:
        name = self.forms[form.oid]
        self.oids[form.key] = terms.build_form_oid(name)
        self.tables["instruments"].append({"instrument_name": name, "instrument_label": form.name})
        rows, section = [], ""
        for field in form.fields:
            rows.append(
                self._build_field_row(field, form, translator)
                | {"section_header": field.section * (field.section != section)}
            )
            section = field.section
        if not rows:  # An instrument cannot be empty
            variable = self.variables.allocate(f"{name}_stub")
            rows.append({"field_name": variable, "field_type": "descriptive", "field_label": PLACEHOLDER})
        rows[0]["field_annotation"] = terms.add_markers(
            rows[0].get("field_annotation", ""),
            form=form.name * (form.name != terms.derive_instrument_label(name)),
            added="form" if form is self.added else "" if form.fields else "field",
            copy=notice,
        )
        index = 0 if self.tables["dictionary"] else 1  # The record ID stays first
        rows[index:index] = self._iter_instruction_rows(form)
        blank = dict.fromkeys(terms.TABLES["dictionary"], "") | {"form_name": name}
        self.tables["dictionary"] += [blank | row for row in rows]

    def _build_field_row(self, field: FormField, form: FormDef, translator: LogicTranslator) -> Row:
        variable = self.variables_by_form[form.oid][field.name]
        codes = variable.codes
        condition = field.show_if and translator.translate_condition(field.show_if)
        note = f"{field.help} ({field.unit})" if field.help and field.unit else field.help or field.unit
        kind, validation = _get_type_and_validation(field)
        options = {
            "calc": field.calculation and translator.translate_calculation(field.calculation),
            "slider": field.scale_labels,
        }.get(kind, "")
        if kind in terms.CODED:
            options = terms.join_choices((codes[choice.code], choice.label) for choice in field.choices)
        ranged = kind in ("text", "slider") and field.data_type in ("integer", "float")
        return {
            "field_name": variable.name,
            "field_type": kind,
            "field_label": field.label,
            OPTIONS: options,
            "field_note": f"Skip if: {field.skip_if} {note}".strip() if field.skip_if else note,
            VALIDATION: validation,
            "text_validation_min": format_number(field.minimum)
            if ranged and field.minimum is not None
            else "",
            "text_validation_max": format_number(field.maximum)
            if ranged and field.maximum is not None
            else "",
            "identifier": "y" * field.identifying,
            "branching_logic": join_tests("and", [condition, *self._list_omission_tests(form, {field.name})]),
            "required_field": "y" * (field.required and kind != "descriptive" and not field.external),
            "matrix_group_name": field.matrix if kind in ("radio", "checkbox") else "",
            "field_annotation": terms.add_markers(field.annotation, unit=field.unit),
        }

    def _add_events(self, is_blinded: bool) -> None:
        for number, arm in enumerate(list_arms(self.design, is_blinded), 1):
            visits = [v for v in self.design.visits if is_blinded or not v.arms or arm.oid in v.arms]
            self.oids[arm.key] = terms.build_arm_oid(number)
            if not visits:
                continue
            self.tables["arms"].append({"arm_num": str(number), "name": arm.name[: terms.MAX_ARM_NAME]})
            events = build_events(self.design, visits, number)
            if self.added:
                events[0].forms.insert(0, FormRef(form_oid=self.added.oid))
            for event in events:
                self._add_event(event)
        if not self.events:
            for form in sorted(self.repeating):
                self._add_repetition(terms.CLASSIC_EVENT, form)

    def _add_repetition(self, event_name: str, form_name: str = "") -> None:
        """A blank `form_name` repeats the whole event."""
        self.tables["repeating"].append(
            {"event_name": event_name, "form_name": form_name, "custom_form_label": ""}
        )

    def _add_event(self, event: RedcapEvent) -> None:
        visit, unique, arm = event.visit, event.unique_name, str(event.arm_number)
        self.events.append(event)
        self.oids.setdefault(visit.key, terms.build_event_oid(unique))
        self.tables["events"].append(
            {
                "event_name": event.name,
                "arm_num": arm,
                "day_offset": str(event.day),
                "offset_min": str(visit.window_before or 0),
                "offset_max": str(visit.window_after or 0),
                "unique_event_name": unique,
                "custom_event_label": event.custom_label,
            }
        )
        if event.repeats:
            self._add_repetition(unique)
        for ref in event.forms:
            form = self.forms[ref.form_oid]
            self.uses[ref.form_oid].append((event, ref))
            self.tables["mapping"].append({"arm_num": arm, "unique_event_name": unique, "form": form})
            if form in self.repeating and event.repeats:
                self.limitations.add("A form cannot repeat within a repeating event", f"{event.name}: {form}")
            elif form in self.repeating:
                self._add_repetition(unique, form)


def _iter_calculated_range_rules(form: FormDef) -> Iterator[Rule]:
    """REDCap has no range on a calculated field, so that range becomes a data quality rule."""
    for field in form.fields:
        if field.data_type == "calculated" and format_range(field):
            limits = ((">=", field.minimum), ("<=", field.maximum))
            yield Rule(
                rule_oid="R.METRICIS.RANGE",
                name=field.name,
                form_oid=form.oid,
                expression=" and ".join(
                    f"[{field.name}] {s} {limit:f}" for s, limit in limits if limit is not None
                ),
                message=f"{(field.label or field.name)[:500]}. {format_range_message(field)}",
            )


def _get_type_and_validation(field: FormField) -> tuple[str, str]:
    field_format = field.format if TEXT_VALIDATION.fullmatch(field.format) else ""
    match field.data_type:
        case "choice" if field.choices:
            return "dropdown" if field.control == "dropdown" else "radio", ""
        case "multi_choice" if field.choices:
            return "checkbox", ""
        case "boolean":
            return "truefalse" if field.control == "truefalse" else "yesno", ""
        case "calculated" if field.calculation:
            return "calc", ""
        case "file":
            return "file", field_format * (field_format == "signature")
        case "descriptive":
            return "descriptive", ""
        case "integer" if field.control == "slider":
            return "slider", field_format * (field_format == "number")
        case "text" if field.control == "notes":
            return "notes", ""
    fits = field_format and terms.infer_data_type(field_format) == field.data_type
    return "text", field_format if fits else terms.VALIDATIONS.get(field.data_type, "")
