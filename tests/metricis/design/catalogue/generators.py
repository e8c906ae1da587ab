"""Random catalogues, each with a specification to try on it."""

from metricis.design.artifacts.batteries import BatteryModule
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.specification import BatterySpecification


def generate_catalogue_case(rng, modules, domains):
    names = [f"domain {n}" for n in range(domains)]
    catalogue_modules, unfollowed = [], []
    for n in range(modules):
        follows = unfollowed.pop(rng.randrange(len(unfollowed))) if unfollowed and rng.random() < 0.3 else ""
        catalogue_modules.append(
            BatteryModule(
                code=f"M{n}",
                name=f"Module {n}",
                domains=rng.sample(names, rng.randint(1, 3)),
                minutes=rng.randint(10, 120) / 10,
                minimum_age=rng.choice([None, 5, 5, 12]),
                maximum_age=rng.choice([None, None, 90, 65]),
                languages=rng.choice([[], [], ["en"], ["en", "fr"]]),
                practice_effect=rng.choice(["low", "moderate", "high"]),
                alternate_forms=rng.choice([0, 0, 2]),
                needs_licence=rng.random() < 0.15,
                follows=follows,
                delay_minutes=rng.randint(1, 20) if follows else None,
            )
        )
        unfollowed += [] if follows else [catalogue_modules[-1].code]
    named = rng.sample([module.code for module in catalogue_modules], 3)
    specification = BatterySpecification(
        domains=rng.sample(names, rng.randint(domains // 2, domains)),
        max_minutes=rng.choice([None, *(rng.randint(10, 80 * domains) / 10 for _ in range(4))]),
        minimum_age=rng.choice([None, 8, 18]),
        maximum_age=rng.choice([None, 40, 80]),
        languages=rng.choice([[], ["en"], ["fr"]]),
        include=named[: rng.choice([0, 0, 1, 2])],
        exclude=named[2 : rng.choice([2, 3])],
        allow_licensed=rng.random() < 0.5,
    )
    return ModuleCatalogue(catalogue_modules), specification
