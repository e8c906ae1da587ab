"""Derive the library's cdash.json and laboratory_tests.json from CDISC's published sources.

Usage: python scripts/derive_form_library.py DIRECTORY, where DIRECTORY holds the two source files.
Questionnaires and functional tests (QS, FT) are left out, since they may have other owners.
"""

import csv
import gzip
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from metricis.text.phrase_index import build_phrase_key

Field = dict[str, Any]

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "metricis" / "design" / "library" / "cdash.json"
TESTS_PATH = OUTPUT_PATH.with_name("laboratory_tests.json")
# Shorter test names are abbreviations, which mean other things too.
MIN_TEST_NAME_LENGTH = 6
CREDIT = (
    "Derived from CDISC's draft CRF specializations of 2025-12-31 (github.com/cdisc-org/COSMoS, CC BY 4.0, "
    "creativecommons.org/licenses/by/4.0) and CDISC SDTM Controlled Terminology of 2025-03-25, published by "
    "NCI Enterprise Vocabulary Services. Selected, reworded, corrected and extended for Metricis; "
    "not endorsed by CDISC."
)

# Blocks taken from a source group: the group, and the items kept, in order.
GROUPS = {
    "AE": [
        ("AE", "AEYN"),
        ("AE_DENORMALIZED", "AETERM AESTDAT AEONGO AEENDAT AESEV AESER AESDTH AESLIFE AESHOSP AESDISAB"),
        ("AE_DENORMALIZED", "AESCONG AESMIE AEREL AEACN AEACNOTH AEOUT"),
    ],
    "CM": [
        ("CM", "CMYN"),
        ("CMFREE_NORMALIZED", "CMTRT CMINDC CMDSTXT CMDOSU CMDOSFRQ CMROUTE CMSTDAT CMPRIOR CMONGO CMENDAT"),
    ],
    "MH": [("MH", "MHYN"), ("MEDHISTFREE_NORMALIZED", "MHTERM MHSTDAT MHONGO MHENDAT")],
    "DM": [
        ("BRTHDTC", "BRTHDAT"),
        ("AGE", "AGE AGEU"),
        ("SEX", "SEX"),
        ("ETHNIC", "ETHNIC"),
        ("RACE", "RACE RACEOTH"),
    ],
    "CONSENT": [("CONSENT", "DSSTDAT")],
    "RAND": [("RAND", "DSSTDAT")],
    "IE": [("INCLEXCLYN", "IEDAT IEYN")],
    "EC": [
        ("EC", "ECYN"),
        ("EXPOSCOLL_DENORMALIZED", "ECTRT ECREFID ECSTDAT ECSTTIM ECENDAT ECENTIM ECDSTXT ECDOSU ECDOSFRQ"),
        ("EXPOSCOLL_DENORMALIZED", "ECROUTE ECDOSADJ ECADJ"),
    ],
    "VS": [("VSPERF", "VSPERF VSDAT")],
    "VSPOS": [("SYSBP_DENORMALIZED", "SYSBP_VSPOS")],
    "EG": [("EGPERF", "EGPERF EGDAT")],
    "EGINTP": [("EGINTP_DENORMALIZED", "EGINTP_EGORRES EGCLSIG")],
    "XRAY": [("XRAYCHEST_SHORT", "PROCCUR PRSTDAT")],
}
SUBSTANCES = {"ALCOHOL": "ALCOHOLHX", "CAFFEINE": "CAFFEINEHX", "TOBACCO": "TOBACCOHX"}
# Source groups that are one result and its unit.
RESULTS = """
SYSBP DIABP PULSE HR RESP TEMP HEIGHT WEIGHT BMI WSTCIR OXYSAT EGHRMN PRAG QRSAG QTAG QTCFAG RRAG
HGBBLD HCTBLD RBCBLD WBCBLD PLATBLD NEUTBLD MONOBLD EOSBLD BASOBLD MCV MCH MCHC PTPPP
SODIUMBLD KBLD CLBLD BICARBBLD CABLD PHOSSERPL UREANSERPL CREATSERPL URATESERPL GLUCBLD ALBSERPL PROTSERPL
BILISERPL ALTSERPL ASTSERPL ALPSERPL GGTSERPL LDHSERPL CHOLSERPL HDLSERPL LDLSERPL TRIGSERPL
HBA1CHGBBLD CRPSERPL FERRITINSERPL TSHSERPL T3SERPL T4FRSERPL ALBCREATURIN PHURIN SPGRAVURIN
"""
QUALITATIVE_RESULTS = "NEGATIVE;POSITIVE"
DIPSTICK_RESULTS = "NEGATIVE;TRACE;1+;2+;3+;4+"
# Tests missing from the draft, built in the same way: the terminology's test code, and units or possible
# results.
ADDITIONAL_RESULTS = {
    "LYM": "10^9/L",
    "MG": "mg/dL;mmol/L",
    "INR": "RATIO",
    "APTT": "s",
    "FSH": "IU/L",
    "LH": "IU/L",
    "ESTRDIOL": "ng/L;pmol/L",
    "AMYLASE": "U/L",
    "LIPASET": "U/L",
    "INSULIN": "mIU/L;pmol/L",
    "CPEPTIDE": "ug/L;nmol/L",
    "GFRE": "mL/min/1.73 m2",
    "CLCTONN": "ng/L;pmol/L",
    "BNPPRONT": "ng/L;pmol/L",
}
QUALITATIVE_TESTS = dict.fromkeys(
    ["ETHANOL", "AMPHET", "BARB", "BNZDZPN", "CANNAB", "COCAINE", "OPIATE"], QUALITATIVE_RESULTS
)
DIPSTICK_TESTS = ["PROT", "GLUC", "KETONES", "OCCBLD", "BILI", "NITRITE", "LEUKASE"]
# Blocks that the draft lacks, from CDASH's variables: name, question, type or code list, and SDTM target.
CUSTOM_BLOCKS = {
    "DS": [
        ("DSDECOD", "What was the subject's status?", "NCOMPLT", "DSDECOD"),
        ("DSTERM", "Details", "text", "DSTERM"),
        ("DSSTDAT", "What was the date of completion or discontinuation?", "date", "DSSTDTC"),
    ],
    "SS": [
        ("SSDAT", "Date of assessment", "date", "SSDTC"),
        ("SURVSTAT_SSORRES", "What is the subject's survival status?", "SSTATRS", "SSORRES"),
    ],
    "IEFAILED": [("IETESTCD", "Which criteria were not met?", "text", "IETESTCD")],
    "LBFAST": [("LBFAST", "Was the subject fasting?", "NY", "LBFAST")],
    "LBSPEC": [("LBSPEC", "Specimen", "SPECTYPE", "LBSPEC")],
}
# The usual terms of code lists that are too long to offer whole.
SHORT_LISTS = {
    "NY": "N;Y",
    "SSTATRS": "ALIVE;DEAD;UNKNOWN",
    "SPECTYPE": "SERUM;URINE",
    "UNIT": "mg;ug;g;mL;IU;mg/kg;mg/m2;TABLET;CAPSULE;PATCH;PUFF;VIAL",
    "FREQ": "ONCE;QD;BID;TID;QID;QOD;EVERY WEEK;EVERY 2 WEEKS;EVERY 3 WEEKS;EVERY 4 WEEKS;QM;PRN;UNKNOWN",
    "ROUTE": "ORAL;INTRAVENOUS;SUBCUTANEOUS;INTRAMUSCULAR;TOPICAL;TRANSDERMAL;RESPIRATORY (INHALATION);NASAL;"
    "OPHTHALMIC;INTRAVITREAL;RECTAL;VAGINAL;SUBLINGUAL;UNKNOWN",
    "NCOMPLT": "COMPLETED;ADVERSE EVENT;DEATH;LACK OF EFFICACY;LOST TO FOLLOW-UP;PHYSICIAN DECISION;"
    "PREGNANCY;PROGRESSIVE DISEASE;PROTOCOL DEVIATION;SCREEN FAILURE;STUDY TERMINATED BY SPONSOR;"
    "WITHDRAWAL BY SUBJECT",
}
# Corrections of errors in the draft.
UNIT_OVERRIDES = {"BMI": "kg/m2", "WEIGHT": "kg;LB", "HEIGHT": "cm;in", "WSTCIR": "cm;in"}
UNIT_OVERRIDES |= dict.fromkeys(["PRAG", "QRSAG", "QTAG", "QTCFAG"], "ms") | {"T4FRSERPL": "ng/dL;pmol/L"}
UNIT_OVERRIDES |= {"ALBCREATURIN": "g/kg;g/mol"}
FIELD_OVERRIDES: dict[str, Field] = {
    "AEACN": {"data_type": "choice"},
    "AEONGO": {"label": "Is the adverse event ongoing?", "code_list": "NY"},
    "AEENDAT": {"required": False},
    "ECENDAT": {"required": False},
    "PRAG_EGORRES": {"label": "PR Interval, Aggregate"},
    "RRAG_EGORRES": {"label": "RR Interval, Aggregate"},
    "TSH_LBORRES": {"label": "TSH (Thyrotropin)"},
    "MHONGO": {"label": "Ongoing"},
    "PROCCUR": {"label": "Was the chest X-ray performed?"},
    "SYSBP_VSPOS": {"name": "VSPOS", "label": "Position of the subject"},
    "RACE": {"label": "What is the race of the subject?"},
    "RACEOTH": {"required": False},
    "EGCLSIG": {"show_if": '[EGINTP_EGORRES] = "ABNORMAL"'},
    "IETESTCD": {"show_if": '[IEYN] = "N"'},
    "ECADJ": {"show_if": '[ECDOSADJ] = "Y"'},
}
SERIOUSNESS_FIELDS = ["AESDTH", "AESLIFE", "AESHOSP", "AESDISAB", "AESCONG", "AESMIE"]
FIELD_OVERRIDES |= {name: {"show_if": '[AESER] = "Y"'} for name in SERIOUSNESS_FIELDS}
DATA_TYPES = {"decimal": "float"}


class CdiscSources:
    def __init__(self, source_directory: Path) -> None:
        self.items: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        with (source_directory / "cdisc_crf_specializations_draft.csv").open(encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                self.items[row["crf_group_id"]][row["crf_item"]] = row
        with gzip.open(
            next(source_directory.glob("sdtm_terminology_*.txt.gz")), "rt", encoding="utf-8"
        ) as file:
            terms = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        lists = {term["Code"]: term["CDISC Submission Value"] for term in terms if not term["Codelist Code"]}
        self.terms: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for term in terms:
            if term["Codelist Code"]:
                self.terms[lists[term["Codelist Code"]]][term["CDISC Submission Value"]] = term

    def build_choices(self, code_list: str, values: str, labels: str = "") -> list[dict[str, str]]:
        codes = values.split(";")
        if code_list in ("UNIT", "VSRESU"):
            names = [code.capitalize() if re.fullmatch("[A-Z]{4,}", code) else code for code in codes]
        elif code_list in ("NY", "FREQ"):
            names = [self.terms[code_list][code]["NCI Preferred Term"] for code in codes]
        else:
            names = labels.split(";") if labels else [code.capitalize() for code in codes]
        if unknown := code_list and set(codes) - self.terms[code_list].keys():
            raise ValueError(f"{unknown} are not terms of {code_list}")
        return [{"code": code, "label": name.strip()} for code, name in zip(codes, names, strict=True)]

    def build_item_field(self, group: str, name: str) -> Field:
        row = self.items[group][name]
        code_list = row["codelist_submission_value"]
        field: Field = {
            "name": name,
            "label": row["question_text"] or row["prompt"],
            "data_type": DATA_TYPES.get(row["data_type"], row["data_type"]),
            "required": row["mandatory_variable"] == "Y",
            "sdtm_target": re.sub("DAT$", "DTC", row["sdtm_target_variable"].split(";")[0]),
        }
        if values := row["value_list"] or SHORT_LISTS.get(code_list):
            field["data_type"] = "multi_choice" if row["selection_type"] == "Multiple" else "choice"
            field |= {
                "code_list": code_list,
                "choices": self.build_choices(code_list, values, row["value_display_list"]),
            }
        elif field["data_type"] == "text":
            field["length"] = int(row["length"])
        return field | FIELD_OVERRIDES.get(name, {})

    def build_custom_field(self, name: str, label: str, kind: str, target: str) -> Field:
        field: Field = {"name": name, "label": label, "data_type": kind, "sdtm_target": target}
        if kind in SHORT_LISTS:
            field |= {
                "data_type": "choice",
                "code_list": kind,
                "choices": self.build_choices(kind, SHORT_LISTS[kind]),
            }
        return field | {"required": name.endswith(("PERF", "DECOD"))} | FIELD_OVERRIDES.get(name, {})

    def attach_unit(self, result: Field, units: str) -> list[Field]:
        """A single unit is set on `result`; several `units` become a separate choice field."""
        if ";" not in units:
            return [result | {"unit": units}]
        unit: Field = {
            "name": f"{result['name']}U",
            "label": f"{result['label']} unit",
            "data_type": "choice",
        }
        unit |= {"required": True, "code_list": "UNIT", "sdtm_target": f"{result['sdtm_target']}U"}
        return [result, unit | {"choices": self.build_choices("UNIT", units)}]

    def build_result_fields(self, key: str) -> list[Field]:
        group = f"{key}_DENORMALIZED"
        name = next(name for name in self.items[group] if name.endswith("ORRES"))
        unit = self.items[group].get(f"{name}U", {})
        field = self.build_item_field(group, name)
        field["label"] = re.sub(
            r"^What was the (result of the )?|( measurement)?\?$| Result$", "", field["label"]
        )
        return self.attach_unit(
            field, UNIT_OVERRIDES.get(key) or unit.get("prepopulated_term") or unit.get("value_list", "")
        )

    def build_test_field(self, code: str, prefix: str = "") -> Field:
        concept = self.terms["LBTESTCD"][code]["Code"]
        label = next(name for name, term in self.terms["LBTEST"].items() if term["Code"] == concept)
        field = {"name": f"{prefix}{code}_LBORRES", "label": label, "data_type": "float", "required": True}
        return field | {"sdtm_target": "LBORRES"}


def derive_blocks(source_directory: Path) -> dict[str, list[Field]]:
    sources = CdiscSources(source_directory)
    blocks = {
        key: [sources.build_item_field(group, name) for group, names in parts for name in names.split()]
        for key, parts in GROUPS.items()
    }
    for key, group in SUBSTANCES.items():
        items = [
            sources.build_item_field(group, name)
            for name in ("SUOCCUR", "SUDSTXT", "SUDOSU", "SUDOSFRQ", "SUONGO")
        ]
        blocks[key] = [item | {"name": f"{key}_{item['name']}"} for item in items]
        blocks[key][0]["label"] = f"Has the subject ever used {key.lower()}?"
    blocks |= {key: sources.build_result_fields(key) for key in RESULTS.split()}
    blocks |= {
        code: sources.attach_unit(sources.build_test_field(code), units)
        for code, units in ADDITIONAL_RESULTS.items()
    }
    for code, prefix, values in [
        *((c, "", v) for c, v in QUALITATIVE_TESTS.items()),
        *((c, "U", DIPSTICK_RESULTS) for c in DIPSTICK_TESTS),
    ]:
        choice_attributes = {"data_type": "choice", "choices": sources.build_choices("", values)}
        blocks[prefix + code] = [sources.build_test_field(code, prefix) | choice_attributes]
    blocks |= {key: [sources.build_custom_field(*row) for row in rows] for key, rows in CUSTOM_BLOCKS.items()}
    return {
        key: [{k: v for k, v in field.items() if v} for field in fields] for key, fields in blocks.items()
    }


def serialize_blocks(blocks: dict[str, list[Field]]) -> str:
    """JSON with a line for each block, so that changes can be reviewed."""
    lines = [
        f"{json.dumps(key)}: {json.dumps(fields, separators=(',', ':'))}" for key, fields in blocks.items()
    ]
    return f'{{"credit": {json.dumps(CREDIT)},\n"blocks": {{\n' + ",\n".join(lines) + "\n}}\n"


def serialize_laboratory_tests(source_directory: Path) -> str:
    """Maps the key of each test name and synonym to the test's code and name, one a line."""
    terms = CdiscSources(source_directory).terms
    names = {term["Code"]: name for name, term in terms["LBTEST"].items()}
    tests = {
        key: [code, names[term["Code"]]]
        for code, term in terms["LBTESTCD"].items()
        for synonym in [names[term["Code"]], *term["CDISC Synonym(s)"].split("; ")]
        if len(key := build_phrase_key(synonym)) >= MIN_TEST_NAME_LENGTH and "/" not in synonym
    }
    lines = [f"{json.dumps(key)}:{json.dumps(test, separators=(',', ':'))}" for key, test in tests.items()]
    return f'{{"credit": {json.dumps(CREDIT)},\n"tests": {{\n' + ",\n".join(lines) + "\n}}\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(serialize_blocks(derive_blocks(Path(sys.argv[1]))), encoding="utf-8")
    TESTS_PATH.write_text(serialize_laboratory_tests(Path(sys.argv[1])), encoding="utf-8")
