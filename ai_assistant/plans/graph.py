"""Validates a planner's steps against the tool registry and the study, and computes their dependencies."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

from pydantic import BaseModel

from ai_assistant.models import AgentRun
from ai_assistant.plans.models import Step
from ai_assistant.plans.tools import get_tool_registry
from ai_assistant.plans.tools.base import PlanningScope, PlanTool
from metricis.cohorts.models import Cohort, ConceptSet, hash_json, list_cohorts, list_concept_sets
from metricis.cohorts.services import get_concept_set_domains, parse_spec
from metricis.core.errors import InvalidInputError
from metricis.studies.access import StudyAccess

MAX_STEPS = 30
MAX_DEPTH = 12
REFERENCE_PARAMETERS = {
    "concept_set_id": "concept_set_id",
    "cohort_id": "cohort_id",
    "other_cohort_id": "cohort_id",
    "run_id": "run_id",
}
"""The parameters that name a record or refer to an earlier step, and the kind of id that each takes."""


@dataclass
class ToolCall:
    """A step as a planner proposes it."""

    key: str
    tool: str
    parameters: dict[str, Any]
    depends_on: list[str] = field(default_factory=list)


def substitute_ids(value: Any, resolve_id: Callable[[str, str], Any], depth: int = 0) -> Any:
    """Return a copy of `value` with each id replaced by `resolve_id(name, id)`."""
    if depth > MAX_DEPTH:
        raise InvalidInputError("The parameters are nested too deeply.")
    if isinstance(value, list):
        return [substitute_ids(inner, resolve_id, depth + 1) for inner in value]
    if isinstance(value, dict):
        return {
            name: resolve_id(name, str(inner))
            if name in REFERENCE_PARAMETERS and inner
            else substitute_ids(inner, resolve_id, depth + 1)
            for name, inner in value.items()
        }
    return value


def resolve_step_parameters(step: Step, results: Mapping[str, Any]) -> BaseModel:
    """The step's parameters, given the results of earlier steps by their keys."""
    filled = substitute_ids(
        step.parameters, lambda name, v: results[v[1:]][REFERENCE_PARAMETERS[name]] if v[0] == "$" else v
    )
    return parse_spec(get_tool_registry()[step.tool].parameters, filled)


def hash_steps(steps: Sequence[Step]) -> str:
    return hash_json([[s.key, s.tool, s.risk, s.parameters, s.depends_on, s.basis] for s in steps])


def find_changed_record(basis: Mapping[str, str]) -> str:
    """Return the name of a record whose fingerprint differs from the one in `basis`, or ""."""
    rows = [*Cohort.objects.filter(pk__in=basis), *ConceptSet.objects.filter(pk__in=basis)]
    return next((row.name for row in rows if row.fingerprint != basis[str(row.pk)]), "")


class StepGraph:
    """Builds the steps. A record that an earlier step will create gets a placeholder id, and is validated
    like any other.
    """

    def __init__(self, access: StudyAccess) -> None:
        self.scope = PlanningScope(access, domains=get_concept_set_domains(access.study))
        self.steps: dict[str, Step] = {}
        self.outputs: dict[str, tuple[str, UUID]] = {}
        self.reads: dict[str, set[UUID]] = {}
        self.writes: dict[str, set[UUID]] = {}
        self.concept_set_dependencies: dict[UUID, set[UUID]] = {}
        self.fingerprints: dict[UUID, str] = {}
        self.deleted: set[UUID] = set()

    def _resolve_existing_record(self, kind: str, value: str) -> UUID:
        access = self.scope.access
        rows: Any = {
            "concept_set_id": list_concept_sets(access.study),
            "cohort_id": list_cohorts(access.study),
            "run_id": AgentRun.objects.visible_to(access),
        }[kind]
        try:
            row = rows.get(pk=UUID(value))
        except (ValueError, rows.model.DoesNotExist) as error:
            raise InvalidInputError(
                f"This study has no {rows.model._meta.verbose_name} {value[:40]}."
            ) from error
        self.scope.names.setdefault(row.pk, str(row))
        if kind != "run_id":
            self.fingerprints[row.pk] = row.fingerprint
        if kind == "cohort_id" and row.pk not in self.concept_set_dependencies:
            sets = row.definition.concept_set_ids
            self.concept_set_dependencies[row.pk] = {
                self._resolve_existing_record("concept_set_id", str(pk)) for pk in sets
            }
        return row.pk

    def add(self, call: ToolCall) -> None:
        if (tool := get_tool_registry().get(call.tool)) is None:
            raise InvalidInputError(f"There is no tool “{call.tool[:60]}”.")
        self.scope.access.require(tool.permission)
        if call.key in self.steps or not re.fullmatch(r"[A-Za-z0-9_]{1,20}", call.key):
            raise InvalidInputError("Each step needs a short key of its own, such as s1.")
        if unknown := set(call.depends_on) - set(self.steps):
            raise InvalidInputError(f"No earlier step has the key “{min(unknown)[:20]}”.")
        dependencies, reads = set(call.depends_on), set()

        def resolve_reference(name: str, value: str) -> UUID:
            if value.startswith("$"):
                kind, pk = self.outputs.get(value[1:], ("", UUID(int=0)))
                if kind != REFERENCE_PARAMETERS[name]:
                    raise InvalidInputError(
                        f"{value[:21]} is not an earlier step that gives a {REFERENCE_PARAMETERS[name]}."
                    )
                dependencies.add(value[1:])
            else:
                pk = self._resolve_existing_record(REFERENCE_PARAMETERS[name], value)
            if pk in self.deleted:
                raise InvalidInputError(f"“{self.scope.names[pk]}” is deleted by an earlier step.")
            reads.update({pk, *self.concept_set_dependencies.get(pk, ())})
            return pk

        parameters = parse_spec(tool.parameters, substitute_ids(call.parameters, resolve_reference))
        self.scope.defaults = {}
        title, *details = tool.explain(self.scope, parameters)
        writes = self._record_effects(call.key, tool, parameters, reads)
        touched = reads | writes
        dependencies |= {key for key in self.steps if self.writes[key] & touched or self.reads[key] & writes}
        written_before = set().union(*self.writes.values())
        self.reads[call.key], self.writes[call.key] = reads, writes
        existing = sorted(touched & set(self.fingerprints))
        self.steps[call.key] = Step(
            position=len(self.steps) + 1,
            key=call.key,
            tool=tool.name,
            risk=tool.risk,
            title=title,
            details=details,
            parameters=call.parameters | self.scope.defaults,
            depends_on=[key for key in self.steps if key in dependencies],
            basis={str(pk): self.fingerprints[pk] for pk in existing if pk not in written_before},
            locks=[str(pk) for pk in existing if pk not in self.scope.domains or pk in writes],
        )

    def _record_effects(self, key: str, tool: PlanTool, parameters: Any, reads: set[UUID]) -> set[UUID]:
        """Record the step's effects in the scope, and return the ids that it writes."""
        if not tool.gives:
            return set()
        names = self.scope.names
        pk = uuid5(NAMESPACE_OID, key) if tool.makes else getattr(parameters, tool.changes)
        self.outputs[key] = (tool.gives, pk)
        copied = f"{names[parameters.cohort_id]} copy" if tool.name == "clone_cohort" else ""
        names[pk] = getattr(parameters, "name", None) or names.get(pk, copied)
        if tool.makes == "concept_set_id":
            self.scope.domains[pk] = parameters.domain
        if tool.gives == "cohort_id":
            self.concept_set_dependencies[pk] = self.concept_set_dependencies.get(pk, set()) | (
                reads & set(self.scope.domains)
            )
        if tool.name == "delete_cohort_definition":
            self.deleted.add(pk)
        return {pk}


def build_validated_steps(access: StudyAccess, calls: Sequence[ToolCall]) -> list[Step]:
    """Return unsaved steps. A step can depend only on earlier ones, so the graph is acyclic."""
    if not 0 < len(calls) <= MAX_STEPS:
        raise InvalidInputError(f"A plan has from 1 to {MAX_STEPS} steps. Ask for less at a time.")
    graph = StepGraph(access)
    for call in calls:
        graph.add(call)
    return list(graph.steps.values())
