from changesets.comments.services import start_thread

ROUTES = {
    "comments:threads": {"get": "dm pi", "post": "dm pi"},
    "comments:thread": {"get": "dm pi", "post": "dm pi"},
    "comments:api-threads": {"get": "dm pi", "post": "dm pi"},
    "comments:api-thread": {"get": "dm pi", "patch": "dm pi"},
    "comments:api-thread-reply": {"post": "dm pi"},
    "design_editor:api-version-readiness": {"get": "dm pi"},
}


def create_route_objects(study_fixture, ids):
    target = {"target_type": "item", "target_id": str(ids["item_id"])}
    thread = start_thread(study=study_fixture.study, actor=study_fixture.pi, text="Is this right?", **target)
    return {"thread_id": thread.pk}
