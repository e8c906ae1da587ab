from ai_assistant.llm.models import ModelCall

ROUTES = {
    "llm:api-model-calls": {"get": "dm pi safety"},
    "llm:api-model-call": {"get": "dm pi safety?"},
    "llm:api-model-usage": {"get": "dm pi safety"},
}


def create_route_objects(study_fixture, ids):
    call = ModelCall.objects.create(
        study=study_fixture.study,
        run_id=ids["run_id"],
        prompt="read_schedule.v1",
        outcome="answered",
        estimated_input_tokens=1,
        counted_tokens=1,
    )
    return {"call_id": call.pk}
