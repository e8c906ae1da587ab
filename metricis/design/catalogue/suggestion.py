"""Suggests a battery for a specification, with reasons; if it is infeasible, reports the conflicting
constraints and the nearest alternatives.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from metricis.design.artifacts.batteries import BatteryModule, BatteryVersion
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.ordering import compute_duration
from metricis.design.catalogue.selection import list_usable_modules, select_modules, select_shortest_modules
from metricis.design.catalogue.specification import BatterySpecification
from metricis.design.formatting import format_count, format_list

RELAXED_VALUES: dict[str, dict[str, object]] = {
    "licence": {"allow_licensed": True},
    "exclude": {"exclude": []},
    "languages": {"languages": []},
    "ages": {"minimum_age": None, "maximum_age": None},
}


@dataclass(frozen=True)
class ConstraintConflict:
    """`limits` (max_minutes, ages, languages, licence, exclude) cannot hold together with `demands`."""

    limits: list[str]
    demands: list[str]
    message: str


@dataclass(frozen=True)
class BatteryAlternative:
    label: str
    battery: BatteryVersion


@dataclass(frozen=True)
class BatterySuggestion:
    """`choices[0]` is the proposed battery.

    It is the only choice if `conflicts` is empty; `choices` is empty if no module is usable.
    """

    choices: list[BatteryAlternative]
    conflicts: list[ConstraintConflict]


def suggest_battery(catalogue: ModuleCatalogue, specification: BatterySpecification) -> BatterySuggestion:
    best = select_modules(catalogue, specification)
    unmet_requirements = _list_unmet_requirements(catalogue, specification, best)
    within = (
        f"Keep the limits and go without {format_list(unmet_requirements)}"
        if unmet_requirements
        else "Meets every limit"
    )
    choices = [_build_alternative(within, specification, best)] if best else []
    if not unmet_requirements:
        return BatterySuggestion(choices, [])
    conflicts = list(_iter_constraint_conflicts(catalogue, specification))
    relaxed_constraints = [
        limit for limit in RELAXED_VALUES if any(limit in conflict.limits for conflict in conflicts)
    ]
    shortest_modules = select_shortest_modules(catalogue, specification)
    if specification.max_minutes and compute_duration(shortest_modules) > specification.max_minutes:
        conflicts.append(_build_duration_conflict(catalogue, specification, shortest_modules))
        longer = specification.copy_with(max_minutes=compute_duration(shortest_modules))
        choices.append(
            _build_alternative(
                f"Allow {compute_duration(shortest_modules):g} minutes",
                longer,
                select_modules(catalogue, longer),
            )
        )
    if relaxed_constraints:
        choices.append(_build_relaxed_alternative(catalogue, specification, relaxed_constraints))
    return BatterySuggestion(choices, conflicts)


def _split_requirements(
    catalogue: ModuleCatalogue, specification: BatterySpecification
) -> list[tuple[str, BatterySpecification]]:
    """Returns each requested domain and module name, with a specification that requires only it."""
    empty_specification = specification.copy_with(domains=[], include=[])
    return [
        *(
            (catalogue.modules[code].name, empty_specification.copy_with(include=[code]))
            for code in specification.include
        ),
        *((domain, empty_specification.copy_with(domains=[domain])) for domain in specification.domains),
    ]


def _list_unmet_requirements(
    catalogue: ModuleCatalogue, specification: BatterySpecification, chosen: Sequence[BatteryModule]
) -> list[str]:
    codes, domains = {m.code for m in chosen}, {domain for module in chosen for domain in module.domains}
    return [
        name
        for name, requirement in _split_requirements(catalogue, specification)
        if not (codes.issuperset(requirement.include) and domains.issuperset(requirement.domains))
    ]


def _remove_constraints(specification: BatterySpecification, limits: Sequence[str]) -> BatterySpecification:
    return specification.copy_with(
        **{name: value for limit in limits for name, value in RELAXED_VALUES[limit].items()}
    )


def _describe_constraints(
    catalogue: ModuleCatalogue, specification: BatterySpecification, limits: Sequence[str]
) -> str:
    left_out = [module.name for module in catalogue if module.code in specification.exclude]
    words = {
        "licence": "free modules only",
        "exclude": f"leaving out {format_list(left_out)}",
        "languages": f"modules in {format_list(specification.languages)} only",
        "ages": f"ages {specification.ages}",
    }
    return format_list([words[limit] for limit in limits])


def _iter_constraint_conflicts(
    catalogue: ModuleCatalogue, specification: BatterySpecification
) -> Iterator[ConstraintConflict]:
    """For each requirement that no usable module meets, yields the smallest set of constraints that prevents
    it.
    """
    unmet = _list_unmet_requirements(catalogue, specification, list_usable_modules(catalogue, specification))
    for name, requirement in _split_requirements(catalogue, specification):
        if name not in unmet:
            continue
        sets = (
            limits
            for size in range(1, len(RELAXED_VALUES) + 1)
            for limits in combinations(RELAXED_VALUES, size)
        )
        for limits in sets:
            if not _list_unmet_requirements(
                catalogue,
                requirement,
                list_usable_modules(catalogue, _remove_constraints(requirement, limits)),
            ):
                message = (
                    f"The catalogue cannot give {name} with "
                    f"{_describe_constraints(catalogue, specification, limits)}."
                )
                yield ConstraintConflict(list(limits), [name], message)
                break
        else:
            yield ConstraintConflict([], [name], f"No module in the catalogue covers {name}.")


def _build_duration_conflict(
    catalogue: ModuleCatalogue, specification: BatterySpecification, shortest_modules: list[BatteryModule]
) -> ConstraintConflict:
    """Removes each requirement that the overrun does not depend on, so that the conflict names a
    minimal set.
    """
    core, needed = specification, shortest_modules
    for _, requirement in _split_requirements(catalogue, specification):
        fewer = core.copy_with(
            domains=[domain for domain in core.domains if domain not in requirement.domains],
            include=[code for code in core.include if code not in requirement.include],
        )
        if compute_duration(modules := select_shortest_modules(catalogue, fewer)) > (
            specification.max_minutes or 0
        ):
            core, needed = fewer, modules
    names = [name for name, _ in _split_requirements(catalogue, core)]
    delays = [f" {m.name} needs a delay of {m.delay_minutes:g} minutes." for m in needed if m.wait_minutes]
    message = (
        f"The limit of {format_count(specification.max_minutes or 0, 'minute')} "
        f"is too short for {format_list(names)}: "
        f"that takes at least {compute_duration(needed):g}.{''.join(delays)}"
    )
    if compute_duration(shortest_modules) > compute_duration(needed):
        message += f" Everything asked for takes {compute_duration(shortest_modules):g}."
    return ConstraintConflict(["max_minutes"], names, message)


def _build_relaxed_alternative(
    catalogue: ModuleCatalogue, specification: BatterySpecification, limits: list[str]
) -> BatteryAlternative:
    """The battery keeps the specified ages and languages, so the design checks still warn about unsuitable
    modules.
    """
    relaxed = _remove_constraints(specification, limits)
    label = f"Set aside {_describe_constraints(catalogue, specification, limits)}"
    if (
        specification.max_minutes
        and (needed := compute_duration(select_shortest_modules(catalogue, relaxed)))
        > specification.max_minutes
    ):
        relaxed, label = relaxed.copy_with(max_minutes=needed), f"{label}, and allow {needed:g} minutes"
    return _build_alternative(
        label, specification.copy_with(max_minutes=relaxed.max_minutes), select_modules(catalogue, relaxed)
    )


def _build_alternative(
    label: str, specification: BatterySpecification, modules: list[BatteryModule]
) -> BatteryAlternative:
    subject = format_list(specification.domains, 3) or format_list([module.name for module in modules], 3)
    battery = BatteryVersion(
        battery_oid=specification.battery_oid or "BAT.NEW",
        name=specification.name
        or f"{subject[:1].upper()}{subject[1:200]}{' battery' * bool(specification.domains)}",
        modules=[
            m.model_copy(update={"reason": _explain_selection(m, modules, specification)}) for m in modules
        ],
        **specification.model_dump(
            include={"domains", "max_minutes", "minimum_age", "maximum_age", "languages"}
        ),
    )
    return BatteryAlternative(label, battery)


def _explain_selection(
    module: BatteryModule, chosen: list[BatteryModule], specification: BatterySpecification
) -> str:
    covers = [domain for domain in module.domains if domain in specification.domains]
    later = [other.name for other in chosen if other.follows == module.code]
    reasons = {
        "Asked for by name.": module.code in specification.include,
        f"Covers {format_list(covers)}.": covers,
        f"Comes early, to be recalled in {format_list(later)}.": later,
        f"Comes at least {module.delay_minutes or 0:g} minutes after the learning.": module.follows,
        "Little practice effect.": module.practice_effect == "low",
        f"Has {format_count(module.alternate_forms, 'alternate form')} for retests.": module.alternate_forms,
        "Practice may raise scores, and it has no alternate forms.": not module.alternate_forms
        and module.practice_effect in ("moderate", "high"),
        "Needs a licence.": module.needs_licence,
    }
    return " ".join(sentence for sentence, applies in reasons.items() if applies)
