"""Design checks for values that differ from their cited source.

All are warnings, because the source may have been misread.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from unicodedata import normalize

from metricis.design.artifacts import Key
from metricis.design.artifacts.schedule import EligibilityCriterion, StudyEventDef
from metricis.design.checks.context import CheckContext
from metricis.design.checks.finding import DesignFinding, register_warning
from metricis.design.checks.printed_timing import DASHES, parse_printed_timing
from metricis.design.formatting import format_list, format_window
from metricis.design.proposals import SourceCitation
from metricis.text.normalization import fold_case

MARKED_FORMS_LOCATOR = "Marked in this column"
"""The `locator` of a visit's source that quotes the forms marked in its column, one a line."""

MARKED_ROW_PREFIX = "Row: "
"""Starts a line of that quotation for a row that is a log, or shares its form with others."""
SCHEDULE_ROW_LOCATOR = "Schedule row"
"""The `locator` of a form's source that cites one of its rows in a PDF."""

SOURCE_FIX = "Compare it with the cited page; correct it, or note why it differs."
SOURCE_DAY = register_warning("source_day", SOURCE_FIX)
SOURCE_WINDOW = register_warning("source_window", SOURCE_FIX)
SOURCE_FORMS = register_warning("source_forms", SOURCE_FIX)
SOURCE_CRITERION = register_warning("source_criterion", SOURCE_FIX)

# A quotation starts with a list marker such as "[31b]", which the criterion text omits.
LIST_MARKER_LENGTH = 8
ELEMENT = re.compile(r'\S+ \S+="')
NUMBER = re.compile(r"\d+(?:\.\d+)?")
SYMMETRIC_WINDOW = re.compile(
    r"(?:±|\+\s*/?\s*-|plus or minus|within(?= \d+ \w+ of (?:\w+ )?(?:scheduled|planned|target)))"
    r"\s*(\d{1,4})\s*(w|h|m)?"
)
ASYMMETRIC_WINDOW = re.compile(
    r"(?:^|[|(])\s*(?:-?(\d{1,3})\s*(?:to|/)\s*)?\+\s*(\d{1,3})\s*(?:d\w*\s*)?(?=$|[|)])"
)


def check_sources(context: CheckContext) -> Iterator[DesignFinding]:
    if not context.sources:
        return
    form_names = {form.form_oid: form.name for form in context.design.forms}
    known = set(form_names.values())
    for visit in context.design.visits:
        sources = _list_text_sources(context, visit.key)
        if quotes := [
            source.quote for source in sources if source.locator != MARKED_FORMS_LOCATOR and source.quote
        ]:
            yield from _check_target_day(visit, quotes)
            yield from _check_window(visit, quotes)
        if marks := [source.quote for source in sources if source.locator == MARKED_FORMS_LOCATOR]:
            marked = {name for quote in marks for name in quote.split("\n")}
            visit_form_names = {
                ref.form_oid: form_names[ref.form_oid] for ref in visit.forms if ref.form_oid in form_names
            }
            # A form that was renamed, rejected or added manually has no schedule row to compare with.
            if missing_forms := sorted((marked & known) - set(visit_form_names.values())):
                yield SOURCE_FORMS.build_finding(
                    visit,
                    f"The source marks {format_list(missing_forms)} at {visit.name}; the design does not.",
                )
            if extra := [
                name
                for oid, name in visit_form_names.items()
                if name not in marked and _is_schedule_row(context, oid, name)
            ]:
                yield SOURCE_FORMS.build_finding(
                    visit, f"The source does not mark {format_list(extra)} at {visit.name}."
                )
    for criterion in context.all(EligibilityCriterion):
        if cited := _list_text_sources(context, criterion.key):
            yield from _check_criterion(criterion, cited)


def _list_text_sources(context: CheckContext, key: Key) -> list[SourceCitation]:
    """Excludes sources from imported files, which quote an element's attributes and not protocol text."""
    return [source for source in context.sources.get(key, []) if not ELEMENT.match(source.quote)]


def _is_schedule_row(context: CheckContext, oid: str, name: str) -> bool:
    return any(
        fold_case(name) in fold_case(source.quote) for source in context.sources.get(("form_def", oid), [])
    )


@lru_cache(maxsize=8192)
def _parse_candidate_days(quote: str) -> frozenset[int]:
    """Returns every target day that a number in `quote` could mean, as a day or as a week."""
    text = SYMMETRIC_WINDOW.sub("", quote.casefold().translate(DASHES))
    backwards = re.search("[≤<]|within|before|prior|screening", text)
    days = set()
    for minus, digits in re.findall(r"(-\s*)?(\d{0,5}\.\d|\d{1,5})", text):
        for n in (float(digits), -float(digits)) if minus or backwards else (float(digits),):
            days |= {round(day) for day in (n, n - 1, 7 * n, 7 * n - 1, 7 * n - 7)}
    return frozenset(days)


def _check_target_day(visit: StudyEventDef, quotes: list[str]) -> Iterator[DesignFinding]:
    day, label = visit.target_day, parse_printed_timing(visit.label)
    # Cycles and months need a length in days that the header may not state.
    if not day or label.cycle or label.month or re.search("(?i)cycle|month|year|hour", quotes[0]):
        return
    possible = [_parse_candidate_days(quote) for quote in quotes]
    if possible[0] and not any(day in days for days in possible):
        yield SOURCE_DAY.build_finding(
            visit, f"{visit.name} is on day {day}, but its source reads “{quotes[0][:200]}”."
        )


@lru_cache(maxsize=8192)
def _parse_windows(quote: str) -> frozenset[tuple[int, int]]:
    text = quote.casefold().translate(DASHES)
    symmetric = [
        int(n) * (7 if unit else 1) for n, unit in SYMMETRIC_WINDOW.findall(text) if unit in ("", "w")
    ]
    asymmetric = [(int(before or 0), int(after)) for before, after in ASYMMETRIC_WINDOW.findall(text)]
    return frozenset([*((n, n) for n in symmetric), *asymmetric])


def _check_window(visit: StudyEventDef, quotes: list[str]) -> Iterator[DesignFinding]:
    """Compares with the header's window (`quotes[0]`) if it has one, else with that of any cited footnote or
    sentence.
    """
    label = parse_printed_timing(visit.label)
    if any(limits and limits[0] != limits[1] for limits in (label.day, label.week)):
        return
    # A footnote's window may apply to a procedure, so it is ignored when the visit has no window.
    cited = quotes if format_window(visit) else []
    printed = _parse_windows(quotes[0]) or frozenset().union(*map(_parse_windows, cited))
    if printed and (visit.window_before, visit.window_after) not in printed:
        quote = next(quote for quote in quotes if _parse_windows(quote))
        window_description = f"a window of {format_window(visit)}" if format_window(visit) else "no window"
        yield SOURCE_WINDOW.build_finding(
            visit, f"{visit.name} has {window_description}, but its source reads “{quote[:200]}”."
        )


@lru_cache(maxsize=2048)
def _find_unquoted_numbers(text: str, quote: str) -> tuple[str, ...]:
    """Returns the numbers in `text` that `quote` lacks.

    If `quote` is truncated, `text` is compared only up to its length.
    """
    text, quote = (fold_case(normalize("NFKC", side)) for side in (text, quote))
    compared_length = len(text) if len(text) <= len(quote) else len(quote) - LIST_MARKER_LENGTH
    printed = set(NUMBER.findall(quote))
    return tuple(
        dict.fromkeys(
            m[0] for m in NUMBER.finditer(text) if m.end() <= compared_length and m[0] not in printed
        )
    )


def _check_criterion(
    criterion: EligibilityCriterion, sources: list[SourceCitation]
) -> Iterator[DesignFinding]:
    if unquoted_numbers := _find_unquoted_numbers(
        criterion.text, " ".join(source.quote for source in sources)
    ):
        yield SOURCE_CRITERION.build_finding(
            criterion, f"{criterion.name} says {format_list(unquoted_numbers)}; its source does not."
        )
    section = sources[0].section.casefold()
    other = "exclusion" if criterion.kind == "inclusion" else "inclusion"
    if other in section and criterion.kind not in section:
        yield SOURCE_CRITERION.build_finding(
            criterion, f"{criterion.name} is an {criterion.kind}, but comes from “{sources[0].section}”."
        )
