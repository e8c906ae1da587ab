"""The clause types that an eligibility criterion parses to, and their evaluation against a participant's
data.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from textwrap import shorten
from typing import NamedTuple, Protocol

from ai_assistant.oversight.rules.eligibility.vocabulary import (
    ClinicalTermMatcher,
    get_term_matcher,
    normalize_measure_name,
    normalize_term,
)
from metricis.participants.dates import parse_date_range
from metricis.text.durations import Duration
from metricis.text.intervals import Interval
from metricis.text.units import normalize_unit

BOOLEAN_WORDS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
INCOMPLETE_MESSAGE = "The criterion says more than can be computed."
MAX_LOOKBACK_DAYS = 200 * 366


class CandidateValue(NamedTuple):
    name: str
    text: str
    number: float | None = None
    unit: str = ""
    measured_on: date | None = None

    def __str__(self) -> str:
        return f"{self.name} is {self.text} {self.unit}".strip()


class ValueInput(NamedTuple):
    """A screening value that a criterion is computed from. `current` is the one on record."""

    key: str
    name: str
    unit: str
    needs_date: bool
    current: CandidateValue | None
    is_date: bool = False


class CandidateHistoryEntry(NamedTuple):
    """A row of medical history or of medication. Its dates are ISO 8601, and may be partial."""

    term: str
    coded: str = ""
    start: str = ""
    end: str = ""

    def __str__(self) -> str:
        dates = f"from {self.start or 'an unknown date'}, {f'to {self.end}' if self.end else 'no end date'}"
        return f"{self.coded or self.term} ({dates})"


@dataclass
class ScreeningCandidate:
    """`values` are in entry order, so the last with a given name is current.

    `used_values` collects those looked up, and `inputs` every value that a clause asked for.

    With `complete`, a known condition or drug that is not in the record is treated as absent.
    """

    today: date
    age: float | None = None
    sex: str = ""
    screened_on: date | None = None
    started_on: date | None = None
    values: Sequence[CandidateValue] = ()
    conditions: Sequence[CandidateHistoryEntry] = ()
    medications: Sequence[CandidateHistoryEntry] = ()
    complete: bool = True
    used_values: dict[CandidateValue, None] = field(init=False, default_factory=dict)
    inputs: dict[str, ValueInput] = field(init=False, default_factory=dict)
    _current: dict[str, tuple[int, CandidateValue]] = field(init=False)

    def __post_init__(self) -> None:
        self._current = {
            normalize_measure_name(value.name): (n, value) for n, value in enumerate(self.values)
        }

    def find_value(self, *names: str) -> CandidateValue | None:
        found = [self._current[key] for key in map(normalize_measure_name, names) if key in self._current]
        if not found:
            return None
        self.used_values[newest := max(found)[1]] = None
        return newest

    def request_value(
        self, *names: str, unit: str = "", needs_date: bool = False, is_date: bool = False
    ) -> CandidateValue | None:
        """Like `find_value`, and also lists the value in `inputs`, for the checklist to ask for."""
        value = self.find_value(*names)
        key = normalize_measure_name(value.name if value else names[0])
        self.inputs.setdefault(key, ValueInput(key, names[0], unit, needs_date, value, is_date))
        return value

    def find_boolean_answer(self, *names: str) -> ClauseResult | None:
        """A yes or a no that was entered as a screening value."""
        value = self.find_value(*names)
        return ClauseResult(BOOLEAN_WORDS.get(value.text.strip().casefold()), f"{value}.") if value else None


class ClauseResult(NamedTuple):
    """`holds` is None when the data is insufficient."""

    holds: bool | None
    evidence: str


class EligibilityClause(Protocol):
    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult: ...


@dataclass(frozen=True)
class ManualReviewClause:
    text: str

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        return ClauseResult(None, f"“{shorten(self.text, 80, placeholder='…')}” needs a person's judgement.")


@dataclass(frozen=True)
class CompoundClause:
    """The OR of `parts` or, with `every`, their AND."""

    parts: tuple[EligibilityClause, ...]
    every: bool

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        answers = [part.evaluate(candidate) for part in self.parts]
        deciding = [answer for answer in answers if answer.holds is (not self.every)]
        evidence = " ".join(dict.fromkeys(answer.evidence for answer in deciding or answers))
        if deciding:
            return ClauseResult(not self.every, evidence)
        return ClauseResult(None if any(answer.holds is None for answer in answers) else self.every, evidence)


@dataclass(frozen=True)
class OneSidedClause:
    """`part` with wording around it that could change any result but `trusted_result`."""

    part: EligibilityClause
    trusted_result: bool

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        result = self.part.evaluate(candidate)
        if result.holds in (None, self.trusted_result):
            return result
        return ClauseResult(None, f"{result.evidence} {INCOMPLETE_MESSAGE}")


@dataclass(frozen=True)
class UnanimousClause:
    """Versions of one limit, when it is unknown which applies. It has a result if they all agree."""

    parts: tuple[EligibilityClause, ...]

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        results = [part.evaluate(candidate) for part in self.parts]
        outcomes = {result.holds for result in results}
        evidence = " ".join(dict.fromkeys(result.evidence for result in results))
        if outcomes >= {True, False}:
            return ClauseResult(None, f"{evidence} It depends on which limit applies.")
        return ClauseResult(None if None in outcomes else results[0].holds, evidence)


@dataclass(frozen=True)
class NegatedClause:
    part: EligibilityClause

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        holds, evidence = self.part.evaluate(candidate)
        return ClauseResult(None if holds is None else not holds, evidence)


@dataclass(frozen=True)
class SexClause:
    """`allowed` pairs each allowed sex with an additional condition, such as postmenopausal, or ""."""

    allowed: tuple[tuple[str, str], ...]

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        allowed = dict(self.allowed)
        if allowed == {"F": "", "M": ""}:
            return ClauseResult(True, "Either sex is allowed.")
        if candidate.sex not in ("F", "M"):
            return ClauseResult(None, "Sex is not recorded as male or female.")
        sex = f"Sex is {'female' if candidate.sex == 'F' else 'male'}."
        if extra_condition := allowed.get(candidate.sex):
            holds, evidence = candidate.find_boolean_answer(extra_condition) or (
                None,
                f"No yes or no is recorded for “{extra_condition}”.",
            )
            return ClauseResult(holds, f"{sex} {evidence}")
        if candidate.sex not in allowed and any(allowed.values()):
            return ClauseResult(None, f"{sex} The criterion may be meant only for the other sex.")
        return ClauseResult(candidate.sex in allowed, sex)


@dataclass(frozen=True)
class AgeClause:
    years: Interval

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        if candidate.age is None:
            return ClauseResult(None, "Age is not recorded.")
        # An age is usually in completed years: someone recorded as 18 is a little over 18.
        if self.years.low == int(candidate.age) and not self.years.low_inclusive:
            return ClauseResult(None, f"Age is {candidate.age:g}, on the limit itself.")
        has_integer_limits = all(
            float(limit or 0).is_integer() for limit in (self.years.low, self.years.high)
        )
        age = int(candidate.age) if has_integer_limits else candidate.age
        return ClauseResult(age in self.years, f"Age is {candidate.age:g}.")


@dataclass(frozen=True)
class LookbackPeriod:
    """`before` is "screening", "start", or blank when the criterion could mean either."""

    duration: Duration
    before: str = ""

    def get_reference_dates(self, candidate: ScreeningCandidate) -> tuple[date, date] | None:
        """The earliest and latest dates from which the period could be counted back."""
        start = (
            (candidate.started_on,) * 2
            if candidate.started_on
            else (candidate.today, candidate.today + timedelta(90))
        )
        if self.before == "start":
            return start
        if candidate.screened_on is None:
            return None
        latest = (
            candidate.screened_on if self.before == "screening" else candidate.started_on or candidate.today
        )
        return min(candidate.screened_on, latest), max(candidate.screened_on, latest)

    def overlaps(self, candidate: ScreeningCandidate, start: str, end: str | None) -> bool | None:
        """Whether `start` to `end` overlaps the period, or None if unknown. An `end` of None
        means ongoing.
        """
        if not (reference := self.get_reference_dates(candidate)):
            return None
        (earliest, latest), began, ended = reference, parse_date_range(start), parse_date_range(end or "")
        short, long = (timedelta(min(days, MAX_LOOKBACK_DAYS)) for days in self.duration.day_bounds)
        if (began and began[0] > latest) or (ended and earliest - ended[1] > long):
            return False
        if began and began[1] <= earliest and (end is None or latest - (ended or began)[0] <= short):
            return True
        return None


NOW, EVER = LookbackPeriod(Duration(0, "day")), LookbackPeriod(Duration(200, "year"))


@dataclass(frozen=True)
class MeasurementClause:
    """`ranges` are equivalent limits in different units. Units are never converted."""

    names: tuple[str, ...]
    ranges: tuple[Interval, ...]
    within: LookbackPeriod | None = None

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        unit, needs_date = self.ranges[0].unit, self.within is not None
        is_relative = normalize_unit(unit) == "uln"
        value = candidate.request_value(*self.names, unit="" if is_relative else unit, needs_date=needs_date)
        limit = None
        if is_relative and not (value and normalize_unit(value.unit) == "uln"):
            limit = candidate.request_value(*(f"{name} ULN" for name in self.names))
        if not value:
            return ClauseResult(None, f"No screening value is named “{self.names[0]}”.")
        if value.number is None:
            return ClauseResult(None, f"{value}, which is not a plain number.")
        day = value.measured_on.isoformat() if value.measured_on else ""
        if self.within and not self.within.overlaps(candidate, day, day):
            return ClauseResult(None, f"{value}, but it is not known to be from the time that is asked for.")
        for allowed in self.ranges:
            if normalize_unit(allowed.unit) == normalize_unit(value.unit):
                return ClauseResult(value.number in allowed, f"{value}.")
            if normalize_unit(allowed.unit) == "uln" and limit and limit.number and limit.unit == value.unit:
                return ClauseResult(round(value.number / limit.number, 9) in allowed, f"{value}. {limit}.")
        return ClauseResult(None, f"{value}, but the criterion is in {self.ranges[0].unit or 'no unit'}.")


@dataclass(frozen=True)
class HistoryClause:
    """A condition or, with `drug`, a medication, recorded in the period `within`."""

    name: str
    drug: bool
    within: LookbackPeriod

    def evaluate(self, candidate: ScreeningCandidate) -> ClauseResult:
        found, entered_answer = self._search_history(candidate), candidate.find_boolean_answer(self.name)
        if entered_answer is None:
            return found
        if found.holds is None:
            undated = entered_answer.holds and self.within not in (NOW, EVER)
            return (
                ClauseResult(None, f"{entered_answer.evidence} It does not say when.")
                if undated
                else entered_answer
            )
        agreed = entered_answer.holds in (None, found.holds)
        return ClauseResult(found.holds if agreed else None, f"{found.evidence} {entered_answer.evidence}")

    def _search_history(self, candidate: ScreeningCandidate) -> ClauseResult:
        target_concept = get_term_matcher(self.name, drug=self.drug)
        entries, kind = (
            (candidate.medications, "medications") if self.drug else (candidate.conditions, "medical history")
        )
        uncertain_entries: list[str] = []
        out_of_period_entries: list[str] = []
        for entry in entries:
            names = [normalize_term(entry.coded), normalize_term(entry.term)]
            if not any(
                target_concept.exact_pattern.search(name) or target_concept.related_pattern.search(name)
                for name in names
            ):
                continue
            # A drug name inside free text may not mean that it was taken: "allergic to warfarin".
            verbatim_name = "" if self.drug and " " in names[1] else names[1]
            is_exact_match, in_time = (
                target_concept.exact_pattern.search(names[0] or verbatim_name),
                self._is_in_period(candidate, entry, target_concept),
            )
            if is_exact_match and in_time:
                return ClauseResult(True, f"Recorded: {entry}.")
            (out_of_period_entries if in_time is False else uncertain_entries).append(str(entry))
        if uncertain_entries:
            return ClauseResult(
                None, f"This may count: {'; '.join(list(dict.fromkeys(uncertain_entries))[:3])}."
            )
        if not entries:
            return ClauseResult(None, f"Nothing is recorded under {kind}.")
        if (
            not target_concept.known
            or not (candidate.complete or out_of_period_entries)
            or (self.drug and self.within == EVER)
        ):
            return ClauseResult(
                None, f"“{self.name}” is not under {kind} by that name, which does not rule it out."
            )
        if uncoded := [
            e.term for e in entries if not e.coded and not get_term_matcher(e.term, drug=self.drug).known
        ]:
            return ClauseResult(None, f"“{self.name}” is not under {kind}, but “{uncoded[0]}” is not coded.")
        if out_of_period_entries:
            return ClauseResult(
                False, f"Recorded, but none falls in that time: {'; '.join(out_of_period_entries[:3])}."
            )
        return ClauseResult(False, f"No “{self.name}” under {kind} ({len(entries)} recorded).")

    def _is_in_period(
        self, candidate: ScreeningCandidate, entry: CandidateHistoryEntry, target_concept: ClinicalTermMatcher
    ) -> bool | None:
        if self.drug:
            return self.within.overlaps(candidate, entry.start, entry.end or None)
        if self.within == EVER or (self.within == NOW and not entry.end and not target_concept.is_transient):
            # Medical history precedes screening, so only a later start date can rule an entry out.
            reference, began = self.within.get_reference_dates(candidate), parse_date_range(entry.start)
            return None if reference and began and began[0] > reference[1] else True
        covered = self.within.overlaps(
            candidate, entry.start, entry.end or (entry.start if target_concept.is_transient else "")
        )
        return None if self.within == NOW and not covered else covered
