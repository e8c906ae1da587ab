"""Recognizes clauses that change the protocol's text and nothing in the design."""

import re
from contextlib import suppress

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.clauses import Clause
from ai_assistant.amendments.parser.lexicon import AUXILIARY, CHANGE_PARTICIPLE, DOCUMENT_PART, HEDGE
from ai_assistant.amendments.parser.mentions import DesignMention, find_mentions
from ai_assistant.amendments.parser.state import AmendmentParseState, ClauseParseError, search_text
from metricis.design.artifacts.schedule import Arm

# A change to one of these is no change to the design, even if it mentions a visit or a form.
TOPICS = {
    "statistics": r"(?:sensitivity|interim|primary|secondary|final|subgroup|statistical|efficacy|safety"
    r"|futility"
    r"|supportive|supplementary|exploratory|responder|per.protocol|completer|covariate|pooled) analys[ie]s"
    r"|statistic\w*(?: \w+)?|significance(?: level)?|alpha(?: \w+)?|imputation(?: \w+)?|multiplicity(?: \w+)?"
    r"|estimands?|covariates?|analysis (?:set|population|plan|model|method)s?|(?:power|sample size) "
    r"(?:calculation|justification|statement|assumption)s?|missing (?:\w+ )?(?:data|values|scores)|mmrm"
    r"|ancova"
    r"|(?:per.protocol|intent(?:ion)?.to.treat|itt|safety) (?:population|set)|confidence intervals?"
    r"|p.values?|scoring (?:algorithm|rule|method)s?|locf",
    "administration": r"(?:fax|(?:tele)?phone|eudract|ind|nct|version|amendment|protocol|registration"
    r"|registry) (?:numbers?"
    r"|identifiers?)|(?:e-?mail |mailing |postal )?address(?:es)?|contact (?:details|information|list|person)"
    r"|signator(?:y|ies)|(?:signature|signatory|title|cover|approval) page|medical monitor"
    r"|sponsor(?:'s)? name"
    r"|personnel|vendor|cro|contract research organi[sz]ation|courier|affiliations?|logo|insurance|funding"
    r"|(?:publication|retention|privacy|confidentiality|protection|sharing|disclosure) (?:policy|period"
    r"|statement"
    r"|language|section)|(?:document|amendment|version|revision) history|charter|membership|copyright",
    "editorial": r"typos?|(?:typographic(?:al)?|grammatical|clerical|spelling|formatting|editorial"
    r"|administrative"
    r"|punctuation|minor)(?: \w+)? (?:error|mistake|change|correction|edit|update|revision|clarification)s?"
    r"|(?:mis)?spelling|grammar|punctuation|formatting|abbreviations?|acronyms?|glossary|table of contents"
    r"|(?:cross-|literature )references?|references(?! range)|reference list|citations?|bibliography"
    r"|hyperlinks?"
    r"|links|headers?|footers?|headings?|(?:re)?numbering|terminology|explanation|rationale|justification"
    r"|background(?: section| information)?|introduction",
}
# A change to one of these is no change to the design unless it says more about the design.
TEXT_NOUNS = (
    r"\b(?:text|wording|language|sentences?|paragraphs?|statements?|sections?|descriptions?|definitions?"
    r"|names?"
    r"|information|details|instructions?|guidance|synopsis|appendix|figure|diagram|schema|summary|title"
    r"|terms?"
    r"|reporting|responsibilit\w+|storage|shipping|packaging|labell?ing|sponsor|committee|dsmb|brochure"
    r"|analys[ie]s|references?|links?|methods?|policy|archiv\w+|discussion|errors?|inconsistenc\w+"
    r"|timelines?|handling|schematic|(?:participating|investigational|study) sites|investigators?)\b"
)
DESIGN_WORDS = (
    r"\b(?:visits?|schedule\w*|assessments?|samples?|sampling|specimens?|tests?|testing|scans?"
    r"|questionnaires?"
    r"|diar(?:y|ies)|panel|(?:in)?eligib\w+|enrol\w*|washout|prohibited|collect\w*|perform\w*|measur\w+"
    r"|draws?"
    r"|arms?|groups?|consent|cohorts?|endpoints?|weekly|monthly|daily|e?crfs?|fields?"
    r"|monitoring(?! (?:committee|board|plan))"
    r"|blood|urine|genetic|biomarkers?|pk|pharmacokinetic|undergo|must)\b"
)
PROCESS_WORDS = r"\b(?:requirements?|periods?|duration|frequency|procedures?|treatment|laboratory|phase)\b"
EDITORIAL_CHANGE = r"\b(?:re-?(?:numbered|lettered|formatted|drawn)|spel(?:led|t) out|defined at first)\b"
DOSE = r"\b(?:dos(?:e|es|age|ing)|titrat\w+|regimen)\b|\d ?mg\b"
RISK = (
    r"\b(?:risks?|toxicit\w+|warnings?|precautions|contraindicat\w+|side effects?"
    r"|adverse (?:drug )?reactions?"
    r"|safety (?:information|data|findings?|signals?|profile))\b"
)
HEAD_END = (
    r" (?:of|for|in|on|to|that|which|with|at|from|about|regarding|throughout|by|using|\w+(?:ing|ed) (?=\w))\b"
)
LOG_DOMAINS = ("AE", "CM", "DS", "DA", "EC", "EX", "DV")


def classify_non_design_clause(state: AmendmentParseState, clause: Clause, sentence: str) -> str:
    """Returns the topic of a clause that changes no design, or "". "dose or risk" calls for re-consent.

    `sentence` is the clause with its section prefix and rationale, which may themselves state a change.
    """
    mentions = find_mentions(sentence, state.design)
    schedule = [m for m in mentions if m.kind in ("time", "window", "window_noun", "criterion", "every")]
    schedule += [m for m in mentions if m.kind == "event" and search_text("visit|follow", m.text)]
    forms = [m for m in mentions if m.kind == "name" and _is_procedure(state, m)]
    changes = [m for m in mentions if m.kind in ("ceased", "new") or (m.kind == "verb" and m.action != "do")]
    changes = [m for m in changes if m.kind != "new" and not sentence[: m.start].endswith("to ")] + [
        m for m in changes if m.action in ("add", "remove", "move") and sentence[: m.start].endswith("to ")
    ]
    if search_text(rf"{HEDGE}|^(?:if|when|once)\b|\bunless\b", clause.text) or clause.find(
        "window", "reconsent"
    ):
        return ""
    theme = _find_theme(clause)
    head = re.split(f"(?i){HEAD_END}", theme)[0]
    # "The definition of the safety population" is about the population.
    subject = re.split(
        f"(?i){HEAD_END}", re.sub(rf"(?i)^(?:the |an? )?{TEXT_NOUNS} (?:of|for|on) ", "", theme)
    )[0]
    is_coordinated = any(search_text(r"\band (?:the|an?) $", sentence[: m.start]) for m in schedule + forms)
    states_more = len(changes) > 1 or is_coordinated or search_text(r":|\bthat\b", clause.text)
    for topic, pattern in TOPICS.items():
        if search_text(rf"\b(?:{pattern})(?: sections?| list)?(?:$|,| and | \()", f"{subject}, {head}"):
            is_correction = search_text(r"typo|error|mistake|minor|edit|administrative", head)
            if is_correction and search_text("consent|assent|icf", clause.text):
                return ""
            if (schedule or forms) and (states_more or (is_correction and schedule)):
                return ""
            return "dose or risk" if search_text(RISK, clause.text) else topic
    destination = rf"\b(?:as an?|(?:to|in|from) the) (?:{TOPICS['statistics']})(?: model| plan)?$"
    if search_text(rf"{destination}|\bas an? covariate", clause.text) and not states_more:
        return "statistics"
    if schedule or clause.find("ceased"):
        return ""
    if search_text(f"{DOSE}|{RISK}", clause.text) and not forms and clause.action:
        # A dose that an arm's name states is part of the design.
        has_dosed_arms = any(search_text(DOSE, arm.name) for arm in state.design.all(Arm))
        is_design = search_text(DOSE, clause.text) and has_dosed_arms
        return "" if is_design or search_text(DESIGN_WORDS, clause.text) else "dose or risk"
    if search_text(EDITORIAL_CHANGE, clause.text) and not changes:
        return "editorial"
    if forms and (
        states_more
        or clause.action not in ("change", "fix", *["widen", "narrow"] * ("description" in head.lower()))
        or search_text(r"\d| to ", re.sub(f"(?i){DOCUMENT_PART}", "", clause.text))
    ):
        return ""
    if search_text(DESIGN_WORDS, sentence):
        return ""
    if not forms and search_text(rf"\b(?:{TOPICS['administration']})$", theme):
        return "administration"
    if not forms and not search_text(PROCESS_WORDS, theme):
        for topic, pattern in TOPICS.items():
            if search_text(
                rf"\b(?:{pattern})\b", sentence.partition(":")[0] if ":" in sentence else clause.text
            ):
                return topic
        head = theme
    is_text = search_text(TEXT_NOUNS, head) or (not forms and clause.action == "fix")
    is_bare_reference = not re.sub(rf"(?i){DOCUMENT_PART}|\W|\bthe\b", "", theme)
    return "editorial" if is_text and not is_bare_reference else ""


def _find_theme(clause: Clause) -> str:
    """Returns the words for what is changed: the object of a leading verb, and otherwise the subject."""
    if clause.source[0].kind == "verb" and len(clause.source) > 1:
        return clause.sentence[clause.source[1].start : clause.source[-1].end]
    end = clause.verb.start if clause.verb and clause.verb.action != "do" else clause.source[-1].end
    subject = clause.sentence[clause.source[0].start : end].strip()
    return re.split(rf"(?i) (?:{AUXILIARY}\b|now\b|{CHANGE_PARTICIPLE})", subject)[0]


def _is_procedure(state: AmendmentParseState, name: DesignMention) -> bool:
    """Whether any one to three words of `name` are a form that is not a log."""
    words = name.text.split()
    for text in {" ".join(words[start : start + size]) for start in range(len(words)) for size in (1, 2, 3)}:
        with suppress(ClauseParseError):
            form, is_whole = reference_resolution.resolve_form(state, text)
            if form and form.cdash_domain not in LOG_DOMAINS and (is_whole or text == name.text):
                return True
    return False
