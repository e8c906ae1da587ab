"""The standard concepts by which the names of activities and forms are compared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StandardConcept:
    """`pattern` is matched against lower-case words. A concept with no `domain` is only mentioned."""

    key: str
    title: str
    pattern: str
    domain: str = ""
    # The activity name may contain arbitrary other words, such as a drug name: "Paclitaxel administration".
    takes_any_name: bool = False
    # A group that the activity name may narrow to specific members: "Vital signs (BP and pulse)".
    general: bool = False


def define_vital_sign(key: str, title: str, pattern: str) -> StandardConcept:
    return StandardConcept(key, title, pattern, "VS")


def define_lab_test(key: str, title: str, pattern: str) -> StandardConcept:
    return StandardConcept(key, title, pattern, "LB")


def define_formless_concept(key: str, pattern: str) -> StandardConcept:
    return StandardConcept(key, key, pattern)


HAEM = "ha?em"
DRUG = (
    r"((double|single) blind |blinded |open label )?(study|trial|investigational) "
    r"(drugs?|medications?|treatments?|interventions?|products?)|imp|ip|drugs?"
)

# Of two patterns that match at one position the earlier wins, so more specific patterns come first.
CONCEPTS = (
    define_formless_concept(
        "ambulatory_ecg", r"(ambulatory|continuous|24 h(our)?) (ecg|ekg|electrocardiogra\w+)|holter|telemetry"
    ),
    define_formless_concept("ambulatory_blood_pressure", r"(ambulatory|home) (blood pressure|bp)|abpm"),
    define_formless_concept(
        "weight_history", r"weight (history|related|loss|management)|(impact|history) of weight"
    ),
    define_formless_concept("consent_withdrawal", r"withdrawal of (informed )?consent|consent withdrawal"),
    define_formless_concept("glucose_tolerance", r"(oral )?glucose tolerance|ogtt"),
    define_formless_concept(
        "glucose_monitoring", r"(blood )?glucose (monitoring|testing supplies|meter)|smbg|cgm"
    ),
    define_formless_concept(
        "echocardiogram", r"echocardiogra\w+|echo|lvef|muga|left ventricular (ejection fraction|function)"
    ),
    define_formless_concept(
        "tumour_assessment", r"tumou?r (assessments?|imaging|evaluations?|response)|recist"
    ),
    define_formless_concept(
        "performance_status", r"ecog( performance status| ps)?|karnofsky|performance status"
    ),
    define_formless_concept("immunogenicity", r"immunogenicity|anti ?drug antibod\w+|ada"),
    define_formless_concept("pharmacogenetics", r"pharmacogen\w+|genetics?|genotyping"),
    define_formless_concept("biomarkers", r"biomarkers?"),
    define_formless_concept("viral_serology", r"hiv|hbv|hcv|hepatitis [bc]|serology"),
    define_formless_concept("ct_scan", r"ct scans?|computed tomography|chest ct"),
    define_formless_concept("mri", r"mri|magnetic resonance( imaging)?"),
    StandardConcept(
        "consent",
        "Informed consent",
        r"(informed )?consent( form)?|icf",
        "DS",
        takes_any_name=True,
    ),
    StandardConcept("demographics", "Demographics", r"demograph(y|ics?)", "DM"),
    StandardConcept(
        "eligibility",
        "Eligibility",
        r"(inclusion ?(/|and|&) ?exclusion|in ?/ ?exclusion|i ?/ ?e(?= criteria)|eligibility)( criteria)?"
        r"|(in|ex)clusion criteria|entry criteria",
        "IE",
    ),
    StandardConcept("randomisation", "Randomisation", r"randomi[sz](ation|ed|e)(?! criteria)", "DS"),
    StandardConcept(
        "medical_history",
        "Medical history",
        r"medical( ?(/|and|&) ?(surgical|psychiatric|disease))? histor(y|ies)|historical illness(es)?"
        r"|pre ?existing conditions|concomitant (illness|disease)(e?s)?|current medical conditions",
        "MH",
    ),
    StandardConcept(
        "adverse_events",
        "Adverse events",
        r"(serious )?adverse (events?|experiences?)|s?aes?",
        "AE",
    ),
    StandardConcept(
        "medications",
        "Medications",
        r"((prior|previous) ?(/|and|&|or) ?)?(concomitant|concurrent) "
        r"(medications?|therap(y|ies)|treatments?|meds)"
        r"|(prior|previous) medications?|con ?meds?|medication history",
        "CM",
    ),
    StandardConcept("physical_exam", "Physical examination", r"physical exam(ination)?s?", "PE"),
    StandardConcept(
        "ecg",
        "ECG",
        r"((12|twelve) lead )?(e[ck]gs?|electrocardiogra(ms?|phy))",
        "EG",
    ),
    StandardConcept("chest_xray", "Chest X-ray", r"chest (x ?ray|radiograph)|cxr", "PR"),
    StandardConcept(
        "vital_signs",
        "Vital signs",
        r"vitals?( signs?)(?! status)|vitals",
        "VS",
        general=True,
    ),
    define_vital_sign("systolic_pressure", "Blood pressure", r"systolic (blood pressure|bp)"),
    define_vital_sign("diastolic_pressure", "Blood pressure", r"diastolic (blood pressure|bp)"),
    define_vital_sign("blood_pressure", "Blood pressure", r"blood pressure|bp"),
    define_vital_sign(
        "oxygen_saturation", "Oxygen saturation", r"pulse oximetry|(oxygen|o2) saturation|spo2"
    ),
    define_vital_sign("pulse", "Pulse", r"pulse( rate)?"),
    define_vital_sign("heart_rate", "Heart rate", r"heart rate"),
    define_vital_sign("respiratory_rate", "Respiratory rate", r"respirat(ory|ion) rate"),
    define_vital_sign("temperature", "Temperature", r"((oral|tympanic|axillary) )?(body )?temp(erature)?"),
    define_vital_sign("height", "Height", r"(body )?height"),
    define_vital_sign("bmi", "Body mass index", r"bmi|body mass index"),
    define_vital_sign("weight", "Weight", r"(body )?weight"),
    define_vital_sign("waist", "Waist circumference", r"waist circumference"),
    define_lab_test(
        "pregnancy_test",
        "Pregnancy test",
        r"((urine|serum) ?(/|or|and) ?)?(urine|serum) pregnancy|pregnancy test(ing|s)?|(beta |β ?|b )?hcg",
    ),
    define_lab_test("hba1c", "HbA1c", rf"hba1c|(glyc\w+ {HAEM}oglobin( a1c)?|{HAEM}oglobin a1c)"),
    define_lab_test(
        "haematology",
        "Haematology",
        rf"{HAEM}at(ology)?|{HAEM}ogram|([cf]bc|(complete|full) blood count)( with diff\w*)?",
    ),
    define_lab_test(
        "chemistry",
        "Chemistry",
        r"(bio)?chem(istry|istries)?|(comprehensive|complete) metabolic panel",
    ),
    define_lab_test(
        "urinalysis",
        "Urinalysis",
        r"urinalys[ie]s|urine (analysis|dipstick)",
    ),
    define_lab_test("coagulation", "Coagulation", r"coagulation"),
    define_lab_test("prothrombin_time", "Coagulation", r"prothrombin time|pt(?= ?(/|,|and) ?(inr|a?ptt))"),
    define_lab_test("inr", "Coagulation", r"inr"),
    define_lab_test("aptt", "Coagulation", r"a?ptt"),
    define_lab_test("liver_function", "Liver function", r"(liver|hepatic) (function|panel)|lfts?"),
    define_lab_test("electrolytes", "Electrolytes", r"electrolytes"),
    define_lab_test("lipids", "Lipids", r"lipids?(?! lowering)"),
    define_lab_test("glucose", "Glucose", r"glucose|fpg"),
    define_lab_test("insulin", "Insulin", r"(fasting|serum) (serum )?insulin"),
    define_lab_test("c_peptide", "C-peptide", r"c peptide"),
    define_lab_test(
        "thyroid_function",
        "Thyroid function",
        r"thyroid (function|panel)|tfts?",
    ),
    define_lab_test("tsh", "Thyroid function", r"tsh|thyroid stimulating hormone|thyrotropin"),
    define_lab_test("t3", "Thyroid function", r"(?<!free )t3"),
    define_lab_test("free_t4", "Thyroid function", r"ft4|free (t4|thyroxine)"),
    define_lab_test("fsh", "Hormones", r"fsh|follicle stimulating hormone"),
    define_lab_test("lh", "Hormones", r"lh|luteini[sz]ing hormone"),
    define_lab_test("estradiol", "Hormones", r"o?estradiol"),
    define_lab_test("calcitonin", "Hormones", r"calcitonin"),
    define_lab_test("amylase", "Amylase", r"(?<!pancreatic )amylase"),
    define_lab_test("lipase", "Lipase", r"lipase"),
    define_lab_test("crp", "C-reactive protein", r"(high sensitivity |hs ?)?(crp|c reactive protein)"),
    define_lab_test("ferritin", "Ferritin", r"ferritin"),
    define_lab_test("nt_probnp", "NT-proBNP", r"nt ?pro ?bnp"),
    define_lab_test(
        "albumin_creatinine_ratio",
        "Urine albumin/creatinine ratio",
        r"(urin(e|ary) )?albumin ?(/|to|:) ?creatinine( ratio)?|uacr",
    ),
    define_lab_test("creatinine", "Creatinine", r"creatinine(?! clearance)"),
    define_lab_test("egfr", "eGFR", r"egfr(?= ?\((ckd|mdrd))|estimated glomerular filtration rate"),
    define_lab_test(
        "drug_screen",
        "Drug screen",
        r"(urine )?drugs? (of abuse|screen(ing)?)",
    ),
    define_lab_test("alcohol_test", "Alcohol test", r"(breath )?(alcohol|ethanol) (breath )?(test|screen)"),
    StandardConcept(
        "laboratory",
        "Laboratory tests",
        r"lab(oratory|oratories|s)?",
        "LB",
        general=True,
    ),
    StandardConcept(
        "substance_use",
        "Substance use",
        r"substance use|(?<!bowel )(?<!dietary )(?<!eating )habits",
        "SU",
        general=True,
    ),
    StandardConcept("alcohol_use", "Alcohol", r"alcohol( use| history| consumption| intake)?", "SU"),
    StandardConcept("tobacco_use", "Tobacco", r"(tobacco|smoking)( use| history| status)?", "SU"),
    StandardConcept("caffeine_use", "Caffeine", r"caffeine( use| history| consumption| intake)?", "SU"),
    StandardConcept(
        "pharmacokinetics",
        "PK sample",
        r"pk|pharmacokinetics?|plasma concentrations?",
        "PC",
        takes_any_name=True,
    ),
    StandardConcept(
        "drug_accountability",
        "Drug accountability",
        rf"({DRUG}|medications?) (accountability|record|dispens\w+|return(ed|s)?)"
        rf"|(dispense|returns?( unused)?|collect) ({DRUG})",
        "DA",
    ),
    StandardConcept(
        "dosing",
        "Study treatment",
        rf"(?<!pre )(?<!post )dosing|administration|administer|({DRUG}) (infusion|injection)|^vaccination$"
        r"|^study (drug|treatment|medication|intervention)$",
        "EC",
        takes_any_name=True,
    ),
    StandardConcept("survival", "Survival status", r"(survival|vital) status|survival", "SS"),
    StandardConcept(
        "disposition",
        "Disposition",
        r"(end of (study|trial|treatment|phase) )?disposition|(study|trial) completion",
        "DS",
    ),
)
