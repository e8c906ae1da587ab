"""Claude as the planner, through the real SDK and a scripted server. This shows nothing of its accuracy."""

import json

from ai_assistant.plans.tools import get_tool_registry
from tests.ai_assistant.plans.helpers import REQUEST, execute_plan, send_request

SET = {"name": "High blood pressure", "domain": "condition", "concepts": [{"term": "HYPERTENSION"}]}
COHORT = {"name": "Hypertensives", "inclusion": [{"kind": "condition", "concept_set_id": "$s1"}]}


def make_llm_plan(*steps, question="", notes=()):
    planned = [
        {
            "key": f"s{n}",
            "tool": tool,
            "parameters": parameters if isinstance(parameters, str) else json.dumps(parameters),
        }
        for n, (tool, parameters) in enumerate(steps, 1)
    ]
    return {"steps": planned, "notes": list(notes), "question": question}


def test_claude_plans_from_the_schemas_and_sees_no_participant(cohort_study, claude):
    steps = [
        ("create_concept_set", SET),
        ("create_cohort_definition", COHORT),
        ("generate_cohort", {"cohort_id": "$s2"}),
    ]
    claude.queue_response(make_llm_plan(*steps, notes=["Raised pressure is hypertension."]))
    plan = execute_plan(cohort_study, "Round up the folks whose pressure is raised")
    assert (plan.status, plan.steps.last().result["count"]) == ("completed", 3)
    assert "was used" in plan.model_note and plan.notes == ["Claude: Raised pressure is hypertension."]
    sent = claude.requests[0]
    tools = {tool["name"]: tool["parameters"] for tool in json.loads(sent.get_data_block("tools"))}
    assert (
        tools["create_concept_set"]
        == get_tool_registry()["create_concept_set"].parameters.model_json_schema()
    )
    assert "HYPERTENSION" in sent.get_data_block("terms") and "101" in sent.get_data_block("study")
    assert not [secret for secret in ("P1", "Zeta", "Placebo", "TYLENOL") if secret in sent.text]


def test_a_plan_that_does_not_check_out_is_refused(cohort_study, claude):
    for reason, steps in {
        "no tool": [("run_sql", {"query": "delete"})],
        "not a JSON object": [("create_concept_set", "{")],
        "Extra inputs": [("create_concept_set", SET | {"all": True})],
        "no coded term": [("create_concept_set", SET | {"concepts": [{"term": "GOUT"}]})],
        "not an earlier step": [("generate_cohort", {"cohort_id": "$s1"})],
        "gives a cohort_id": [("create_concept_set", SET), ("generate_cohort", {"cohort_id": "$s1"})],
        "has no cohort": [("delete_cohort_definition", {"cohort_id": str(cohort_study.study.pk)})],
        "blinded": [
            ("create_cohort_definition", {"name": "A", "entry": {"kind": "arm", "values": ["Placebo"]}})
        ],
        "from 1 to 30 steps": [],
    }.items():
        claude.queue_response(make_llm_plan(*steps))
        message = send_request(cohort_study, "Do something clever")
        assert message.plan is None and reason in message.reply, message.reply


def test_claude_may_ask_and_the_built_in_planner_stands_in_when_it_fails(cohort_study, claude):
    claude.queue_response(make_llm_plan(("create_concept_set", SET), question="Which kind of pressure?"))
    assert send_request(cohort_study, "Pressure, please").reply.startswith("Which kind of pressure?")
    claude.fail_requests(401)
    plan = execute_plan(cohort_study, REQUEST)
    assert plan.steps.get(tool="generate_cohort").result["count"] == 1 and "not used" in plan.model_note
