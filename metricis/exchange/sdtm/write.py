"""Writes the trial design datasets as a zip of transport files, with the list of what they lack."""

from datetime import UTC

from metricis.design.design import Design
from metricis.exchange.archive import NOTICE_FILENAME, create_zip
from metricis.exchange.sdtm.transport import MAX_VALUE_LENGTH, to_ascii, write_transport_file
from metricis.exchange.sdtm.trial_design import TrialDesign
from metricis.exchange.study_facts import get_study_info
from metricis.exchange.types import ExportMetadata, ProgressCallback, WriterOutput

DATASETS = {
    "TA": ("Trial Arms", "ARMCD ARM TAETORD ETCD ELEMENT TABRANCH TATRANS EPOCH"),
    "TE": ("Trial Elements", "ETCD ELEMENT TESTRL TEENRL TEDUR"),
    "TI": ("Trial Inclusion/Exclusion Criteria", "IETESTCD IETEST IECAT TIRL"),
    "TS": ("Trial Summary", "TSSEQ TSPARMCD TSPARM TSVAL TSVALNF"),
    "TV": ("Trial Visits", "VISITNUM VISIT VISITDY ARMCD ARM TVSTRL TVENRL"),
}
LABELS = {
    "STUDYID": "Study Identifier",
    "DOMAIN": "Domain Abbreviation",
    "ARMCD": "Planned Arm Code",
    "ARM": "Description of Planned Arm",
    "TAETORD": "Planned Order of Element within Arm",
    "ETCD": "Element Code",
    "ELEMENT": "Description of Element",
    "TABRANCH": "Branch",
    "TATRANS": "Transition Rule",
    "EPOCH": "Epoch",
    "TESTRL": "Rule for Start of Element",
    "TEENRL": "Rule for End of Element",
    "TEDUR": "Planned Duration of Element",
    "IETESTCD": "Incl/Excl Criterion Short Name",
    "IETEST": "Inclusion/Exclusion Criterion",
    "IECAT": "Inclusion/Exclusion Category",
    "TIRL": "Inclusion/Exclusion Criterion Rule",
    "TSSEQ": "Sequence Number",
    "TSPARMCD": "Trial Summary Parameter Short Name",
    "TSPARM": "Trial Summary Parameter",
    "TSVAL": "Parameter Value",
    "TSVALNF": "Parameter Value Null Flavor",
    "VISITNUM": "Visit Number",
    "VISIT": "Visit Name",
    "VISITDY": "Planned Study Day of Visit",
    "TVSTRL": "Visit Start Rule",
    "TVENRL": "Visit End Rule",
}


def write_datasets(design: Design, stamp: ExportMetadata, report_progress: ProgressCallback) -> WriterOutput:
    trial, files = TrialDesign(design), {}
    study_id = to_ascii(get_study_info(design).protocol_number or stamp.study)[:MAX_VALUE_LENGTH]
    for index, (domain, (label, variables)) in enumerate(DATASETS.items()):
        report_progress(index, len(DATASETS))
        rows = [{"STUDYID": study_id, "DOMAIN": domain} | row for row in trial.datasets[domain]]
        labels = {}
        for variable in ("STUDYID", "DOMAIN", *variables.split()):
            labels[variable] = LABELS[variable]
            if variable == "TSVAL":  # A long value continues in TSVAL1, TSVAL2 and so on
                continuations = (
                    name for row in rows for name in row if name.startswith("TSVAL") and name not in LABELS
                )
                labels |= {name: f"Parameter Value {name.removeprefix('TSVAL')}" for name in continuations}
        files[f"{domain.lower()}.xpt"] = write_transport_file(
            domain, label, labels, rows, stamp.time.astimezone(UTC)
        )
    gaps = trial.gaps.list_entries()
    lines = [line for gap in gaps for line in ("", gap.what, *(f"- {example}" for example in gap.examples))]
    files[NOTICE_FILENAME] = "\n".join([stamp.notice, "", "To complete or confirm:", *lines, ""]).encode()
    return WriterOutput(create_zip(files), losses=gaps)
