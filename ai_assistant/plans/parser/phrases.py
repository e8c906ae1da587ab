"""Reduces the tokens of one phrase to one token: a record with its qualifiers, or a reason for leaving.

Each token has a one-letter symbol, and each reduction is a regular expression over the symbols. A token that
no reduction consumes, and that cannot stand alone, raises a question.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.tokens import PopulationToken

Tokens = list[PopulationToken]
SYMBOLS = {
    "term": "T",
    "any": "A",
    "participle": "H",
    "qualifier": "Q",
    "level": "L",
    "from": "F",
    "period": "P",
    "reason": "R",
    "reason_label": "K",
    "caused_leaving": "X",
    "because": "b",
    "other_reason": "o",
    "preposition": "p",
    "verb": "v",
    "assessed": "s",
    "cue": "c",
    "noun": "n",
    "only": "y",
    "not": "-",
    "quantity": "q",
    "all": "l",
}
JOIN_SYMBOLS = {"or": "|", "and": "&", ",": ","}
TRAIT_SYMBOLS = {"died": "D", "age": "G", "visit": "V", "status": "S"}
"""Other traits are "t", the status withdrawn is "W", and a cue that names a domain is "C"."""
TIMING_MESSAGE = (
    "I cannot filter by “{}”. I can tell when an adverse event began (“treatment-emergent”, “in the first 4 "
    "weeks”, “after day 30”), but not when anything else happened."
)
QUALIFIER_LIST = r"Q(?:[,&|]?s?Q)*"


def _get_symbol(token: PopulationToken) -> str:
    if token.part == "join":
        return JOIN_SYMBOLS[token.value]
    if token.part == "trait":
        return "W" if token.value.get("values") == ["withdrawn"] else TRAIT_SYMBOLS.get(token.kind, "t")
    return "C" if token.part == "cue" and token.value else SYMBOLS.get(token.part, "?")


class PhraseReducer:
    """`find_reasons(pattern, words)` returns the study's reasons for leaving that match `pattern`."""

    def __init__(
        self,
        text: str,
        tokens: Tokens,
        find_reasons: Callable[[str, str], list[str]],
        are_synonyms: Callable[[str, str], bool],
    ) -> None:
        self.text, self.find_reasons, self.are_synonyms = text, find_reasons, are_synonyms
        self.tokens = [
            replace(token, level=token.level or "any")
            if previous and previous.value == "any" and token.part == "term"
            else token
            for previous, token in zip([None, *tokens], tokens, strict=False)
            if token.part != "filler"
        ]

    def _apply(self, pattern: str, reduce_span: Callable[[Tokens], Tokens | None]) -> None:
        """Replace each span that matches `pattern`, or its first group if it has one."""
        for match in reversed(list(re.finditer(pattern, "".join(map(_get_symbol, self.tokens))))):
            span = slice(*match.span(1 if match.re.groups else 0))
            if (reduced := reduce_span(self.tokens[span])) is not None:
                self.tokens[span] = reduced

    def _get_phrase(self, span: Tokens) -> str:
        return self.text[span[0].start : span[-1].end]

    def reduce_tokens(self) -> Tokens:
        self._apply(r"[TAHD][QFP]*v*(S)", self._reduce_on_study)
        self._apply(r"^,+|,+$|,(?=[,v])", lambda span: [])
        self._apply(r"(?<=[tSWG])y|y(?=[tSWG])", lambda span: [])
        self._apply(r"(?:[ntSWG]|^)v*(P)", self._reduce_membership)
        self._apply(r"(?<=[tSWDGRV])P", self._reduce_trait_period)
        self._apply(r"(?:^|,)(p)(?=l?[nGtSW])", self._drop_partitive)
        self._apply(r"(?<=[vnl])p(?=[tG])", self._drop_partitive)
        self._apply(r"(?<=v)q(?=Q&Q)", lambda span: [])
        self._apply(
            r"(?<=[AF])L(?![pv]*T)", lambda span: [] if span[0].value in ("exact", "coded_term") else None
        )
        self._apply(r"Lp?v?T|TL(?!p?v?T)", self._reduce_level)
        self._apply(r"Tp?T", self._reduce_gloss)
        self._apply(r"TqF&F", self._reduce_two_sources)
        self._apply(rf"H[bp](?={QUALIFIER_LIST}[TA]|[TA])|D[bp](?=Q*[TA])", self._reduce_consequence)
        self._apply(
            rf"(?:^|[^TAQFP,&|vsc]|(?<![TAQFP])[,&|vc]|(?<=[TAFP])[,&|])({QUALIFIER_LIST}[TA])",
            self._reduce_qualifiers,
        )
        self._apply(r"A(?:v?[pb]|c?v?|c?p)T", self._reduce_named_record)
        self._apply(r"TA", lambda span: self._reduce_named_record(span[::-1]))
        self._apply(r"[TA](?:v*[FP])+", self._reduce_source)
        self._apply(r"Tp?T", self._reduce_gloss)
        self._apply(r"\|[TA](?:v|c|s|p)*Q", self._reject_shared_qualifier)
        self._apply(r"[TA](?:[vc]*[sp]?c?Q)(?:(?:[,&|]?v*|c)s?Q)*", self._reduce_trailing_qualifiers)
        self._apply(r"[TA](?:v*[FP])+", self._reduce_source)
        self._apply(rf"{QUALIFIER_LIST}[TA]", self._reduce_qualifiers)
        self._apply(r"(?<=c)Q", self._reduce_variable)
        self._apply(r"Av*X", self._reduce_event_leaving)
        reasons = r"[RAD](?:[,|]+b?[RAD])*"
        self._apply(
            rf"W[vc]*(?:b[Kp]*|K[bpv]*){reasons}(?:v*K)?|K[bpv]*{reasons}|(?:Wc)?{reasons}[vb]*K|W[vcp]?R",
            self._reduce_reason,
        )
        self._apply(r"Wo[RAD]", self._reduce_other_reason)
        self._apply(r"K[pv]*[SW]|[SW]v*K", lambda span: [token for token in span if token.part == "trait"])
        self._apply(r"R", lambda span: self._reduce_reason(span) if span[0].value[1] else None)
        self._apply(r"HP?", self._reduce_participle)
        self._apply(r"[tSWD]{2}", lambda span: span[:1] if span[0].value == span[1].value else None)
        self._reject_leftovers()
        return self.tokens

    def _reduce_on_study(self, span: Tokens) -> Tokens | None:
        """After a record, "on study" is when it happened, and "active" may describe the record."""
        token, previous = span[0], self.tokens[self.tokens.index(span[0]) - 1]
        if token.value["values"] != ["on_study"]:
            return None
        if previous.part != "verb" and re.fullmatch(r"(?i)on[ -]study", token.text):
            return [replace(token, part="period", value="study")]
        if (
            re.search(r"(?i)\bactive$", token.text)
            and "who" not in self.text[: token.start].lower().split()[-3:]
        ):
            raise AmbiguousInputError(
                f"Is “{token.text}” about the participant? If so, say “still on study”."
            )
        return None

    @staticmethod
    def _reduce_membership(span: Tokens) -> Tokens | None:
        """After people, "in the study" or "during the study" adds no criterion."""
        return [] if span[0].value != "entry" else None

    def _reduce_trait_period(self, span: Tokens) -> Tokens | None:
        previous = self.tokens[self.tokens.index(span[0]) - 1]
        return [] if span[0].value != "entry" or previous.kind == "age" else None

    @staticmethod
    def _drop_partitive(span: Tokens) -> Tokens | None:
        return [] if span[0].text.lower() in ("of", "in") else None

    @staticmethod
    def _reduce_level(span: Tokens) -> Tokens:
        term, level = (next(token for token in span if token.part == part) for part in ("term", "level"))
        return [replace(term, level=level.value, start=span[0].start, end=span[-1].end)]

    @staticmethod
    def _reduce_consequence(span: Tokens) -> Tokens | None:
        """ "Hospitalised for" and "died of" qualify the event that follows."""
        if span[1].text.lower() in ("in", "as", "under", "within", "by"):
            return None
        limits = {"seriousness": ["hospitalisation" if span[0].part == "participle" else "death"]}
        return [
            replace(span[0], part="cue", value="adverse_event"),
            replace(span[1], part="qualifier", value=limits),
        ]

    def _merge_limits(
        self, span: Tokens, limits: dict[str, Any], added: dict[str, Any], is_union: bool
    ) -> dict[str, Any]:
        shared = limits.keys() & added.keys()
        if is_union and len(added) == 1 and shared and isinstance(limits[key := min(shared)], list):
            return limits | {key: list(dict.fromkeys(limits[key] + added[key]))}
        if is_union or any(limits[key] != added[key] for key in shared):
            raise AmbiguousInputError(
                f"I cannot tell how the qualifiers in “{self._get_phrase(span)}” combine. Please ask for "
                "each "
                "in full, as in “a severe AE or a serious AE”."
            )
        return limits | added

    def _reduce_qualifiers(self, span: Tokens) -> Tokens:
        record = next(token for token in span if token.kind == "record")
        limits: dict[str, Any] = {}
        is_union = False
        for token in span:
            if token.part == "qualifier":
                limits, is_union = self._merge_limits(span, limits, token.value, is_union), False
            is_union |= token.part == "join" and token.value == "or"
        limits = self._merge_limits(span, record.limits, limits, False)
        return [replace(record, limits=limits, start=span[0].start, end=span[-1].end)]

    def _reduce_trailing_qualifiers(self, span: Tokens) -> Tokens | None:
        """In "those with a rash had a fatal outcome", the subject of "had" is the participant."""
        words = [token.text.lower() for token in span]
        has_verb = any(token.part == "cue" and not token.text.lower().startswith("w") for token in span)
        return None if has_verb and not {"that", "which"} & set(words) else self._reduce_qualifiers(span)

    def _reduce_gloss(self, span: Tokens) -> Tokens | None:
        """In "itching (pruritus)", the term in parentheses is the exact one."""
        first, gloss = span[0], span[-1]
        if "(" not in self.text[first.end : gloss.end] or not self.are_synonyms(first.value, gloss.value):
            return None
        return [
            replace(
                gloss,
                start=first.start,
                level=gloss.level or "exact",
                domain=first.domain or gloss.domain,
                limits=self._merge_limits(span, first.limits, gloss.limits, False),
            )
        ]

    @staticmethod
    def _reduce_two_sources(span: Tokens) -> Tokens | None:
        """As in "dizziness both in the history and as an AE"."""
        term, both, first, join, second = span
        return [term, first, join, term, second] if both.value == "and" else None

    def _reduce_other_reason(self, span: Tokens) -> Tokens | None:
        reason = self._reduce_reason(span[2:])
        return reason and [span[0], replace(span[1], part="except"), *reason]

    def _reject_shared_qualifier(self, span: Tokens) -> None:
        previous = self.tokens[self.tokens.index(span[0]) - 1]
        if previous.part == "term" and span[1].part == "term":
            raise AmbiguousInputError(
                f"Does “{span[-1].text}” apply to “{previous.text}” as well as “{span[1].text}”? Please "
                "say it "
                "for each one that it applies to."
            )

    def _reduce_named_record(self, span: Tokens) -> Tokens | None:
        """ "An AE of rash" and "a rash AE" are one record."""
        generic, term = span[0], span[-1]
        links = {token.text.lower() for token in span[1:-1]}
        is_medication = generic.value["kind"] == "medication"
        if links & {"from", "by", "like"} or any(
            t.part == "because" and (is_medication or t.text.lower() != "for") for t in span
        ):
            return None
        following = self.tokens[self.tokens.index(term) + 1 :][:1]
        if "in" in links and any(token.names_people for token in following):
            return None
        if any(token.part == "cue" for token in span) and term.level in ("", "any"):
            return None
        own = {name: value for name, value in generic.value.items() if name != "kind"}
        limits = self._merge_limits(span, term.limits, own | generic.limits, False)
        start, end = min(generic.start, term.start), max(generic.end, term.end)
        named = replace(term, limits=limits, domain=generic.value["kind"], start=start, end=end)
        return [named]

    def _reduce_source(self, span: Tokens) -> Tokens | None:
        """A record, and where or when it was recorded."""
        record, extra = span[0], []
        for token in span[1:]:
            known = record.value["kind"] if record.part == "any" else record.domain
            if token.part == "from":
                if known not in ("", token.value, "study", "entry"):
                    return None
                record = replace(record, domain=token.value)
                if token.text.lower().startswith(("user", "taker")):
                    extra = [replace(token, part="noun", value=None)]
            elif token.part == "period" and token.value == "entry":
                if known not in ("", "condition"):
                    return None
                record = replace(record, domain=known or "entry")
            elif token.part == "period" and not known:
                is_past = (
                    re.search(r"(?i)\b(had|did|got|suffered)\b", self.text[: record.start])
                    or record.level == "verb"
                )
                record = replace(record, domain="study" if token.value == "study" or is_past else "")
            elif token.part == "period" and known == "condition" and token.value == "study":
                return None
        return [record, *extra]

    @staticmethod
    def _reduce_variable(span: Tokens) -> Tokens | None:
        """An SDTM variable, as in "AESER = Y", names its own domain."""
        is_variable = span[0].text.lower().startswith("ae")
        return (
            [replace(span[0], part="any", value={"kind": "adverse_event"}, limits=span[0].value)]
            if is_variable
            else None
        )

    def _build_reason_token(self, span: Tokens, values: list[str]) -> Tokens:
        rule = {"kind": "end_reason", "values": list(dict.fromkeys(values))}
        return [PopulationToken("trait", rule, span[0].start, span[-1].end, self._get_phrase(span))]

    @staticmethod
    def _is_any_event(token: PopulationToken) -> bool:
        return token.value == {"kind": "adverse_event"} and not token.limits

    def _reduce_event_leaving(self, span: Tokens) -> Tokens | None:
        if not self._is_any_event(span[0]):
            return None
        return self._build_reason_token(span, self.find_reasons("adverse", span[0].text))

    def _reduce_reason(self, span: Tokens) -> Tokens | None:
        values = []
        for token in span:
            if token.part == "any" and not self._is_any_event(token):
                return None
            if token.part in ("reason", "any") or token.kind == "died":
                pattern = (
                    token.value[0]
                    if token.part == "reason"
                    else "adverse"
                    if token.part == "any"
                    else "death|died"
                )
                values += self.find_reasons(pattern, token.text)
        return self._build_reason_token(span, values)

    @staticmethod
    def _reduce_participle(span: Tokens) -> Tokens | None:
        if span[-1].value == "entry":
            return None
        return [replace(span[0], part="cue", value=""), replace(span[0], part="any")]

    def _reject_leftovers(self) -> None:
        for index, token in enumerate(self.tokens):
            rest = self.text[token.start :]
            previous = self.tokens[index - 1] if index else None
            if token.part == "period":
                raise AmbiguousInputError(TIMING_MESSAGE.format(token.text))
            if token.part == "reason":
                question = f"Is “{token.text}” the reason that they left? I can read no other record of it."
                raise AmbiguousInputError(
                    question, "", {"Yes": f"How many participants discontinued due to {token.text}?"}
                )
            if token.part == "caused_leaving" or (
                token.part == "because" and previous and _get_symbol(previous) == "W"
            ):
                raise AmbiguousInputError(
                    f"I cannot follow “{rest}”. The data gives each participant's reason for leaving, such "
                    "as "
                    "“adverse event”, but does not say which event it was."
                )
            if token.part in ("because", "preposition"):
                raise AmbiguousInputError(
                    f"I cannot follow “{rest}”. I can ask whether someone has a record, but not how it "
                    "relates "
                    "to another, or why."
                )
            if token.part == "qualifier":
                if token.value.keys() & {"onset", "from_day", "to_day"}:
                    raise AmbiguousInputError(TIMING_MESSAGE.format(token.text))
                raise AmbiguousInputError(
                    f"“{token.text}” describes an adverse event, and I cannot tell which. Please put it "
                    "next to "
                    "the event, as in “a severe AE that resolved”."
                )
            if token.part in ("from", "level", "reason_label", "assessed", "only", "other_reason"):
                raise AmbiguousInputError(f"I cannot tell what “{token.text}” applies to in “{self.text}”.")
