"""A randomized state-machine test: a plan's invariants hold under any order of user and worker actions."""

import contextlib
import random
from datetime import timedelta
from unittest import mock

from django.db import transaction
from django.utils import timezone
from django_q.models import OrmQ

from ai_assistant.plans import execution, services
from ai_assistant.plans.models import Plan
from metricis.core.errors import ConflictError
from tests.ai_assistant.plans.helpers import capture_study_state, create_plan
from tests.metricis.cohorts.helpers import make_cohort
from tests.study_fixture import run_jobs

REQUEST = "Count Mine; build a cohort of men on metformin; rename Mine to Ours"
PLAN_TRANSITIONS = {
    "pending": {"executing", "cancelled", "expired", "failed"},
    "executing": {"completed", "failed", "cancelled", "expired"},
}
STEP_TRANSITIONS = {
    "pending": {"running", "completed", "failed", "skipped"},
    "running": {"completed", "failed", "skipped"},
    "completed": {"rolled_back"},
}


def build_weighted_actions(study_fixture, plan, rng):
    service_kwargs = {"plan": plan, "actor": study_fixture.dm}

    def choose_step():
        queued = plan.steps.filter(queued=True)
        return rng.choice(list(queued.filter(status__in=["pending", "running"]) or queued))

    def fail_step():
        with mock.patch.object(execution, "check_step_not_stale", side_effect=ConflictError("It broke.")):
            execution.step_job.work(str(choose_step().pk))

    def expire_plan():
        Plan.objects.filter(pk=plan.pk).update(expires_at=timezone.now() - timedelta(seconds=1))

    return {
        lambda: execution.step_job.work(str(choose_step().pk)): 16,
        lambda: execution._claim_step(str(choose_step().pk)): 3,  # and then its worker dies
        lambda: services.approve_plan(**service_kwargs): 8,
        lambda: services.confirm_step(**service_kwargs, step="s5"): 4,
        lambda: services.rollback_plan(**service_kwargs, step=rng.choice(["", "s2", "s4", "s5"])): 3,
        lambda: services.simulate_plan(**service_kwargs): 1,
        lambda: services.cancel_plan(**service_kwargs): 0.7,
        fail_step: 1,
        expire_plan: 0.7,
    }


def run_random_actions(study_fixture, plan, seed):
    rng, start = random.Random(seed), capture_study_state(study_fixture.study)
    weighted, previous = (
        build_weighted_actions(study_fixture, plan, rng),
        (plan.status, {s.key: s.status for s in plan.steps.all()}),
    )
    for action in rng.choices(list(weighted), list(weighted.values()), k=16):
        with contextlib.suppress(ConflictError):
            action()
        plan.refresh_from_db()
        steps = {step.key: step for step in plan.steps.all()}
        assert plan.status in {previous[0], *PLAN_TRANSITIONS.get(previous[0], ())}
        for key, step in steps.items():
            assert step.status in {previous[1][key], *STEP_TRANSITIONS.get(previous[1][key], ())}
            if step.started_at:
                assert step.risk == "read_only" or plan.approved_at
                assert step.risk != "high" or step.confirmed_by_id
                assert all(steps[other].status in ("completed", "rolled_back") for other in step.depends_on)
        assert plan.is_open == any(step.status in ("pending", "running") for step in steps.values())
        previous = plan.status, {key: step.status for key, step in steps.items()}
    with contextlib.suppress(ConflictError):
        services.confirm_step(plan=plan, actor=study_fixture.dm, step="s5")
    run_jobs()
    plan.refresh_from_db()
    assert plan.status != "executing", "an approved and confirmed plan always ends"
    if not plan.is_open and any(step.can_roll_back for step in plan.steps.all()):
        services.rollback_plan(plan=plan, actor=study_fixture.dm)
    done = [entry.object_pk for entry in study_fixture.list_audit_entries("ai_step_complete")]
    assert capture_study_state(study_fixture.study) == start
    assert len(done) == len(set(done)) and len(study_fixture.list_audit_entries("ai_plan_approve")) <= 1
    return plan.status


def test_the_state_machine(cohort_study):
    make_cohort(cohort_study, name="Mine")
    OrmQ.objects.all().delete()
    plan, ends = create_plan(cohort_study, REQUEST), set()
    for seed in range(16):
        with transaction.atomic():
            ends.add(run_random_actions(cohort_study, Plan.objects.get(pk=plan.pk), seed))
            transaction.set_rollback(True)
    assert ends >= {"completed", "failed", "cancelled", "expired"}
