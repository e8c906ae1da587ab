import errno
import hashlib
import io
import json
import stat
import zipfile

import httpx2
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError

from documents import services
from metricis.operations.demo import SAMPLE_PROTOCOL
from tests.live import PASSWORD, LiveServer, create_temporary_database, run_production_processes, wait_until

PUBLIC = {"METRICIS_URL": "https://trials.example.org"}


def test_the_inspection_package_checks_out(study_fixture):
    document, version = study_fixture.upload_document(), study_fixture.publish_version()
    package = zipfile.ZipFile(
        io.BytesIO(
            study_fixture.create_api_client("pi")
            .get(study_fixture.build_url("operations:api-inspection-package"))
            .getvalue()
        )
    )
    checksums = {
        name: digest for digest, name in map(str.split, package.read("SHA256SUMS").decode().splitlines())
    }
    assert checksums == {
        n: hashlib.sha256(package.read(n)).hexdigest() for n in package.namelist() if n != "SHA256SUMS"
    }
    (signature,) = json.loads(package.read("signatures.json"))
    assert checksums["versions/1.json"] == signature["content_hash"] == version.content_hash
    assert checksums[f"documents/{document.pk}.pdf"] == document.sha256
    assert [row["hash"] for row in json.loads(package.read("audit-trail.json"))] == [
        e.hash for e in study_fixture.list_audit_entries()
    ]
    assert f"intact.\ncheckpoint {study_fixture.study.pk}" in package.read("README.txt").decode()


def test_metrics_need_their_token(study_fixture, client, settings):
    study_fixture.run_task("protocol_ingestion", protocol_document_id=study_fixture.upload_document().pk)
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "scrape"
    assert client.get("/metrics").status_code == 404
    text = client.get("/metrics", headers={"Authorization": "Bearer scrape"}).text
    assert 'metricis_runs{status="completed",task_type="protocol_ingestion"} 1.0' in text
    assert 'metricis_request_seconds_count{route="metrics",status="404"}' in text


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OperationalError("gone")])
def test_an_outage_is_explained_and_leaves_nothing(study_fixture, monkeypatch, settings, error):
    def raise_error(*args, **kwargs):
        raise error

    monkeypatch.setattr(services, "log_event", raise_error)
    for client, url in (
        (study_fixture.create_client(), "documents:documents"),
        (study_fixture.create_api_client(), "documents:api-documents"),
    ):
        values = {"file": SimpleUploadedFile("a.pdf", b"%PDF"), "document_type": "protocol"}
        response = client.post(
            study_fixture.build_url(url), values, **({"format": "multipart"} if "api" in url else {})
        )
        assert response.status_code == 503 and "disk is full" in response.text
    assert not study_fixture.study.documents.exists() and not list(
        (settings.DOCUMENT_DIR / str(study_fixture.study.pk)).iterdir()
    )


@pytest.mark.live
def test_production_settings_pass_the_deploy_checks_and_refuse_the_demo(tmp_path):
    with create_temporary_database() as database:
        server = LiveServer(tmp_path, **database, **PUBLIC)
        assert server.run_command("check", "--deploy", "--fail-level", "WARNING").returncode == 0
        assert "loopback only" in server.run_command("serve", "--demo", "--port", server.port).stderr
    assert stat.S_IMODE((tmp_path / "secret_key").stat().st_mode) == 0o600


@pytest.mark.live
def test_a_backup_of_a_running_server_restores_whole(server, tmp_path):
    api = server.create_api_client()
    study = f"/api/studies/{server.create_study()}"
    document = api.post(
        f"{study}/ai/documents", files={"file": ("p.pdf", SAMPLE_PROTOCOL.read_bytes())}
    ).json()
    wait_until(
        lambda: api.get(f"{study}/ai/documents/{document['id']}").json()["processing_status"] == "ready"
    )
    trail = api.get(f"{study}/audit").json()
    backup = tmp_path / "backup.zip"
    assert server.run_command("backup", backup).returncode == 0
    assert "not empty" in server.run_command("restore", backup).stderr

    with create_temporary_database() as database:
        copy = LiveServer(tmp_path / "copy", **database)
        (tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-100])
        assert "damaged" in copy.run_command("restore", tmp_path / "cut.zip").stderr
        assert "intact" in copy.run_command("restore", backup).stdout
        copy.tokens = server.tokens
        copy.start()
        try:
            assert copy.create_api_client().get(f"{study}/audit").json() == trail
            file = copy.create_api_client().get(f"{study}/ai/documents/{document['id']}/file")
            assert file.content == SAMPLE_PROTOCOL.read_bytes()
        finally:
            assert copy.stop() == 0
        with pytest.raises(httpx2.ConnectError):
            httpx2.get(copy.url, trust_env=False)


@pytest.mark.live
def test_web_processes_and_clusters_share_the_work_behind_a_proxy(tmp_path):
    with create_temporary_database() as database:
        server = LiveServer(tmp_path, **database)
        assert "Set METRICIS_URL" in server.run_command("web", "--host", "127.0.0.2").stderr
        server.environment |= PUBLIC | {"DJANGO_SUPERUSER_PASSWORD": PASSWORD}
        server.run_command("migrate")
        server.run_command("createsuperuser", "--noinput", "--username", "dm", "--email", "dm@example.org")
        with run_production_processes(server, tmp_path / "log") as (one, other):
            plain = httpx2.get(f"{one}/api/studies", trust_env=False)
            assert plain.headers["Location"] == "https://trials.example.org/api/studies"
            api = server.create_api_client()
            api.headers |= {"Host": "trials.example.org", "X-Forwarded-Proto": "https"}
            api.headers["X-Forwarded-For"] = "192.0.2.7"
            created = api.post(f"{one}/api/studies", json={"name": "Shared"}).raise_for_status()
            study = f"/api/studies/{created.json()['id']}"
            file = {"file": ("p.pdf", SAMPLE_PROTOCOL.read_bytes())}
            document = api.post(f"{one}{study}/ai/documents", files=file).json()["id"]
            task = {"task_type": "protocol_ingestion", "input_artifacts": {"protocol_document_id": document}}
            for _ in range(3):
                api.post(f"{other}{study}/ai/runs", json=task).raise_for_status()
            wait_until(lambda: api.get(f"{other}{study}/audit?action=ai_task_complete").json()["count"] == 3)
            assert api.get(f"{one}{study}/ai/changesets").json()["count"] == 3
            assert api.get(f"{other}{study}/ai/documents/{document}/file").content == file["file"][1]
        assert server.run_command("verify_audit").returncode == 0
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    (logged,) = [line for line in lines if line.get("request_id") == created.headers["X-Request-ID"]]
    assert (logged["route"], logged["status"]) == ("api-studies", 201)
    assert "max-age" in created.headers["Strict-Transport-Security"]
