"""Reads USDM 4: its arms, criteria and activities here, and its timelines in `read_visits`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from metricis.design.artifacts.forms import Code, FormDef, FormField
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyInfo
from metricis.exchange.identifiers import VARIABLE, make_identifier
from metricis.exchange.parsed_file import ParsedDesignFile, consume_integer
from metricis.exchange.study_facts import BLINDING_SCHEMAS, INTERVENTION_MODELS, SPONSOR_TYPES
from metricis.exchange.tree import SourceNode, report_unconsumed
from metricis.exchange.types import SOURCE_SYSTEM, ExchangeError, LossCollector
from metricis.exchange.usdm import terms
from metricis.exchange.usdm.document import UsdmDocument, read_code, read_label, read_notes
from metricis.exchange.usdm.read_visits import read_visits

# Structural and file-level attributes, which hold no study data and are not reported as losses.
STRUCTURAL_ATTRIBUTES = frozenset(
    """id instanceType usdmVersion systemName systemVersion previousId nextId entryId timelineExitId
    defaultConditionId criterionIds codeSystem codeSystemVersion valueLabel windowLabel""".split()  # noqa: SIM905
)
FIELD_TYPES = {name: kind for kind, name in terms.DATA_TYPES.items()} | {"decimal": "float"}


def read_usdm(root: SourceNode) -> ParsedDesignFile:
    if not (release := root.get("usdmVersion")).startswith("4"):
        raise ExchangeError(f"The file is USDM {release[:20]}, and only USDM 4 can be read.")
    reading = ParsedDesignFile("usdm", "USDM 4")
    study = UsdmDocument(root, reading)
    _read_info(root, study)
    for arm in study.design.find_children("arms"):
        study.add_artifact(Arm, arm, description=arm.get("description"))
    for node in study.design.find_children("eligibilityCriteria"):
        item = study.find_by_id(node.get("criterionItemId"))
        read_label(item)
        kind = "exclusion" if read_code(node, "category") == terms.CRITERIA["exclusion"][0] else "inclusion"
        text = study.read_text(item) or read_label(node)
        study.add_artifact(EligibilityCriterion, node, kind=kind, number=node.get("identifier"), text=text)
    _read_objectives(study)
    read_visits(study, _read_forms(study))
    study.read_extension(study.design, None)
    # Values that Metricis wrote only to satisfy the schema are not losses.
    report_unconsumed(
        root,
        LossCollector() if root.get("systemName") == SOURCE_SYSTEM else reading.losses,
        STRUCTURAL_ATTRIBUTES,
    )
    return reading


def _read_info(root: SourceNode, study: UsdmDocument) -> None:
    titles = study.version.find_children("titles")
    official = (t for t in titles if "official" in str(t.find_child("type").attrs.get("decode")).lower())
    title = next(official, titles[0] if titles else root.find_child("study"))
    read_code(title, "type")
    phase = read_code(study.design, "studyPhase")
    phases = {term[0]: name for name, term in terms.PHASES.items()}
    study.reading.add_artifact(
        StudyInfo,
        title,
        StudyInfo(name="").oid,
        name=title.get("text") or title.get("name"),
        phase=phases.get(phase) or study.design.find_child("studyPhase", "standardCode").get("decode"),
        estimated_enrollment=consume_integer(
            study.design.find_child("population", "plannedEnrollmentNumber"), "value"
        ),
        intervention_model=_find_term_name(INTERVENTION_MODELS, read_code(study.design, "model")),
        blinding=_find_term_name(BLINDING_SCHEMAS, read_code(study.design, "blindingSchema")),
        **_read_sponsor(study),
        **_read_population(study.design.find_child("population")),
    )


def _find_term_name(
    terms_by_name: Mapping[str, tuple[str, ...]], code: str, default: str = "not_stated"
) -> str:
    return next((name for name, term in terms_by_name.items() if term[0] == code), default)


def _read_sponsor(study: UsdmDocument) -> dict[str, str]:
    for role in study.version.find_children("roles"):
        if role.find_child("code").attrs.get("code") == terms.SPONSOR[0] and role.get_list("organizationIds"):
            role.consume_all()
            organization = study.find_by_id(role.get_list("organizationIds")[0])
            identifiers = study.version.find_children("studyIdentifiers")
            numbers = (i.get("text") for i in identifiers if i.get("scopeId") == organization.get("id"))
            return {
                "sponsor": read_label(organization),
                "sponsor_type": _find_term_name(SPONSOR_TYPES, read_code(organization, "type")),
                "protocol_number": next(numbers, ""),
            }
    return {}


def _read_population(population: SourceNode) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, side in (("minimum_age", "minValue"), ("maximum_age", "maxValue")):
        quantity = population.find_child("plannedAge", side)
        if quantity.find_child("unit", "standardCode").attrs.get("code") == terms.YEAR[0]:
            read_code(quantity, "unit")
            values[name] = consume_integer(quantity, "value")
    codes = set()
    for node in population.find_children("plannedSex"):
        node.consume_all()
        codes.add(node.get("code"))
    sexes = (name for name, sex_terms in terms.SEXES.items() if codes == {term[0] for term in sex_terms})
    return values | {"sex": "both" if terms.BOTH_SEXES[0] in codes else next(sexes, "not_stated")}


def _read_objectives(study: UsdmDocument) -> None:
    for node in study.design.find_children("objectives"):
        level = _find_term_name(terms.OBJECTIVE_LEVELS, read_code(node, "level"), "exploratory")
        objective = study.add_artifact(
            Objective, node, level=level, text=study.read_text(node) or read_label(node)
        )
        for child in node.find_children("endpoints"):
            level = _find_term_name(terms.ENDPOINT_LEVELS, read_code(child, "level"), "exploratory")
            text = study.read_text(child) or read_label(child)
            study.add_artifact(Endpoint, child, level=level, text=text, objective_oid=objective.oid)


def _read_forms(study: UsdmDocument) -> dict[str, str]:
    """Returns the form OID for each activity id. An activity that only groups others becomes
    their category.
    """
    activities = study.design.find_children("activities")
    instances = (
        i
        for timeline in study.design.find_children("scheduleTimelines")
        for i in timeline.find_children("instances")
    )
    scheduled = {identifier for instance in instances for identifier in instance.get_list("activityIds")}
    category = {child: read_label(node) for node in activities for child in node.get_list("childIds")}
    part_of = {
        identifier: f"Part of {read_label(node)}."
        for node in activities
        for instance in study.find_by_id(node.get("timelineId")).find_children("instances")
        for identifier in instance.get_list("activityIds")
    }
    oids = {}
    for node in activities:
        identifier = node.get("id")
        if node.get_list("childIds") and identifier not in scheduled:
            continue
        fields = _read_fields(node, study)
        remarks = read_notes(node) + ([part_of[identifier]] if identifier in part_of else [])
        form = study.add_artifact(
            FormDef,
            node,
            category=category.get(identifier, ""),
            stub=not fields,
            fields=fields,
            notes=remarks,
        )
        oids[identifier] = form.oid
    if headings := len(activities) - len(oids):
        message = f"Activities that only group others ({headings}) were read as categories, not forms."
        study.reading.add_flag("activities_grouping", message, info=True)
    return oids


def _read_variable_name(node: SourceNode) -> str:
    """A property's name is unique in the file, so Metricis writes the variable as its sponsor code."""
    name, code = node.get("name"), node.find_child("code", "standardCode")
    is_variable = code.attrs.get("codeSystem") == "SPONSOR" and name.startswith(str(code.attrs.get("code")))
    return code.get("code") if is_variable else name


def _read_fields(activity: SourceNode, study: UsdmDocument) -> list[FormField]:
    build = study.reading.build_part
    concepts = [study.find_by_id(identifier) for identifier in activity.get_list("biomedicalConceptIds")]
    pairs = [(c, p) for c in concepts for p in c.find_children("properties") if p.get("isEnabled") != "False"]
    uses = Counter(_read_variable_name(node) for _, node in pairs)
    fields = []
    for concept, node in pairs:
        name = _read_variable_name(node)
        name = f"{concept.get('name')} {name}" if uses[name] > 1 else name
        choices = []
        for response in node.find_children("responseCodes"):
            term, text = response.find_child("code"), response.get("label")
            response.get("name")
            if response.get("isEnabled") != "False":
                choices.append(build(Code, term, code=term.get("code"), label=term.get("decode") or text))
        kind = FIELD_TYPES.get(node.get("datatype").lower(), "text")
        fields.append(
            build(
                FormField,
                node,
                name=name if VARIABLE.fullmatch(name) else make_identifier(name, "FIELD").upper(),
                label=node.get("label"),
                data_type="choice" if choices else kind,
                required=node.get("isRequired") == "True",
                choices=choices,
                section="" if read_label(concept) == read_label(activity) else read_label(concept),
            )
        )
    return fields
