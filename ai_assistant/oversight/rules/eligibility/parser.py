"""Parses a statement about age, sex, measurements or history. Every word must be consumed."""

import re
from collections.abc import Callable
from dataclasses import replace

from ai_assistant.oversight.rules.eligibility.clauses import (
    EVER,
    NOW,
    AgeClause,
    CompoundClause,
    EligibilityClause,
    HistoryClause,
    LookbackPeriod,
    MeasurementClause,
    NegatedClause,
    SexClause,
    UnanimousClause,
)
from ai_assistant.oversight.rules.eligibility.vocabulary import (
    get_term_matcher,
    is_known_measure,
    normalize_measure_name,
    normalize_term,
)
from metricis.text.durations import Duration
from metricis.text.intervals import Interval, canonicalize_comparisons, parse_interval
from metricis.text.numbers import NUMBER
from metricis.text.units import MEASUREMENT_UNIT, TIME_UNIT

Aliases = dict[str, str]
"""Each abbreviation that a criterion introduces, with the word that it follows."""

MAX_PARTS, MAX_NAME_WORDS = 8, 6
SIGN = "[<>≤≥=]"
UNIT = rf"(?:years?|{MEASUREMENT_UNIT})"
FORMULA = (
    r"(?:simplified |4-variable )*(?:ckd-epi|mdrd|modification of diet in renal disease|cockcroft[ -]gault)"
    r"(?: (?:formula|equation))?"
)
# Applied in order, each to the output of the previous one.
REWRITES = [
    (r"\((?:see |refer to )?(?:attachment|appendix|section|table) [\w. -]{1,20}\)", ""),
    (r",? \(?inclusive\)?", ""),
    (r"\(si: ?", "("),
    (rf",? \((?:as )?(?:(?:determined|estimated|calculated) )?(?:(?:by|using) (?:the )?)?{FORMULA}\)", ""),
    (rf",? (?:as )?(?:(?:determined|estimated|calculated) )?(?:by|using) (?:the )?{FORMULA}", ""),
    (r" \((?:central|local) lab(?:oratory)?\)|^(?:central|local) lab(?:oratory)? (?=[a-z])", ""),
    (r",? as (?:calculated|estimated) using the method standard for the institution", ""),
    (r"(?<=life expectancy )(.{1,30}?),? as (?:assessed|judged) by the investigator", r"\1"),
    (r"(?:visit 1|first visit) ?\(screening(?: visit)?\)|(?<!\()visit 1(?!\d)", "enrollment"),
    (r",? as determined(?= at )|(?<=\d) (?=000\b)", ""),
    (r"(?<=\d) ?/ ?(?=[a-zμ])", "/"),
    (r"(?<=[a-z]) must be within (?=\d[\d.]* ?(?:x|times))", " ≤"),
    (r"(?<=[a-z]) must be (?=[<>≤≥])", " "),
    (r"upper limit of (?:the )?normal(?: range)?(?: \(uln\))?", "uln"),
    (r"\b(?:years?[ -]old|years? of age)\b", "years ª"),
    (
        rf"\b({NUMBER})( ?{UNIT})?( ª)? (?:or|and) (?:older|over|above|more|greater|higher)\b(?! \d)",
        r"≥\1\2\3",
    ),
    (rf"\b({NUMBER})( ?{UNIT})?( ª)? (?:or|and) (?:younger|under|below|less|lower)\b(?! \d)", r"≤\1\2\3"),
    (r",? as (?:measured|determined|assessed) by (?:the |a )?(?:central|local) lab(?:oratory)?", ""),
    (
        r",? (?:at|during) (?:the )?(?:time of )?(?:screening(?: visit)?|enroll?ment|study entry"
        r"|(?:signing (?:the )?)?(?:informed )?consent(?: form)?)(?: \(visit 1\))?(?=$|[.,]| and | or )",
        "",
    ),
    (r"\btype 1 or (?:type )?2 (diabetes(?: mellitus)?)", r"type 1 \1 or type 2 \1"),
    (r"\band/or\b", "or"),
    # Drop the name of the formula: the user who enters the value is responsible for it.
    (
        r" \([\w -]{3,40} (?:formula|equation)\)",
        "",
    ),
    (
        r"^(?:[a-z]+ ){0,3}(?:disease|impairment|function|obesity|hypertension|blood pressure),? "
        r"(?:as )?defined (?:as|by) ",
        "",
    ),
]
SUBJECT = re.compile(
    r"^(?:(?:the |all )?(?:patients?|subjects?|participants?) )?(?:who )?(?:must )?"
    r"(?:(?:are|is|be|have had|has had|have|has|had|with) )?(?:an? )?"
)
WITHIN = re.compile(
    r",? (?:within|in|during) (?:the )?(?:(?:last|past|previous|preceding) )?(?:(\d{1,4}) )?"
    r"(day|week|month|year)s?(?: (?:prior to|before|of) (?:the )?(?:day of |study )?(?:(screening)(?: visit)?"
    r"|(randomi[sz]ation|(?:first )?dos(?:e|ing)|baseline|day 1)|enroll?ment|entry))?(?=$| of )"
)
# Wording that can reverse or narrow what stands beside it.
QUALIFIED = re.compile(
    r"\b(?:except\w*|unless|other than|excluding|but|however|if|when|provided|allowed|permitted|eligible|may"
    r"|note|only|not|without|opinion|judge?ment|either|both|who|which|that|whichever)\b"
)
# "100.000/mm3" is a hundred thousand in much of Europe.
DOTTED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d00(?!\d)")
SEX = r"(?:(post-?menopausal) )?(males?|m[ae]n|females?|wom[ae]n)"
SEX += r"( (?:of non-?|not of )child-?bearing potential)?"
PEOPLE = re.compile(rf"(?:adult )?{SEX}(?:,? (?:and|or) {SEX})?(?: (?:patients?|subjects?|participants?))?\b")
HISTORY = (
    r"(?:(?:known|documented|prior|previous|personal|lifetime|medical|any|current or) )*"
    r"history(?: or presence)? of |(?:prior|previous) "
)
PRESENT = r"(?:(?:known|documented|clinical|confirmed|current) )*"
PRESENT += r"(?:diagnosis of|diagnosed with|presence of) |known "
TAKING = (
    r"(?:(prior|previous) |current(?:ly)? |concomitant |concurrent )?"
    r"(?:use of|used|taking|treatment with"
    r"|(?:been )?treated with|(?:receiving |received )?(?:therapy|treatment) with|receiving) (?:an? |any )?"
)


def normalize_criterion(text: str, aliases: Aliases) -> str:
    """Lower case, with one way to write each comparison. "ª" marks a number of years as an age."""

    def replace_abbreviation(match: re.Match[str]) -> str:
        # "(BMI)" restates the words before it. "(NYHA)" or "(IV)" after "heart failure" would narrow them.
        letters, words = re.findall(r"[a-z\d]", match[1].lower()), text[: match.start()].lower().split()[-6:]
        spelled = re.search(rf"\b{'.*'.join(letters)}", " ".join(words)) and set(match[1]) - set("IV")
        listed = normalize_measure_name(match[1]) in (
            normalize_measure_name(" ".join(words[n:])) for n in range(len(words))
        )
        if not (spelled or listed):
            return match[0]
        aliases[match[1]] = words[-1]
        return ""

    text = re.sub(r" ?[(\[]((?=[\w-]*[A-Z][\w-]*[A-Z])[\w-]{2,10})[)\]]", replace_abbreviation, text)
    text = canonicalize_comparisons(text).text.replace("×", "x")
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    return re.sub(rf" ?({SIGN}) ?", r" \1", text).strip(" .;")


def _parse_range(text: str) -> Interval | None:
    """Parse a range with no word of age and no time unit but years. The unit stays as written."""
    interval = parse_interval(text)
    if not interval or re.search(rf"\bage|\d[ -]?(?!y){TIME_UNIT}", text):
        return None
    unit = re.search(rf"\d ?({UNIT})$", text)
    return replace(interval, unit=unit[1]) if unit else interval


def _parse_equivalent_ranges(text: str) -> tuple[Interval, ...] | None:
    """A range, and its restatement in other units: "≥48 mmol/mol (6.5%)"."""
    main, _, bracketed = text.removesuffix(")").partition(" (")
    if not (first := _parse_range(main)):
        return None
    if not bracketed:
        return (first,)
    sign = re.match(SIGN, main) if None in (first.low, first.high) or first.low == first.high else None
    second = _parse_range(bracketed.strip()) or (_parse_range(sign[0] + bracketed) if sign else None)
    restates = (
        second
        and second.unit != first.unit
        and (None in (second.low, second.high)) == (None in (first.low, first.high))
    )
    return (first, second) if second and restates else None


def _parse_age_clause(text: str) -> EligibilityClause | None:
    match = re.fullmatch(r"(?:adults?,? )?(?:(aged?|ages) (?:of |is )?)?(.+?)( ª)?", text)
    years = _parse_range(match[2].replace(" ª", "")) if match and (match[1] or "ª" in text) else None
    return AgeClause(years) if years and years.unit in ("", "year", "years") else None


def _parse_sex_clause(
    text: str, parse_remainder: Callable[[str], EligibilityClause | None]
) -> EligibilityClause | None:
    if not (match := PEOPLE.match(text)):
        return None
    allowed = {}
    for before, sex, after in (match.groups()[:3], match.groups()[3:]):
        if sex:
            also = "postmenopausal" if before else "not of childbearing potential" if after else ""
            allowed["M" if sex[0] == "m" else "F"] = also
    sexes, rest = SexClause(tuple(allowed.items())), re.sub(r"^,? ?(?:and )?", "", text[match.end() :])
    if text.startswith("adult") and not rest:
        return None
    if not rest:
        return sexes
    # "Women aged over 45 must…" and "women with…" speak of women only, and do not rule men out.
    more = parse_remainder(rest) if len(allowed) == 2 else _parse_age_clause(rest)
    return CompoundClause((sexes, more), every=True) if more else None


def _extract_lookback(text: str) -> tuple[str, LookbackPeriod | None]:
    """The text without its time limit, and that limit."""
    match = WITHIN.search(text)
    if not match or (match.end() < len(text) and not text[: match.start()].endswith("history")):
        return text, None
    duration = Duration(int(match[1] or 1), match[2])
    before = "screening" if match[3] else "start" if match[4] else ""
    return text[: match.start()] + text[match.end() :], LookbackPeriod(duration, before)


def _list_measure_names(name: str, aliases: Aliases) -> tuple[str, ...]:
    """The name, and an abbreviation of the whole of it: BMI does not stand for "body mass index change"."""
    ends = (short for short, word in aliases.items() if normalize_term(name).endswith(normalize_term(word)))
    return name, *(s for s in ends if s[0].lower() == name[0] and len(normalize_term(name).split()) <= len(s))


def _parse_shared_limit(names: str, amount: str, aliases: Aliases) -> EligibilityClause | None:
    """One limit for two measurements. Before an upper limit, "or" is often written where both are meant."""
    pair = re.fullmatch(r"(.+?)( or | and |/)(.+?)(?: concentrations?)?", names)
    if not (pair and is_known_measure(pair[1]) and is_known_measure(pair[3])):
        return None
    if not (ranges := _parse_equivalent_ranges(amount)):
        return None
    parts = tuple(
        MeasurementClause(_list_measure_names(name, aliases), ranges) for name in (pair[1], pair[3])
    )
    if pair[2] == (" or " if ranges[0].high is None else " and "):
        return CompoundClause(parts, every=pair[2] == " and ")
    return UnanimousClause(parts)


def _parse_measurement_clause(text: str, aliases: Aliases) -> EligibilityClause | None:
    text, within = _extract_lookback(text)
    for start in re.finditer(rf"(?::| of| is)? (?={SIGN}|between |from |\d)", text[:120]):
        name, amount = text[: start.start()], text[start.end() :]
        if scale := re.search(r" on the ([\w -]+)$", amount):
            name, amount = f"{scale[1]} {name}", amount[: scale.start()]
        if not within and (shared := _parse_shared_limit(name, amount, aliases)):
            return shared
        if name.removeprefix("estimated ") == "life expectancy" and (limit := parse_interval(amount)):
            return MeasurementClause(("life expectancy",), (limit,))
        if not re.fullmatch(r"[a-z][\w'’ -]*", name) or re.search(r"\b(?:and|or|with|no)\b", name):
            return None
        if re.search(r"\b(?:visit|day|week|month|cycle)$", name):
            return None
        if not (is_known_measure(name) or 0 < len(normalize_term(name).split()) <= MAX_NAME_WORDS):
            return None
        # "0 or 1", or "<50 or >100 bpm", where the last unit serves for both.
        sides = [re.sub(r"^(?=\d$)", "=", side) for side in re.split(r",? or |, ", amount)]
        if (
            len(sides) > 1
            and re.fullmatch(rf"{SIGN}{NUMBER}", sides[0])
            and (last := _parse_range(sides[-1]))
        ):
            sides[0] += last.unit
        options = [_parse_equivalent_ranges(side) for side in sides]
        if all(options) and (len(sides) == 1 or " or " in amount):
            parts = tuple(
                MeasurementClause(_list_measure_names(name, aliases), ranges, within)
                for ranges in options
                if ranges
            )
            return CompoundClause(parts, every=False)
    return None


def _parse_history_clause(text: str) -> EligibilityClause | None:
    text, within = _extract_lookback(text)
    if denied := re.match(r"no (?=(?:\w+ )?(?:history|use|diagnosis) of )", text):
        text = text[denied.end() :]
    taking, history, present = (re.match(pattern, text) for pattern in (TAKING, HISTORY, PRESENT))
    opening = taking or history or present
    listed = text[opening.end() :] if opening else text
    names = [re.sub(r"^(?:an?|any) ", "", name) for name in re.split(r",? or |, ", listed)]
    if not all(re.fullmatch(r"[a-z][\w'’-]*(?: [\w'’-]+){0,4}", name) for name in names):
        return None
    known = all(get_term_matcher(name, drug=bool(taking)).known for name in names)
    # In "severe asthma or COPD" an unknown word may govern the whole list. One with no "or" may mean all.
    if len(names) > 1 and not (known and " or " in listed):
        return None
    if not known and not (opening and not re.search(r"\b(?:and|with|within|for|in|to|of|no)\b", listed)):
        return None
    ever = taking[1] if taking else history
    parts = tuple(HistoryClause(name, bool(taking), within or (EVER if ever else NOW)) for name in names)
    return NegatedClause(CompoundClause(parts, every=False)) if denied else CompoundClause(parts, every=False)


def _parse_clause(
    text: str, aliases: Aliases, joins: tuple[str, ...] = ("and", "or")
) -> EligibilityClause | None:
    text = SUBJECT.sub("", text.strip())
    simple = _parse_age_clause(text) or _parse_sex_clause(
        text, lambda rest: _parse_clause(rest, aliases, ("and",) * ("and" in joins))
    )
    if simple := simple or _parse_measurement_clause(text, aliases) or _parse_history_clause(text):
        return simple
    # A time limit at the end may govern one part or all, and "and" mixed with "or" has no sure grouping.
    for join in joins if not WITHIN.search(text) else ():
        splits = list(
            re.finditer(
                r",? (?:and|with) " if join == "and" else r"[,;]? or |, (?=[^<>≤≥]+[<>≤≥].* or )", text
            )
        )
        for split in splits if len(splits) <= MAX_PARTS else ():
            left, right = text[: split.start()], text[split.end() :]
            if join == "and" and (" or " in text or PEOPLE.match(text)):
                break
            first = _parse_clause(left, aliases, ())
            # "History of asthma and COPD": the opening words may govern the second part too.
            shared = any(re.match(pattern, SUBJECT.sub("", left)) for pattern in (TAKING, HISTORY, "no "))
            if split[0] == ", " and not re.search(SIGN, left):
                continue
            if first and not shared and (second := _parse_clause(right, aliases, (join,))):
                return CompoundClause((first, second), every=join == "and")
    return None


def parse_statement(text: str) -> EligibilityClause | None:
    """Parse one statement with no exception, note or list."""
    aliases: Aliases = {}
    normalized = normalize_criterion(text, aliases)
    checked_text = re.sub(r"not of child|^(?:patients?|subjects?|participants?) who", "", normalized)
    return (
        None
        if QUALIFIED.search(checked_text) or DOTTED_THOUSANDS.search(checked_text)
        else _parse_clause(normalized, aliases)
    )
