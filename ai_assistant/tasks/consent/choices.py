"""Finds the choices on a consent form: yes/no pairs, agree/refuse pairs, tick boxes and lines to initial."""

import re
from dataclasses import dataclass, field

from metricis.design.proposals import SourceCitation

BOX = r"(?:[□☐☑☒❑❏◻▢⬜○◯\ue000-\uf8ff]|_{2,}|\.{5,}|[\[(] {0,3}[x✓]? {0,3}[\])])"
BOXES = re.compile(rf"(?i){BOX}")
_GAP = rf"(?:{BOX}|[\s/|,:.]|\bor\b|\(?\binitials?\b\)?)*+"
_AGREE = r"(?:agree|consent|allow|permit|authori[sz]e|give|grant|wish|want)"
_POSITIVE = r"(?:yes(?:,? I (?:do|agree|consent))?|(?:I )?(?:agree|consent|accept))"
_NEGATIVE = (
    r"(?:no(?:,? I (?:do not|don['’]t)(?: agree| consent)?)?"
    r"|(?:I )?(?:(?:do not|don['’]t) (?:agree|consent)|disagree|decline|refuse))"
)
# An answer is never followed by the rest of a sentence, as in "No samples are kept".
_END = r"(?![a-z])(?!,? (?!or\b|initial|no\b)(?-i:[a-z]))"
ANSWER_PAIR = re.compile(
    rf"(?i)(?:{BOX}\s*)?(?<![a-z])(?:{_POSITIVE}{_GAP}{_NEGATIVE}|{_NEGATIVE}{_GAP}{_POSITIVE}){_END}{_GAP}"
)
POSITIVE_ANSWER = re.compile(rf"(?i){_GAP}{_POSITIVE}{_GAP}")
NEGATIVE_ANSWER = re.compile(rf"(?i){_GAP}{_NEGATIVE}{_GAP}")
INSTRUCTION = re.compile(
    r"(?i)(?:^|(?<=[.?:] ))\(?(?:please )?(?:initial|tick|check|circle|select|mark|choose|indicate|read)\b"
    r"[^.?:]*[.:]?\)?"
)
PREFIX = re.compile(
    rf"(?i)^(?:{BOX}|[\s•|]|\(?(?:\d+(?:\.\d+)*|[a-z])[.)] |\d{{1,2}} "
    r"|(?:yes|no)(?:[,.:–-]|(?= I )))+"
)
# "I do / do not agree" and "I ☐ agree ☐ do not agree" offer both answers in one statement.
BOTH_ANSWERS = re.compile(
    rf"(?i)\bI{_GAP}(?:do|(?P<verb>{_AGREE})){_GAP}(?:I )?(?:do not|don['’]t){_GAP}(?P<shared>{_AGREE})\b"
)
AGREEMENT = re.compile(rf"(?i)^(?:I|we) (?:do |hereby |also )?(?:{_AGREE}|am (?:willing|happy)|would like)\b")
REFUSAL = re.compile(
    r"(?i)^(?P<subject>I|we) (?:(?:do not|don['’]t|do n['’]t) (?=\w)|(?P<auxiliary>am|would) not "
    r"|(?P<refuses>refuse|decline) )"
)
PERMISSION = re.compile(r"(?i)\b(?:may|can|permission|allow|agree|consent|willing|would you like)\b")
NEGATED_PERMISSION = re.compile(
    r"(?i)^(?:\S+ ){1,8}?(?:may not|cannot|must not|should not)\b|\b(?:object|opt out)\b"
)
ACKNOWLEDGEMENT = re.compile(
    r"(?i)^(?:(?:I|we) (?:have|had|understand|confirm|know|acknowledge)|have you|do you understand)\b"
)
MAIN_CONSENT = re.compile(
    r"(?i)(?:take part|participate|be|be enrol\w+) in (?:this|the) (?:(?!optional|sub)\w+ ){0,2}"
    r"(?:study|trial|research)\W*$"
)
SIGNATURE = re.compile(
    r"(?i)\b(?:signature|signed|print(?:ed)?|name|date|time|number|witness|phone|address|id|irb|initials)\b"
)
OPTIONAL = re.compile(r"(?i)(?<!not )\boptional\b")
QUESTION_FORMS = [
    (re.compile(rf"(?i)^{question} "), statement)
    for question, statement in {
        r"(?:do|will|would) you(?! like| be)": "I ",
        r"would you like": "I would like ",
        r"(?:are you|(?:would|will) you be)": "I am ",
        r"(?:may|can) (?:we|the researchers|the study team)": "The researchers may ",
        r"do we have your permission": "I give my permission ",
    }.items()
]
PRONOUNS = [
    (re.compile(rf"\b{second_person}\b"), first_person)
    for second_person, first_person in {
        "[Yy]ou are": "I am",
        r"(?:You|you(?= (?:have|may|can|will|would|could|might|agree|give|do|provided?|chose)\b))": "I",
        "you": "me",
        "your": "my",
        "Your": "My",
        "yourself": "myself",
    }.items()
]
# How many sentences may explain a question before its answer boxes follow.
MAX_EXPLANATION_SENTENCES = 60
OPTIONAL_SCOPE_SENTENCES = 8


@dataclass
class ConsentChoice:
    """`wording` always states the agreement, so that ticking the option means yes."""

    wording: str
    source: SourceCitation


@dataclass
class ConsentChoices:
    """`unparsed` holds each passage with answer boxes that gave no choice."""

    choices: list[ConsentChoice] = field(default_factory=list)
    unparsed: list[SourceCitation] = field(default_factory=list)


def find_choices(sentences: list[SourceCitation]) -> ConsentChoices:
    return _ChoiceParser(sentences).parse()


def format_agreement(statement: str) -> str | None:
    """Rewrites a question, refusal or statement as the participant's agreement. None if it cannot."""
    text = BOTH_ANSWERS.sub(lambda match: f"I {match['shared'].lower()}", statement)
    if refusal := REFUSAL.match(text):
        verb = "agree " if refusal["refuses"] else f"{refusal['auxiliary']} " if refusal["auxiliary"] else ""
        text = f"{refusal['subject']} {verb}{text[refusal.end() :]}"
    elif text.endswith("?"):
        forms = [pattern.sub(opening, text) for pattern, opening in QUESTION_FORMS if pattern.match(text)]
        if not forms:
            return None
        text = forms[0][:-1] + "."
    if NEGATED_PERMISSION.search(text) or REFUSAL.match(text):
        return None
    # In a statement that already says "I" or "my", "you" is the study team.
    if statement.endswith("?") or not re.search(r"\b(?:I|[Mm]y|me)\b", statement):
        for pattern, replacement in PRONOUNS:
            text = pattern.sub(replacement, text)
    return text


def _strip_markup(text: str) -> str:
    """Returns the statement in `text` without its boxes, numbering and instructions to tick or initial."""
    return " ".join(BOXES.sub(" ", INSTRUCTION.sub("", PREFIX.sub("", text))).split()).strip(" |:")


@dataclass
class _ChoiceParser:
    sentences: list[SourceCitation]
    result: ConsentChoices = field(default_factory=ConsentChoices)
    # The sentences since the last choice, one of which the next bare answer refers to.
    pending: list[SourceCitation] = field(default_factory=list)
    last_choice_index: int = -2

    def parse(self) -> ConsentChoices:
        for index, sentence in enumerate(self.sentences):
            self._parse_sentence(index, sentence)
        return self.result

    def _parse_sentence(self, index: int, sentence: SourceCitation) -> None:
        text = sentence.quote
        following = self.sentences[index + 1].quote if index + 1 < len(self.sentences) else ""
        statement, has_box = _strip_markup(text), bool(BOXES.search(text))
        follows_choice = index == self.last_choice_index + 1
        if BOTH_ANSWERS.search(text) and len(_strip_markup(ANSWER_PAIR.sub(" ", text)).split()) > 2:
            self._add_choice(index, _strip_markup(BOTH_ANSWERS.sub(r"I \g<shared>", text)), sentence)
        elif pairs := [pair for pair in ANSWER_PAIR.finditer(text) if _is_answer_pair(pair)]:
            start = 0
            for pair in pairs:
                before, start = _strip_markup(text[start : pair.start()]), pair.end()
                after = _strip_markup(text[start:]) if len(pairs) == 1 else ""
                is_leading = bool(PERMISSION.search(after)) and not after.startswith("If ")
                own = before or (after if is_leading or AGREEMENT.match(after) else "")
                if len(own.split()) > 2:
                    self._add_choice(index, own, sentence)
                else:
                    self._add_pending_choice(index, sentence)
            if (rest := _strip_markup(text[start:])) and rest != own:
                self.pending.append(sentence.model_copy(update={"quote": text[start:]}))
        elif POSITIVE_ANSWER.fullmatch(text) and NEGATIVE_ANSWER.fullmatch(following):
            self._add_pending_choice(index, sentence)
        elif NEGATIVE_ANSWER.fullmatch(text) and follows_choice:
            pass
        elif REFUSAL.match(statement) and (has_box or follows_choice):
            is_second_of_pair = (
                follows_choice
                and self.result.choices
                and _is_same_subject(statement, self.result.choices[-1].wording)
            )
            if not is_second_of_pair and not AGREEMENT.match(_strip_markup(following)):
                self._add_choice(index, statement, sentence)
        elif AGREEMENT.match(statement) and self._is_offered(index, statement, following):
            self._add_choice(index, statement, sentence)
        elif has_box and _is_unparsed_choice(text, statement):
            self.result.unparsed.append(sentence)
            self.pending.append(sentence)
        else:
            self.pending.append(sentence)

    def _is_offered(self, index: int, statement: str, following: str) -> bool:
        """True if a refusal stands beside the agreement, or the form calls the agreement optional."""
        earlier = [s.quote for s in self.sentences[max(index - OPTIONAL_SCOPE_SENTENCES, 0) : index]]
        neighbours = [_strip_markup(text) for text in [following, *earlier[-1:]]]
        if any(REFUSAL.match(text) and _is_same_subject(text, statement) for text in neighbours):
            return True
        if NEGATIVE_ANSWER.fullmatch(following):
            return True
        has_answers_next = POSITIVE_ANSWER.fullmatch(following) or ANSWER_PAIR.match(following.lstrip())
        return not has_answers_next and any(map(OPTIONAL.search, [statement, *earlier]))

    def _add_pending_choice(self, index: int, answer: SourceCitation) -> None:
        """Adds the sentence that bare answer boxes refer to: the last question, or else the last sentence."""
        candidates = [
            (statement, sentence)
            for sentence in self.pending[-MAX_EXPLANATION_SENTENCES:]
            if len((statement := _strip_markup(sentence.quote)).split()) > 2
        ]
        requests = [
            (statement, sentence)
            for statement, sentence in candidates
            if AGREEMENT.match(statement) or any(pattern.match(statement) for pattern, _ in QUESTION_FORMS)
        ]
        # Paragraphs may explain a question before its boxes, but a statement stands next to them.
        is_question = bool(requests) and requests[-1][0].endswith("?")
        if chosen := requests[-1:] if is_question else candidates[-1:]:
            self._add_choice(index, *chosen[0])
        else:
            self.result.unparsed.append(answer)

    def _add_choice(self, index: int, statement: str, source: SourceCitation) -> None:
        self.pending, self.last_choice_index = [], index
        if ACKNOWLEDGEMENT.match(statement) or MAIN_CONSENT.search(statement):
            return
        wording = format_agreement(statement)
        if wording and (PERMISSION.search(wording) or AGREEMENT.match(wording)):
            self.result.choices.append(ConsentChoice(wording, source))
        else:
            self.result.unparsed.append(source)


def _is_answer_pair(pair: re.Match[str]) -> bool:
    """False for running text that names the answers, such as "Please select Yes or No"."""
    return bool(BOXES.search(pair[0])) or not re.search(r"(?i)\bor\b", pair[0])


def _is_same_subject(refusal: str, agreement: str) -> bool:
    """True if the refusal adds few words to the agreement, as the two halves of a pair do."""
    words = set(re.findall(r"\w{4,}", refusal.casefold())[1:])
    return len(words - set(re.findall(r"\w+", agreement.casefold()))) <= len(words) / 2


def _is_unparsed_choice(text: str, statement: str) -> bool:
    """True for boxes beside an answer or a wish. Bullets and signature lines use the same characters."""
    boxes = [box for box in BOXES.findall(text) if not "\ue000" <= box <= "\uf8ff"]
    if not boxes or not statement:
        return False
    if AGREEMENT.match(statement):
        return not MAIN_CONSENT.search(statement)
    return any(box[0] not in "_." for box in boxes) or (
        text.startswith("_") and bool(PERMISSION.search(statement)) and not SIGNATURE.search(statement)
    )
