"""Resolves names in the text to visits, forms, batteries and arms. Ambiguous or unknown names
are rejected.
"""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import permutations

from ai_assistant.amendments.parser.lexicon import BACK_REFERENCE, GENERIC_NOUNS, LIMITING, NEGATED
from ai_assistant.amendments.parser.state import (
    QUOTED,
    AmendmentParseState,
    ClauseParseError,
    match_full_text,
    search_text,
)
from ai_assistant.amendments.parser.time_expressions import (
    AND,
    POINT,
    ScheduleCalendar,
    expand_timepoint_list,
)
from documents.reading.timing.events import VOCABULARY, find_visit_kinds
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, StudyEventDef
from metricis.design.checks.printed_timing import parse_printed_timing
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.library.matching import match_activity_name
from metricis.text.names import ARTICLES, is_abbreviation, normalize_name

FORM_NOUNS = GENERIC_NOUNS | {
    "blood",
    "safety",
    "laboratory",
    "examination",
    "survey",
    "score",
    "placed",
    "placement",
}
# A schedule row may state a limit or a condition after the name: "MMSE 10-23", "CT scan (if needed)".
NAME_QUALIFIER = re.compile(r"\(.*\)|[<>≤≥]=? ?[\d.]+|\s\d+ ?[-–] ?\d+$")
# Full names that the initials of their usual abbreviation do not spell.
ABBREVIATED_NAMES = {
    r"neuropsychiatric inventory": "NPI",
    r"alzheimer's disease assessment scale\W+cognitive(?: subscale)?": "ADAS-Cog",
    r"clinician's interview.based impression of change": "CIBIC",
    r"mini.mental(?: state| status)?(?: exam\w*)?": "MMSE",
    r"apolipoprotein e|\bapoe\b": "Apo E",
    r"\b(?:pk|pharmacokinetics?)\b(?: plasma)?": "plasma",
    r"\bholter\b": "ambulatory ECG",
    r"(?<=cibic)[ -]plus": "+",
}
# No name of a new thing has these: where they stand, the clause says something more.
RESERVED = (
    rf"{LIMITING}|{NEGATED}|{BACK_REFERENCE}|[±:?()]|\b(?:at|to|from|by|with|for|in|on"
    r"|after|before|every|all|each"
    r"|per|as|than|and|is|are|be|will|should|may|might|maybe|who|which|where|some|more|other|any|something"
    r"|notes?|visits?|windows?|weeks?|days?|months?|cycles?|weekly|daily|monthly|twice|sites?|arms?|cohorts?"
    r"|participants?|patients?|subjects?|criteri\w+|batter\w+|optional|add|remove|drop"
    r"|delete|move|make|change)\b"
    r"|^(?:two|three|four|second|third|another|repeat|[2-9]x?) "
)
MAX_NEW_NAME_WORDS = 6


def tokenize_name(text: str, apart: Set[str] = ARTICLES) -> list[str]:
    words = normalize_name(text, frozenset())
    # The "A" of "Battery A" is no article.
    return [w for n, w in enumerate(words) if w not in apart or (w == "a" and n == len(words) - 1)]


def parse_new_name(state: AmendmentParseState, text: str) -> str:
    """A name for something new: a quotation, or a few plain words."""
    if not match_full_text(QUOTED, text) and (
        search_text(RESERVED, text) or not 0 < len(text.split()) <= MAX_NEW_NAME_WORDS
    ):
        raise ClauseParseError(
            f"“{state.restore_quotes(text)}” is not understood. If it is a name, put it in quotes."
        )
    name = state.restore_quotes(text)
    return name[:1].upper() + name[1:] if name.split()[:1] == name.lower().split()[:1] else name


def _find_unique_match[A: Artifact](
    literal_text: str, pool: Sequence[A], *tests: Callable[[A], object]
) -> A | None:
    """The only artifact to pass the first test that any passes."""
    for test in tests:
        found = list(filter(test, pool))
        if len(found) > 1:
            raise ClauseParseError(
                f"“{literal_text}” could be {format_list([a.name for a in found])}. Name the one you mean."
            )
        if found:
            return found[0]
    return None


def resolve_visit(state: AmendmentParseState, text: str) -> StudyEventDef:
    """A visit that an earlier clause has moved or renamed still answers to its old name."""
    literal_text = state.restore_quotes(text)
    found = _find_visit_by_name(state.design, literal_text) or _find_visit_by_name(state.base, literal_text)
    if not (current := found and state.design.get(StudyEventDef, found.oid)):
        raise ClauseParseError(f"The design has no visit “{literal_text}”.")
    return current


def _find_visit_by_name(design: Design, literal_text: str) -> StudyEventDef | None:
    if both := match_full_text(r"(.+?) \((.+)\)(?: visit)?", literal_text):
        first, second = _find_visit_by_name(design, both[1]), _find_visit_by_name(design, both[2])
        if first and first == second:
            return first
    core = re.sub(
        r"(?i)^(?:the )?(?:visit (?:at |on |(?=(?:week|day|month) )))?| (?:study "
        r"|clinic )?(?:visit|time ?point)s?$",
        "",
        literal_text,
    )
    asked, pool = tokenize_name(core), design.visits
    if not asked:
        return None
    tests: list[Callable[[StudyEventDef], object]] = [
        lambda v: tokenize_name(literal_text) == tokenize_name(v.name) or literal_text == v.oid,
        lambda v: asked == tokenize_name(re.sub(r"(?i) visit$", "", v.name)),
        lambda v: (
            asked == tokenize_name(v.label)
            or (v.number and asked == ["visit", *tokenize_name(v.number, {"visit"})])
        ),
    ]
    if match_full_text(rf"{POINT}|\d+[ -](?:week|month)", core):
        return _find_unique_match(literal_text, pool, *tests) or _find_visit_at_timepoint(pool, core)
    if match_full_text(r"(?:last|final)(?: study| clinic)?", core) and (
        dated := [v for v in pool if v.type == "scheduled"]
    ):
        return _find_unique_match(literal_text, pool, *tests) or (
            dated[-1] if len({v.schedule for v in pool}) == 1 else None
        )
    if not search_text(rf"{LIMITING}|{NEGATED}", core):
        tests.append(lambda v: asked != ["visit"] and _contains_sequence(asked, tokenize_name(v.name)))
    if kind := _parse_visit_kind(core):
        tests.append(lambda v: kind in find_visit_kinds(f"{v.name} {v.label}".strip()))
        tests.append(lambda v: kind in ("Baseline", "Randomisation") and v.is_day_zero)
    return _find_unique_match(literal_text, pool, *tests)


def _parse_visit_kind(text: str) -> str:
    """The kind of visit that the whole text names, such as "EOT"."""
    for kind, (_, short) in VOCABULARY.items():
        if tokenize_name(text) == tokenize_name(kind) or (short and match_full_text(short, text)):
            return kind
    return ""


def _contains_sequence(part: list[str], whole: list[str]) -> bool:
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))


def _find_visit_at_timepoint(pool: list[StudyEventDef], point: str) -> StudyEventDef | None:
    """The visit that prints this time or, failing that, falls on it."""
    asked = tokenize_name(point)
    printing = _find_unique_match(
        point,
        pool,
        lambda v: any(
            any(parse_printed_timing(text)) and _contains_sequence(asked, tokenize_name(text))
            for text in (v.name, v.label)
        ),
    )
    if printing:
        return printing
    days = {}
    for schedule in {v.schedule for v in pool}:
        moment = ScheduleCalendar([v for v in pool if v.schedule == schedule]).parse_timepoint(point)
        days[schedule] = moment and moment.day
    return _find_unique_match(
        point, pool, lambda v: v.target_day is not None and v.target_day == days[v.schedule]
    )


def resolve_visits(state: AmendmentParseState, text: str) -> list[StudyEventDef]:
    """A list, a range, or all visits with exceptions. They become the state's subject."""
    found = list({v.oid: v for v in _parse_visit_list(state, text.strip())}.values())
    if not found:
        raise ClauseParseError(f"No visit is among “{state.restore_quotes(text)}”.")
    state.subject = tuple(v.oid for v in found)
    return found


def _parse_visit_list(state: AmendmentParseState, text: str) -> list[StudyEventDef]:
    scheduled = [v for v in state.design.visits if v.type == "scheduled"]
    every = r"(?:all|every|each)(?: of)?(?: the)?(?: (?:scheduled|study|clinic))*"
    if match_full_text(r"it|them|there|(?:that|this|the new|the same|those|these|both) visits?", text):
        return [v for v in state.design.visits if v.oid in state.subject]
    if apart := match_full_text(
        r"(.+?),? \(?(?:except(?: for| at)?|other than|apart from|excluding) (.+?)\)?", text
    ):
        left_out = _parse_visit_list(state, apart[2])
        return [v for v in _parse_visit_list(state, apart[1]) if v not in left_out]
    if "; " in text:
        return [visit for part in text.split("; ") for visit in _parse_visit_list(state, part)]
    if (both := match_full_text(r"(.+?)(?: visits?)? \((.+)\)", text)) and not _is_visit_name(state, text):
        if not search_text(r"\d", both[1]) and not _find_visit_by_name(state.design, both[1]):
            return _parse_visit_list(state, both[2])  # The first part only describes the visit.
        first_list, second_list = (_parse_visit_list(state, part) for part in both.groups())
        if first_list != second_list:
            raise ClauseParseError(f"{both[1]} and {both[2]} are not the same in this design.")
        return first_list
    if match_full_text(rf"{every} visits?", text):
        return scheduled
    if match_full_text(rf"{every} post-? ?(?:baseline|randomi[sz]ation) visits?", text):
        zero = [v for v in scheduled if v.is_day_zero]
        return _split_schedule_at(scheduled, zero[0])[1] if zero else []
    span = re.sub(rf"(?i)^(?:{every} )?visits? (?=from|after|before|between|up to|starting)", "", text)
    onwards = r" (?:on|onwards?|and (?:later|beyond|after|onwards?|all (?:later|subsequent) visits))"
    if start := match_full_text(rf"(?:from |starting (?:at |from |with )?)?(.+){onwards}", span):
        first = resolve_visit(state, start[1])
        return [first, *_split_schedule_at(scheduled, first)[1]]
    ends = match_full_text(
        r"(?:from )?(.+?)(?: to | through | until |(?<=\d) ?- ?)(.+?)(?: inclusive)?", span
    )
    if ends and not (search_text(AND, span) or _is_visit_name(state, span)):
        first, last = (resolve_visit(state, name) for name in expand_timepoint_list(f"{ends[1]}, {ends[2]}"))
        later = _split_schedule_at(scheduled, first)[1]
        return [first, *later[: later.index(last) + 1]] if last in later else []
    if side := match_full_text(r"(from|starting(?: at| from| with)?|after|before|up to) (.+)", span):
        edge = resolve_visit(state, side[2])
        earlier, later = _split_schedule_at(scheduled, edge)
        sides = {"after": later, "before": earlier, "up to": [*earlier, edge]}
        return sides.get(side[1].lower(), [edge, *later])
    names = [text] if _is_visit_name(state, text) else expand_timepoint_list(re.sub(r"(?i)^both ", "", text))
    return [resolve_visit(state, name) for name in names]


def _is_visit_name(state: AmendmentParseState, text: str) -> bool:
    return any(
        tokenize_name(state.restore_quotes(text)) in (tokenize_name(v.name), tokenize_name(v.label) or None)
        for v in state.design.visits
    )


def _split_schedule_at(
    scheduled: list[StudyEventDef], edge: StudyEventDef
) -> tuple[list[StudyEventDef], ...]:
    """The visits of its own schedule before it, and those after it."""
    track = [v for v in scheduled if v.schedule == edge.schedule]
    if edge not in track:
        raise ClauseParseError(f"{edge.name} is not a scheduled visit, so nothing comes before or after it.")
    return track[: track.index(edge)], track[track.index(edge) + 1 :]


def resolve_battery(state: AmendmentParseState, text: str) -> BatteryVersion | None:
    literal_text, apart = state.restore_quotes(text), ARTICLES | {"battery"}
    asked, named = tokenize_name(literal_text, apart), "battery" in tokenize_name(literal_text)
    found = _find_unique_match(
        literal_text,
        state.design.all(BatteryVersion),
        lambda b: asked == tokenize_name(b.name, apart) or literal_text == b.oid,
        lambda b: named and _contains_sequence(asked, tokenize_name(b.name)),
        lambda b: named and asked in (["cognitive"], ["current"], ["existing"]),
    )
    if named and not found and not search_text(AND, literal_text):
        raise ClauseParseError(f"The design has no battery “{literal_text}”. Design it first, then link it.")
    return found


def resolve_form(state: AmendmentParseState, text: str) -> tuple[FormDef | None, bool]:
    """The design's form for an activity, and whether the words name all of it and nothing else."""
    literal_text, pool = state.restore_quotes(text), state.design.forms
    if exact := _find_unique_match(
        literal_text,
        pool,
        lambda f: tokenize_name(literal_text) == tokenize_name(f.name) or literal_text == f.oid,
    ):
        return exact, True
    if both := match_full_text(r"(.+) \((.+)\)", text):
        matches = [match for part in both.groups() if (match := resolve_form(state, part))[0]]
        is_same = len({form.oid for form, _ in matches if form}) == 1
        return (matches[0][0], any(is_whole for _, is_whole in matches)) if is_same else (None, False)
    for full_name, abbreviation in ABBREVIATED_NAMES.items():
        if not any(search_text(full_name, form.name) for form in pool):
            literal_text = re.sub(full_name, abbreviation, literal_text, flags=re.IGNORECASE)
    asked = _tokenize_form_name(literal_text)
    if not asked or search_text(RESERVED, re.sub(r"(?i) (?:for|of) ", " ", text)):
        return None, False
    meant = match_concept_keys(re.sub(r"(?i:^(?:an?|the) )|(?<=[A-Z])s$", "", literal_text))
    meant = meant or match_concept_keys(" ".join(asked))
    if same := _find_unique_match(
        literal_text,
        pool,
        lambda f: asked in (_tokenize_form_name(f.name), _tokenize_form_name(NAME_QUALIFIER.sub("", f.name))),
        lambda f: set(asked) == set(_tokenize_form_name(f.name)),
        lambda f: meant and meant == match_concept_keys(f.name),
        lambda f: any(is_abbreviation(a, b) for a, b in permutations([literal_text, f.name]) if a.isupper()),
        lambda f: any(
            asked == _tokenize_form_name(short) for short in re.findall(r"\(([A-Z][^()]*[A-Z+])\)", f.name)
        ),
        lambda f: meant == {"vital_signs"} and meant < match_concept_keys(f.name),
    ):
        return same, True
    wider = _find_unique_match(
        literal_text,
        pool,
        lambda f: meant and meant < match_concept_keys(f.name),
        lambda f: _contains_sequence(asked, tokenize_name(f.name)),
    )
    # Words that leave out only a prefix or a suffix of a name with one subject still name all of it.
    is_whole = not meant and not (wider and search_text(r"[/,&]| and ", wider.name))
    if not wider:
        return None, False
    if not meant and len(asked) > 1 and _tokenize_form_name(wider.name)[: len(asked)] == asked:
        return wider, is_whole
    return wider, bool(is_whole and 2 * len("".join(asked)) >= len("".join(_tokenize_form_name(wider.name))))


def _tokenize_form_name(text: str) -> list[str]:
    """Drops generic words, unless the name has no others."""
    words = tokenize_name(re.sub(r"(?<=[A-Z])s\b", "", text), ARTICLES | {"for", "of"})
    return [word for word in words if word not in FORM_NOUNS or word == "x"] or words


def match_concept_keys(name: str) -> set[str]:
    """The standard concepts that make up the whole of a name."""
    match = match_activity_name(name)
    return {concept.key for concept in match.concepts} if match and not match.uncovered else set()


def split_activity_names(state: AmendmentParseState, text: str) -> Iterator[str]:
    """The entries of a list. A name in the design may itself hold "and" or a comma."""
    parts = re.split(r"(?i)(,? and |,? & |,? plus |,? as well as | \+ |, )", re.sub(r"(?i)^both ", "", text))
    known = [
        tokenize_name(artifact.name) for artifact in (*state.design.forms, *state.design.all(BatteryVersion))
    ]
    # "Chemistry and hematology" may be the two halves of one form.
    combined = [keys for form in state.design.forms if len(keys := match_concept_keys(form.name)) > 1]

    def is_one_name(name: str) -> bool:
        return tokenize_name(name) in known or match_concept_keys(name) in combined

    start = 0
    while start < len(parts):
        ends = range(len(parts), start, -2)
        end = next((n for n in ends if is_one_name("".join(parts[start:n]))), start + 1)
        yield "".join(parts[start:end])
        start = end + 1


def resolve_arm(state: AmendmentParseState, text: str) -> Arm:
    literal_text, apart = state.restore_quotes(text), ARTICLES | {"arm", "group", "cohort", "treatment"}
    asked = tokenize_name(literal_text, apart)
    found = _find_unique_match(
        literal_text,
        state.design.all(Arm),
        lambda a: asked == tokenize_name(a.name, apart) or literal_text == a.oid,
        lambda a: asked and _contains_sequence(asked, tokenize_name(a.name)),
    )
    if not found:
        raise ClauseParseError(f"The design has no arm “{literal_text}”.")
    return found
