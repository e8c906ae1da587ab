"""Times the build documents for a 300-form design, and checks them on every corpus protocol's design.

Set METRICIS_USDM4_PYTHON to an interpreter that has the usdm4 package to validate the USDM exports too.
"""

import io
import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tests.benchmarks import installation  # noqa: F401  # isort: skip
import pyreadstat

from ai_assistant.tasks.ingestion.build_check import compare_with_build
from ai_assistant.tasks.ingestion.propose import propose_design
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from metricis.design.artifacts.forms import Rule
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.exchange import formats
from metricis.exchange.archive import extract_zip
from metricis.exchange.documents.checks import iter_form_checks
from tests.benchmarks.bench_exchange import iter_corpus_readings
from tests.benchmarks.report import measure_seconds, report_metric
from tests.metricis.exchange.checked_design import CHECKED_DESIGN
from tests.metricis.exchange.redcap_interpreter import iter_case_agreements
from tests.metricis.exchange.samples import DRAFT, export_design
from tests.shared import STANDARDS

DOCUMENTS = [name for name, entry in formats.FORMATS.items() if entry.is_document]
USDM4_SCRIPT = """
import json, sys, usdm4
validator = usdm4.USDM4()
print(json.dumps([
    sorted({row["rule_id"] for row in validator.validate(path).to_dict() if row["level"] != "Warning"})
    for path in sys.argv[1:]
]))
"""


def build_large_design(form_count=300, visit_count=30):
    """Each form has the 16 fields and 8 edit checks of the three forms in `CHECKED_DESIGN`."""
    fields = [field for form in CHECKED_DESIGN.forms for field in form.fields]
    forms = [
        CHECKED_DESIGN.forms[1].model_copy(
            update={"form_oid": f"F.N{n}", "name": f"Form {n}", "fields": fields}
        )
        for n in range(form_count)
    ]
    rules = [
        rule.model_copy(update={"rule_oid": f"{rule.oid}.{form.oid}", "form_oid": form.oid})
        for form in forms
        for rule in CHECKED_DESIGN.all(Rule)
    ]
    visits = [
        StudyEventDef(
            event_oid=f"SE.W{n}",
            name=f"Week {n}",
            target_day=7 * n,
            forms=[FormRef(form_oid=form.oid) for form in forms[n % 5 :: 5]],
        )
        for n in range(visit_count)
    ]
    return Design([*forms, *rules, *visits])


def measure_speed():
    design = build_large_design()
    for name in DOCUMENTS:
        seconds = measure_seconds(lambda name=name: export_design(design, name).content)
        report_metric(f"{formats.FORMATS[name].title} of 300 forms", seconds, "s", at_most=10)


def count_build_disagreements(reading, design):
    """Checks a design's own blinded REDCap export against its protocol, which should find nothing."""
    build = formats.read_design(
        export_design(design, "redcap", replace(DRAFT, is_blinded=True)).content
    ).design
    result = compare_with_build(reconcile_proposals(propose_design(reading), build), design, build, "redcap")
    return sum(len(group["disagreements"]) for group in result["groups"])


def measure_corpus(readings):
    counts, designs, disagreements = Counter(), {}, []
    for name, reading in readings:
        design = designs[name] = Design(proposal.artifact for proposal in propose_design(reading).proposals)
        counts["exported"] += all(export_design(design, each).content for each in formats.FORMATS)
        outcomes = {
            c.identifier: set() for f in iter_form_checks(design) for c in f.checks if c.kind != "Calculation"
        }
        for check, case, agrees in iter_case_agreements(design):
            outcomes.get(check.identifier, set()).add(case.passes)
            counts.update(cases=1, agreements=agrees)
        counts.update(checks=len(outcomes), tested=sum(len(found) == 2 for found in outcomes.values()))
        disagreements.append(count_build_disagreements(reading, design))
    for label, value, total in (
        ("Protocol designs that export in every format", counts["exported"], len(designs)),
        ("Checks with a passing and a failing case", counts["tested"], counts["checks"]),
        ("Cases on which the exported REDCap logic agrees", counts["agreements"], counts["cases"]),
    ):
        report_metric(label, value, f"of {total}", at_least=total)
    report_metric("False disagreements for a faithful REDCap build, mean", sum(disagreements) / len(designs))
    return designs


def measure_usdm4(designs, python):
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory) / f"{name}.json" for name in designs]
        for path, design in zip(paths, designs.values(), strict=True):
            path.write_bytes(export_design(design, "usdm").content)
        output = subprocess.run([python, "-c", USDM4_SCRIPT, *paths], capture_output=True, check=True).stdout
    failures = json.loads(output.splitlines()[-1])
    print(f"Failing usdm4 rules: {dict(Counter(rule for rules in failures for rule in rules).most_common())}")
    passing_count = sum(len(rules) <= 3 for rules in failures)
    report_metric(
        "USDM exports that fail at most 3 error rules", passing_count, f"of {len(paths)}", at_least=len(paths)
    )
    report_metric("Most error rules that one USDM export fails", max(map(len, failures)))


def compare_with_pilot(design):
    files = extract_zip(export_design(design, "sdtm-trial-design").content)
    for domain, column in {"ta": "EPOCH", "ti": "IETESTCD", "ts": "TSPARMCD", "tv": "VISITNUM"}.items():
        ours = pyreadstat.read_xport(io.BytesIO(files[f"{domain}.xpt"]))[0]
        real = pyreadstat.read_xport(STANDARDS / "pilot" / f"{domain}.xpt", encoding="cp1252")[0]
        ours = ours[ours.TSVAL != ""] if domain == "ts" else ours
        actual, expected = ({str(value).upper() for value in frame[column]} for frame in (ours, real))
        report_metric(
            f"The Pilot's {column} values that {domain}.xpt has",
            len(actual & expected),
            f"of {len(expected)}",
        )


if __name__ == "__main__":
    measure_speed()
    if STANDARDS.is_dir():
        corpus_designs = measure_corpus(iter_corpus_readings())
        compare_with_pilot(corpus_designs["CDISC_Pilot"])
        if usdm4_python := os.environ.get("METRICIS_USDM4_PYTHON"):
            measure_usdm4(corpus_designs, usdm4_python)
