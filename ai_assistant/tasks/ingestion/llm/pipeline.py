"""Merges the parser's reading with Claude's verified answers, falling back to the parser's where a call
fails.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from ai_assistant.llm.config import get_max_output_tokens
from ai_assistant.llm.reply import LLMReply
from ai_assistant.llm.request import LLMRequest
from ai_assistant.llm.splitting import RequestSender, send_with_splitting
from ai_assistant.tasks.ingestion.forms.build import is_log_event
from ai_assistant.tasks.ingestion.forms.plan import UnitLibraryEntry
from ai_assistant.tasks.ingestion.forms.proposals import is_unlisted_form
from ai_assistant.tasks.ingestion.llm import risk_flags
from ai_assistant.tasks.ingestion.llm.contributions import ModelContribution
from ai_assistant.tasks.ingestion.llm.evidence import ProtocolEvidence
from ai_assistant.tasks.ingestion.llm.form_fields import add_proposed_fields
from ai_assistant.tasks.ingestion.llm.prompt_grid import PromptGrid
from ai_assistant.tasks.ingestion.llm.prose_schedule import ProseScheduleBuilder, mark_as_model_output
from ai_assistant.tasks.ingestion.llm.request_builder import IngestionRequestBuilder
from ai_assistant.tasks.ingestion.llm.schemas import (
    FormAnswers,
    ProseSchedule,
    ProtocolReviewOutput,
    ScheduleAnswers,
)
from ai_assistant.tasks.ingestion.llm.verification import ScheduleAnswerVerifier
from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.model import Reading
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.formatting import format_list
from metricis.design.proposals import Proposal, ProposalSet, RiskFlag

PURPOSES: dict[type, str] = {
    ScheduleAnswers: "timing and conditions",
    ProseSchedule: "some of the text on visits",
    FormAnswers: "form fields",
    ProtocolReviewOutput: "the summary and risks",
}


@dataclass
class IngestionResult:
    """`artifacts_by_reply[n]` holds the type and name of each artifact that `replies[n]` contributed to."""

    reading: Reading
    proposed: ProposalSet
    replies: list[LLMReply[Any]]
    artifacts_by_reply: dict[int, set[tuple[str, str]]]


def run_ingestion_pipeline(
    reading: Reading,
    ask: RequestSender | None,
    *,
    document_id: str | None = None,
    schedule_document_id: str | None = None,
    unit_library: Sequence[UnitLibraryEntry] = (),
) -> IngestionResult:
    """If `ask` is None, returns the parser's result alone. Does not mutate `reading`."""
    if ask is None:
        proposed = propose_design(
            reading,
            document_id=document_id,
            schedule_document_id=schedule_document_id,
            unit_library=unit_library,
        )
        return IngestionResult(reading, proposed, [], {})
    reading_copy = replace(reading, schedules=deepcopy(reading.schedules))
    return _IngestionPipeline(
        ProtocolEvidence(reading_copy, document_id, schedule_document_id), ask, unit_library
    ).build_result()


@dataclass
class _IngestionPipeline:
    evidence: ProtocolEvidence
    ask: RequestSender
    unit_library: Sequence[UnitLibraryEntry]
    requests: list[LLMRequest[Any]] = field(default_factory=list)
    replies: list[LLMReply[Any]] = field(default_factory=list)
    flags: list[RiskFlag] = field(default_factory=list)
    dropped: int = 0

    def build_result(self) -> IngestionResult:
        reading, request_builder = (
            self.evidence.reading,
            IngestionRequestBuilder(self.evidence, get_max_output_tokens()),
        )
        has_table = any(not schedule.is_from_prose for schedule in reading.schedules)
        is_prose = not has_table and self._extract_prose_schedule(request_builder)
        prose_parts = range(len(self.replies))
        grid, draft = PromptGrid(reading.schedules), self._build_proposals(is_prose)
        forms = [p.artifact for p in draft.proposals if isinstance(p.artifact, FormDef) and p.artifact.stub]
        stubs = {f"F{n}": form for n, form in enumerate(forms, 1)}
        if reading.schedules:
            about_grid = request_builder.build_grid_requests(grid) if has_table else []
            self._send_requests(
                [
                    *about_grid,
                    *request_builder.build_review_requests(draft.summary, grid),
                    *request_builder.build_form_requests(stubs),
                ]
            )

        verifier = ScheduleAnswerVerifier(grid, self.evidence)
        for request_index, answers in self._list_answers(ScheduleAnswers):
            verifier.apply_answers(request_index, answers)
        self.dropped += verifier.unmatched_count
        proposed = self._build_proposals(is_prose)
        contributions = self._add_fields(proposed.proposals, stubs)
        artifacts_by_reply: dict[int, set[tuple[str, str]]] = defaultdict(set)
        visit_names = grid.list_visits_in_proposal_order()
        for index, proposal in enumerate(proposed.proposals):
            if is_log_event(proposal):
                continue
            artifact, request_indexes = (
                proposal.artifact,
                set(prose_parts if proposal.origin == "model" else ()),
            )
            is_visit = isinstance(artifact, StudyEventDef)
            name = visit_names[artifact.order - 1] if isinstance(artifact, StudyEventDef) else artifact.oid
            if contribution := (verifier.contributions if is_visit else contributions).get(name):
                proposed.proposals[index], request_indexes = (
                    contribution.annotate_proposal(proposal),
                    request_indexes | contribution.parts,
                )
            for request_index in request_indexes:
                artifacts_by_reply[request_index].add((artifact.artifact_type, artifact.name))
        for name, contribution in verifier.contributions.items():
            visit = grid.visits[name]
            visit.explanation = " ".join([visit.explanation, *contribution.sentences]).strip()
        self._add_summary_and_flags(proposed)
        return IngestionResult(reading, proposed, self.replies, artifacts_by_reply)

    def _send_requests(self, requests: list[LLMRequest[Any]]) -> None:
        for request, reply in send_with_splitting(self.ask, requests):
            self.requests.append(request)
            self.replies.append(reply)

    def _list_answers(self, output: type) -> list[tuple[int, Any]]:
        return [(n, reply.answer) for n, reply in enumerate(self.replies) if isinstance(reply.answer, output)]

    def _build_proposals(self, is_prose: bool) -> ProposalSet:
        evidence = self.evidence
        proposed = propose_design(
            evidence.reading,
            document_id=evidence.document_id,
            schedule_document_id=evidence.document_id if is_prose else evidence.schedule_document_id,
            unit_library=self.unit_library,
        )
        if not is_prose:
            return proposed
        proposals = [
            p if is_log_event(p) or is_unlisted_form(p) else mark_as_model_output(p)
            for p in proposed.proposals
        ]
        return replace(proposed, proposals=proposals)

    def _extract_prose_schedule(self, request_builder: IngestionRequestBuilder) -> bool:
        """Returns whether Claude found visits, which then replace those that code read from the text."""
        requests, unsent = request_builder.build_prose_requests()
        self._send_requests(requests)
        reader = ProseScheduleBuilder(self.evidence)
        for _, answer in self._list_answers(ProseSchedule):
            reader.add_answer(answer)
        if reader.visits:
            self.evidence.reading.schedules = reader.build_schedules()
            message = (
                "Code found no schedule table, so Claude read the visits from the text. Are any missing?"
            )
            if sections := list(dict.fromkeys(passage.section or "the opening pages" for passage in unsent)):
                message += f" There was no room to send all of {format_list(sections)}."
            self.flags.append(RiskFlag(code="schedule_from_prose", message=message, severity="high"))
        return bool(reader.visits)

    def _add_fields(
        self, proposals: list[Proposal], stubs: dict[str, FormDef]
    ) -> dict[str, ModelContribution]:
        positions = {proposal.artifact.key: index for index, proposal in enumerate(proposals)}
        contributions: dict[str, ModelContribution] = {}
        for request_index, answers in self._list_answers(FormAnswers):
            for proposed_form in (form for form in answers.forms if form.fields):
                form = stubs.get(proposed_form.form)
                if form is None or form.oid in contributions:
                    self.dropped += 1
                    continue
                index, contribution = (
                    positions[form.key],
                    contributions.setdefault(form.oid, ModelContribution()),
                )
                proposals[index] = add_proposed_fields(
                    proposals[index], proposed_form.fields, self.evidence, contribution, request_index
                )
        return contributions

    def _add_summary_and_flags(self, proposed: ProposalSet) -> None:
        for request_index, review in self._list_answers(ProtocolReviewOutput):
            sent = "\n".join(self.requests[request_index].data.values())
            summary, risks, dropped = risk_flags.verify_review(review, self.evidence, sent)
            proposed.summary += f" Claude's summary: {summary}" if summary else ""
            self.flags += risks
            self.dropped += dropped
        failures = list(
            risk_flags.build_failure_flags(self.replies, [PURPOSES[r.output] for r in self.requests])
        )
        proposed.summary = " ".join([proposed.summary, *(failure.message for failure in failures)])
        proposed.risk_flags += [
            *failures,
            *self.flags,
            *risk_flags.build_identifier_flags(self.evidence, self.replies),
        ]
        if self.dropped:
            proposed.risk_flags.append(risk_flags.build_ungrounded_flag(self.dropped))
