import csv
import io

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from openpyxl import load_workbook

from ai_assistant.amendments import report_rows
from ai_assistant.amendments.models import ImpactReport, ImpactRow
from ai_assistant.task import RunCancelledError
from metricis.cohorts.services import create_cohort
from metricis.operations.demo import SAMPLE_PROTOCOL
from metricis.studies.models import Study
from tests.ai_assistant.amendments.helpers import run_amendment_analysis
from tests.metricis.participants.helpers import get_relative_date, import_tables
from tests.study_fixture import run_jobs

WEEK_10 = "Add a visit at Week 10 with ECG"


def list_participant_ids(study_fixture, report, **filters):
    response_body = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("amendments:api-impact-participants", report), filters)
        .json()
    )
    assert response_body["count"] == len(response_body["results"])
    return [row["participant_id"] for row in response_body["results"]]


def download_export(study_fixture, report, file_type, **filters):
    return b"".join(
        study_fixture.create_client()
        .get(study_fixture.build_url("amendments:impact-export", report, file_type), filters)
        .streaming_content
    )


def test_filters_agree_on_the_page_the_endpoint_and_the_export(trial):
    report = run_amendment_analysis(trial, WEEK_10).impact_report
    for filters, expected in [
        ({"kind": "added"}, ["P-1"]),
        ({"site": "102"}, ["P-2", "P-3"]),
        ({"site": "102", "kind": "reconsent"}, ["P-2"]),
        ({"q": "p-3"}, ["P-3"]),
        ({"site": "999"}, []),
    ]:
        assert list_participant_ids(trial, report, **filters) == expected
        page = trial.create_client("pi").get(report.get_absolute_url(), filters)
        assert [row.identifier for row in page.context["page"]] == expected
        rows = csv.DictReader(
            io.StringIO(download_export(trial, report, "csv", **filters).decode("utf-8-sig"))
        )
        assert [row["Participant"] for row in rows] == expected
    assert len(trial.list_audit_entries("ai_impact_export")) == 5
    assert (
        trial.create_api_client()
        .get(trial.build_url("amendments:api-impact-participants", report), {"kind": "x"})
        .status_code
        == 400
    )


def test_a_row_has_its_visits_and_its_queue(trial):
    report = run_amendment_analysis(
        trial, "Swap battery A for B at Week 12; move Week 8 to Week 9"
    ).impact_report
    detail = (
        trial.create_api_client()
        .get(trial.build_url("amendments:api-impact-participants", report))
        .json()["results"][0]["detail"]
    )
    (moved,) = detail["visits"]
    assert (moved["kind"], moved["old"]["target"], moved["new"]["target"]) == (
        "moved",
        str(get_relative_date(35)),
        str(get_relative_date(42)),
    )
    assert {entry["kind"] for entry in detail["queue"]} == {"held"}
    assert detail["queue_on_consent"][-1]["new_battery_oid"] is not None
    assert detail["consents_owed"] == ["Main consent"]


def test_a_cohort_narrows_the_counts_and_the_rows(trial):
    report, api = run_amendment_analysis(trial, WEEK_10).impact_report, trial.create_api_client()
    definition = {"inclusion": [{"kind": "age", "over": 65}]}
    cohort = create_cohort(study=trial.study, actor=trial.dm, values={"name": "Older", **definition}).pk
    assert list_participant_ids(trial, report, cohort=cohort) == ["P-2"]
    totals = api.get(trial.build_url("amendments:api-impact-report", report), {"cohort": cohort}).json()[
        "totals"
    ]
    assert [totals[kind] for kind in ("participants", "added", "not_applicable")] == [1, 0, 1]
    assert "of the cohort" in trial.create_client().get(report.get_absolute_url(), {"cohort": cohort}).text
    assert download_export(trial, report, "csv", cohort=cohort).count(b"P-") == 1
    assert (
        api.get(trial.build_url("amendments:api-impact-report", report), {"cohort": "x"}).status_code == 400
    )


def test_text_stays_text(trial):
    import_tables(trial, dm=f"USUBJID,SITEID,RFSTDTC\n=1+1,<b>,{get_relative_date(-1)}")
    report = run_amendment_analysis(trial, 'Add a visit called "=<script>" at Week 10').impact_report
    page = trial.create_client().get(report.get_absolute_url()).text
    assert ("=<script>" in page, "=&lt;script&gt;" in page, "<td>&lt;b&gt;</td>" in page) == (
        False,
        True,
        True,
    )
    assert b"'=1+1" in download_export(trial, report, "csv")
    book = load_workbook(io.BytesIO(download_export(trial, report, "xlsx")))
    assert book.sheetnames == ["About", "By site", "Changes", "Checklist", "Participants"]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value in ("=1+1", "=<script>")} == {"s"}


def set_blinded(study_fixture, blinded):
    Study.objects.filter(pk=study_fixture.study.pk).update(
        config=study_fixture.study.config | {"blinded": blinded}
    )


def test_nothing_stored_in_a_blinded_study_tells_of_an_arm(trial):
    report = run_amendment_analysis(trial, "Add a visit at Week 14 for the high dose arm").impact_report
    assert (report.withheld, report.totals["added"], report.tells_arms) == (["Week 14"], 0, False)
    stored = str(list(report.rows.values()))
    assert not [secret for secret in ("Week 14", "WEEK_14", "High", "Placebo") if secret in stored]


def test_an_unblinded_report_is_hidden_once_the_study_is_blinded(trial):
    set_blinded(trial, False)
    run = run_amendment_analysis(trial, "Add a visit at Week 14 for the high dose arm")
    report, api = run.impact_report, trial.create_api_client()
    assert list_participant_ids(trial, report, kind="added") == ["P-1"]
    set_blinded(trial, True)
    response_body = api.get(trial.build_url("amendments:api-impact-report", report)).json()
    assert (response_body["totals"], response_body["by_site"], response_body["narratives"]) == (
        None,
        None,
        {},
    )
    assert run.result["impact_report"]["totals"] is None
    assert api.get(trial.build_url("amendments:api-impact-participants", report)).status_code == 403
    assert api.get(trial.build_url("amendments:api-impact-export", report, "xlsx")).status_code == 403
    page = trial.create_client().get(report.get_absolute_url()).text
    assert ("P-1" in page, "made while the study was unblinded" in page) == (False, True)


def test_the_page_costs_the_same_queries_for_any_number(trial):
    def count_queries():
        url, browser = run_amendment_analysis(trial, WEEK_10).result["page"], trial.create_client()
        browser.get(url)
        with CaptureQueriesContext(connection) as captured:
            assert browser.get(url).status_code == 200
        return len(captured)

    baseline_count = count_queries()
    import_tables(
        trial,
        dm="USUBJID,SITEID,RFSTDTC\n"
        + "\n".join(f"Q-{n},{n % 30},{get_relative_date(-n)}" for n in range(60)),
    )
    assert count_queries() == baseline_count


def test_the_start_form_takes_each_source(trial):
    browser, url = trial.create_client(), trial.build_url("amendments:amendments")
    assert "This field is required" in browser.post(url, {"description": ""}).text
    assert "Choose either a file" in browser.post(url, {"protocol_document_id": ""}).text
    upload = SimpleUploadedFile("amended.pdf", SAMPLE_PROTOCOL.read_bytes())
    browser.post(url, {"protocol_document_id": "", "file": upload})
    run_jobs()
    first = ImpactReport.objects.get()
    assert (
        f'value="{first.changeset_id}" selected'
        in browser.get(url, {"changeset_id": first.changeset_id}).text
    )
    browser.post(url, {"changeset_id": first.changeset_id, "as_of": "2020-01-01"})
    run_jobs()
    assert next((r.title, r.as_of.year) for r in ImpactReport.objects.all()) == ("amended.pdf", 2020)


def test_a_preview_stores_nothing(trial):
    body = {"description": f"{WEEK_10}; double the dose"}
    response_body = (
        trial.create_api_client().post(trial.build_url("amendments:api-amendment-preview"), body).json()
    )
    assert (response_body["changes"][0]["name"], response_body["unread"][0]["text"]) == (
        "Week 10",
        "double the dose",
    )
    assert not trial.study.runs.exists()


def test_a_run_cancelled_while_writing_leaves_no_report(trial, monkeypatch):
    def cancel_at_second(self, text):
        if "1 of 3" in text:
            raise RunCancelledError

    monkeypatch.setattr(report_rows, "BATCH", 1)
    monkeypatch.setattr("ai_assistant.task.RunContext.report_progress", cancel_at_second)
    trial.run_task("amendment_analysis", description=WEEK_10)
    assert (ImpactReport.objects.count(), ImpactRow.objects.count()) == (0, 0)
