"""A design with every kind of check, repetition and condition that the exports must carry."""

from metricis.design.artifacts.forms import Code, FormDef, FormField, PlannedTimePoint, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, FormRef, StudyEventDef, StudyInfo
from metricis.design.design import Design

YES_NO = [Code(code="N", label="No"), Code(code="Y", label="Yes")]
CONSENT = FormDef(
    form_oid="F.IC",
    name="Informed consent",
    cdash_domain="DS",
    fields=[
        FormField(
            name="ICDAT", label="Date of consent", data_type="date", required=True, sdtm_target="DSSTDTC"
        ),
        FormField(name="BRTHDAT", label="Date of birth", data_type="date", sdtm_target="BRTHDTC"),
    ],
)
VITALS = FormDef(
    form_oid="F.VS",
    name="Vital signs",
    cdash_domain="VS",
    time_points=[PlannedTimePoint(label="Predose")],
    notes=["Measure after 5 minutes of rest."],
    fields=[
        FormField(
            name="VSPERF",
            label="Were vital signs taken?",
            data_type="choice",
            choices=YES_NO,
            sdtm_target="VSSTAT",
        ),
        FormField(name="VSDAT", label="Date", data_type="date", required=True, show_if='[VSPERF] <> "N"'),
        FormField(
            name="SYSBP_VSORRES",
            label="Systolic pressure",
            data_type="integer",
            unit="mmHg",
            minimum=60,
            maximum=250,
            sdtm_target="VSORRES",
            source="Section 8.2",
        ),
        FormField(name="DIABP", label="Diastolic pressure", data_type="integer", minimum=30, maximum=150),
        FormField(name="WEIGHT", label="Weight", data_type="float", unit="kg", minimum=20, maximum=300),
        FormField(name="HEIGHT", label="Height", data_type="float", unit="cm", minimum=100, maximum=250),
        FormField(
            name="BMI",
            label="BMI",
            data_type="calculated",
            calculation="round([WEIGHT] / ([HEIGHT] / 100) ^ 2, 1)",
            minimum=12,
            maximum=60,
        ),
        FormField(name="DOSETIM", label="Time of dose", data_type="time"),
        FormField(name="VSTIM", label="Time", data_type="time"),
    ],
)
ADVERSE_EVENTS = FormDef(
    form_oid="F.AE",
    name="Adverse events",
    cdash_domain="AE",
    repeating=True,
    fields=[
        FormField(name="AESTDAT", label="Start date", data_type="date"),
        FormField(name="AEENDTC", label="End", data_type="datetime"),
        FormField(name="AESER", label="Serious?", data_type="boolean"),
        FormField(
            name="CRITERIA",
            label="Seriousness criteria",
            data_type="multi_choice",
            show_if="[AESER] = 1",
            choices=[Code(code="DIED", label="Death"), Code(code="OTHER REASON", label="Other")],
        ),
        FormField(name="DETAIL", label="Details", show_if="not ([CRITERIA(OTHER REASON)] = 0)"),
    ],
)
EXPRESSIONS = {
    "R.AGE": ("F.IC", 'datediff([BRTHDAT], [ICDAT], "y", true) >= 18'),
    "R.FUTURE": ("F.IC", '[ICDAT] <= "today"'),
    "R.BP": ("F.VS", "[SYSBP_VSORRES] > [DIABP]"),
    "R.WINDOW": ("F.VS", "[VSDAT] - [ICDAT] <= 30"),
    "R.LATE": ("F.VS", "[VSDAT] >= [ICDAT] + 2"),
    "R.TIME": ("F.VS", "[VSTIM] - [DOSETIM] <= 90"),
    "R.ORDER": ("F.AE", "[AEENDTC] >= [AESTDAT]"),
    "R.SERIOUS": ("F.AE", '[AESER] <> 1 or [CRITERIA] <> ""'),
}
RULES = [
    Rule(rule_oid=oid, name=oid, form_oid=form_oid, expression=expression, message=f"Message of {oid}.")
    for oid, (form_oid, expression) in EXPRESSIONS.items()
]


def build_visit(name, day, refs=(), **values):
    refs = [*refs, FormRef(form_oid="F.AE")]
    return StudyEventDef(event_oid=f"SE.{name[:9].upper()}", name=name, target_day=day, forms=refs, **values)


CHECKED_DESIGN = Design(
    [
        StudyInfo(
            name="A randomized, double-blind, parallel-group trial",
            phase="2",
            sponsor="Example Pharma",
            protocol_number="EX-101",
            minimum_age=18,
            maximum_age=75,
            sex="both",
        ),
        Arm(arm_oid="ARM.DRUG", name="Examplimab"),
        Arm(arm_oid="ARM.PLACEBO", name="Placebo"),
        EligibilityCriterion(
            criterion_oid="IE.1", name="Inclusion 1", kind="inclusion", number="1", text="Age ≥ 18 years."
        ),
        Objective(
            objective_oid="OBJ.1", name="Objective 1", text="To compare efficacy. " * 12 + "In adults."
        ),
        Objective(objective_oid="OBJ.2", name="Objective 2", text="To compare safety."),
        Endpoint(endpoint_oid="END.1", name="Endpoint 1", text="Change in weight.", objective_oid="OBJ.2"),
        CONSENT,
        VITALS,
        ADVERSE_EVENTS,
        *RULES,
        build_visit(
            "Visit 1 - Screening phase 1", -14, [FormRef(form_oid="F.IC"), FormRef(form_oid="F.VS")], order=1
        ),
        build_visit(
            "Induction",
            0,
            [FormRef(form_oid="F.VS", omitted_fields=["HEIGHT"])],
            order=2,
            is_day_zero=True,
            repeat_every_days=21,
            repeat_until_day=42,
        ),
        build_visit(
            "Maintenance",
            63,
            [FormRef(form_oid="F.VS", condition="If dosed.")],
            order=3,
            window_before=3,
            window_after=3,
            repeat_every_days=28,
        ),
        build_visit("End of treatment", None, order=4, anchor="last dose", anchor_offset_days=30),
    ]
)
