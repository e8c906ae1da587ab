"""Converts a design for data capture systems: batteries and consents become forms at their visits."""

import re
from collections import defaultdict

from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.exchange.identifiers import NameAllocator, make_identifier
from metricis.exchange.repair import repair_artifacts
from metricis.exchange.types import LossCollector

SECTION_NUMBERS = re.compile(r"\d+(?:\.\d+)+(?:, \d+(?:\.\d+)+)*")

# The explanation given in the loss report for each of these artifact types.
WRITTEN_AS = {
    BatteryVersion.artifact_type: "written as a form with a field for each output",
    EventLinking.artifact_type: "written as the battery's form at the visit",
    ConsentVersion.artifact_type: "written as a form for the date and each optional part",
    ConsentTrigger.artifact_type: "written as the consent's form at the visit, where one is known",
}


def to_data_capture_design(source: Design) -> Design:
    design = Design(repair_artifacts(source, LossCollector()))
    oids = NameAllocator(form.oid for form in design.forms)
    forms = {b.key: _build_battery_form(b, oids.allocate(b.oid)) for b in design.all(BatteryVersion)}
    forms |= {c.key: _build_consent_form(c, oids.allocate(c.oid)) for c in design.all(ConsentVersion)}
    added: dict[str, list[FormRef]] = defaultdict(list)
    for trigger in design.all(ConsentTrigger):
        if visit := _find_trigger_visit(trigger, design):
            form = forms[ConsentVersion.artifact_type, trigger.consent_oid]
            added[visit.oid].append(FormRef(form_oid=form.oid, mandatory=False))
    for link in design.all(EventLinking):
        form = forms[BatteryVersion.artifact_type, link.battery_oid]
        ref = FormRef(form_oid=form.oid, mandatory=link.mandatory, condition=link.condition, note=link.note)
        added[link.event_oid].append(ref)
    visits = [v.model_copy(update={"forms": v.forms + added[v.oid]}) for v in design.visits]
    return Design(repair_artifacts(design.with_changes([*visits, *forms.values()]), LossCollector()))


def list_form_instructions(form: FormDef) -> list[str]:
    """Words a form's notes for sites. A note that only begins a longer one is left out."""
    notes = list(dict.fromkeys(note.strip() for note in form.notes))
    return [
        f"See protocol section {note}." if SECTION_NUMBERS.fullmatch(note) else note
        for note in notes
        if note and not any(other != note and other.startswith((f"{note}.", f"{note} ")) for other in notes)
    ]


def _find_trigger_visit(trigger: ConsentTrigger, design: Design) -> StudyEventDef | None:
    visits = (
        visit
        for visit in design.visits
        if (trigger.when == "enrolment" and visit.type == "scheduled")
        or any(ref.form_oid == trigger.form_oid for ref in visit.forms)
    )
    return design.get(StudyEventDef, trigger.event_oid) or next(visits, None)


def _build_battery_form(battery: BatteryVersion, oid: str) -> FormDef:
    fields = [o.model_copy(update={"section": m.name}) for m in battery.modules for o in m.outputs]
    return FormDef(form_oid=oid, name=battery.name, category="Cognitive battery", fields=fields)


def _build_consent_form(consent: ConsentVersion, oid: str) -> FormDef:
    fields = [FormField(name="ICDAT", label="Date signed", data_type="date", required=True)]
    fields += [
        FormField(name=make_identifier(option.code, "OPTION")[:100], label=option.text, data_type="boolean")
        for option in consent.options
    ]
    notes = [consent.summary] if consent.summary else []
    return FormDef(form_oid=oid, name=consent.name, category="Consent", fields=fields, notes=notes)
