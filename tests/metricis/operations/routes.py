from metricis.operations.exports import _write_export, start_export

OWN_EXPORT = {"get": "dm pi? monitor? safety?"}
ROUTES = {
    "operations:background-export-start": {"post": "dm pi monitor safety"},
    "operations:api-background-export-start": {"post": "dm pi monitor safety"},
    "operations:background-export": OWN_EXPORT,
    "operations:background-export-file": OWN_EXPORT,
    "operations:api-background-export": OWN_EXPORT,
    "operations:api-background-export-file": OWN_EXPORT,
}


def create_route_objects(study_fixture, ids):
    export = start_export(study=study_fixture.study, actor=study_fixture.dm, kind="audit_csv")
    _write_export(export.pk)
    return {"background_export_id": export.pk}
