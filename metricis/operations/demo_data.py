"""Seeded SDTM tables for the running demo study. Every participant and event is generated."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random

from metricis.operations.demo_design import ACTIVE_ARM, CONTROL_ARM, VISITS

SEED = 204
PARTICIPANT_COUNT = 100
ENROLMENT_DAYS = 210
TREATMENT_DAYS = VISITS["Week 24"][0]
# Code: name, country and time zone.
SITES = {
    "201": ("Montreal", "CAN", "America/Toronto"),
    "202": ("Glasgow", "GBR", "Europe/London"),
    "203": ("Melbourne", "AUS", "Australia/Melbourne"),
}
# Term, body system, and incidence in the active and control arms. Nausea is the safety signal.
ADVERSE_EVENTS = [
    ("Nausea", "Gastrointestinal disorders", 0.5, 0.05),
    ("Diarrhoea", "Gastrointestinal disorders", 0.08, 0.08),
    ("Headache", "Nervous system disorders", 0.16, 0.16),
    ("Dizziness", "Nervous system disorders", 0.1, 0.08),
    ("Nasopharyngitis", "Infections and infestations", 0.12, 0.12),
    ("Back pain", "Musculoskeletal and connective tissue disorders", 0.07, 0.07),
]
# Term, body system, prevalence, and the medication that treats it with its class.
CONDITIONS = [
    ("Hypertension", "Vascular disorders", 0.45, "Amlodipine", "Calcium channel blockers"),
    ("Type 2 diabetes mellitus", "Metabolism and nutrition disorders", 0.2, "Metformin", "Biguanides"),
    ("Hypercholesterolaemia", "Metabolism and nutrition disorders", 0.35, "Atorvastatin", "Statins"),
    ("Depression", "Psychiatric disorders", 0.15, "Sertraline", "Antidepressants"),
]
SERIOUSNESS_VARIABLES = ("AESER", "AESDTH", "AESLIFE", "AESHOSP", "AESDISAB", "AESCONG", "AESMIE")

type Row = dict[str, object]
type DomainRows = list[tuple[str, Row]]


@dataclass(frozen=True)
class Timeline:
    """One participant's dates. `last_date` is their end date or, if `outcome` is empty, the data cutoff."""

    consent_date: date
    start_date: date
    last_date: date
    outcome: str

    @property
    def has_started(self) -> bool:
        return self.start_date <= self.last_date


def generate_tables(cutoff_date: date) -> dict[str, bytes]:
    """Returns CSV content by SDTM domain. No date is after `cutoff_date`, and only dates depend on it."""
    random = Random(SEED)
    arms = random.sample([ACTIVE_ARM, CONTROL_ARM] * (PARTICIPANT_COUNT // 2), PARTICIPANT_COUNT)
    tables: dict[str, list[Row]] = defaultdict(list)
    for index in range(PARTICIPANT_COUNT):
        site_code = random.choices(list(SITES), weights=(4, 3, 3))[0]
        timeline = _generate_timeline(random, index, cutoff_date)
        rows = _generate_screening_rows(random, timeline) + _generate_visit_rows(random, timeline)
        arm = arms[index] if timeline.has_started else ""
        if arm:
            rows += _generate_treatment_rows(random, timeline, arm)
        if timeline.outcome:
            disposition = {"DSDECOD": timeline.outcome, "DSCAT": "DISPOSITION EVENT"}
            rows.append(("DS", {**disposition, "DSSTDTC": timeline.last_date}))
        demographics: Row = {
            "SITEID": site_code,
            "COUNTRY": SITES[site_code][1],
            "AGE": round(random.triangular(55, 85, 72)),
            "SEX": random.choice("FM"),
            "ARM": arm,
            "DMDTC": timeline.consent_date,
        }
        for domain, row in [("DM", demographics), *rows]:
            tables[domain].append({"DOMAIN": domain, "USUBJID": f"{site_code}-{index + 1:03}", **row})
    return {domain: _write_csv(rows) for domain, rows in tables.items()}


def _generate_timeline(random: Random, index: int, cutoff_date: date) -> Timeline:
    consent_date = cutoff_date - timedelta(ENROLMENT_DAYS - index * ENROLMENT_DAYS // PARTICIPANT_COUNT)
    start_date = consent_date + timedelta(random.randint(10, 18))
    outcome, end_date = random.choices(
        [
            ("COMPLETED", start_date + timedelta(TREATMENT_DAYS)),
            ("WITHDRAWAL BY SUBJECT", start_date + timedelta(random.randint(10, 120))),
            ("SCREEN FAILURE", consent_date + timedelta(5)),
        ],
        weights=(86, 9, 5),
    )[0]
    return Timeline(consent_date, start_date, min(end_date, cutoff_date), outcome * (end_date <= cutoff_date))


def _generate_screening_rows(random: Random, timeline: Timeline) -> DomainRows:
    score = random.randint(17, 21) if timeline.outcome == "SCREEN FAILURE" else random.randint(22, 28)
    measurement = {"QSTEST": "MMSE", "QSORRES": score, "QSDTC": timeline.consent_date, "VISIT": "Screening"}
    rows: DomainRows = [("QS", measurement)]
    for term, body_system, prevalence, medication, drug_class in CONDITIONS:
        if random.random() < prevalence:
            onset = timeline.consent_date - timedelta(random.randint(400, 4000))
            treatment = {"CMTRT": medication, "CMDECOD": medication, "CMCLAS": drug_class, "CMINDC": term}
            rows.append(("MH", {"MHTERM": term, "MHDECOD": term, "MHBODSYS": body_system, "MHSTDTC": onset}))
            rows.append(("CM", {**treatment, "CMSTDTC": onset}))
    return rows


def _generate_visit_rows(random: Random, timeline: Timeline) -> DomainRows:
    """About 3% of the visits after baseline are missed, and some fall one day outside their window."""
    dates = {"Screening": timeline.consent_date, "Baseline": timeline.start_date}
    for name, (target_day, window_days, _) in VISITS.items():
        if target_day == TREATMENT_DAYS:
            dates[name] = timeline.start_date + timedelta(target_day)
        elif target_day > 0 and random.random() > 0.03:
            offset = round(random.triangular(-window_days, window_days + 2, 0))
            dates[name] = timeline.start_date + timedelta(target_day + offset)
    return [
        ("SV", {"VISIT": name, "SVSTDTC": day}) for name, day in dates.items() if day <= timeline.last_date
    ]


def _generate_treatment_rows(random: Random, timeline: Timeline, arm: str) -> DomainRows:
    is_active = arm == ACTIVE_ARM
    exposure: Row = {
        "EXTRT": "MRD-204" if is_active else CONTROL_ARM,
        "EXDOSE": 20 if is_active else 0,
        "EXDOSU": "mg",
        "EXDOSFRQ": "QD",
        "EXROUTE": "ORAL",
        "EXSTDTC": timeline.start_date,
        "EXENDTC": timeline.last_date if timeline.outcome else "",
    }
    rows: DomainRows = [("EX", exposure)]
    for term, body_system, active_incidence, control_incidence in ADVERSE_EVENTS:
        if random.random() >= (active_incidence if is_active else control_incidence):
            continue
        exposure_days = (timeline.last_date - timeline.start_date).days
        onset = timeline.start_date + timedelta(random.randint(0, exposure_days))
        end_date = onset + timedelta(random.randint(1, 12))
        is_resolved = end_date <= timeline.last_date
        event: Row = {
            "AETERM": term,
            "AEDECOD": term,
            "AEBODSYS": body_system,
            "AESTDTC": onset,
            "AEENDTC": end_date if is_resolved else "",
            "AEOUT": "RECOVERED/RESOLVED" if is_resolved else "NOT RECOVERED/NOT RESOLVED",
            "AETOXGR": random.choice((1, 1, 2)),
            "AEREL": random.choice(("NOT RELATED", "UNLIKELY", "POSSIBLE")),
            **dict.fromkeys(SERIOUSNESS_VARIABLES, "N"),
        }
        rows.append(("AE", event))
    return rows


def _write_csv(rows: list[Row]) -> bytes:
    output = io.StringIO()
    writer = csv.DictWriter(output, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue().encode()
