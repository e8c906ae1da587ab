"""Times import and export of the largest real designs, and checks that every protocol's design exports as
valid files.
"""

from ai_assistant.tasks.ingestion.propose import propose_design
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from documents.reading.model import UnreadableDocumentError
from documents.reading.reader import read
from metricis.design.design import Design
from metricis.design.diff import diff_designs
from metricis.exchange import formats
from metricis.exchange.importing import propose_import
from tests.benchmarks.report import measure_seconds, report_metric
from tests.metricis.exchange.samples import LOSSLESS, assert_odmlib_loads, assert_schema_valid, export_design
from tests.shared import CORPUS, STANDARDS


def measure_speed():
    dictionary = (STANDARDS / "redcap" / "bridge2ai_voice_dictionary.csv").read_bytes()
    design = formats.read_design(dictionary).design
    importing = measure_seconds(lambda: propose_import(formats.read_design(dictionary), Design()), 3)
    report_metric("Import the 1,903-field dictionary", importing, "s", at_most=3)
    again = measure_seconds(lambda: propose_import(formats.read_design(dictionary), design), 3)
    report_metric("Import it again, over itself", again, "s", at_most=3)
    for name, entry in formats.FORMATS.items():
        exporting = measure_seconds(lambda name=name: export_design(design, name).content, 3)
        report_metric(f"Export it as {entry.title}", exporting, "s", at_most=1)
    for path in ("odm/examples/openclinica3_juno.xml", "usdm/Alexion_NCT04573309_Wilsons.json"):
        content = (STANDARDS / path).read_bytes()
        report_metric(
            f"Import {path}", measure_seconds(lambda content=content: formats.read_design(content), 3), "s"
        )


def iter_corpus_readings():
    for path in sorted(CORPUS.glob("*/protocol.pdf")):
        try:
            reading = read(path)
        except UnreadableDocumentError:
            continue
        if reading.schedules:
            yield path.parent.name, reading


def assert_round_trips(design):
    for name in [*LOSSLESS, "redcap"]:
        content = export_design(design, name).content
        assert_schema_valid(content, name)
        if name.startswith("odm"):
            assert_odmlib_loads(content, name)
        proposals = propose_import(formats.read_design(content), design).proposals
        assert not any(p.remove for p in proposals)
        assert not diff_designs(design, design.with_changes(p.artifact for p in proposals))


def measure_corpus():
    total = valid_count = stable_count = 0
    for name, reading in iter_corpus_readings():
        design = Design(proposal.artifact for proposal in propose_design(reading).proposals)
        total += 1
        try:
            assert_round_trips(design)
            valid_count += 1
        except Exception as error:
            print(f"{name}: {error!r:.300}")
        again = reconcile_proposals(propose_design(reading), design).proposals
        stable_count += all(not p.remove and p.artifact == design.by_key.get(p.artifact.key) for p in again)
    report_metric(
        "Protocol designs that export valid and import unchanged", valid_count, f"of {total}", at_least=total
    )
    report_metric(
        "Protocols that propose nothing when read again", stable_count, f"of {total}", at_least=total
    )


if __name__ == "__main__":
    if not STANDARDS.is_dir():
        print("Skipped: the standards data is absent.")
    else:
        measure_speed()
        measure_corpus()
