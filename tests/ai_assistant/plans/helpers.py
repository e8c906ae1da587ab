"""Helpers that request and execute a plan, and snapshot its effects."""

from django.apps import apps

from ai_assistant.plans import services
from ai_assistant.plans.conversation import submit_request
from changesets.models import CLOSED_STATUSES
from metricis.cohorts.models import Export, Generation, list_cohorts, list_concept_sets
from metricis.cohorts.queries import answer_query
from tests.study_fixture import run_jobs

REQUEST = "Build a cohort of participants with hypertension on acetylsalicylic acid and export it"


def send_request(study_fixture, request):
    return submit_request(study=study_fixture.study, actor=study_fixture.dm, request=request)


def create_plan(study_fixture, request):
    message = send_request(study_fixture, request)
    assert message.plan, message.reply
    return message.plan


def execute_plan(study_fixture, request):
    """Approves the plan, confirms its high-risk steps and runs it."""
    plan = create_plan(study_fixture, request)
    if plan.status == "pending":
        risky = [step.key for step in plan.steps.all() if step.needs_confirmation]
        services.approve_plan(plan=plan, actor=study_fixture.dm, confirm=risky)
    run_jobs()
    plan.refresh_from_db()
    return plan


def format_step_statuses(plan):
    return " ".join(plan.steps.values_list("status", flat=True))


def dump_database():
    """Return all stored rows, except plans, the audit trail, sessions and users."""
    models = [m for m in apps.get_models() if m._meta.app_label not in ("plans", "audit", "sessions", "auth")]
    return {model._meta.label: list(model._base_manager.order_by("pk").values()) for model in models}


def capture_study_state(study):
    """Return the study's user-visible records."""
    return {
        "sets": {s.pk: s.state for s in list_concept_sets(study)},
        "cohorts": {c.pk: (c.state, c.current_id) for c in list_cohorts(study)},
        "generations": set(Generation.objects.values_list("pk", flat=True)),
        "exports": set(Export.objects.values_list("pk", flat=True)),
        "changesets": set(study.changesets.exclude(status__in=CLOSED_STATUSES).values_list("pk", flat=True)),
        "versions": list(study.versions.values_list("content_hash", "status")),
    }


def list_answer_numbers(access, query):
    """The numbers of the participants in a query's answer ("13" is P1 and P3), or "?" if it has no count."""
    answer = answer_query(access, query.model_copy(update={"measure": "list"}))
    return "".join(row["participant_id"][1:] for row in answer["participants"]) if "count" in answer else "?"
