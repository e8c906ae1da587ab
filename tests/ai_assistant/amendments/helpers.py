"""A sample design to amend, and a compact notation for the changes that an amendment text makes to it."""

from ai_assistant.amendments.parser import parse_amendment
from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion
from metricis.design.design import Design
from metricis.design.diff import diff_designs
from tests.metricis.participants.helpers import (
    get_relative_date,
    make_battery,
    make_event_link,
    make_trial_design,
)
from tests.study_fixture import build_visit

FORMS = {"VITALS": "Vital signs", "ECG": "12-lead ECG", "HEM": "Haematology", "PE": "Physical examination"}
FORMS |= {"MMSE": "MMSE", "HW": "Height and weight", "AE": "Adverse events"}
CRITERIA = [
    ("inclusion", "1", "Aged 18 to 75 years"),
    ("inclusion", "2", "MMSE score of 20 or more"),
    ("exclusion", "1", "Pregnancy or breastfeeding"),
    ("exclusion", "2", "Stroke within 6 months"),
]
PARTICIPANTS = f"""USUBJID,SITEID,RFICDTC,RFSTDTC,RFENDTC,ARM,AGE
P-1,101,{get_relative_date(-35)},{get_relative_date(-21)},,High dose,60
P-2,102,{get_relative_date(-90)},{get_relative_date(-77)},,Placebo,70
P-3,102,{get_relative_date(-90)},{get_relative_date(-77)},{get_relative_date(-49)},Placebo,50
"""
VISITS = f"""USUBJID,VISIT,SVSTDTC
P-1,Baseline,{get_relative_date(-21)}
P-2,Baseline,{get_relative_date(-77)}
P-2,Week 4,{get_relative_date(-46)}
P-2,Week 8,{get_relative_date(-21)}
"""


def build_artifacts():
    rows = [
        ("Screening", -14, "Day -14", 0, "VITALS ECG HEM PE MMSE HW"),
        ("Baseline", 0, "Day 1", 0, "VITALS ECG MMSE"),
        ("Week 4", 28, "Day 29", 3, "VITALS HEM AE"),
        ("Week 8", 56, "Day 57", 3, "VITALS ECG HW AE"),
        ("Week 12", 84, "Day 85", 3, "VITALS ECG HEM MMSE AE"),
        ("Follow-up", 112, "Day 113", 7, "AE"),
    ]
    visits = [
        build_visit(
            name, day, *(f"F.{f}" for f in forms.split()), window_before=size, window_after=size
        ).model_copy(update={"label": label, "number": str(n), "order": n})
        for n, (name, day, label, size, forms) in enumerate(rows, 1)
    ]
    forms = [
        FormDef(form_oid=f"F.{oid}", name=name, fields=[FormField(name=oid)]) for oid, name in FORMS.items()
    ]
    criteria = [
        EligibilityCriterion(
            criterion_oid=f"IE.{k[0].upper()}{n}", name=f"{k.title()} {n}", kind=k, number=n, text=t
        )
        for k, n, t in CRITERIA
    ]
    arms = [Arm(arm_oid="ARM.PBO", name="Placebo"), Arm(arm_oid="ARM.HIGH", name="High dose")]
    others = [a for a in make_trial_design() if a.artifact_type.startswith("consent")]
    links = [make_event_link(event, "A") for event in ("BASELINE", "WEEK_4", "WEEK_8", "WEEK_12")]
    return [*visits, *forms, *criteria, *arms, *others, make_battery("A"), make_battery("B"), *links]


DESIGN = Design(build_artifacts())


def _strip_oid_prefix(oid):
    return oid.partition(".")[2]


def _format_change(change):
    old, new, oid = change.before, change.after, _strip_oid_prefix(change.artifact.oid)
    kind = change.artifact.artifact_type
    if kind == "event_linking":
        sides = ((sign, side) for sign, side in (("-", old), ("+", new)) if side)
        return " ".join(f"{_strip_oid_prefix(s.event_oid)}{sign}{s.battery_oid}" for sign, s in sides)
    if new is None:
        return f"-{oid}"
    if kind == "consent_version":
        return f"consent v{new.version}{' again' * new.requires_reconsent}"
    if kind == "eligibility_criterion":
        return f"{new.name}={new.text}"
    if kind != "study_event_def":
        return f"{'~' if old else '+'}{new.noun} {new.name}"
    parts = [oid if old else "+visit"]
    if not old or (old.target_day, old.anchor_offset_days) != (new.target_day, new.anchor_offset_days):
        parts.append(f"@{new.anchor}{new.anchor_offset_days:+}" if new.anchor else f"@{new.target_day}")
    elif old.name != new.name:
        parts.append(f"={new.name}")
    if new.repeat_every_days:
        parts.append(f"every {new.repeat_every_days} to {new.repeat_until_day}".removesuffix(" to None"))
    if (new.window_before, new.window_after) != (
        (old.window_before, old.window_after) if old else (None, None)
    ):
        parts.append(f"w{new.window_before}/{new.window_after}")
    old_forms, new_forms = (
        {_strip_oid_prefix(r.form_oid) + "~" * (not r.mandatory) for r in v.forms} if v else set()
        for v in (old, new)
    )
    parts += [
        *(f"+{f}" for f in sorted(new_forms - old_forms)),
        *(f"-{f}" for f in sorted(old_forms - new_forms)),
    ]
    return " ".join([*parts, *new.arms, *["optional"] * (not new.mandatory)])


def summarize_amendment(text, design=DESIGN):
    """Summarize the changes in `text`. "?" marks a question on a proposal, and "unread" an
    unparsed clause.
    """
    parsed = parse_amendment(text, design, design)
    parts = [_format_change(change) for change in diff_designs(design, parsed.design)]
    parts += [f"reconsent {parsed.reconsent}"] * bool(parsed.reconsent)
    parts += ["?"] * any(proposal.questions for proposal in parsed.proposals) + ["unread"] * bool(
        parsed.unread
    )
    return "; ".join(parts)


def run_amendment_analysis(study_fixture, description=None, **inputs):
    run = study_fixture.run_task("amendment_analysis", description=description, **inputs)
    assert run.status == "completed", run.error_message
    return run
