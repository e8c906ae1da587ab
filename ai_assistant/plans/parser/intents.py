"""The intent registry. A handler receives the `PlanBuilder` and the named groups of its pattern."""

from ai_assistant.plans.parser.builder import PlanBuilder
from ai_assistant.plans.parser.errors import AmbiguousInputError
from metricis.text.rules import RuleSet

intents: RuleSet[None] = RuleSet()

MAKE = r"(?:build|create|make|define|set up|generate|assemble|put together|draft|design|configure|prepare)"
SHOW = r"(?:show|give|tell|get|display|list|fetch|(?:pull|bring|look) up)(?: me| us)?"
NAMED = r"(?:called|named|titled|(?:and )?(?:call|name) it|(?:and )?save it as)"


@intents.register(
    r"(?:accept|approve|apply|sign|publish|submit|activate|unblind)\b.*",
    r".*\b(?:sql|select \*|drop table).*",
)
def reject_forbidden_action(draft: PlanBuilder) -> None:
    raise AmbiguousInputError(
        "A plan can draft a ChangeSet, but only people accept, apply, sign, publish or unblind, each on its "
        "own page. It cannot run SQL either. Please ask again without that part."
    )


@intents.register(r"(?:undo|roll ?back|revert|cancel|stop)(?: (?:it|that|this|the (?:last )?plan))?")
def reject_undo_request(draft: PlanBuilder) -> None:
    raise AmbiguousInputError("To stop or undo a plan, use Cancel or Roll back on its card.")
