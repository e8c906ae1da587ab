"""Design checks for consents, consent triggers and procedures scheduled before consent."""

import re
from collections.abc import Iterator
from itertools import pairwise

from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.forms import FormDef
from metricis.design.checks.context import CheckContext, iter_duplicates
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.library import concepts

BEFORE_CONSENT = register_warning(
    "procedure_before_consent", "Take consent at the first visit, or move the procedures."
)
CONSENT_VALUE = register_error("consent_value_invalid", "Correct the value.")
CONSENT_UNTRIGGERED = register_warning("consent_without_trigger", "Add a trigger that says when it is due.")
NO_ENROLMENT = register_warning("consent_not_at_enrolment", "Add a trigger that makes it due at enrolment.")
AGE_GAP = register_warning(
    "consent_age_gap", "Widen the ages of a consent, or add one for the ages left out."
)
NO_GUARDIAN = register_warning("assent_without_guardian", "Add a guardian's permission for the same ages.")
NO_MAJORITY = register_warning(
    "consent_no_majority_trigger", "Make the main consent due at the age of majority."
)
NOT_MENTIONED = register_warning(
    "procedure_not_in_consent", "Describe it in the consent, then list it there."
)
TRIGGER_INCOMPLETE = register_error(
    "trigger_incomplete", "Fill in the visit, procedure or age that it depends on."
)
TRIGGER_DUPLICATE = register_warning("trigger_duplicate", "Keep one trigger.")
TRIGGER_IDLE = register_warning(
    "trigger_never_due", "Point it at a procedure that is scheduled, or an age that fits."
)

UNBOUNDED_AGE = 200
ADMINISTRATIVE_CONCEPTS = {"eligibility", "disposition", "consent_withdrawal"}
ADMINISTRATIVE_FORM_NAME = re.compile(
    r"(?i)^(?:contact |enrol+ment in |call )?(?:i[wvx]rs|irt)\b|number assign|\b(?:id|identification"
    r"|reminder) card"
    r"|^(?:drug accountability|technical complaint|criteria for|hand out|first date"
    r"|enrol+ment(?:/inclusion)?$)|complian"
)


def is_consent_form(form: FormDef) -> bool:
    return "consent" in concepts(form.name)


def list_procedure_forms(design: Design) -> list[FormDef]:
    """Returns the scheduled forms that a consent should describe: all but consent forms and administrative
    forms.
    """
    scheduled = {ref.form_oid for visit in design.visits for ref in visit.forms}
    return [form for form in design.forms if form.oid in scheduled and not _is_administrative_form(form)]


def _is_administrative_form(form: FormDef) -> bool:
    if form.cdash_domain in ("SV", "DV"):  # visit dates and deviations
        return True
    found = concepts(form.name)
    return is_consent_form(form) or bool(
        ADMINISTRATIVE_FORM_NAME.search(form.name) or (found and found <= ADMINISTRATIVE_CONCEPTS)
    )


def check_consent_comes_first(context: CheckContext) -> Iterator[DesignFinding]:
    consent_forms = {form.form_oid for form in context.design.forms if is_consent_form(form)}
    # Later schedules (an extension, a second period) rely on the consent taken in the first.
    for track in context.visit_sequences:
        if track[0].schedule != context.design.visits[0].schedule:
            continue
        planned = [visit for visit in track if visit.type == "scheduled" and visit.forms]
        consent_visit = next(
            (v for v in planned if any(ref.form_oid in consent_forms for ref in v.forms)), None
        )
        for visit in planned if consent_visit else ():
            if consent_visit is None or visit is consent_visit:
                break
            if visit.target_day is None or visit.target_day != consent_visit.target_day:
                names = [context.design.get_name(("form_def", ref.form_oid)) for ref in visit.forms]
                yield BEFORE_CONSENT.build_finding(
                    visit,
                    f"{visit.name} has {format_list(names, 3)} before consent "
                    f"is taken at {consent_visit.name}.",
                )


def check_consents(context: CheckContext) -> Iterator[DesignFinding]:
    consents, triggers = context.all(ConsentVersion), context.all(ConsentTrigger)
    due = {(trigger.consent_oid, trigger.when) for trigger in triggers}
    triggered = {oid for oid, _ in due}
    for consent in consents:
        name, (youngest, oldest) = consent.name, _get_age_range(consent)
        if consent.version < 1:
            yield CONSENT_VALUE.build_finding(
                consent, f"{name} is version {consent.version}; versions start at 1."
            )
        if not 0 <= youngest <= oldest:
            yield CONSENT_VALUE.build_finding(consent, f"Nobody is within the ages of {name}.")
        for option, _ in iter_duplicates(consent.options, lambda option: option.code):
            yield CONSENT_VALUE.build_finding(
                consent, f"{name} has two optional parts with the code {option.code}."
            )
        if consent.oid not in triggered:
            yield CONSENT_UNTRIGGERED.build_finding(consent, f"{name} is never asked for.")
    entry = [consent for consent in consents if consent.kind in ("main", "guardian")]
    if entry and entry[0].oid in triggered and not any((c.oid, "enrolment") in due for c in entry):
        yield NO_ENROLMENT.build_finding(entry[0], "No consent is due at enrolment.")
    yield from _check_age_coverage(consents, any(when == "age_of_majority" for _, when in due))
    yield from _check_procedure_coverage(context, consents)


def _get_age_range(consent: ConsentVersion) -> tuple[int, int]:
    """Returns (minimum age, maximum age), both inclusive."""
    return consent.minimum_age or 0, UNBOUNDED_AGE if consent.maximum_age is None else consent.maximum_age


def _check_age_coverage(consents: list[ConsentVersion], renews_at_majority: bool) -> Iterator[DesignFinding]:
    mains, guardians, assents = ([c for c in consents if c.kind == k] for k in ("main", "guardian", "assent"))
    for minors in (guardians, assents):
        ordered = sorted(mains + minors, key=_get_age_range)
        max_covered_age = -1
        for a, b in pairwise(ordered):
            max_covered_age = max(max_covered_age, _get_age_range(a)[1])
            if max_covered_age + 1 < (start := _get_age_range(b)[0]):
                ages = (
                    f"{max_covered_age + 1}"
                    if max_covered_age + 2 == start
                    else f"{max_covered_age + 1} to {start - 1}"
                )
                yield AGE_GAP.build_finding(
                    a, f"Participants aged {ages} fall between {a.name} and {b.name}."
                )
    for assent in assents:
        youngest, oldest = _get_age_range(assent)
        needed = set(range(max(youngest, 0), min(oldest, UNBOUNDED_AGE) + 1))
        if any(
            all(not _get_age_range(g)[0] <= age <= _get_age_range(g)[1] for g in guardians) for age in needed
        ):
            yield NO_GUARDIAN.build_finding(
                assent, f"Not everyone who gives {assent.name} has a guardian's permission."
            )
    if mains and not renews_at_majority and any(g.maximum_age is not None for g in guardians):
        yield NO_MAJORITY.build_finding(
            mains[0], "Participants who come of age are not asked for their own consent."
        )


def _check_procedure_coverage(
    context: CheckContext, consents: list[ConsentVersion]
) -> Iterator[DesignFinding]:
    """Skipped if every consent's `covers` is empty, which means that none was read from a document."""
    covered = {oid for consent in consents for oid in consent.covers}
    for form in list_procedure_forms(context.design) if covered else ():
        if form.form_oid not in covered:
            yield NOT_MENTIONED.build_finding(form, f"{form.name} is scheduled, but no consent mentions it.")


def check_triggers(context: CheckContext) -> Iterator[DesignFinding]:
    triggers = context.all(ConsentTrigger)
    for trigger in triggers:
        name, consent = trigger.name, context.design.get(ConsentVersion, trigger.consent_oid)
        if trigger.when == "before_visit" and not trigger.event_oid:
            yield TRIGGER_INCOMPLETE.build_finding(trigger, f"{name} does not say before which visit.")
        if trigger.when == "before_procedure":
            if not trigger.form_oid:
                yield TRIGGER_INCOMPLETE.build_finding(
                    trigger, f"{name} does not say before which procedure."
                )
            elif trigger.form_oid not in context.scheduled_forms:
                yield TRIGGER_IDLE.build_finding(
                    trigger, f"The procedure that {name} waits for is at no visit."
                )
        if trigger.when == "age_of_majority":
            if trigger.age is None:
                yield TRIGGER_INCOMPLETE.build_finding(trigger, f"{name} does not say at what age.")
            elif consent and not _get_age_range(consent)[0] <= trigger.age <= _get_age_range(consent)[1]:
                yield TRIGGER_IDLE.build_finding(
                    trigger, f"{name} is due at {trigger.age}, outside the ages of {consent.name}."
                )
    for first, copy in iter_duplicates(
        triggers, lambda t: (t.consent_oid, t.when, t.event_oid, t.form_oid, t.age)
    ):
        yield TRIGGER_DUPLICATE.build_finding(copy, f"{copy.name} repeats {first.name}.")
