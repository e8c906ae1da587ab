from functools import cache

import pytest

from ai_assistant.tasks.ingestion.propose import propose_design
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from documents.reading.reader import read
from metricis.design.artifacts.batteries import BatteryVersion, EventLinking
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.artifacts.schedule import Arm, FormRef, StudyEventDef
from metricis.design.checks import check_design
from metricis.design.design import Design
from metricis.design.diff import diff_designs
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet, QuestionOption
from tests.metricis.exchange.samples import read_example
from tests.shared import PILOT, needs_corpus, needs_standards


def make_form(name, oid=None, **values):
    return FormDef(form_oid=oid or "F." + name.upper().replace(" ", "_"), name=name, **values)


def make_visit(name, day, number="", forms=("F.ECG",), **values):
    """As read from a protocol: with a printed label."""
    values = {"label": f"Week {day // 7}", "event_oid": "SE." + name.upper().replace(" ", "_")} | values
    refs = [FormRef(form_oid=oid) for oid in forms]
    return StudyEventDef(name=name, target_day=day, number=number, forms=refs, **values)


def make_imported_visit(name, day, **values):
    return make_visit(name, day, label="", **values)


def reconcile_and_diff(proposed, design):
    """The reconciled proposals, the design that they give, and its differences by OID."""
    result = reconcile_proposals(proposed, design)
    after = design.with_changes(
        [p.artifact for p in result.proposals if not p.remove],
        [p.artifact.key for p in result.proposals if p.remove],
    )
    assert not [finding.message for finding in check_design(after) if finding.severity == "error"]
    changes = {
        c.artifact.oid: sorted({f.path[0] for f in c.changes}) if c.action == "update" else c.action
        for c in diff_designs(design, after)
    }
    return result, after, changes


def reconcile_artifacts(old, new, questions=()):
    asked = dict(questions)
    proposals = [Proposal(a, "Read.", questions=asked.get(a.oid, [])) for a in new]
    return reconcile_and_diff(ProposalSet(proposals, ""), Design(old))


ECG = make_form("ECG")


def test_a_renamed_or_moved_visit_is_an_update():
    old = [ECG, make_visit("Baseline", 0, "1"), make_visit("Week 4", 28, "2"), make_visit("Week 8", 56, "3")]
    new = [
        ECG,
        make_visit("Randomisation", 0, "1"),
        make_visit("Week 5", 35, "2"),
        make_visit("Week 8", 56, "3"),
    ]
    assert reconcile_artifacts(old, new)[2] == {
        "SE.BASELINE": ["name"],
        "SE.WEEK_4": ["label", "name", "target_day"],
    }


def test_an_inserted_visit_renumbers_those_after_it():
    old = [ECG, make_visit("Visit 1", 0, "1"), make_visit("Visit 2", 56, "2")]
    new = [ECG, make_visit("Visit 1", 0, "1"), make_visit("Visit 2", 28, "2"), make_visit("Visit 3", 56, "3")]
    _, after, changes = reconcile_artifacts(old, new)
    assert changes == {"SE.VISIT_2": ["name", "number"], "SE.VISIT_2_2": "create"}
    assert after.get(StudyEventDef, "SE.VISIT_2").target_day == 56


def test_an_unrelated_visit_does_not_take_a_removed_ones_place():
    old = [ECG, make_visit("Week 4", 28, "1"), make_visit("Week 8", 56, "2")]
    new = [ECG, make_visit("Week 8", 56, "1"), make_visit("Week 24", 168, "2")]
    assert reconcile_artifacts(old, new)[2] == {
        "SE.WEEK_4": "deprecate",
        "SE.WEEK_8": ["number"],
        "SE.WEEK_24": "create",
    }


def test_schedules_are_matched_apart():
    old = [ECG, *(make_visit("Week 4", 28, schedule=part, event_oid=f"SE.{part}") for part in "AB")]
    assert reconcile_artifacts(old, [ECG, make_visit("Week 4", 28, schedule="B")])[2] == {"SE.A": "deprecate"}


def test_what_reviewers_settled_is_kept_and_not_asked_again():
    fields = [FormField(name="QT", label="QT")]
    old = [make_form("ECG", fields=fields), Arm(arm_oid="A1", name="Placebo")]
    old.append(make_visit("Week 4", 27, label="Week 4", window_before=2, window_after=2, arms=["A1"]))
    new = [ECG, Arm(arm_oid="ARM.PLACEBO", name="Placebo"), make_visit("Week 4", 28)]
    days = ProposalQuestion(
        key="d", text="Day?", options=[QuestionOption(label="", changes={"target_day": d}) for d in (28, 27)]
    )
    result, _, changes = reconcile_artifacts(old, new, {"SE.WEEK_4": [days]})
    assert changes == {}
    assert not any(proposal.questions for proposal in result.proposals)
    assert "the window of Week 4" in result.risk_flags[0].message


def test_options_use_the_designs_oids():
    old = [ECG, Arm(arm_oid="A1", name="Placebo"), make_visit("Week 0", 0)]
    new = [
        ECG,
        Arm(arm_oid="ARM.PLACEBO", name="Placebo arm"),
        make_visit("Week 0", 0),
        make_visit("Week 4", 28),
    ]
    which = ProposalQuestion(
        key="a", text="Arm?", options=[QuestionOption(label="", changes={"arms": ["ARM.PLACEBO"]})]
    )
    result = reconcile_artifacts(old, new, {"SE.WEEK_4": [which]})[0]
    assert [p.questions[0].options[0].changes for p in result.proposals if p.questions] == [{"arms": ["A1"]}]


def test_a_removal_takes_what_depends_on_it():
    battery = BatteryVersion(battery_oid="BAT.A", name="Battery")
    link = EventLinking(link_oid="LINK.A", name="Link", event_oid="SE.WEEK_8", battery_oid="BAT.A")
    rule = Rule(rule_oid="R.A", name="Rule", form_oid="F.MRI", expression="1 = 1")
    kept = [ECG, make_visit("Week 0", 0)]
    proposals = [Proposal(artifact, "Read.") for artifact in kept]
    design = Design([*kept, make_visit("Week 8", 56), make_form("MRI"), rule, battery, link])
    result = reconcile_proposals(ProposalSet(proposals, ""), design)
    assert {p.artifact.oid for p in result.proposals if p.remove} == {"SE.WEEK_8", "F.MRI", "R.A", "LINK.A"}


def test_a_row_added_or_dropped_beside_a_like_one_is_not_hidden():
    one = [ECG, make_visit("Week 0", 0)]
    two = [ECG, make_form("Triplicate ECG"), make_visit("Week 0", 0, forms=["F.ECG", "F.TRIPLICATE_ECG"])]
    assert reconcile_artifacts(one, two)[2] == {"SE.WEEK_0": ["forms"], "F.TRIPLICATE_ECG": "create"}
    assert reconcile_artifacts(two, one)[2] == {"SE.WEEK_0": ["forms"], "F.TRIPLICATE_ECG": "deprecate"}


def test_a_build_that_counts_from_screening_and_has_a_visit_for_each_arm():
    arms = [Arm(arm_oid=oid, name=oid) for oid in "AB"]
    old = [*arms, ECG, make_imported_visit("Screening", 0), make_imported_visit("Baseline", 14)]
    old += [make_imported_visit("Week 2", 28, arms=[arm.oid], event_oid=f"SE.{arm.oid}") for arm in arms]
    _, after, changes = reconcile_artifacts(
        old, [ECG, make_visit("Screening", -14), make_visit("Baseline", 0), make_visit("Week 2", 14)]
    )
    assert set(map(tuple, changes.values())) == {("target_day",)}
    assert [v.target_day for v in after.visits] == [-14, 0, 14, 14]


@cache
def read_pilot_protocol():
    return read(PILOT)


@needs_corpus
def test_reading_a_protocol_again_proposes_nothing():
    design = Design(proposal.artifact for proposal in propose_design(read_pilot_protocol()).proposals)
    assert reconcile_and_diff(propose_design(read_pilot_protocol()), design)[2] == {}


@needs_corpus
@needs_standards
@pytest.mark.parametrize("path", ["usdm/CDISC_Pilot_Study.json", "odm/examples/xml4pharma_lzzt_sdm.xml"])
def test_a_build_keeps_its_forms_and_comes_to_agree(path):
    build = read_example(path).design
    _, after, _ = reconcile_and_diff(propose_design(read_pilot_protocol()), build)
    assert all(after.get(FormDef, each.oid) == each for each in build.forms)
    assert [v.target_day for v in after.visits if v.target_day is not None] == [
        *(-14, -2, 0, 14, 28, 42, 56, 84, 112, 140, 168, 182)
    ]
    assert reconcile_and_diff(propose_design(read_pilot_protocol()), after)[2] == {}


@needs_corpus
@needs_standards
def test_where_the_pilots_builds_disagree_with_its_protocol():
    result, _, changes = reconcile_and_diff(
        propose_design(read_pilot_protocol()), read_example("usdm/CDISC_Pilot_Study.json").design
    )
    assert [action for oid, action in changes.items() if oid.startswith("SE.")].count("create") == 1
    assert "deprecate" not in changes.values()
    assert not [oid for oid in changes if oid.startswith(("F.", "ARM."))]
    # The USDM file has adverse events on a timeline of their own, which agrees with one log.
    assert "SE.WEEK_4" not in changes
    assert "Demographics" in next(f.message for f in result.risk_flags if f.code == "forms_not_in_protocol")
    result, _, changes = reconcile_and_diff(
        propose_design(read_pilot_protocol()), read_example("odm/examples/xml4pharma_lzzt_sdm.xml").design
    )
    visits = {oid: change for oid, change in changes.items() if oid.startswith("SE.")}
    assert [oid for oid, change in visits.items() if change in ("create", "deprecate")] == ["SE.TRT_VISIT_03"]
    moved = next(p for p in result.proposals if p.artifact.oid == "SE.AMB_ECG_VISIT")
    assert "from day -1 to day -2" in moved.rationale and moved.sources[0].page == 53
