"""Turns a sentence, an amended protocol or a ChangeSet into changes, an impact report and a cutover plan."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import partial
from typing import Annotated, Any, NamedTuple, Self
from uuid import UUID

from django.db.models import Q
from django.utils.text import Truncator
from pydantic import AfterValidator, Field, model_validator

from ai_assistant.amendments import llm_wording, report_status
from ai_assistant.amendments.classification import AmendmentClassification
from ai_assistant.amendments.corrections import (
    MAX_CORRECTIONS,
    ClauseCorrection,
    index_corrections,
    serialize_reading,
)
from ai_assistant.amendments.cutover_plan import (
    build_checklist,
    build_unparsed_clause_questions,
    propose_cutover_plan,
    refresh_checklist,
)
from ai_assistant.amendments.forms import MAX_SUMMARY_LENGTH
from ai_assistant.amendments.models import ImpactReport
from ai_assistant.amendments.narratives import build_impact_summary, build_narratives, summarize_changes
from ai_assistant.amendments.parser import UnparsedClause
from ai_assistant.amendments.parser.parsing import MAX_TEXT_LENGTH
from ai_assistant.amendments.parser.state import ReconsentPolicy
from ai_assistant.amendments.protocol_request import compare_protocol
from ai_assistant.amendments.report_rows import write_impact_rows
from ai_assistant.constraints import apply_constraints
from ai_assistant.models import AgentRun
from ai_assistant.task import DocumentInput, RunContext, TaskDefinition, TaskInputs, TaskResult
from changesets.models import ChangeSet, ChangeSetItem, ChangeSetStatus, ItemStatus
from changesets.services import review_item
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.cutover import ChecklistStep, CutoverPlan
from metricis.design.design import Design
from metricis.design.formatting import format_count
from metricis.design.models import get_published_version, get_working_design
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag
from metricis.participants.impact.consent import find_new_cutover_plan
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.impact_loader import compute_impact
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import get_study_access
from metricis.studies.models import Study

PERMISSION = "manage_amendments"
MAX_TITLE_LENGTH = 110
CHECKLIST_REFRESH_RATIONALE = (
    "The checklist is brought up to date with the changes. The policy stays as it is."
)


class AmendmentInputs(TaskInputs):
    description: (
        Annotated[str, Field(max_length=MAX_TEXT_LENGTH), AfterValidator(replace_unprintable)] | None
    ) = Field(
        default=None,
        title="The change",
        description="Such as “Add a visit at Week 10 with ECG; widen the Week 4 window to ±5 days”.",
    )
    protocol_document_id: Annotated[UUID | None, DocumentInput("protocol")] = Field(
        default=None, title="Or the amended protocol"
    )
    changeset_id: UUID | None = None
    corrections: Annotated[list[ClauseCorrection], Field(max_length=MAX_CORRECTIONS)] | None = None
    summary_of_changes: (
        Annotated[str, Field(max_length=MAX_SUMMARY_LENGTH), AfterValidator(replace_unprintable)] | None
    ) = Field(
        default=None, title="The protocol's summary of changes", description="If it is a separate document."
    )
    as_of: date | None = Field(
        default=None, ge=date(1900, 1, 1), le=date(2200, 1, 1), title="As of", description="Today, if empty."
    )

    @model_validator(mode="after")
    def _validate_single_source(self) -> Self:
        if (
            sum(map(bool, [(self.description or "").strip(), self.protocol_document_id, self.changeset_id]))
            != 1
        ):
            raise ValueError("Give exactly one of description, protocol_document_id and changeset_id.")
        return self

    def validate_for_study(self, study: Study) -> None:
        if self.changeset_id:
            _get_assessable_changeset(study, self.changeset_id)
        elif not len(get_working_design(study)):
            raise ConflictError("The study has no design to amend yet. Read its protocol first.")


def _get_assessable_changeset(study: Study, changeset_id: UUID) -> ChangeSet:
    changeset = study.changesets.filter(pk=changeset_id).first()
    if changeset is None:
        raise InvalidInputError(f"This study has no ChangeSet {changeset_id}.")
    if changeset.status == ChangeSetStatus.REJECTED:
        raise ConflictError(f"“{changeset}” was rejected, so it has no impact.")
    if report_status.is_published(changeset):
        raise ConflictError(f"“{changeset}” is already published: see its cutover.")
    return changeset


class CutoverPlanUpdate(NamedTuple):
    """An open item, and the plan that it should now hold."""

    item: ChangeSetItem
    plan: CutoverPlan


@dataclass
class AmendmentRequest:
    """The requested amendment.

    `before` is the design without it, and `start` the design that `proposed` applies to.
    """

    title: str
    proposed: ProposalSet
    before: Design
    start: Design
    changeset: ChangeSet | None = None
    plan_changeset: ChangeSet | None = None
    requested_policy: ReconsentPolicy | None = None
    revision: CutoverPlanUpdate | None = None
    unread: list[UnparsedClause] = field(default_factory=list)
    changed_sections: list[str] = field(default_factory=list)
    risk_clauses: tuple[str, ...] = ()
    readings: list[dict[str, Any]] = field(default_factory=list)
    comparison: dict[str, Any] = field(default_factory=dict)


def _build_request(
    context: RunContext, inputs: AmendmentInputs, published: Design | None
) -> AmendmentRequest:
    if inputs.protocol_document_id:
        comparison = compare_protocol(context, inputs.protocol_document_id, inputs.summary_of_changes or "")
        return AmendmentRequest(
            comparison.filename,
            comparison.proposed,
            context.design,
            context.design,
            changed_sections=comparison.changed_sections,
            comparison=comparison.report,
        )
    if inputs.changeset_id:
        return _build_request_from_changeset(
            context, _get_assessable_changeset(context.study, inputs.changeset_id)
        )
    text = inputs.description or ""
    parsed = llm_wording.parse_amendment_with_llm(
        context, text, published, index_corrections(inputs.corrections or [])
    )
    flags = [
        RiskFlag(
            code="unread", message=f"“{clause.text}” is not in this amendment. {clause.why}", severity="high"
        )
        for clause in parsed.unread
    ]
    unparsed_summary = (
        f"{format_count(len(parsed.unread), 'clause')} could not be read." if parsed.unread else ""
    )
    proposed = ProposalSet(parsed.proposals, unparsed_summary, flags)
    title = " ".join(text.split())
    return AmendmentRequest(
        title,
        proposed,
        context.design,
        context.design,
        requested_policy=parsed.reconsent,
        unread=parsed.unread,
        readings=[serialize_reading(reading) for reading in parsed.readings],
        risk_clauses=parsed.risk_clauses,
    )


def _build_request_from_changeset(context: RunContext, changeset: ChangeSet) -> AmendmentRequest:
    """A cutover plan from an earlier analysis is reused with the reviewer's edits."""
    earlier = changeset.impact_reports.first()
    plan_changeset = earlier.plan_changeset if earlier else None
    start = report_status.apply_open_changesets(context.design, [changeset, plan_changeset])
    applied = [] if changeset.is_open else list(changeset.items.filter(status=ItemStatus.ACCEPTED))
    before = context.design.with_changes(
        put=[item.before for item in applied if item.before],
        remove=[item.key for item in applied if not item.before],
    )
    amendment = AmendmentRequest(
        earlier.title if earlier else changeset.title,
        ProposalSet([], ""),
        before,
        start,
        changeset,
        plan_changeset,
    )
    if earlier:
        amendment.unread = [UnparsedClause(**clause) for clause in earlier.unread]
        amendment.readings, amendment.comparison = earlier.readings, earlier.comparison
    return amendment


def _apply_proposals(design: Design, proposals: list[Proposal]) -> Design:
    return design.with_changes(
        put=[p.artifact for p in proposals if not p.remove],
        remove=[p.artifact.key for p in proposals if p.remove],
    )


def _find_open_plan_item(amendment: AmendmentRequest, plan: CutoverPlan) -> ChangeSetItem | None:
    """The plan's item, while that is still under review."""
    reviewed = [c for c in (amendment.changeset, amendment.plan_changeset) if c and c.is_open]
    items = ChangeSetItem.objects.filter(changeset__in=reviewed).exclude(status=ItemStatus.REJECTED)
    return items.filter(artifact_type=plan.artifact_type, artifact_oid=plan.oid).first()


def _load_proposed_steps(
    study: Study, amendment: AmendmentRequest, plan: CutoverPlan | None
) -> list[ChecklistStep]:
    """Return the checklist proposed by the latest analysis that led to `plan`."""
    plan_filter = Q(plan_changeset__status=ChangeSetStatus.APPLIED)
    plan_filter |= Q(plan_changeset__in=[c for c in (amendment.changeset, amendment.plan_changeset) if c])
    latest = study.impact_reports.filter(plan_filter, plan__plan_oid=plan.oid).first() if plan else None
    return [ChecklistStep(**step) for step in latest.proposed_steps] if latest else []


def _add_cutover_plan(
    context: RunContext,
    amendment: AmendmentRequest,
    proposed: ProposalSet,
    classification: AmendmentClassification,
    plan: CutoverPlan | None,
) -> ProposalSet:
    """Adds the cutover plan. A ChangeSet's own plan keeps its policy, and its checklist is brought up
    to date: in its item if that is still open, and otherwise by a new proposal."""
    steps, proposals = _load_proposed_steps(context.study, amendment, plan), list(proposed.proposals)
    if plan and amendment.changeset:
        if (refreshed_plan := refresh_checklist(plan, classification, steps)) != plan:
            if item := _find_open_plan_item(amendment, plan):
                amendment.revision = CutoverPlanUpdate(item, refreshed_plan)
            else:
                proposals.append(Proposal(refreshed_plan, CHECKLIST_REFRESH_RATIONALE, 0.9))
    elif (
        classification.changes
        or amendment.requested_policy
        or amendment.unread
        or amendment.changed_sections
        or amendment.risk_clauses
    ):
        newest = context.study.versions.last()
        number = newest.number + newest.is_released if newest else 1
        proposals.append(
            propose_cutover_plan(
                classification,
                number,
                plan,
                amendment.requested_policy,
                steps,
                amendment.changed_sections,
                amendment.risk_clauses,
            )
        )
    is_inconclusive = amendment.comparison.get("not_compared") and not classification.changes
    summary = (
        f"{'' if is_inconclusive else summarize_changes(classification.changes)} {proposed.summary}".strip()
    )
    proposed = replace(proposed, proposals=proposals, summary=summary)
    proposed = apply_constraints(proposed, context.run.input_constraints, context.design)
    if proposed.proposals and not amendment.changeset:
        # The last is the plan, unless a constraint has ruled that out.
        proposed.proposals[-1].questions += build_unparsed_clause_questions(amendment.unread)
    return proposed


def analyze_amendment(context: RunContext, inputs: AmendmentInputs) -> TaskResult:
    run, study = context.run, context.study
    assert run.created_by
    published = get_published_version(study)
    amendment = _build_request(context, inputs, published.design if published else None)
    context.report_progress("Classing the changes")
    proposed = apply_constraints(amendment.proposed, run.input_constraints, context.design)
    old = published.design if published else amendment.before
    classification = AmendmentClassification(old, _apply_proposals(amendment.start, proposed.proposals))
    released = old if published else Design()
    proposed = _add_cutover_plan(
        context, amendment, proposed, classification, find_new_cutover_plan(released, classification.new)
    )
    new = _apply_proposals(amendment.start, proposed.proposals).with_changes(
        [amendment.revision.plan] if amendment.revision else []
    )
    plan = find_new_cutover_plan(released, new)

    context.report_progress("Working out the impact on each participant")
    access = get_study_access(study.pk, run.created_by, PERMISSION)
    impact = compute_impact(access, new, plan, inputs.as_of, old=old)
    summary, narratives = build_impact_summary(classification.changes, impact), build_narratives(impact)
    if amendment.comparison.get("not_compared"):
        summary = summary.replace(summarize_changes([]), "Nothing changes in the parts that were compared.")
    wording = llm_wording.request_report_wording(
        context, summary, classification.changes, narratives, impact.totals
    )
    # An interrupted run restarts from the beginning, so delete its partial report.
    ImpactReport.objects.filter(run=run).delete()
    report = ImpactReport.objects.create(
        study=study,
        run_id=run.pk,
        title=Truncator(amendment.title).chars(MAX_TITLE_LENGTH),
        as_of=impact.as_of,
        from_version=published.number if published else None,
        design_hash=report_status.hash_design(new),
        summary=summary,
        changes=[asdict(change) for change in classification.changes],
        affected=classification.affected,
        unread=[asdict(clause) for clause in amendment.unread],
        readings=amendment.readings,
        comparison=amendment.comparison,
        plan=plan.dump_state() if plan else None,
        proposed_steps=[step.model_dump() for step in build_checklist(classification, plan)] if plan else [],
        totals=impact.totals,
        by_site=impact.by_site,
        narratives=narratives,
        wording=wording,
        withheld=impact.withheld,
        tells_arms=access.can_view_arms
        and bool(VersionHistory(study).arm_specific or get_visit_schedule(new).arm_specific),
    )
    try:
        write_impact_rows(report, impact.outcomes, context.report_progress)
    except Exception:
        report.delete()
        raise
    has_output = bool(proposed.proposals) or not amendment.changeset
    run.task_name = f"{'Cutover plan' if amendment.changeset and has_output else 'Amendment'}: {report.title}"
    return TaskResult(
        proposed if has_output else None,
        _build_run_result(report),
        partial(_finalize_report, report, amendment),
    )


def _build_run_result(report: ImpactReport) -> dict[str, Any]:
    """A run's result is shown regardless of blinding, so it omits counts that could reveal an arm."""
    url = report.get_absolute_url()
    brief = {"id": str(report.pk), "url": url, "as_of": report.as_of.isoformat(), "summary": report.summary}
    totals = None if report.tells_arms else report.totals
    return {
        "page": url,
        "impact_report": brief | {"totals": totals, "unread": report.unread},
        "cutover_plan": report.plan,
    }


def _finalize_report(report: ImpactReport, amendment: AmendmentRequest, run: AgentRun) -> None:
    if amendment.revision and run.created_by:
        item, plan = amendment.revision
        status = ItemStatus.PENDING if item.status == ItemStatus.ACCEPTED else None
        review_item(
            item=item,
            actor=run.created_by,
            status=status,
            after_state=plan.dump_state(),
            base_state=item.after_state,
        )
    report.changeset = amendment.changeset or run.output_changeset
    report.plan_changeset = run.output_changeset or amendment.plan_changeset or amendment.changeset
    report.save(update_fields=["changeset", "plan_changeset"])


AMENDMENT_TASK = TaskDefinition(
    task_type="amendment_analysis",
    name="Analyse an amendment",
    description="Proposes the changes, shows what they do to each participant, and plans the cutover.",
    permission=PERMISSION,
    inputs=AmendmentInputs,
    perform=analyze_amendment,
    result_template="amendments/_result.html",
)
