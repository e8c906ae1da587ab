from ai_assistant.plans.conversation import submit_request

ROUTES = {
    **{name: {"get": "dm", "post": "dm"} for name in ("plans:conversation", "plans:plan", "plans:api-plans")},
    "plans:answer-edit": {"get": "dm", "post": "dm"},
    "plans:api-questions": {"post": "dm"},
    **{f"plans:api-plan{noun}": {"get": "dm"} for noun in ("", "-tools", "-messages")},
    **{
        f"plans:api-plan-{verb}": {"post": "dm"}
        for verb in ("approve", "cancel", "dry-run", "rollback", "confirm")
    },
}
KWARGS = {name: {"step": "s1"} for name in ("plans:api-plan-confirm", "plans:answer-edit")}


def create_route_objects(study_fixture, ids):
    message = submit_request(
        study=study_fixture.study, actor=study_fixture.dm, request="How many women are over 70? Export them"
    )
    return {"plan_id": message.plan_id}
