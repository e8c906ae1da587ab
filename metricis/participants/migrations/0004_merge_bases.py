"""Recovers from the audit trail which stored values users entered, so that no import overwrites them."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

from django.db import migrations

from metricis.core.triggers import refuse

PARTICIPANT_ACTIONS = ["participant_enrol", "participant_update", "participant_end", "participant_reinstate"]
ROW_ACTIONS = ["adverse_event_record", "adverse_event_update", "visit_record", "visit_correct"]
OTHER_ACTIONS = ["consent_correct", "screening_value_record", "participant_move"]
FIXED_COLUMNS = "participant_id version_id event_oid battery_oid battery_version status consent_id"
CHANGES_MORE_THAN_DATES = " OR ".join(f"NEW.{c} IS DISTINCT FROM OLD.{c}" for c in FIXED_COLUMNS.split())


def save_bases(row, before, *, is_manual=False):
    """Entries are read newest first, so the last value saved for a field is the one before any edit."""
    if row is not None:
        names = {field.attname for field in row._meta.concrete_fields} - {"start_date"}
        row.edc_values = (row.edc_values or {}) | {k: v for k, v in before.items() if k in names} or None
        row.is_manual |= is_manual
        row.save(update_fields=["edc_values", "is_manual"])


def get_defaults(row, names):
    return {f.attname: f.get_default() for f in row._meta.concrete_fields if f.attname in names}


def replay_entry(participant, action, timestamp, detail):
    before, after, data = (detail.get(name, {}) for name in ("before", "after", "data"))
    blinded = detail.get("blinded", {})
    if action == "participant_enrol":
        save_bases(participant, get_defaults(participant, after | blinded), is_manual=True)
    elif action in PARTICIPANT_ACTIONS and "import" not in data:
        save_bases(participant, before | {name: pair[0] for name, pair in blinded.items()})
    elif action == "participant_move":
        day = datetime.astimezone(timestamp, ZoneInfo(participant.site.time_zone)).date().isoformat()
        participant.version_moves = [[before["version"], day], *(participant.version_moves or [])]
        participant.save(update_fields=["version_moves"])
        save_bases(participant, {name: value for name, value in before.items() if name == "anchor_date"})
    elif action.startswith("adverse_event"):
        if event := participant.adverse_events.filter(pk=data.get("adverse_event")).first():
            is_new = action == "adverse_event_record"
            bases = get_defaults(event, after) if is_new else before
            save_bases(event, bases, is_manual=is_new and not event.sequence)
    elif action.startswith("visit"):
        before, after, data = ((blinded or detail).get(name, {}) for name in ("before", "after", "data"))
        if action == "visit_record":
            for visit in participant.visits.filter(name=after.get("visit")):
                if after.get("date") == (visit.edc_values or {}).get("start", visit.start):
                    save_bases(visit, {"start": ""}, is_manual=True)
        else:
            for visit in participant.visits.filter(name=data.get("visit")):
                if after.get("start") in (None, (visit.edc_values or {}).get("start", visit.start)):
                    save_bases(visit, before)
    elif action == "consent_correct":
        for consent in participant.consents.filter(imported=True):
            if after.get("signed_on") == (consent.edc_values or {}).get(
                "signed_on", consent.signed_on and str(consent.signed_on)
            ):
                save_bases(consent, before)
    elif action == "screening_value_record":
        entered = participant.screening_values.filter(name=after.get("name"), value=after.get("value"))
        entered.update(is_manual=True)


def recover_merge_bases(apps, schema_editor):
    participants = apps.get_model("participants", "Participant").objects
    details = apps.get_model("audit", "AuditDetail").objects.filter(
        entry__action__in=[*PARTICIPANT_ACTIONS, *ROW_ACTIONS, *OTHER_ACTIONS], entry__actor__isnull=False
    )
    columns = ("entry__object_pk", "entry__action", "entry__timestamp", "body")
    for key, action, timestamp, body in details.order_by("-entry__sequence").values_list(*columns).iterator():
        if participant := participants.filter(pk=key).select_related("site").first():
            replay_entry(participant, action, timestamp, json.loads(body))
    apps.get_model("participants", "Consent").objects.filter(imported=False).update(is_manual=True)
    participants.filter(end_reason__iregex=r"^(death|died)\b").update(died=True)


def drop_sqlite_trigger(apps, schema_editor):
    """PostgreSQL replaces the trigger when it is created again."""
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("DROP TRIGGER IF EXISTS participants_assessment_refuse_update")


class Migration(migrations.Migration):
    dependencies = [("participants", "0003_reconciliation"), ("audit", "0002_append_only")]

    operations = [
        migrations.RunPython(drop_sqlite_trigger),
        refuse(
            "participants_assessment", "UPDATE", f"OLD.status = 'completed' AND ({CHANGES_MORE_THAN_DATES})"
        ),
        migrations.RunPython(recover_merge_bases),
    ]
