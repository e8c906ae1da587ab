"""Regular expression fragments that the lexicons and the question frames share."""

from metricis.text.numbers import SMALL_NUMBERS

EVENTS = (
    r"(?:adverse[ -](?:event|reaction|effect|experience)s?(?: \(aes?\))?|side[ -]?effects?|ae(?:'?s)?|"
    r"events?)"
)
DRUGS = r"(?:(?:concomitant |con[ -]?)?(?:medications?|medicines?|meds?)|concomitant (?:drugs?|therapy)|cms?)"
HISTORY = (
    r"(?:(?:past |prior |previous |known |documented |recorded )?(?:med(?:ical)? |surgical )?(?:history|"
    r"hx)|p?mhx?)"
)
STUDY = r"(?:(?:the |this |our )?(?:whole |entire |full |pilot )?(?:study|trial))"
PEOPLE = (
    r"participants?|patients?|subjects?|people|individuals?|those|everyone|everybody|anyone|anybody|pts?|"
    r"subjs?|ppts?|ppl|persons?|folks|volunteers?|usubjids?"
)
DATASET = r"(?: (?:data ?set|data|domain|log|table|listing|form|page|records?|list))?"
STUDY_DRUG = r"(?:(?:the )?(?:study |investigational |trial )(?:drug|treatment|medication|med|product))"
TO_DRUG = rf"(?: to (?:{STUDY_DRUG}|(?:the )?(?:drug|treatment)|ip|imp))?"
RELATED = rf"(?:(?:(?:study[ -])?drug|treatment)[ -])?related{TO_DRUG}"
HOSPITALISATION = r"(?:an? )?(?:hospitali[sz]ation|hospital (?:admission|stay)|admission(?: to hospital)?)"
CAUSED = (
    r"(?:requir(?:ed|ing|es?)|(?:led|leads?|leading) to|result(?:ed|ing|s)? in|caus(?:ed|ing)|need(?:ed|ing)|"
    r"involv(?:ed|ing)|end(?:ed|ing) in)(?: or prolong(?:ed|ing))?"
)
FLAGGED = r"(?:flagged|marked|ticked|recorded|reported|coded|checked)(?: as)?"
ASSESSED = "judged|considered|assessed|rated|graded|deemed|classified|classed|thought|felt|flagged|marked"
ANY_REASON = r"(?:for )?whatever (?:the )?(?:reason|cause|severity)"
MEETING = "(?:meet(?:s|ing)?|met)"
IS_YES = r"(?: ?= ?['\"]?y(?:es)?['\"]?)"
FLAG = rf"(?:flag|criterion|box)(?: set| ticked| checked)?(?: to y(?:es)?|{IS_YES})?"
FAILURES = r"(?:screen(?:ing)?[ -]?fail(?:ures?|ed|s)?|sfs?)"
FIRST_DOSE = (
    r"(?:(?:the |their )?(?:first dose|start of treatment)|(?:starting )?treatment|dosing|randomi[sz]ation)"
)
STARTING = r"(?:(?:start(?:ed|ing)|beg[au]n|beginning|occurr(?:ed|ing)|with onset) )?"
LEAVING = (
    r"(?:(?:early |study )?(?:discontinuation|withdrawal|termination|drop[ -]?out)|discontinuing|leaving|"
    r"withdrawing|dropping out)"
)
SEVERITY = r"(?:mild|moderate|severe)"
CAUSALITY = r"(?:possibl[ey]|probabl[ey]|definite(?:ly)?|remote(?:ly)?|unlikely)"
OR = r"(?:,? or |, | ?/ ?| and/or )"
NUMBER = rf"(?:[1-9]\d{{0,2}}|{'|'.join(word for word in SMALL_NUMBERS if word != 'zero')})"
COUNTED = (
    rf"(?= (?:(?:{SEVERITY}|serious|related|recorded|treatment[ -]emergent) )*(?:{EVENTS}|saes?|teaes?)\b)"
)
SEVERITIES = ["MILD", "MODERATE", "SEVERE"]
RELATED_LEVELS = ["possible", "probable", "definite"]
