"""The roles allowed on each platform, document and run route.

The other `routes.py` modules build on the ids from `fill`.
"""

ALL = "dm pi crc monitor safety"

ROUTES = {
    "studies:study": {"get": ALL},
    "studies:team": {"get": ALL, "post": "dm"},
    "studies:member-confirm-identity": {"get": ALL, "post": ALL},
    "studies:api-member-confirm-identity": {"post": ALL},
    "studies:member-remove": {"post": "dm"},
    "studies:site-new": {"get": "dm", "post": "dm"},
    "studies:site": {"get": "dm", "post": "dm"},
    "studies:study-settings": {"get": "dm", "post": "dm"},
    "studies:study-archive": {"get": "dm", "post": "dm"},
    "studies:study-unarchive": {"get": "dm", "post": "dm"},
    "studies:api-archive": {"post": "dm"},
    "studies:api-unarchive": {"post": "dm"},
    "studies:study-blind": {"post": "dm"},
    "studies:study-unblind": {"get": "pi", "post": "pi"},
    "studies:audit": {"get": "dm pi monitor safety"},
    "studies:audit-export": {"get": "dm pi monitor safety"},
    "studies:audit-redact": {"get": "dm", "post": "dm"},
    "studies:api-audit-redact": {"post": "dm"},
    "operations:inspection-package": {"get": "dm pi"},
    "operations:api-inspection-package": {"get": "dm pi"},
    "studies:api-study": {"get": ALL, "patch": "dm"},
    "studies:api-unblind": {"post": "pi"},
    "studies:api-sites": {"get": ALL, "post": "dm"},
    "studies:api-site": {"patch": "dm"},
    "studies:api-members": {"get": ALL, "post": "dm"},
    "studies:api-member": {"patch": "dm", "delete": "dm"},
    "studies:api-audit": {"get": "dm pi monitor safety"},
    "studies:api-audit-export": {"get": "dm pi monitor safety"},
    "design:api-versions": {"get": "dm pi crc safety"},
    "design:api-version": {"get": "dm pi crc safety"},
    "design:api-version-submit": {"post": "dm"},
    "design:api-version-return": {"post": "dm pi"},
    "design:api-version-approve": {"post": "pi"},
    "design:api-version-publish": {"post": "dm"},
    "documents:documents": {"get": "dm pi", "post": "dm"},
    "documents:document": {"get": "dm pi"},
    "documents:document-archive": {"post": "dm"},
    "documents:documents-purge": {"post": "dm"},
    "documents:api-documents-purge": {"post": "dm"},
    "documents:document-file": {"get": "dm pi"},
    "documents:document-image": {"get": "dm pi"},
    "documents:api-documents": {"get": "dm pi", "post": "dm"},
    "documents:api-document": {"get": "dm pi", "delete": "dm"},
    "documents:api-document-file": {"get": "dm pi"},
    "changesets:api-changesets": {"get": "dm pi"},
    "changesets:api-changeset": {"get": "dm pi"},
    "changesets:api-changeset-diff": {"get": "dm pi"},
    "changesets:api-changeset-validate": {"post": "dm"},
    "changesets:api-changeset-apply": {"post": "dm"},
    "changesets:api-changeset-reject": {"post": "dm"},
    "changesets:api-items": {"get": "dm pi"},
    "changesets:api-item": {"get": "dm pi", "patch": "dm"},
    "ai_assistant:assistant": {"get": "dm pi safety"},
    "ai_assistant:read-protocol": {"post": "dm"},
    "ai_assistant:import-design": {"post": "dm"},
    "ai_assistant:run-start": {"get": "dm", "post": "dm"},
    "ai_assistant:runs": {"get": "dm pi safety"},
    "ai_assistant:run": {"get": "dm pi safety?"},
    "ai_assistant:run-cancel": {"post": "dm safety?"},
    "ai_assistant:api-runs": {"get": "dm pi safety", "post": "dm pi safety"},
    "ai_assistant:api-run": {"get": "dm pi safety?"},
    "ai_assistant:api-run-cancel": {"post": "dm safety?"},
}
KWARGS = {
    "studies:audit-export": {"kind": "csv"},
    "studies:api-audit-export": {"kind": "json"},
    "documents:document-image": {"page": 3},
    "ai_assistant:run-start": {"task_type": "protocol_ingestion"},
}


def create_route_objects(study_fixture, ids):
    """`version_id` is published; `changeset_id` is open, and was made by `run_id` from `document_id`."""
    version = (
        study_fixture.study.versions.filter(status="published").first() or study_fixture.publish_version()
    )
    document = study_fixture.upload_document()
    run = study_fixture.run_task("protocol_ingestion", protocol_document_id=document.pk)
    return {
        "sequence": 1,
        "site_id": study_fixture.site.pk,
        "member_id": study_fixture.study.members.get(user=study_fixture.monitor).pk,
        "version_id": version.pk,
        "document_id": document.pk,
        "run_id": run.pk,
        "changeset_id": run.output_changeset_id,
        "item_id": run.output_changeset.items.first().pk,
    }
