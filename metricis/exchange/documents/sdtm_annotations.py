"""Derives a CRF's SDTM annotations from each field's SDTM target and CDASH variable name."""

import re
from dataclasses import dataclass

from metricis.design.artifacts.forms import FormDef, FormField

NOT_SUBMITTED = "[NOT SUBMITTED]"
DOMAIN_NAMES = {
    "AE": "Adverse Events",
    "AG": "Procedure Agents",
    "BE": "Biospecimen Events",
    "BS": "Biospecimen Findings",
    "CE": "Clinical Events",
    "CM": "Concomitant/Prior Medications",
    "CO": "Comments",
    "CV": "Cardiovascular System Findings",
    "DA": "Product Accountability",
    "DD": "Death Details",
    "DM": "Demographics",
    "DS": "Disposition",
    "DV": "Protocol Deviations",
    "EC": "Exposure as Collected",
    "EG": "ECG Test Results",
    "EX": "Exposure",
    "FA": "Findings About Events or Interventions",
    "FT": "Functional Tests",
    "GF": "Genomics Findings",
    "HO": "Healthcare Encounters",
    "IE": "Inclusion/Exclusion Criteria Not Met",
    "IS": "Immunogenicity Specimen Assessments",
    "LB": "Laboratory Test Results",
    "MB": "Microbiology Specimen",
    "MH": "Medical History",
    "MI": "Microscopic Findings",
    "MK": "Musculoskeletal System Findings",
    "ML": "Meal Data",
    "NV": "Nervous System Findings",
    "OE": "Ophthalmic Examinations",
    "PC": "Pharmacokinetics Concentrations",
    "PE": "Physical Examination",
    "PR": "Procedures",
    "QS": "Questionnaires",
    "RE": "Respiratory System Findings",
    "RP": "Reproductive System Findings",
    "RS": "Disease Response and Clin Classification",
    "SC": "Subject Characteristics",
    "SS": "Subject Status",
    "SU": "Substance Use",
    "SV": "Subject Visits",
    "TR": "Tumor/Lesion Results",
    "TU": "Tumor/Lesion Identification",
    "VS": "Vital Signs",
}
# These variables of DM have no domain prefix, though some begin with another domain's code.
DM_VARIABLES = re.compile(
    r"AGEU?|SEX|RACE|ETHNIC|COUNTRY|BRTHDTC|SUBJID|SITEID|(ACT)?ARM(CD)?|RF\w+DTC|DTH(DTC|FL)"
)
RESULT_VARIABLE = re.compile(r"[A-Z]{2}(ORRESU?|CLSIG|ORNRLO|ORNRHI)")
TEST_CODE = re.compile(r"[A-Z][A-Z0-9_]{0,7}")


@dataclass(frozen=True)
class SdtmAnnotation:
    """`domain` is blank for a field that is not submitted."""

    text: str
    domain: str = ""


def build_annotation(field: FormField, form: FormDef) -> SdtmAnnotation | None:
    """Returns None if the design does not say where `field` goes."""
    target, name = field.sdtm_target.strip(), field.name.upper()
    if not target:
        # CDASH's --YN prompts exist only for data cleaning.
        is_prompt = name.endswith("YN") and name[:2] in DOMAIN_NAMES and len(name) == 4
        return SdtmAnnotation(NOT_SUBMITTED) if is_prompt else None
    if "NOT SUBMITTED" in target.upper():
        return SdtmAnnotation(NOT_SUBMITTED)
    if match := re.match(r"(?:SUPP)?([A-Z]{2})\.", target):
        return SdtmAnnotation(target, match[1])
    if DM_VARIABLES.fullmatch(target):
        return SdtmAnnotation(target, "DM")
    domain = target[:2] if target[:2] in DOMAIN_NAMES else form.cdash_domain
    if target == f"{domain}STAT" and name.endswith("PERF"):
        return SdtmAnnotation(f'{target} = "NOT DONE" when No', domain)
    # CDASH names a result in a horizontal layout TESTCD_VARIABLE.
    test_code = name.removesuffix(f"_{target}")
    if RESULT_VARIABLE.fullmatch(target) and test_code != name and TEST_CODE.fullmatch(test_code):
        return SdtmAnnotation(f'{target} when {domain}TESTCD = "{test_code}"', domain)
    return SdtmAnnotation(target, domain)


def format_domain(domain: str) -> str:
    return f"{domain} ({DOMAIN_NAMES[domain]})" if domain in DOMAIN_NAMES else domain
