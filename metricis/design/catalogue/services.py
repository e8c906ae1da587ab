"""Validates a battery specification and previews its suggestion. Writes nothing."""

from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.catalogue.models import load_catalogue
from metricis.design.catalogue.specification import BatterySpecification
from metricis.design.catalogue.suggestion import BatterySuggestion, suggest_battery
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.models import get_working_design
from metricis.studies.access import StudyAccess


def validate_specification(
    specification: BatterySpecification, catalogue: ModuleCatalogue, design: Design
) -> None:
    if not (specification.domains or specification.include):
        raise InvalidInputError("Choose at least one domain or module.")
    if unknown := [
        code for code in (*specification.include, *specification.exclude) if code not in catalogue.modules
    ]:
        raise InvalidInputError(f"The catalogue has no module {format_list(unknown)}.")
    if specification.battery_oid and not design.get(BatteryVersion, specification.battery_oid):
        raise InvalidInputError(f"The design has no battery {specification.battery_oid}.")


def preview_specification(*, access: StudyAccess, specification: BatterySpecification) -> BatterySuggestion:
    access.require("manage_batteries")
    catalogue = load_catalogue()
    validate_specification(specification, catalogue, get_working_design(access.study))
    return suggest_battery(catalogue, specification)
