"""Links the words of a description of participants to the grammar and to the study's data.

The longest match wins. An unknown word is corrected if it is one typing error away from one known word, and
otherwise raises a clarifying question.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any

from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.lexicon import GRAMMAR, KEYWORDS, VISIT_LEAD, VISIT_TAIL
from ai_assistant.plans.parser.patterns import EVENTS, HISTORY
from ai_assistant.plans.parser.phrases import TIMING_MESSAGE, PhraseReducer
from ai_assistant.plans.parser.synonyms import BODY_SYSTEMS, PREDICATES
from ai_assistant.plans.parser.terms import TermResolver
from ai_assistant.plans.parser.tokens import PopulationToken
from metricis.cohorts.services import BLINDED
from metricis.cohorts.visits import map_study_visits
from metricis.cohorts.vocabulary import list_known_values
from metricis.core.errors import PermissionDeniedError
from metricis.participants.sdtm.visit_names import UNITS, tokenize_visit_name
from metricis.studies.access import StudyAccess
from metricis.text.intervals import parse_age
from metricis.text.names import is_typo, normalize_word
from metricis.text.normalization import fold_case
from metricis.text.numbers import replace_number_words

MAX_TERM_WORDS = 12
MAX_CORRECTIONS = 4
MIN_TRANSPOSITION_LENGTH = 4
ARMS = re.compile(r"\b(arms?|placebo|(high|low)[ -]dose|(treatment|control|dose) groups?)\b", re.I)
DOSES = re.compile(r"\b(doses?|dosage|\d+ ?mg)\b", re.I)
TIMING = re.compile(
    r"\b(current(ly)?|now|still|before|after|during|since|until|baseline|recent(ly)?|when|while|"
    r"last|first|(day|week|month)s?|(19|20)\d\d)\b",
    re.I,
)
WORD_END = re.compile(r"\w+(?:'\w+)?(?:\.\d+)?\.?(?:(?<=[(\w.]{2})\))?")
VALUE_SYNONYMS = {"white": "caucasian", "latino": "latin[ax]", "american indian": "native american"}
# A phrase with one of these is an age only if it says so: "at least 2" may count events.
COUNTING = re.compile(r"more|less|least|most|greater|up to|\d ?(to|through|[-–~]) ?\d", re.I)
MEASURING = re.compile(r"\b(exce|m[ai][xn]|equal|(few|high|low|long|short|larg|small)er)|^=", re.I)
# The population parser checks the scope of a leading "not", and of the conjunction between two comparisons.
COMPOUND_AGE = re.compile(
    r"(not|never|neither|\w+n't)\b|(?!.*between|aged \d+ (and|but) (under|below)).* (and|but) (?!no ).*\d"
    r"|.*(than|under|over|below|above|least|most|up to|[<>≤≥]).* (or|and) [a-z]+$",
    re.I,
)
SHORT_UNIT = re.compile(r"(?<![a-z])(mo(nth)?|mth|w(ee)?k|day|[dw])s?\b", re.I)
# No number may follow, so that "aged 60 or over 80" is not read as "60 or over".
AGE_END = re.compile(r"(?:\w\b(?!\.\d|'s)|\+)(?! ?\d)")
SITE = (
    r"(?:(?:at|from|in|for) )?(?:sites?|cent(?:re|er)s?|siteid)(?: (?:number|no|"
    r"id))?[ =#]*(?<![a-z](?=[a-z]))"
)
FIRST_SITE = re.compile(rf"(?:{SITE}|(?P<bare>at |from ))(?P<code>\w+(?:-\w+)*)", re.I)
FURTHER_SITE = re.compile(rf"(?:,? (?:and|or|&|plus) |, ?| ?[/+] ?)(?:{SITE})?(?P<code>\w+(?:-\w+)*)", re.I)
OTHER_SITES = re.compile(r"(?:at|from|in) (?:an? |any )?sites? other than (?:site )?", re.I)
AT_LOCAL_SITE = re.compile(
    r"(?P<term>\w+) (?:at|on|around) (?:the |their )?(?P<site>application|injection|infusion|patch) site\b",
    re.I,
)
CONTAINING = re.compile(r'(?:terms? )?(?:containing|contains|mentioning) (?:"([^"]+)"|(\w+))', re.I)
LOCAL_SITE = re.compile(
    rf"((?:application|injection|infusion)[ -]site)(?: (?:reactions?|problems?)\b|(?= {EVENTS}\b))", re.I
)
BODY_SYSTEM_TAIL = (
    rf"(?:[ -]related)?(?: disorders?\b|(?= (?:{EVENTS}|{HISTORY}|s?aes?|teaes?|soc|system organ|"
    r"body system)\b))"
)


@lru_cache(maxsize=2048)
def _compile_token_pattern(text: str) -> re.Pattern[str]:
    """It may not end inside a word or a number."""
    return re.compile(rf"(?:{text})(?:(?<!\w)|(?!\w|\.\d))", re.I)


def _compile_alternatives(text: str) -> list[re.Pattern[str]]:
    """Each top-level alternative by itself, so that the longest can win."""
    depth, start, found = 0, 0, []
    for n, character in enumerate(f"{text}|"):
        depth += (character == "(") - (character == ")")
        if character == "|" and not depth:
            found.append(_compile_token_pattern(text[start:n]))
            start = n + 1
    return found


@cache
def _compile_grammar() -> list[tuple[str, Any, re.Pattern[str]]]:
    return [
        (part, value, pattern) for part, value, text in GRAMMAR for pattern in _compile_alternatives(text)
    ]


def _parse_age_rule(phrase: str) -> dict[str, Any] | None:
    """Returns None unless `phrase` is an age in years, the unit in which ages are stored."""
    phrase = re.sub(r"(?i)^(aged? )?exactly ", r"\1", phrase)
    phrase = re.sub(r"(?i)^(?:in (?:the )?)?(\d.*) age (?:range|group|band|bracket)$", r"aged \1", phrase)
    if COMPOUND_AGE.match(phrase) or SHORT_UNIT.search(phrase) or not (age := parse_age(phrase)):
        return None
    has_age_word = re.search(r"(?i)age|old|young", phrase)
    if age.unit != "year" or (not has_age_word and MEASURING.search(phrase)):
        return None
    if COUNTING.search(phrase) and not (has_age_word or re.search(r"(?i)y(ea)?r", phrase)):
        return None
    low, high = "at_least" if age.low_inclusive else "over", "at_most" if age.high_inclusive else "under"
    return {"kind": "age"} | {key: n for key, n in ((low, age.low), (high, age.high)) if n is not None}


def _is_transposition(first: str, second: str) -> bool:
    return len(first) >= MIN_TRANSPOSITION_LENGTH and any(
        second == first[:n] + first[n + 1] + first[n] + first[n + 2 :] for n in range(1, len(first) - 1)
    )


class PopulationTokenizer:
    def __init__(self, access: StudyAccess, terms: TermResolver) -> None:
        self.access, self.terms = access, terms
        self.sites = {fold_case(code): code for code in list_known_values(access.study, "site")}
        self.reasons = list_known_values(access.study, "end_reason")
        self._linked: dict[str, tuple[str, list[PopulationToken]]] = {}
        self.values: list[tuple[str, Any, re.Pattern[str]]] = [
            ("reason", (f"^{re.escape(reason)}$", False), _compile_token_pattern(re.escape(reason)))
            for reason in self.reasons
            if not terms.is_known(reason)
        ]
        for kind in ("race", "ethnicity", "country", *["arm"] * access.can_view_arms):
            lead = {"country": "(?:in|from) (?:the )?", "arm": "(?:(?:in|on|randomi[sz]ed to) (?:the )?)?"}
            tail = {"arm": "(?: arm| group)?", "race": "s?", "ethnicity": "s?"}.get(kind, "")
            for value in list_known_values(access.study, kind):
                # "Black or African American" also answers to each of its halves.
                is_whole = kind == "arm" or fold_case(value).startswith("not ")
                halves = [] if is_whole else fold_case(value).split(" or ")
                names = [
                    re.escape(name).replace(r"\ or\ ", "(?: or | ?/ ?)").replace(r"\ ", "[ -]")
                    for name in [fold_case(value), *halves]
                ]
                names += [VALUE_SYNONYMS[half] for half in halves if half in VALUE_SYNONYMS]
                pattern = _compile_token_pattern(f"{lead.get(kind, '')}(?:{'|'.join(names)}){tail}")
                self.values.append(("trait", {"kind": kind, "values": [value]}, pattern))

    @cached_property
    def visits(self) -> dict[tuple[str, ...], list[str]]:
        """The visits that each name stands for. "Week 10" stands for "Week 10 (T)", and "unscheduled" for
        every "Unscheduled N", unless a visit has exactly that name.
        """
        visits, abridged = map_study_visits(self.access.study), dict[tuple[str, ...], list[str]]()
        for key, visit in visits.items():
            stem = key[:-1] if key and key[-1][-1].isdigit() and key[0] not in (*UNITS, "visit") else ()
            for short in {tokenize_visit_name(re.sub(r"(?i)\(.*\)|\bvisit$", "", visit.name)), stem} - {()}:
                abridged.setdefault(short, []).append(visit.name)
        return abridged | {key: [visit.name] for key, visit in visits.items()}

    def _find_visit_names(self, name: str) -> list[str] | None:
        """An EDC may truncate a word of a long name, as in "Ambul ECG removal"."""
        key = tokenize_visit_name(name)
        truncated = (
            names
            for known, names in self.visits.items()
            if len(known) == len(key) > 2
            and all(
                a == b or (a.isalpha() and len(a) > 3 and b.startswith(a))
                for a, b in zip(known, key, strict=True)
            )
        )
        return self.visits.get(key) or next(truncated, None)

    def _find_reasons(self, pattern: str, words: str) -> list[str]:
        if not (reasons := [reason for reason in self.reasons if re.search(pattern, reason, re.I)]):
            recorded = f" The recorded reasons are: {', '.join(self.reasons[:20])}." * bool(self.reasons)
            raise AmbiguousInputError(f"Nobody has “{words}” as their reason for leaving.{recorded}")
        return reasons

    def _match_sites(self, text: str, offset: int) -> tuple[int, dict[str, Any]] | None:
        codes, match = [], FIRST_SITE.match(text, offset)
        if (
            match
            and not match["bare"]
            and fold_case(match["code"]) not in self.sites
            and re.search(r"\d", match["code"])
        ):
            known = ", ".join(list(self.sites.values())[:40])
            raise AmbiguousInputError(
                f"This study has no site “{match['code']}”." + f" Its sites are {known}." * bool(known)
            )
        if match and match["bare"] and len(match["code"]) < 3:  # "From 65" is more likely an age.
            return None
        while match and fold_case(match["code"]) in self.sites:
            codes.append(self.sites[fold_case(match["code"])])
            offset = match.end()
            match = FURTHER_SITE.match(text, offset)
        return (offset, {"kind": "site", "values": codes}) if codes else None

    def _iter_visit_candidates(
        self, text: str, offset: int, follows_visit: bool
    ) -> Iterator[tuple[int, str, Any]]:
        """A visit's name counts only with a verb, the word "visit", or after another visit."""
        lead = VISIT_LEAD.match(text, offset)
        assert lead
        if not text[lead.end() : lead.end() + 1].isalnum():
            return
        for word in islice(WORD_END.finditer(text, lead.end()), MAX_TERM_WORDS // 2):
            name = replace_number_words(text[lead.end() : word.end()])
            name = re.sub(r"(?i)^(\d+)[ -](week|month|day)$", r"\2 \1", name)
            if (names := self._find_visit_names(name)) and (tail := VISIT_TAIL.match(text, word.end())):
                is_marked = lead["missed"] or lead["attended"] or lead["noun"] or tail["noun"]
                if len(names) > 1 and not tail["noun"] and re.match(r"(?i)complet|finish", lead[0]):
                    continue  # "Completed screening" is not about attending one screening visit.
                is_listed = re.match(r"(?i),? (?:and|or) .*\bvisits\b", text[tail.end() :])
                if is_marked or follows_visit or is_listed or name.lower().startswith("visit"):
                    rule = {"kind": "visit", "values": names}
                    yield tail.end(), "missed" if lead["missed"] else "trait", rule

    def _iter_term_candidates(self, text: str, offset: int) -> Iterator[tuple[int, str, Any]]:
        if quoted := re.compile(r'"([^"]+)"').match(text, offset):
            yield quoted.end(), "term", quoted[1]
            return
        if match := CONTAINING.match(text, offset):
            yield match.end(), "containing", match[1] or match[2]
        if match := LOCAL_SITE.match(text, offset):
            is_one_term = self.terms.is_known(match[0]) and not (
                match[0].lower().endswith("s") or text[:offset].lower().endswith("any ")
            )
            yield (
                match.end(),
                "family" if is_one_term else "containing",
                match[0] if is_one_term else match[1],
            )
        if match := AT_LOCAL_SITE.match(text, offset):
            site = "application" if match["site"].lower() == "patch" else match["site"]
            if self.terms.is_known(term := f"{site} site {match['term']}"):
                yield match.end(), "term", term
        systems = list(self._iter_body_systems(text, offset))
        # A literal term comes first only where it ends in "disorder", as it may then be a coded term.
        yield from (found for found in systems if "disorder" not in text[offset : found[0]].lower())
        if text[offset].isalnum():
            for word in islice(WORD_END.finditer(text, offset), MAX_TERM_WORDS):
                words = text[offset : word.end()]
                words = words.removesuffix(")") if "(" not in words else words
                if words.count("(") == words.count(")") and self.terms.is_known(words):
                    yield offset + len(words), "term", words
        for pattern, term in PREDICATES.items():
            if match := _compile_token_pattern(pattern).match(text, offset):
                yield match.end(), "predicate", term
        yield from systems

    def _iter_body_systems(self, text: str, offset: int) -> Iterator[tuple[int, str, Any]]:
        for pattern, term in BODY_SYSTEMS.items():
            if (
                match := re.compile(f"(?:{pattern}){BODY_SYSTEM_TAIL}", re.I).match(text, offset)
            ) and self.terms.is_known(term):
                yield match.end(), "body_system", term

    def _iter_candidate_tokens(
        self, text: str, offset: int, follows_visit: bool
    ) -> Iterator[tuple[int, str, Any]]:
        """Each way to read what starts here, as its end, part and value. The first of the longest wins."""
        for part, value, pattern in [*_compile_grammar(), *self.values]:
            if match := pattern.match(text, offset):
                yield match.end(), part, value(match[0]) if callable(value) else value
        if re.search(r"\d", replace_number_words(" ".join(text[offset:].split()[:6]))):
            for end in islice(AGE_END.finditer(text, offset), MAX_TERM_WORDS):
                if rule := _parse_age_rule(text[offset : end.end()]):
                    yield end.end(), "trait", rule
        if (other := OTHER_SITES.match(text, offset)) and (
            sites := self._match_sites(f"site {text[other.end() :]}", 0)
        ):
            yield other.end() + sites[0] - len("site "), "negated", sites[1]
        if sites := self._match_sites(text, offset):
            yield sites[0], "trait", sites[1]
        yield from self._iter_visit_candidates(text, offset, follows_visit)
        yield from self._iter_term_candidates(text, offset)

    def _scan(self, text: str) -> list[PopulationToken]:
        tokens: list[PopulationToken] = []
        offset = 0
        while offset < len(text):
            if text[offset] == " ":
                offset += 1
                continue
            unknown = (offset + max(len(re.split(r"[ ,():;]", text[offset:])[0]), 1), "unknown", None)
            follows_visit = any(token.kind in ("visit", "missed") for token in tokens[-4:])
            candidates = self._iter_candidate_tokens(text, offset, follows_visit)
            end, part, value = max(candidates, key=lambda found: found[0], default=unknown)
            token = PopulationToken(part, value, offset, end, text[offset:end])
            if part == "predicate":
                tokens += [
                    replace(token, part="cue", value="", end=offset),
                    replace(token, part="term", level="verb"),
                ]
            elif part == "negated_any":
                tokens += [replace(token, part="not", value="", end=offset), replace(token, part="any")]
            elif part == "negated":
                tokens += [replace(token, part="not", value=None, end=offset), replace(token, part="trait")]
            elif part in ("containing", "family", "body_system"):
                tokens.append(replace(token, part="term", level=part))
            else:
                tokens.append(token)
            offset = end
        return tokens

    def _correct_word(self, word: str) -> str | None:
        """The one known word that `word` is a typing error of."""
        typed = word.lower()
        for vocabulary in (
            {*KEYWORDS, *(name for key in self.visits for name in key)},
            self.terms.known_words,
        ):
            matches = {
                known
                for known in vocabulary
                if known[:1] == typed[:1]
                and (
                    is_typo(typed, known)
                    or is_typo(normalize_word(typed), normalize_word(known))
                    or _is_transposition(typed, known)
                )
            }
            if typed in vocabulary or len(set(map(normalize_word, matches))) > 1:
                return None
            if matches:
                return min(matches)
        return None

    def link_words(self, text: str) -> tuple[str, list[PopulationToken]]:
        """Return `text` with its typing errors corrected, and its tokens."""
        if text in self._linked:
            return self._linked[text]
        corrected, tokens, notes = text, self._scan(text), []
        unknown_words = [token.text for token in tokens if token.part == "unknown"]
        for word in unknown_words[:MAX_CORRECTIONS]:
            if (
                word.isalpha()
                and word.lower() not in self.terms.known_words
                and (correction := self._correct_word(word))
            ):
                corrected = re.sub(rf"\b{word}\b", correction, corrected)
                notes.append(f"“{word}” is read as “{correction}”.")
        if unknown_words:
            rescanned = self._scan(corrected) if notes else tokens
            if any(token.part == "unknown" for token in rescanned):
                is_new = any(t.part == "unknown" and t.text not in unknown_words for t in rescanned)
                raise self._build_unknown_word_error(*((text, tokens) if is_new else (corrected, rescanned)))
            tokens = rescanned
        self.terms.notes += notes
        return self._linked.setdefault(text, (corrected, tokens))

    def _expand_missed_visit(self, tokens: list[PopulationToken], index: int) -> list[PopulationToken]:
        """A visit is missed either if it has no record, or only if it fell due while they were on study."""
        token = tokens[index]
        if any(other.kind == "visit" for other in tokens[index + 1 : index + 3]):
            raise AmbiguousInputError("Please say “missed” before each visit that they missed.")
        if set(token.value["values"]) <= set(list_known_values(self.access.study, "missed_visit")):
            name = " or ".join(token.value["values"])
            labels = [f"{name} was due while they were on study", f"No record of {name}, for any reason"]
            if self.terms.selector.select_option(labels) == 0:
                return [replace(token, part="trait", value=token.value | {"kind": "missed_visit"})]
        else:
            self.terms.notes.append(
                f"“{token.text}” is taken as having no record of it, even if they had left."
            )
        return [replace(token, part="not", value="", end=token.start), replace(token, part="trait")]

    def tokenize(self, text: str) -> tuple[str, list[PopulationToken]]:
        """Return the corrected text, and one token for each of its phrases."""
        text, linked = self.link_words(text)
        tokens: list[PopulationToken] = []
        for index, token in enumerate(linked):
            tokens += self._expand_missed_visit(linked, index) if token.part == "missed" else [token]
        return text, PhraseReducer(text, tokens, self._find_reasons, self.terms.are_synonyms).reduce_tokens()

    def _build_unknown_word_error(self, text: str, tokens: list[PopulationToken]) -> Exception:
        """About the first unknown word together with the terms that touch it: "pulmonary hypertension"."""
        unknown = [index for index, token in enumerate(tokens) if token.part == "unknown"]
        first = last = unknown[0]
        while first and tokens[first - 1].part == "term":
            first -= 1
        while last + 1 < len(tokens) and tokens[last + 1].part in ("unknown", "term"):
            last += 1
        phrase, rest = text[tokens[first].start : tokens[last].end], text[tokens[unknown[0]].start :]
        unknown_text = " ".join([phrase, *(tokens[index].text for index in unknown)])
        if ARMS.search(unknown_text) and not self.access.can_view_arms:
            return PermissionDeniedError(BLINDED)
        if DOSES.search(unknown_text) and not ARMS.search(unknown_text):
            return AmbiguousInputError(f"I cannot filter by dose (“{phrase}”).")
        if re.search(r"(?i)\bvisits?\b", unknown_text):
            names = ", ".join(list_known_values(self.access.study, "visit")[:20])
            return AmbiguousInputError(
                f"I cannot tell which visit is meant in “{text}”. "
                + (f"The study's visits are: {names}." if names else "This study has no visits.")
            )
        if TIMING.search(phrase) or re.match(r"(?i)at (the )?(week|day|month|visit)", rest):
            return AmbiguousInputError(TIMING_MESSAGE.format(rest))
        return self.terms.build_unknown_term_error(phrase)
