"""Short, distinct visit names, as a data manager would give them."""

import re
from collections import Counter
from dataclasses import replace

from documents.reading.timing import events
from documents.reading.timing.labels import format_timing_label
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.prose import ProseIndex

MAX_NAME_LENGTH = 48
ABBREVIATION = re.compile(r"[A-Z][A-Za-z/-]{0,3}[A-Z]")
MEANING = r"([A-Za-z][a-z][A-Za-z \r\n-]{2,40}?) ?(?:[;,.]|\r?$)"
CONSENT = re.compile(r"informed consent", re.IGNORECASE)
PERIOD_NUMBER = re.compile(r"^(study )?(period|phase) [IV\d]+\W+", re.IGNORECASE)
BRACKETS = re.compile(r"\s*\([^()]*\)")
PARENTHETICALS = re.compile(rf"{BRACKETS.pattern}| ?± ?\d+(?= [a-z])")
# Titles that say how a visit is held, or in which period, say less than its time does.
MANNER = re.compile(r"(tele)?phone|clinic|site|remote|home|virtual|treatment|maintenance|visits?$|.$", re.I)


def expand_abbreviation(title: str, prose: ProseIndex) -> str:
    """An abbreviation's meaning, from a list such as "RT = Retrieval; ..." under the table, or else ""."""
    if not ABBREVIATION.fullmatch(title):
        return ""
    definition = re.compile(rf"\b{re.escape(title)} ?[=:,] ?{MEANING}", re.MULTILINE)
    texts = [note.text for note in prose.notes]
    texts += [text for page, text in prose.texts if page in prose.header.pages]
    match = next(filter(None, map(definition.search, texts)), None)
    return _to_initial_capital(" ".join(match[1].split())) if match else ""


def build_visit_names(columns: list[ParsedColumn]) -> list[str]:
    names = [build_visit_name(parsed) for parsed in columns]
    if columns and not any(parsed.has_any_kind(events.BEFORE_START) for parsed in columns):
        first = columns[0]
        early = any(point.spans and point.first < 0 for point in first.points.values())
        if early and not first.title and any(CONSENT.search(one) for one in first.column.activities):
            names[0] = events.SCREENING
    details = (
        format_time,
        lambda one: str(one.points.get("d", "")),
        lambda one: one.period,
        _format_visit_number,
    )
    for detail in details:
        groups: dict[str, list[int]] = {}
        for index, text in enumerate(names):
            groups.setdefault(text, []).append(index)
        for text, group in groups.items():
            extras = [detail(columns[index]) for index in group]
            for index, extra in zip(group, extras, strict=True) if len(set(extras)) > 1 else ():
                if extra and extra.lower() not in text.lower():
                    names[index] = f"{text} ({_truncate_name(extra)})"
    return make_names_unique([text or f"Visit {index}" for index, text in enumerate(names, 1)])


def make_names_unique(names: list[str]) -> list[str]:
    """Appends a counter to duplicate `names`."""
    totals, taken = Counter(names), set(names)
    seen: Counter[str] = Counter()
    result = []
    for text in names:
        unique = text
        while totals[text] > 1 and unique in taken:
            seen[text] += 1
            unique = f"{text} ({seen[text]})"
        taken.add(unique)
        result.append(unique)
    return result


def build_visit_name(parsed: ParsedColumn) -> str:
    title, time = BRACKETS.sub("", parsed.title).strip(), format_time(parsed)
    kinds = events.find_visit_kinds(parsed.title)
    if parsed.has_any_kind({events.BASELINE}) and not kinds and not parsed.points:
        return events.SCREENING if events.SCREENING in parsed.kinds or parsed.amount else events.BASELINE
    cycle = parsed.points.get("c")
    if cycle and not parsed.has_any_kind(events.BEFORE_START | events.AFTER_TREATMENT):
        return time
    if kinds and parsed.points and kinds[0] == events.EARLY_TERMINATION and len(kinds) == 1:
        return f"{time} / early termination"
    if kinds:
        return _format_kind_name(title if not parsed.points or not re.search(r"\d", title) else "", kinds)
    if title and not (time and MANNER.match(title)) and len(title) <= MAX_NAME_LENGTH:
        return title if not parsed.points else time
    if parsed.has_any_kind(events.BEFORE_START) and events.RUN_IN not in parsed.kinds:
        return parsed.kinds[0]
    if (amount := parsed.amount) and amount.anchor and amount.unit != "h":
        ends = events.normalize_anchor(amount.anchor) in events.TREATMENT_ENDS and amount.direction >= 0
        if parsed.either or ends or events.FOLLOW_UP in parsed.kinds:
            return parsed.kinds[0] if parsed.has_any_kind(events.AFTER_TREATMENT) else events.FOLLOW_UP
        if parsed.number and not parsed.points:
            return _format_visit_number(parsed)
    return _truncate_name(time) or _format_visit_number(parsed) or _truncate_name(title or parsed.period)


def _format_visit_number(parsed: ParsedColumn) -> str:
    return parsed.number and f"Visit {parsed.number.removeprefix('V')}"


def _format_kind_name(title: str, kinds: tuple[str, ...]) -> str:
    """A title in words is kept where it says more: "Safety follow-up", "Survival follow-up"."""
    text = re.sub(r"\b[A-Z][a-z]+|[A-Z]{5,}", lambda word: word[0].lower(), PERIOD_NUMBER.sub("", title))
    text = re.sub(r"follow[- ]*up|\bF/?U\b", "follow-up", re.sub(r"(?<=\w) ?- ?", "-", text), flags=re.I)
    text = re.sub(r"rando-?mi-?", "randomi", re.sub(r" (visits?|phase|period)$", "", text))
    one_word = text.isalpha() and kinds[0] in (events.UNSCHEDULED, events.RANDOMISATION, events.ENROLMENT)
    if (
        (one_word or events.FOLLOW_UP in kinds)
        and re.search(r"[a-z]{5}", text)
        and len(text) <= MAX_NAME_LENGTH
    ):
        return _to_initial_capital(text)
    return " / ".join([kinds[0], *(kind.lower() for kind in kinds[1:2])])


def _to_initial_capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def format_time(parsed: ParsedColumn) -> str:
    """The label less its brackets: "Week 4" for "Week 4 (Day 29)"."""
    week, day = parsed.get_single_value("w"), parsed.get_single_value("d")
    if week is not None and day is not None and "c" not in parsed.points and week > 1 and 1 <= day <= 7:
        return f"Week {week:g} Day {day:g}"
    return PARENTHETICALS.sub(
        "", format_timing_label(replace(parsed, amount=None) if parsed.points else parsed)
    )


def _truncate_name(text: str) -> str:
    return text if len(text) <= MAX_NAME_LENGTH else text[:MAX_NAME_LENGTH].rsplit(" ", 1)[0].rstrip(",")
