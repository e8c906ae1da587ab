"""Plans on real workers: killed half-way, and approved by many at once."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ai_assistant.plans.helpers import REQUEST
from tests.faults.test_faults import fault_server, harness
from tests.metricis.cohorts import helpers

__all__ = ["fault_server", "harness"]
pytestmark = pytest.mark.live


def create_plan(harness):
    files = [("files", (f"{name}.csv", getattr(helpers, name))) for name in ("DM", "MH", "CM")]
    harness.api.post(f"{harness.study}/participants/import", files=files).raise_for_status()
    return "ai/plans/" + harness.post("ai/plans", {"request": REQUEST}).raise_for_status().json()["id"]


def assert_ran_once(harness, plan):
    done = harness.wait_until_finished(plan)
    assert (done["status"], done["steps"][3]["result"]["count"]) == ("completed", 1)
    actions = [
        "ai_plan_approve",
        "concept_set_create",
        "cohort_generate",
        "cohort_export",
        "ai_step_complete",
    ]
    assert [harness.count_audit_entries(action) for action in actions] == [1, 2, 1, 1, 5]


def test_a_plan_whose_worker_is_killed_half_way_is_finished_once(harness):
    plan = create_plan(harness)
    harness.set_breakpoint("cohort_generate")
    harness.post(f"{plan}/approve").raise_for_status()
    harness.wait_for_breakpoint()
    assert [step["status"] for step in harness.get(plan)["steps"]] == [
        *["completed"] * 3,
        "running",
        "pending",
    ]
    harness.kill("worker")
    assert_ran_once(harness, plan)


def test_twenty_approvals_at_once_give_one_execution(harness):
    plan = create_plan(harness)
    with ThreadPoolExecutor(20) as pool:
        status_counts = Counter(pool.map(lambda _: harness.post(f"{plan}/approve").status_code, range(20)))
    assert status_counts == {200: 1, 409: 19}
    assert_ran_once(harness, plan)
