"""Converts planned forms into proposals for the forms and their edit checks."""

from collections.abc import Iterator

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from documents.reading.facts.passages import ProtocolText
from documents.reading.model import ScheduleActivity
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.checks.sources import SCHEDULE_ROW_LOCATOR
from metricis.design.library.field_notation import EditCheck
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, SourceCitation

LIBRARY_LOCATOR = "Library"
"""How the `locator` of a citation of a library entry starts."""
UNLISTED_RATIONALE = "The schedule has no row for this form"
NAME_LENGTH = 300
MAX_CITED_SECTIONS = 3


def cite_library(form: PlannedForm) -> list[SourceCitation]:
    if form.unit_entry:
        return [
            SourceCitation(locator=f"{LIBRARY_LOCATOR} of this installation: {form.unit_entry.form.name}")
        ]
    titles = ", ".join(entry.title for entry in form.draft.entries[:5])
    return [SourceCitation(locator=f"{LIBRARY_LOCATOR}: {titles}")] if titles else []


def cite_row(row: ScheduleActivity, document_id: str | None) -> list[SourceCitation]:
    sources = [
        citations.build_source(location, document_id, row.name) for location in (row.place, *row.repeats)
    ]
    return [
        source.model_copy(update={"locator": source.locator or SCHEDULE_ROW_LOCATOR}) for source in sources
    ]


def propose_form(
    form: PlannedForm, protocol: ProtocolText, document_id: str | None, schedule_document_id: str | None
) -> Proposal:
    notes = [note for row in form.rows for note in row.notes]
    artifact = (
        form.unit_entry.form.model_copy(update={"form_oid": form.oid, "name": form.draft.name})
        if form.unit_entry
        else form.draft.build_form(form.oid)
    )
    changes = {
        "category": next((row.group[:NAME_LENGTH] for row in form.rows[:1]), "") or artifact.category,
        "notes": list(dict.fromkeys([*citations.list_note_texts(notes), *artifact.notes])),
    }
    sources = [source for row in form.rows for source in cite_row(row, schedule_document_id)]
    for subject, excerpt in form.evidence:
        cited_id = schedule_document_id if excerpt.passage.location else document_id
        source = citations.build_source(protocol.locate_excerpt(excerpt), cited_id, excerpt.text)
        sources.append(source.model_copy(update={"locator": source.locator or subject}))
    sources += citations.build_note_sources(notes, schedule_document_id)
    cited = {excerpt.passage for _, excerpt in form.evidence}
    sections = [p for p in form.passages if not p.location and p.text.strip() and p not in cited]
    sources += [
        citations.build_source(protocol.locate_excerpt(section.find_sentence(0)), document_id)
        for section in sections[:MAX_CITED_SECTIONS]
    ]
    questions = citations.build_questions(ambiguity for row in form.rows for ambiguity in row.doubts)
    return Proposal(
        artifact.model_copy(update=changes),
        f"{_describe_origin(form)} {_describe_fields(form, artifact)}",
        citations.AMBIGUOUS_CONFIDENCE if questions else citations.HIGH_CONFIDENCE,
        [*sources, *cite_library(form)],
        questions,
    )


def is_unlisted_form(proposal: Proposal) -> bool:
    return isinstance(proposal.artifact, FormDef) and proposal.rationale.startswith(UNLISTED_RATIONALE)


def _describe_origin(form: PlannedForm) -> str:
    if not form.rows:
        reason = "the protocol's text calls for it" if form.companion_rows else "every study needs it"
        return f"{UNLISTED_RATIONALE}, but {reason}."
    count, row_count = sum(len(row.marks) for row in form.rows), len({row.name for row in form.rows})
    rows = "A row" if row_count == 1 else f"{row_count} rows"
    is_log = any(entry.log for entry in form.draft.entries)
    return (
        f"{rows} of the schedule, marked in {count} column{'s' * (count != 1)}{', kept as one log' * is_log}."
    )


def _describe_fields(form: PlannedForm, artifact: FormDef) -> str:
    if form.unit_entry:
        return "Its fields are those of this installation's own library."
    if artifact.stub:
        return "No library entry covers it, so it is a stub whose fields are still to be designed."
    count = sum(field.source.startswith("Protocol") for field in artifact.fields)
    if not count:
        return "Its fields are the library's, not the protocol's."
    return f"Of its {len(artifact.fields)} fields, {count} cite the protocol and the rest the library."


def propose_rules(form: PlannedForm, oids: OidGenerator) -> Iterator[Proposal]:
    def build_rule(check: EditCheck) -> Rule:
        stem = f"{form.oid.partition('.')[2][:18]} {check.key.replace('ORRES', '')}"
        return Rule(
            rule_oid=oids.generate(Rule, stem),
            name=check.name[:NAME_LENGTH],
            form_oid=form.oid,
            expression=check.expression,
            message=check.message,
            severity=check.severity,
        )

    checks = form.draft.list_checks()
    if form.unit_entry:
        checks = [
            EditCheck(r.name, r.name, r.expression, r.message, r.severity) for r in form.unit_entry.rules
        ]
    for check in checks:
        rationale = f"The library's check for the fields of {form.draft.name}."
        yield Proposal(build_rule(check), rationale, citations.HIGH_CONFIDENCE, cite_library(form))
    for check, sources in form.cited_checks:
        rationale = "The criterion sets a limit for this value at screening."
        yield Proposal(build_rule(check), rationale, citations.HIGH_CONFIDENCE, sources)
