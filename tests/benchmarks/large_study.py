"""Builds a large study in seconds, for benchmarks. Rows are inserted directly, with no audit entries.

Publish `build_design()` in a `StudyFixture`, then call `populate_study(study_fixture, 10_000)`.
"""

import random
from uuid import uuid4

from django.db import transaction

from metricis.participants import models
from metricis.participants.bulk import insert_rows
from metricis.participants.impact.schedule import get_visit_schedule
from metricis.participants.version_history import VersionHistory
from metricis.studies.models import Site
from tests.metricis.participants.helpers import (
    get_relative_date,
    make_battery,
    make_consent,
    make_event_link,
    make_week_visit,
)
from tests.study_fixture import build_small_design

ARMS = ["Placebo", "Low dose", "High dose"]
TERMS = ["Headache", "Nausea", "Dizziness", "Rash", "Fatigue", "Cough", "Insomnia", "Syncope"]
CONDITIONS = ["Hypertension", "Diabetes mellitus", "Asthma", "Depression", "Arthritis"]
DRUGS = ["Aspirin", "Metformin", "Lisinopril", "Sertraline", "Ibuprofen"]
BATCH_SIZE = 5000


def build_design():
    """Baseline and 19 visits, two weeks apart. Battery A runs at four of them."""
    baseline, _, form = build_small_design()
    links = [make_event_link(event, "A") for event in ("BASELINE", "WEEK_12", "WEEK_24", "WEEK_36")]
    return [
        baseline,
        *(make_week_visit(n) for n in range(2, 40, 2)),
        form,
        make_battery("A"),
        *links,
        make_consent(),
    ]


def populate_study(study_fixture, count, *, sites=50, clinical=True, seed=1):
    """Inserts `count` participants who started in the past 300 days on the published design, with their past
    visits and queued assessments. One in ten has withdrawn. `clinical` adds adverse events, history,
    medications and exposure.
    """
    study, rng = study_fixture.study, random.Random(seed)
    study_sites = [
        study_fixture.site,
        *Site.objects.bulk_create(Site(study=study, code=str(102 + n)) for n in range(sites - 1)),
    ]
    version = VersionHistory(study).newest
    for first in range(0, count, BATCH_SIZE):
        tables = {
            model: [] for model in (models.Participant, models.Consent, models.Visit, models.Assessment)
        }
        for number in range(first, min(first + BATCH_SIZE, count)):
            for model, row in _iter_participant_rows(
                number, study_sites[number % sites], version, rng, clinical
            ):
                key = {"id": uuid4()} if model._meta.pk.get_internal_type() == "UUIDField" else {}
                tables.setdefault(model, []).append(key | {"study_id": study.pk} | row)
        with transaction.atomic():
            for model, rows in tables.items():
                insert_rows(model, rows)


def _iter_participant_rows(number, site, version, rng, clinical):
    key, start_day, arm = uuid4(), -rng.randrange(300), rng.choice(ARMS)
    withdrawal_day = rng.randint(start_day, 0) if rng.random() < 0.1 else None
    last, schedule = withdrawal_day or 0, get_visit_schedule(version.design)
    participant = {"id": key, "identifier": f"P-{number:06}", "site_id": site.pk, "version_id": version.pk}
    participant |= {
        "enrolled_on": get_relative_date(start_day - 7),
        "anchor_date": get_relative_date(start_day),
        "arm": arm,
        "actual_arm": arm,
    }
    participant |= {"age": rng.randint(18, 90), "sex": rng.choice("FM"), "status": "on_study"}
    yield (
        models.Participant,
        participant
        | (
            {}
            if withdrawal_day is None
            else {"status": "withdrawn", "end_date": get_relative_date(withdrawal_day)}
        ),
    )
    foreign_keys = {"participant_id": key, "version_id": version.pk}
    yield (
        models.Consent,
        foreign_keys
        | {"consent_oid": "IC.MAIN", "consent_version": 1, "signed_on": get_relative_date(start_day - 7)},
    )
    for oid, visit in schedule.visits.items():
        due = start_day + (visit.target_day or 0)
        if due <= last:
            on = get_relative_date(min(last, due + (rng.randint(-3, 4) if visit.target_day else 0)))
            yield (
                models.Visit,
                foreign_keys | {"event_oid": oid, "name": visit.name, "start": str(on), "start_date": on},
            )
        for each in schedule.batteries.get(oid, {}).values():
            entry = foreign_keys | {
                "event_oid": oid,
                "battery_oid": each.oid,
                "battery_version": 1,
                "due_on": get_relative_date(due),
            }
            if due <= last:
                yield (
                    models.Assessment,
                    entry | {"status": "completed", "completed_on": get_relative_date(due)},
                )
            elif withdrawal_day is None:
                yield models.Assessment, entry
    if not clinical:
        return

    def build_clinical_row(term, offset):
        dated = {"start": str(get_relative_date(offset)), "start_date": get_relative_date(offset)}
        return {"participant_id": key, "term": term, "coded_term": term, **dated}

    yield models.Exposure, build_clinical_row(arm, start_day) | {"dose": 50 * ARMS.index(arm), "unit": "mg"}
    for term in rng.sample(TERMS, rng.randrange(4)):
        facts = dict.fromkeys(["serious", *models.AdverseEvent.CRITERIA], False)
        facts |= {"grade": rng.randint(1, 3), "causality": rng.choice(["NONE", "POSSIBLE"])}
        facts |= dict.fromkeys(["serious", "hospitalisation"], rng.random() < 0.01)
        yield models.AdverseEvent, build_clinical_row(term, rng.randint(start_day, last)) | facts
    yield from (
        (models.Condition, build_clinical_row(term, start_day - 400)) for term in rng.sample(CONDITIONS, 2)
    )
    yield from (
        (models.Medication, build_clinical_row(term, start_day - 100)) for term in rng.sample(DRUGS, 2)
    )


def generate_sdtm_tables(count, visits):
    """DM and SV of participants who began over the past 300 days."""
    dm, sv = ["USUBJID,SITEID,RFSTDTC,RFICDTC,ARM,AGE,SEX"], ["USUBJID,VISIT,SVSTDTC"]
    for n in range(count):
        start_day = -(n % 300)
        dm.append(
            f"P-{n:06},{101 + n % 50},{get_relative_date(start_day)},{get_relative_date(start_day - 7)},Arm "
            f"{n % 3},{20 + n % 60},F"
        )
        done = (visit for visit in visits if start_day + visit.target_day <= 0)
        sv += [f"P-{n:06},{visit.name},{get_relative_date(start_day + visit.target_day)}" for visit in done]
    return {"dm": "\n".join(dm), "sv": "\n".join(sv)}
