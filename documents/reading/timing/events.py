"""The words that protocols use for kinds of visit, and for the events that visits are timed from."""

import re
from functools import lru_cache

DAY_ZERO = "day 0"
"""The anchor of a repeating visit that counts from the study's own day 0."""
LAST_DOSE = "last dose"
PREVIOUS_VISIT = "previous visit"
START_OF = "start of "
START_OF_SCREENING = f"{START_OF}screening"

UNSCHEDULED = "Unscheduled"
EARLY_TERMINATION = "Early termination"
END_OF_TREATMENT = "End of treatment"
END_OF_STUDY = "End of study"
PROGRESSION = "Disease progression"
FOLLOW_UP = "Follow-up"
PRESCREENING = "Pre-screening"
SCREENING = "Screening"
RUN_IN = "Run-in"
BASELINE = "Baseline"
RANDOMISATION = "Randomisation"
ENROLMENT = "Enrolment"
DISCHARGE = "Discharge"
ONGOING = "Ongoing"

TREATMENT_ENDS = (LAST_DOSE, END_OF_TREATMENT.lower())
BEFORE_START = frozenset({PRESCREENING, SCREENING, RUN_IN})
AT_START = frozenset({BASELINE, RANDOMISATION})
AFTER_TREATMENT = frozenset({END_OF_TREATMENT, END_OF_STUDY, FOLLOW_UP, PROGRESSION})

# Each kind's words, in any case, and its abbreviations, in capitals or as given.
VOCABULARY = {
    UNSCHEDULED: (
        r"\bunsch|unplanned|ad hoc|as (needed|required)|(illness|sick|relapse|flare|rescue|retrieval) visit"
        r"|^(relapse|flare|rescue|retrieval)$|(potential|suspected) .{0,30}visit",
        "UNS|USV|UV|UNV|PRN",
    ),
    EARLY_TERMINATION: (
        r"(early|premature)\W+(\w+\W+){0,2}(term|disc|withdr|exit|end\b)"
        r"|withdrawal(?! (period|phase))|drop-?out",
        "ET|ETV|PSD|ETT|ESDD|ED(?! ?(?i:adm|arriv|presentation|triage|stay|discharge))"
        "|EDV|EW|EWV|PD[VT]|PTDV|E/T|E/D|WD",
    ),
    END_OF_TREATMENT: (
        r"end[- ]of[- ](study |trial )?(treatment|therapy|dosing|intervention|tx)(?! follow)"
        r"|off[- ]treatment$|(?<!post)(?<!post-)(?<!post )\bdiscon|(treatment|drug) (completion|termination)",
        "EOT|EoT|EOTV|TDV",
    ),
    END_OF_STUDY: (
        r"end[- ]of[- ](the )?(study|trial)(?! (treatment|drug))|(study|trial) (closure|completion|exit|end)"
        r"|final (study )?visit|^(final|exit|completion)$|close-?out|exit visit|off[- ]study",
        "EOS|EoS|EOSV",
    ),
    PROGRESSION: (r"^(at |upon |on )?(time of )?(disease )?(progression|recurrence)", "^PD$"),
    FOLLOW_UP: (
        r"follow[- ]{0,2}up|post[- ]?(treatment|study|discon)|survival",
        "S?FUP?|F/U|LTFU|SFV|PT(?= ?(?:W|D|M))",
    ),
    PRESCREENING: (r"pre[- ]{0,2}screen", ""),
    SCREENING: (r"(?<!pre)(?<!pre-)(?<!pre- )(?<!pre )\bscreen|^pre[- ]{0,2}study$", "SCR|Scr|SCRN|SV"),
    RUN_IN: (r"\b(run|lead) ?[- ] ?in\b", ""),
    BASELINE: (r"(?<!post)(?<!post-)(?<!post )\bbase-? ?line", "BL|BSL"),
    RANDOMISATION: (
        r"^(?:\W*\w+ ?/ ?)?(rando-? ?mi-? ?[sz]ation|allocation)\b(?! (period|phase))",
        "RAND|Rand",
    ),
    ENROLMENT: (r"^enrol?lment|^(study )?(entry|registration)$", ""),
    DISCHARGE: (r"^(at |pre-?|hospital )?discharge$", ""),
    ONGOING: (r"^(ongoing|throughout|continuous|(at )?any ?time|(running )?logs?$|common\b)", ""),
}
KINDS = {
    kind: re.compile(
        rf"(?i:{words})" + (rf"|(?<![A-Za-z])(?:{short})(?![A-Za-z]{{2}}|[A-Z])" if short else "")
    )
    for kind, (words, short) in VOCABULARY.items()
}
START = re.compile(
    r"(date of |start of )?(rando|baseline|enrol|inclusion|allocation|registration|(study )?entry"
    r"|day [01]\b|week 0|(first|1st|initial) (\w+ ){0,2}(dos|treat|vacc|inj|inf|admin|drug|study)"
    r"|(dose|vaccination|injection) 1\b|c(ycle)? ?1,? ?d(ay)? ?1\b"
    r"|(treatment|therapy|study) (start|initiation)"
    r"|(start|initiation) of (study )?(treatment|therapy|dosing|drug|study|intervention))",
    re.IGNORECASE,
)
# Events that are day 0 in a study that has only one of them.
ONE_OFF = re.compile(
    r"(the |index |study )*(surgery|op(erat\w+)?|procedure|transplant\w*|implant\w*|injury|dos(e|ing)"
    r"|vaccination|injection|infusion|admission|birth|challenge|intervention)$",
    re.IGNORECASE,
)
AGES = {
    "start of pregnancy": re.compile(r"(?i:\bgestation|post-?menstrual|of pregnancy)|\b(GA|PMA)\b"),
    "term": re.compile(r"(?i)\bcorrected\b"),
    "birth": re.compile(r"(?i)^([\w'’]+ )?age\b|\bage$|\bof age\b|(week|month|year)s?[- ]old\b"),
}
START_ACTIVITY = re.compile(r"\brandomi[sz](ation|ed|e)\b(?! criteria)", re.IGNORECASE)
# A sentence about one procedure does not time the whole visit.
PROCEDURE = re.compile(
    r"imaging|\bscans?\b|tumou?r|radio(graph|log)|biops|sampl|\bPROs?\b|questionnaire|\bPK\b"
    r"|\b(ECGs?|MRI|CT)\b|laborator|blood|pregnan|\becho|diar(y|ies)|analys[ie]s"
    r"|\btests?\b|covid|pandemic|\.{4}",
    re.IGNORECASE,
)
ENDED = re.compile(
    r"(last|final) (\w+ ){0,2}(dos|treat|admin|infus|inject|drug|imp?s?\b)"
    r"|(end of )?(treatment|txp?|therapy)$|discon|eot\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def find_visit_kinds(text: str) -> tuple[str, ...]:
    """The visit kinds that `text` names, the most specific first."""
    found = [kind for kind, pattern in KINDS.items() if pattern.search(text)]
    if EARLY_TERMINATION in found and END_OF_TREATMENT in found and not re.search(r"/|,|\bor\b", text):
        found.remove(END_OF_TREATMENT)
    return tuple(found)


def is_start_anchor(anchor: str) -> bool:
    """Whether "randomisation", "first dose" and the like name day 0."""
    return bool(START.match(anchor.removeprefix("the ")))


def find_age_anchor(text: str) -> str:
    """The event that "20 weeks' gestation" or "Age (months)" counts from, or "" if the text is no age."""
    return next((event for event, words in AGES.items() if words.search(text)), "")


def normalize_anchor(anchor: str) -> str:
    """One spelling for the commonest events; any other stays as printed."""
    if is_start_anchor(anchor):
        return DAY_ZERO
    if ended := ENDED.match(anchor.removeprefix("the ")):
        return LAST_DOSE if ended[1] else END_OF_TREATMENT.lower()
    return {"partum": "delivery", "pd": PROGRESSION.lower()}.get(anchor.lower(), anchor)
