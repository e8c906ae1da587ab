"""`metricis extract --model`: the path that a run takes, with no database."""

import sys
from dataclasses import replace
from pathlib import Path

from ai_assistant.llm.client import send_requests
from ai_assistant.llm.reply import TokenUsage
from ai_assistant.tasks.ingestion.llm.evidence import strip_data_file_text
from ai_assistant.tasks.ingestion.llm.pipeline import run_ingestion_pipeline
from ai_assistant.tasks.ingestion.llm.risk_flags import build_injection_flags
from documents.reading.model import Reading, ReadingProblem

# A run's other flags repeat the reading's own problems, or are advice on the design.
REPORTED_FLAG_CODES = ("model_not_used", "model_ungrounded", "identifiers_withheld", "schedule_from_prose")


def read_with_model(reading: Reading, path: Path) -> Reading:
    """The reading with Claude's checked answers. If Claude was not used, its `problems` say why."""
    combined = run_ingestion_pipeline(strip_data_file_text(reading, path), send_requests)
    flags = [flag for flag in combined.proposed.risk_flags if flag.code in REPORTED_FLAG_CODES]
    problems = [
        ReadingProblem(flag.message, flag.source.page if flag.source else None)
        for flag in [*build_injection_flags(reading, None), *flags]
    ]
    # Printed to stderr so that someone who only scores the JSON knows whether Claude was used.
    used = sum((reply.usage for reply in combined.replies), TokenUsage()).total
    for note in dict.fromkeys(reply.note for reply in combined.replies):
        print(note, file=sys.stderr)
    if used:
        print(f"It used {used:,} tokens.", file=sys.stderr)
    return replace(reading, schedules=combined.reading.schedules, problems=[*reading.problems, *problems])
