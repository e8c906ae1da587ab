"""The three-way merge of two protocol readings into a design, and the check of a summary of changes."""

from copy import deepcopy

import pytest

from ai_assistant.amendments.change_summary import compare_with_summary, find_summary_text
from ai_assistant.amendments.protocol_merge import merge_protocols
from ai_assistant.tasks.ingestion.propose import propose_design
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from documents.reading.model import DocumentSection, ProtocolFact, ProtocolFacts, ReadingProblem, ScheduleMark
from documents.reading.reader import read
from metricis.design.artifacts.schedule import EligibilityCriterion, FormRef
from metricis.design.design import Design
from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.shared import SHARED, needs_corpus
from tests.study_fixture import build_visit

NEW_EXCLUSION = "Perforator stroke within the last year"


@pytest.fixture(scope="module")
def old():
    return read(SAMPLE_PROTOCOL)


@pytest.fixture
def new(old):
    return deepcopy(old)


def build_design(reading):
    return Design(proposal.artifact for proposal in propose_design(reading).proposals)


def find_named(artifacts, name):
    return next(artifact for artifact in artifacts if name in artifact.name)


def add_ecg_mark(reading):
    """Marks the ECG at the first visit that lacks it, and returns that visit."""
    schedule = reading.schedules[0]
    row = find_named(schedule.activities, "ECG")
    index = next(n for n in range(len(schedule.visits)) if all(mark.visit != n for mark in row.marks))
    row.marks.append(ScheduleMark(index))
    return schedule.visits[index]


def test_work_done_by_hand_survives_a_change_to_the_same_visit(old, new):
    design, column = build_design(old), add_ecg_mark(new)
    visit = find_named(design.visits, column.name)
    extra = next(f for f in design.forms if "ECG" not in f.name and f.key not in visit.iter_references())
    refs = [*visit.forms[1:], FormRef(form_oid=extra.oid)]
    edited = visit.model_copy(update={"name": "Call", "window_after": 9, "forms": refs})
    design = design.with_changes([edited, build_visit("Extra", 300)])
    (proposal,) = merge_protocols(old, new, design).proposed.proposals
    assert (proposal.artifact.name, proposal.artifact.window_after, proposal.questions) == ("Call", 9, [])
    expected_oids = [*(ref.form_oid for ref in refs), find_named(design.forms, "ECG").oid]
    assert [ref.form_oid for ref in proposal.artifact.forms] == expected_oids


def test_a_value_that_both_sides_change_is_asked_about(old, new):
    design, column = build_design(old), find_named(new.schedules[0].visits, "Week 4")
    column.timing.window_after = 6
    design = design.with_changes([find_named(design.visits, "Week 4").model_copy(update={"window_after": 9})])
    (proposal,) = merge_protocols(old, new, design).proposed.proposals
    assert proposal.artifact.window_after == 6
    assert proposal.questions[0].options[1].changes == {"window_after": 9}


def test_a_change_that_was_made_by_hand_is_not_proposed_again(old, new):
    new.facts.exclusion.append(ProtocolFact(NEW_EXCLUSION))
    manual = EligibilityCriterion(criterion_oid="IE.OWN", name="Stroke", kind="exclusion", text=NEW_EXCLUSION)
    proposals = merge_protocols(old, new, build_design(old).with_changes([manual])).proposed.proposals
    assert [p for p in proposals if isinstance(p.artifact, EligibilityCriterion)] == []


def test_a_file_with_only_the_schedule_changes_nothing(old, new):
    new.facts, new.sections, new.pages = ProtocolFacts(), [], []
    merge = merge_protocols(old, new, build_design(old))
    assert merge.proposed.proposals == []
    assert any("no exclusion criteria were read" in text for text in merge.not_compared)


@pytest.mark.parametrize("unread_side", ["old", "new"])
def test_what_one_side_could_not_read_is_not_compared(old, new, unread_side):
    missing = new.schedules[0].activities.pop(
        new.schedules[0].activities.index(find_named(new.schedules[0].activities, "ECG"))
    )
    new.problems.append(ReadingProblem("Page 3 looks like a schedule, but was not read.", 3))
    before, after = (old, new) if unread_side == "new" else (new, old)
    merge = merge_protocols(before, after, build_design(before))
    assert merge.proposed.proposals == []
    assert any(missing.name in text for text in merge.not_compared)


def test_an_incomplete_reading_removes_nothing_from_a_design_with_no_earlier_protocol(old, new):
    del new.schedules[0].activities[-3:]
    new.facts.exclusion.clear()
    new.problems.append(ReadingProblem("Page 3 looks like a schedule, but was not read.", 3))
    design = build_design(old)
    proposed = reconcile_proposals(propose_design(new), design)
    assert [p.artifact.name for p in proposed.proposals if p.remove] == []
    assert "not_compared" in [flag.code for flag in proposed.risk_flags]


@pytest.mark.parametrize("is_printed", [True, False])
def test_a_criterion_is_removed_only_if_its_text_is_gone(old, new, is_printed):
    text = new.facts.exclusion.pop().text
    for section in [] if is_printed else new.sections:
        section.text = " ".join(section.text.split()).replace(text, "")
    merge = merge_protocols(old, new, build_design(old))
    removed = [p.artifact for p in merge.proposed.proposals if p.remove]
    assert [c.text for c in removed if isinstance(c, EligibilityCriterion)] == [text] * (not is_printed)
    assert bool(merge.proposed.proposals) != is_printed
    assert bool(merge.not_compared) == is_printed


def test_the_summary_of_changes_is_checked_both_ways(old, new):
    design, column = build_design(old), add_ecg_mark(new)
    new.facts.exclusion.append(ProtocolFact(NEW_EXCLUSION))
    text = f"An ECG was added at {column.name}. The Week 4 window was widened. Typos were corrected."
    new.sections.append(DocumentSection("9", "Summary of Changes", 4, 4, text))
    merge = merge_protocols(old, new, design)
    stated, unstated = compare_with_summary(
        find_summary_text(new, old), merge.differences, design, merge.names
    )
    assert [statement.status for statement in stated] == ["found", "not_found", "no_design_change"]
    assert unstated == [f"New exclusion: {NEW_EXCLUSION}"]


@needs_corpus
def test_a_real_amendment_has_an_exclusion_that_its_summary_omits():
    old, new = (
        read(SHARED / "corpus-amendments" / "basis-v2.0-v2.3" / f"{side}.pdf") for side in ("old", "new")
    )
    design = build_design(old)
    merge = merge_protocols(old, new, design)
    summary = "The exclusion for acute ischemic stroke onset was shortened from 21 to 14 days."
    (stated,), unstated = compare_with_summary(summary, merge.differences, design, merge.names)
    assert stated.differences == [
        "Reworded exclusion: Acute ischemic stroke onset within 14 days before enrollment"
    ]
    assert [text[:49] for text in unstated if text.startswith(("New", "Removed"))] == [
        "New exclusion: Participant with perforator stroke"
    ]
    assert not [proposal for proposal in merge.proposed.proposals if proposal.remove]
