"""Parses the timing phrases in one cell or sentence, before any convention is applied."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from documents.reading.timing.repetitions import merge_repeated_points
from documents.reading.timing.terms import (
    HeaderDuration,
    HeaderRowFormat,
    HeaderTimepoint,
    HeaderWindow,
    NumberRange,
    TimingPhrases,
)
from documents.reading.timing.wording import rewrite_wording
from metricis.text.normalization import normalize_label, strip_references
from metricis.text.rules import RuleSet
from metricis.text.tokens import DAYS_PER_SYMBOL, UNIT_BY_SYMBOL, Token, tokenize
from metricis.text.units import FREQUENCIES

# A header cell or a sentence is far shorter; the rest of a longer text is not read.
MAX_TEXT_LENGTH = 2000

UNIT = "[dwmyh]"
SIGNED = "[-+]?n"
# After a number: it is neither the count of "28 days" nor the first half of "-3/+5".
STANDS_ALONE = rf"(?!-?{UNIT}(?!-?n))"
NOT_WINDOW = r"(?![/,]?\+n)"
ONWARD = r"(?P<onward>[,&|]{0,2}z|&[au](?![xn])|\+(?!n)|[-t]x$)?"
SIZES = rf"(?:pn|-n{UNIT}?[/,t]?\+n|\+n)"
WINDOW = rf"(?:\({SIZES}{UNIT}?\)|{SIZES}{UNIT}?)"
EVENT = r"-?(?:[xovkcdwmt/&-]|(?<=[xvcdwm-])n(?!-?[dwmy](?!n))){1,10}"
# Tokens that are part of a time expression, and so must not be skipped silently: a number, a sign of a
# window,
# a lower bound, an ordinal unit, "every" before a number, and "until" or "to" between a number and an event.
UNREAD = re.compile(r"n|p(?!.*n)|g[dwmyc]?n|o[dwmy](?![nk])|e(?=x?n)x?n|(?<=[dwm]n)[ut]x+$")
# After a bare number: it is the start of "4 or 6 weeks", not a visit's number.
LIST_CONTINUES = re.compile(r"(?:[|;,&/x]n)+[dwmy](?!n)")
CONNECTIVES = frozenset(
    ["then", "for", "by", "plus", "minus", "in", "with", "also", "again", "but", "except", "not"]
)
DOSING = re.compile(
    r"(pre|post|before|after|prior to)[- ]{0,2}(dos(e|ing)|infusion|injection)\b(?! ?\d)", re.I
)
NOT_AN_EVENT = re.compile(r"follow|period|phase|visit$|screen|^(dos(e|ing)|infusion|injection)$", re.I)
# In a row of weeks, "12d" is Week 12 with footnote d.
FUSED_MARK = re.compile(r"-?\d+[dm]")
# Weeks of the induction or maintenance phase: "I-4", "M-8".
PHASE_WEEK = re.compile(r"[IM]-(\d+)")
PARITY = re.compile(r"(?i)\b(odd|even)(?:[- ]numbered)?(?= cycles?\b|$)|(?<=cycles )\(?(odd|even)\b")
ANY_CYCLE = re.compile(r"[nx]( ?- ?[a-z])?|odd|even|all|subsequent|later|ongoing", re.IGNORECASE)
OPEN_END = re.compile(r"\b(n|x+|y|end|eot|pd|progression)$", re.IGNORECASE)


def build_values_pattern(unit: str) -> str:
    """One number, a range or a list, where each number may repeat the unit."""
    up_to = rf"(?:t|-(?=-?n{NOT_WINDOW}|{unit})){unit}?{SIGNED}(?:{STANDS_ALONE}|{unit})"
    another = rf"[,&/|]{{1,2}}(?![-+]){unit}?{SIGNED}{STANDS_ALONE}"
    negatives = rf"-n(?:[,&]{{1,2}}{unit}?-n{STANDS_ALONE}{NOT_WINDOW})+"
    return rf"(?:{negatives}|{SIGNED})(?:{up_to}|{another})*"


def _format_quantity(count: float, unit: str) -> str:
    name = UNIT_BY_SYMBOL[unit]
    return name if count == 1 else f"{count:g} {name}s"


class TimingPhraseParser:
    """Reads left to right. At each token the first rule that matches and accepts takes its tokens."""

    def __init__(self, text: str, row: HeaderRowFormat) -> None:
        self.text, self.row = text, row
        self.tokens = tokenize(text)
        self.symbols = "".join(token.symbol for token in self.tokens)
        self.phrases = TimingPhrases(text)

    def parse(self) -> TimingPhrases:
        position = 0
        while position < len(self.symbols):
            if match := RULES.dispatch_at(self.symbols, position, self):
                position = match.end()
            else:
                if unread := UNREAD.match(self.symbols, position):
                    self.phrases.unread.append(self.get_source_text(*unread.span()))
                self.phrases.has_or |= self.symbols[position] == "|" and self.phrases.timed
                position += 1
        if self.row.unit == "c" and not self.phrases.points and ANY_CYCLE.fullmatch(self.text):
            self.phrases.points.append(HeaderTimepoint("c", (), onward=True))
        if (parity := PARITY.search(self.text)) and ("c" in self.symbols or self.row.unit == "c"):
            self.phrases.cycle_parity = int((parity[1] or parity[2]).lower() == "odd")
            self.phrases.every = HeaderDuration("c", 2, 2, text="every 2 cycles")
            if all(point.unit != "c" for point in self.phrases.points):
                self.phrases.points.append(HeaderTimepoint("c", ()))
        merge_repeated_points(self.phrases, self.symbols)
        if not self.phrases.moment and (dosing := DOSING.search(self.text)):
            self.phrases.moment = dosing[0].lower()
        return self.phrases

    def get_source_text(self, start: int, end: int) -> str:
        return (
            self.text[self.tokens[start].start : self.tokens[end - 1].end].rstrip(" -/")
            if start < end
            else ""
        )

    def extract_event(self, match: re.Match[str]) -> str:
        return self.get_source_text(*match.span("event")).lstrip(" -")

    def select_tokens(self, span: tuple[int, int], symbols: str) -> list[Token]:
        return [token for token in self.tokens[span[0] : span[1]] if token.symbol in symbols]

    def parse_spans(self, start: int, end: int) -> tuple[NumberRange, ...]:
        """The signed numbers in a stretch. A dash after a number joins a range; any other negates."""
        spans: list[NumberRange] = []
        sign, joined = 1, False
        for index in range(start, end):
            symbol = self.symbols[index]
            if symbol == "n":
                number = sign * self.tokens[index].value
                # "Day 7/8" and "Day 14 or 15" are one visit.
                joined |= bool(spans) and self.symbols[index - 1] in "/|" and number == spans[-1][1] + 1
                spans.append((spans.pop()[0] if joined else number, number))
                sign, joined = 1, False
            elif symbol == "t" or (symbol == "-" and spans and self.symbols[index - 1] == "n"):
                joined = bool(spans)
            elif symbol == "-":
                sign = -1
        return tuple(spans)

    def parse_cycle_length(self, match: re.Match[str]) -> bool:
        count, unit = self.select_tokens(match.span("length"), "ndw")[:2]
        if match[0].startswith("ec("):
            self.phrases.every = HeaderDuration("c", 1, 1, text="every cycle")
        self.phrases.cycle_days = round(count.value * DAYS_PER_SYMBOL[unit.symbol]) or None
        return True

    def parse_repeat(self, match: re.Match[str]) -> bool:
        numbers, units = self.select_tokens(match.span(), "no"), self.select_tokens(match.span(), "dwmyhcr")
        count, unit = numbers[0].value if numbers else 1, units[-1].symbol
        if unit == "r":
            times, unit_name = FREQUENCIES[self.text[units[-1].start : units[-1].end].lower()]
            count, unit = count * times, unit_name[0]
        if unit == "c" and len(units) > 1:
            # "every 3-week cycle", "every 2 two-week cycles"
            self.phrases.cycle_days = round(numbers[-1].value * DAYS_PER_SYMBOL[units[-2].symbol]) or None
            count = count if len(numbers) == len(units) else 1
        every = self.phrases.every
        if unit != "h" and count and not every:
            self.phrases.every = HeaderDuration(
                unit, count, count, text=f"every {_format_quantity(count, unit)}"
            )
        elif (
            every
            and {unit, every.unit}.isdisjoint("ch")
            and (count * DAYS_PER_SYMBOL[unit] != every.low * DAYS_PER_SYMBOL[every.unit])
        ):
            self.phrases.then_every = self.get_source_text(*match.span())
        return True

    def parse_repeat_anchor(self, match: re.Match[str]) -> bool:
        if not self.phrases.every:
            return False
        self.phrases.every = replace(self.phrases.every, direction=1, anchor=self.extract_event(match))
        return True

    def parse_repeat_after_event(self, match: re.Match[str]) -> bool:
        """ "After progression, every 16 weeks"."""
        if self.phrases.every:
            return False
        anchor = self.extract_event(match)
        rest = parse_timing_phrases(self.text[self.tokens[match.end() - 1].end :])
        if rest.every and not rest.every.anchor:
            self.phrases.every = replace(rest.every, direction=1, anchor=anchor)
        return bool(self.phrases.every)

    def parse_until(self, match: re.Match[str]) -> bool:
        self.phrases.until = HeaderTimepoint(match["unit"], self.parse_spans(*match.span("values")))
        return True

    def parse_repeat_duration(self, match: re.Match[str]) -> bool:
        """ "for up to 2 years", after a repeat."""
        return bool(self.phrases.every) and self.parse_until(match)

    def parse_later_cycles(self, match: re.Match[str]) -> bool:
        self.phrases.points.append(HeaderTimepoint("c", (), onward=True))
        return True

    def parse_open_range(self, match: re.Match[str]) -> bool:
        """ "Cycles ≥2", "after Cycle 30"."""
        first, text = self.select_tokens(match.span(), "n")[0].value, self.get_source_text(*match.span())
        exclusive = match[0][0] == "a" or (">" in text and ">=" not in text)
        if (unit := match["unit"] or self.row.unit) not in ("c", "w", "m"):
            return False
        if exclusive and unit == "c":
            first, exclusive = first + 1, False
        self.phrases.points.append(HeaderTimepoint(unit, ((first, first),), True, exclusive))
        return True

    def parse_window(self, match: re.Match[str]) -> bool:
        self.add_window(match.span())
        return True

    def add_window(self, span: tuple[int, int]) -> None:
        numbers, units = self.select_tokens(span, "n"), self.select_tokens(span, "dwmyh")
        default = self.row.unit if self.row.holds_windows and self.row.unit in DAYS_PER_SYMBOL else "d"
        before = after = 0
        for number in numbers:
            unit = next((unit for unit in units if unit.start > number.start), None)
            size = DAYS_PER_SYMBOL[unit.symbol] * unit.value if unit else DAYS_PER_SYMBOL[default]
            days = int(number.value * size + 0.01)
            sign = self.symbols[self.tokens.index(number, *span) - 1]
            before = days if sign == "-" or (sign != "+" and len(numbers) == 1) else before
            after = days if sign == "+" or (sign != "-" and len(numbers) == 1) else after
        self.phrases.windows.append(HeaderWindow(before, after, not units and not self.row.holds_windows))

    def parse_window_after_time(self, match: re.Match[str]) -> bool:
        """Signed numbers are a window only after a time, or in a row that does not hold times."""
        if self.phrases.timed or self.row.holds_windows or (not self.row.unit and "+" in match[0]):
            return self.parse_window(match)
        return False

    def parse_point(self, match: re.Match[str]) -> bool:
        return self.add_point(match["unit"], match)

    def parse_bare_number(self, match: re.Match[str]) -> bool:
        unit = self.row.unit
        if self.phrases.moment or self.symbols[: match.start()].endswith("g"):
            return False
        if not unit and LIST_CONTINUES.match(self.symbols, match.end()):
            return False
        if self.phrases.points or self.phrases.amounts:
            # "4 (29)" in a row labelled "Week (Day)"; "Day 29 (26-32)".
            is_range = len(self.select_tokens(match.span(), "n")) == 2
            if is_range and not self.row.second_unit and self.add_range_around(match):
                return True
            unit = self.row.second_unit or ("d" if is_range else unit)
            if not unit or (not is_range and any(point.unit == unit for point in self.phrases.points)):
                return False
        elif self.row.second_unit and match[0] == "n/n":
            for unit, number in zip(
                (self.row.unit, self.row.second_unit), self.select_tokens(match.span(), "n"), strict=True
            ):
                self.phrases.points.append(HeaderTimepoint(unit, ((number.value, number.value),)))
            return True
        return self.add_point(unit, match)

    def add_range_around(self, match: re.Match[str]) -> bool:
        """The range in "Week 24 (22-26)" is in weeks, since it holds 24."""
        low, high = self.parse_spans(*match.span("values"))[0]
        times = [(p.unit, p.single) for p in self.phrases.points] + [
            (a.unit, a.low) for a in self.phrases.amounts
        ]
        unit, number = times[-1]
        if unit not in ("w", "m", "y") or number is None or not low < number < high:
            return False
        self.add_amount(HeaderDuration(unit, low, high, text=self.get_source_text(*match.span())))
        return True

    def add_point(self, unit: str, match: re.Match[str]) -> bool:
        spans, ending = self.parse_spans(*match.span("values")), match["onward"] or ""
        onward = bool(ending)
        if ending.endswith("x") and not OPEN_END.search(self.text):
            onward = False
            if spans[0][0] < 0 and ending == "tx":
                spans = ((spans[0][0], -1),)
            elif ending == "tx" and unit in DAYS_PER_SYMBOL:
                self.phrases.unread.append(self.get_source_text(*match.span()))
        if any(low > high for low, high in spans):
            if all(low < 0 for low, _ in spans):
                spans = tuple((min(span), max(span)) for span in spans)
            else:
                self.phrases.unread.append(self.get_source_text(*match.span("values")))
                spans = tuple((low, low) for low, _ in spans)
        if len(spans) > 1 and "|" in match["values"] and unit in DAYS_PER_SYMBOL:
            # "Week 12 or 16" is one visit, and the header does not say which.
            self.phrases.unread.append(self.get_source_text(*match.span()))
            self.phrases.alternatives += [HeaderTimepoint(unit, (span,)) for span in spans[1:]]
            spans = spans[:1]
        if unit == "h":
            self.add_amount(HeaderDuration(unit, *spans[0], text=self.get_source_text(*match.span())))
        elif self.row.anchor and unit in DAYS_PER_SYMBOL and not self.row.holds_windows:
            if len(spans) > 1:
                self.phrases.unread.append(self.get_source_text(*match.span()))
            side = "before" if self.row.direction < 0 else "after"
            text = f"{HeaderTimepoint(unit, spans)} {side} {self.row.anchor}"
            self.add_amount(HeaderDuration(unit, *spans[0], "", self.row.direction, self.row.anchor, text))
        else:
            self.phrases.points.append(HeaderTimepoint(unit, spans, onward))
        return True

    def parse_anchored_point(self, match: re.Match[str]) -> bool:
        """ "Day 28 after last dose", but not "Day 1 post-dose" or "Week 28 post-treatment follow-up"."""
        anchor = self.extract_event(match)
        if NOT_AN_EVENT.search(anchor):
            return False
        return self.parse_amount(match)

    def parse_amount(self, match: re.Match[str]) -> bool:
        parts = match.groupdict()
        units = self.select_tokens(match.span("unit" if "unit" in parts else "size"), "dwmyh")
        unit = units[-1].symbol if units else self.row.unit if self.row.unit in DAYS_PER_SYMBOL else "d"
        numbers = self.parse_spans(*match.span("size"))
        ends = [end * (units[-1].value if units else 1) for span in numbers for end in span]
        if len(units) > 1 and units[0].symbol != unit:
            ends[0] *= DAYS_PER_SYMBOL[units[0].symbol] / DAYS_PER_SYMBOL[unit]
        if re.search(f"n{UNIT}-n", match["size"]):
            ends = [abs(end) for end in ends]
        if parts.get("window"):
            start, end = match.span("window")
            self.add_window((start, match.end("unit") if "unit" in parts else end))
        link = parts.get("link") or ""
        anchor = self.extract_event(match) if parts.get("event") else ""
        bound = {"l": "most", "u": "most", "g": "least"}.get((parts.get("bound") or " ")[0], "")
        if link == "k" and not bound:
            anchor = ""
        series = tuple(ends[::2]) if parts.get("series") else ()
        if series:
            ends = ends[:1]
        elif bound == "most" and link in ("a", "b") and 0 < min(ends) < max(ends):
            bound = ""  # "within 7 to 10 days after" is that range
        direction = {"a": 1, "b": -1}.get(link, 0)
        if self.row.anchor and not anchor:
            anchor, direction = self.row.anchor, self.row.direction
        self.add_amount(
            HeaderDuration(
                unit,
                min(ends),
                max(ends),
                bound,
                direction,
                anchor,
                self.get_source_text(*match.span()),
                series,
            )
        )
        return True

    def parse_amount_series(self, match: re.Match[str]) -> bool:
        """ "3, 6 and 9 months". In "Day 7/8 h" and in a row of other numbers, the unit is the last one's."""
        spans = self.parse_spans(*match.span("size"))
        is_rising = all(earlier[1] < later[0] for earlier, later in pairwise(spans))
        is_own_unit = (
            self.row.unit in ("", "v", match["size"][-1]) and len(set(re.findall(UNIT, match["size"]))) == 1
        )
        return is_own_unit and len(spans) > 1 and is_rising and self.parse_amount(match)

    def parse_amount_with_window(self, match: re.Match[str]) -> bool:
        """ "30 ± 7 days after the last dose". But in a row of weeks, "4 ± 3 days" is Week 4."""
        return bool(
            match["link"] or self.phrases.amounts or self.row.unit in ("", "v")
        ) and self.parse_amount(match)

    def parse_event_offset(self, match: re.Match[str]) -> bool:
        """ "EOT + 30 days". After a time, "+ 3 days" is its window, but not in "(Dose 1 + 7)"."""
        if self.phrases.timed and not self.phrases.has_or and not match["event"].endswith("n"):
            return False
        return not NOT_AN_EVENT.match(self.extract_event(match)) and self.parse_amount(match)

    def add_amount(self, amount: HeaderDuration) -> None:
        if amount.unit == "h":
            self.phrases.moment = self.phrases.moment or amount.text + " h" * amount.text[-1].isdigit()
        self.phrases.amounts.append(amount)

    def skip_numbered_word(self, match: re.Match[str]) -> bool:
        """ "Period 2". A connective has no number of its own, so the 6 of "4 then 6" is left to be accounted
        for.
        """
        return self.get_source_text(match.start(), match.start() + 1).lower() not in CONNECTIVES

    def skip(self, match: re.Match[str]) -> bool:
        return True


TimingRuleHandler = Callable[[TimingPhraseParser, re.Match[str]], bool]
LINKED = rf"(?P<link>[abfk])(?P<event>{EVENT})"
GRAMMAR: list[tuple[str, TimingRuleHandler]] = [
    (
        rf"(?P<event>[xo][xk]{{0,3}}n?|vn)(?P<link>\+)(?P<size>n{UNIT}?)(?:a{EVENT})?",
        TimingPhraseParser.parse_event_offset,
    ),
    (r"^a(?P<event>x{1,2})(?=[,(]?e)", TimingPhraseParser.parse_repeat_after_event),
    # Most words say nothing of time.
    (r"x(?=x)", TimingPhraseParser.skip),
    (r"[ne]?c(?:x{0,3}[=k(]{1,2}x{0,2}|x)(?P<length>n-?[dw])", TimingPhraseParser.parse_cycle_length),
    (
        r"e[no]?n-?[dw](?:\(n-?[dw]\))?x?c|e(?:[no](?:[-t|]n)?-?)?[dwmyhc](?!n)|e[no]-?[dwmyc]",
        TimingPhraseParser.parse_repeat,
    ),
    (r"n-?[dwmy]i|(?:n-?)?r|ikn[dwmy]", TimingPhraseParser.parse_repeat),
    (r"(?P<length>n-?[dw])(?:\(n-?[dw]\))?[x/]?c(?!n)", TimingPhraseParser.parse_cycle_length),
    (rf"(?<=[dwmyc)r])[af](?P<event>(?=-?[xo]){EVENT})", TimingPhraseParser.parse_repeat_anchor),
    (rf"pn{UNIT}?(?!n)|pn|Wk?=?n{UNIT}|(?<!-)n-?[dw]W", TimingPhraseParser.parse_window),
    (
        rf"-n{UNIT}?[/,t&]?\+n{UNIT}?|\+n{UNIT}?[/,t&]?-n{UNIT}?|n[t/]\+n{UNIT}?",
        TimingPhraseParser.parse_window_after_time,
    ),
    (rf"[-+]n{UNIT}?(?=\)|$)", TimingPhraseParser.parse_window_after_time),
    (r"zx?c(?!n)|cz|c[-t]?x$", TimingPhraseParser.parse_later_cycles),
    (r"[ga](?P<unit>[cwm])n", TimingPhraseParser.parse_open_range),
    (r"(?P<unit>[cwm])gn|^gn$", TimingPhraseParser.parse_open_range),
    (rf"[tu](?P<unit>[cdwmy])(?P<values>{SIGNED})", TimingPhraseParser.parse_until),
    (r"(?:x?u|x)(?P<values>n)(?P<unit>[cdwmy])", TimingPhraseParser.parse_repeat_duration),
    (
        rf"(?P<size>[dwmy]n)(?P<window>{WINDOW})?(?P<link>a)(?P<event>{EVENT})",
        TimingPhraseParser.parse_anchored_point,
    ),
    (rf"(?P<bound>l)(?P<size>[dw]-n|[dw]n(?!-?{UNIT}))", TimingPhraseParser.parse_amount),
    (
        rf"(?P<unit>[dwmyhcv])(?P<values>{build_values_pattern('(?P=unit)')}){ONWARD}",
        TimingPhraseParser.parse_point,
    ),
    (
        rf"(?P<size>n(?P<series>(?:[dwmy]?[,&/]{{1,2}}n)+)-?[dwmy])(?!n)(?:(?P<window>{WINDOW})?\(?{LINKED})?",
        TimingPhraseParser.parse_amount_series,
    ),
    (
        rf"l?(?P<size>n)(?P<window>\({SIZES}\)|{SIZES})(?P<unit>{UNIT})(?:{LINKED})?",
        TimingPhraseParser.parse_amount_with_window,
    ),
    (
        rf"(?P<bound>[lug])?(?P<size>(?:{SIGNED}{UNIT}?[-t])?{SIGNED}-?{UNIT})(?!n{STANDS_ALONE})"
        rf"(?:(?P<window>{WINDOW})?\(?{LINKED})?",
        TimingPhraseParser.parse_amount,
    ),
    (rf"(?P<bound>[lu])(?P<size>-?n)(?:{LINKED})?", TimingPhraseParser.parse_amount),
    (r"(?P<size>n(?:[-t]n)?)(?P<link>[ab])(?P<event>-?[xv]{1,3}n?)", TimingPhraseParser.parse_amount),
    # "Period 2", "Dose 3", "Periods 1 and 2": the number belongs to the word.
    (
        rf"x(?:n(?:[,&]{{1,2}}n)*{STANDS_ALONE}(?![-t]n|\(?p|(?:[,&/]{{1,2}}n)+{UNIT}(?!n))|-n(?=x))",
        TimingPhraseParser.skip_numbered_word,
    ),
    (rf"(?P<values>{build_values_pattern('d')}){ONWARD}", TimingPhraseParser.parse_bare_number),
]
RULES: RuleSet[bool] = RuleSet(flags=re.NOFLAG)
for pattern, handler in GRAMMAR:
    RULES.register(pattern)(handler)


def parse_timing_phrases(text: str, row: HeaderRowFormat | None = None) -> TimingPhrases:
    text, row = strip_references(normalize_label(text[:MAX_TEXT_LENGTH])), row or HeaderRowFormat()
    text = rewrite_wording(text)
    if row.unit == "w" and (phased := PHASE_WEEK.fullmatch(text)):
        text = phased[1]
    if row.unit in ("d", "w", "c") and not row.holds_windows and not row.second_unit:
        text = text[:-1] if FUSED_MARK.fullmatch(text) else text
    return TimingPhraseParser(text, row).parse()
