"""`metricis extract`, from a file to what is printed."""

import json
import subprocess
import sys

import pytest

from documents.reading.model import ExtractedSchedule, Reading, ScheduleActivity, ScheduleMark, ScheduleVisit
from documents.reading.report import format_reading
from metricis.extract import run_extract_command
from tests.documents.reading.pdf.builders import PLAIN, TITLE, build_table, write_pdf
from tests.shared import ROOT

SCHEDULE = """
    Visit | Screening | Day 1 | Month 3 (±7 days) | Month 6 (±7 days) | 30 days after last dose
    Informed consent | X | | | |
    Vital signs | X | X | X | X | X
    ECG | X | X{a} | | X |
"""


@pytest.fixture
def protocol(tmp_path):
    return str(
        write_pdf(
            tmp_path / "protocol.pdf", TITLE, build_table(SCHEDULE), "{a} Only if clinically indicated."
        )
    )


def test_text(protocol, capsys):
    assert run_extract_command([protocol]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {
        "Table 1 Schedule of Activities (page 1)",
        "2 Day 1 day 0",
        "3 Month 3 day 91 ±7 ?",
        "5 Follow-up 30 days after last dose",
        "ECG X (X) . X .",
        "(X) ECG: Only if clinically indicated.",
        "Affects Month 3, Month 6.",
        "- A calendar month (30.44 days) (as read)",
    } <= set(lines)
    assert lines.count("? How long is a month in this protocol?") == 1


def test_json(protocol, capsys):
    assert run_extract_command(["--json", protocol]) == 0
    (found,) = json.loads(capsys.readouterr().out)["tables"]
    assert [visit["target_day"] for visit in found["visits"]] == [None, 0, 91, 183, None]
    assert [visit["needs_input"] for visit in found["visits"]] == [True, False, True, True, False]
    assert found["activities"][2]["conditions"] == {"1": "Only if clinically indicated."}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "is empty"), (b"%PDF-1.7\n1 0 obj", "damaged or truncated")],
)
def test_an_unreadable_file_names_the_cause(tmp_path, capsys, content, cause):
    path = tmp_path / "protocol.pdf"
    if content is not None:
        path.write_bytes(content)
    assert run_extract_command([str(path)]) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert not printed.out


def test_no_schedule(tmp_path, capsys):
    assert run_extract_command([str(write_pdf(tmp_path / "letter.pdf", "Dear colleague"))]) == 1
    assert "No Schedule of Activities was found" in capsys.readouterr().err


def test_a_documents_text_cannot_drive_the_terminal():
    schedule = ExtractedSchedule(
        "\x1b]0;title\x07",
        [],
        [ScheduleVisit([], "\x1b[2J")],
        [ScheduleActivity("\x9b31m", [ScheduleMark(0)])],
    )
    assert format_reading(Reading(schedules=[schedule])).replace("\n", "").isprintable()


def test_a_text_pdf_loads_no_heavy_library(tmp_path):
    path = write_pdf(tmp_path / "protocol.pdf", TITLE, build_table(PLAIN))
    command = [sys.executable, "-X", "importtime", "-m", "metricis", "extract", str(path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pypdfium2" in loaded
    assert loaded.isdisjoint({"django", "pydantic", "numpy", "PIL", "lxml", "openpyxl", "anthropic"})
