"""Reconciles proposals from a protocol with the study's design, so that artifacts are updated, not
duplicated.

Values that the protocol states take precedence. Unstated or ambiguous values keep the design's.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ai_assistant.tasks.ingestion import form_reconciliation
from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import EligibilityCriterion, FormRef, StudyEventDef
from metricis.design.checks.printed_timing import parse_printed_timing
from metricis.design.design import Design
from metricis.design.diff import ArtifactChange
from metricis.design.explain import describe_change
from metricis.design.formatting import format_count, format_list, list_schema_fields
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet, RiskFlag
from metricis.exchange.identifiers import replace_oids
from metricis.exchange.importing import FUZZY_MATCH_CONFIDENCE, add_removals
from metricis.exchange.matching import EXACT_MATCH_SCORE, match_designs, tokenize_criterion, tokenize_words

REMOVABLE_TYPES = ("study_event_def", "form_def", "arm", "eligibility_criterion", "objective", "endpoint")
# The fields of each group are updated together.
DAY_FIELDS = (
    "target_day",
    "anchor",
    "anchor_event_oid",
    "anchor_offset_days",
    "repeat_every_days",
    "repeat_until_day",
)
WINDOW_FIELDS = ("window_before", "window_after")
VISIT_WORDING = ("name", "number", "label", "period", "schedule", "order", "notes")
EMPTY_VALUES: tuple[Any, ...] = (None, "", [])
MAX_NAMES_LISTED = 40


def reconcile_proposals(proposed: ProposalSet, design: Design) -> ProposalSet:
    """The proposals with the OIDs of the artifacts they match, and a removal for each that none matches."""
    return _Reconciler(proposed, design).build_proposal_set() if len(design) else proposed


class _Reconciler:
    def __init__(self, proposed: ProposalSet, design: Design) -> None:
        # A design with no printed numbers or timings was built elsewhere, and has wording of its own.
        printed = sum(bool(visit.number or visit.label) for visit in design.visits)
        self.is_imported = 2 * printed < len(design.visits) or not design.visits
        self.log_oids = form_reconciliation.list_log_oids(proposed)
        if self.is_imported and design.visits:
            proposed = form_reconciliation.limit_to_schedule(proposed, design)
        self.proposed, self.design = proposed, design
        self.extracted = Design(proposal.artifact for proposal in proposed.proposals)
        self.pairing = match_designs(self.extracted, design, several=True)
        form_reconciliation.match_checks_and_objectives(self.pairing, self.extracted, design)
        self.paired = self.pairing.old_keys
        self.oids = self.pairing.assign_oids(self.extracted, design)
        self.uses = Counter((key[0], oid) for key, oids in self.pairing.old_oids.items() for oid in oids)
        self.has_day_zero = any(visit.is_day_zero for visit in self.extracted.visits)
        self.names = design.with_changes(
            replace_oids(a, self.oids) for a in self.extracted if a.key not in self.pairing.old_oids
        )
        self.kept_timing: list[str] = []

    def build_proposal_set(self) -> ProposalSet:
        proposals: dict[Key, Proposal] = {}
        for proposal in self.proposed.proposals:
            for matched in self.match_proposal(proposal):
                proposals.setdefault(matched.artifact.key, matched)
        read = {artifact.artifact_type for artifact in self.extracted}.intersection(REMOVABLE_TYPES)
        absent = [old for old in self.design if old.artifact_type in read and old.key not in self.paired]
        unread = [old for old in absent if self.may_be_unread(old)]
        absent = [old for old in absent if old not in unread]
        retained_forms = [
            old
            for old in absent
            if isinstance(old, FormDef) and (self.is_imported or form_reconciliation.has_custom_fields(old))
        ]
        removed_keys = {old.key for old in absent} - {form.key for form in retained_forms}
        fitted, obsolete_checks = form_reconciliation.fit_to_final_fields(
            list(proposals.values()), self.design
        )
        final = add_removals(
            fitted, self.design, removed_keys | obsolete_checks, "The protocol has no such {noun}."
        )
        summary = f"{self.proposed.summary} {self.summarize_visits(final)}"
        flags = [*self.proposed.risk_flags, *self.build_flags(retained_forms, final)]
        if unread:
            names = format_list([old.name for old in unread], MAX_NAMES_LISTED)
            message = f"These are kept and not compared, because part of the protocol was not read: {names}."
            flags.append(RiskFlag(code="not_compared", message=message, severity="high"))
        return replace(self.proposed, proposals=final, summary=summary, risk_flags=flags)

    def may_be_unread(self, old: Artifact) -> bool:
        """Whether an artifact that the reading lacks may be in a part of the protocol that was not read."""
        if isinstance(old, EligibilityCriterion):
            return all(other.kind != old.kind for other in self.extracted.all(EligibilityCriterion))
        return isinstance(old, StudyEventDef | FormDef) and any(
            flag.code == "unread" and flag.severity == "high" for flag in self.proposed.risk_flags
        )

    def match_proposal(self, proposal: Proposal) -> Iterator[Proposal]:
        key = proposal.artifact.key
        new = replace_oids(proposal.artifact, self.oids)
        new = form_reconciliation.translate_visit_references(new, self.oids)
        questions = [self.translate_question_oids(question, new) for question in proposal.questions]
        partners = self.pairing.old_oids.get(key, [])
        if not partners:
            if isinstance(new, StudyEventDef):
                new = new.model_copy(update={"forms": self.merge_form_refs(proposal.artifact, [])})
            yield replace(proposal, artifact=new, questions=questions)
        for old in (self.design.by_key[key[0], oid] for oid in partners):
            one_to_one = len(partners) == 1 and self.uses[old.key] == 1
            changes = self.compute_changes(proposal.artifact, new, old, one_to_one and not self.is_imported)
            open_questions = []
            for question in questions:
                if (answer := _find_applied_option(question, old, changes)) is None:
                    open_questions.append(question)
                else:
                    changes = {name: value for name, value in changes.items() if name not in answer}
            merged = old.model_copy(update=changes)
            if merged == old:
                yield replace(proposal, artifact=old, questions=[])
                continue
            change = ArtifactChange("update", old, merged, self.names.get_name)
            rationale = (
                f"To agree with the protocol: {describe_change(change, self.names.get_name)} "
                f"{proposal.rationale}"
            )
            is_exact_match = self.pairing.scores[key] >= EXACT_MATCH_SCORE
            confidence = (
                proposal.confidence if is_exact_match else min(proposal.confidence, FUZZY_MATCH_CONFIDENCE)
            )
            yield replace(
                proposal,
                artifact=merged,
                rationale=rationale,
                confidence=confidence,
                questions=open_questions,
            )

    def translate_question_oids(self, question: ProposalQuestion, artifact: Artifact) -> ProposalQuestion:
        """Returns `question` with the OIDs in its options replaced by the design's."""
        kinds = {spec.name: spec.refers_to or "" for spec in list_schema_fields(type(artifact))}

        def translate_oids(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [translate_oids(name, entry) for entry in value]
            if isinstance(value, dict):
                return (
                    value | {"form_oid": self.oids.get(("form_def", value["form_oid"]), value["form_oid"])}
                    if "form_oid" in value
                    else value
                )
            return self.oids.get((kinds.get(name, ""), value), value)

        options = [
            o.model_copy(update={"changes": {n: translate_oids(n, v) for n, v in o.changes.items()}})
            for o in question.options
        ]
        return question.model_copy(update={"options": options})

    def compute_changes(self, read: Artifact, new: Artifact, old: Artifact, reword: bool) -> dict[str, Any]:
        """`read` is `new` before its OIDs were remapped.

        The protocol's wording is used only if `reword` is true.
        """
        if isinstance(new, StudyEventDef) and isinstance(old, StudyEventDef):
            changes = self.compute_timing_changes(new, old) | {"forms": self.merge_form_refs(read, old.forms)}
            moved = old.target_day is not None and changes.get("target_day", old.target_day) != old.target_day
            if reword:
                known = {
                    *DAY_FIELDS,
                    *WINDOW_FIELDS,
                    "event_oid",
                    "forms",
                    "is_day_zero",
                    "type",
                    "mandatory",
                }
                changes |= _get_stated_values(new, known) | {
                    name: getattr(new, name) for name in VISIT_WORDING
                }
            elif (
                moved
                and any(parse_printed_timing(old.name))
                and new.label
                and parse_printed_timing(old.name) != parse_printed_timing(new.label)
            ):
                changes["name"] = new.name
            return changes
        if isinstance(new, FormDef) and isinstance(old, FormDef):
            if reword and old.name != new.name and not form_reconciliation.has_custom_fields(old):
                return dict(new)
            wording = {name: getattr(new, name) for name in ("name", "category", "notes")}
            return wording | form_reconciliation.merge_form_content(new, old) if reword else {}
        if reword:
            return _get_stated_values(new, {new.oid_field})
        if isinstance(new, EligibilityCriterion) and isinstance(old, EligibilityCriterion):
            return {} if tokenize_criterion(new.text) == tokenize_criterion(old.text) else {"text": new.text}
        return {}

    def compute_timing_changes(self, new: StudyEventDef, old: StudyEventDef) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        relabelled = bool(old.label) and tokenize_words(old.label) != tokenize_words(new.label)
        for group in (DAY_FIELDS, WINDOW_FIELDS):
            values = {name: getattr(new, name) for name in group}
            stated_values = {name: value for name, value in values.items() if value not in EMPTY_VALUES}
            if any(getattr(old, name) != value for name, value in stated_values.items()) or (
                relabelled and group is DAY_FIELDS
            ):
                changes |= values
            elif not stated_values and any(getattr(old, name) not in EMPTY_VALUES for name in group):
                self.kept_timing.append(f"the {'day' if group is DAY_FIELDS else 'window'} of {old.name}")
        if self.has_day_zero or "target_day" in changes:
            changes["is_day_zero"] = new.is_day_zero
        # The type follows the day, which a reviewer may have given to a visit read as unscheduled.
        dated = changes.get("target_day", old.target_day) is not None
        if (new.type == "scheduled") != (old.type == "scheduled") and dated == (new.type == "scheduled"):
            changes |= {"type": new.type, "mandatory": new.mandatory}
        return changes

    def merge_form_refs(self, read: Artifact, current: list[FormRef]) -> list[FormRef]:
        """A marked row is satisfied by any of the design's forms that it is paired with."""
        assert isinstance(read, StudyEventDef)
        current_refs = {ref.form_oid: ref for ref in current}
        required_refs: dict[str, FormRef] = {}
        for mark in read.forms:
            key = FormDef.artifact_type, mark.form_oid
            oids = self.pairing.old_oids.get(key) or [self.oids[key]]
            for oid in [oid for oid in oids if oid in current_refs] or oids:
                ref = mark.model_copy(update={"form_oid": oid})
                if (
                    self.is_imported
                    and oid in current_refs
                    and (current_refs[oid].condition or not mark.condition)
                ):
                    ref = current_refs[oid]
                required_refs.setdefault(oid, ref)
        # A build has forms that no schedule lists, such as the date of the visit.
        own = {
            oid: ref
            for oid, ref in current_refs.items()
            if ("form_def", oid) not in self.paired
            and (self.is_imported or ((form := self.design.get(FormDef, oid)) and self.may_be_unread(form)))
        }
        # The protocol's logs are at no visit, so a build may keep them wherever it has them.
        logs = {oid for log in self.log_oids for oid in self.pairing.old_oids.get(("form_def", log), [])}
        own |= {oid: ref for oid, ref in current_refs.items() if self.is_imported and oid in logs}
        kept = required_refs | own
        return (
            [kept[oid] for oid in (current_refs | required_refs) if oid in kept]
            if self.is_imported or current_refs.keys() == kept.keys()
            else list(kept.values())
        )

    def summarize_visits(self, proposals: list[Proposal]) -> str:
        states = Counter(
            "is not in the protocol"
            if p.remove
            else "is missing from the design"
            if p.artifact.key not in self.design.by_key
            else "agrees"
            if p.artifact == self.design.by_key[p.artifact.key]
            else "differs"
            for p in proposals
            if isinstance(p.artifact, StudyEventDef)
        )
        plural = {"agrees": "agree", "differs": "differ"}
        parts = [
            f"{format_count(n, 'visit')} "
            f"{state if n == 1 else plural.get(state) or state.replace('is', 'are', 1)}"
            for state, n in sorted(states.items())
        ]
        return f"Compared with the design, {format_list(parts)}." if parts else ""

    def build_flags(self, retained_forms: list[FormDef], proposals: list[Proposal]) -> Iterator[RiskFlag]:
        if retained_forms:
            kept = format_list([form.name for form in retained_forms], MAX_NAMES_LISTED)
            message = f"The protocol's schedule has no row for these forms, which are kept: {kept}."
            yield RiskFlag(code="forms_not_in_protocol", message=message)
        final = {proposal.artifact.key: proposal.artifact.name for proposal in proposals}
        for model in (StudyEventDef, FormDef):
            same = [
                f"“{new.name}” is {format_list(names)}"
                for new in self.extracted.all(model)
                if (
                    names := [final[new.artifact_type, oid] for oid in self.pairing.old_oids.get(new.key, [])]
                )
                and list(map(tokenize_words, names)) != [tokenize_words(new.name)]
            ]
            if same:
                message = f"These {model.noun}s were matched by meaning, so check them: {'; '.join(same)}."
                yield RiskFlag(code="matched_by_meaning", message=message[:20_000])
        if self.kept_timing:
            message = (
                f"Kept, though the protocol is silent: {format_list(self.kept_timing, MAX_NAMES_LISTED)}."
            )
            yield RiskFlag(code="timing_kept", message=message, severity="info")


def _get_stated_values(artifact: Artifact, excluded_fields: set[str]) -> dict[str, Any]:
    return {
        name: value for name, value in artifact if name not in excluded_fields and value not in EMPTY_VALUES
    }


def _find_applied_option(
    question: ProposalQuestion, old: Artifact, changes: dict[str, Any]
) -> dict[str, Any] | None:
    """The values of the option that the design already follows, unless the printed timing has changed."""
    state = old.dump_state()
    if changes.get("label", state.get("label")) != state.get("label"):
        return None
    followed = (o.changes for o in question.options if all(state.get(n) == v for n, v in o.changes.items()))
    return next(filter(None, followed), None)
