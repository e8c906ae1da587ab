import contextlib
import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction

from metricis.accounts.tokens import create_token
from metricis.audit.models import SYSTEM, AuditDetail, AuditEntry, Chain
from metricis.audit.trail import AuditEvent, log_event, log_events
from metricis.audit.verify import verify_chain
from tests.study_fixture import PASSWORD, StudyFixture


def execute_without_triggers(table, sql, *values):
    """Drop `table`'s append-only triggers and execute `sql`, as someone with direct database
    access could.
    """
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for event in ("update", "delete"):
            on = f" ON {table}" if connection.vendor == "postgresql" else ""
            cursor.execute(f"DROP TRIGGER IF EXISTS {table}_refuse_{event}{on}")
        cursor.execute(sql, values)


def list_system_entries():
    return list(AuditEntry.objects.filter(chain=SYSTEM).order_by("sequence"))


@pytest.mark.parametrize(
    "write",
    [
        lambda: AuditEntry.objects.update(actor_name="someone"),
        lambda: AuditDetail.objects.update(body="{}"),
        lambda: connection.cursor().execute("DELETE FROM audit_auditentry"),
        lambda: connection.cursor().execute("DELETE FROM audit_auditdetail"),
    ],
)
def test_the_database_refuses_changes(study_fixture, write):
    with pytest.raises(DatabaseError, match="refused"), transaction.atomic():
        write()


def test_auditlogflush_cannot_empty_the_trail(study_fixture):
    before = AuditEntry.objects.count()
    with contextlib.suppress(DatabaseError), transaction.atomic():
        call_command("auditlogflush", "--yes", stdout=io.StringIO())
    assert AuditEntry.objects.count() == before > 0


def test_each_study_has_its_own_intact_chain(study_fixture):
    other = StudyFixture("Another")
    log_events(
        study_fixture.study.pk,
        study_fixture.dm,
        (AuditEvent("study_update", reason=f"é\0{n}") for n in range(2500)),
    )
    assert verify_chain(str(other.study.pk)).length == len(other.list_audit_entries())
    assert [entry.sequence for entry in study_fixture.list_audit_entries()] == list(
        range(1, len(other.list_audit_entries()) + 2501)
    )
    output = io.StringIO()
    call_command("verify_audit", stdout=output)
    assert "intact" in output.getvalue()


@pytest.mark.parametrize(
    ("table", "sql", "fault"),
    [
        (
            "audit_auditentry",
            "UPDATE audit_auditentry SET actor_name = 'pi' WHERE id = %s",
            "has been altered",
        ),
        (
            "audit_auditdetail",
            "UPDATE audit_auditdetail SET body = '{}' WHERE entry_id = %s",
            "detail altered",
        ),
        ("audit_auditdetail", "DELETE FROM audit_auditdetail WHERE entry_id = %s", "detail altered"),
    ],
)
def test_verify_names_the_first_bad_entry(study_fixture, table, sql, fault):
    execute_without_triggers(table, sql, study_fixture.list_audit_entries()[2].pk)
    with pytest.raises(CommandError, match=f"Entry 3 of chain {study_fixture.study.pk} .*{fault}"):
        call_command("verify_audit")


@pytest.mark.parametrize("index", [0, 3, -1])
def test_verify_notices_a_removed_entry(study_fixture, index):
    entry = study_fixture.list_audit_entries()[index]
    execute_without_triggers(
        "audit_auditdetail", "DELETE FROM audit_auditdetail WHERE entry_id = %s", entry.pk
    )
    execute_without_triggers("audit_auditentry", "DELETE FROM audit_auditentry WHERE id = %s", entry.pk)
    assert verify_chain(entry.chain).error == f"Entry {entry.sequence} of chain {entry.chain} is missing"


def test_an_unknown_action_fails(study_fixture):
    with pytest.raises(LookupError):
        log_event(study_fixture.study.pk, study_fixture.dm, "made_up")


def test_the_actor_is_right_from_a_page_a_token_and_a_worker(study_fixture, client):
    study_fixture.create_client("pi").get(study_fixture.build_url("studies:audit-export", "csv"))
    key = create_token(user=study_fixture.dm, actor=None)
    client.post(
        study_fixture.build_url("studies:api-sites"), {"code": "9"}, headers={"Authorization": f"Token {key}"}
    )
    study_fixture.upload_document(b"not a PDF")
    actors = {entry.action: entry.actor_name for entry in study_fixture.list_audit_entries()}
    assert [actors[a] for a in ("audit_export", "site_create", "ai_document_fail")] == ["pi", "dm", "dm"]


def test_the_address_is_the_peers_not_a_header(study_fixture):
    study_fixture.create_client().post(
        study_fixture.build_url("studies:site-new"),
        {"code": "9", "time_zone": "UTC"},
        headers={"X-Forwarded-For": "x"},
    )
    assert study_fixture.list_audit_entries()[-1].detail.values["address"] == "127.0.0.1"


def test_sign_ins_are_logged_without_what_was_typed(study_fixture, client):
    for name, password in [("my secret", "x"), ("dm", "wrong"), ("dm", PASSWORD)]:
        client.post("/accounts/login/", {"username": name, "login": name, "password": password})
    logged = [
        (e.action, e.detail.values.get("object"))
        for e in list_system_entries()
        if e.action.startswith("sign")
    ]
    assert logged == [("sign_in_refused", None), ("sign_in_refused", "dm"), ("sign_in", "dm")]


def test_an_admins_change_to_an_account_is_logged_as_theirs(study_fixture):
    User.objects.create_superuser("root")
    values = {"username": "crc", "date_joined_0": "2027-01-01", "date_joined_1": "00:00"}
    study_fixture.create_client("root").post(f"/admin/auth/user/{study_fixture.crc.pk}/change/", values)
    entry = list_system_entries()[-1]
    assert (entry.action, entry.actor_name) == ("record_update", "root")
    assert (entry.detail.values["before"]["is_active"], entry.detail.values["after"]["is_active"]) == (
        True,
        False,
    )
    assert not any(study_fixture.crc.password in e.detail.body for e in list_system_entries())


@pytest.fixture
def entry_with_phone_number(study_fixture):
    log_event(
        study_fixture.study.pk,
        study_fixture.dm,
        "study_update",
        reason="Ring 555-0100",
        after={"notes": ["555-0100 again"]},
    )
    return study_fixture.list_audit_entries()[-1]


def post_redaction(study_fixture, entry, text="555-0100", reason="A phone number"):
    return study_fixture.create_api_client().post(
        study_fixture.build_url("studies:api-audit-redact", entry.sequence), {"text": text, "reason": reason}
    )


def test_redaction_removes_the_text_is_logged_and_still_verifies(study_fixture, entry_with_phone_number):
    assert post_redaction(study_fixture, entry_with_phone_number).json()["reason"] == "Ring [redacted]"
    assert post_redaction(study_fixture, entry_with_phone_number, "again").json()["after"] == {
        "notes": ["[redacted] [redacted]"]
    }
    assert not AuditDetail.objects.filter(body__contains="555-0100").exists()
    assert [e.detail.values["reason"] for e in study_fixture.list_audit_entries("audit_redact")] == [
        "A phone number"
    ] * 2
    assert not verify_chain(entry_with_phone_number.chain).error


@pytest.mark.parametrize("values", [{"text": "absent"}, {"reason": "Remove 555-0100"}, {"reason": ""}])
def test_a_redaction_that_would_not_help_is_refused(study_fixture, entry_with_phone_number, values):
    assert post_redaction(study_fixture, entry_with_phone_number, **values).status_code == 400


def test_a_redacted_detail_cannot_be_changed_unseen(study_fixture, entry_with_phone_number):
    post_redaction(study_fixture, entry_with_phone_number)
    execute_without_triggers(
        "audit_auditdetail",
        "UPDATE audit_auditdetail SET body = '{}' WHERE entry_id = %s",
        entry_with_phone_number.pk,
    )
    assert "detail altered" in verify_chain(entry_with_phone_number.chain).error


def test_a_checkpoint_catches_a_trail_shortened_or_rewritten_with_good_hashes(study_fixture, tmp_path):
    checkpoint_path = tmp_path / "checkpoint.txt"
    with checkpoint_path.open("w") as file:
        call_command("verify_audit", stdout=file)
    *_, before, last = study_fixture.list_audit_entries()
    log_event(None, None, "sign_in_refused")
    call_command("verify_audit", checkpoint=checkpoint_path, stdout=io.StringIO())

    execute_without_triggers(
        "audit_auditdetail", "DELETE FROM audit_auditdetail WHERE entry_id = %s", last.pk
    )
    execute_without_triggers("audit_auditentry", "DELETE FROM audit_auditentry WHERE id = %s", last.pk)
    Chain.objects.filter(id=last.chain).update(length=before.sequence, last_hash=before.hash)
    assert not verify_chain(last.chain).error
    with pytest.raises(CommandError, match="shortened"):
        call_command("verify_audit", checkpoint=checkpoint_path)
    log_event(study_fixture.study.pk, study_fixture.dm, "study_update")
    with pytest.raises(CommandError, match="rewritten"):
        call_command("verify_audit", checkpoint=checkpoint_path)
    checkpoint_path.write_text("")
    with pytest.raises(CommandError, match="empty or damaged"):
        call_command("verify_audit", checkpoint=checkpoint_path)
