"""Imports a design that another system exported. No model is involved."""

from dataclasses import asdict
from typing import Annotated
from uuid import UUID

from pydantic import Field

from ai_assistant.task import DocumentInput, RunContext, TaskDefinition, TaskInputs, TaskResult
from metricis.core.errors import InvalidInputError
from metricis.exchange import formats
from metricis.exchange.importing import propose_import
from metricis.exchange.types import ExchangeError

CompanionDocumentId = Annotated[UUID | None, DocumentInput("crf_spec")]


class DesignImportInputs(TaskInputs):
    document_id: Annotated[UUID, DocumentInput("crf_spec")] = Field(
        title="Design file",
        description="ODM 1.3 or 2.0, USDM 4, a REDCap project's XML, or a REDCap data dictionary.",
    )
    events_document_id: CompanionDocumentId = Field(
        default=None,
        title="REDCap events",
        description="This and the next two go only with a data dictionary.",
    )
    mapping_document_id: CompanionDocumentId = Field(default=None, title="REDCap instrument-event mapping")
    arms_document_id: CompanionDocumentId = Field(default=None, title="REDCap arms")


def import_design(context: RunContext, inputs: DesignImportInputs) -> TaskResult:
    # A ready document has already been parsed once, in a process with limits.
    documents = [context.load_document(document_id)[0] for document_id in inputs.iter_document_ids()]
    context.report_progress("Reading the design")
    try:
        reading = formats.read_design(*(document.path.read_bytes() for document in documents))
    except ExchangeError as error:
        raise InvalidInputError(f"{', '.join(map(str, documents))} cannot be imported. {error}") from error
    proposed = propose_import(reading, context.design, str(inputs.document_id))
    # A CSV file is identified by its header, regardless of which input supplied it.
    documents_by_table = dict(zip(reading.tables, documents, strict=False))
    for source in (source for proposal in proposed.proposals for source in proposal.sources):
        if table_document := documents_by_table.get(source.locator.partition(" ")[0]):
            source.document_id = str(table_document.pk)
    result = {
        "format": reading.format_name,
        "losses": [asdict(loss) for loss in reading.losses.list_entries()],
        "repairs": [asdict(repair) for repair in reading.repairs.list_entries()],
    }
    return TaskResult(proposed, result)


DESIGN_IMPORT_TASK = TaskDefinition(
    task_type="design_import",
    name="Import a design",
    description="Proposes the visits, forms, arms and criteria in a file from another system.",
    permission="manage_study_design",
    inputs=DesignImportInputs,
    perform=import_design,
    uses_model=False,
    start_template="exchange/_upload.html",
    result_template="exchange/_import_result.html",
)
