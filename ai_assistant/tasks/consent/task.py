"""The `consent_config` task: its inputs, entry point and risk flags."""

import re
from collections.abc import Iterator
from typing import Annotated
from uuid import UUID

from pydantic import Field

from ai_assistant.llm.service import link_reply, query_model
from ai_assistant.task import DocumentInput, RunContext, TaskDefinition, TaskInputs, TaskResult
from ai_assistant.tasks.common.ages import ParsedAgeRange, find_study_ages
from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.common.inputs import (
    NEWEST_DOCUMENT_HELP,
    build_document_flags,
    build_model_flags,
    find_newest_document_id,
    load_document_text,
)
from ai_assistant.tasks.common.versions import get_published_design
from ai_assistant.tasks.consent import llm
from ai_assistant.tasks.consent.choices import find_choices
from ai_assistant.tasks.consent.mentions import MentionFinder
from ai_assistant.tasks.consent.minors import FOR_A_CHILD, MinorConsentRules, find_minors
from ai_assistant.tasks.consent.optional_parts import OptionalStudyPart, find_optional_parts
from ai_assistant.tasks.consent.propose import ConsentProposer
from ai_assistant.tasks.ingestion.llm.evidence import format_citation
from documents.models import list_usable_documents
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.consent import ConsentTrigger, ConsentVersion
from metricis.design.artifacts.forms import FormDef
from metricis.design.catalogue.models import load_catalogue
from metricis.design.checks.consent import list_procedure_forms
from metricis.design.design import Design
from metricis.design.formatting import format_count, format_list
from metricis.design.proposals import ProposalQuestion, ProposalSet, QuestionOption, RiskFlag, SourceCitation
from metricis.studies.models import Study

REPRESENTATIVE = re.compile(r"(?i)\blegal(?:ly)?(?: \w+)? representative")
NO_CONSENT_DOCUMENT = "There is no consent document, so this is drafted from the protocol alone."


class ConsentInputs(TaskInputs):
    protocol_document_id: Annotated[UUID | None, DocumentInput("protocol")] = Field(
        default=None, title="Protocol", description=NEWEST_DOCUMENT_HELP
    )
    consent_document_id: Annotated[UUID | None, DocumentInput("consent")] = Field(
        default=None, title="Consent document", description=NEWEST_DOCUMENT_HELP
    )

    def validate_for_study(self, study: Study) -> None:
        self.protocol_document_id = self.protocol_document_id or find_newest_document_id(study, "protocol")
        self.consent_document_id = self.consent_document_id or find_newest_document_id(study, "consent")
        if not (self.protocol_document_id or self.consent_document_id):
            raise InvalidInputError("Upload the protocol or a consent document first.")
        if self.protocol_document_id == self.consent_document_id:
            raise InvalidInputError(
                "The protocol cannot be its own consent document. Choose another, or none."
            )


def draft_consents(context: RunContext, inputs: ConsentInputs) -> TaskResult:
    protocol, consent = (
        load_document_text(context, inputs.protocol_document_id),
        load_document_text(context, inputs.consent_document_id),
    )
    context.report_progress("Drafting consents")
    design, has_document = context.design, bool(consent.document_id)
    scheduled, mentions = list_procedure_forms(design), MentionFinder(consent, load_catalogue())
    # Mentions that a reviewer confirmed for this same document are kept.
    document = _format_document_identity(context, inputs)
    same = (
        old
        for old in design.all(ConsentVersion)
        if document and (old.kind, old.document) == ("main", document)
    )
    covered: dict[str, list[SourceCitation]] = {oid: [] for old in same for oid in old.covers}
    covered |= {form.oid: sources for form in scheduled if (sources := mentions.find_mentions(form))}
    missing = [form for form in scheduled if has_document and form.oid not in covered]
    parts = find_optional_parts(design, protocol, consent)
    ages = find_study_ages(design, protocol)
    minors = find_minors(ages, protocol, consent)

    query = llm.ConsentQuery(protocol, consent, scheduled, missing, parts)
    reply = query_model(context, llm.PROMPT, query.build_prompt_data(), llm.ConsentOutput)
    found = query.verify_answer(reply.answer) if reply.answer else llm.GroundedConsentAnswer()
    parts += found.parts

    published = get_published_design(context.study)
    proposer = ConsentProposer(protocol, consent, document, design, published)
    questions = list(_build_mention_questions(design, covered, found.mentions))
    proposer.propose_main_consent(minors, [part for part in parts if not part.separate], covered, questions)
    for part in (part for part in parts if part.separate):
        proposer.propose_optional_consent(part)
    proposals = proposer.proposals
    if questions:
        proposals[0].origin = "both"
        proposals[0].sources += found.mentions.values()
    link_reply(reply, oids=[proposal.artifact.oid for proposal in proposals if proposal.origin != "code"])

    flags = [
        *build_document_flags(consent),
        *_flag_unmentioned_procedures(missing, found.mentions, protocol),
        *_flag_missing_choices(parts, has_document),
        *_flag_unparsed_choices(consent),
        *_flag_signatory_issues(ages, minors, protocol, consent),
        *_flag_scope_limits(context, inputs, proposer),
        *build_model_flags(reply, found.dropped),
    ]
    return TaskResult(ProposalSet(proposals, _build_summary(proposer, scheduled, missing), flags))


def _format_document_identity(context: RunContext, inputs: ConsentInputs) -> str:
    """Any change to the file, even one of wording alone, makes a new version of the consent."""
    if inputs.consent_document_id is None:
        return ""
    document = context.study.documents.get(pk=inputs.consent_document_id)
    return f"{document.filename} (SHA-256 {document.sha256[:12]})"


def _build_mention_questions(
    design: Design, covered: dict[str, list[SourceCitation]], mentions: dict[str, SourceCitation]
) -> Iterator[ProposalQuestion]:
    if mentions:
        passages = "; ".join(
            f"{design.get_name(('form_def', oid))} in {format_citation(s)}" for oid, s in mentions.items()
        )
        yield ProposalQuestion(
            key="mentions",
            text=f"Claude found procedures in other words: {passages}. Do these passages describe them?"[
                :20_000
            ],
            options=[
                QuestionOption(label="No: keep the warnings"),
                QuestionOption(
                    label="Yes: count them as mentioned", changes={"covers": [*covered, *mentions]}
                ),
            ],
        )


def _flag_unmentioned_procedures(
    missing: list[FormDef], mentions: dict[str, SourceCitation], protocol: DocumentText
) -> Iterator[RiskFlag]:
    for form in missing:
        hint = f" Claude suggests {format_citation(mentions[form.oid])}." if form.oid in mentions else ""
        yield RiskFlag(
            code="procedure_not_in_consent",
            message=f"{form.name} is scheduled, but no mention of it was found in the consent.{hint}",
            source=next(iter(protocol.locate_schedule_row(form.name)), None),
        )


def _flag_missing_choices(parts: list[OptionalStudyPart], has_document: bool) -> Iterator[RiskFlag]:
    for part in parts:
        if has_document and not part.in_consent:
            requirement = "needs a separate consent" if part.separate else "is optional"
            message = (
                f"By the protocol, {part.name} {requirement}, but the consent document offers no such choice."
            )
            yield RiskFlag(code="choice_not_in_consent", message=message, source=part.sources[0])


def _flag_unparsed_choices(consent: DocumentText) -> Iterator[RiskFlag]:
    for source in find_choices(consent.sentences).unparsed:
        message = (
            f"{format_citation(source)} looks like a choice, but was not read as one. "
            "If participants may decline it, add it to the consent's optional parts."
        )
        yield RiskFlag(code="choice_not_read", message=message, severity="high", source=source)


def _flag_signatory_issues(
    ages: ParsedAgeRange, minors: MinorConsentRules | None, protocol: DocumentText, consent: DocumentText
) -> Iterator[RiskFlag]:
    if not minors and ages.youngest is None:
        message = (
            "No youngest age was found in the inclusion criteria. If minors take part, add assent and a "
            "guardian's permission."
        )
        yield RiskFlag(code="ages_unknown", message=message)
    elif not minors and (addressed := consent.find_sentences(FOR_A_CHILD)):
        message = f"The consent speaks to a parent, but the criteria admit nobody under {ages.youngest}."
        yield RiskFlag(code="ages_disagree", message=message, source=addressed[0])
    if not minors and (
        representative_sources := [
            *consent.find_sentences(REPRESENTATIVE),
            *protocol.find_sentences(REPRESENTATIVE),
        ]
    ):
        message = (
            "A legal representative may sign for an adult. Record that as the participant's main consent."
        )
        yield RiskFlag(
            code="legal_representative", message=message, severity="info", source=representative_sources[0]
        )


def _flag_scope_limits(
    context: RunContext, inputs: ConsentInputs, proposer: ConsentProposer
) -> Iterator[RiskFlag]:
    consents = list_usable_documents(context.study).filter(document_type="consent")
    if not inputs.consent_document_id:
        message = f"{NO_CONSENT_DOCUMENT} No procedure was checked against what participants are told."
        yield RiskFlag(code="no_consent_document", message=message)
    elif others := [document.filename for document in consents.exclude(pk=inputs.consent_document_id)]:
        message = f"Only {proposer.consent.name} was read, not {format_list(others)}."
        yield RiskFlag(code="consents_not_read", message=message, severity="info")
    if not context.design.visits:
        message = (
            "The design has no visits yet, so no procedure was checked. Apply the schedule and run this "
            "again."
        )
        yield RiskFlag(code="no_schedule", message=message)
    new = [
        p.artifact.name
        for p in proposer.proposals
        if isinstance(p.artifact, ConsentVersion)
        and p.artifact.kind != "optional"
        and p.artifact.key not in proposer.published.by_key
    ]
    if new and len(proposer.published):
        message = (
            f"The published design lacks {format_list(new)}, so those already enrolled will be asked to sign."
        )
        yield RiskFlag(code="reconsent_follows", message=message)


def _build_summary(proposer: ConsentProposer, scheduled: list[FormDef], missing: list[FormDef]) -> str:
    changed = [
        p.artifact for p in proposer.proposals if proposer.working.by_key.get(p.artifact.key) != p.artifact
    ]
    triggers = sum(isinstance(artifact, ConsentTrigger) for artifact in changed)
    drafted = (
        f"Drafted {format_count(len(changed) - triggers, 'consent')} and {format_count(triggers, 'trigger')}."
    )
    drafted = drafted if changed else "The design's consents and triggers need no change."
    if not proposer.consent.document_id:
        return f"{drafted} {NO_CONSENT_DOCUMENT}"
    if missing:
        return f"{drafted} The consent does not mention {format_list([form.name for form in missing])}."
    return f"{drafted} The consent mentions every scheduled procedure." if scheduled else drafted


CONSENT_TASK = TaskDefinition(
    task_type="consent_config",
    name="Draft consents",
    description=("Proposes consents and when each is due, and flags procedures that the consent leaves out."),
    permission="manage_consent",
    inputs=ConsentInputs,
    perform=draft_consents,
)
