"""`metricis extract`: read a protocol with no database, key or server."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from documents.reading.model import Reading, ScheduleActivity, ScheduleVisit, UnreadableDocumentError
from documents.reading.pdf.page_text import prefetch_pages
from documents.reading.report import collect_questions, format_reading


def run_extract_command(argv: list[str]) -> int:
    """Returns 0 if a schedule was read, 1 if none was found, and 2 if the file is unreadable."""
    parser = argparse.ArgumentParser(prog="metricis extract", description="Print a protocol's schedules.")
    parser.add_argument("file", type=Path, help="a PDF, Word (.docx), Excel (.xlsx) or CSV file")
    parser.add_argument("--json", action="store_true", help="print JSON, with citations and footnotes")
    parser.add_argument(
        "--proposals", action="store_true", help="print, as JSON, what ingestion proposes for an empty study"
    )
    parser.add_argument("--model", action="store_true", help="have the configured model check the reading")
    arguments = parser.parse_args(argv)
    try:
        with prefetch_pages(arguments.file) as prefetch:
            # Imported here so that the second core reads pages while this one loads the parsers.
            from documents.reading.reader import read

            reading = read(arguments.file, _show_progress, prefetch)
        if arguments.model:
            from ai_assistant.tasks.ingestion.standalone import read_with_model

            reading = read_with_model(reading, arguments.file)
    except UnreadableDocumentError as error:
        _show_progress("")
        print(f"{arguments.file}: {error}", file=sys.stderr)
        return 2
    _show_progress("")
    if arguments.proposals:
        _print_output(json.dumps(serialize_proposals(reading)))
    elif arguments.json:
        _print_output(json.dumps(serialize_reading(reading), default=asdict))
    else:
        _print_output(format_reading(reading))
    if not reading.schedules:
        needs = "It needs a row for each activity, a column for each visit and marks where they meet."
        print(f"{arguments.file}: No Schedule of Activities was found. {needs}", file=sys.stderr)
        return 1
    return 0


def _print_output(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show_progress(message: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)


def serialize_proposals(reading: Reading) -> dict[str, Any]:
    """The `--proposals` output. The import is deferred so that the other outputs do not load Pydantic."""
    from ai_assistant.tasks.ingestion.propose import propose_design

    proposed = propose_design(reading)
    return {
        "items": [
            {
                "artifact_type": proposal.artifact.artifact_type,
                "after_state": proposal.artifact.dump_state(),
                "status": "needs_input" if proposal.questions else "pending",
                "rationale": proposal.rationale,
                "sources": [source.model_dump(exclude_defaults=True) for source in proposal.sources],
                "questions": [question.text for question in proposal.questions],
            }
            for proposal in proposed.proposals
        ],
        "summary": proposed.summary,
        "risk_flags": [flag.model_dump(exclude_defaults=True) for flag in proposed.risk_flags],
    }


def serialize_reading(reading: Reading) -> dict[str, Any]:
    """The `--json` output. Nested dataclasses are left for `json.dumps` to convert with `asdict`."""
    return {
        "tables": [
            {
                "title": schedule.title,
                "scope": schedule.scope,
                "pages": schedule.pages,
                "visits": [_serialize_visit(visit) for visit in schedule.visits],
                "activities": [_serialize_activity(activity) for activity in schedule.activities],
                "notes": [{"mark": n.mark, "text": n.text, "page": n.place.page} for n in schedule.notes],
            }
            for schedule in reading.schedules
        ],
        "facts": reading.facts,
        "questions": [ambiguity for ambiguity, _ in collect_questions(reading)],
        "problems": reading.problems,
    }


def _serialize_visit(visit: ScheduleVisit) -> dict[str, Any]:
    return {
        "header": visit.header,
        "name": visit.name,
        **asdict(visit.timing),
        "needs_input": bool(visit.doubts),
        "explanation": visit.explanation,
        "condition": visit.condition,
        "assumptions": visit.assumptions,
        "parts": [_serialize_visit(part) for part in visit.parts],
        "notes": [note.text for note in visit.notes],
        "page": visit.place.page,
        "bbox": visit.place.bbox,
    }


def _serialize_activity(activity: ScheduleActivity) -> dict[str, Any]:
    return {
        "name": activity.name,
        "group": activity.group,
        "visits": [mark.visit for mark in activity.marks],
        "conditions": {mark.visit: mark.condition for mark in activity.marks if mark.condition},
        "footnotes": {
            mark.visit: [note.mark for note in mark.notes] for mark in activity.marks if mark.notes
        },
        "notes": [note.text for note in activity.notes],
        "needs_input": bool(activity.doubts),
        "page": activity.place.page,
        "bbox": activity.place.bbox,
    }
