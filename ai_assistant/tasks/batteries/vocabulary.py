"""The words of a battery's specification. Patterns are matched against lower-case text."""

import re

from metricis.text.durations import DURATION
from metricis.text.numbers import NUMBER

DOMAINS = {
    "working memory": r"(?:verbal |visual |(?:visuo-?)?spatial )?(?:working|short[- ]term)[- ]memory",
    "delayed recall": r"delayed (?:verbal |free |word )?(?:recall|memory)",
    "episodic memory": (
        r"(?:episodic |verbal |visual )*(?:learning and )?memory|(?:verbal )?learning|immediate recall"
    ),
    "attention": r"(?:sustained |selective )?attention|concentration|alertness",
    "processing speed": r"(?:information[- ])?processing[- ]speed|speed of (?:information )?processing"
    r"|psychomotor (?:speed|function)|reaction times?|(?<=, )speed(?=,| and|$)",
    "executive function": r"executive(?: function(?:s|ing)?| control)?",
    "inhibition": r"(?:response )?inhibition|inhibitory control|impuls(?:e control|ivity)",
    "cognitive flexibility": r"(?:cognitive |mental )?flexibility|set[- ]shifting",
    "visuospatial ability": r"visuo-?spatial(?: abilit(?:y|ies)| function| skills)?",
    "global cognition": r"(?:global|general|overall) (?:cognition|cognitive (?:function|status))",
    "language": r"(?<!first )(?<!native )(?<!local )(?<!own )(?<!any )language(?! ?[:-]| versions?)",
}
CORE_DOMAINS = ["attention", "processing speed", "working memory", "episodic memory", "executive function"]

_LANGUAGES = (
    "arabic ar bengali bn bulgarian bg cantonese yue chinese zh croatian hr czech cs danish da dutch "
    "nl english en "
    "finnish fi french fr german de greek el hebrew he hindi hi hungarian hu indonesian id italian it "
    "japanese ja "
    "korean ko malay ms mandarin zh norwegian no persian fa polish pl portuguese pt romanian ro russian ru "
    "serbian sr slovak sk spanish es swahili sw swedish sv tamil ta thai th turkish tr ukrainian uk urdu ur "
    "vietnamese vi welsh cy"
)
LANGUAGES = dict(re.findall(r"(\w+) (\w+)", _LANGUAGES))
LANGUAGE = re.compile(
    rf"(?:languages?(?: is| are|:)? )?\b({'|'.join(LANGUAGES)})\b(?:[- ](?:languages?|speak(?:ing|ers)"
    r"|versions?))?"
)

# A duration, after the lower bound of its range if it has one.
TIME_LIMIT = re.compile(
    rf"(?<![\w.,])(?:{NUMBER} ?(?:-|to|and) ?)?"
    rf"(?P<duration>{NUMBER}[ -]?(?:hours?|hrs?|h)(?: and)? {NUMBER} ?min(?:ute)?s?\b|{DURATION})"
)
_TEST = r"(?:task|test|module|instrument)"
EACH_BEFORE = re.compile(
    rf"\b(?:(?:each|every)(?: {_TEST})?|no (?:single )?{_TEST}s?(?= (?:\w+ ){{0,2}}(?:over|longer|more)))"
    r"(?: (?:is|must|should|be|takes?|taking|lasts?|lasting|under|over|within|no|more|less|longer|than"
    r"|at|most|up|to|max|<|≤))+ ?$"
)
EACH_AFTER = re.compile(
    rf"(?: or less| max)? (?:each(?: {_TEST}|(?= ?(?:$|[,;.)]|and )))|(?:per|for each) {_TEST})\b"
)
# In a typed request, and nowhere else, these can only be the ages to be tested.
TYPED_AGE = re.compile(
    r"(?<![\w.])(?:(?P<floor>\d{1,2})\+(?= ?(?:$|[,;.)]))"
    r"|(?:aged? |(?=\d+[ -](?:year|month)s?[ -]old))(?P<age>\d{1,2})"
    r"(?:[ -](?:years?|(?P<months>months?))(?:[ -]olds?)?)?(?= ?(?:$|[,;)]|\.(?!\d)|(?:in|within|with) )))"
)
NO_LIMIT_BEFORE = re.compile(
    r"(?:at least|not? (?:under|below|(?:less|shorter) than)"
    r"|(?<!no )(?<!not )(?:more|longer) than|over|minimum(?: of)?|[≥>]=?|(?:delay|break"
    r"|rest)(?: of)?"
    r"|after(?: an?)?|every) ?$"
)
NO_LIMIT_AFTER = re.compile(
    r" ?(?:delay|break|rest|later|after|before|apart|or (?:more|longer)|of (?:dos|wak))"
)
AT_MOST = re.compile(r"(?:more|longer|less) than|exceed|\bmax|limit|within|under|at most|up to|or less|[≤<]")
LIMIT_WORDS = re.compile(rf"{AT_MOST.pattern}|total|overall|battery|session|duration")

FREE_ONLY = re.compile(
    r"\b(?:(?:no|without|nothing)(?: an?| that needs an?)? licen[cs]\w+(?: fees?| needed| required)?"
    r"|licen[cs]e[- ]free|free(?! recall)|unlicen[cs]ed|public[- ]domain|open[- ]source)\b"
)
LICENSED = re.compile(
    r"\b(?:(?:allow(?:ing)?|including) licen[cs]ed|licen[cs]ed(?: \w+)?(?: are| is)? (?:allowed"
    r"|permitted|fine|ok(?:ay)?))\b"
)
FILLER = set(
    re.findall(
        r"\w+",
        """a about ability abilities add all also altogether an and approximately are around as assess
        assesses assessing assessment assessments at available batteries battery be both build but can cap
        cognition cognitive cover covering covers create design domain domains duration each exceed
        exceeding fit fits for function functioning give has have i in include includes including inclusive
        instrument instruments is it just keep lasting lasts length less limit long longer make max maximum
        me measure measures measuring module modules more most must need needs no not of on only or overall
        participant participants patients people plus please s select session should subjects suggest
        suitable take takes taking task tasks test testing tests than that the time to together tops total
        under up use using version want we well which who will with within would like""",
    )
)
# These add nothing once ages are given.
PEOPLE = {"adults", "adolescents", "children", "infants", "kids", "teenagers", "older", "young"}

COGNITIVE = re.compile(
    r"(?i)\b(?:(?:neuro)?cognitive|neuropsych\w+|psychometric)(?: \w+){0,2}? "
    r"(?:batter(?:y|ies)|test(?:s|ing)?|tasks?|assessments?|evaluations?)\b|\btest battery"
)
INSTRUMENT = re.compile(
    r"\b(?:[A-Z][\w’'-]* ){1,6}(?:Test|Task|Scale|Inventory|Examination|Matrices|Pegboard|Questionnaire)\b"
)
