"""Scores amendment sentences against CDISC_Pilot: `python -m tests.benchmarks.bench_sentences [FILE]`.

Each line of FILE is `{"text", "expected"}`, in the format that the shared language set's README describes.
"""

import json
import re
import sys
from collections import Counter
from itertools import product
from pathlib import Path

from ai_assistant.amendments.parser import parse_amendment
from ai_assistant.tasks.ingestion.propose import propose_design
from documents.reading.reader import read
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.artifacts.schedule import EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from tests.benchmarks.report import report_metric
from tests.shared import PILOT, SHARED


def build_pilot_design():
    return Design(proposal.artifact for proposal in propose_design(read(PILOT)).proposals)


def list_visit_changes(old, new, names):
    visit = (old or new).name if (old or new).target_day is None else (old or new).target_day
    if not new:
        return [{"op": "remove_visit", "visit": visit}]
    changes = [] if old else [{"op": "add_visit", "visit": visit}]
    old = old or new.model_copy(update={"forms": [], "window_before": None, "window_after": None})
    if old.target_day != new.target_day:
        changes.append({"op": "move_visit", "visit": visit, "day": new.target_day})
    elif old.name != new.name or old.mandatory != new.mandatory or old.arms != new.arms:
        changes.append({"op": "edit_visit", "visit": visit})
    if (old.window_before, old.window_after) != (new.window_before, new.window_after):
        changes.append(
            {"op": "set_window", "visit": visit, "before": new.window_before, "after": new.window_after}
        )
    for op, side, other in (("add_form", new, old), ("remove_form", old, new)):
        refs = [ref for ref in side.forms if ref not in other.forms]
        changes += [
            {"op": op, "visit": visit, "form": names.get_name(("form_def", r.form_oid))} for r in refs
        ]
    return changes


def list_changes(proposal, design, names):
    """Returns a proposal's changes in the format of `expected`."""
    old, new = design.by_key.get(proposal.artifact.key), None if proposal.remove else proposal.artifact
    if isinstance(proposal.artifact, StudyEventDef):
        return list_visit_changes(old, new, names)
    if isinstance(proposal.artifact, EligibilityCriterion):
        op = "reword_criterion" if old and new else "add_criterion" if new else "remove_criterion"
        return [{"op": op, **proposal.artifact.model_dump(include={"kind", "number", "text"})}]
    if isinstance(new, FormDef) and old and old.name == new.name:
        return [
            {"op": op, "form": old.name, "field": f"{field.name} {field.label}"}
            for op, side, other in (("add_field", new, old), ("remove_field", old, new))
            for field in side.fields
            if field not in other.fields
        ]
    # A new form counts where a visit gains it, and an edit check goes with the field that it checks.
    is_implied = (isinstance(new, FormDef) and not old) or (isinstance(old, Rule) and not new)
    return [] if is_implied else [{"op": f"edit_{proposal.artifact.artifact_type}"}]


def to_list(value):
    return value if isinstance(value, list) else [value]


def expand_expected(expected, design):
    for change in expected:
        keys = [key for key in ("visit", "form", "field", "number") if key in change]
        for values in product(*(to_list(change[key]) for key in keys)):
            single = change | dict(zip(keys, values, strict=True))
            like = single.pop("like", None)
            yield single
            for visit in design.visits:
                for ref in visit.forms if like is not None and like in (visit.target_day, visit.name) else []:
                    name = design.get_name(("form_def", ref.form_oid))
                    yield {"op": "add_form", "visit": single["visit"], "form": f"^{re.escape(name)}$"}


def is_match(expected, actual):
    def matches_member(key, value):
        if key in ("has", "lacks"):
            return all(
                bool(re.search(p, actual["text"], re.IGNORECASE)) == (key == "has") for p in to_list(value)
            )
        return (
            re.search(value, actual[key], re.IGNORECASE) if key in ("form", "field") else actual[key] == value
        )

    return expected["op"] == actual["op"] and all(matches_member(*member) for member in expected.items())


def score_sentence(text, expected, design):
    """Returns "right", "asked" or "wrong", and the details."""
    parsed = parse_amendment(text, design, design)
    names = design.with_changes(parsed.design)
    confident = [c for p in parsed.proposals if not p.questions for c in list_changes(p, design, names)]
    questions = [q.text for p in parsed.proposals for q in p.questions]
    reasons = [*questions, *(clause.why for clause in parsed.unread)]
    changes = [] if isinstance(expected, str) else list(expand_expected(expected, design))
    if not all(any(is_match(change, actual) for change in changes) for actual in confident):
        verdict = "wrong"
    elif expected == "question":
        verdict = "right" if reasons else "wrong"
    elif expected == "no_change":
        verdict = "asked" if reasons else "right"
    elif all(any(is_match(change, actual) for actual in confident) for change in changes) and not questions:
        verdict = "right"
    else:
        verdict = "asked" if reasons else "wrong"
    return verdict, [*confident, *dict.fromkeys(reasons)]


def score_file(path, design):
    verdicts = Counter()
    for case in map(json.loads, filter(str.strip, path.read_text(encoding="utf-8").splitlines())):
        verdict, details = score_sentence(case["text"], case["expected"], design)
        verdicts[verdict] += 1
        if verdict != "right":
            print(f"{verdict}: {case['text']}\n    {details}")
    return verdicts


if __name__ == "__main__":
    pilot = build_pilot_design()
    for file in map(Path, sys.argv[1:] or [SHARED / "language" / "amendments.jsonl"]):
        counts = score_file(file, pilot)
        report_metric(
            f"{file.name}: right, of {counts.total()}", counts["right"], at_least=0.8 * counts.total()
        )
        report_metric(f"{file.name}: asked", counts["asked"])
        report_metric(f"{file.name}: wrong", counts["wrong"], at_most=0)
