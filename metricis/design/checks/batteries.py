"""Design checks for batteries and their links to visits."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from metricis.design.artifacts.batteries import BatteryModule, BatteryVersion, EventLinking
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.context import CheckContext, get_window_days, iter_duplicates
from metricis.design.checks.fields import check_fields
from metricis.design.checks.finding import DesignFinding, register_error, register_warning
from metricis.design.formatting import format_count, format_list
from metricis.text.normalization import fold_case

BATTERY_EMPTY = register_error("battery_empty", "Add modules, or remove the battery.")
BATTERY_VALUE = register_error("battery_value_invalid", "Correct the value.")
BATTERY_LONG = register_warning("battery_too_long", "Remove a module, or raise the time limit.")
DOMAIN_UNCOVERED = register_warning(
    "battery_domain_uncovered", "Add a module for the domain, or drop the domain."
)
MODULE_REPEATED = register_error("module_repeated", "Include each module once.")
MODULE_AGE = register_warning("module_age", "Choose a module for these ages, or narrow the battery's ages.")
MODULE_LANGUAGE = register_warning(
    "module_language", "Choose a module in that language, or drop the language."
)
MODULE_ORDER = register_error("module_order", "Put the first part earlier in the battery.")
MODULE_DELAY = register_warning("module_delay", "Move other modules between the two parts, or add a break.")
BATTERY_UNLINKED = register_warning("battery_unlinked", "Link it to the visits at which it runs.")
LINK_DUPLICATE = register_error("link_duplicate", "Keep one link.")
NO_BASELINE = register_warning("link_no_baseline", "Link the battery to a visit on or before day 0.")
RETEST_SOON = register_warning(
    "link_retest_too_soon", "Space the visits out, or use modules with alternate forms."
)
LINK_OVERLAP = register_warning(
    "link_windows_overlap", "Narrow the windows, or run the battery at only one of the visits."
)

# Planning estimates of the duration of practice effects, in days. They are not norms for any instrument.
RETEST_DAYS = {"moderate": 14, "high": 28}
MINUTES_TOLERANCE = 0.01


def check_batteries(context: CheckContext) -> Iterator[DesignFinding]:
    for battery in context.all(BatteryVersion):
        yield from _check_battery_limits(battery)
        yield from _check_module_delays(battery)
        for module in battery.modules:
            yield from _check_module_suitability(battery, module)
        for module, _ in iter_duplicates(battery.modules, lambda module: module.code):
            yield MODULE_REPEATED.build_finding(battery, f"{battery.name} has {module.name} more than once.")
        for module in battery.modules:
            yield from check_fields(battery, module.outputs)


def _check_battery_limits(battery: BatteryVersion) -> Iterator[DesignFinding]:
    name, youngest, oldest = battery.name, battery.minimum_age, battery.maximum_age
    if not battery.modules:
        yield BATTERY_EMPTY.build_finding(battery, f"{name} has no modules.")
    if battery.version < 1:
        yield BATTERY_VALUE.build_finding(
            battery, f"{name} is version {battery.version}; versions start at 1."
        )
    if (youngest or 0) < 0 or (oldest is not None and oldest < (youngest or 0)):
        yield BATTERY_VALUE.build_finding(battery, f"Nobody is within the ages of {name}.")
    if battery.max_minutes is not None and battery.minutes > battery.max_minutes + MINUTES_TOLERANCE:
        yield BATTERY_LONG.build_finding(
            battery, f"{name} takes about {battery.minutes:g} minutes; its limit is {battery.max_minutes:g}."
        )
    covered = {fold_case(domain) for module in battery.modules for domain in module.domains}
    if missing := [domain for domain in battery.domains if fold_case(domain) not in covered]:
        yield DOMAIN_UNCOVERED.build_finding(battery, f"No module of {name} covers {format_list(missing)}.")


def _check_module_suitability(battery: BatteryVersion, module: BatteryModule) -> Iterator[DesignFinding]:
    if min(module.minutes or 0, module.wait_minutes, module.delay_minutes or 0) < 0:
        yield BATTERY_VALUE.build_finding(battery, f"{module.name} has a negative time.")
    youngest, oldest = battery.minimum_age, battery.maximum_age
    if youngest is not None and module.minimum_age is not None and youngest < module.minimum_age:
        yield MODULE_AGE.build_finding(
            battery, f"{module.name} is for ages {module.minimum_age} and over, not {youngest}."
        )
    if oldest is not None and module.maximum_age is not None and oldest > module.maximum_age:
        yield MODULE_AGE.build_finding(
            battery, f"{module.name} is for ages up to {module.maximum_age}, not {oldest}."
        )
    module_languages = {fold_case(language) for language in module.languages}
    if module_languages and (
        missing := [code for code in battery.languages if fold_case(code) not in module_languages]
    ):
        yield MODULE_LANGUAGE.build_finding(
            battery, f"{module.name} is not available in {format_list(missing)}."
        )


def _check_module_delays(battery: BatteryVersion) -> Iterator[DesignFinding]:
    elapsed = 0.0
    end_times: dict[str, float] = {}
    for module in battery.modules:
        elapsed += module.wait_minutes
        if module.follows and module.follows not in end_times:
            yield MODULE_ORDER.build_finding(
                battery, f"{module.name} needs {module.follows} to come before it."
            )
        elif module.follows and module.delay_minutes:
            gap = elapsed - end_times[module.follows]
            if gap + MINUTES_TOLERANCE < module.delay_minutes:
                yield MODULE_DELAY.build_finding(
                    battery,
                    f"{module.name} needs a delay of {module.delay_minutes:g} minutes but gets {gap:g}.",
                )
        elapsed += module.minutes or 0
        end_times[module.code] = elapsed


def check_links(context: CheckContext) -> Iterator[DesignFinding]:
    links = context.all(EventLinking)
    name_of = context.design.get_name
    for _, link in iter_duplicates(links, lambda link: (link.battery_oid, link.event_oid)):
        battery_name, visit_name = (
            name_of(("battery_version", link.battery_oid)),
            name_of(("study_event_def", link.event_oid)),
        )
        yield LINK_DUPLICATE.build_finding(link, f"{battery_name} is linked to {visit_name} more than once.")
    by_battery: dict[str, dict[str, EventLinking]] = defaultdict(dict)
    for link in links:
        by_battery[link.battery_oid][link.event_oid] = link
    # A module has a baseline if any battery includes it at a baseline visit, e.g. when an amendment replaces
    # a battery.
    baseline_visit_oids = {
        v.event_oid for v in context.design.visits if v.is_day_zero or (v.target_day or 0) < 0
    }
    baseline_visit_oids |= {v.event_oid for v in context.design.visits if v.target_day == 0}
    for visits in context.schedules:
        zero = next((n for n, visit in enumerate(visits) if visit.is_day_zero), 0)
        baseline_visit_oids |= {visit.event_oid for visit in visits[:zero]}
    batteries = context.all(BatteryVersion)
    measured = {
        m.code for b in batteries if baseline_visit_oids & by_battery[b.oid].keys() for m in b.modules
    }
    for battery in batteries:
        linked = by_battery[battery.oid]
        if not linked:
            yield BATTERY_UNLINKED.build_finding(battery, f"{battery.name} runs at no visit.")
        elif baseline_visit_oids and any(module.code not in measured for module in battery.modules):
            yield NO_BASELINE.build_finding(
                battery, f"{battery.name} has no baseline to compare later scores with."
            )
        for track in context.visit_sequences:
            runs = [visit for visit in track if visit.event_oid in linked and visit.target_day is not None]
            yield from _check_retest_intervals(battery, runs, linked)


def _check_retest_intervals(
    battery: BatteryVersion, runs: list[StudyEventDef], linked: dict[str, EventLinking]
) -> Iterator[DesignFinding]:
    for a, b in pairwise(runs):
        if get_window_days(a)[1] >= get_window_days(b)[0]:
            yield LINK_OVERLAP.build_finding(
                linked[b.oid], f"{battery.name} could run at {a.name} and {b.name} on one day."
            )
    for index, visit in enumerate(runs):
        early_retests: dict[int, list[str]] = defaultdict(list)
        for module in battery.modules:
            # Alternate forms rotate, so a form recurs after all of its alternates have been used.
            same_form = index - 1 - max(module.alternate_forms, 0)
            if same_form >= 0 and _count_days_between(runs[same_form], visit) < RETEST_DAYS.get(
                module.practice_effect, 0
            ):
                early_retests[same_form].append(module.name)
        for same_form, names in early_retests.items():
            earlier = runs[same_form]
            yield RETEST_SOON.build_finding(
                linked[visit.oid],
                f"At {visit.name}, {format_list(names)} would be repeated "
                f"{format_count(_count_days_between(earlier, visit), 'day')} "
                f"after {earlier.name} with no fresh alternate form, so practice may raise the scores.",
            )


def _count_days_between(earlier: StudyEventDef, later: StudyEventDef) -> int:
    return (later.target_day or 0) - (earlier.target_day or 0)
