"""The parser's state (the design after the clauses parsed so far)."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from metricis.design.artifacts import Artifact, Key
from metricis.design.design import Design
from metricis.design.oids import OidGenerator
from metricis.design.proposals import ProposalQuestion, QuestionOption
from metricis.exchange.identifiers import remove_artifacts

ReconsentPolicy = Literal["required", "notice", "none"]
# While a text is parsed, each quotation in it is one character of this range.
FIRST_QUOTE, QUOTED = 0xE000, "[\ue000-\uefff]"


QUOTATION = re.compile(r"“([^“”]+)”|\"([^\"]+)\"|(?<!\w)['‘]([^'‘’]+)['’](?!\w)")


@dataclass(frozen=True)
class ChangeRequest:
    """One change as it was read: a key of `operations.OPERATIONS`, and its arguments as text."""

    operation: str
    arguments: dict[str, str] = field(default_factory=dict)


def build_request(operation: str, **arguments: str) -> ChangeRequest:
    return ChangeRequest(operation, {name: text for name, text in arguments.items() if text})


class ClauseParseError(Exception):
    """A clause cannot be applied. `request` has the part of it that was read, if any."""

    def __init__(self, reason: str, request: ChangeRequest | None = None) -> None:
        super().__init__(reason)
        self.reason, self.request = reason, request


def mask_quotations(text: str, quotes: list[str]) -> str:
    """Replaces each quotation in `text` with one character of `QUOTED`, and appends it to `quotes`."""

    def replace_quotation(match: re.Match[str]) -> str:
        quotation = " ".join(match[match.lastindex or 0].split())
        if quotation not in quotes:
            quotes.append(quotation)
        return chr(FIRST_QUOTE + quotes.index(quotation))

    return QUOTATION.sub(replace_quotation, text)


class ClauseEdit(NamedTuple):
    """One clause's part in the change to an artifact."""

    key: Key
    clause: str
    note: str
    questions: tuple[ProposalQuestion, ...]
    by_model: bool = False


@dataclass
class AmendmentParseState:
    """`subject` has the visits last mentioned and `last_forms` the forms, for "it" and "that visit"."""

    base: Design
    design: Design
    published: Design | None = None
    quotes: list[str] = field(default_factory=list)
    edits: tuple[ClauseEdit, ...] = ()
    subject: tuple[str, ...] = ()
    reconsent: ReconsentPolicy | None = None
    last_forms: str = ""
    risk_clauses: tuple[str, ...] = ()
    is_restatement: bool = False
    """The current clause is valid although it leaves the design as it is."""
    clause: str = ""
    is_alone: bool = True
    pending_questions: tuple[ProposalQuestion, ...] = ()

    def begin_clause(self, clause: str, is_alone: bool) -> AmendmentParseState:
        return replace(
            self,
            clause=self.restore_quotes(clause, marks=True),
            is_alone=is_alone,
            pending_questions=(),
            is_restatement=False,
        )

    def restore_quotes(self, text: str, marks: bool = False) -> str:
        """The text with its quotations put back."""
        shape = "“{}”" if marks else "{}"
        return re.sub(QUOTED, lambda m: shape.format(self.quotes[ord(m[0]) - FIRST_QUOTE]), text).strip()

    def build_question(
        self, text: str, options: Iterable[tuple[str, dict[str, Any]]] = ()
    ) -> ProposalQuestion:
        answers = [QuestionOption(label=label, changes=changes) for label, changes in options]
        return ProposalQuestion(key=f"amendment:{text}", text=text, options=answers)

    def add_confirmation_question(self, text: str) -> None:
        """Asks this on everything that the clause goes on to change."""
        self.pending_questions += (self.build_question(text, [("Yes", {})]),)

    def generate_oid(self, model: type[Artifact], name: str) -> str:
        used = (artifact.oid for artifact in (*self.base, *self.design, *(self.published or ())))
        return OidGenerator(used).generate(model, name)

    def put(self, artifact: Artifact, note: str = "", questions: Iterable[ProposalQuestion] = ()) -> None:
        self.design = self.design.with_changes([type(artifact).model_validate(artifact.dump_state())])
        self.edits += (ClauseEdit(artifact.key, self.clause, note, (*self.pending_questions, *questions)),)

    def edit(
        self, artifact: Artifact, note: str = "", ask: Iterable[ProposalQuestion] = (), **values: Any
    ) -> None:
        self.put(self.design.by_key[artifact.key].model_copy(update=values), note, ask)

    def remove(self, *artifacts: Artifact) -> None:
        """Also takes away whatever refers to them."""
        gone = {artifact.key for artifact in artifacts}
        before, self.design = self.design, Design(remove_artifacts(self.design, gone))
        follows = f"It refers to {artifacts[0].name}, which goes."
        for key, artifact in before.by_key.items():
            if self.design.by_key.get(key) != artifact:
                self.edits += (
                    ClauseEdit(key, self.clause, "" if key in gone else follows, self.pending_questions),
                )


def match_full_text(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text.strip(), re.IGNORECASE)


def search_text(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.IGNORECASE)
