"""Treatment arms, from labelled lists ("Arm A: ...") and from the sentence that randomises participants.

Protocols also describe other trials' arms, so only the summary, design and treatment sections are read, and
what is found must agree with the number of arms that the protocol states or that its ratio implies.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from documents.reading.facts.outline import DocumentOutline, estimate_wrap_width, parse_bullet, unwrap_lines
from documents.reading.model import Ambiguity, ProtocolFact
from metricis.text.numbers import SMALL_NUMBERS

MAX_ARM_LINES = 8
MAX_PROSE_ARM_LENGTH = 140

_RELEVANT = re.compile(
    r"(?i)synopsis|summary|design|schema|randomi[sz]|treatment|intervention|dos(e|age|ing)"
    r"|investigational|arms\b"
)
_IRRELEVANT = re.compile(
    r"(?i)background|introduction|rationale|amendment|changes|history|modification|concomitant"
    r"|discontinu|overdose"
)
_LABELLED = re.compile(
    r"(?:[A-Z][\w-]+ (?:\(\w+\) )?)?(?i:arm|group|regimen|sequence) (?P<label>[A-H1-9])"
    r"(?: ?\([^()]{1,40}\))? ?(?::| [-–—]) *"
)
_RANDOMISED = re.compile(
    r"\b(?:(?:will|shall|to) (?:then |subsequently )?be|are|and then) (?:then |centrally |equally )?"
    r"(?:randomi[sz]ed|randomly (?:assigned|allocated)|(?:assigned|allocated) randomly)\b"
)
_SENTENCE_END = re.compile(r"(?<!\bvs)(?<!\b[a-z]\.[a-z])\.(?: +(?=[A-Z•])|\s*$)|(?<!\d):|:(?!\s?\d)")
_RATIO = re.compile(r"(?<![\d:.])[1-9](?: ?: ?[1-9])+(?![\d:])")
_COUNTS = {word: count for word, count in SMALL_NUMBERS.items() if 2 <= count <= 8}
_COUNT = re.compile(
    rf"(?i)\b({'|'.join(_COUNTS)}|[2-9]) (?:[\w-]+ ){{0,2}}(?:arms|groups|treatments|regimens|sequences)\b"
)
_PARENTHETICAL = re.compile(
    r" ?\((?:in an? |ratio )?[\d: ]+(?:ratio)?\)| (?:in|at|with|using) an? (?:[\d:]+ (?:ratio|manner"
    r"|fashion)|ratio of [\d:]+)"
    r"| ?\((?:see |Section|Figure|Table)[^()]*\)"
)
_CHOICE = re.compile(
    r"\bto (?:either )?(?:receive |treatment with )?(?:either )?(?:(?:one|1) of [^:]{1,40}: )?(?P<arms>.+?)"
    r"(?:,? (?:and will|(?:still )?as an? |to be |in addition|on top|stratified|according|using|via"
    r"|at (?:Visit|Day|the))\b.*)?$"
)
_LISTED = re.compile(r"(?:arms|groups) (?:will include|will be|are):? (?P<arms>.+)")
_NAMED = re.compile(r"(?:Treatment )?(?:Arm|Group) ([A-H1-9]) \(((?:[^()]|\([^()]*\)){2,120})\)")
_DOSE = re.compile(r"\d ?(?:[mµμ]?g|IU|mL)\b")
_ARM_LEAD = re.compile(r"^(?:an?|the|to(?: receive)?|continue receiving|(?:be(?:ing)? )?switch(?:ed)? to) ")
_SINGLE = re.compile(r"This (?:study |trial )?(?:is|will be) an? [^.]{0,80}?(single[- ](?:arm|group))")


def find_arms(outline: DocumentOutline) -> list[ProtocolFact]:
    passages = [_DesignPassage(outline, start, end) for start, end in _iter_design_ranges(outline)]
    sentences = [(passage, span) for passage in passages for span in passage.find_randomisation_spans()]
    counts = Counter(
        count for passage, span in sentences if (count := _parse_arm_count(passage.text[slice(*span)]))
    )
    expected = counts.most_common(1)[0][0] if counts else None
    lists = [arms for passage in passages for arms in passage.iter_labelled_arms()]
    lists += [arms for passage, span in sentences if (arms := passage.parse_bulleted_arms(span[1]))]
    prose = [arms for passage in passages if (arms := passage.parse_inline_arms())]
    choices = [arms for passage, span in sentences if (arms := passage.parse_alternative_arms(*span))]
    prose += sorted(choices, key=lambda arms: not any(_DOSE.search(arm.text) for arm in arms))
    for arms in lists + prose:
        if len(arms) == expected and len(counts) == 1:
            return arms
    if arms := next((arms for arms in lists + prose if len(arms) == expected), lists[0] if lists else []):
        question = f"The protocol does not confirm that there are just these {len(arms)} arms. Are they all?"
    elif arms := next((arms for arms in prose if not expected), []):
        question = "These arms were read from a sentence, with no ratio to confirm them. Are they right?"
    else:
        return (
            []
            if sentences
            else next((arms for passage in passages if (arms := passage.parse_single_arm())), [])
        )
    for arm in arms:
        arm.doubts.append(Ambiguity("arms", question))
    return arms


def _iter_design_ranges(outline: DocumentOutline) -> Iterator[tuple[int, int]]:
    """Line ranges that describe this trial's own design. What precedes every heading may be a synopsis."""
    chapter = ""
    for section, start in zip(outline.sections, outline.starts, strict=True):
        if section.number and "." not in section.number.removesuffix(".0"):
            chapter = section.title
        in_background = re.match(r"(?i)background|introduction|rationale|statistic", chapter)
        is_design = re.fullmatch(r"(?i)(overview of |overall )?(study |trial )?design.*", section.title)
        if is_design or (
            _RELEVANT.search(section.title) and not (in_background or _IRRELEVANT.search(section.title))
        ):
            yield start + 1, outline.find_next_heading(start)
    yield 0, outline.find_next_heading(-1)


def _parse_arm_count(sentence: str) -> int | None:
    if ratio := _RATIO.search(sentence):
        return ratio[0].count(":") + 1
    if stated := _COUNT.search(sentence):
        return _COUNTS.get(stated[1].lower()) or int(stated[1])
    return None


class _DesignPassage:
    """A range of lines, also joined into `text`; `offsets` maps character offsets back to lines."""

    def __init__(self, outline: DocumentOutline, start: int, end: int) -> None:
        self.outline, self.start = outline, start
        self.texts = [line.text for line in outline.lines[start:end]]
        self.text = " ".join(self.texts)
        self.offsets = list(accumulate((len(text) + 1 for text in self.texts), initial=0))
        self.width = estimate_wrap_width(outline.lines[start:end])

    def find_line_index(self, offset: int) -> int:
        return bisect_right(self.offsets, offset) - 1

    def build_fact(self, text: str, first: int, end: int, number: str = "") -> ProtocolFact:
        text = re.sub(r"(?:[,;] (?:or|and|OR))?[ .,;]*$", "", text.strip())
        return ProtocolFact(text, self.outline.locate_lines(self.start + first, self.start + end), number)

    def build_prose_fact(self, text: str, start: int, end: int, number: str = "") -> ProtocolFact:
        return self.build_fact(text, self.find_line_index(start), self.find_line_index(end - 1) + 1, number)

    def find_sentence_end(self, offset: int) -> int:
        end = _SENTENCE_END.search(self.text, offset, offset + 500)
        return end.start() if end else min(len(self.text), offset + 500)

    def find_randomisation_spans(self) -> list[tuple[int, int]]:
        if "andom" not in self.text:
            return []
        return [
            (match.start(), self.find_sentence_end(match.end())) for match in _RANDOMISED.finditer(self.text)
        ]

    def find_item_end(self, first: int) -> int:
        """Where the list item that starts on this line ends. Bullets of another kind are part of it."""
        sign = parse_bullet(self.texts[first])
        for index in range(first + 1, min(first + MAX_ARM_LINES, len(self.texts))):
            text, before = self.texts[index], self.texts[index - 1]
            if (sign and parse_bullet(text) == sign) or _LABELLED.match(
                text[len(parse_bullet(text)) :].lstrip()
            ):
                return index
            runs_on = before[-1] in ":,+" or (len(before) >= self.width and before[-1] not in ".)")
            if text[0].isupper() and not (runs_on and not re.match(r"[A-Z][a-z]+ [a-z]+ [a-z]+ ", text)):
                return index
        return min(first + MAX_ARM_LINES, len(self.texts))

    def iter_labelled_arms(self) -> Iterator[list[ProtocolFact]]:
        """Runs of "Arm A: ...", "Arm B: ..." that follow one another."""
        run: list[ProtocolFact] = []
        end = 0
        for index, text in enumerate(self.texts):
            if not ("rm " in text or "RM " in text or "oup " in text or "men " in text or "nce " in text):
                continue
            if not (match := _LABELLED.search(text)) or len(text[: match.start()].split()) > 2:
                continue
            position = (
                "ABCDEFGH".find(match["label"]) if match["label"].isalpha() else int(match["label"]) - 1
            )
            if position != len(run) or index - end > MAX_ARM_LINES:
                if len(run) > 1:
                    yield run
                run = []
            if position == len(run):
                end = self.find_item_end(index)
                if description := unwrap_lines([text[match.end() :], *self.texts[index + 1 : end]]):
                    run.append(self.build_fact(description, index, end, match["label"]))
        if len(run) > 1:
            yield run

    def parse_bulleted_arms(self, sentence_end: int) -> list[ProtocolFact]:
        """The bullets after a sentence that ends in a colon."""
        index = self.find_line_index(sentence_end) + 1
        if (
            index >= len(self.texts)
            or self.texts[index - 1][-1] != ":"
            or not (sign := parse_bullet(self.texts[index]))
        ):
            return []
        if re.search(r"(?i)stratif|factors", self.text[max(0, sentence_end - 80) : sentence_end]):
            return []
        arms = []
        while index < len(self.texts) and parse_bullet(self.texts[index]) == sign:
            end = self.find_item_end(index)
            arms.append(self.build_fact(unwrap_lines(self.texts[index:end])[1:], index, end))
            index = end
        return arms if len(arms) > 1 else []

    def parse_inline_arms(self) -> list[ProtocolFact]:
        """Arms named in passing: "Arm A (placebo) or Arm B (drug)"."""
        first: dict[str, re.Match[str]] = {}
        for match in _NAMED.finditer(self.text):
            if not re.match(r"(?i)n ?=|see |section|this |approx|\d+ (subj|pat|part)", match[2]):
                first.setdefault(match[1], match)
        labels = "".join(sorted(first))
        if len(labels) < 2 or not ("ABCDEFGH".startswith(labels) or "123456789".startswith(labels)):
            return []
        return [self.build_prose_fact(first[label][2], *first[label].span(), label) for label in labels]

    def parse_alternative_arms(self, start: int, end: int) -> list[ProtocolFact]:
        """The alternatives in "randomised to A, B or C", or in the sentence that lists them next."""
        if self.text[end : end + 1] == ":":
            end = self.find_sentence_end(end + 1)
        sentence = _PARENTHETICAL.sub("", self.text[start:end]).partition("andom")[2]
        match, last = _CHOICE.search(sentence), "or"
        if not match or " or " not in match["arms"]:
            start, end = end, self.find_sentence_end(end + 1)
            match, last = _LISTED.search(self.text[start:end]), "(?:and|or)"
        if not match:
            return []
        arms = _split_alternatives(match["arms"], last, _parse_arm_count(self.text[start:end]))
        if len(arms) < 2 or any(len(arm) > MAX_PROSE_ARM_LENGTH or parse_bullet(arm) for arm in arms):
            return []
        return [self.build_prose_fact(arm, start, end) for arm in arms]

    def parse_single_arm(self) -> list[ProtocolFact]:
        match = _SINGLE.search(self.text)
        return [self.build_prose_fact(match[1].capitalize(), *match.span())] if match else []


def _split_alternatives(text: str, last: str, count: int | None) -> list[str]:
    """Splits "A, B or C" outside brackets. A step in dose ("10 mg, then 20 mg") is no alternative."""
    outside = r"(?![^()]*\))"
    halves = re.split(rf"(?<!with),? {last} (?!without|more|less){outside}", text)
    commas = (
        rf"[,;] (?!then|followed|increas|escalat|titrat|given|once|twice|administered|with|up to){outside}"
    )
    arms = halves if len(halves) == count else [arm for half in halves for arm in re.split(commas, half)]
    return [arm for printed in arms if (arm := re.sub(_ARM_LEAD, "", printed.strip()))]
