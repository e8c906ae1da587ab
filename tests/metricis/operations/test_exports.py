import io
import json
import zipfile
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from documents.purge import delete_stored_file, log_removed_records
from metricis.operations import backups
from metricis.operations.document_integrity import find_document_faults
from metricis.operations.models import BackgroundExport
from metricis.studies import audit_trail
from metricis.studies.services import set_member
from tests.study_fixture import run_jobs


def start_export(study_fixture, username="dm", **body):
    url = study_fixture.build_url("operations:api-background-export-start")
    return study_fixture.create_api_client(username).post(url, body)


def download_export(study_fixture, export_id, username="dm"):
    url = study_fixture.build_url("operations:api-background-export-file", export_id)
    return study_fixture.create_api_client(username).get(url)


def test_a_background_export_reports_progress_and_matches_the_direct_one(study_fixture, monkeypatch):
    monkeypatch.setattr(audit_trail, "EXPORT_BATCH_SIZE", 2)
    filters = {"action": "member_add"}
    export_id = start_export(study_fixture, "monitor", kind="audit_json", filters=filters).json()["id"]
    assert (
        start_export(study_fixture, "monitor", kind="audit_json", filters=filters).json()["id"] == export_id
    )
    assert download_export(study_fixture, export_id, "monitor").status_code == 409
    run_jobs()
    export, member_count = BackgroundExport.objects.get(), study_fixture.study.members.count()
    assert (export.status, export.done, export.total) == ("ready", member_count, member_count)
    direct_url = study_fixture.build_url("studies:api-audit-export", "json")
    direct = study_fixture.create_api_client("monitor").get(direct_url, filters).getvalue()
    assert download_export(study_fixture, export_id, "monitor").getvalue() == direct
    assert len(json.loads(direct)) == member_count


def test_an_export_is_refused_to_a_role_that_may_not_have_it(study_fixture):
    assert start_export(study_fixture, "monitor", kind="inspection_package").status_code == 403
    assert start_export(study_fixture, kind="audit_csv", filters={"since": "soon"}).status_code == 400
    export_id = start_export(study_fixture, "pi", kind="inspection_package").json()["id"]
    run_jobs()
    set_member(study=study_fixture.study, actor=study_fixture.dm, username="pi", role="monitor")
    assert download_export(study_fixture, export_id, "pi").status_code == 404


def test_an_expired_export_is_deleted(study_fixture):
    export_id = start_export(study_fixture, kind="audit_csv").json()["id"]
    run_jobs()
    path = BackgroundExport.objects.get().path
    BackgroundExport.objects.update(created_at=timezone.now() - timedelta(days=2))
    assert path.exists() and download_export(study_fixture, export_id).status_code == 404
    start_export(study_fixture, kind="audit_csv")
    run_jobs()
    assert not path.exists()


def test_the_inspection_package_names_a_missing_document(study_fixture):
    study_fixture.upload_document(name="lost.pdf").path.unlink()
    direct = study_fixture.create_api_client().get(
        study_fixture.build_url("operations:api-inspection-package")
    )
    assert direct.status_code == 409 and "“lost.pdf” is missing" in direct.json()["detail"]
    browser, url = (
        study_fixture.create_client(),
        study_fixture.build_url("operations:background-export-start"),
    )
    page_url = browser.post(url, {"kind": "inspection_package"}).url
    run_jobs()
    assert "“lost.pdf” is missing" in browser.get(page_url).text
    package = zipfile.ZipFile(
        io.BytesIO(download_export(study_fixture, BackgroundExport.objects.get()).getvalue())
    )
    assert "INCOMPLETE: The file of “lost.pdf”" in package.read("README.txt").decode()


@pytest.mark.parametrize("fault", ["missing", "altered"])
def test_a_backup_fails_and_names_a_damaged_document(study_fixture, tmp_path, monkeypatch, fault):
    path = study_fixture.upload_document(name="lost.pdf").path
    path.unlink() if fault == "missing" else path.write_bytes(b"other")
    # A database cannot be dumped from inside the test's transaction.
    monkeypatch.setattr(backups, "_dump_database", lambda dump: dump.touch())
    with pytest.raises(CommandError, match=f"incomplete:\nThe file of “lost.pdf” is {fault}"):
        backups.create_backup(tmp_path / "backup.zip")
    assert (tmp_path / "backup.zip").exists()


def test_a_purged_or_refused_document_is_no_fault(study_fixture):
    purged = study_fixture.upload_document(b"Visit,Day 1,Day 8\nVital signs,X,X\nECG,X,\n", name="soa.csv")
    assert purged.processing_status == "ready"
    purged.path.write_bytes(b"Visit,Day 1\n")
    assert len(find_document_faults([purged])) == 1
    log_removed_records(purged, study_fixture.dm, purged.sha256)
    delete_stored_file(study_fixture.upload_document(b"%PDF-1.4 damaged"))
    url = study_fixture.build_url("operations:api-inspection-package")
    names = zipfile.ZipFile(io.BytesIO(study_fixture.create_api_client().get(url).getvalue())).namelist()
    assert [name for name in names if name.startswith("documents/")] == [f"documents/{purged.pk}.csv"]
