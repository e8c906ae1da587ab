"""Scores the built-in planner's answers on the CDISC Pilot's participants.

    python -m tests.benchmarks.bench_questions [FILE ...]

Each line of a file is `{"text", "count"}`. A question is right if the last step with a `count` gives that
count, asked if no step has a count, and otherwise wrong. A `count` of null means that asking is right. The
questions go through the API, one after another in one conversation.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import tests.benchmarks.installation  # noqa: F401

# isort: split
from tests.benchmarks.report import report_metric
from tests.metricis.participants.pilot import load_pilot
from tests.shared import STANDARDS
from tests.study_fixture import StudyFixture, run_jobs

DEFAULT_FILES = [
    STANDARDS.parent / "language" / "questions.jsonl",
    Path(__file__).with_name("questions.jsonl"),
]


def ask_question(study_fixture, api, text):
    """Return the answer's count, or None, and its description."""
    response = api.post(study_fixture.build_url("plans:api-plans"), {"request": text})
    plan = response.json()
    if response.status_code == 400:
        return None, plan["detail"]
    if plan["status"] == "pending":
        api.post(study_fixture.build_url("plans:api-plan-approve", plan["id"]))
    run_jobs()
    steps = api.get(study_fixture.build_url("plans:api-plan", plan["id"])).json()["steps"]
    results = [step["result"] or {} for step in steps]
    counts = [result["count"] for result in results if "count" in result]
    if not counts:
        return None, results[-1].get("summary", steps[-1]["error"])
    return counts[-1], "; ".join(line for step in steps for line in step["details"])


def score_file(study_fixture, path):
    api, verdicts = study_fixture.create_api_client(), Counter()
    for case in map(json.loads, filter(str.strip, path.read_text().splitlines())):
        count, description = ask_question(study_fixture, api, case["text"])
        verdict = "right" if count == case["count"] else "asked" if count is None else "wrong"
        verdicts[verdict] += 1
        if verdict != "right":
            print(f"{verdict}: {case['text']}\n    expected {case['count']}, got {count}: {description}")
    label = f"{path.parent.name}/{path.name}, {verdicts.total()} questions"
    report_metric(f"{label}: right", verdicts["right"])
    report_metric(f"{label}: asked", verdicts["asked"])
    report_metric(f"{label}: wrong", verdicts["wrong"], at_most=0)


def main():
    if not (STANDARDS / "pilot").exists():
        print("Skipped: the CDISC Pilot's data is absent.")
        return
    study_fixture = StudyFixture("CDISC Pilot")
    load_pilot(study_fixture)
    run_jobs()
    for path in map(Path, sys.argv[1:]) if sys.argv[1:] else filter(Path.exists, DEFAULT_FILES):
        score_file(study_fixture, path)


if __name__ == "__main__":
    main()
