"""The first administrator, adding users, temporary passwords and two-person account recovery."""

import re
import subprocess
import threading
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client

from metricis.accounts.models import TemporaryPassword
from metricis.design.services import submit_version
from metricis.operations.demo import set_up_demo
from metricis.studies.identity_confirmation import get_unconfirmed_resets
from metricis.studies.services import create_study, set_member
from tests.live import COMMAND, WORKING_DIR, LiveServer, find_free_port
from tests.study_fixture import PASSWORD

CHANGE_URL = "/accounts/password/change/"
NEW_PASSWORD = "a phrase of my own"


@pytest.fixture
def administrator(study_fixture):
    User.objects.create_superuser("root", password=PASSWORD)
    return study_fixture.create_client("root")


@pytest.fixture
def approve(study_fixture):
    url = study_fixture.build_url(
        "design:api-version-approve",
        submit_version(version=study_fixture.apply_changeset(), actor=study_fixture.dm),
    )
    return lambda password: study_fixture.create_api_client("pi").post(
        url, {"username": "pi", "password": password}
    )


def open_session(username, password):
    client = Client()
    assert client.post("/accounts/login/", {"username": username, "password": password}).status_code == 302
    return client


def change_password(client, old_password, new_password=NEW_PASSWORD):
    values = {"oldpassword": old_password, "password1": new_password, "password2": new_password}
    return client.post(CHANGE_URL, values)


def issue_password(administrator, user):
    open_session(user.username, PASSWORD)
    values = {"action": "issue_temporary_password", "_selected_action": user.pk}
    return re.search(r"<code>(\w+)</code>", administrator.post("/admin/auth/user/", values).text)[1]


def recover_account(administrator, user):
    password = issue_password(administrator, user)
    change_password(open_session(user.username, password), password)


def post_confirmation(study_fixture, username, password=PASSWORD, study=None):
    member = (study or study_fixture.study).members.get(user=study_fixture.pi)
    url = f"/api/studies/{member.study_id}/members/{member.pk}/confirm-identity"
    return study_fixture.create_api_client(username).post(
        url, {"username": username, "password": password, "reason": "By phone."}
    )


def add_user(administrator, **values):
    defaults = {"username": "new", "password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}
    assert administrator.post("/admin/auth/user/add/", defaults | values).status_code == 302
    return User.objects.get(username="new")


def test_the_sign_in_page_names_the_command_until_an_administrator_exists(db, client):
    assert "metricis createsuperuser" in client.get("/accounts/login/").text
    User.objects.create_superuser("root")
    assert "createsuperuser" not in client.get("/accounts/login/").text


@pytest.mark.parametrize("may_create", [True, False])
def test_one_form_adds_a_user(administrator, may_create):
    assert "May create studies" in administrator.get("/admin/auth/user/add/").text
    values = {"first_name": "Data", "last_name": "Manager", "email": "new@example.org"}
    user = add_user(administrator, may_create_studies=may_create, **values)
    assert (user.get_full_name(), user.email) == ("Data Manager", "new@example.org")
    assert user.has_perm("studies.add_study") == may_create


def test_a_new_user_must_change_the_password(administrator):
    add_user(administrator)
    client = open_session("new", PASSWORD)
    assert client.get("/").url == client.get("/accounts/tokens/new/").url == CHANGE_URL
    assert client.get("/api/studies").status_code == 403
    assert "An administrator set" in client.get(CHANGE_URL).text
    assert "must differ" in change_password(client, PASSWORD, PASSWORD).text
    change_password(client, PASSWORD)
    assert client.get("/").status_code == open_session("new", NEW_PASSWORD).get("/").status_code == 200


def test_the_admin_password_form_sets_a_temporary_password(study_fixture, administrator):
    open_session("crc", PASSWORD)
    values = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD, "usable_password": "true"}
    administrator.post(f"/admin/auth/user/{study_fixture.crc.pk}/password/", values)
    assert open_session("crc", NEW_PASSWORD).get("/").url == CHANGE_URL
    assert get_unconfirmed_resets(study_fixture.study.pk, study_fixture.crc)


def test_demo_users_keep_their_password(db):
    password = set_up_demo()
    assert open_session("dm", password).get("/").status_code == 200


def test_the_migration_marks_only_passwords_that_another_user_set(study_fixture, administrator):
    user = add_user(administrator)
    migration = import_module("metricis.accounts.migrations.0003_mark_existing_passwords")
    TemporaryPassword.objects.all().delete()
    migration.mark_existing_passwords(apps, None)
    assert TemporaryPassword.objects.get().user == user
    change_password(open_session("new", PASSWORD), PASSWORD)
    migration.mark_existing_passwords(apps, None)
    assert not TemporaryPassword.objects.exists()


def test_a_pi_signs_again_only_after_a_second_person_confirms(study_fixture, administrator, approve):
    password = issue_password(administrator, study_fixture.pi)
    assert approve(password).status_code == 403
    assert post_confirmation(study_fixture, "dm").status_code == 409
    change_password(open_session("pi", password), password)
    assert "confirms your identity" in approve(NEW_PASSWORD).json()["detail"]
    url = study_fixture.build_url(
        "studies:member-confirm-identity", study_fixture.study.members.get(user=study_fixture.pi)
    )
    assert url in study_fixture.create_client().get(study_fixture.build_url("studies:team")).text
    study_fixture.create_client().post(url, {"username": "dm", "password": PASSWORD, "reason": "In person."})
    assert url not in study_fixture.create_client().get(study_fixture.build_url("studies:team")).text
    assert approve(NEW_PASSWORD).status_code == 200
    assert [entry.actor_name for entry in study_fixture.list_audit_entries("credential_reset")] == ["root"]
    assert [entry.actor_name for entry in study_fixture.list_audit_entries("identity_confirm")] == ["dm"]
    assert not any(password in entry.detail.body for entry in study_fixture.list_audit_entries())


def test_members_who_are_not_independent_cannot_confirm(study_fixture, administrator):
    root = User.objects.get(username="root")
    set_member(study=study_fixture.study, actor=study_fixture.dm, username="root", role="monitor")
    set_member(study=study_fixture.study, actor=root, username="outsider", role="monitor", as_admin=True)
    recover_account(administrator, study_fixture.pi)
    recover_account(administrator, study_fixture.crc)
    User.objects.create_user("late", password=PASSWORD)
    set_member(study=study_fixture.study, actor=study_fixture.dm, username="late", role="monitor")
    for username, password, expected in [
        ("pi", NEW_PASSWORD, "your own identity"),
        ("root", PASSWORD, "You reset"),
        ("outsider", PASSWORD, "also added you"),
        ("crc", NEW_PASSWORD, "also set your credentials"),
        ("late", PASSWORD, "after the reset"),
        ("dm", "wrong", "password is wrong"),
    ]:
        response = post_confirmation(study_fixture, username, password)
        assert response.status_code == 403 and expected in response.json()["detail"]
    assert get_unconfirmed_resets(study_fixture.study.pk, study_fixture.pi)


def test_a_confirmation_in_another_study_does_not_restore_signing(study_fixture, administrator):
    recover_account(administrator, study_fixture.pi)
    other_study = create_study(name="Other", actor=study_fixture.dm)
    set_member(study=other_study, actor=study_fixture.dm, username="pi", role="pi")
    assert post_confirmation(study_fixture, "dm", study=other_study).status_code == 204
    assert get_unconfirmed_resets(study_fixture.study.pk, study_fixture.pi)
    assert not get_unconfirmed_resets(create_study(name="Later", actor=study_fixture.dm).pk, study_fixture.pi)


def test_changing_the_reset_address_counts_as_a_reset(study_fixture, administrator, settings):
    settings.MAIL_CONFIGURED = True
    open_session("crc", PASSWORD)
    values = {"username": "crc", "email": "root@example.org", "is_active": "on"}
    administrator.post(f"/admin/auth/user/{study_fixture.crc.pk}/change/", values)
    assert get_unconfirmed_resets(study_fixture.study.pk, study_fixture.crc)


def test_the_operator_can_confirm_from_the_command_line(study_fixture, administrator, approve):
    with pytest.raises(CommandError, match="No study has"):
        call_command("confirm_identity", "pi", reason="In person.")
    recover_account(administrator, study_fixture.pi)
    call_command("confirm_identity", "pi", reason="In person.")
    assert approve(NEW_PASSWORD).status_code == 200
    assert study_fixture.list_audit_entries("identity_confirm")[0].detail.values["reason"] == "In person."


@pytest.mark.live
def test_the_console_names_the_command_on_an_empty_installation(tmp_path):
    server = LiveServer(tmp_path, DATABASE_URL="")
    for name in ("serve", "web"):
        arguments = [*COMMAND, name, "--port", str(find_free_port())]
        with subprocess.Popen(
            arguments, cwd=WORKING_DIR, env=server.environment, stdout=subprocess.PIPE, text=True
        ) as process:
            timeout = threading.Timer(60, process.terminate)
            timeout.start()
            try:
                assert any("metricis createsuperuser" in line for line in process.stdout)
            finally:
                timeout.cancel()
                process.terminate()
