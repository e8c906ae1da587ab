"""Requests that review, edit, sign and roll out a design."""

import json

from django.contrib.auth.models import Permission

from ai_assistant.oversight.checklist import Checklist
from changesets.design_editor.field_grid import COLUMN_HEADERS, build_grid_row
from changesets.review_actions import accept_confident_items
from changesets.services import apply_changeset, create_changeset
from metricis.design import services as versions
from metricis.design.artifacts.forms import FormDef
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet
from metricis.library.models import MANAGE_PERMISSION
from metricis.library.services import save_study_form
from metricis.participants.cutover import runs
from metricis.participants.cutover.activation import activate_site
from metricis.participants.services.participants import enrol_participant
from tests.benchmarks.route_timing.studies import FORM_OID
from tests.benchmarks.route_timing.timer import RouteRequest, build_get_request, build_page_and_api_requests
from tests.metricis.participants.helpers import get_relative_date, make_cutover_plan, make_week_visit
from tests.study_fixture import PASSWORD

REASON = {"reason": "Checked against the protocol."}
SIGNATURE = {"username": "pi", "password": PASSWORD}
VISIT_INPUTS = {"a.name": "Week 3", "a.target_day": 21, "a.forms": "0", "a.forms.0.form_oid": "F.VITALS"}


def iter_review_requests(study_fixture, ids):
    item_id, changeset = ids["item_id"], study_fixture.study.changesets.get(pk=ids["changeset_id"])
    yield build_get_request("changesets:changeset", f"item={item_id}", note="an item", htmx=True)
    yield build_get_request("changesets:changeset", f"item={item_id}&edit", note="its editor", htmx=True)
    yield RouteRequest("changesets:changeset-decide", {"item": item_id, "status": "accepted"}, htmx=True)
    yield RouteRequest("changesets:api-item", {"status": "accepted"}, "patch")
    yield RouteRequest("changesets:api-changeset-validate")
    yield from build_page_and_api_requests("changesets:changeset-accept-confident", htmx=True)
    yield from build_page_and_api_requests("changesets:changeset-reject", REASON)
    cell = {"event_oid": "SE.WEEK_40", "form_oid": FORM_OID}
    yield from build_page_and_api_requests("changesets:changeset-toggle", cell, htmx=True)
    edit = {"artifact_type": "study_event_def", "after_state": make_week_visit(3).dump_state()}
    yield RouteRequest("changesets:api-items", edit)
    yield RouteRequest("changesets:api-changesets", {"items": [edit]})
    item = changeset.items.get(artifact_oid="SE.WEEK_40")
    inputs = VISIT_INPUTS | {"a.event_oid": item.artifact_oid, "a.name": "Week 40", "a.target_day": 280}
    base = {"item": item.pk, "_base": json.dumps(item.after.dump_state())}
    yield RouteRequest("changesets:changeset-save", inputs | base)

    comment = {"text": "Is this right?", "target_type": "item", "target_id": item_id}
    yield from build_page_and_api_requests("comments:threads", comment)
    yield RouteRequest("comments:thread", {"text": "Yes."})
    yield RouteRequest("comments:api-thread-reply", {"text": "Yes."})
    yield RouteRequest("comments:api-thread", {"resolved": True}, "patch")

    question = ProposalQuestion(key="window", text="Is the window right?")
    proposed = ProposalSet([Proposal(make_week_visit(3), "As printed.", questions=[question])], "")
    asking = create_changeset(
        study=study_fixture.study, actor=study_fixture.dm, title="Week 3", proposed=proposed
    )
    options = {"ids": {"changeset_id": asking.pk}, "htmx": True}
    answer = {"number": 1, "key": question.key, "note": "As printed."}
    yield from build_page_and_api_requests("changesets:changeset-answer", answer, **options)

    study_fixture.apply_changeset(
        study_fixture.propose_changeset([item.before.model_copy(update={"name": "W40"})])
    )
    yield from build_page_and_api_requests("changesets:changeset-merge", htmx=True)


def iter_manual_edit_requests(study_fixture, ids):
    design = study_fixture.study.versions.get(pk=ids["version_id"]).design
    form, form_query, rationale = design.get(FormDef, FORM_OID), f"oid={FORM_OID}", {"_why": "A correction."}
    yield RouteRequest("changesets:artifact-new", VISIT_INPUTS | rationale)
    inputs = VISIT_INPUTS | {"a.event_oid": "SE.WEEK_2", "a.name": "Week 2", "a.target_day": 14}
    yield RouteRequest("changesets:artifact-edit", inputs | rationale, query="oid=SE.WEEK_2")
    yield RouteRequest("changesets:artifact-remove", rationale | {"_then": "later"}, query="oid=SE.WEEK_2")
    yield RouteRequest("changesets:artifact-entry", {"list_name": "a.forms", "token": "new"}, renders=True)
    yield RouteRequest("design_editor:design-grid", {"add": f"SE.WEEK_2 {FORM_OID}"} | REASON)
    yield RouteRequest("design_editor:design-form", {"finish": ""}, query=form_query, renders=True)
    rows = [build_grid_row(field) for field in form.fields]
    rows[0].cells["label"] = "Were there any events?"
    grid = {column: [row.cells[column] for row in rows] for column in COLUMN_HEADERS}
    grid["original_name"] = [row.original_name for row in rows]
    yield RouteRequest("design_editor:field-grid", grid | rationale, query=form_query)
    split = {"form_oid": "F.N0", "name": "Pulse", "variables": [design.get(FormDef, "F.N0").fields[-1].name]}
    yield RouteRequest(
        "design_editor:form-operation", split | rationale | {"_then": "later"}, query="oid=F.N0"
    )
    yield RouteRequest("design_editor:api-form-split", split)
    yield RouteRequest("design_editor:api-form-merge", {"form_oid": "F.N0", "other_form_oid": "F.N1"})
    yield RouteRequest("design_editor:api-battery-selection", {"domains": ["memory"], "max_minutes": 20})

    study_fixture.dm.user_permissions.add(Permission.objects.get(codename=MANAGE_PERMISSION.split(".")[1]))
    yield RouteRequest("design_editor:form-to-library", query=form_query)
    actor = type(study_fixture.dm).objects.get(pk=study_fixture.dm.pk)  # without its cached permissions
    form_id = save_study_form(actor=actor, design=design, form=form).pk
    yield RouteRequest("design_editor:api-form-fill", {"form_oid": "F.N0", "library_form_id": form_id})
    for name in ("library:library", "library:api-library-forms"):
        yield build_get_request(name)
    for name in ("library:library-form", "library:api-library-form", "library:api-library-form-versions"):
        yield build_get_request(name, ids={"form_id": form_id})
    yield RouteRequest("library:api-library-form-retire", REASON, ids={"form_id": form_id})


def iter_amendment_requests(study_fixture, ids):
    """Takes the open ChangeSet from acceptance to the cutover, timing each step before it is taken."""
    dm, changeset = study_fixture.dm, study_fixture.study.changesets.get(pk=ids["changeset_id"])
    accept_confident_items(changeset=changeset, actor=dm)
    yield from build_page_and_api_requests("changesets:changeset-undo", htmx=True)
    study_fixture.accept_items(changeset)
    yield from build_page_and_api_requests("changesets:changeset-apply")
    apply_changeset(changeset=changeset, actor=dm)
    yield from build_page_and_api_requests("changesets:changeset-revert", REASON)

    plan = make_cutover_plan(checklist=[{"task": "Train the sites.", "owner": "data_manager"}])
    version = study_fixture.apply_changeset(study_fixture.propose_changeset([plan]))
    options = {"ids": {"version_id": version.pk}}
    for name in (
        "version",
        "version-compare",
        "design-checks",
        "api-version-diff",
        "api-version-explanation",
    ):
        yield build_get_request(f"design_editor:{name}", note="a draft", **options)
    yield RouteRequest("design_editor:version-submit", **options)
    yield RouteRequest("design:api-version-submit", **options)
    version = versions.submit_version(version=version, actor=dm)
    yield RouteRequest("design_editor:version-return", REASON, **options)
    yield RouteRequest("design:api-version-return", REASON, **options)
    signature = SIGNATURE | {"content_hash": version.content_hash}
    yield RouteRequest("design_editor:version-sign", signature, **options)
    yield RouteRequest("design:api-version-approve", signature, **options)
    versions.approve_version(version=version, actor=study_fixture.pi, **SIGNATURE)
    yield RouteRequest("design_editor:version-publish", **options)
    yield RouteRequest("design:api-version-publish", **options)

    version = versions.publish_version(version=version, actor=dm)
    step = {"version_id": version.pk, "number": 1, "status": "done", "done_on": get_relative_date()}
    yield from build_page_and_api_requests("amendments:checklist", step)
    approval = {"approved_on": get_relative_date(), "reference": "IRB 12"}
    yield RouteRequest("participants:site-activate", approval, **options)
    yield RouteRequest("participants:api-activations", approval | {"site": "101"})
    activate_site(site=study_fixture.site, version=version, actor=dm, **approval)
    yield from _iter_eligibility_requests(study_fixture)
    yield RouteRequest("participants:cutover-dry-run", **options)
    yield RouteRequest("participants:api-cutovers")
    options = {"ids": {"cutover_id": runs.preview_cutover(version=version, actor=dm).pk}}
    for name in ("rollout", "cutover", "api-cutover", "api-cutover-moves"):
        yield build_get_request(f"participants:{name}", note="after a dry run", **options)
    yield RouteRequest("participants:cutover", **options)
    yield RouteRequest("participants:api-cutover-start", **options)


def _iter_eligibility_requests(study_fixture):
    candidate = enrol_participant(
        study=study_fixture.study, actor=study_fixture.dm, identifier="CANDIDATE", site="101", age=60
    )
    options = {"ids": {"participant_pk": candidate.pk}}
    yield build_get_request("oversight:checklist", note="a candidate", **options)
    yield RouteRequest("oversight:checklist", {"answer:IE.INCLUSION_3": "yes"}, **options)
    yield RouteRequest("oversight:api-checklist", {"answers": {"IE.INCLUSION_3": True}}, **options)
    decision = REASON | {"verdict": "EXCLUDED", "fingerprint": Checklist.load(candidate).fingerprint}
    yield from build_page_and_api_requests("oversight:checklist-decide", decision, **options)


SCENARIOS = [iter_review_requests, iter_manual_edit_requests, iter_amendment_requests]
