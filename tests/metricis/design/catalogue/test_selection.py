"""Compares selection with brute force, and tests the reports of conflicting constraints."""

import random
from itertools import combinations, permutations

import pytest

from metricis.design.artifacts.batteries import BatteryModule
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.models import load_catalogue
from metricis.design.catalogue.ordering import compute_duration, order_modules
from metricis.design.catalogue.selection import select_modules, select_shortest_modules
from metricis.design.catalogue.specification import BatterySpecification
from metricis.design.catalogue.suggestion import suggest_battery
from metricis.design.checks import check_design
from metricis.design.design import Design
from tests.metricis.design.catalogue.generators import generate_catalogue_case

# Without alternate forms, and with.
RISK = {"low": (0, 0), "moderate": (2, 1), "high": (3, 1)}
SEEDS = range(120)


def is_eligible(module, specification):
    ages = [age for age in (specification.minimum_age, specification.maximum_age) if age is not None]
    return (
        all((module.minimum_age or 0) <= age <= (module.maximum_age or 999) for age in ages)
        and (not module.languages or set(specification.languages) <= set(module.languages))
        and (not module.needs_licence or specification.allow_licensed or module.code in specification.include)
        and module.code not in specification.exclude
    )


def iter_all_batteries(catalogue, specification):
    fit = [module for module in catalogue if is_eligible(module, specification)]
    for size in range(len(fit) + 1):
        for modules in combinations(fit, size):
            if {m.follows for m in modules} <= {"", *(m.code for m in modules)}:
                yield order_modules(modules)


def compute_cost(modules, specification):
    """A tuple to minimize, in the selection's order of priority."""
    main = {d for m in modules for d in (m.domains if m.code in specification.include else m.domains[:1])}
    return (
        -sum(m.code in specification.include for m in modules),
        -len({d for m in modules for d in m.domains} & set(specification.domains)),
        -len(main & set(specification.domains)),
        sum(m.needs_licence for m in modules),
        sum(RISK[m.practice_effect][bool(m.alternate_forms)] for m in modules),
        compute_duration(modules),
        len(modules),
    )


def is_fully_covered(modules, specification):
    return compute_cost(modules, specification)[:2] == (
        -len(specification.include),
        -len(specification.domains),
    )


def test_selection_equals_brute_force():
    with_delay = 0
    for seed in SEEDS:
        catalogue, specification = generate_catalogue_case(random.Random(seed), modules=8, domains=5)
        within = [
            b
            for b in iter_all_batteries(catalogue, specification)
            if compute_duration(b) <= (specification.max_minutes or 999)
        ]
        chosen = select_modules(catalogue, specification)
        assert chosen in within, seed
        assert compute_cost(chosen, specification) == min(
            compute_cost(battery, specification) for battery in within
        ), seed
        with_delay += any(module.follows for module in chosen)
    assert with_delay > 10


def test_conflicts_are_real_and_the_nearest_battery_is_the_shortest():
    overruns = 0
    for seed in SEEDS[:50]:
        catalogue, specification = generate_catalogue_case(random.Random(seed), modules=7, domains=4)
        batteries, limit = (
            list(iter_all_batteries(catalogue, specification)),
            specification.max_minutes or 999,
        )
        suggestion = suggest_battery(catalogue, specification)
        assert bool(suggestion.conflicts) != any(
            is_fully_covered(b, specification) and compute_duration(b) <= limit for b in batteries
        ), seed
        if complete_durations := [
            compute_duration(battery) for battery in batteries if is_fully_covered(battery, specification)
        ]:
            assert compute_duration(select_shortest_modules(catalogue, specification)) == min(
                complete_durations
            ), seed
            if min(complete_durations) > limit:
                overruns += 1
                nearest = suggestion.choices[-1].battery
                assert is_fully_covered(nearest.modules, specification) and nearest.max_minutes == min(
                    complete_durations
                ), seed
        for choice in suggestion.choices:
            codes = {finding.code for finding in check_design(Design([choice.battery]))}
            assert not codes & {"module_order", "module_delay", "battery_too_long"}, seed
    assert overruns > 3


def test_no_order_is_shorter_with_one_delay():
    def compute_total_minutes(order):
        elapsed, end_times = 0, {}
        for module in order:
            elapsed = (
                max(elapsed, end_times.get(module.follows, 999) + module.delay_minutes)
                if module.follows
                else elapsed
            )
            end_times[module.code] = elapsed = elapsed + module.minutes
        return elapsed

    for delay in (1, 8, 30):
        modules = [BatteryModule(code=code, name=code, minutes=n) for n, code in enumerate("ABCD", 2)]
        modules.append(BatteryModule(code="R", name="R", minutes=2, follows="C", delay_minutes=delay))
        assert compute_duration(order_modules(modules)) == min(
            map(compute_total_minutes, permutations(modules))
        )


def test_an_empty_catalogue_gives_no_battery():
    suggestion = suggest_battery(ModuleCatalogue([]), BatterySpecification(domains=["attention"]))
    assert (suggestion.choices, suggestion.conflicts[0].message) == (
        [],
        "No module in the catalogue covers attention.",
    )


@pytest.mark.django_db
class TestStandardCatalogue:
    def test_a_delayed_recall_gets_its_delay(self):
        (choice,) = suggest_battery(
            load_catalogue(), BatterySpecification(domains=["delayed recall", "working memory"])
        ).choices
        modules = choice.battery.modules
        assert [(m.code, m.wait_minutes) for m in modules] == [("WORDS", 0), ("CORSI", 0), ("RECALL", 15.5)]
        assert all(module.reason and module.outputs for module in modules)

    def test_only_the_demands_at_fault_are_named(self):
        specification = BatterySpecification(
            domains=["attention", "delayed recall", "inhibition"], max_minutes=20
        )
        suggestion = suggest_battery(load_catalogue(), specification)
        (conflict,) = suggestion.conflicts
        assert (conflict.limits, conflict.demands) == (["max_minutes"], ["delayed recall"])
        assert [choice.label for choice in suggestion.choices] == [
            "Keep the limits and go without delayed recall",
            "Allow 29 minutes",
        ]

    @pytest.mark.parametrize(
        ("values", "limits"),
        [
            ({"domains": ["language"], "languages": ["fr"]}, ["languages"]),
            ({"domains": ["global cognition"]}, ["licence"]),
            ({"domains": ["global cognition"], "minimum_age": 5}, ["licence", "ages"]),
            ({"include": ["RECALL"], "exclude": ["WORDS"]}, ["exclude"]),
        ],
    )
    def test_the_limits_in_the_way_are_named(self, values, limits):
        suggestion = suggest_battery(load_catalogue(), BatterySpecification(**values))
        assert [conflict.limits for conflict in suggestion.conflicts] == [limits]
        assert suggestion.choices[0].label.startswith("Set aside") and suggestion.choices[0].battery.modules
