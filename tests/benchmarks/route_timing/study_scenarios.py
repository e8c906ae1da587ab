"""Every read of a study, the requests that administer it or start its runs, and those outside any study."""

from django.core.files.uploadedfile import SimpleUploadedFile

from ai_assistant.services import start_run
from metricis.accounts.models import CredentialReset
from metricis.audit.models import AuditEntry
from metricis.exchange.formats import FORMATS
from metricis.operations.demo import SAMPLE_PROTOCOL
from metricis.studies.services import save_site, set_study_archived
from tests.benchmarks.route_timing.studies import FORM_OID, regenerate_cohort
from tests.benchmarks.route_timing.timer import RouteRequest, build_get_request, build_page_and_api_requests
from tests.metricis.participants.helpers import get_relative_date
from tests.sitemap import ROUTES
from tests.study_fixture import PASSWORD

REASON = {"reason": "Agreed with the sponsor."}
FORM_PAGES = ("artifact", "design-form", "field-grid", "form-operation")
# Each query string is one request. A route that is not listed is read once, with none.
QUERIES = {
    "studies:audit": [
        "",
        "actor=pi",
        "action=sign_in",
        "object=Version",
        f"since={get_relative_date()}",
        f"actor=dm&until={get_relative_date()}",
        "page=15000",
    ],
    "studies:api-audit": ["", "limit=1000", "offset=900000"],
    "participants:api-participants": ["", "limit=1000"],
    "cohorts:api-terms": ["domain=adverse_event&q=head"],
    "changesets:artifact-edit": ["oid=SE.WEEK_40"],
    "changesets:artifact-remove": ["oid=SE.WEEK_40"],
    "design_editor:api-version-provenance": [f"artifact_type=form_def&oid={FORM_OID}"],
    "plans:answer-edit": [],  # needs an answered plan
    **{f"design_editor:{name}": [f"oid={FORM_OID}"] for name in FORM_PAGES},
}


def iter_read_requests(study_fixture, ids):
    regenerate_cohort(study_fixture, ids)
    for name, methods in ROUTES.items():
        for query in QUERIES.get(name, [""]) if "get" in methods else []:
            yield build_get_request(name, query)
    for name in (name for name, entry in FORMATS.items() if not entry.is_document and name != "odm"):
        yield build_get_request("exchange:version-export-losses", ids={"format_name": name}, note=name)


def iter_installation_requests(study_fixture, ids):
    for name in ("studies:home", "studies:api-studies", "accounts:account", "accounts:api-tokens"):
        yield build_get_request(name)
    for name in ("api-docs", "api-schema"):
        yield build_get_request(name)
    for name in ("studies:home", "studies:api-studies", "accounts:token-new"):
        yield RouteRequest(name, {"name": "Another"}, renders=name == "accounts:token-new")


def iter_administration_requests(study_fixture, ids):
    member, site = {"username": "outsider", "role": "monitor"}, {"code": "NEW", "time_zone": "UTC"}
    yield RouteRequest("studies:team", member)
    yield RouteRequest("studies:api-members", member)
    yield RouteRequest("studies:api-member", {"role": "reviewer"}, "patch")
    yield RouteRequest("studies:api-member", method="delete")
    yield RouteRequest("studies:member-remove")
    yield RouteRequest("studies:site-new", site)
    yield RouteRequest("studies:api-sites", site)
    yield RouteRequest("studies:site", site | {"code": "101", "name": "Renamed"})
    yield RouteRequest("studies:api-site", {"name": "Renamed"}, "patch")
    settings = {"name": "Renamed", "ai_monthly_token_limit": 1000, "max_visit_minutes": 60}
    yield RouteRequest("studies:study-settings", settings)
    yield RouteRequest("studies:api-study", {"name": "Renamed"}, "patch")
    yield RouteRequest("studies:study-blind")
    for name in ("studies:study-unblind", "studies:api-unblind"):
        yield RouteRequest(name, REASON | {"username": "pi", "password": PASSWORD})
    yield from build_page_and_api_requests("operations:background-export-start", {"kind": "audit_csv"})
    save_site(study=study_fixture.study, actor=study_fixture.dm, code="900", name="Stray text")
    entry = AuditEntry.objects.filter(chain=str(study_fixture.study.pk)).latest("sequence")
    redaction = REASON | {"text": "Stray text"}
    yield from build_page_and_api_requests(
        "studies:audit-redact", redaction, ids={"sequence": entry.sequence}
    )
    CredentialReset.objects.create(user=study_fixture.monitor, administrator=study_fixture.outsider)
    confirmation = REASON | {"username": "dm", "password": PASSWORD}
    yield from build_page_and_api_requests("studies:member-confirm-identity", confirmation)
    for name in ("studies:study-archive", "studies:api-archive"):
        yield RouteRequest(name, REASON)
    set_study_archived(study=study_fixture.study, actor=study_fixture.dm, archived=True, **REASON)
    for name in ("studies:study-unarchive", "studies:api-unarchive"):
        yield RouteRequest(name, REASON)


def iter_run_requests(study_fixture, ids):
    """These requests queue a task. Other benchmarks time the tasks."""
    for name in ("documents:documents", "documents:api-documents", "ai_assistant:read-protocol"):
        file = SimpleUploadedFile("amended.pdf", SAMPLE_PROTOCOL.read_bytes() + b"\n")
        yield RouteRequest(name, {"file": file, "document_type": "protocol"})
    dictionary = b"Variable / Field Name,Form Name,Field Type,Field Label\nrecord_id,intake,text,Record\n"
    yield RouteRequest("ai_assistant:import-design", {"files": SimpleUploadedFile("redcap.csv", dictionary)})
    yield RouteRequest("documents:document-archive")
    yield RouteRequest("documents:api-document", method="delete")
    yield from build_page_and_api_requests("documents:documents-purge")
    yield RouteRequest("exchange:version-export-document", renders=True)
    yield RouteRequest("exchange:api-version-export-job")
    yield from build_page_and_api_requests("ai_assistant:version-prose", renders=True)
    yield RouteRequest("ai_assistant:run-start", {"protocol_document_id": ids["document_id"]})
    yield RouteRequest("ai_assistant:api-runs", {"task_type": "trial_supervision"})
    amendment = {"description": "Widen the Week 4 window to ±5 days"}
    yield RouteRequest("amendments:amendments", amendment)
    yield from build_page_and_api_requests("amendments:amendment-preview", amendment, renders=True)
    yield RouteRequest("amendments:impact-again")
    run = start_run(
        study=study_fixture.study, actor=study_fixture.dm, task_type="trial_supervision", input_artifacts={}
    )
    yield from build_page_and_api_requests("ai_assistant:run-cancel", ids={"run_id": run.pk})


SCENARIOS = [iter_read_requests, iter_installation_requests, iter_administration_requests, iter_run_requests]
