"""Writes the parts of a USDM study that come from its description, objectives and endpoints."""

from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.design import Design
from metricis.exchange.study_facts import find_intervention_model, find_sponsor_type, get_study_info
from metricis.exchange.usdm import terms
from metricis.exchange.usdm.builder import UsdmBuilder, UsdmObject, to_xhtml


def list_missing_values(design: Design) -> list[str]:
    """Names the values that USDM requires and `design` does not give."""
    info = get_study_info(design)
    is_given = {
        "Sponsor": info.sponsor,
        "Sponsor type": find_sponsor_type(info),
        "Protocol number": info.protocol_number,
        "Intervention model": find_intervention_model(design),
        "Youngest age": info.minimum_age is not None,
        "Oldest age": info.maximum_age is not None,
        "Sex": info.sex in terms.SEXES,
        "Primary objective": any(objective.level == "primary" for objective in design.all(Objective)),
        "Primary endpoint": any(endpoint.level == "primary" for endpoint in design.all(Endpoint)),
    }
    return [name for name, value in is_given.items() if not value]


def build_sponsor(builder: UsdmBuilder, info: StudyInfo, version_id: str) -> dict[str, list[UsdmObject]]:
    """Returns the study version's organizations, roles and identifiers."""
    if not info.sponsor:
        return {"studyIdentifiers": []}
    organization = builder.create_named_object(
        "Organization",
        info.sponsor,
        type=builder.build_code(find_sponsor_type(info) or terms.UNKNOWN),
        identifierScheme="",
        identifier="",
    )
    role = builder.create_named_object(
        "StudyRole",
        "Sponsor",
        code=builder.build_code(terms.SPONSOR),
        appliesToIds=[version_id],
        organizationIds=[organization["id"]],
    )
    identifier = builder.create_object(
        "StudyIdentifier", text=info.protocol_number, scopeId=organization["id"]
    )
    return {
        "organizations": [organization],
        "roles": [role],
        "studyIdentifiers": [identifier] if info.protocol_number else [],
    }


def build_population(builder: UsdmBuilder, info: StudyInfo, criteria: list[UsdmObject]) -> UsdmObject:
    age_range = None
    if info.minimum_age is not None and info.maximum_age is not None:  # A USDM range needs both limits
        youngest, oldest = (
            builder.create_object("Quantity", value=age, unit=builder.build_alias_code(terms.YEAR))
            for age in (info.minimum_age, info.maximum_age)
        )
        age_range = builder.create_object("Range", minValue=youngest, maxValue=oldest, isApproximate=False)
    enrollment = info.estimated_enrollment
    return builder.create_named_object(
        "StudyDesignPopulation",
        "Study population",
        includesHealthySubjects="healthy" in info.name.lower(),
        plannedEnrollmentNumber=None
        if enrollment is None
        else builder.create_object("Quantity", value=enrollment),
        plannedAge=age_range,
        plannedSex=[builder.build_code(term) for term in terms.SEXES.get(info.sex, ())],
        criterionIds=[criterion["id"] for criterion in criteria],
    )


def build_objectives(builder: UsdmBuilder, design: Design) -> list[UsdmObject]:
    """USDM allows one primary objective, so several are written as the paragraphs of the first.

    A primary endpoint goes under it. Another goes under its own objective, or else the first of its level.
    """
    objectives = design.all(Objective)
    primary_text = "\n".join(objective.text for objective in objectives if objective.level == "primary")
    by_oid: dict[str | None, UsdmObject] = {}
    by_level: dict[str, UsdmObject] = {}
    for objective in objectives:
        if objective.level != "primary" or "primary" not in by_level:
            by_oid[objective.oid] = builder.create_artifact_object(
                objective,
                "Objective",
                text=to_xhtml(primary_text if objective.level == "primary" else objective.text),
                level=builder.build_code(terms.OBJECTIVE_LEVELS[objective.level]),
                endpoints=[],
            )
            by_level.setdefault(objective.level, by_oid[objective.oid])
    for endpoint in design.all(Endpoint):
        parent = by_oid.get(endpoint.objective_oid)
        parent = (
            by_level.get("primary") if endpoint.level == "primary" else parent or by_level.get(endpoint.level)
        )
        if parent:
            parent["endpoints"].append(
                builder.create_artifact_object(
                    endpoint,
                    "Endpoint",
                    text=to_xhtml(endpoint.text),
                    purpose="",
                    level=builder.build_code(terms.ENDPOINT_LEVELS[endpoint.level]),
                )
            )
    return list(by_oid.values())
