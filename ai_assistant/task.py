"""The task interface: definition, input schema, run context and result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict

from ai_assistant.models import AgentRun, RunStatus
from documents.models import AgentDocument
from documents.processing import wait_for_reading
from documents.reading.model import Reading
from metricis.design.design import Design
from metricis.design.models import get_working_design
from metricis.design.proposals import ProposalSet
from metricis.studies.models import Study


@dataclass(frozen=True)
class DocumentInput:
    """Marks an input that holds a document's id. The start form preselects the newest of this type."""

    document_type: str


class TaskInputs(BaseModel):
    """A task's `input_artifacts`. Field titles and descriptions make its start form."""

    model_config = ConfigDict(extra="forbid")

    def validate_for_study(self, study: Study) -> None:
        """Raises a service error if the task cannot start. Document inputs have already been validated."""

    @classmethod
    def get_document_fields(cls) -> dict[str, DocumentInput]:
        marks = ((name, mark) for name, info in cls.model_fields.items() for mark in info.metadata)
        return {name: mark for name, mark in marks if isinstance(mark, DocumentInput)}

    def iter_document_ids(self) -> Iterator[UUID]:
        return (value for name in self.get_document_fields() if (value := getattr(self, name)))


class RunCancelledError(Exception):
    """The run was cancelled while its task was executing."""


@dataclass
class RunContext:
    """Passed to a task, which runs outside any transaction.

    The model usage fields of `run` are saved at the end.
    """

    run: AgentRun

    @property
    def study(self) -> Study:
        return self.run.study

    @cached_property
    def design(self) -> Design:
        """The working design at first access. The ChangeSet's items are relative to it."""
        return get_working_design(self.study)

    def report_progress(self, text: str) -> None:
        """Stores `text` as the run's progress. Raises `RunCancelledError` if the run has been cancelled."""
        if not AgentRun.objects.filter(pk=self.run.pk, status=RunStatus.RUNNING).update(progress=text[:300]):
            raise RunCancelledError

    def load_document(self, document_id: UUID) -> tuple[AgentDocument, Reading]:
        """Call this before expensive work: the task may be restarted while the document is still being
        processed.
        """
        document = self.study.documents.get(pk=document_id)
        return document, wait_for_reading(document, self.report_progress)


@dataclass
class TaskResult:
    """`proposed` becomes the ChangeSet. `write` runs in the transaction that completes the run."""

    proposed: ProposalSet | None = None
    result: dict[str, Any] = field(default_factory=dict)
    write: Callable[[AgentRun], None] | None = None


@dataclass(frozen=True)
class TaskDefinition:
    """`perform` takes a `RunContext` and an `inputs` instance, and fails by raising a service error."""

    task_type: str
    name: str
    description: str
    permission: str
    inputs: type[TaskInputs]
    perform: Callable[[RunContext, Any], TaskResult]
    proposes: bool = True
    always_on: bool = False
    queue: str = ""
    uses_model: bool = True
    start_template: str = ""
    result_template: str = ""
