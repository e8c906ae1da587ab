"""Factories and helpers for ChangeSets with questions, low-confidence items and references."""

from changesets.services import create_changeset, review_item
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet, QuestionOption
from tests.study_fixture import build_visit


def make_form(oid, name):
    return FormDef(
        form_oid=oid, name=name, fields=[FormField(name="RESULT", label="Result", data_type="integer")]
    )


def make_linked_design():
    return [
        build_visit("Baseline", 0, "F.VITALS", "F.ECG", "F.LABS"),
        build_visit("Week 4", 28, "F.VITALS", "F.ECG", window_before=3, window_after=3),
        make_form("F.VITALS", "Vital signs"),
        make_form("F.ECG", "ECG"),
        make_form("F.LABS", "Labs"),
        Rule(rule_oid="R.ECG", name="Positive result", form_oid="F.ECG", expression="[RESULT] > 0"),
    ]


def make_question(key, *changes):
    options = [QuestionOption(label=f"Answer {n}", changes=change) for n, change in enumerate(changes, 1)]
    return ProposalQuestion(key=key, text=f"What about the {key}?", options=options)


def propose_changeset(study_fixture, artifacts=None, risk_flags=(), **by_oid):
    """`SE_WEEK_4={"confidence": 0.5}` sets a proposal's other values."""
    proposals = [
        Proposal(a, "As printed.", **by_oid.get(a.oid.replace(".", "_"), {}))
        for a in artifacts or make_linked_design()
    ]
    proposed = ProposalSet(proposals, "A summary.", list(risk_flags))
    return create_changeset(
        study=study_fixture.study, actor=study_fixture.dm, title="Protocol", proposed=proposed
    )


def get_item(changeset, oid):
    return changeset.items.get(artifact_oid=oid)


def review_by_oid(changeset, oid, actor, status=None, **changes):
    found = get_item(changeset, oid)
    state = found.after_state | changes if changes else None
    return review_item(item=found, actor=actor, status=status, after_state=state, reviewer_notes="Seen.")


def list_visit_form_oids(changeset, oid):
    return [ref.form_oid for ref in get_item(changeset, oid).after.forms]


def take_snapshot(changeset):
    return list(
        changeset.items.values("artifact_oid", "action", "status", "after_state", "answers", "reviewer_notes")
    )
