"""The best modules for a specification, found exactly as an integer programme.

Among the batteries within the limits, the best has, in this order: the most of the modules asked for by name,
the most domains covered, the most covered by a named module or as a module's main domain, the fewest
licences, the least risk of practice effects, the shortest length, and the fewest modules.
"""

import math
from collections.abc import Sequence

import numpy as np

from metricis.design.artifacts.batteries import BatteryModule
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.ordering import list_delayed_modules, order_modules, to_tenths
from metricis.design.catalogue.specification import BatterySpecification

PRACTICE_RISK = {"low": 0, "unknown": 2, "moderate": 2, "high": 3}


def score_practice_risk(module: BatteryModule) -> int:
    """Alternate forms offset most of a practice effect, but not all."""
    return min(PRACTICE_RISK[module.practice_effect], 1 if module.alternate_forms > 0 else 3)


def list_usable_modules(
    catalogue: ModuleCatalogue, specification: BatterySpecification
) -> list[BatteryModule]:
    """Returns the modules that satisfy the constraints and cover a requested domain or code.

    A delayed module requires the module that it follows.
    """
    eligible = {
        module.code: module for module in catalogue if not specification.find_violated_constraints(module)
    }
    useful = {
        code
        for module in eligible.values()
        if (module.code in specification.include or set(module.domains) & set(specification.domains))
        and (not module.follows or module.follows in eligible)
        for code in (module.code, module.follows)
    }
    return [module for module in eligible.values() if module.code in useful]


def select_modules(catalogue: ModuleCatalogue, specification: BatterySpecification) -> list[BatteryModule]:
    """Returns the optimal battery's modules, in order. The result may leave domains uncovered, or
    be empty.
    """
    modules = list_usable_modules(catalogue, specification)
    if not modules:
        return []
    programme, n, d = _SelectionProgramme(modules, specification), len(modules), len(specification.domains)
    named = [-(module.code in specification.include) * (d + 1) ** 2 for module in modules]
    programme.solve_for_minimum(programme.build_row(named, covered=-(d + 1), main=-1))
    programme.solve_for_minimum(
        programme.build_row([m.needs_licence * (3 * n + 1) + score_practice_risk(m) for m in modules])
    )
    return programme.solve_for_minimum(programme.build_row([1] * n, length=n + 1))


def select_shortest_modules(
    catalogue: ModuleCatalogue, specification: BatterySpecification
) -> list[BatteryModule]:
    """Returns the shortest battery that has the maximum coverage attainable without `max_minutes`."""
    modules = list_usable_modules(catalogue, specification)
    if not modules:
        return []
    programme = _SelectionProgramme(modules, specification.copy_with(max_minutes=None))
    programme.solve_for_minimum(
        programme.build_row([-(module.code in specification.include) for module in modules], covered=-1)
    )
    return programme.solve_for_minimum(programme.build_row([1] * len(modules), length=len(modules) + 1))


class _SelectionProgramme:
    """The integer programme.

    Its variables are, in order: one per module (selected), one per domain (covered), one per domain (covered
    as a primary domain), and the duration.
    """

    def __init__(self, modules: list[BatteryModule], specification: BatterySpecification) -> None:
        self.modules, self.domains = modules, len(specification.domains)
        self.limit = (
            np.inf if specification.max_minutes is None else math.floor(specification.max_minutes * 10 + 1e-6)
        )
        self.rows = [self.build_row([to_tenths(module.minutes) for module in modules], length=-1)]
        # Every domain of a module in `specification.include` counts as primary, so no second module is needed
        # for it.
        main = [m.domains if m.code in specification.include else m.domains[:1] for m in modules]
        for position, domain in enumerate(specification.domains):
            for offset, lists in ((0, [module.domains for module in modules]), (self.domains, main)):
                self.rows.append(self.build_row([-(domain in domains) for domains in lists]))
                self.rows[-1][len(modules) + offset + position] = 1
        self._add_delay_constraints()
        self.bounds = [0.0] * len(self.rows)

    def build_row(
        self, modules: Sequence[int] = (), covered: int = 0, main: int = 0, length: int = 0
    ) -> np.ndarray:
        chosen = modules or [0] * len(self.modules)
        return np.array([*chosen, *[covered] * self.domains, *[main] * self.domains, length], dtype=float)

    def _add_delay_constraints(self) -> None:
        """Assumes the order of `order_modules`: each delay lies between the learning modules and the delayed
        modules.
        """
        index = {module.code: position for position, module in enumerate(self.modules)}
        delayed = list_delayed_modules(self.modules)
        for position, module in enumerate(delayed):
            needs_first, span = self.build_row(), self.build_row(length=-1)
            needs_first[[index[module.code], index[module.follows]]] = 1, -1
            span[index[module.code]] = to_tenths(module.delay_minutes)
            for earlier in delayed[: position + 1]:
                span[index[earlier.code]] += to_tenths(self.modules[index[earlier.follows]].minutes)
            for later in delayed[position:]:
                span[index[later.code]] += to_tenths(later.minutes)
            self.rows += [needs_first, span]

    def solve_for_minimum(self, cost: np.ndarray) -> list[BatteryModule]:
        """Solves for the minimum of `cost`, then adds that minimum as a constraint on later solutions."""
        from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import, and seldom needed

        result = milp(
            cost,
            constraints=LinearConstraint(np.array(self.rows), ub=np.array(self.bounds)),
            integrality=np.ones(len(cost)),
            bounds=Bounds(0, [*[1] * (len(cost) - 1), self.limit]),
            options={"mip_rel_gap": 0},
        )
        if not result.success:  # the empty selection is always feasible
            raise RuntimeError(f"The solver failed: {result.message}")
        values = np.round(result.x)
        self.rows.append(cost)
        self.bounds.append(float(cost @ values))
        return order_modules([module for module, chosen in zip(self.modules, values, strict=False) if chosen])
