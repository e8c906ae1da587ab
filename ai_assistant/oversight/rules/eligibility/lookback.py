"""Time limits on any event: "major surgery within 4 weeks before Day 1".

A person judges what counts as the event, and enters its date. The rules compute whether that date is within
the limit. Where the event is a known condition or drug, the participant's history is used too.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from textwrap import shorten

from ai_assistant.oversight.rules.eligibility.clauses import (
    MAX_LOOKBACK_DAYS,
    ClauseResult,
    CompoundClause,
    EligibilityClause,
    LookbackPeriod,
    ManualReviewClause,
    OneSidedClause,
    ScreeningCandidate,
)
from ai_assistant.oversight.rules.eligibility.parser import parse_statement
from metricis.participants.dates import parse_date_range
from metricis.text.durations import Duration
from metricis.text.numbers import replace_number_words

NEVER_WORDS, ONGOING_WORDS = {"never", "none"}, {"ongoing", "current"}
MAX_NAME_LENGTH = 180
_DRUG = (
    r"(?:the )?(?:study|trial|investigational) "
    r"(?:drug|treatment|agent|medication|product|therapy|intervention)"
)
_START = (
    r"randomi[sz]ation(?: date| in the current study)?|(?:study )?day 1(?:/baseline)?|baseline(?: visit)?"
    rf"|(?:first|initial) (?:{_DRUG} )?(?:dos(?:e|ing)|administration)(?: of (?:{_DRUG}|treatment))?"
    rf"|(?:planned )?(?:start|initiation) of (?:{_DRUG}|treatment)|{_DRUG} administration|treatment start"
)
_EITHER = (
    r"enroll?ment(?: \(visit 1\))?|study entry|visit 1(?: \(screening\))?"
    r"|(?:signing )?(?:the )?informed consent"
)
_HALF_LIVES = (
    r",? or (?:within )?\d half-lives(?: of the drug)?,? \(?whichever is (?P<{}>longer|greater|shorter)\)?,?"
)
_DURATION = r"(?:(?P<amount>\d{1,3})[ -])?(?P<unit>day|week|month|year)s?"
_ANCHOR = rf"(?:the )?(?:(?P<screening>screening(?: visit)?)|(?P<start>{_START})|{_EITHER})(?![\w/])"
PERIOD = re.compile(
    r",? (?:within (?:the )?(?:(?:last|past|previous|preceding|prior) )?"
    r"|(?:in|during) (?:the )?(?:last|past|previous|preceding) "
    rf"|(?:(?:in|during) the |≤ ?)(?=[\w -]{{1,20}} (?:prior to|before) )){_DURATION}(?: period)?\b"
    r"(?! after| following)"
    rf"(?:{_HALF_LIVES.format('before')})?(?: (?:prior to|before|of) {_ANCHOR})?"
    rf"(?:{_HALF_LIVES.format('after')})?",
    re.I,
)
MINIMUM_DURATION = re.compile(
    rf"(?P<event>.*\bdiagnos.*?),? (?:for )?(?:at least|≥) ?{_DURATION}(?: (?:prior to|before) {_ANCHOR})?",
    re.I,
)
# Wording that makes the text before a time limit something other than one past event.
NOT_AN_EVENT = re.compile(
    r"\b(?:no|not|never|neither|if|unless|must|should|may|will|stable|unchanged|discontinu\w+|expectancy|free"
    r"|plan\w*|schedul\w+|anticipat\w+|likely|expect\w+|inten[dt]\w*|negative|allowed|permitted|absence|lack"
    r"|except|at any time|twice|or more|recurrent|half-lives|(?<!per )(?<!/)days?(?! 1)|weeks?|months?"
    r"|years?)\b|(?<!grade )(?:[≥>]|more than|at least)(?! ?[\d.]+ ?(?:mg|%))"
    r"|\b(?:[2-9]|\d\d) (?:\w+ )?\w+s\b",
    re.I,
)
# A second subject or verb after "or": the time limit may govern only the last alternative.
NEW_CLAUSE = re.compile(
    r"\bor (?:has|have|is|are|an?|any|history|prior|previous)\b|\b(?:current|concurrent|known|ongoing)|;"
    r"| or .*, or |\bactive\b.* (?:or|and) ",
    re.I,
)
NARROWING = re.compile(
    r",? ?(?:\((?:e\.?g|i\.?e)\b[^()]*\)$|(?:that|which|intended for|requiring) (?!.*(?:, or |within )))",
    re.I,
)
LEAD_IN = re.compile(
    r"^(?:(?:the )?(?:patients?|subjects?|participants?) )?(?:who )?(?:(?:has|have|had|been) )*(?:an? )?",
    re.I,
)
PARENTHESES = re.compile(r" ?\([^()]*\)")
VERDICT_PHRASES = {True: "That is within", False: "That is outside", None: "That may be within"}


def normalize_event_date(text: str) -> str:
    """Return "never", "ongoing" or an ISO date, which may be partial. Any other `text` gives ""."""
    text = text.strip().casefold()
    if text in NEVER_WORDS | ONGOING_WORDS:
        return "never" if text in NEVER_WORDS else "ongoing"
    try:
        return text if re.fullmatch(r"(?:19|20)\d\d(?:-\d\d){0,2}", text) and parse_date_range(text) else ""
    except ValueError:
        return ""


def _read_date(candidate: ScreeningCandidate, name: str) -> tuple[str, str]:
    """Return the normalized entry under `name`, or "" if there is no usable one, and the evidence."""
    value = candidate.request_value(name, is_date=True)
    if value is None:
        return "", "No date is entered."
    text = normalize_event_date(value.text)
    if not text or (text[0].isdigit() and text > candidate.today.isoformat()):
        return "", f"“{value.text}” is not a past date."
    return text, f"Entered: {text}."


@dataclass(frozen=True)
class RecentEventClause:
    """Whether the newest `event` is `within` the period. `history` is the same test on the record.

    `is_inside_certain` and `is_outside_certain` are False where the real period may be shorter or longer.
    """

    event: str
    within: LookbackPeriod
    history: EligibilityClause | None = None
    is_inside_certain: bool = True
    is_outside_certain: bool = True

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        text, evidence = _read_date(candidate, f"Last date: {self.event}")
        holds: bool | None = {"never": False, "ongoing": True}.get(text)
        if text and holds is None:
            holds = self.within.overlaps(candidate, text, text)
            # An event after the reference date says nothing about an earlier one within the period.
            is_later = holds is False and self.within.overlaps(candidate, text, None) is False
            if is_later or not (self.is_inside_certain if holds else self.is_outside_certain):
                holds = None
            evidence += f" {VERDICT_PHRASES[holds]} the time limit."
        recorded = self.history.evaluate(candidate) if self.history else ClauseResult(None, "")
        if not text and self.history:
            return recorded
        if recorded.holds is None:
            return ClauseResult(holds, evidence)
        return ClauseResult(holds if holds is recorded.holds else None, f"{evidence} {recorded.evidence}")


@dataclass(frozen=True)
class MinimumDurationClause:
    """Whether `event` was at least `period` ago."""

    event: str
    period: LookbackPeriod

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        text, evidence = _read_date(candidate, f"First date: {self.event}")
        if text == "never":
            return ClauseResult(False, evidence)
        bounds = None if text == "ongoing" else parse_date_range(text)
        if not (bounds and (reference := self.period.get_reference_dates(candidate))):
            return ClauseResult(None, evidence)
        short, long = (timedelta(min(days, MAX_LOOKBACK_DAYS)) for days in self.period.duration.day_bounds)
        if reference[0] - bounds[1] >= long:
            return ClauseResult(True, f"{evidence} That is long enough ago.")
        if reference[1] - bounds[0] < short:
            return ClauseResult(False, f"{evidence} That is too recent.")
        return ClauseResult(None, f"{evidence} That may be too recent.")


def _build_period(match: re.Match[str]) -> LookbackPeriod:
    before = "screening" if match["screening"] else "start" if match["start"] else ""
    return LookbackPeriod(Duration(int(match["amount"] or 1), match["unit"].lower()), before)


def _format_event(text: str) -> str:
    return shorten(LEAD_IN.sub("", PARENTHESES.sub("", text)), MAX_NAME_LENGTH, placeholder="…")


def _build_recent_event(event: str, match: re.Match[str]) -> EligibilityClause:
    bare_event = PARENTHESES.sub("", event)
    if NOT_AN_EVENT.search(bare_event) or event.count("(") != event.count(")") or len(bare_event) < 3:
        return ManualReviewClause(event + match[0])
    period, half_lives = _build_period(match), (match["before"] or match["after"] or "").lower()
    anchor = {"screening": " before screening", "start": " before baseline", "": ""}[period.before]
    statement = f"{event} within {period.duration.amount:g} {period.duration.unit}s{anchor}"
    return RecentEventClause(
        _format_event(event),
        period,
        None if half_lives else parse_statement(statement),
        is_inside_certain=half_lives != "shorter",
        is_outside_certain=half_lives in ("", "shorter") and not NEW_CLAUSE.search(bare_event),
    )


def parse_time_limits(text: str, *, exclusion: bool) -> EligibilityClause | None:
    """Parse one sentence of events with time limits, joined by "or"."""
    text = replace_number_words(text).strip(" .;")
    minimum = None if exclusion else MINIMUM_DURATION.fullmatch(text)
    if minimum and not (NOT_AN_EVENT.search(minimum["event"]) or re.search(" (?:or|and) ", minimum["event"])):
        return MinimumDurationClause(_format_event(minimum["event"]), _build_period(minimum))
    # "Any of the following within 6 months: A, B or C" is "A, B or C within 6 months".
    text = re.sub(r"^any of the following( within [^:]+): (.+)", r"\2\1", text, flags=re.I)
    text = re.sub(
        r" \((within [^()]+)\)$",
        r" \1",
        re.sub(r"(?:at least|≥) ?1 (?=[a-z]{4})(?!week|month|year)", "", text),
    )
    matches, parts, position = list(PERIOD.finditer(text)), [], 0
    for match in matches:
        event = text[position : match.start()]
        if position:
            if not (join := re.match(r"[,;]? (?:and/)?or ", event)):
                return None
            event = event[join.end() :]
        # In "A within 30 days or B within 14 days before Day 1", the last anchor may serve for both.
        part = _build_recent_event(event, match)
        if matches[-1]["start"] and not (match["screening"] or match["start"]):
            part = OneSidedClause(part, trusted_result=False)
        parts.append(part)
        position = match.end()
    rest = text[position:]
    if all(isinstance(part, ManualReviewClause) for part in parts):
        return None
    # What an inclusion requires before the first dose may still happen.
    if not exclusion and (rest or any(match["start"] for match in matches)):
        return None
    if isinstance(parts[-1], ManualReviewClause) and not re.search(r"\b(?:that|which|if)\b", rest):
        return CompoundClause(tuple(parts), every=False)
    if join := re.match(r"[,;]? (?:and/)?or (?!\d|within |longer|until )", rest):
        # "A within 2 years or B, requiring admission": later words may narrow what came before.
        if re.search(r"\b(?:that|which|requiring|with|if|whichever)\b", rest):
            return None
        parts.append(ManualReviewClause(rest[join.end() :]))
    elif NARROWING.match(rest) and len(parts) == 1:
        return OneSidedClause(parts[0], trusted_result=False)
    elif rest and not re.fullmatch(r",? regardless of [^,;]*", rest):
        return None
    return parts[0] if len(parts) == 1 else CompoundClause(tuple(parts), every=False)
