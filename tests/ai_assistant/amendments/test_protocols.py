"""Analyses of amended copies of the sample protocol, against the design ingested from the original."""

import importlib.util
from pathlib import Path

import pytest

from ai_assistant.amendments.section_diff import find_changed_sections
from documents.reading.model import DocumentSection
from tests.ai_assistant.amendments.helpers import run_amendment_analysis

SCRIPT = Path(__file__).parents[3] / "scripts" / "sample_protocol.py"


@pytest.fixture
def upload_amended_protocol(study_fixture, tmp_path):
    """Uploads the sample protocol, after `amend` has changed the script's tables."""

    def upload_protocol(amend=lambda script: None):
        spec = importlib.util.spec_from_file_location("sample_protocol", SCRIPT)
        script = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(script)
        script.OUTPUT_PATH = tmp_path / "protocol.pdf"
        amend(script)
        script.main()
        return study_fixture.upload_document(script.OUTPUT_PATH.read_bytes()).pk

    original = upload_protocol()
    study_fixture.publish_version(
        study_fixture.apply_changeset(
            study_fixture.run_task("protocol_ingestion", protocol_document_id=original).output_changeset
        )
    )
    upload_protocol.original = original
    return upload_protocol


def edit_schedule_and_dose(script):
    """Remove Week 2 and add Week 8, which renumbers Week 4. Rename Follow-up, and change the dose."""
    for row, cell in zip(script.HEADER, ["", "4", "8", "57", "±3"], strict=True):
        row[3:5] = [row[4], cell]
    script.HEADER[1][3], script.HEADER[0][7] = "3", "Safety follow-up"
    script.ROWS = {name: row[:2] + row[3:5] + row[4:] for name, row in script.ROWS.items()}
    script.SECTIONS["2 Study Design"][2] = "• MTX-114 15 mg once daily"


def add_risk_paragraph(script):
    script.SECTIONS["4 Assessments"].append("Liver injury has been reported with MTX-114.")


def test_an_amended_protocol_gives_only_what_changed(study_fixture, upload_amended_protocol):
    same = run_amendment_analysis(study_fixture, protocol_document_id=upload_amended_protocol.original)
    assert (same.impact_report.changes, same.output_changeset.items.count()) == ([], 0)
    assert "Nothing in the design changes" in study_fixture.create_client().get(same.result["page"]).text

    report = run_amendment_analysis(
        study_fixture, protocol_document_id=upload_amended_protocol(edit_schedule_and_dose)
    ).impact_report
    assert {c["oid"]: (c["action"], c["level"], c["need"]) for c in report.changes} == {
        "INFO.STUDY": ("update", "cosmetic", "nothing"),  # it lists the study drug with its doses
        "SE.WEEK_2": ("deprecate", "breaking", "notice"),
        "SE.WEEK_4": ("update", "cosmetic", "nothing"),
        "SE.WEEK_8": ("create", "compatible", "reconsent"),
        "SE.FOLLOW_UP": ("update", "cosmetic", "nothing"),
        "ARM.MTX_114_10_MG_ONCE_DAILY": ("update", "breaking", "reconsent"),
    }

    run = run_amendment_analysis(
        study_fixture, protocol_document_id=upload_amended_protocol(add_risk_paragraph)
    )
    (plan,) = run.output_changeset.items.all()
    assert (plan.status, "in “4 Assessments”." in plan.questions[0]["text"]) == ("needs_input", True)
    assert "Its text differs" in study_fixture.create_client().get(run.result["page"]).text


@pytest.mark.parametrize(
    ("text", "differs"),
    [
        ("Take 1.5 mg with a light\nbreak-\nfast. Rest.", False),
        ("Take 15 mg with a light breakfast. Rest.", True),
        ("Take 1.5 mg with a light breakfast.", True),
    ],
)
def test_only_a_change_of_words_counts(text, differs):
    old = DocumentSection("5", "Dosing", 1, 1, "Take 1.5 mg with a light breakfast. Rest.")
    assert (
        find_changed_sections([old], [DocumentSection("6", "Dosing", 2, 2, text)]) == ["“6 Dosing”"] * differs
    )


def test_a_pasted_summary_of_changes_is_checked_in_the_report(study_fixture, upload_amended_protocol):
    run = run_amendment_analysis(
        study_fixture,
        protocol_document_id=upload_amended_protocol(edit_schedule_and_dose),
        summary_of_changes="A Week 8 visit was added. The Week 12 window was widened.",
    )
    assert [entry["status"] for entry in run.impact_report.comparison["stated"]] == ["found", "not_found"]
    page = study_fixture.create_client().get(run.result["page"]).text
    assert "Week 2" in page.partition("Found, but not stated")[2].partition("</ul>")[0]
