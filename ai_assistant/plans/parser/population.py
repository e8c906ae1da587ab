"""From a description of participants to criteria. Where "and", "or" or "not" could go two ways, it asks."""

import re
from dataclasses import dataclass, field
from itertools import pairwise, takewhile, zip_longest
from typing import Any

from ai_assistant.plans.parser import token_validation
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.lexicon import OWN_WITHDRAWAL
from ai_assistant.plans.parser.phrases import TIMING_MESSAGE
from ai_assistant.plans.parser.qualifiers import resolve_qualifiers
from ai_assistant.plans.parser.terms import TermResolver
from ai_assistant.plans.parser.tokenizer import PopulationTokenizer
from ai_assistant.plans.parser.tokens import PopulationToken
from metricis.cohorts.schemas import DOMAINS, KINDS_WITHOUT_VALUES, RECORD_FIELDS
from metricis.participants.models import Consent

CohortRuleValues = dict[str, Any]
"""A cohort's rule, with a term's `meaning` in place of a concept set's id."""
AnyOf = list[CohortRuleValues]
WHILE = re.compile(r"on|(treated )?with|\w+ing")
"""Straight after an event, these may mean "while on"."""


@dataclass
class ParsedPopulation:
    """`subject` is the word for who they are, as "women" is. It is empty in "on aspirin"."""

    inclusion: list[AnyOf] = field(default_factory=list)
    exclusion: list[AnyOf] = field(default_factory=list)
    subject: str = ""
    is_bare_term: bool = False
    includes_screen_failures: bool = False
    """Whether the wording says so, as "everyone screened" does."""

    @property
    def size(self) -> int:
        return len(self.inclusion + self.exclusion)


@dataclass
class PopulationItem:
    word: PopulationToken
    domain: str
    """From a cue such as "history of". A term's own domain comes first."""
    shared_domain: str = ""
    """From a term that it is listed with."""

    @property
    def limits(self) -> dict[str, Any]:
        return self.word.limits

    @property
    def kind(self) -> str:
        return self.word.kind


@dataclass
class PopulationItemGroup:
    """Items of one kind under one lead: "not on A, B or C". `join` ties it to the group before."""

    join: str
    negated: bool
    after_noun: bool
    items: list[PopulationItem]
    joins: set[str] = field(default_factory=set)
    is_prefixed: bool = False
    """Negated by "non", which reaches only the next word."""

    @property
    def kind(self) -> str:
        return self.items[0].kind


@dataclass
class PendingModifiers:
    """What has been read since the last item."""

    join: str = ""
    negated: bool = False
    cued: bool = False
    noun: bool = False
    words: list[str] = field(default_factory=list)

    @property
    def wants_an_item(self) -> bool:
        return bool(self.negated or self.cued or self.join not in ("", ","))


def build_not_participants_error(text: str) -> AmbiguousInputError:
    question = "I can count, list and export participants, but not their events or medications."
    return AmbiguousInputError(
        question, text, {"The participants who have them": f"participants with {text}"}
    )


def _share_domain(items: list[PopulationItem], item: PopulationItem, join: str) -> None:
    """In "an AE of A or B" and "A or B as an AE", the domain is that of both."""
    if item.kind != "record":
        return
    for other in items:
        if (
            other.word.domain
            and not item.word.domain
            and other.word.start < other.word.end - len(other.word.text)
            and other.word.part == "term"
        ):
            item.shared_domain = other.word.domain
        elif (
            item.word.domain
            and item.word.part == "term"
            and not other.domain
            and (join == "or" or item.word.domain == "study")
        ):
            other.shared_domain = item.word.domain


class PopulationParser:
    def __init__(self, tokenizer: PopulationTokenizer, terms: TermResolver, text: str) -> None:
        self.tokenizer, self.terms, self.text = tokenizer, terms, text

    def build_ambiguity_error(self, reason: str) -> AmbiguousInputError:
        return token_validation.build_ambiguity_error(self.text, reason)

    def parse(self) -> ParsedPopulation:
        parts: list[list[PopulationToken]] = [[]]
        is_everyone = any(token.value == "screened" for token in self.tokenizer.link_words(self.text)[1])
        self.text, tokens = self.tokenizer.tokenize(self.text)
        token_validation.validate_token_sequence(self.text, tokens)
        for word in tokens:
            if word.part == "except":
                parts.append([])
            elif word.part not in ("quantity", "all"):
                parts[-1].append(word)
        found = self._build_population(self._group_tokens(parts[0]))
        for word, words in zip((word for word in tokens if word.part == "except"), parts[1:], strict=True):
            groups = self._group_tokens(words)
            found.exclusion += self._build_exclusions(groups)
            if word.text.lower() == "but not" and len(groups) > 1:
                raise self.build_ambiguity_error("it is not clear how far the “not” reaches")
        found.subject = self._find_subject(parts[0])
        lead = [word.kind for word in parts[0][:2]]
        found.is_bare_term = lead[:1] == ["record"] and (not found.subject or "noun" not in lead)
        found.includes_screen_failures = is_everyone
        return found

    def _find_subject(self, words: list[PopulationToken]) -> str:
        for word in words:
            if word.names_people or word.text.lower() == "who":
                return word.text.lower()
            if word.part in ("verb", "cue"):
                break
        if any(word.part == "any" for word in takewhile(lambda word: word.part not in ("cue", "not"), words)):
            raise build_not_participants_error(self.text)
        return ""

    def _group_tokens(self, words: list[PopulationToken]) -> list[PopulationItemGroup]:
        groups: list[PopulationItemGroup] = []
        lead, domain = PendingModifiers(), ""
        for word, after in zip_longest(words, words[1:]):
            if word.part == "verb":
                lead.words.append("who")
            elif word.part in ("not", "nor"):
                lead.words.append(word.text.lower())
                if lead.negated:
                    raise self.build_ambiguity_error("it has a double negative")
                lead.negated, lead.join = True, "and" if word.part == "nor" else lead.join
                domain = domain if word.value is None or lead.cued else ""
            elif word.part == "join":
                if lead.wants_an_item or not groups:
                    raise self.build_ambiguity_error(f"something is missing before “{word.text}”")
                lead = PendingModifiers(word.value)
            elif word.part == "cue":
                # In "with a history of" and "reported having", the cue that names a domain holds.
                domain, lead.cued = word.value or (domain if lead.cued else ""), True
                lead.words.append(word.text.lower())
            elif word.part == "noun":
                lead.noun = True
            else:
                domain = "" if word.part == "trait" else domain
                # In "A and women" or "A and aspirin users", a second group of people may be starting.
                is_people = word.names_people or (after is not None and after.names_people)
                extends = groups and groups[-1].kind == word.kind != "record"
                lead.noun |= bool(lead.join and is_people and not extends and "who" not in lead.words)
                self._add_item(groups, PopulationItem(word, domain), lead)
                lead = PendingModifiers()
        if lead.wants_an_item or (lead.join and lead.noun):
            raise self.build_ambiguity_error("it seems unfinished")
        return groups

    def _add_item(
        self, groups: list[PopulationItemGroup], item: PopulationItem, lead: PendingModifiers
    ) -> None:
        if groups:
            self._check_modifier_scope(groups[-1], item, lead)
        if not groups or lead.cued or lead.negated or lead.noun:
            groups.append(
                PopulationItemGroup(
                    lead.join, lead.negated, lead.noun, [item], is_prefixed="non" in lead.words
                )
            )
            return
        last = groups[-1].items[-1]
        if not lead.join and item.kind == "record":
            if last.kind == "record":
                raise self.terms.build_unknown_term_error(self.text[last.word.start : item.word.end])
            if last.kind == "age":
                raise self.build_ambiguity_error("I cannot count a participant's records")
            if last.kind not in ("sex", "started", "enrolled"):
                raise self.build_ambiguity_error(
                    f"it does not say how “{last.word.text}” goes with “{item.word.text}”"
                )
        if lead.join and last.kind == item.kind:
            if last.limits and not item.limits and item.word.part == "term" and not item.word.domain:
                raise self.build_ambiguity_error(
                    f"the severity or other qualifier may or may not apply to “{item.word.text}” too"
                )
            _share_domain(groups[-1].items, item, lead.join)
            groups[-1].items.append(item)
            groups[-1].joins.add(lead.join)
        else:
            groups.append(PopulationItemGroup(lead.join, False, False, [item]))

    def _check_modifier_scope(
        self, last: PopulationItemGroup, item: PopulationItem, lead: PendingModifiers
    ) -> None:
        if last.is_prefixed:
            is_unclear = bool(lead.join) and last.kind == item.kind and not lead.negated
        else:
            # "Not white women" and "not dosed with A" may deny the whole. "Without A on B" does not.
            is_unclear = last.negated and not lead.join and "who" not in lead.words
            is_unclear &= last.kind not in ("record", "age", "site", "visit")
        if is_unclear:
            raise self.build_ambiguity_error("it is not clear how far the “not” reaches")
        if last.kind == item.kind == "record" and not lead.join and WHILE.fullmatch(" ".join(lead.words)):
            word = last.items[-1].word
            if (
                self._build_rule(last.items[-1])["kind"] == "adverse_event"
                and self._build_rule(item)["kind"] == "medication"
            ):
                phrase = self.text[word.start : item.word.end]
                question = f"“{phrase}”: I cannot tell whether an event came during a medication."
                choices = {"Both, at any time": f"{word.text} and on {item.word.text}"}
                raise AmbiguousInputError(question, phrase, {} if last.negated else choices)

    def _build_rule(self, item: PopulationItem) -> CohortRuleValues:
        word = item.word
        if word.part == "trait":
            if (
                item.kind == "consent"
                and not Consent.objects.filter(study=self.terms.study).exclude(signed_on=None).exists()
            ):
                raise AmbiguousInputError(
                    "This study has no consent dates on record, so I cannot tell who consented."
                )
            if item.kind == "started":
                self.terms.notes.append(f"“{word.text}” is taken as having a day 0.")
            return self._select_withdrawal(word.value) if re.match(r"(?i)withdrew", word.text) else word.value
        if word.part == "any":
            rule = word.value | item.limits
        else:
            domain = self._choose_domain(item)
            meaning = self.terms.resolve(
                word.value, domain, level=word.level, severities=item.limits.get("values", [])
            )
            rule = {"kind": meaning.domain, "meaning": meaning, **item.limits}
        if invalid := rule.keys() - {"kind", "meaning", "is_unrelated", *RECORD_FIELDS[rule["kind"]]}:
            if invalid & {"onset", "from_day", "to_day"}:
                raise AmbiguousInputError(TIMING_MESSAGE.format(self.text[word.start : word.end]))
            raise self.build_ambiguity_error(
                f"only an adverse event can be “{self.text[word.start : word.end]}”"
            )
        return resolve_qualifiers(self.terms, rule)

    def _select_withdrawal(self, rule: CohortRuleValues) -> CohortRuleValues:
        """In a question, "withdrew" may mean only those who chose to."""
        own_reasons = [reason for reason in self.tokenizer.reasons if re.search(OWN_WITHDRAWAL, reason, re.I)]
        is_open = (
            self.terms.selector.is_question
            and rule["kind"] == "status"
            and not re.search(r"(?i)reason|early|\bor\b", self.text)
        )
        if (
            is_open
            and own_reasons
            and self.terms.selector.select_option(
                ["Left early for any reason", "Withdrew by their own choice"]
            )
        ):
            return {"kind": "end_reason", "values": own_reasons}
        return rule

    def _choose_domain(self, item: PopulationItem) -> str:
        """The domain that the wording gives a term, or "" if it gives none."""
        word = item.word
        domain = word.domain or item.domain or item.shared_domain
        is_medication = item.domain == "medication" or self.terms.list_domains(word.value) == ["medication"]
        if domain == "entry" and is_medication:
            raise AmbiguousInputError(TIMING_MESSAGE.format(self.text[word.end :].strip()))
        if domain == "study" and item.domain == "condition" and "diagnos" not in self.text.lower():
            raise self.build_ambiguity_error("it gives both the medical history and the time on study")
        if is_medication and (domain == "study" or not word.domain) and item.domain != "condition":
            return "medication"
        if not domain and item.limits.keys() - {"values"}:
            return "adverse_event"
        return {"study": "adverse_event", "entry": "condition"}.get(domain, domain)

    def _build_criteria(self, group: PopulationItemGroup, negated: bool) -> list[AnyOf]:
        """To be met all together or, if negated, each to be excluded."""
        rules = [self._build_rule(item) for item in group.items]
        if group.kind not in ("record", "age", "visit", "missed_visit", *KINDS_WITHOUT_VALUES):
            return [[rules[0] | {"values": list(dict.fromkeys(v for rule in rules for v in rule["values"]))}]]
        phrase = self.text[group.items[0].word.start : group.items[-1].word.end]
        either = re.sub(r",? and |, ", " or ", phrase)
        if {"and", "or"} <= group.joins:
            raise self.build_ambiguity_error("it mixes “and” with “or”")
        if negated and len(rules) > 1 and "or" not in group.joins:
            question = f"Leave out those with any one of “{phrase}”? I cannot leave out only those with all."
            raise AmbiguousInputError(question, phrase, {"Yes, any one of them": either})
        if group.joins == {","} and group.kind != "age":
            choices = {"All of them": phrase.replace(", ", " and "), "Any of them": either}
            raise AmbiguousInputError(f"Must they have all of “{phrase}”, or any one?", phrase, choices)
        if (
            group.kind == "age"
            and "or" not in group.joins
            and not any(a.keys() & b.keys() > {"kind"} for a, b in pairwise(rules))
        ):
            return [[{name: value for rule in rules for name, value in rule.items()}]]
        if group.kind == "age" and "or" not in group.joins:
            raise self.build_ambiguity_error("it gives age twice")
        return [rules] if "or" in group.joins and not negated else [[rule] for rule in rules]

    def _build_population(self, groups: list[PopulationItemGroup]) -> ParsedPopulation:
        found = ParsedPopulation()
        chain: list[PopulationItemGroup] = []
        if any(group.join in ("and", ",") and group.after_noun for group in groups):
            raise self.build_ambiguity_error(
                "it seems to name two groups, and one cohort needs one description"
            )
        if any(group.join == "or" for group in groups):
            # In "women over 70 with A or on B", the traits in front apply to both alternatives.
            start = next(n for n, (a, b) in enumerate(pairwise(groups)) if a.kind == "record" or b.join)
            groups, chain = groups[:start], groups[start:]
        for group in groups:
            (found.exclusion if group.negated else found.inclusion).extend(
                self._build_criteria(group, group.negated)
            )
        if chain:
            if any(group.negated for group in chain):
                raise self.build_ambiguity_error("it mixes “not” with “or”")
            options = [self._build_criteria(group, False) for group in chain]
            if (
                {group.kind for group in groups} & {group.kind for group in chain}
                or any(group.join not in ("or", ",") for group in chain[1:])
                or (groups and any(group.after_noun for group in chain[1:]))
                or chain[-1].join != "or"
                or (chain[0].items[-1].word.names_people and chain[1].join == "," and not chain[1].after_noun)
                or max(map(len, options)) > 1
            ):
                raise self.build_ambiguity_error("it is not clear how far the “or” reaches")
            found.inclusion.append([rule for (any_of,) in options for rule in any_of])
        kinds = [rule["kind"] for rule, *more in found.inclusion if not more]
        if twice := [
            kind
            for kind in kinds
            if kinds.count(kind) > 1
            and kind not in (*DOMAINS, "visit", "missed_visit", *KINDS_WITHOUT_VALUES)
        ]:
            raise self.build_ambiguity_error(f"it gives {twice[0]} twice")
        return found

    def _build_exclusions(self, groups: list[PopulationItemGroup]) -> list[AnyOf]:
        if not groups:
            raise self.build_ambiguity_error("it does not say whom to leave out")
        if any(group.negated for group in groups):
            raise self.build_ambiguity_error("it has a double negative")
        for group in groups[1:]:
            if not (group.join == "or" or (group.join and group.after_noun)):
                raise self.build_ambiguity_error(
                    "I can leave people out by one criterion at a time, not by a combination"
                )
        return [any_of for group in groups for any_of in self._build_criteria(group, negated=True)]
