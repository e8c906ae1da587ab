import random
from datetime import date

import pytest

from ai_assistant.oversight.charts import compute_ticks
from ai_assistant.oversight.rules.conduct import (
    ParticipantConduct,
    compute_enrolment_progress,
    compute_indicators,
)
from ai_assistant.oversight.rules.settings_schemas import ConductSettings, SafetySettings, StoppingRule
from ai_assistant.oversight.rules.signals import ExposedParticipant, SafetyEvent, analyze_safety_signals
from ai_assistant.oversight.rules.sites import compare_sites
from ai_assistant.oversight.rules.statistics import Proportion


def make_participants(sites=1, **arms):
    return {
        (arm, n): ExposedParticipant(arm, str(n % sites)) for arm, size in arms.items() for n in range(size)
    }


def make_events(term, **arms):
    return [SafetyEvent((arm, n), term) for arm, count in arms.items() for n in range(count)]


def find_term_row(analysis, term):
    return next(row for row in analysis.rows if row.term == term)


def list_signals(analysis):
    return [(r.term, c.arm) for r in analysis.rows for c in r.contrasts if c.signal and not r.overall]


def test_8_of_40_against_1_of_40_counts_participants_and_not_events():
    adverse_events = (
        make_events("Rash", Active=8, Placebo=1)
        + make_events("rash", Active=8)
        + make_events("Rash", Unexposed=3)
    )
    found = analyze_safety_signals(make_participants(Active=40, Placebo=40), adverse_events, SafetySettings())
    [contrast] = find_term_row(found, "Rash").contrasts
    assert (contrast.share, contrast.other, contrast.against) == ((8, 40), (1, 40), "Placebo")
    assert contrast.difference == pytest.approx(0.175)
    assert contrast.interval == pytest.approx((0.034, 0.324), abs=5e-4)
    assert contrast.p == pytest.approx(0.0289, abs=5e-5)
    assert list_signals(found) == [("Rash", "Active")]
    assert found.gaps == ["Events left out because the participant is not recorded as exposed: 3."]


def test_false_discoveries_are_controlled_but_rare_terms_drown_nothing():
    exposed, rash = make_participants(Active=40, Placebo=40), make_events("Rash", Active=8, Placebo=1)
    common = [e for n in range(20) for e in make_events(f"Common {n}", Active=6, Placebo=6)]
    rare = [e for n in range(200) for e in make_events(f"Rare {n}", Active=1)]
    assert list_signals(analyze_safety_signals(exposed, rash + common, SafetySettings())) == []
    assert list_signals(analyze_safety_signals(exposed, rash + rare, SafetySettings())) == [
        ("Rash", "Active")
    ]


def test_chance_alone_gives_no_signal():
    rng, exposed = random.Random(1), make_participants(sites=10, Active=150, Placebo=150)
    adverse_events = [
        SafetyEvent(participant, f"Term {n}")
        for n in range(60)
        for participant in exposed
        if rng.random() < 0.08
    ]
    found = analyze_safety_signals(exposed, adverse_events, SafetySettings())
    assert list_signals(found) == [] and found.clusters == []


def test_the_control_is_named_or_recognised_and_otherwise_each_arm_meets_the_rest():
    exposed, adverse_events = make_participants(A=40, B=40), make_events("Rash", A=1, B=15)
    assert list_signals(analyze_safety_signals(exposed, adverse_events, SafetySettings())) == [("Rash", "B")]
    assert (
        list_signals(analyze_safety_signals(exposed, adverse_events, SafetySettings(control_arm="b"))) == []
    )
    assert (
        "control arm"
        in analyze_safety_signals(exposed, adverse_events, SafetySettings(control_arm="C")).gaps[0]
    )
    assert (
        analyze_safety_signals(
            make_participants(**{"Drug + placebo": 5, "Other": 5}), [], SafetySettings()
        ).control
        == ""
    )


def test_terms_too_rare_to_test_and_an_empty_study_are_no_trouble():
    found = analyze_safety_signals(
        make_participants(A=2, Placebo=2), make_events("Rash", A=1), SafetySettings()
    )
    assert find_term_row(found, "Rash").contrasts[0].q is None
    assert "Nobody is recorded as exposed" in analyze_safety_signals({}, [], SafetySettings()).gaps[0]


@pytest.mark.parametrize(("probability", "met"), [(0.95, True), (0.98, False)])
def test_5_of_12_against_a_stopping_rule(probability, met):
    rule = StoppingRule(term="rash", rate=0.2, probability=probability)
    found = analyze_safety_signals(
        make_participants(Only=12), make_events("Rash", Only=5), SafetySettings(stopping_rules=[rule])
    )
    [boundary] = found.boundaries
    assert boundary.chance == pytest.approx(0.970, abs=5e-4) and boundary.met is met


def test_the_prior_alone_meets_no_stopping_rule():
    rule = StoppingRule(counts="death", rate=0.01, probability=0.9)
    [boundary] = analyze_safety_signals(
        make_participants(Only=4), [], SafetySettings(stopping_rules=[rule])
    ).boundaries
    assert boundary.chance > 0.9 and not boundary.met


@pytest.mark.parametrize(
    ("term", "expected"), [("Diarrhea", True), ("Diarhea", None), ("Rash", None), ("Rash, pruritic", False)]
)
def test_stopping_rule_matches_either_spelling_and_an_unmatched_one_is_not_reported_as_unmet(term, expected):
    settings = SafetySettings(stopping_rules=[StoppingRule(term=term, rate=0.3, probability=0.9)])
    events = make_events("DIARRHOEA", Only=3) + make_events("Rash pruritic", Only=1)
    analysis = analyze_safety_signals(make_participants(Only=4), events, settings)
    assert [boundary.met for boundary in analysis.boundaries] == [expected]
    assert ("the events have" in "".join(analysis.gaps)) == (expected is None)


def test_a_term_that_clusters_at_a_site():
    exposed = make_participants(sites=5, Only=100)
    adverse_events = [SafetyEvent(("Only", n), "Infection") for n in [*range(0, 50, 5), 1]]
    [cluster] = analyze_safety_signals(exposed, adverse_events, SafetySettings()).clusters
    assert (cluster.site, cluster.share, cluster.others) == ("0", (10, 20), (1, 80))


def list_flagged_sites(*counts):
    rates = compare_sites({f"{n:02}": Proportion(hits, 20) for n, hits in enumerate(counts)})
    return [(rate.site, rate.level, rate.direction, round(rate.z, 2)) for rate in rates if rate.level]


def test_one_site_of_four_is_flagged_though_its_z_is_1_73():
    assert list_flagged_sites(18, 1, 1, 1) == [("00", "red", "high", 1.73)]


def test_under_reporting_is_flagged_too():
    assert list_flagged_sites(16, 17, 2, 15) == [("02", "red", "low", -1.72)]


def test_with_many_sites_ordinary_spread_is_allowed_for():
    spread = [4, 7, 10, 13, 16] * 6
    assert list_flagged_sites(*spread) == []
    assert [found[:3] for found in list_flagged_sites(20, *[2, 3, 4] * 10)] == [("00", "red", "high")]
    assert list_flagged_sites(5) == list_flagged_sites(0, 0) == list_flagged_sites() == []


def test_enrolment_is_judged_against_an_even_pace():
    plan = ConductSettings(enrolment_target=100, enrolment_start="2027-01-01", enrolment_end="2027-04-11")
    for started, behind in ((39, True), (40, False)):
        found = compute_enrolment_progress(
            [ParticipantConduct("1", date(2027, 1, 10))] * started, plan, date(2027, 2, 20)
        )
        assert (found.expected, found.behind, found.curve[-1][1]) == (50, behind, started)


def test_dropout_has_a_limit():
    courses = [ParticipantConduct("1", None, withdrew=n < 3) for n in range(10)]
    assert [
        indicator.key for indicator in compute_indicators(courses, ConductSettings()) if indicator.over_limit
    ] == ["dropout"]


def test_ticks_are_round_and_span_the_range():
    assert compute_ticks(-0.07, 0.33, 6) == [-0.1, 0, 0.1, 0.2, 0.3, 0.4] and len(compute_ticks(0, 0)) == 2
