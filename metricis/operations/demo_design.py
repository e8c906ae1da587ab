"""The running demo study's design and its amendment. The trial and its drug are fictional."""

from metricis.design.artifacts import Artifact
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentOption, ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, FormRef, StudyEventDef, StudyInfo
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.specification import BatterySpecification
from metricis.design.catalogue.suggestion import suggest_battery
from metricis.design.library import standard_form

ACTIVE_ARM, CONTROL_ARM = "MRD-204 20 mg", "Placebo"
ENROLMENT_TARGET = 120
SAMPLES_OPTION = "SAMPLES"
ROUTINE_FORMS = ("Vital signs", "Adverse events", "Concomitant medications")
SCREENING_FORMS = ("Informed consent", "Demographics", "Medical history", "Vital signs", "ECG", "Chemistry")
# Name: target day, window in days, and form names.
VISITS = {
    "Screening": (-14, 7, SCREENING_FORMS),
    "Baseline": (0, 0, ROUTINE_FORMS),
    "Week 4": (28, 3, ROUTINE_FORMS),
    "Week 12": (84, 5, (*ROUTINE_FORMS, "Chemistry")),
    "Week 24": (168, 7, (*ROUTINE_FORMS, "ECG", "Chemistry")),
}
BATTERY_VISITS = ("Baseline", "Week 12", "Week 24")
MAIN_CONSENT = ConsentVersion(
    consent_oid="IC.MAIN",
    name="Main consent",
    summary="24 weeks of MRD-204 or placebo, with blood tests, ECGs and cognitive testing.",
    minimum_age=18,
    options=[ConsentOption(code=SAMPLES_OPTION, text="My leftover samples may be kept for future research.")],
)


def _get_form(name: str) -> FormDef:
    form = standard_form(name)
    assert form is not None, f"The form library has no entry for name={name!r}."
    return form


def _build_visit(name: str, target_day: int, window_days: int, form_names: tuple[str, ...]) -> StudyEventDef:
    return StudyEventDef(
        event_oid=f"SE.{name.upper().replace(' ', '_')}",
        name=name,
        target_day=target_day,
        is_day_zero=target_day == 0,
        window_before=window_days,
        window_after=window_days,
        forms=[FormRef(form_oid=_get_form(form_name).oid) for form_name in form_names],
    )


def _build_battery(catalogue: ModuleCatalogue) -> BatteryVersion:
    specification = BatterySpecification(
        name="Cognitive battery", battery_oid="BAT.COGNITION", domains=["memory", "attention"], max_minutes=40
    )
    return suggest_battery(catalogue, specification).choices[0].battery


def build_design(catalogue: ModuleCatalogue) -> list[Artifact]:
    """Returns the artifacts of version 1, with library forms and a battery selected from `catalogue`."""
    visits = [_build_visit(name, *definition) for name, definition in VISITS.items()]
    form_names = dict.fromkeys(name for _, _, names in VISITS.values() for name in names)
    battery = _build_battery(catalogue)
    criteria = {
        "inclusion": ["Aged 55 to 85 years.", "MMSE score of 22 to 28."],
        "exclusion": ["History of epilepsy.", "Current treatment with warfarin."],
    }
    return [
        StudyInfo(
            name="A randomised, placebo-controlled trial of MRD-204 in mild cognitive impairment",
            phase="2",
            estimated_enrollment=ENROLMENT_TARGET,
        ),
        Arm(arm_oid="ARM.ACTIVE", name=ACTIVE_ARM),
        Arm(arm_oid="ARM.PLACEBO", name=CONTROL_ARM),
        *(
            EligibilityCriterion(
                criterion_oid=f"IE.{kind.upper()}_{number}",
                name=f"{kind.capitalize()} {number}",
                kind=kind,
                number=str(number),
                text=text,
            )
            for kind in ("inclusion", "exclusion")
            for number, text in enumerate(criteria[kind], 1)
        ),
        *visits,
        *map(_get_form, form_names),
        battery,
        *(
            EventLinking(
                link_oid=visit.oid.replace("SE.", "LINK."),
                name=f"Battery at {visit.name}",
                event_oid=visit.oid,
                battery_oid=battery.oid,
            )
            for visit in visits
            if visit.name in BATTERY_VISITS
        ),
        MAIN_CONSENT,
        ConsentTrigger(
            trigger_oid="ICT.ENROLMENT", name="At enrolment", consent_oid=MAIN_CONSENT.oid, when="enrolment"
        ),
    ]


def build_amendment() -> list[Artifact]:
    """Returns the artifacts that version 2 adds or changes: a safety visit that requires re-consent."""
    summary = f"{MAIN_CONSENT.summary} An extra blood test and ECG at Week 18."
    return [
        _build_visit("Week 18", 126, 5, (*ROUTINE_FORMS, "ECG", "Chemistry")),
        MAIN_CONSENT.model_copy(update={"version": 2, "requires_reconsent": True, "summary": summary}),
        CutoverPlan(plan_oid="CUT.V2", name="Cutover to version 2", version=2, reconsent="required"),
    ]
