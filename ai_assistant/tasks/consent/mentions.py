"""Finds where a consent document mentions a procedure, in clinical or lay terms."""

import re
from functools import cached_property

from ai_assistant.tasks.common.document_text import DocumentText
from metricis.design.artifacts.forms import FormDef
from metricis.design.catalogue.lookup import WORD, ModuleCatalogue, build_phrase_pattern
from metricis.design.library import concepts
from metricis.design.library.definitions import CONCEPTS
from metricis.design.proposals import SourceCitation
from metricis.text.negation import is_negated

_TAKING = r"(?:samples?|tests?|draws?|drawn|taken|collected)"
BLOOD = (
    rf"blood (?:\w+ ){{0,3}}{_TAKING}|(?:tak\w+|draw\w*|collect\w*|samples? of"
    rf"|tests? of) (?:\w+ ){{0,5}}blood(?! pressure)"
)
URINE = r"urine"
VITALS = r"vital signs"
COGNITIVE_TESTS = (
    r"(?:memory|thinking|cognitive|attention|concentration)[\w ,-]{0,40}(?:tests?|tasks|games|puzzles"
    r"|assessments?)|(?:tests?|tasks|games|puzzles)[\w ,-]{0,40}(?:memory|thinking|attention|concentration)"
)
QUESTIONS = r"questionnaires?|surveys?|interview\w*"
# Lay terms by concept. Procedures that must be disclosed by name are not covered by "blood tests".
LAY_TERMS = {
    "ambulatory_ecg": r"holter|(?:wear|portable)[\w ,-]{0,40}(?:heart|ecg)",
    "ambulatory_blood_pressure": r"(?:wear|portable|home)[\w ,-]{0,40}blood pressure",
    "ecg": (
        r"ecgs?|ekgs?|electrocardiogra\w+|heart(?:['’]s)? (?:trac\w+|rhythm|electrical)"
        r"|electrical activity of (?:your|the) heart"
    ),
    "echocardiogram": r"echocardiogra\w+|muga|ultrasound of (?:your|the) heart|heart (?:ultrasound|scan)",
    "tumour_assessment": r"(?:ct|mri|pet|tumou?r) scans?|imaging",
    "ct_scan": r"ct|cat scans?|computed tomography",
    "mri": r"mri|magnetic resonance",
    "chest_xray": r"x-? ?rays?",
    "pharmacogenetics": r"genetics?|genes?|dna|genotyp\w+|pharmacogen\w+",
    "biomarkers": r"biomarkers?|markers?",
    "immunogenicity": r"antibod\w+",
    "viral_serology": r"hiv|hepatitis",
    "pregnancy_test": r"pregnancy tests?|test\w* (?:\w+ ){0,5}pregnan\w+",
    "drug_screen": r"drug (?:screen|test)\w*|drugs of abuse|(?:illegal|recreational|street) drugs",
    "alcohol_test": r"alcohol[\w ]{0,20}test\w*|test\w*[\w ]{0,30}alcohol|breath test",
    "pharmacokinetics": (
        r"pharmacokinetics?|pk|(?:amount|levels?|how much) (?:\w+ ){1,6}in (?:your|the|their) (?:blood"
        r"|body)"
    ),
    "urinalysis": URINE,
    "albumin_creatinine_ratio": URINE,
    "physical_exam": r"physical (?:exam\w*|check\w*)|examine (?:you|your child)|check-?up",
    "medical_history": (
        r"(?:medical|health) history|past (?:health|illness\w*)|(?:ask|questions)[\w ,]{0,40}health"
    ),
    "medications": (
        r"(?:other|any|what|which|all|current|your) (?:\w+ )?(?:medicines|medications)"
        r"|medicines (?:that )?(?:you|they|your child)"
    ),
    "adverse_events": r"side[- ]effects?|adverse|how (?:you|they) (?:are|have been) feeling",
    "demographics": r"demographi\w+|date of birth|ethnic\w+|race|(?:your|their|child['’]s) age",
    "randomisation": r"random\w*|by chance|(?:flip|toss)\w* (?:of )?a coin",
    "dosing": (
        r"study (?:drug|medicine|medication|treatment)|tablets|capsules?|injections?|infusions?"
        r"|patch(?:es)?"
    ),
    "vital_signs": rf"{VITALS}|blood pressure",
    "height": r"height|how tall",
    "weight": r"weigh\w*",
    "bmi": r"weigh\w*|bmi",
    "waist": r"waist",
    "temperature": rf"{VITALS}|temperature",
    "respiratory_rate": rf"{VITALS}|breathing|respiratory rate",
    "oxygen_saturation": r"oxygen",
    "performance_status": r"performance status|(?:daily|everyday) activities",
    "survival": r"survival|(?:contact|call|phone)[\w ,]{0,60}(?:health|how you are)",
    "tobacco_use": r"smok\w+|tobacco",
    "alcohol_use": r"alcohol",
    "caffeine_use": r"caffeine|coffee",
    "substance_use": r"smok\w+|tobacco|alcohol|habits",
}
LAY_TERMS |= dict.fromkeys(
    ("blood_pressure", "systolic_pressure", "diastolic_pressure"), LAY_TERMS["vital_signs"]
)
LAY_TERMS |= dict.fromkeys(("pulse", "heart_rate"), rf"{VITALS}|pulse|heart rate")
LAY_TERMS |= {"drug_accountability": LAY_TERMS["dosing"]}
LAY_TERMS = {concept.key: BLOOD for concept in CONCEPTS if concept.domain == "LB"} | LAY_TERMS
# Form name patterns that have no concept in the form library, and the consent wording for each.
TERMS_BY_NAME = {
    r"biops": r"biops\w+",
    r"lumbar|\bcsf\b|cerebrospinal": r"lumbar punctures?|spinal (?:tap|fluid)|cerebrospinal",
    r"\bpet\b": r"pet|positron",
    r"\bde?xa\b": r"de?xa|bone density|body composition",
    r"\beeg\b|electroenceph": r"eeg|electroenceph\w+|brain ?waves?",
    r"(?:endo|colono|sigmoido)scop": r"(?:endo|colono|sigmoido)scop\w+",
    r"stool|fa?ec(?:es|al)": r"stool|fa?ec(?:es|al)",
    r"c-?ssrs|suicid|self-harm": r"suicid\w+|(?:harm|hurt)\w* (?:yourself|themselves)|self-harm",
    r"\bdiar(?:y|ies)": r"diar(?:y|ies)",
    r"\bhiv\b": r"hiv",
    r"hepatitis|\bh[bc]v\b": r"hepatitis",
    r"concentrations?\b|drug levels?": LAY_TERMS["pharmacokinetics"],
    r"antibod": LAY_TERMS["immunogenicity"],
}
# Used only when no more specific pattern matches the form name.
TERMS_BY_KIND = {
    r"cognit|neuropsych": COGNITIVE_TESTS,
    r"history|^prior ": LAY_TERMS["medical_history"],
    r"dispens|study treatment|\d ?mg\b": LAY_TERMS["dosing"],
    r"questionnaire|survey|inventory|\bscale\b|\be?pros?\b": QUESTIONS,
    r"quality of life|qol|qlq|eq-?5d|sf-?36|global impression": QUESTIONS,
}
STOP_WORD = re.compile(
    r"(?:and|or|of|for|the|in|to|with|a|tests?|testing|assessments?|samples?|sampling|collection"
    r"|review|evaluation"
    r"|local|central|study|optional|\d+)"
)


class MentionFinder:
    def __init__(self, consent: DocumentText, catalogue: ModuleCatalogue) -> None:
        self.consent, self.catalogue = consent, catalogue
        self._found: dict[str, SourceCitation | None] = {}

    def find_mentions(self, form: FormDef) -> list[SourceCitation]:
        """Returns a source for each procedure in the form's name, or [] if any is not mentioned."""
        name = re.sub(r"\([^()]*\)?", " ", form.name)
        if (
            source := self._find_affirming_sentence(build_phrase_pattern(name) + "s?")
            if len(name.strip()) > 2
            else None
        ):
            return [source]
        keys = concepts(form.name) - {"consent", "eligibility"}
        required_patterns = [LAY_TERMS.get(key, self._patterns[key]) for key in sorted(keys)]
        required_patterns += [
            words for pattern, words in TERMS_BY_NAME.items() if re.search(pattern, form.name, re.I)
        ]
        if not required_patterns and self.catalogue.find_module_codes(form.name):
            required_patterns = [COGNITIVE_TESTS]
        required_patterns = (
            required_patterns
            or [words for pattern, words in TERMS_BY_KIND.items() if re.search(pattern, form.name, re.I)][:1]
        )
        found = [self._find_affirming_sentence(words) for words in required_patterns] or [
            self._find_sentence_with_stems(name)
        ]
        return [source for source in found if source] if all(found) else []

    @cached_property
    def _patterns(self) -> dict[str, str]:
        return {concept.key: concept.pattern for concept in CONCEPTS}

    def _find_affirming_sentence(self, words: str) -> SourceCitation | None:
        """The first sentence with these words that does not deny them, as "no MRI is needed" does."""
        if words not in self._found:
            pattern = re.compile(rf"(?i)\b(?:{words})\b")
            affirming = (
                sentence
                for sentence in self.consent.sentences
                for match in pattern.finditer(sentence.quote)
                if not is_negated(sentence.quote, *match.span())
            )
            self._found[words] = next(affirming, None)
        return self._found[words]

    def _find_sentence_with_stems(self, name: str) -> SourceCitation | None:
        """Returns a sentence that contains every significant word of `name`, in any order."""
        stems = [
            re.escape(word[:6]) for word in WORD.findall(name.casefold()) if not STOP_WORD.fullmatch(word)
        ]
        if len(stems) < 2:
            return self._find_affirming_sentence(rf"{stems[0]}\w*") if stems and len(stems[0]) > 3 else None
        sentences = self.consent.sentences
        return next(
            (s for s in sentences if all(re.search(rf"(?i)\b{stem}", s.quote) for stem in stems)), None
        )
