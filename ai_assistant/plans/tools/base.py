"""The types that define a plan tool, its planning scope and its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from ai_assistant.models import AgentRun
from ai_assistant.plans.models import ToolRisk
from metricis.studies.access import StudyAccess


@dataclass
class PlanningScope:
    """What a step can refer to when it is planned: the study's records, and what earlier steps will make."""

    access: StudyAccess
    names: dict[UUID, str] = field(default_factory=dict)
    domains: dict[UUID, str] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    """Parameters that `explain` settled for the step in hand, such as which protocol is the newest."""


@dataclass
class ToolResult:
    """`facts` holds the id named by the tool's `gives`.

    With a `run`, the step stays running until that run ends.
    """

    summary: str
    links: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    checkpoint: dict[str, Any] | None = None
    run: AgentRun | None = None

    @property
    def result(self) -> dict[str, Any]:
        links = [{"label": label, "url": url} for label, url in self.links.items()]
        return {"summary": self.summary, "links": links, "cautions": self.cautions, **self.facts}


@dataclass(frozen=True)
class PlanTool:
    """One operation that a plan step can call.

    `explain(scope, parameters)` validates the parameters, and returns the step's title followed by its
    details. `perform(access, parameters)` calls a service. Unless the tool is read-only, it runs under the
    study's lock, in the transaction that completes the step. `prepare` does slow reads before that, and its
    return value is the third argument of `perform`. `rollback(access, checkpoint)` undoes the step, or raises
    an error with the reason.
    """

    name: str
    description: str
    parameters: type[BaseModel]
    permission: str
    risk: ToolRisk
    explain: Callable[[PlanningScope, Any], list[str]]
    perform: Callable[..., ToolResult]
    prepare: Callable[[StudyAccess, Any], Any] | None = None
    rollback: Callable[[StudyAccess, dict[str, Any]], None] | None = None
    rollback_description: str = ""
    makes: str = ""
    """The id of what it creates, such as "cohort_id"."""
    changes: str = ""
    """The parameter that names what it writes to."""
    reads_participants: bool = False

    def __post_init__(self) -> None:
        assert (self.risk == ToolRisk.READ_ONLY) != bool(self.rollback and self.rollback_description), (
            self.name
        )

    def run_now(self, access: StudyAccess, parameters: BaseModel) -> ToolResult:
        return self.perform(access, parameters, *([self.prepare(access, parameters)] if self.prepare else []))

    @property
    def gives(self) -> str:
        """Which id a later step gets by referring to this one."""
        return self.makes or self.changes
