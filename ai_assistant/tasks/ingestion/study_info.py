"""Adds the sponsor, protocol number and version, planned population and study drugs to the description."""

import re
from dataclasses import replace
from typing import Any

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.forms.criteria import find_age_limits, list_criteria
from ai_assistant.tasks.ingestion.forms.drugs import StatedDrug
from documents.reading.facts.identification import find_identification
from documents.reading.facts.passages import ProtocolText
from documents.reading.facts.study_design import find_cover_company, find_design_facts
from documents.reading.model import Reading
from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.proposals import Proposal

_FEMALE, _MALE = r"\b(?:females?|wom[ae]n)\b", r"\b(?:males?|m[ae]n)\b"
BOTH_SEXES = re.compile(
    rf"(?i){_MALE}(?: \w+)?,? ?(?:or|and|/|and/or) ?(?:[\w-]+,? ){{0,3}}{_FEMALE}|{_FEMALE} ?(?:or|and"
    rf"|/) ?{_MALE}|either sex|both sexes"
)
ONE_SEX = re.compile(
    rf"(?i)^(?:(?:\w+ )?(?:is|are|be|must be) )?(?:an? )?(?:adult |healthy |postmenopausal )?(?:"
    rf"({_FEMALE})|{_MALE})"
)
ABOUT_CONTRACEPTION = re.compile(r"(?i)child-?bearing|contracepti|pregnan|partner|sperm|steril|reproductive")


def complete_study_info(
    facts: list[Proposal],
    reading: Reading,
    protocol: ProtocolText,
    drugs: list[StatedDrug],
    document_id: str | None,
) -> list[Proposal]:
    """Returns `facts` with the study description completed. A protocol with no title has none."""
    if not facts or not isinstance(facts[0].artifact, StudyInfo):
        return facts
    identification = find_identification(reading.pages) | find_design_facts(reading)
    if "sponsor" not in identification and (company := find_cover_company(reading)):
        identification["sponsor"] = company
    values: dict[str, Any] = {name: fact.text for name, fact in identification.items()}
    sources = [citations.build_source(fact.place, document_id) for fact in identification.values()]
    criteria = {criterion.oid: (criterion, proposal) for criterion, proposal in list_criteria(facts)}
    inclusion = [criterion for criterion, _ in criteria.values() if criterion.kind == "inclusion"]
    if ages := find_age_limits(inclusion):
        values["minimum_age"], values["maximum_age"] = ages[0].completed_years
        sources += criteria[ages[1].oid][1].sources[:1]
    about_sex = [c for c in inclusion if not ABOUT_CONTRACEPTION.search(c.text[:200])]
    stated_sexes = [(c, "both") for c in about_sex if BOTH_SEXES.search(c.text[:200])] or [
        (c, "female" if match[1] else "male")
        for c in about_sex
        if (match := ONE_SEX.match(c.text))
        and not any(re.search(_MALE if match[1] else _FEMALE, other.text[:60], re.I) for other in inclusion)
    ]
    if len({sex for _, sex in stated_sexes}) == 1:
        values["sex"] = stated_sexes[0][1]
        sources += criteria[stated_sexes[0][0].oid][1].sources[:1]
    values["drugs"] = [each.drug for each in drugs]
    sources += [
        citations.build_source(protocol.locate_excerpt(d.excerpt), document_id) for d in drugs if d.excerpt
    ]
    info = replace(
        facts[0], artifact=facts[0].artifact.model_copy(update=values), sources=[*facts[0].sources, *sources]
    )
    return [info, *facts[1:]]
