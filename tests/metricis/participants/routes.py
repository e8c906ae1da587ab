from metricis.design.models import MetadataVersion
from metricis.participants.importing.services import preview_import
from metricis.participants.services.clinical import record_adverse_event
from metricis.participants.services.participants import enrol_participant
from metricis.participants.services.striking import strike_out_record
from metricis.participants.services.visits import record_visit
from tests.metricis.participants.helpers import get_relative_date, make_csv_uploads

SEE, ENTER, ALL_SITES = "dm pi crc safety", "dm crc", "dm pi safety"
IMPORT = "dm safety"
FORM, READ_AND_ADD = {"get": ENTER, "post": ENTER}, {"get": SEE, "post": ENTER}

ROUTES = {
    "participants:participants": {"get": SEE},
    "participants:participants-export": {"get": SEE},
    "participants:participant-enrol": FORM,
    "participants:participant-imports": {"get": IMPORT, "post": IMPORT},
    "participants:participant-import": {"get": IMPORT, "post": IMPORT},
    "participants:participant": {"get": SEE},
    "participants:participant-edit": FORM,
    "participants:participant-withdraw": FORM,
    "participants:participant-reinstate": FORM,
    "participants:participant-consent": FORM,
    "participants:participant-consent-correct": FORM,
    "participants:participant-visit": FORM,
    "participants:participant-visit-correct": FORM,
    "participants:assessment-book": FORM,
    "participants:assessment-start": {"post": ENTER},
    "participants:assessment-complete": {"post": ENTER},
    "participants:adverse-event-new": FORM,
    "participants:adverse-event": {"get": "dm crc safety", "post": "dm crc safety"},
    "participants:screening-value-new": FORM,
    "participants:import-decisions": {"get": IMPORT, "post": IMPORT},
    "participants:import-undo": {"get": IMPORT, "post": IMPORT},
    "participants:assessment-correct": FORM,
    "participants:participant-strike": FORM,
    "participants:participant-visit-strike": FORM,
    "participants:adverse-event-strike": FORM,
    "participants:struck-records": {"get": SEE},
    "participants:struck-record-restore": FORM,
    "participants:api-import-decisions": {"get": IMPORT, "post": IMPORT},
    "participants:api-import-changes": {"get": IMPORT},
    "participants:api-import-undo": {"post": IMPORT},
    "participants:api-assessment": {"patch": ENTER},
    "participants:api-participant-strike": {"post": ENTER},
    "participants:api-participant-visit-strike": {"post": ENTER},
    "participants:api-adverse-event-strike": {"post": ENTER},
    "participants:api-struck-records": {"get": SEE},
    "participants:api-struck-record-restore": {"post": ENTER},
    "participants:rollout": {"get": SEE},
    "participants:site-activate": {"get": "dm", "post": "dm"},
    "participants:cutover-dry-run": {"post": "dm"},
    "participants:cutover": {"get": ALL_SITES, "post": "dm"},
    "participants:todos": {"get": SEE},
    "participants:todo-done": {"post": ENTER},
    "participants:api-participants": READ_AND_ADD,
    "participants:api-participants-export": {"get": SEE},
    "participants:api-import": {"post": IMPORT},
    "participants:api-imports": {"get": IMPORT, "post": IMPORT},
    "participants:api-one-import": {"get": IMPORT, "patch": IMPORT, "delete": IMPORT},
    "participants:api-import-confirm": {"post": IMPORT},
    "participants:api-participant": {"get": SEE, "patch": ENTER},
    "participants:api-participant-withdraw": {"post": ENTER},
    "participants:api-participant-reinstate": {"post": ENTER},
    "participants:api-participant-timeline": {"get": SEE},
    "participants:api-participant-consents": READ_AND_ADD,
    "participants:api-participant-consent": {"patch": ENTER},
    "participants:api-participant-visits": READ_AND_ADD,
    "participants:api-participant-visit": {"patch": ENTER},
    "participants:api-assessments": {"get": SEE},
    "participants:api-assessment-book": {"post": ENTER},
    "participants:api-assessment-start": {"post": ENTER},
    "participants:api-assessment-complete": {"post": ENTER},
    "participants:api-adverse-events": READ_AND_ADD,
    "participants:api-adverse-event": {"patch": "dm crc safety"},
    "participants:api-screening-values": READ_AND_ADD,
    "participants:api-activations": {"get": SEE, "post": "dm"},
    "participants:api-rollout": {"get": SEE},
    "participants:api-cutovers": {"get": ALL_SITES, "post": "dm"},
    "participants:api-cutover": {"get": ALL_SITES},
    "participants:api-cutover-start": {"post": "dm"},
    "participants:api-cutover-moves": {"get": ALL_SITES},
    "participants:api-todos": {"get": SEE},
    "participants:api-todo-done": {"post": ENTER},
}


def create_route_objects(study_fixture, ids):
    """Other areas need `version_id` to stay the newest, so an amendment's rows are written directly."""
    study, version = study_fixture.study, MetadataVersion.objects.get(pk=ids["version_id"])
    participant = enrol_participant(
        study=study, actor=study_fixture.crc, identifier="R-1", site="101", anchor_date=get_relative_date(-9)
    )
    visit = record_visit(
        participant=participant, actor=study_fixture.crc, name="Phone call", visit_date=get_relative_date(-2)
    )
    entry = {"event_oid": "SE.WEEK_4", "battery_oid": "BAT.A", "battery_version": 1}
    duplicate = record_visit(
        participant=participant, actor=study_fixture.crc, name="Letter", visit_date=get_relative_date(-1)
    )
    return {
        "struck_record_id": strike_out_record(
            row=duplicate, actor=study_fixture.crc, reason="Not a visit."
        ).pk,
        "import_id": preview_import(
            study=study, actor=study_fixture.dm, files=make_csv_uploads(dm="USUBJID,SITEID\nR-2,101")
        ).pk,
        "participant_pk": participant.pk,
        "signature_id": participant.consents.create(
            study=study, version=version, signed_on=get_relative_date(-9)
        ).pk,
        "visit_id": visit.pk,
        "adverse_event_id": record_adverse_event(
            participant=participant, actor=study_fixture.crc, term="Headache"
        ).pk,
        "assessment_id": participant.assessments.create(study=study, version=version, **entry).pk,
        "cutover_id": study.cutovers.create(version=version, actor=study_fixture.dm).pk,
        "todo_id": participant.todos.create(
            version=version, kind="notice", text="Tell them what changes."
        ).pk,
    }
