"""Study facts that USDM and SDTM require, as CDISC terms: (code, preferred term, submission value)."""

import re

from metricis.design.artifacts.schedule import Arm, StudyInfo
from metricis.design.design import Design

Term = tuple[str, str, str]

INTERVENTION_MODELS: dict[str, Term] = {
    "parallel": ("C82639", "Parallel Study", "PARALLEL"),
    "crossover": ("C82637", "Crossover Study", "CROSS-OVER"),
    "factorial": ("C82638", "Factorial Study", "FACTORIAL"),
    "sequential": ("C142568", "Group Sequential Design", "SEQUENTIAL"),
    "single_group": ("C82640", "Single Group Study", "SINGLE GROUP"),
}
BLINDING_SCHEMAS: dict[str, Term] = {
    "double_blind": ("C15228", "Double Blind Study", "DOUBLE BLIND"),
    "single_blind": ("C28233", "Single Blind Study", "SINGLE BLIND"),
    "observer_blind": ("C187674", "Observer Blind Study", "OBSERVER BLIND"),
    "open_label": ("C49659", "Open Label Study", "OPEN LABEL"),
}
SPONSOR_TYPES: dict[str, Term] = {
    "academic_institution": ("C18240", "Academia", "Academic Institution"),
    "healthcare_facility": ("C21541", "Healthcare Facility", "Healthcare Facility"),
    "government_institute": ("C199144", "Governmental Agency or Group", "Government Institute"),
    "device_company": ("C215661", "Medical Device Company", "Medical Device Company"),
    "drug_company": ("C54149", "Drug Company", "Pharmaceutical Company"),
}
# The phrases that state each value, in the title or in the sponsor's name.
MODEL_PHRASES = {
    "crossover": r"cross-? ?over",
    "factorial": r"factorial",
    "parallel": r"parallel",
    "single_group": r"single[- ](arm|group)",
}
BLINDING_PHRASES = {name: name.replace("_", "[- ]") for name in BLINDING_SCHEMAS}
SPONSOR_PHRASES = {
    "academic_institution": r"universit|college",
    "healthcare_facility": r"hospital|nhs\b",
    "drug_company": r"pharma|therapeutics",
}
COMPANY_SUFFIX = r"(inc|ltd|limited|llc|plc|ag|ab|gmbh|a/s|s\.?a|n\.?v|co|corp|corporation|company)\b"


def get_study_info(design: Design, default_name: str = "") -> StudyInfo:
    return next(iter(design.all(StudyInfo)), StudyInfo(name=default_name))


def _match_phrase(phrases: dict[str, str], text: str) -> str:
    """Returns the key of the only phrase in `text`, or "" if there is none or more than one."""
    matches = [name for name, pattern in phrases.items() if re.search(rf"\b(?:{pattern})", text, re.I)]
    return matches[0] if len(matches) == 1 else ""


def find_intervention_model(design: Design) -> Term | None:
    """The study description's value, or else the one that the title states, or else that of a lone arm."""
    info = get_study_info(design)
    from_arms = "single_group" if len(design.all(Arm)) == 1 else ""
    names = info.intervention_model, _match_phrase(MODEL_PHRASES, info.name), from_arms
    return next((INTERVENTION_MODELS[name] for name in names if name in INTERVENTION_MODELS), None)


def find_blinding_schema(info: StudyInfo) -> Term | None:
    return BLINDING_SCHEMAS.get(info.blinding) or BLINDING_SCHEMAS.get(
        _match_phrase(BLINDING_PHRASES, info.name)
    )


def find_sponsor_type(info: StudyInfo) -> Term | None:
    """A company that sponsors a study with a phase or study drugs is a drug company."""
    is_drug_company = (info.drugs or info.phase) and re.search(rf"\b{COMPANY_SUFFIX}", info.sponsor, re.I)
    names = (
        info.sponsor_type,
        _match_phrase(SPONSOR_PHRASES, info.sponsor),
        "drug_company" if is_drug_company else "",
    )
    return next((SPONSOR_TYPES[name] for name in names if name in SPONSOR_TYPES), None)
