ROUTES = {
    "ai_assistant:version-prose": {"get": "dm pi", "post": "dm pi"},
    "ai_assistant:api-version-prose": {"post": "dm pi"},
}


def create_route_objects(study_fixture, ids):
    return {}
