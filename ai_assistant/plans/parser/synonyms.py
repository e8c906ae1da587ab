"""Abbreviations, lay terms and brand names. A synonym counts only if the study's data has the term for it."""

from metricis.cohorts.vocabulary import normalize_search_text

CLINICAL_TERMS = {
    "abdominal pain": "stomach ache|stomachache|stomach pain|belly pain|tummy ache|belly ache|tummy pain",
    "alopecia": "hair loss",
    "alzheimer's disease": "alzheimer's|alzheimer",
    "amnesia": "memory loss",
    "anaemia": "low blood count",
    "angina pectoris": "angina",
    "appendicectomy": "appendectomy|appendix removed|appendix out|appendix removal|appendix taken out",
    "application site erythema": (
        "application site redness|redness at the application site|redness at the patch site|"
        "patch site redness|erythema at the application site"
    ),
    "application site pruritus": (
        "application site itching|application site itch|itching at the application site|"
        "itching at the patch site|patch site itching|pruritus at the application site"
    ),
    "application site irritation": "irritation at the application site|irritation at the patch site",
    "arthralgia": "joint pain",
    "asthenia": "weakness",
    "atrial fibrillation": "af|afib|a fib",
    "back pain": "backache|back ache",
    "benign prostatic hyperplasia": "bph|enlarged prostate",
    "cardiac failure congestive": "chf|congestive heart failure",
    "cardiac murmur": "heart murmur",
    "cataract operation": "cataract surgery",
    "cerebrovascular accident": "stroke|cva",
    "cholecystectomy": "gallbladder removed|gall bladder removed|gallbladder removal|gallbladder out",
    "cholelithiasis": "gallstones",
    "chronic obstructive pulmonary disease": "copd",
    "confusional state": "confusion",
    "contusion": "bruise|bruising",
    "coronary artery disease": "cad",
    "decreased appetite": "loss of appetite|appetite loss",
    "deep vein thrombosis": "dvt",
    "diabetes mellitus": "diabetes",
    "diarrhoea": "loose stools|the runs",
    "dizziness": "dizzy spells",
    "dyspepsia": "indigestion",
    "dysphagia": "difficulty swallowing|trouble swallowing",
    "dyspnoea": "shortness of breath|breathlessness|sob",
    "epistaxis": "nosebleed|nose bleed",
    "erythema": "skin redness|redness|red skin",
    "fatigue": "tiredness",
    "gastrooesophageal reflux disease": "gerd|gord|acid reflux",
    "haemorrhoids": "piles",
    "hip arthroplasty": "hip replacement",
    "hip fracture": "broken hip",
    "hypercholesterolaemia": "high cholesterol",
    "hyperhidrosis": "excessive sweating|sweating|heavy sweating",
    "hypermetropia": "farsightedness|long sightedness",
    "hypertension": "htn|high blood pressure|high bp|raised blood pressure",
    "hyperthyroidism": "overactive thyroid|over active thyroid",
    "hypotension": "low blood pressure|low bp",
    "hypothyroidism": "underactive thyroid|under active thyroid|low thyroid",
    "hysterectomy": "uterus removed|womb removed",
    "influenza": "flu",
    "insomnia": "trouble sleeping|sleeplessness|difficulty sleeping",
    "knee arthroplasty": "knee replacement",
    "myalgia": "muscle pain|muscle aches",
    "myocardial infarction": "mi|heart attack",
    "myopia": "nearsightedness|short sightedness",
    "nasal congestion": "stuffy nose|blocked nose",
    "nasopharyngitis": "common cold|cold",
    "nephrolithiasis": "kidney stones",
    "oedema peripheral": "peripheral oedema",
    "osteoarthritis": "oa",
    "parkinson's disease": "parkinson's",
    "pruritus": "itching|itch|itchiness|itchy skin|pruritis",
    "pyrexia": "fever",
    "rash": "skin rash",
    "rhinorrhoea": "runny nose",
    "salivary hypersecretion": "excess saliva|excessive salivation",
    "seasonal allergy": "hay fever",
    "somnolence": "sleepiness|drowsiness",
    "syncope": "fainting|fainting spell",
    "tinnitus": "ringing in the ears|ringing in their ears|ringing ears",
    "tonsillectomy": "tonsils removed|tonsils out|tonsils taken out",
    "transient ischaemic attack": "tia|mini stroke",
    "transurethral prostatectomy": "turp",
    "tuberculosis": "tb",
    "upper respiratory tract infection": "urti|uri|upper respiratory infection",
    "urinary tract infection": "uti",
    "urticaria": "hives",
    "vision blurred": "blurred vision|blurry vision",
    "vomiting": "emesis|throwing up",
    "weight decreased": "weight loss",
    "cardiovascular system": "cardiovascular",
    "multivitamin": "multi vitamin",
    **{f"vitamin {letter}": f"vit {letter}" for letter in ("b12", "c", "d", "e")},
}
PREDICATES = {
    "threw up|throw up|thrown up|vomit(?:ed)?|puked": "vomiting",
    "faint(?:ed)?|pass(?:ed)? out": "syncope",
    "fell(?: over| down)?|fallen": "fall",
    "(?:felt |feel |became )?dizzy": "dizziness",
    "(?:felt |feel )?(?:nauseous|nauseated)|felt sick": "nausea",
    "coughed": "cough",
    "(?:felt |feel )?tired": "fatigue",
    "(?:felt |feel )?(?:sleepy|drowsy)": "somnolence",
    "(?:became )?confused": "confusional state",
    "(?:became )?agitated": "agitation",
    "constipated": "constipation",
    "broke (?:a|their) hip": "hip fracture",
    "hypertensives?": "hypertension",
    "diabetics?": "diabetes",
    "asthmatics?": "asthma",
}
"""Verbs and adjectives that say that someone has a term."""
BODY_SYSTEMS = {
    "cardiac|heart": "cardiac disorders",
    "gastro-?intestinal|gi": "gastrointestinal disorders",
    "skin(?: (?:and|&) subcutaneous(?: tissue)?)?|dermatologic(?:al)?": (
        "skin and subcutaneous tissue disorders"
    ),
    "nervous system|neurologic(?:al)?": "nervous system disorders",
    "psychiatric|psych": "psychiatric disorders",
    "respiratory": "respiratory, thoracic and mediastinal disorders",
    "musculoskeletal": "musculoskeletal and connective tissue disorders",
    "renal(?: (?:and|&) urinary)?": "renal and urinary disorders",
    "eye|ocular": "eye disorders",
    "ear": "ear and labyrinth disorders",
    "vascular": "vascular disorders",
    "endocrine": "endocrine disorders",
    "metabolic|metabolism": "metabolism and nutrition disorders",
    "hepatobiliary": "hepatobiliary disorders",
    "infections?": "infections and infestations",
    "general": "general disorders and administration site conditions",
    "neoplasms?": "neoplasms benign, malignant and unspecified (incl cysts and polyps)",
}
"""Words for a body system when a word such as "disorders" or "events" follows."""
DRUG_NAMES = [
    "acetylsalicylic acid|aspirin|asa",
    "paracetamol|acetaminophen|tylenol|panadol",
    "ibuprofen|advil|motrin|nurofen",
    "naproxen|aleve|naprosyn",
    "levothyroxine|synthroid|levoxyl|thyroxine",
    "lorazepam|ativan",
    "diphenhydramine|benadryl",
    "loratadine|claritin",
    "omeprazole|prilosec",
    "simvastatin|zocor",
    "atorvastatin|lipitor",
    "lisinopril|zestril|prinivil",
    "timolol|timoptic",
    "warfarin|coumadin",
    "salbutamol|albuterol",
    "furosemide|frusemide",
    "hydrochlorothiazide|hctz",
    "glibenclamide|glyburide|diabeta",
    "estrogens conjugated|conjugated estrogens",
]
"""The names of one substance. The first is the generic name."""
SALTS = frozenset(
    map(
        normalize_search_text,
        [
            "hydrochloride",
            "hcl",
            "sodium",
            "potassium",
            "sulfate",
            "mesilate",
            "mesylate",
            "acetate",
            "maleate",
            "besilate",
            "besylate",
            "tartrate",
            "succinate",
            "bromide",
            "propionate",
            "fumarate",
        ],
    )
)

TERM_BY_SYNONYM = {
    normalize_search_text(synonym): term
    for term, synonyms in CLINICAL_TERMS.items()
    for synonym in synonyms.split("|")
}
DRUG_NAMES_BY_NAME = {
    normalize_search_text(name): names.split("|") for names in DRUG_NAMES for name in names.split("|")
}
