"""Task definitions for the five oversight agents."""

from ai_assistant.oversight import registry
from ai_assistant.oversight.agents import advice, dsmb, eligibility, supervision, susar
from ai_assistant.oversight.runner import AgentRunner
from ai_assistant.task import TaskDefinition, TaskInputs
from metricis.jobs.queue import SAFETY_QUEUE, URGENT_QUEUE

QUEUES = {registry.SUSAR: URGENT_QUEUE, registry.DSMB: SAFETY_QUEUE}


def _build_task(runner: AgentRunner, inputs: type[TaskInputs] = TaskInputs) -> TaskDefinition:
    agent = runner.agent_definition
    return TaskDefinition(
        task_type=agent.task_type,
        name=agent.name,
        description=agent.description,
        permission=agent.permission,
        inputs=inputs,
        perform=runner,
        proposes=False,
        always_on=agent is registry.SUSAR,
        queue=QUEUES.get(agent, ""),
        result_template="oversight/_run_result.html",
    )


ELIGIBILITY_TASK = _build_task(
    AgentRunner(registry.ELIGIBILITY, eligibility.assess_eligibility, sends_participant_data=True),
    eligibility.ScreeningInputs,
)
SUSAR_TASK = _build_task(
    AgentRunner(registry.SUSAR, susar.assess_adverse_events, sends_participant_data=True)
)
DSMB_TASK = _build_task(AgentRunner(registry.DSMB, dsmb.assess_safety_signals))
SUPERVISION_TASK = _build_task(AgentRunner(registry.SUPERVISION, supervision.assess_trial_conduct))
ADVICE_TASK = _build_task(AgentRunner(registry.ADVICE, advice.assess_amendment), advice.AdviceInputs)
