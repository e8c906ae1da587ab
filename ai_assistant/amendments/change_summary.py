"""Checks a protocol's summary of changes against the differences found. Does not import Django."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ai_assistant.amendments.parser import parse_amendment
from ai_assistant.amendments.parser.lexicon import CHANGE_VERB, GENERIC_NOUNS, VERB_FORMS
from ai_assistant.amendments.parser.mentions import find_mentions
from ai_assistant.amendments.parser.reference_resolution import resolve_visits
from ai_assistant.amendments.parser.state import AmendmentParseState, ClauseParseError, search_text
from documents.reading.model import Reading
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange
from metricis.design.explain import describe_change
from metricis.design.library import concepts
from metricis.design.severity import classify_change
from metricis.text.names import STOP_WORDS, normalize_name
from metricis.text.normalization import squash_text
from metricis.text.sentences import split_sentences

SUMMARY_TITLE = re.compile(
    r"(?i)summary of (?:\w+ ){0,2}(?:changes|amendments?|revisions)|(?:amendment|revision) (?:history"
    r"|summary)"
    r"|^protocol amendments?$|changes to the protocol|change (?:log|history)|list of changes"
)
COMMON_WORDS = (
    STOP_WORDS | GENERIC_NOUNS | {"or", "with", "is", "are", "be", "by", "as", "patient", "not", "than"}
)
MAX_STATEMENTS, MAX_STATEMENT_LENGTH = 200, 600


@dataclass
class Difference:
    """One difference between two protocols, and the words by which a statement would name it."""

    text: str
    action: str
    terms: frozenset[str] = frozenset()
    visit_oid: str = ""
    name: str = ""
    """The form's name, for a mark in the schedule."""
    criterion: EligibilityCriterion | None = None


@dataclass
class StatedChange:
    """`status` is "found", "not_found" or "no_design_change". `differences` are those that it states."""

    text: str
    status: str
    differences: list[str] = field(default_factory=list)


def find_summary_text(new: Reading, old: Reading) -> str:
    """Returns the statements in the new protocol's summary of changes that the old protocol does not have."""
    text = "\n".join(section.text for section in new.sections if SUMMARY_TITLE.search(section.title))
    earlier = squash_text(" ".join(section.text for section in old.sections))
    titles = "|".join(sorted({re.escape(s.title) for s in new.sections if s.title}, key=len, reverse=True))
    statements = []
    for sentence in split_sentences(text):
        statement = re.split(r"(?i)\brationale:", " ".join(sentence.split()))[0].strip()
        if search_text(rf"\b{CHANGE_VERB}|no longer", statement) and squash_text(statement) not in earlier:
            # A summary is often a table, whose first column runs into the statement.
            statements.append(re.sub(rf"^(?:Section )?(?:[\d.]+,? )?(?i:{titles}) (?=[A-Z])", "", statement))
    return "\n".join(statements)


def compare_with_summary(
    summary: str, changes: Sequence[ArtifactChange], design: Design, names: Design
) -> tuple[list[StatedChange], list[str]]:
    """Returns each statement of `summary` with its status, and the differences that none of them states."""
    differences = [difference for change in changes for difference in _iter_differences(change, names)]
    statements = []
    lines = (sentence for line in summary.splitlines() for sentence in split_sentences(line))
    for text in list(dict.fromkeys(line[:MAX_STATEMENT_LENGTH] for line in lines))[:MAX_STATEMENTS]:
        readings = parse_amendment(text, design).readings
        if search_text(r"^\W*rationale\b", text) or all(
            r.status in ("no_change", "dose_or_risk") for r in readings
        ):
            statements.append(StatedChange(text, "no_design_change"))
            continue
        visit_oids = _find_visit_oids(text, names)
        stated = [d.text for d in differences if _is_stated(d, text, visit_oids)]
        statements.append(StatedChange(text, "found" if stated else "not_found", stated))
    stated_texts = {text for statement in statements for text in statement.differences}
    return statements, list(dict.fromkeys(d.text for d in differences if d.text not in stated_texts))


def _extract_terms(text: str) -> frozenset[str]:
    return frozenset(normalize_name(text)) - COMMON_WORDS


def _iter_differences(change: ArtifactChange, names: Design) -> Iterator[Difference]:
    before, after, artifact = change.before, change.after, change.artifact
    action = "change" if before and after else "add" if after else "remove"
    if isinstance(artifact, EligibilityCriterion):
        old, new = (_extract_terms(getattr(side, "text", "")) for side in (before, after))
        if old != new:
            text = (
                f"{ {'add': 'New', 'remove': 'Removed', 'change': 'Reworded'}[action] } {artifact.kind}: "
                f"{artifact.text}"
            )
            yield Difference(text, action, old ^ new, criterion=artifact)
    elif isinstance(before, StudyEventDef) and isinstance(after, StudyEventDef):
        yield from _iter_visit_differences(before, after, names)
    elif isinstance(artifact, StudyEventDef):
        yield Difference(describe_change(change, names.get_name), action, visit_oid=artifact.oid)
    elif isinstance(before, FormDef) and isinstance(after, FormDef):
        if after.cdash_domain == "IE":
            return  # The eligibility checklist repeats the criteria.
        for kind, side, other in (("add", after, before), ("remove", before, after)):
            for label in (f.label for f in side.fields if f.name not in {o.name for o in other.fields}):
                yield Difference(
                    f"{after.name} {'gains' if kind == 'add' else 'loses'} {label}.",
                    kind,
                    _extract_terms(label),
                )
    elif _is_described(artifact) and classify_change(change).level != "cosmetic":
        terms = _extract_terms(before.name if before else "") ^ _extract_terms(after.name if after else "")
        yield Difference(
            describe_change(change, names.get_name), action, terms or _extract_terms(artifact.name)
        )


def _is_described(artifact: Artifact) -> bool:
    """A new or removed form shows as its marks in the schedule, and an edit check follows its field."""
    return artifact.artifact_type not in ("form_def", "rule")


def _iter_visit_differences(
    before: StudyEventDef, after: StudyEventDef, names: Design
) -> Iterator[Difference]:
    for action, side, other in (("add", after, before), ("remove", before, after)):
        for ref in (ref for ref in side.forms if ref.form_oid not in {o.form_oid for o in other.forms}):
            name = names.get_name(("form_def", ref.form_oid))
            text = f"{name} is {'added at' if action == 'add' else 'removed from'} {after.name}."
            yield Difference(text, action, _extract_terms(re.sub(r"\(if .*", "", name)), after.oid, name)
    if (before.window_before, before.window_after) != (after.window_before, after.window_after):
        yield Difference(f"The window of {after.name} changes.", "window", visit_oid=after.oid)
    if (before.target_day, before.anchor_offset_days) != (after.target_day, after.anchor_offset_days):
        yield Difference(f"{before.name} moves to {after.label or after.name}.", "move", visit_oid=after.oid)


def _find_visit_oids(text: str, names: Design) -> set[str]:
    state, oids = AmendmentParseState(names, names), set[str]()
    for mention in find_mentions(text, names):
        with suppress(ClauseParseError):
            oids |= (
                {v.oid for v in resolve_visits(state, mention.text)}
                if mention.kind in ("time", "event")
                else set()
            )
    return oids


def _is_stated(difference: Difference, text: str, visit_oids: set[str]) -> bool:
    words = _extract_terms(text)
    actions = {VERB_FORMS[word][0] for word in re.findall("[a-z]+", text.lower()) if word in VERB_FORMS}
    actions = {"remove" if action == "stop" else action for action in actions - {"do"}}
    actions |= {"remove"} if search_text("no longer|removal|deletion", text) else set()
    if (difference.action, actions) in (("add", {"remove"}), ("remove", {"add"})):
        return False
    shared_count = len(difference.terms & words)
    if criterion := difference.criterion:
        number = (
            rf"(?:{criterion.kind}(?: criteri\w+)?"
            rf"|(?<!clusion )criterion) [#\[]?{re.escape(criterion.number)}\b"
        )
        if criterion.number and search_text(number, text):
            return True
        # A statement names a criterion by a few of its words, and must share some of those that changed.
        context_count = len(_extract_terms(criterion.text) & words)
        required_count = (
            1 if difference.action == "change" else min(len(difference.terms), max(2, len(words) // 4))
        )
        return shared_count >= max(required_count, 1) and (difference.action != "change" or context_count > 1)
    if not difference.terms:
        is_window = bool(search_text("window|±", text))
        return (
            difference.visit_oid in visit_oids
            and is_window >= (difference.action == "window")
            and (difference.action == "window" or bool(actions - {"widen", "narrow"}))
        )
    is_named = 2 * shared_count >= len(difference.terms) or bool(concepts(difference.name) & concepts(text))
    return is_named and (not visit_oids or not difference.visit_oid or difference.visit_oid in visit_oids)
