"""Proposes an amendment's cutover plan: the re-consent policy and the checklist. Does not import Django."""

from collections.abc import Iterator, Sequence

from ai_assistant.amendments.classification import AmendmentClassification, ClassifiedChange
from ai_assistant.amendments.parser import UnparsedClause
from ai_assistant.amendments.parser.state import ReconsentPolicy
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.artifacts.cutover import ChecklistStep, CutoverPlan
from metricis.design.artifacts.forms import FormDef
from metricis.design.formatting import format_list
from metricis.design.proposals import Proposal, ProposalQuestion, QuestionOption

RECONSENT_STRICTNESS: tuple[ReconsentPolicy, ...] = ("none", "notice", "required")
UNPARSED_QUESTION_PREFIX = "unread:"
MAX_SECTIONS_LISTED = 12
CONSENT_ARTIFACT_TYPES = ("consent_version", "consent_trigger")


def determine_reconsent_policy(
    classification: AmendmentClassification,
) -> tuple[ReconsentPolicy, list[ClassifiedChange]]:
    """Return the study-wide re-consent policy and the changes that cause it.

    An assent or optional consent that must be signed again affects only its signers, so it does not set the
    policy.
    """
    main_consent_oids = {
        consent.oid for consent in classification.new.all(ConsentVersion) if consent.kind == "main"
    }
    general = [
        c
        for c in classification.changes
        if c.artifact_type not in CONSENT_ARTIFACT_TYPES or c.oid in main_consent_oids
    ]
    if reconsent_changes := [change for change in general if change.need == "reconsent"]:
        return "required", reconsent_changes
    notice_changes = [change for change in classification.changes if change.need == "notice"]
    return "notice" if notice_changes else "none", notice_changes


def propose_cutover_plan(
    classification: AmendmentClassification,
    number: int,
    existing_plan: CutoverPlan | None,
    requested_policy: ReconsentPolicy | None,
    proposed_steps: Sequence[ChecklistStep],
    changed_sections: Sequence[str],
    risk_clauses: Sequence[str] = (),
) -> Proposal:
    """Propose the cutover plan.

    `existing_plan` is the draft's plan, if any; `requested_policy` is the re-consent policy stated in the
    amendment text.

    `changed_sections` names the sections of an amended protocol whose text has changed, and
    `risk_clauses` are the clauses of a description that change a dose or a risk.
    """
    reconsent, causes = determine_reconsent_policy(classification)
    reasons = {change.name: change.need_reason for change in causes}
    if risk_clauses:
        reasons = reasons if reconsent == "required" else {}
        reasons |= {f"“{clause}”": "It is about a dose or a risk." for clause in risk_clauses}
        reconsent = "required"
    names = format_list(list(reasons))
    rationale = {
        "required": f"Re-consent is proposed because of {names}.",
        "notice": f"Participants are told, but need not sign again, because of {names}.",
        "none": "No change calls for everyone to sign again or be told.",
    }[reconsent]
    questions = []
    has_consent_level_reconsent = any(
        c.need == "reconsent" and c.artifact_type in CONSENT_ARTIFACT_TYPES for c in classification.changes
    )
    if requested_policy in ("none", "notice") and reconsent == "required":
        reconsent, rationale = "notice", "You ruled out re-consent, so participants are only told."
        options = [
            QuestionOption(label="Only tell participants", changes={"reconsent": "notice"}),
            QuestionOption(label="Ask for re-consent", changes={"reconsent": "required"}),
        ]
        cause, reason = next(iter(reasons.items()))
        text = f"You ruled out re-consent, but {cause} calls for it. {reason} Which stands?"
        questions.append(ProposalQuestion(key="cutover:reconsent", text=text, options=options))
    elif (
        requested_policy
        and RECONSENT_STRICTNESS.index(requested_policy) > RECONSENT_STRICTNESS.index(reconsent)
        and not has_consent_level_reconsent
    ):
        reconsent, rationale = (
            requested_policy,
            f"You asked for {'re-consent' if requested_policy == 'required' else 'notice'}.",
        )
    plan = existing_plan or CutoverPlan(
        plan_oid=f"CUT.V{number}", name=f"Cutover to version {number}", version=number, reconsent="none"
    )
    reconsent = max(reconsent, plan.reconsent, key=RECONSENT_STRICTNESS.index)
    plan = refresh_checklist(plan.model_copy(update={"reconsent": reconsent}), classification, proposed_steps)
    if changed_sections and reconsent != "required":
        text = (
            "The protocol's text has also changed, in "
            f"{format_list(changed_sections, MAX_SECTIONS_LISTED)}. That is not in "
            "the design, so it is not assessed. Does any of it change a dose, a risk or a procedure?"
        )
        options = [
            QuestionOption(label="No: the plan stands", changes={"reconsent": reconsent}),
            QuestionOption(label="Yes: ask for re-consent", changes={"reconsent": "required"}),
        ]
        questions.append(ProposalQuestion(key="cutover:text", text=text, options=options, binding=True))
    queue_note = (
        "Completed assessments are never touched. Edit this item to change what happens to the others."
    )
    return Proposal(plan, f"{rationale} {queue_note}", 0.6 if questions else 0.9, questions=questions)


def build_unparsed_clause_questions(unread: Sequence[UnparsedClause]) -> list[ProposalQuestion]:
    """Binding questions: they block applying the ChangeSet even if the item that carries them
    is rejected.
    """
    return [
        ProposalQuestion(
            key=f"{UNPARSED_QUESTION_PREFIX}{clause.text}",
            text=f"What is meant by “{clause.text}”? It has changed nothing. {clause.why} "
            "Reword it and analyse again, or make the change by hand.",
            options=[
                QuestionOption(label="Leave it out of this amendment"),
                QuestionOption(label="It is made by hand"),
            ],
            binding=True,
        )
        for clause in dict.fromkeys(unread)
    ]


def build_checklist(classification: AmendmentClassification, plan: CutoverPlan) -> list[ChecklistStep]:
    return [
        ChecklistStep.model_validate({"owner": o, "task": t})
        for o, t in _iter_checklist_steps(classification, plan.reconsent)
    ]


def refresh_checklist(
    plan: CutoverPlan, classification: AmendmentClassification, proposed_steps: Sequence[ChecklistStep]
) -> CutoverPlan:
    """Return `plan` with a regenerated checklist, preserving a reviewer's additions to and removals from
    `proposed_steps`.
    """
    generated_steps = build_checklist(classification, plan)
    if generated_steps == list(proposed_steps):
        return plan
    retained_steps = [
        step for step in generated_steps if step in plan.checklist or step not in proposed_steps
    ]
    reviewer_steps = [
        step for step in plan.checklist if step not in proposed_steps and step not in generated_steps
    ]
    return plan.model_copy(update={"checklist": [*retained_steps, *reviewer_steps]})


def _iter_checklist_steps(
    classification: AmendmentClassification, reconsent: ReconsentPolicy
) -> Iterator[tuple[str, str]]:
    def format_changed_names(artifact_type: str, *actions: str) -> str:
        found = (
            c for c in classification.changes if c.artifact_type == artifact_type and c.level != "cosmetic"
        )
        return format_list([change.name for change in found if not actions or change.action in actions])

    affected = {group: format_list(found) for group, found in classification.affected.items()}
    kinds = {change.artifact_type for change in classification.changes}
    significant_names = (
        format_list([c.name for c in classification.changes if c.need != "nothing"]) or "the changes"
    )
    differences = classification.differences
    if stubs := [c.after.name for c in differences if isinstance(c.after, FormDef) and c.after.stub]:
        yield "data_manager", f"Design the fields of {format_list(stubs)} before the version is submitted."
    if reconsent == "required" and "consent_version" not in kinds:
        yield "pi", f"Revise the consent form to cover {significant_names}."
    if format_changed_names("arm") or any(change.need == "reconsent" for change in classification.changes):
        yield "safety_officer", f"Review the risk and the safety monitoring of {significant_names}."
    documents = (
        f"the amendment and the revised {affected['consents']}" if affected["consents"] else "the amendment"
    )
    if all(change.level == "cosmetic" for change in classification.changes):
        yield "pi", f"File {documents} as an administrative change, as each ethics committee requires."
    else:
        yield "pi", f"Obtain each site's ethics and regulatory approval of {documents}."
    if arms := format_changed_names("arm"):
        yield "data_manager", f"Update randomisation and drug supply for {arms}."
    if criteria := format_changed_names("eligibility_criterion"):
        yield (
            "pi",
            f"Assess those in screening against {criteria}, and decide whether anyone on study is at risk.",
        )
        yield "data_manager", f"Update the eligibility checklist and any edit check that repeats {criteria}."
    if built := "; ".join(f"{group}: {affected[group]}" for group in ("visits", "forms") if affected[group]):
        yield "data_manager", f"Update and test the EDC build ({built})."
    if affected["batteries"]:
        yield (
            "data_manager",
            f"Test {affected['batteries']} on the sites' devices, and note the change for analysis.",
        )
    yield "data_manager", "Record each site's approval, read the dry run, then run its cutover."
    if reconsent == "required":
        yield "crc", "Take re-consent from each participant before any new or changed procedure."
    elif signed := format_list(
        [
            c.name
            for c in classification.changes
            if c.need == "reconsent" and c.artifact_type in CONSENT_ARTIFACT_TYPES
        ]
    ):
        yield "crc", f"Take {signed} again from those to whom it applies."
    if reconsent == "notice":
        yield "crc", f"Tell each participant about {significant_names}, and note that you did."
    if added := format_changed_names("study_event_def", "create"):
        yield "crc", f"Book {added} for those who have not passed it. For the rest it is not applicable."
    if rebook := [
        c.name
        for c in classification.changes
        if c.action == "update" and c.need_reason.startswith("Appointments")
    ]:
        yield (
            "crc",
            f"Check the appointments already booked for {format_list(rebook)}, and move "
            "those that no longer fit.",
        )
    if removed := format_changed_names("study_event_def", "deprecate"):
        yield "crc", f"Cancel the appointments for {removed}."
    if reconsent == "required":
        yield (
            "monitor",
            "Verify that each re-consent is dated before the first procedure under the new version.",
        )
    else:
        yield "monitor", "Verify that no site used the new version before its approval."
