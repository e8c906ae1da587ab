"""Common names of measurements, conditions and medicines. Model-written, and no medical dictionary.

A name that is not here still matches a record that spells it the same way. Only a name that is here
can be found absent, because only then is it known what else a record might call it.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

STOP_WORDS = {"a", "an", "the", "of", "on", "s", "serum", "plasma", "count", "scale"}
STOP_WORDS |= {"score", "scores", "level", "levels", "value", "values"}
SPELLINGS = {
    "haem": "hem",
    "aemi": "emi",
    "oea": "ea",
    "oedem": "edem",
    "tumour": "tumor",
    "isation": "ization",
}

MEASURES = [
    "mmse|mmse total|mini mental state examination|mini mental state exam|mini mental status examination",
    "moca|montreal cognitive assessment",
    "hachinski|hachinski ischemic|hachinski ischemia",
    "bmi|body mass index",
    "weight|body weight",
    "hba1c|a1c|hemoglobin a1c|glycated hemoglobin|glycosylated hemoglobin",
    "egfr|estimated glomerular filtration rate|estimated gfr",
    "creatinine clearance|crcl|estimated creatinine clearance|calculated creatinine clearance",
    "systolic blood pressure|systolic bp|sbp|systolic",
    "diastolic blood pressure|diastolic bp|dbp|diastolic",
    "heart rate|pulse|pulse rate",
    "lvef|left ventricular ejection fraction",
    "ecog|ecog performance status|ecog ps|performance status ecog"
    "|eastern cooperative oncology group performance status"
    "|eastern cooperative oncology group performance performance status",
    "karnofsky|karnofsky performance status|kps",
    "alt|sgpt|alanine aminotransferase|alanine transaminase",
    "ast|sgot|aspartate aminotransferase|aspartate transaminase",
    "hemoglobin|hb|hgb",
    "total bilirubin|bilirubin|tbl",
    "platelets|platelet",
    "anc|absolute neutrophil|neutrophils",
    "wbc|white blood cell|white blood cells|total white blood cell|leukocytes",
    "alkaline phosphatase|alp",
    "nt probnp|n terminal pro b type natriuretic peptide",
    "potassium|blood potassium",
    "tsh|thyroid stimulating hormone",
    "phq 9|phq9|patient health questionnaire 9",
    "uacr|urinary albumin to creatinine ratio|urine albumin to creatinine ratio",
]
_CANCERS = r"cancer|carcinom|malignan|sarcoma|lymphoma|leukemia|melanoma|myeloma"
# Maps a condition's names to a pattern for every record that might be it. "!" marks a transient event.
CONDITIONS = {
    "!myocardial infarction|mi|heart attack|acute myocardial infarction": r"infarct|coronary|stemi\b|\bami\b",
    "!stroke|cerebrovascular accident|cva": r"stroke|cerebr|intracranial|subarachnoid|lacunar|hemipa|hemipl",
    "!transient ischemic attack|tia": r"ischemic attack|cerebrovascular|cerebral isch|stroke|amaurosis",
    "!syncope|fainting": r"syncop|faint|consciousness|blackout|vasovagal",
    "!pulmonary embolism": r"embol",
    "!deep vein thrombosis|dvt": r"thromb",
    "!suicide attempt|suicidal attempt|attempted suicide": r"suicid|self (harm|injur)|overdose",
    "!diabetic ketoacidosis|dka": r"acidosis",
    "!acute pancreatitis": r"pancrea",
    "chronic pancreatitis": r"pancrea",
    "pancreatitis": r"pancrea",
    "unstable angina|angina unstable": r"angina|coronary",
    "heart failure|cardiac failure|congestive heart failure|cardiac failure congestive|chf": (
        r"(heart|cardiac|ventricular) (failure|insuff|dysfunction)|cardiomyopathy|\bhf"
    ),
    "atrial fibrillation": r"fibrillation|flutter|arrhythmi|\bafib",
    "hypertension|high blood pressure|essential hypertension": r"hypertens|blood pressure",
    "type 1 diabetes mellitus|type 1 diabetes|diabetes mellitus type 1|t1dm|t1d": (
        r"(?<!type 2 )diabet(?!.*type 2)|iddm"
    ),
    "type 2 diabetes mellitus|type 2 diabetes|diabetes mellitus type 2|t2dm|t2d": (
        r"(?<!type 1 )diabet(?!.*type 1)|iddm"
    ),
    "diabetes mellitus|diabetes": r"diabet|iddm|\bt[12]d",
    "hypothyroidism": r"thyroid|myxedema",
    "hyperthyroidism": r"thyro|graves|basedow",
    "asthma": r"asthma|bronchospasm|reactive airway",
    "chronic obstructive pulmonary disease|copd": r"obstructive|emphysema|bronchitis",
    "epilepsy|seizure disorder": r"epilep|seizure|convuls",
    "seizure|seizures|convulsion": r"epilep|seizure|convuls",
    "schizophrenia": r"schizo|psychos|psychotic",
    "bipolar disorder|bipolar disease": r"bipolar|\bmani[ac]|cyclothym",
    "major depressive disorder|major depression|mdd": r"depress",
    "depression": r"depress|dysthym",
    "alzheimer disease|dementia alzheimer type|alzheimers disease": r"alzheimer|dementia",
    "parkinson disease|parkinsons disease": r"parkinson",
    "multiple sclerosis": r"\bsclerosis|demyelinat",
    "hiv|hiv infection|human immunodeficiency virus|human immunodeficiency virus infection": (
        r"\bhiv|\baids\b|immunodeficien|retrovir"
    ),
    "hepatitis b|hbv": r"hepatitis(?! [ace]\b)|\bhb[sv]",
    "hepatitis c|hcv": r"hepatitis(?! [abe]\b)|\bhcv",
    "tuberculosis": r"tubercul|\btb\b",
    "cirrhosis|hepatic cirrhosis|liver cirrhosis|cirrhosis liver": r"cirrho|(hepatic|liver) f(ibr|ail)",
    "renal failure|kidney failure": r"renal|kidney|dialysis|nephr(?!ine)",
    "inflammatory bowel disease|ibd": r"bowel|crohn|colitis",
    "rheumatoid arthritis": r"arthritis|rheumat",
    "glaucoma": r"glaucoma|ocular (hypertension|pressure)",
    "malignancy|cancer|malignant neoplasm|malignant neoplasms|malignant disease": (
        rf"{_CANCERS}|neoplas|tumor|metasta|(?<!glauc)(?<!hemat)oma\b|hodgkin|myelo(dys|prolif|fibr)"
    ),
}
# A class, and a pattern for its members' international nonproprietary names.
DRUG_CLASSES = {
    "sglt2 inhibitor|sglt 2 inhibitor": r"gliflozin",
    "glp 1 receptor agonist|glp 1 ra|glp 1 agonist": r"glutide|[ei]natide",
    "dpp 4 inhibitor|dpp4 inhibitor": r"gliptin",
    "ace inhibitor|acei|angiotensin converting enzyme inhibitor": r"pril(at)?\b",
    "arb|angiotensin receptor blocker": r"sartan\b",
    "statin": r"vastatin\b",
    "beta blocker": r"olol\b|carvedilol|labetalol|sotalol",
    "proton pump inhibitor|ppi": r"(?<!pi)prazole\b",
    "anticoagulant": r"warfarin|coumar|coumon|indione|xaban\b|gatran|parin|rudin\b|argatroban|danaparoid",
    "cholinesterase inhibitor|acetylcholinesterase inhibitor": r"donepezil|stigmine|galantamine|tacrine",
    "insulin": r"insulin",
}
SINGLE_DRUG_PATTERN = re.compile(
    r"[a-z]+(mab|nib|pril|sartan|vastatin|olol|conazole|prazole|mycin|cillin|floxacin|farin|formin"
    r"|xaban|gatran|gliflozin|gliptin|glutide|dipine|azepam|oxetine|pezil|stigmine|trexate|platin|taxel"
    r"|rubicin|olimus)"
    r"|digoxin|lithium|memantine|galantamine|amiodarone|phenytoin|carbamazepine|clozapine|clopidogrel"
)


@lru_cache(maxsize=2**14)
def normalize_term(name: str) -> str:
    """Casefold `name`, remove punctuation and stop words, and use American spelling."""
    text = name.casefold()
    for british, american in SPELLINGS.items():
        text = text.replace(british, american)
    text = re.sub(r"\btype (ii?)\b", lambda match: f"type {len(match[1])}", text)
    words = re.findall(r"[^\W_]+|[+%]", text)
    # A final "a" is a name, as in hepatitis A.
    return " ".join(
        w for n, w in enumerate(words, 1) if w not in STOP_WORDS or (w == "a" and n == len(words))
    )


_MEASURE = {name: names.split("|")[0] for names in MEASURES for name in names.split("|")}


def is_known_measure(name: str) -> bool:
    return normalize_term(name) in _MEASURE


def normalize_measure_name(name: str) -> str:
    return _MEASURE.get(normalize_term(name), normalize_term(name))


@dataclass(frozen=True)
class ClinicalTermMatcher:
    """`exact_pattern` matches a record that is certainly this concept, and `related_pattern` one that might
    be.
    """

    exact_pattern: re.Pattern[str]
    related_pattern: re.Pattern[str]
    known: bool = True
    is_transient: bool = False


def _build_condition_matcher(names: str, related_pattern: str) -> ClinicalTermMatcher:
    return ClinicalTermMatcher(
        re.compile(rf"^(?:{names.lstrip('!')})$"), re.compile(related_pattern), is_transient=names[0] == "!"
    )


_CONDITION = {
    name: _build_condition_matcher(names, akin)
    for names, akin in CONDITIONS.items()
    for name in names.lstrip("!").split("|")
}
_CLASS = {
    name + plural: ClinicalTermMatcher(re.compile(members), re.compile(rf"\b(?:{names})s?\b"))
    for names, members in DRUG_CLASSES.items()
    for name in names.split("|")
    for plural in ("", "s")
}


@lru_cache(maxsize=2**12)
def get_term_matcher(name: str, *, drug: bool) -> ClinicalTermMatcher:
    key = normalize_term(name)
    if matcher := (_CLASS if drug else _CONDITION).get(key):
        return matcher
    word = re.escape(key)
    if drug and SINGLE_DRUG_PATTERN.fullmatch(key):
        return ClinicalTermMatcher(re.compile(rf"\b{word}\b"), re.compile(word))
    return ClinicalTermMatcher(re.compile(rf"^{word}$"), re.compile(rf"\b{word}"), known=False)


@lru_cache(maxsize=2**16)
def is_mentioned_in(text: str, name: str) -> bool:
    """Whether the criterion `text` names the condition or drug `name`, or a known concept that it
    may match.
    """
    key = normalize_term(name)
    if len(key) > 3 and f" {key} " in f" {normalize_term(text)} ":
        return True
    return any(
        matcher.exact_pattern.search(key) or matcher.related_pattern.search(key)
        for matcher in _find_mentioned_matchers(text)
    )


@lru_cache(maxsize=2**11)
def _find_mentioned_matchers(text: str) -> set[ClinicalTermMatcher]:
    words = f" {normalize_term(text)} "
    return {matcher for name, matcher in (_CONDITION | _CLASS).items() if f" {name} " in words}
