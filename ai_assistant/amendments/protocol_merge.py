"""Applies the difference between two versions of a protocol to the design, as a three-way merge.

Work done by hand survives, and what either reading lacks is reported as not compared. Does not import Django.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from rapidfuzz import fuzz

from ai_assistant.tasks.ingestion.propose import propose_design
from ai_assistant.tasks.ingestion.read_coverage import ReadCoverage
from documents.reading.model import Reading
from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange
from metricis.design.explain import describe_change
from metricis.design.formatting import format_list, list_schema_fields
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet, QuestionOption, RiskFlag
from metricis.exchange.identifiers import replace_oids
from metricis.exchange.importing import add_removals
from metricis.exchange.matching import ArtifactMatches, match_designs, tokenize_criterion
from metricis.text.names import STOP_WORDS, normalize_name

EMPTY_VALUES: tuple[Any, ...] = (None, "", [], "not_stated")
# These lists are merged entry by entry, by the member that identifies an entry.
ENTRY_KEYS = {"forms": "form_oid", "fields": "name"}
# These change with the layout of a document.
UNCOMPARED_FIELDS = {"source", "category"}
# A timing that the protocol words differently replaces the design's as a whole, empty values included.
DAY_FIELDS = (
    "target_day",
    "anchor",
    "anchor_event_oid",
    "anchor_offset_days",
    "repeat_every_days",
    "repeat_until_day",
)
MAX_NAMES_LISTED = 40
CONFLICT_CONFIDENCE = 0.6
MIN_SHARED_FRACTION = 0.6


@dataclass
class ProtocolMerge:
    """`differences` are between the two protocols, with the design's OIDs. `names` has every artifact."""

    proposed: ProposalSet
    differences: list[ArtifactChange]
    not_compared: list[str]
    names: Design


def merge_protocols(
    old: Reading, new: Reading, design: Design, document_id: str | None = None
) -> ProtocolMerge:
    return _ProtocolMerger(old, new, design, document_id).merge()


def _normalize_value(value: Any) -> Any:
    """Returns a comparison key that ignores letter case, spacing, punctuation and list markers."""
    if isinstance(value, str):
        return "".join(tokenize_criterion(value))
    if isinstance(value, list):
        return [_normalize_value(entry) for entry in value]
    if isinstance(value, dict):
        return {
            name: _normalize_value(entry) for name, entry in value.items() if name not in UNCOMPARED_FIELDS
        }
    return value


def _match_identical_artifacts(new: Design, old: Design) -> ArtifactMatches:
    """Seeds a match with the artifacts that have the same OID and, for a criterion, the same text."""
    matches = ArtifactMatches()
    for artifact in new:
        other = old.by_key.get(artifact.key)
        text, other_text = (getattr(side, "text", side and side.name) for side in (artifact, other))
        if (
            other
            and text == other_text
            and getattr(artifact, "expression", "") == getattr(other, "expression", "")
        ):
            matches.add_match(artifact.key, artifact.oid)
    return matches


def _match_artifacts(new: Design, old: Design) -> ArtifactMatches:
    matches = match_designs(new, old, _match_identical_artifacts(new, old))
    old_keys = matches.old_keys
    candidates = [
        (_score_statement_match(after, before, matches), after.key, before.key)
        for model in (Rule, Objective, Endpoint)
        for after in new.all(model)
        if after.key not in matches.old_oids
        for before in old.all(model)
        if before.key not in old_keys
    ]
    for score, new_key, old_key in sorted(candidates, key=lambda candidate: -candidate[0]):
        if score >= MIN_SHARED_FRACTION and new_key not in matches.old_oids and old_key not in old_keys:
            matches.add_match(new_key, old_key[1])
            old_keys.add(old_key)
    return matches


def _score_statement_match(new: Artifact, old: Artifact, matches: ArtifactMatches) -> float:
    """Scores two edit checks, objectives or endpoints from 0 to 1. Checks must be on the same form."""
    if isinstance(new, Rule) and isinstance(old, Rule):
        if old.form_oid not in matches.old_oids.get(("form_def", new.form_oid), [new.form_oid]):
            return 0
        return max(fuzz.ratio(new.expression, old.expression), fuzz.ratio(new.name, old.name) - 10) / 100
    return fuzz.token_sort_ratio(getattr(new, "text", ""), getattr(old, "text", "")) / 100


def _match_reworded_criteria(matches: ArtifactMatches, new: Design, old: Design) -> None:
    """Pairs the remaining criteria that share most of the shorter one's words, the most similar first."""
    candidates = []
    for before, after in product(old.all(EligibilityCriterion), new.all(EligibilityCriterion)):
        first, second = ({word[:6] for word in normalize_name(c.text, STOP_WORDS)} for c in (before, after))
        shared_count = len(first & second)
        if before.kind == after.kind and shared_count >= max(
            2, MIN_SHARED_FRACTION * min(len(first), len(second))
        ):
            candidates.append((shared_count / len(first | second), after.key, before.key))
    for _, new_key, old_key in sorted(candidates, key=lambda candidate: -candidate[0]):
        if new_key not in matches.old_oids and old_key not in matches.old_keys:
            matches.add_match(new_key, old_key[1])


class _ProtocolMerger:
    def __init__(self, old: Reading, new: Reading, design: Design, document_id: str | None) -> None:
        self.design, self.proposed = design, propose_design(new, document_id=document_id)
        base = Design(proposal.artifact for proposal in propose_design(old).proposals)
        amended = Design(proposal.artifact for proposal in self.proposed.proposals)
        self.old_coverage, self.new_coverage = ReadCoverage(old, base), ReadCoverage(new, amended)
        self.not_compared: list[str] = []
        self.flags: list[RiskFlag] = []
        self.differences: list[ArtifactChange] = []

        to_design = _match_artifacts(base, design)
        for artifact in base:  # One that was rewritten by hand still has its OID.
            is_free = artifact.key in design.by_key and artifact.key not in to_design.old_keys
            if is_free and artifact.key not in to_design.old_oids:
                to_design.add_match(artifact.key, artifact.oid)
        oids = to_design.assign_oids(base, design)
        self.base = Design(replace_oids(artifact, oids) for artifact in base)
        to_base = _match_artifacts(amended, base)
        _match_reworded_criteria(to_base, amended, base)
        matches = ArtifactMatches()
        for key, (oid, *_) in to_base.old_oids.items():
            matches.add_match(key, oids[key[0], oid])
        # What the new protocol adds may have been added by hand already.
        manual = Design(a for a in design if a.key not in self.base.by_key)
        added = Design(a for a in amended if a.key not in matches.old_oids)
        for key, (oid, *_) in _match_artifacts(added, manual).old_oids.items():
            matches.add_match(key, oid)
        self.oids = matches.assign_oids(amended, design.with_changes(self.base))
        self.amended = Design(replace_oids(artifact, self.oids) for artifact in amended)
        self.names = self.base.with_changes(self.amended).with_changes(design)
        self.unread_keys = self.find_unread_keys()

    def find_unread_keys(self) -> set[Key]:
        """The artifacts that only one reading has, and that the other document may have too."""
        keys = set()
        sides = (
            (self.base, self.amended, self.old_coverage, self.new_coverage, "new"),
            (self.amended, self.base, self.new_coverage, self.old_coverage, "earlier"),
        )
        for present, other, own_coverage, other_coverage, side in sides:
            names: dict[str, list[str]] = {}
            for artifact in (a for a in present if a.key not in other.by_key):
                if reason := other_coverage.explain_absence(artifact, own_coverage, present, other):
                    keys.add(artifact.key)
                    names.setdefault(reason, []).append(artifact.name)
            self.not_compared += [
                f"{format_list(listed, MAX_NAMES_LISTED)}: in the {side} protocol, {reason}."
                for reason, listed in names.items()
            ]
            self.not_compared += [
                f"In the {side} protocol: {text}" for text in other_coverage.problem_messages
            ]
        if any(key[0] == EligibilityCriterion.artifact_type for key in keys):
            # The eligibility checklist and some edit checks are derived from the criteria.
            form_oids = {form.oid for form in self.base.forms}
            checklists = {form.oid for form in self.base.forms if form.cdash_domain == "IE"}
            keys |= {(FormDef.artifact_type, oid) for oid in checklists}
            for rule in (*self.base.all(Rule), *self.amended.all(Rule)):
                is_shared = rule.key in self.base.by_key and rule.key in self.amended.by_key
                if rule.form_oid in (checklists if is_shared else form_oids):
                    keys.add(rule.key)
            self.not_compared.append("The eligibility checklist and edit checks, which follow the criteria.")
        return keys

    def merge(self) -> ProtocolMerge:
        proposals = []
        for proposal in self.proposed.proposals:
            new = self.amended.by_key[proposal.artifact.artifact_type, self.oids[proposal.artifact.key]]
            if new.key not in self.unread_keys and (merged := self.merge_proposal(proposal, new)):
                proposals.append(merged)
        absent = [a for a in self.base if a.key not in self.amended.by_key and a.key not in self.unread_keys]
        self.differences += [ArtifactChange("deprecate", a, None, self.names.get_name) for a in absent]
        removed_keys = {artifact.key for artifact in absent if artifact.key in self.design.by_key}
        proposals = add_removals(
            proposals, self.design, removed_keys, "The amended protocol no longer has this {noun}."
        )
        for proposal in proposals:
            key = proposal.artifact.key
            if key in removed_keys and _normalize_value(proposal.artifact.dump_state()) != _normalize_value(
                self.base.by_key[key].dump_state()
            ):
                text = (
                    f"The amended protocol drops {proposal.artifact.name}, which was edited by hand. "
                    "Remove it?"
                )
                proposal.questions.append(
                    ProposalQuestion(key=f"merge:{key[1]}", text=text, options=[QuestionOption(label="Yes")])
                )
        if self.not_compared:
            message = f"Not compared: {' '.join(self.not_compared)}"[:20_000]
            self.flags.append(RiskFlag(code="not_compared", message=message, severity="high"))
        summary = "Some parts of the protocol were not compared." * bool(self.not_compared)
        proposed = ProposalSet(self.number_criteria(proposals), summary, self.flags)
        return ProtocolMerge(proposed, self.differences, self.not_compared, self.names)

    def merge_proposal(self, proposal: Proposal, new: Artifact) -> Proposal | None:
        base, current = self.base.by_key.get(new.key), self.design.by_key.get(new.key)
        if base is None:
            self.differences.append(ArtifactChange("create", None, new, self.names.get_name))
            if current is None:
                questions = [self.translate_question(question) for question in proposal.questions]
                return replace(proposal, artifact=self.drop_missing_references(new), questions=questions)
            # Only what the design's own artifact leaves empty or contradicts is taken from the protocol.
            empty: dict[str, Any] = {"forms": []} if isinstance(new, StudyEventDef) else {}
            base = new.model_copy(update=empty | dict.fromkeys(self.list_timing_fields(new)))
        changes = self.compute_changes(base, new)
        if not changes:
            return None
        if new.key in self.base.by_key:
            after = type(base).model_validate(base.dump_state() | changes)
            self.differences.append(ArtifactChange("update", base, after, self.names.get_name))
        if current is None:
            message = (
                f"The amended protocol changes {new.name}, which is not in the design, so it is left out."
            )
            self.flags.append(RiskFlag(code="not_in_design", message=message))
            return None
        old_state, state, conflicts = base.dump_state(), current.dump_state(), dict[str, Any]()
        for name, value in changes.items():
            if name in ENTRY_KEYS and isinstance(new, StudyEventDef | FormDef):
                value = _merge_entries(old_state[name], value, state[name], ENTRY_KEYS[name])
            elif _normalize_value(state[name]) not in (
                _normalize_value(old_state[name]),
                _normalize_value(value),
            ):
                if name in ("name", "order", "notes", "number", "label", "period"):
                    continue  # Wording that a person chose is kept.
                conflicts[name] = state[name]
            state[name] = value
        merged = self.drop_missing_references(type(current).model_validate(state))
        if merged == current:
            return None
        description = describe_change(
            ArtifactChange("update", current, merged, self.names.get_name), self.names.get_name
        )
        questions = [
            self.translate_question(q)
            for q in proposal.questions
            if set(changes) & {*DAY_FIELDS, "label", "text"}
        ]
        questions += [self.build_conflict_question(merged, conflicts)] if conflicts else []
        confidence = (
            min(proposal.confidence, CONFLICT_CONFIDENCE) if questions else max(proposal.confidence, 0.9)
        )
        rationale = f"The amended protocol differs from the earlier one: {description}"
        return replace(
            proposal, artifact=merged, rationale=rationale, questions=questions, confidence=confidence
        )

    @staticmethod
    def list_timing_fields(artifact: Artifact) -> tuple[str, ...]:
        return ("target_day", "window_before", "window_after") if isinstance(artifact, StudyEventDef) else ()

    def compute_changes(self, base: Artifact, new: Artifact) -> dict[str, Any]:
        """Returns the fields that the new protocol states differently."""
        old_state, new_state = base.dump_state(), new.dump_state()
        if isinstance(new, StudyEventDef):
            # A row that only one reading could have keeps the marks that it had.
            kept = [ref for ref in old_state["forms"] if ("form_def", ref["form_oid"]) in self.unread_keys]
            new_state["forms"] = kept + [
                r for r in new_state["forms"] if ("form_def", r["form_oid"]) not in self.unread_keys
            ]
            earlier = {ref["form_oid"]: ref for ref in old_state["forms"]}
            if not (self.old_coverage.has_prose and self.new_coverage.has_prose):
                new_state["forms"] = [earlier.get(ref["form_oid"], ref) for ref in new_state["forms"]]
            order = {oid: index for index, oid in enumerate(earlier)}
            new_state["forms"].sort(key=lambda ref: order.get(ref["form_oid"], len(order)))
        elif not (self.old_coverage.has_prose and self.new_coverage.has_prose):
            return {}
        changes = {
            name: value
            for name, value in new_state.items()
            if name not in UNCOMPARED_FIELDS and _normalize_value(value) != _normalize_value(old_state[name])
        }
        is_retimed = "label" in changes and any(
            new_state.get(name) is not None for name in ("target_day", "anchor_offset_days")
        )
        unstated = [
            name
            for name, value in changes.items()
            if value in EMPTY_VALUES
            and value is not False
            and name != "forms"
            and not (is_retimed and name in DAY_FIELDS)
        ]
        if timing := [name for name in unstated if name in self.list_timing_fields(new)]:
            what = "day" if "target_day" in timing else "window"
            self.not_compared.append(f"The {what} of {new.name}: none was read in the new protocol.")
        if isinstance(new, EligibilityCriterion) and isinstance(base, EligibilityCriterion):
            unstated += ["name"] * (not new.number)  # Its name only counts its position.
            is_misread = self.old_coverage.count_text(new.text) >= self.new_coverage.count_text(new.text) > 0
            if (
                "text" in changes
                and is_misread
                and self.new_coverage.count_text(base.text) >= self.old_coverage.count_text(base.text) > 0
            ):
                self.not_compared.append(f"{new.name}: both protocols have both of its wordings.")
                unstated.append("text")
        return {name: value for name, value in changes.items() if name not in unstated}

    def drop_missing_references(self, artifact: Artifact) -> Artifact:
        """Removes references to what a person removed from the design, or what was not compared."""
        for key in set(artifact.iter_references()) - self.design.by_key.keys():
            if key in self.base.by_key or key in self.unread_keys:
                artifact = artifact.remove_reference(key) or artifact
        return artifact

    def translate_question(self, question: ProposalQuestion) -> ProposalQuestion:
        """Returns `question` with the OIDs in its options replaced by the design's."""
        oids = {key[1]: oid for key, oid in self.oids.items()}

        def translate_value(value: Any) -> Any:
            if isinstance(value, list):
                return [translate_value(entry) for entry in value]
            if isinstance(value, dict):
                return {name: translate_value(entry) for name, entry in value.items()}
            return oids.get(value, value) if isinstance(value, str) else value

        options = [
            option.model_copy(update={"changes": translate_value(option.changes)})
            for option in question.options
        ]
        return question.model_copy(update={"options": options})

    @staticmethod
    def build_conflict_question(merged: Artifact, manual_values: dict[str, Any]) -> ProposalQuestion:
        titles = [
            spec.title.lower() for spec in list_schema_fields(type(merged)) if spec.name in manual_values
        ]
        return ProposalQuestion(
            key=f"merge:{merged.oid}",
            text=f"The {format_list(titles)} of {merged.name} was set by hand, "
            "and the amended protocol changes it too. Which stands?",
            options=[
                QuestionOption(label="The amended protocol's"),
                QuestionOption(label="The design's", changes=manual_values),
            ],
        )

    def number_criteria(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Gives each new criterion that prints no number the next name that the design does not use."""
        used = {criterion.name for criterion in self.design.all(EligibilityCriterion)}
        for proposal in proposals:
            criterion = proposal.artifact
            if (
                isinstance(criterion, EligibilityCriterion)
                and not criterion.number
                and criterion.key not in self.design.by_key
            ):
                names = (f"{criterion.kind.capitalize()} {number}" for number in range(1, len(used) + 2))
                name = next(name for name in names if name not in used)
                used.add(name)
                proposal.artifact = criterion.model_copy(update={"name": name})
        return list(proposals)


def _merge_entries(
    base: Iterable[dict[str, Any]], new: Iterable[dict[str, Any]], current: Iterable[dict[str, Any]], key: str
) -> list[dict[str, Any]]:
    """Applies to `current` the entries that `new` adds to `base`, removes from it or changes."""
    old_entries, new_entries = ({entry[key]: entry for entry in side} for side in (base, new))
    merged = {
        entry[key]: entry for entry in current if entry[key] in new_entries or entry[key] not in old_entries
    }
    for name, entry in new_entries.items():
        if name not in old_entries:
            merged.setdefault(name, entry)
        elif name in merged:
            old = _normalize_value(old_entries[name])
            merged[name] = merged[name] | {
                m: entry[m] for m, value in _normalize_value(entry).items() if value != old[m]
            }
    return list(merged.values())
