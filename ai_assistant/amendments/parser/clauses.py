"""Splits a sentence's mentions into clauses, and gives each mention the role that its preposition marks."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

from ai_assistant.amendments.parser.lexicon import VERB_FORMS
from ai_assistant.amendments.parser.mentions import DesignMention, is_generic_name
from ai_assistant.amendments.parser.state import match_full_text, search_text

PREPOSITIONS = frozenset(
    "at in to from starting with except of for by as after before between like named".split()  # noqa: SIM905
)
# These govern everything up to the next punctuation, whatever prepositions follow.
MARKERS = frozenset({"previous", "instead", "besides"})
CONTENT = frozenset({"time", "event", "name", "window", "duration", "every", "pronoun"})
# Kinds that need no explanation.
STRUCTURAL = PREPOSITIONS | MARKERS | {"filler", "and", "punctuation", "study", "also", "new", "relative"}


class Clause:
    """The mentions of one clause. An interpreter takes those that it explains, and none may remain."""

    def __init__(
        self, sentence: str, mentions: list[DesignMention], implied: Collection[DesignMention] = ()
    ) -> None:
        """`implied` has the verb or the visits that the clause shares with an earlier one."""
        self.sentence, self.source = sentence, mentions
        self.text = sentence[mentions[0].start : mentions[-1].end]
        self.mentions = [*implied, *_assign_roles(_merge_visits(sentence, [replace(m) for m in mentions]))]
        self.remaining = [m for m in self.mentions if m.kind not in STRUCTURAL]
        verbs = [m for m in self.take("verb") if m.role not in MARKERS]
        changes = [verb for verb in verbs if verb.action != "do"]
        # In "was revised to remove ECG" and "was extended to include", the second verb names the change.
        if len(verbs) > 1 and verbs[0].action in ("change", "fix", "widen") and verbs[1].role == "to":
            changes = changes[1:] or [replace(verbs[1], action="add")]
        self.verb = next(iter(changes or verbs), None)
        self.remaining += [verb for verb in changes[1:] if verb.action != changes[0].action]
        self.action = self.verb.action if self.verb else "add" if self.find("new") else ""
        if self.action in ("do", "") and self.take("ceased"):
            self.action = "stop"
        if self.action == "stop":
            self.take("or")

    def find(self, *kinds: str) -> list[DesignMention]:
        return [mention for mention in self.mentions if mention.kind in kinds]

    def peek(self, kind: str, *roles: str) -> list[DesignMention]:
        """Returns the remaining mentions of `kind` with one of `roles`, or with any role if none is given."""
        return [m for m in self.remaining if m.kind == kind and (not roles or m.role in roles)]

    def take(self, kind: str, *roles: str) -> list[DesignMention]:
        return self.take_mentions(self.peek(kind, *roles))

    def take_mentions(self, mentions: list[DesignMention]) -> list[DesignMention]:
        self.remaining = [m for m in self.remaining if not any(m is taken for taken in mentions)]
        return mentions

    def take_text(self, kind: str, *roles: str) -> str:
        """Takes only the first match, so that a second one remains unexplained."""
        return "".join(mention.text for mention in self.take_mentions(self.peek(kind, *roles)[:1]))

    def take_list(self, *roles: str) -> list[DesignMention]:
        """Takes the first run of names that only conjunctions and commas separate."""
        names = self.peek("name", *roles)
        run = names[:1]
        for left, right in pairwise(names):
            between = {m.kind for m in self.mentions if left.end <= m.start < right.start}
            if not between & {"and", "or", "punctuation"} or between & (CONTENT | {"verb"}):
                break
            run.append(right)
        return self.take_mentions(run)


def _merge_visits(sentence: str, mentions: list[DesignMention]) -> list[DesignMention]:
    """Joins a time with its noun ("a visit at Week 4"), and a list of times into one mention."""
    merged: list[DesignMention] = []
    for mention in mentions:
        if mention.kind == "name" and is_generic_name(mention.text):
            mention.kind = "filler"
        elif (
            mention.kind in ("of", "for")
            and merged
            and merged[-1].kind == "filler"
            and is_generic_name(merged[-1].text)
        ):
            mention.kind = "filler"  # "The requirement for an ECG" is the ECG.
        if mention.kind not in ("time", "event"):
            merged.append(mention)
            continue
        lead = sentence[: mention.start]
        mention.is_indefinite = bool(
            search_text(r"\b(?:an?|new|extra|additional|another)(?: optional)? $", lead)
        )
        mention.noun = mention.text if mention.kind == "event" else ""
        index = next((n for n in reversed(range(len(merged))) if merged[n].kind in ("time", "event")), None)
        other = None if index is None else merged[index]
        gap = sentence[other.end : mention.start] if other else ""
        kinds = (other.kind, mention.kind) if other else ()
        if other and kinds == ("time", "event") and not gap.strip():
            other.noun = mention.text
        elif other and kinds == ("event", "time") and match_full_text(r"(?:at|on|for|in|\(|:)?", gap):
            other.kind, other.text = "time", mention.text
        elif other and kinds == ("time", "time") and gap.strip() == "(" and other.noun:
            other.text = f"{other.text} ({mention.text})"
        elif (
            other
            and gap.strip()
            and match_full_text(r"\)?,? ?(?:and|&|as well as|/)?(?: ?(?:at|on|to|from))?(?: ?the)?", gap)
            and search_text(r",|and|&|as well as|/", gap)
            and not match_full_text(r",? ?(?:at|on|to|from)(?: the)?|, the", gap)
        ):
            other.kind, other.text = "time", f"{other.text}; {mention.text}"
        else:
            merged.append(mention)
            continue
        assert index is not None
        other.end = mention.end
        del merged[index + 1 :]
    return merged


def _assign_roles(mentions: list[DesignMention]) -> list[DesignMention]:
    role = marker = last_kind = marked_kind = ""
    for mention in mentions:
        if mention.kind in MARKERS:
            marker, marked_kind = mention.kind, ""
        elif mention.kind in PREPOSITIONS:
            role, last_kind = mention.kind, ""
        elif mention.text.lower() in ("now", "will", ")", ":") or (mention.text == "," and marker):
            role, marker = "", ""
        elif mention.kind in CONTENT:
            # A preposition governs a list of one kind: in "at Week 4, ECG" it does not govern the ECG.
            if last_kind not in ("", mention.kind):
                role = ""
            if marker == "instead" and marked_kind not in ("", mention.kind):
                marker = ""
            marked_kind = mention.kind
            mention.role, last_kind = marker or role, mention.kind
        elif mention.kind in ("verb", "window_noun", "only"):
            mention.role = marker or ("" if last_kind else role)
            role = "" if mention.kind != "only" else role
    return mentions


def split_clauses(mentions: list[DesignMention]) -> list[list[DesignMention]]:
    """Splits at a conjunction or comma that has a verb on each side."""
    depth, marker, joints, verbs = 0, False, [], []
    for index, mention in enumerate(mentions):
        depth += (mention.text == "(") - (mention.text == ")")
        marker = mention.kind in MARKERS or (marker and mention.kind != "punctuation")
        if not depth and (mention.kind == "and" or mention.text == ","):
            joints.append(index)
        elif not (depth or marker) and (
            mention.kind in ("verb", "reconsent", "ceased") or search_text("^exclude", mention.text)
        ):
            verbs.append(index)
    for left, right in pairwise(verbs):
        between = [index for index in joints if left < index < right]
        if not between or _is_modifier(mentions, between[-1], right):
            continue
        is_imperative = all(m.kind in ("filler", "also") for m in mentions[between[-1] + 1 : right])
        after_comma = [n for n in between if n - 1 in between]
        conjunctions = [n for n in between if mentions[n].kind == "and"]
        cut = between[-1] if is_imperative else (after_comma or conjunctions or between)[0]
        head, tail = mentions[: cut - (cut - 1 in between)], mentions[cut + 1 :]
        # A criterion's wording has verbs and conjunctions of its own.
        if any(m.kind == "criterion" for m in head) and not (
            any(m.kind in ("criterion", "reconsent") for m in tail)
            or (mentions[right].action != "do" and (is_imperative or any(m.kind == "time" for m in tail)))
        ):
            continue
        return [head, *split_clauses(tail)]
    return [mentions]


def _is_modifier(mentions: list[DesignMention], joint: int, verb: int) -> bool:
    """Whether the verb only describes the clause before it, as in ", to be done with ECG"."""
    opening = next(m for m in mentions[joint + 1 :] if m.kind != "filler")
    form = VERB_FORMS.get(mentions[verb].text.lower(), ("", ""))[1]
    return mentions[verb].action == "do" and (
        opening.kind in ("relative", "to", "with", "like") or (opening is mentions[verb] and form == "gerund")
    )


def iter_gapped_splits(
    mentions: list[DesignMention],
) -> Iterator[tuple[list[DesignMention], list[DesignMention]]]:
    """Yields each split into two parts that may share a verb: "move A to B and C to D"."""
    for index, mention in enumerate(mentions):
        head, tail = mentions[:index], mentions[index + 1 :]
        if (mention.kind == "and" or mention.text == ",") and all(
            sum(m.kind in CONTENT - {"event"} for m in part) > 1 for part in (head, tail)
        ):
            yield head, tail
