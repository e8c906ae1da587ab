"""The words of a description of participants, apart from those that come from the study's data."""

import re
from typing import Any

from ai_assistant.plans.parser.event_lexicon import QUALIFIERS
from ai_assistant.plans.parser.patterns import (
    ANY_REASON,
    ASSESSED,
    CAUSED,
    DATASET,
    DRUGS,
    EVENTS,
    FAILURES,
    HISTORY,
    HOSPITALISATION,
    IS_YES,
    LEAVING,
    PEOPLE,
    STUDY,
    STUDY_DRUG,
)


def _build_status_rule(name: str) -> dict[str, Any]:
    return {"kind": "status", "values": [name]}


def _build_event_rule(**limits: Any) -> dict[str, Any]:
    return {"kind": "adverse_event", **limits}


OWN_WITHDRAWAL = (
    "withdr.*(subject|consent|participant|patient)|(subject|consent|participant|patient).*(withdr|decision)"
)
REASONS: list[tuple[str, bool, str]] = [
    ("lost to follow", True, r"(?:lost|loss|lose)[ -]to[ -](?:follow[ -]?up|f/?u)|ltfu"),
    (
        "withdr.*(subject|consent|participant|patient)|"
        "(subject|consent|participant|patient).*(withdr|decision)",
        True,
        r"withdr(?:ew|awn?|awing|awal of)(?: their)?(?: informed)? consent|consent withdraw(?:n|als?)|"
        r"withdrawals? by (?:the )?(?:subject|patient|participant)|"
        r"(?:chose|decided) to (?:withdraw|leave|stop|quit|drop out)(?: (?:from |of )?the (?:study|"
        r"trial))?|"
        r"(?:withdrew|left|dropped out) (?:voluntarily|by choice|of their own (?:accord|choice))|"
        r"voluntarily withdrew|withdrew themselves",
    ),
    (
        "withdr.*(subject|consent|participant|patient)|"
        "(subject|consent|participant|patient).*(withdr|decision)",
        False,
        r"(?:own|(?:subject|patient|participant)(?:'s)?) (?:decision|request|choice)|"
        r"(?:subject|patient) withdrawal",
    ),
    (
        "efficacy",
        False,
        r"(?:lack of|insufficient|no|poor) (?:efficacy|effect|benefit)|inefficacy|loe|"
        r"(?:drug|treatment|it) (?:was not working|did not work)",
    ),
    (
        "physician|investigator",
        False,
        r"(?:physician|investigator|doctor|pi)(?:'?s)?(?: decision| discretion)?",
    ),
    (
        "physician|investigator",
        True,
        r"(?:the )?(?:physician|investigator|doctor|pi) (?:decided? to (?:withdraw|discontinue)|"
        r"withdr[ae]w)(?: them)?$",
    ),
    ("violation|deviation", False, r"protocol (?:violation|deviation)s?"),
    (
        "sponsor",
        True,
        r"(?:study )?terminat(?:ed|ion) by (?:the )?sponsor|"
        rf"sponsor (?:terminated|stopped|ended|terminating) {STUDY}",
    ),
    ("sponsor", False, r"sponsor(?:'?s)?(?: decision| (?:study )?termination)?"),
]
"""A pattern for the recorded reasons, whether the words alone say that someone left, and the words."""

GRAMMAR: list[tuple[str, Any, str]] = [
    (
        "participle",
        _build_event_rule(seriousness=["hospitalisation"]),
        rf"(?:required?|need(?:ed)?) {HOSPITALISATION}(?= (?:for|due|because))",
    ),
    (
        "verb",
        None,
        r"(?:marked|flagged|recorded|shown) as(?= (?:completed|discontinued|withdrawn|screen|lost|dead|"
        r"deceased))",
    ),
    ("except", None, r"(?:but |and )?(?:exclud(?:ing|e)|excl|except(?: for)?|leav(?:ing|e) out)|but not"),
    ("except", None, r"other than|apart from|minus|(?:do )?not (?:includ|count)(?:ing|e)?|ignor(?:ing|e)"),
    ("not", "", r"without|no|free (?:of|from)|lack(?:ing)?|w/o|zero"),
    ("not", None, r"not|never|neither|non|outside(?: of)?|fail(?:ed)? to"),
    ("nor", None, r"nor"),
    ("join", "or", r"or|and/or"),
    ("join", "and", r"and|(?:but|yet|and)(?: still| nevertheless| nonetheless)?|plus|as well as|&|\+"),
    ("join", ",", r","),
    ("noun", None, PEOPLE),
    (
        "noun",
        "screened",
        r"screen(?:ed)?(?: and|,? but(?= never| were| was| did))?(?![ -]?fail)|"
        r"(?:in )?(?:the )?screened (?:population|set)",
    ),
    ("from", "medication", r"use(?=$|,| and | or )"),
    ("cue", "", r"with|w/|ha(?:s|ve|d|ving)|suffer(?:s|ed|ing)?(?: from)?|g[eo]t|lists?|shows?"),
    ("cue", "medication", r"on|tak(?:e|es|en|ing)|took|receiv(?:e|es|ed|ing)|us(?:e|es|ed|ing)(?: of)?"),
    ("cue", "medication", r"treated with|prescribed|given"),
    ("cue", "condition", rf"{HISTORY} (?:of|includes?)|h/o|diagnosed with|diagnosis of|pre-?existing"),
    (
        "cue",
        "",
        r"under(?:went|gone)|caught|came down with|ended up with|"
        r"still ha(?:s|ve)(?= an? (?:ongoing|unresolved))",
    ),
    ("cue", "condition", rf"(?:came into|entered|joined) {STUDY} with|(?:prior|previous|past)(?! to\b)"),
    ("from", "condition", rf"as (?:an? )?{HISTORY} (?:terms?|conditions?|items?)"),
    (
        "cue",
        "adverse_event",
        r"experienc(?:e|ed|es|ing)|develop(?:ed|ing)?|"
        r"report(?:ed|ing)?(?!$|,| (?:as|in|on|under|during)\b)|complain(?:ed|ing)? of",
    ),
    (
        "from",
        "condition",
        rf"(?:in|as|on|under|per|from) (?:the |their |a )?(?:{HISTORY}|conditions?){DATASET}",
    ),
    (
        "from",
        "condition",
        rf"as (?:a )?pre-?existing(?: condition)?|(?:before|prior to)(?: entering| joining)? {STUDY}",
    ),
    (
        "from",
        "medication",
        rf"(?:as|in|on|among|under|per|from) (?:an? |the |their )?{DRUGS}{DATASET}(?! of)|users?|"
        r"concomitantly",
    ),
    ("from", "adverse_event", rf"(?:as|in|among|under|per) (?:an? |the |their )?{EVENTS}{DATASET}"),
    (
        "period",
        "study",
        rf"(?:during|throughout|over the course of|while (?:on|in)|in the course of) {STUDY}",
    ),
    ("period", "entry", r"at (?:baseline|screening|study entry|entry|enrol?lment|consent)"),
    ("period", "membership", rf"in {STUDY}"),
    ("any", _build_event_rule(), EVENTS),
    ("any", _build_event_rule(serious=True), r"saes?"),
    ("any", _build_event_rule(onset="treatment_emergent"), r"teaes?"),
    ("any", {"kind": "medication"}, DRUGS),
    ("any", {"kind": "condition"}, rf"{HISTORY}(?: (?:conditions?|terms?|items?))?"),
    (
        "participle",
        _build_event_rule(seriousness=["hospitalisation"]),
        r"hospitali[sz]ed|(?:admitted to|ended up in) (?:the |a )?hospital",
    ),
    ("any", _build_event_rule(seriousness=["hospitalisation"]), r"hospitali[sz]ations?"),
    *(("qualifier", value, pattern) for value, pattern in QUALIFIERS),
    ("level", "body_system", r"socs?|system organ class(?: \(soc\))?|body system|organ class|aesoc|aebodsys"),
    (
        "level",
        "coded_term",
        r"(?:meddra )?(?:preferred|coded|standardi[sz]ed) (?:term|name)|(?-i:PT)|(?:ae|mh|cm)decod",
    ),
    ("level", "drug_class", r"(?:drug |atc )?class"),
    ("trait", {"kind": "sex", "values": ["F"]}, r"wom[ae]n|females?|ladies|(?:sex|gender) ?= ?f"),
    ("trait", {"kind": "sex", "values": ["M"]}, r"m[ae]n|males?|(?:sex|gender) ?= ?m"),
    (
        "trait",
        {"kind": "started"},
        rf"randomi[sz]ed?(?: in(?:to)? {STUDY})?|dosed|treated|"
        rf"start(?:ed)? (?:{STUDY}|treatment|{STUDY_DRUG})",
    ),
    (
        "trait",
        {"kind": "started"},
        rf"(?:receiv(?:ed?|ing)|took|got) (?:any |at least one dose of )?{STUDY_DRUG}|"
        r"(?:in )?(?:the )?(?:safety|itt|randomi[sz]ed|treated) (?:population|set)",
    ),
    (
        "trait",
        {"kind": "enrolled"},
        rf"enroll?(?:ed)?(?: in(?:to)? {STUDY})?|enrol?l?ment|recruit(?:ed)?|pass(?:ed)? screening",
    ),
    (
        "trait",
        _build_status_rule("completed"),
        rf"(?:(?:successfully )?complet(?:ed?|ing)|finish(?:ed|ing)?)(?: {STUDY})?|completers?|"
        rf"(?:made it to|reached|stayed (?:to|until)) the end(?: of {STUDY})?",
    ),
    (
        "trait",
        _build_status_rule("withdrawn"),
        r"(?:prematurely |early )?(?:withdr[ae]wn?|discontinued?|d/?c'?e?d|drop(?:ped)?[ -]out|pulled out|"
        r"quit)"
        rf"(?: early| prematurely)?(?: (?:from |of )?{STUDY})?(?: early| prematurely)?",
    ),
    (
        "trait",
        _build_status_rule("withdrawn"),
        rf"(?:left|leave|exited|stopped|came off|taken off|removed from) {STUDY}(?: early| prematurely)?|"
        r"(?:left|leave|stopped|terminated?) early|left(?= (?:because|due|for|owing))|drop[ -]?outs|"
        r"(?:early |premature )?(?:withdrawals|discontinuations)|early (?:terminations?|terminators)",
    ),
    (
        "trait",
        _build_status_rule("screen_failed"),
        rf"{FAILURES}|fail(?:ed)? (?:at |the )?screen(?:ing)?|screened out",
    ),
    (
        "trait",
        _build_status_rule("on_study"),
        rf"(?:still |currently )?on[ -]study|(?:still|currently) (?:(?:on|in) {STUDY}|enrolled|active|"
        r"participating)|active",
    ),
    ("trait", {"kind": "enrolled"}, r"(?:ma[dk]e it|g[eo]t) (?:past|through) screening"),
    ("trait", {"kind": "died"}, rf"(?:death flag|dthfl)(?: set)?{IS_YES}?"),
    (
        "trait",
        _build_status_rule("completed"),
        r"(?:saw|see) (?:it|the study) through|complet(?:ed?|ing) per protocol",
    ),
    ("trait", _build_status_rule("screening"), r"(?:still |currently )?in screening"),
    ("trait", {"kind": "died"}, r"died?|deaths?|dead|deceased|passed away|fatalities"),
    (
        "trait",
        {"kind": "consent"},
        r"consented|(?:signed|sign|gave|given?|provided?) (?:the |an? |"
        r"their )?(?:(?:informed )?consent(?: form)?|icf)|"
        r"(?:informed )?consent(?: date)?",
    ),
    *(("reason", (expression, stands_alone), pattern) for expression, stands_alone, pattern in REASONS),
    (
        "reason_label",
        None,
        rf"(?:as )?(?:the |their |a )?(?:primary |main )?(?:(?:{LEAVING}|disposition) reason|"
        rf"reason(?: (?:for|of) {LEAVING}(?: {STUDY})?)?|(?:final )?disposition(?: status| event)?|dsdecod)",
    ),
    ("caused_leaving", None, rf"{CAUSED} (?:their )?{LEAVING}(?: from {STUDY})?"),
    ("other_reason", None, r"(?:for|due to) (?:an? |any )?reasons? other than"),
    ("because", None, r"due to|d/t|because(?: of)?|owing to|as a result of|on account of|for|citing|by"),
    ("preposition", None, r"of|from|in|as|under|within|=|(?:coded|mapped) (?:as|to|under|in)|like"),
    (
        "verb",
        None,
        r"who|that|which|whose|where|are|is|were|was|do|does|did|been|being|be|went on to|managed to|"
        r"(?:identify|identifies|identified|listed|classified|classed) as",
    ),
    (
        "assessed",
        None,
        rf"(?:{ASSESSED})"
        r"(?: by the investigator)?(?: as| to be)?",
    ),
    ("assessed", None, rf"(?:the )?(?:investigator|site|pi) (?:{ASSESSED})(?: as| to be)?"),
    ("assessed", None, r"(?:recorded|reported|listed|coded) as(?! an? )"),
    ("verb", None, r"c[ao]me(?= from)|ended up"),
    ("filler", None, r"(?:recorded|reported|listed|logged|documented|noted|entered|captured)(?= as an? )"),
    ("filler", None, r"eventually|ultimately|later(?= (?:completed|discontinued|died))"),
    ("filler", None, r"whatsoever|in any way|of them|ones|as well|in the end"),
    (
        "cue",
        "condition",
        rf"(?:previously|already) ha(?:d|ve)|{HISTORY} (?:includ|list|show|mention)(?:s|es|ed|ing)?",
    ),
    (
        "cue",
        "",
        r"(?:need|requir)(?:ed|e)?(?= (?:an?|any|at least one) (?:unscheduled|retrieval))|"
        r"list(?:ed|ing)(?!$| (?:as|in|on|under)\b)",
    ),
    ("from", "condition", r"in the past"),
    ("from", "medication", r"supplements?|tablets?"),
    (
        "preposition",
        None,
        r"(?:belong(?:s|ing)? to|fall(?:s|ing)? (?:under|in|into)|classified under)|called|named",
    ),
    ("level", "exact", r"(?:(?:verbatim|reported) )?(?:term|name)|(?:ae|mh)term|cmtrt"),
    ("filler", None, rf"(?:, )?(?:{ANY_REASON})|(?:, )?no matter (?:why|the (?:reason|cause|severity))"),
    (
        "filler",
        "screened",
        r"(?:, )?incl(?:uding)? (?:the )?(?:fail(?:ures|s)|those who failed(?: screening)?)",
    ),
    (
        "trait",
        {"kind": "started"},
        r"(?:ma[dk]e it|g[eo]t|went on) to randomi[sz]ation|(?:got|received) a first dose",
    ),
    (
        "reason",
        ("adverse", True),
        rf"{EVENTS}[ -]related (?:discontinuations|withdrawals|drop[ -]?outs)",
    ),
    ("negated_any", _build_event_rule(), rf"{EVENTS}[ -]free"),
    (
        "trait",
        _build_status_rule("completed"),
        rf"(?:g[eo]t|ma[dk]e it|went) (?:all the way )?(?:through|to the end of) {STUDY}",
    ),
    (
        "trait",
        _build_status_rule("withdrawn"),
        rf"(?:ended|terminated) (?:{STUDY}|(?:their )?participation)(?: early|(?= due| because))",
    ),
    ("because", None, r"at(?= (?:the|their) (?:own|physician|investigator|doctor|subject|patient|sponsor))"),
    ("cue", "adverse_event", r"c/o"),
    ("from", "medication", r"takers"),
    ("period", "study", r"on (?:the|this) (?:study|trial)"),
    (
        "filler",
        None,
        r"(?<=related )(?:according to|per|by) the investigator|"
        r"feeling(?= (?:tired|dizzy|sleepy|drowsy|nause))",
    ),
    (
        "verb",
        None,
        r"(?:stayed|lasted|remained)(?: in| on)?(?: the study)? long enough to|among(?:st)?|out of",
    ),
    ("only", None, r"only|just"),
    ("quantity", "or", r"either|(?:any|either|at least one|one or more) of"),
    ("quantity", "and", r"both"),
    ("all", None, r"all(?: of)?|every"),
    ("filler", "any", r"any(?: (?:kind|type|sort|form) of)?|some (?:kind|type|sort|form) of"),
    (
        "filler",
        "screened",
        rf"(?:, )?(?:incl(?:uding|ude|\.)?|counting|inc) (?:the |any |all )?{FAILURES}(?: too| as well)?|"
        rf"(?:, )?{FAILURES} included|"
        r"in (?:the |our )?(?:database|dm|demographics)(?: domain| data ?set| table)?",
    ),
    (
        "filler",
        None,
        r"an?|the|ever|also|our|their|we|there|at least (?:one|1|once)|(?:one|1) or more|(?:>=|≥) ?1|1\+|"
        r"at (?:any|some) (?:time|point)|(?:in )?total|in all(?!\s\w)|overall|altogether|all together|"
        r"all told|combined|together|"
        r"so far|to date|at all|actually|anyway|exactly(?! \d)|roughly|too|please|"
        r"(?:do|did|have) we(?: have| got)?|we have|"
        rf"(?:unique|distinct|different|individual|study|trial)(?= (?:{PEOPLE})\b)|(?:are|were|is) there|"
        r"there (?:are|were)|"
        r"(?:recorded|reported|listed|logged|documented|noted)(?=$| (?:in|as|on|under|during)\b|[,\x29])|"
        r"recorded|documented|on (?:record|file)|"
        r"(?:records?|entry|entries|episodes?|cases?|reports?|occurrences?|instances?)(?: of| for)?|"
        r"(?:across|at|from|over) all(?: the)? sites|all sites|"
        r"(?:of )?any (?:kind|type|sort|severity|grade|cause)|"
        r"(?:for )?any reason|(?:regardless|irrespective) of (?:the )?(?:severity|causality|reason|cause|"
        r"outcome)|"
        r"race|ethnicity|sex|gender|status|(?:per|according to|in) (?:the )?(?:ds|sv|disposition data)|"
        r"in (?:the|our) data(?:set)?|"
        r"[():;–—-]",
    ),
]

ATTENDED = (
    r"attend(?:ed|ing)?|complet(?:ed?|ing)|finish(?:ed)?|(?:came|come)(?: in| back)? (?:to|for)|reach(?:ed)?|"
    r"(?:made|make) it (?:to|as far as)|(?:got|get) (?:to|as far as)|"
    r"(?:show(?:ed)?|turn(?:ed)?) up (?:to|for|at)|"
    r"(?:seen|present) (?:at|for)|returned for|made(?= (?:the|their) )|done|did(?= (?:the|their) )"
)
MISSED = r"miss(?:ed|ing)?|skip(?:ped)?"
VISIT_LEAD = re.compile(
    rf"(?:(?:(?P<missed>{MISSED})|(?P<attended>{ATTENDED})) )?(?P<both>both )?(?:the |their |an? |any |"
    r"at least one )?"
    r"(?P<noun>visits? (?:at |for |in )?(?=\D))?",
    re.I,
)
VISIT_TAIL = re.compile(
    r"(?P<noun> (?:study |clinic |phone |telephone )?(?:visits?|call|appointment))?"
    r"(?: (?:done|completed|performed|attended|recorded|date|data))?\b",
    re.I,
)

KEYWORDS = [
    "participants",
    "patients",
    "subjects",
    "people",
    "individuals",
    "everyone",
    "adverse",
    "events",
    "serious",
    "severe",
    "moderate",
    "related",
    "possibly",
    "probably",
    "definitely",
    "unrelated",
    "resolved",
    "recovered",
    "ongoing",
    "outcome",
    "threatening",
    "hospitalised",
    "hospitalisation",
    "medication",
    "concomitant",
    "medical",
    "history",
    "females",
    "women",
    "randomised",
    "enrolled",
    "screened",
    "screening",
    "screen",
    "failures",
    "failed",
    "completed",
    "completers",
    "finished",
    "discontinued",
    "discontinuation",
    "withdrew",
    "withdrawn",
    "withdrawal",
    "dropped",
    "consent",
    "efficacy",
    "physician",
    "decision",
    "protocol",
    "violation",
    "sponsor",
    "terminated",
    "attended",
    "missed",
    "visit",
    "baseline",
    "unscheduled",
    "experienced",
    "reported",
    "developed",
    "received",
    "taking",
    "during",
    "study",
    "without",
    "because",
    "excluding",
    "including",
    "between",
    "treatment",
    "emergent",
    "flagged",
    "reason",
    "follow",
    "deaths",
    "older",
    "younger",
    "years",
    "least",
    "with",
    "have",
    "were",
    "took",
    "week",
    "site",
    "aged",
    "died",
    "mild",
    "their",
]
"""The words to which a typing error is corrected, besides those in the study's terms."""
