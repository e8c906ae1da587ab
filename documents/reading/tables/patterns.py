"""Regular expressions for schedule text: marks, titles, header labels and common activities."""

import re
from functools import lru_cache

GLYPHS = "×✓✔√●•■▪◆♦◊○◦☒☑🗹🗷⊠✗✘✕✖✅☎⚫⬤∙▲△★\ufffd\ue000-\uf8ff"
_SUFFIX = r"(?:[\s,]*(?:[(\[]?(?:[a-z]{1,2}|\d{1,2})[)\]]?(?![a-z\d])|[*†‡§¶#]))*"
BARE_MARK = re.compile(rf"(?!\ufffd ?\d)([(\[]?(?:[XxΧХх{GLYPHS}]|Yes|YES|Required|\+$)[)\]]?)({_SUFFIX})")
"""A cell that only says "done here", and the footnote marks typed after it."""
OPENS_WITH_MARK = re.compile(rf"[(\[]?[Xx{GLYPHS}][)\]]?\s*\(")
FROM_X_TO_X = re.compile(r"[Xx] ?[-–—−_─][-–—−_─ ]+[Xx]")
NO_MARK = re.compile(r"(?i)[-–—−_.,/\s]{0,3}|n\.?/?[ard]\.?|no|none|not (?:applicable|required|done)")
WITHDRAWN = re.compile(r"(?i)\bno longer (?:be )?(?:required|collected|performed|needed|applicable)")
REMOVED = re.compile(
    r"(?i)^\W*(?:(?:this|the) (?:\w+ ){1,3}(?:was|has been|is) )?(?:removed|deleted|discontinued"
    r"|dropped|omitted)"
    r"\b.{0,30}\b(?:amendment|version)|^\W*(?:not (?:applicable|collected|required)|no longer \w+)"
    r" (?:\w+ ){1,3}(?:amendment|version)"
)
"""A note that says its activity was taken out of the protocol."""
LINE = re.compile(r"[-–—−_=─.…]{4,}|[—─]{2,}")
STARTS_ARROW = re.compile(r"^[Xx]?\s*(?:[←⟵◄◀⇐]|<[-–—=─])|^[Xx]\s*(?:[-–—=─]{2,})$")
ENDS_ARROW = re.compile(r"(?:[→⟶►▶⇒➔]|[-–—=─]>)\s*[Xx]?$|^(?:[-–—=─]{2,})\s*[Xx]$")

SCHEDULE_TITLE = re.compile(
    r"(?i)schedules? of (?:\w+ ){0,2}?(?:activit|assessment|event|procedure|evaluation|visit|observation"
    r"|enrol|test|measure|data coll|intervention)"
    r"|(?:study|trial|visit|assessments?|events?|evaluations?|activity|activities|procedures?|test|follow-up"
    r"|data collection) schedule"
    r"|flow ?-?chart|time (?:and|&) events?|study (?:plan|calendar)|(?:participant|subject|patient) timeline"
    r"|procedural outline|table of (?:study |trial )?(?:events|assessments|procedures)|\bSo[AE]\b"
)
CAPTION = re.compile(
    r"(?:(?i:table|appendix|attachment|annex|figure|exhibit|panel)\s*(?:[A-Z]{1,6}\.)?"
    r"(?:\d+(?:[.\-–]\d+)*[a-z]?|[A-Z]|[IVX]+)\b"
    r"|\d{1,2}(?:\.\d{1,2})+\.?(?=\s+[A-Z]))"
)
CONTINUED = re.compile(
    r"(?i)[-–,(\[ ]*\b(?:continued|continuation|concluded|cont['’]?d|cont\b|(?:page|part) \d+ of \d+)"
    r"(?! (?:access|treatment|therapy|dosing|follow|care|phase|period|study))[.)\]]*"
)
QUOTED_VERSION = re.compile(
    r"(?im)previously read:? *$|(?:changed|amended|revised) to read:? *$"
    r"|^(?:add|replace|delete|was|old text|previous text|original text|changed from|now reads"
    r"|formerly read): *$"
)
"""A line with which a summary of changes introduces the text of one version of the protocol."""
SIDE_TITLE = re.compile(
    r"(?i)pharmacokinetic|pharmacodynamic|\bP[KD]\b|sampling|sample collection|biomarker|immunogenicity"
    r"|blood volume|dos(?:e|ing) (?:modification|schedule)|treatment scheme"
)
ARM = re.compile(r"(?i)\b(?:arms?|cohorts?|groups?|part|regimen|sub-?study)\b")

HEADER_LABEL = re.compile(
    r"(?i)\b(?:visits?|weeks?|wks?|days?|months?|years?|cycles?|windows?|periods?|phase|epoch|stage|tolerance"
    r"|deviation|time ?points?|timing|time|hours?|interval)\b"
)
TIME_LABEL = re.compile(r"(?i)(?:(?:study|trial|visit) )?(?:day|week|month|window)s?(?: \([^)]*\))?:?")
MANNER_LABEL = re.compile(
    r"(?i)(?:(?:study )?(?:visit|contact) (?:type|mode|method|format|location|setting)|location|setting"
    r"|(?:type|mode|method|place|location) of (?:study )?(?:visit|contact))s?(?: ?\([^)]*\))?\W*"
)
"""The label of a row that says how or where each visit is held."""
COLUMN_LABEL = re.compile(
    r"(?i)(?:(?:study|trial|protocol) )?(?:procedures?|activit(?:y|ies)|assessments?|evaluations?|events?"
    r"|tests?|parameters?)(?:\W+(?:and |or )?\w+)?\W*"
)
VISIT_WORD = re.compile(
    r"(?i)screen|baseline|randomi[sz]|enrol|follow|treatment|run-?in|wash-?out|discon|terminat|withdraw"
    r"|unsched|end of|admission|discharge|check-?in|final|\b(?:e[ot][ts]?v?|ed|f/?u|bl|scr|uns)\b"
)
TIME_POINT = re.compile(
    r"(?i)\b(?:days?|weeks?|wks?|months?|mos?|years?|cycles?|visits?|tx|[dwmvc])\s*[-–−+≥]?\s*\d|±|\+/-"
    r"|\d\s*-?(?:days?|weeks?|wks?|months?|years?)\b"
)
HOURS = re.compile(r"(?i)\b(?:hours?|hrs?|h|min(?:ute)?s?|pre-?dose|post-?dose)\b|\dh\b")
NOTES_HEADER = re.compile(
    r"(?i)\b(?:notes?|comments?|remarks?|instructions?|details|references?|ref|sections?|information"
    r"|footnotes?)\b|^(?:category|e?crf|source|form|no\.?|#)$"
)
REFERENCE = re.compile(r"(?i)(?:(?:see|sections?|appendix|attachment|table|and)\s*|[\d.,;&\s]|\b[A-Z]\b)+")
REDACTED = re.compile(r"(?i)\W*(?:(?:C ?C ?I|PPD|redacted)\W*)+")
LIST_MARK = re.compile(r"^(?:[•▪◦○●■*–-]|\d{1,2}[.)]) +(?=\w)")
COMMON_ACTIVITY = re.compile(
    r"(?i)(consent)|(inclusion|eligib)|(demograph)|(history)|(physical)|(vital|blood pressure)"
    r"|(weight|height)|(\bE[CK]Gs?\b|electrocardio)|(ha?ematolog|blood count|\bCBC\b)|(urin)|(pregnan)"
    r"|(chemistr|laborator|\blabs?\b)|(adverse|\bS?AEs?\b)|(concomitant|medication)|(randomi[sz])"
    r"|(dispens|administ|dosing|vaccinat|therapy)|(questionnaire|diary|quality of life)|(blood|sampl)"
    r"|(imaging|\bMRI\b|\bCT\b|tumou?r)|(\bECOG\b|survival)|(complian|accountab)"
)
QUALIFIER = re.compile(
    r"(?i)(?:(?:pre|post)\W?\w+|serum|urine|plasma|blood|local|central|full|complete|brief|limited|targeted"
    r"|(?:arm|cohort|group|part) \w+|\d\S*)(?: \w+)?"
)
UNFINISHED = re.compile(r"(?i)(?:\b(?:and|or|of|for|with|to|the|in|by|at|from|including)|[,/&-]|\([^)]*)$")


@lru_cache(maxsize=4096)
def is_mark(text: str) -> bool:
    return bool(BARE_MARK.fullmatch(text) or OPENS_WITH_MARK.match(text) or FROM_X_TO_X.fullmatch(text))


def is_sign(character: str) -> bool:
    """Whether a character may be a footnote's or a legend's sign, as £, Ω and ▲ are."""
    return character in ("#", "^", "@", "$") or (
        len(character) == 1 and character > "\xa0" and character not in "•▪–—−’”±≤≥°®™→←"
    )


def is_visit_like(text: str) -> bool:
    return bool(VISIT_WORD.search(text) or TIME_POINT.search(text))


def count_activity_kinds(text: str) -> int:
    """How many kinds of common activity the text names."""
    return len({match.lastindex for match in COMMON_ACTIVITY.finditer(text)})


def is_continuation(above: str, text: str) -> bool:
    """Whether `text` reads as the rest of the name `above`."""
    opening = text.split(" ", 1)[0]
    return bool(
        (opening[:1].islower() and opening.islower()) or opening[:1] in "(&" or UNFINISHED.search(above)
    )


@lru_cache(maxsize=4096)
def to_comparison_key(text: str) -> str:
    """`text` reduced to lower-case letters, digits and minus signs."""
    return re.sub(r"[^\w-]|-(?!\d)", "", re.sub("[–−]", "-", text.lower()))
