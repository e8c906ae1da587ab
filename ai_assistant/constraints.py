"""A run's constraints, such as "do not create visits". They filter what any task proposes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from metricis.core.errors import InvalidInputError
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact, Key
from metricis.design.design import Design
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag
from metricis.text.normalization import fold_case, normalize_text

MAX_DEPTH = 4
MAX_LENGTH = 2500
NOUNS = {
    r"visits?|(?:study )?events?(?: defs?)?": {"study_event_def"},
    r"forms?(?: defs?)?|crfs?": {"form_def"},
    r"arms?": {"arm"},
    r"(?:eligibility )?criteri(?:a|on)|eligibility": {"eligibility_criterion"},
    r"objectives?": {"objective"},
    r"end ?points?": {"endpoint"},
    r"rules?|edit checks?": {"rule"},
    r"batter(?:y|ies)": {"battery_version"},
    r"links?": {"event_linking"},
    r"(?:consent )?triggers?": {"consent_trigger"},
    r"consents?": {"consent_version"},
    r"anything|items?": set(ARTIFACT_TYPES),
}
VERBS = {
    r"create|creating|add|adding|new": {"create"},
    r"update|updating|edit|editing": {"update"},
    r"remove|removing|delete|deleting|deprecate|deprecating|drop": {"deprecate"},
    r"change|changing|modify|modifying|alter|touch": {"update", "deprecate"},
    r"propose|proposing|include|generate": {"create", "update", "deprecate"},
}
ACTIONS = {"create", "update", "deprecate"}
NEGATION = r"do ?n[o']?t|must not|never|no|not|skip|without|exclude|omit"
FILLER = r"and|or|nor|but|any|all|the|please|types?"
RESTRICTION = re.compile(rf"\b(?:{NEGATION}|only)\b")
NOUN, VERB = (rf"\b(?:{'|'.join(table)})\b" for table in (NOUNS, VERBS))
# "Do not create visits or change forms" has two verbs, each with its own object.
NEXT_PHRASE = re.compile(rf"({NOUN})(?=(?: +(?:{FILLER}))* +{VERB}.*{NOUN})")

ForbiddenActions = set[tuple[str, str]]


def _iter_sentences(value: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
    """Constraints may be text, a list, or an object such as {"create_visits": false} or {"do_not": [...]}."""
    if depth > MAX_DEPTH:
        raise InvalidInputError("The constraints are nested too deeply.")
    if isinstance(value, dict):
        for key, inner in value.items():
            # A key such as "notes" only holds the sentences; "do_not" or "visits" is part of each.
            is_container_key = not isinstance(inner, bool) and not re.search(
                f"{RESTRICTION.pattern}|{NOUN}|{VERB}", _normalize_constraint(key)
            )
            yield from _iter_sentences(inner, prefix if is_container_key else f"{prefix} {key}", depth + 1)
    elif isinstance(value, list):
        for inner in value:
            yield from _iter_sentences(inner, prefix, depth + 1)
    elif isinstance(value, bool):
        if value == bool(RESTRICTION.search(_normalize_constraint(prefix))):
            yield prefix if value else f"no {prefix}"
    elif value is not None:
        yield from (f"{prefix} {part}" for part in re.split(r"[;.\n]", str(value)) if part.strip())


def _normalize_constraint(text: str) -> str:
    return fold_case(re.sub(r"[_,:/-]", " ", normalize_text(text)))


def _consume_terms(table: dict[str, set[str]], text: str) -> tuple[set[str], str]:
    found: set[str] = set()
    for pattern, meaning in table.items():
        text, count = re.subn(rf"\b(?:{pattern})\b", " ", text)
        found |= meaning if count else set()
    return found, text


def parse_constraints(constraints: Any) -> ForbiddenActions:
    """Returns the forbidden (action, artifact type) pairs. Raises for a constraint that cannot be parsed."""
    if len(str(constraints)) > MAX_LENGTH:
        raise InvalidInputError(f"The constraints are longer than {MAX_LENGTH:,} characters.")
    forbidden: ForbiddenActions = set()
    for sentence in _iter_sentences(constraints):
        for clause in _split_clauses(_normalize_constraint(sentence)):
            if (ruled_out := _parse_clause(clause)) is None:
                raise InvalidInputError(
                    f"The constraint “{sentence.strip()}” is not understood. Say what to leave out, "
                    "as in “do not create visits”, “do not remove forms” or “only visits and forms”."
                )
            forbidden |= ruled_out
    return forbidden


def _split_clauses(sentence: str) -> Iterator[str]:
    """Splits at a negation when the preceding text has its own negation and noun: "no arms, no criteria"."""
    start = 0
    for restriction in RESTRICTION.finditer(sentence):
        before = sentence[start : restriction.start()]
        if RESTRICTION.search(before) and re.search(NOUN, before):
            yield before
            start = restriction.start()
    yield sentence[start:]


def _parse_clause(clause: str) -> ForbiddenActions | None:
    """Returns None if `clause` has an unknown word or not exactly one negation ("do not skip visits")."""
    if len(RESTRICTION.findall(clause)) != 1:
        return None
    named: ForbiddenActions = set()
    for phrase in NEXT_PHRASE.sub(r"\1;", RESTRICTION.sub(" ", clause)).split(";"):
        types, rest = _consume_terms(NOUNS, phrase)
        actions, rest = _consume_terms(VERBS, rest)
        implied, rest = _consume_terms({"existing": {"update", "deprecate"}, FILLER: set()}, rest)
        if rest.strip() or not (types or actions):
            return None
        named |= {
            (action, kind) for action in actions or implied or ACTIONS for kind in types or ARTIFACT_TYPES
        }
    return (
        {(a, kind) for a in ACTIONS for kind in ARTIFACT_TYPES} - named if "only" in clause.split() else named
    )


def apply_constraints(proposed: ProposalSet, constraints: Any, design: Design) -> ProposalSet:
    """Removes forbidden proposals, and references to the artifacts that are then not created."""
    forbidden = parse_constraints(constraints)

    def is_allowed(proposal: Proposal) -> bool:
        exists = proposal.artifact.key in design.by_key
        action = "deprecate" if proposal.remove else "update" if exists else "create"
        return (action, proposal.artifact.artifact_type) not in forbidden

    allowed_proposals = [proposal for proposal in proposed.proposals if is_allowed(proposal)]
    if len(allowed_proposals) == len(proposed.proposals):
        return proposed
    absent = (
        {p.artifact.key for p in proposed.proposals}
        - {p.artifact.key for p in allowed_proposals}
        - set(design.by_key)
    )
    allowed_proposals = [
        replace(p, artifact=artifact)
        for p in allowed_proposals
        if (artifact := _prune_references(p.artifact, absent))
    ]
    note = (
        f"Your constraints left out {len(proposed.proposals) - len(allowed_proposals)} "
        "of the items described here."
    )
    flag = RiskFlag(code="constraints", message=note, severity="info")
    return ProposalSet(allowed_proposals, f"{proposed.summary} {note}", [*proposed.risk_flags, flag])


def _prune_references(artifact: Artifact, absent: set[Key]) -> Artifact | None:
    for key in absent.intersection(artifact.iter_references()):
        if (smaller := artifact.remove_reference(key)) is None:
            return None
        artifact = smaller
    return artifact
