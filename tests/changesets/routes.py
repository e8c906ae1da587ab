ACTIONS = ["answer", "accept-confident", "undo", "merge", "toggle", "revert"]
BY_HAND = ["changesets:artifact-new", "changesets:artifact-edit", "changesets:artifact-remove"]

ROUTES = {
    "changesets:changesets": {"get": "dm pi"},
    "changesets:changeset": {"get": "dm pi"},
    **{
        f"changesets:changeset-{action}": {"post": "dm"}
        for action in [*ACTIONS, "decide", "save", "apply", "reject"]
    },
    **{name: {"get": "dm", "post": "dm"} for name in BY_HAND},
    "changesets:artifact-entry": {"post": "dm"},
    **{f"changesets:api-changeset-{action}": {"post": "dm"} for action in ACTIONS},
    "changesets:api-changeset-review": {"get": "dm pi"},
    "changesets:api-changesets": {"get": "dm pi", "post": "dm"},
    "changesets:api-items": {"get": "dm pi", "post": "dm"},
}
KWARGS = {name: {"artifact_type": "study_event_def"} for name in [*BY_HAND, "changesets:artifact-entry"]}


def create_route_objects(study_fixture, ids):
    return {}
