"""What a run with the model sends, as a share of the whole protocol.

Every request goes through the real SDK to the loopback server, which finds nothing to add. Both sides are
measured in bytes of text: prompts, schemas and repeated context against the text of every page.
"""

import json
import os
import statistics
from concurrent.futures import ProcessPoolExecutor

from ai_assistant.llm.client import send_requests
from ai_assistant.tasks.ingestion.llm.pipeline import run_ingestion_pipeline
from ai_assistant.tasks.ingestion.llm.schemas import (
    FormAnswers,
    ProseSchedule,
    ProtocolReviewOutput,
    ScheduleAnswers,
)
from documents.reading.reader import read
from tests.ai_assistant.llm.mock import MockClaude
from tests.benchmarks.report import report_metric
from tests.shared import CORPUS

EMPTY_RESPONSES = {
    ScheduleAnswers: {"choices": [], "timings": [], "conditions": []},
    ProseSchedule: {"visits": []},
    FormAnswers: {"forms": []},
    ProtocolReviewOutput: {"summary": "", "risks": []},
}


def measure_sent_fraction(path):
    reading = read(path)
    with MockClaude() as claude:
        os.environ.update(claude.environment)
        for output, answer in EMPTY_RESPONSES.items():
            claude.set_default_response(output, answer)
        assert all(reply.answer for reply in run_ingestion_pipeline(reading, send_requests).replies)
    sent = sum(len((request.text + json.dumps(request.schema)).encode()) for request in claude.requests)
    return sent / sum(len(page.text.encode()) for page in reading.pages)


def main():
    labels = {path.parent: json.loads(path.read_text()) for path in sorted(CORPUS.glob("*/gold.json"))}
    full = [
        protocol_directory / "protocol.pdf"
        for protocol_directory, gold in labels.items()
        if not gold["excerpt"]
    ]
    if not full:
        print("The protocol corpus is absent.")
        return
    with ProcessPoolExecutor(2) as pool:
        shares = list(pool.map(measure_sent_fraction, full))
    report_metric(
        f"Share of a protocol sent to the model: median of {len(full)}", 100 * statistics.median(shares), "%"
    )
    report_metric("Share of a protocol sent to the model: largest", 100 * max(shares), "%", at_most=20)


if __name__ == "__main__":
    main()
