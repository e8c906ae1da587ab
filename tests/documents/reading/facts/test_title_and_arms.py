import pytest

from tests.documents.reading.facts.helpers import PROSE, extract_facts

TITLE = "A Randomised, Double-blind Study of the Efficacy of Examplumab in\nAdults with Severe Asthma"


def extract_arms(design, background=""):
    return extract_facts(f"1 INTRODUCTION\n{background}\n{PROSE}\n2 STUDY DESIGN\n{design}\n{PROSE}").arms


@pytest.mark.parametrize(
    "cover", ["Acme\nClinical Protocol\n{}\nVersion 2", "Protocol Title: {}\nCompound: Ex-1"]
)
def test_title(cover):
    title = extract_facts(cover.format(TITLE)).title
    assert (title.text, title.place.page) == (TITLE.replace("\n", " "), 1)


def test_nothing_is_invented():
    facts = extract_facts(f"Title: Medical Director\nAn earlier phase 2 study was small.\n{PROSE}")
    assert (facts.title, facts.phase, facts.arms, facts.inclusion) == (None, None, [], [])


@pytest.mark.parametrize(
    ("printed", "phase"),
    [
        ("Study Phase: III", "3"),
        ("Phase of development: Phase IIb", "2b"),
        ("Clinical Phase: 1/2", "1/2"),
        ("This is a multicentre, Phase Ib/II trial.", "1b/2"),
    ],
)
def test_phase(printed, phase):
    assert extract_facts(f"{TITLE}\n{printed}").phase.text == phase


def test_phases_that_disagree_are_asked_about():
    phase = extract_facts(f"{TITLE.replace('A R', 'A Phase 2 R')}\nStudy Phase: 3").phase
    assert [answer.label for answer in phase.doubts[0].answers] == ["2", "3"]


@pytest.mark.parametrize(
    ("design", "arms"),
    [
        ("Participants will be randomised 1:1 to drug 10 mg or placebo.", ["drug 10 mg", "placebo"]),
        (
            "They will be randomized (1:1:1) to receive 10 mg, 10 mg, then 20 mg from Day 15, or placebo.",
            ["10 mg", "10 mg, then 20 mg from Day 15", "placebo"],
        ),
        (
            "They will be randomised to one of two groups:\n• 10 mg, then 20 mg from Day 15\n• Placebo",
            ["10 mg, then 20 mg from Day 15", "Placebo"],
        ),
        (
            "They will be randomly assigned in a 2:1 ratio.\nArm A: Drug daily\nArm B (control): Placebo",
            ["Drug daily", "Placebo"],
        ),
        ("This is an open-label, single-arm study.", ["Single-arm"]),
    ],
)
def test_arms(design, arms):
    found = extract_arms(design)
    assert [arm.text for arm in found] == arms
    assert not any(arm.doubts for arm in found)


def test_the_arms_of_other_trials_are_not_read():
    assert extract_arms("Open-label.", background="Arm A: Old drug\nArm B: Placebo") == []


def test_arms_that_disagree_with_the_ratio_are_asked_about():
    arms = extract_arms("They will be randomised 1:1:1.\nArm A: Drug\nArm B: Placebo")
    assert [bool(arm.doubts) for arm in arms] == [True, True]
