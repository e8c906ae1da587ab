"""A small valid design with every artifact type, and helpers that derive variants of it."""

from metricis.design.artifacts.batteries import BatteryModule, BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentOption, ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import ChecklistStep, CutoverPlan
from metricis.design.artifacts.forms import Code, FormDef, FormField, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, FormRef, StudyEventDef, StudyInfo
from metricis.design.design import Design


def build_form_refs(*oids):
    return [FormRef(form_oid=oid) for oid in oids]


def build_visit(oid, name, day, order, forms=("F.VS",), window=None, **rest):
    return StudyEventDef(
        event_oid=oid,
        name=name,
        target_day=day,
        order=order,
        forms=build_form_refs(*forms),
        window_before=window,
        window_after=window,
        **rest,
    )


def build_module(code, domain, minutes, **rest):
    name = code.replace("_", " ").capitalize()
    output = FormField(name=f"{code}_score", label=f"{name} score", data_type="integer", minimum=0)
    return BatteryModule(
        code=code,
        name=name,
        domains=[domain],
        minutes=minutes,
        minimum_age=12,
        languages=["en", "fr"],
        outputs=[output],
        **rest,
    )


VITALS = FormDef(
    form_oid="F.VS",
    name="Vital signs",
    fields=[
        FormField(name="VSDAT", label="Date of measurement", data_type="date", required=True),
        FormField(
            name="SYSBP", label="Systolic pressure", data_type="integer", unit="mmHg", minimum=60, maximum=250
        ),
        FormField(
            name="DIABP",
            label="Diastolic pressure",
            data_type="integer",
            unit="mmHg",
            minimum=30,
            maximum=150,
        ),
        FormField(
            name="POS",
            label="Position",
            data_type="choice",
            code_list="POSITION",
            choices=[
                Code(code="1", label="Sitting"),
                Code(code="2", label="Standing"),
                Code(code="9", label="Other"),
            ],
        ),
        FormField(name="POSOTH", label="Other position", show_if='[POS] = "9"'),
    ],
)
PRESSURE_RULE = Rule(
    rule_oid="R.BP",
    name="Pressure order",
    form_oid="F.VS",
    expression="[SYSBP] > [DIABP]",
    message="Systolic pressure must be above diastolic.",
)
BATTERY = BatteryVersion(
    battery_oid="BAT.CORE",
    name="Core battery",
    domains=["memory", "attention", "working memory", "executive function"],
    max_minutes=35,
    minimum_age=12,
    languages=["en"],
    modules=[
        build_module("word_list", "memory", 8, practice_effect="high", alternate_forms=1),
        build_module("choice_reaction", "attention", 6, practice_effect="low"),
        build_module("n_back", "working memory", 8, practice_effect="moderate"),
        build_module("task_switching", "executive function", 6),
        build_module("word_recall", "memory", 2, follows="word_list", delay_minutes=20),
    ],
)


def build_consents(covers, optional_before):
    """Consents for ages 12 and up, with their triggers."""
    versions = [
        ConsentVersion(
            consent_oid="IC.MAIN",
            name="Main consent",
            summary="Taking part.",
            minimum_age=18,
            covers=covers,
            options=[ConsentOption(code="SHARE", text="My samples may be shared.")],
        ),
        ConsentVersion(consent_oid="IC.ASSENT", name="Assent", kind="assent", minimum_age=12, maximum_age=17),
        ConsentVersion(
            consent_oid="IC.GUARDIAN", name="Guardian permission", kind="guardian", maximum_age=17
        ),
    ]
    triggers = [
        ConsentTrigger(
            trigger_oid=f"ICT.{c.kind.upper()}",
            name=f"{c.name} at enrolment",
            consent_oid=c.oid,
            when="enrolment",
        )
        for c in versions
    ]
    return [
        *versions,
        *triggers,
        ConsentVersion(consent_oid="IC.GENES", name="Genetic research", kind="optional"),
        ConsentTrigger(
            trigger_oid="ICT.ADULT",
            name="Coming of age",
            consent_oid="IC.MAIN",
            when="age_of_majority",
            age=18,
        ),
        ConsentTrigger(
            trigger_oid="ICT.GENES",
            name="Before the sample",
            consent_oid="IC.GENES",
            when="before_visit",
            event_oid=optional_before,
        ),
    ]


def build_link(event_oid):
    name = event_oid.removeprefix("SE.")
    return EventLinking(
        link_oid=f"LINK.{name}", name=f"Battery at {name}", event_oid=event_oid, battery_oid=BATTERY.oid
    )


VALID_DESIGN = Design(
    [
        StudyInfo(name="A study of attention", phase="2"),
        Arm(arm_oid="ARM.A", name="Active"),
        Arm(arm_oid="ARM.P", name="Placebo"),
        EligibilityCriterion(
            criterion_oid="IE.1", name="Inclusion 1", kind="inclusion", text="Aged 12 to 65."
        ),
        EligibilityCriterion(criterion_oid="IE.2", name="Exclusion 1", kind="exclusion", text="Pregnancy."),
        Objective(objective_oid="OBJ.1", name="Primary objective 1", text="To assess blood pressure."),
        Endpoint(
            endpoint_oid="END.1",
            name="Primary endpoint 1",
            text="Change in blood pressure at Week 12.",
            objective_oid="OBJ.1",
            forms=["F.VS"],
            target_day=84,
        ),
        build_visit("SE.SCREEN", "Screening", -14, 1, ("F.IC", "F.VS")),
        build_visit("SE.BASE", "Baseline", 0, 2, is_day_zero=True, label="Day 1"),
        build_visit("SE.D8", "Day 8", 7, 3, window=1),
        build_visit("SE.W4", "Week 4", 28, 4, window=3),
        build_visit("SE.W12", "Week 12", 84, 5, window=7),
        build_visit("SE.FU", "Follow-up", None, 6, anchor="last dose", anchor_offset_days=30),
        FormDef(form_oid="F.IC", name="Informed consent", stub=True),
        VITALS,
        PRESSURE_RULE,
        BATTERY,
        build_link("SE.BASE"),
        build_link("SE.W12"),
        *build_consents(["F.VS"], "SE.W4"),
        CutoverPlan(
            plan_oid="CUT.1", name="Cutover", checklist=[ChecklistStep(task="Tell sites", owner="crc")]
        ),
    ]
)


def get_artifact(oid, design=VALID_DESIGN):
    return next(artifact for artifact in design if artifact.oid == oid)


def edit_artifact(oid, design=VALID_DESIGN, **changes):
    return design.with_changes([get_artifact(oid, design).model_copy(update=changes)])


def add_artifact_copy(oid, design=VALID_DESIGN, **changes):
    """Returns `design` with an added copy of artifact `oid` that has `changes`."""
    return Design([*design, get_artifact(oid, design).model_copy(update=changes)])


def drop_artifacts(*oids, design=VALID_DESIGN):
    return design.with_changes(remove=[get_artifact(oid, design).key for oid in oids])


def edit_field(variable, **changes):
    return edit_artifact(
        "F.VS", fields=[f.model_copy(update=changes) if f.name == variable else f for f in VITALS.fields]
    )
