"""The consent design page."""

from django.http import HttpResponse
from django.shortcuts import render

from changesets.design_editor.views import build_design_context, run_design_checks
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.checks.consent import check_consents, check_triggers, list_procedure_forms
from metricis.design.design import Design
from metricis.studies.base_views import StudyRequest, require_study_permission

CONSENT_KIND_ORDER = ["main", "guardian", "assent", "optional"]
TRIGGER_ORDER = ["enrolment", "before_visit", "before_procedure", "age_of_majority", "amendment"]


@require_study_permission(get="see_versions")
def consent_designer_view(request: StudyRequest) -> HttpResponse:
    base_context = build_design_context(request)
    design = base_context["design"]
    consents = sorted(design.all(ConsentVersion), key=lambda consent: CONSENT_KIND_ORDER.index(consent.kind))
    triggers = sorted(design.all(ConsentTrigger), key=lambda trigger: TRIGGER_ORDER.index(trigger.when))
    covered = {oid for consent in consents for oid in consent.covers}
    was_read = bool(covered) or any(consent.document for consent in consents)
    scheduled = list_procedure_forms(design) if was_read else []
    context = {
        "consents": [
            (consent, [(t, _describe_trigger(t, design)) for t in triggers if t.consent_oid == consent.oid])
            for consent in consents
        ],
        "was_read": was_read,
        "mentioned": [form for form in scheduled if form.oid in covered],
        "unmentioned": [form for form in scheduled if form.oid not in covered],
        "findings": [
            finding
            for finding in run_design_checks(request, design, check_consents, check_triggers)
            if finding.artifact_type != "form_def"
        ],
    }
    return render(request, "design_editor/consent.html", base_context | context)


def _describe_trigger(trigger: ConsentTrigger, design: Design) -> str:
    return {
        "enrolment": "At enrolment",
        "amendment": "When an amendment needs re-consent",
        "age_of_majority": f"On turning {trigger.age}" if trigger.age is not None else "On coming of age",
        "before_visit": f"Before {design.get_name(('study_event_def', trigger.event_oid or 'a visit'))}",
        "before_procedure": f"Before {design.get_name(('form_def', trigger.form_oid or 'a procedure'))}",
    }[trigger.when]
