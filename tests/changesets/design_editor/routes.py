READERS = {"get": "dm pi crc safety"}

ROUTES = {
    "design_editor:design": READERS,
    "design_editor:design-grid": {"get": "dm", "post": "dm"},
    "design_editor:design-timeline": READERS,
    "design_editor:design-population": READERS,
    "design_editor:design-checks": {"get": "dm pi"},
    "design_editor:artifact": READERS,
    "design_editor:design-forms": READERS,
    "design_editor:design-form": READERS | {"post": "dm pi crc safety"},
    "design_editor:field-grid": {"get": "dm", "post": "dm"},
    "design_editor:form-operation": {"get": "dm", "post": "dm"},
    "design_editor:form-to-library": {"post": "dm"},
    "design_editor:api-form-split": {"post": "dm"},
    "design_editor:api-form-merge": {"post": "dm"},
    "design_editor:api-form-fill": {"post": "dm"},
    "design_editor:design-code-lists": READERS,
    "design_editor:design-edit-checks": READERS,
    "design_editor:versions": READERS,
    "design_editor:version-compare": READERS,
    "design_editor:version": READERS,
    "design_editor:version-submit": {"post": "dm"},
    "design_editor:version-return": {"post": "dm pi"},
    "design_editor:version-sign": {"post": "pi"},
    "design_editor:version-publish": {"post": "dm"},
    "design_editor:version-specification": READERS,
    "design_editor:api-version-diff": READERS,
    "design_editor:api-version-explanation": READERS,
    "design_editor:api-version-checks": {"get": "dm pi"},
    "design_editor:api-version-provenance": {"get": "dm pi"},
    "design_editor:batteries": READERS,
    "design_editor:battery-builder": {"get": "dm"},
    "design_editor:battery-catalogue": READERS,
    "design_editor:consent-designer": READERS,
    "design_editor:api-battery-catalogue": READERS,
    "design_editor:api-battery-selection": {"post": "dm"},
    "design_editor:api-version-burden": READERS,
}
KWARGS = {
    "design_editor:form-operation": {"operation": "split"},
    "design_editor:artifact": {"artifact_type": "form_def"},
}


def create_route_objects(study_fixture, ids):
    return {}
