"""Generating cohorts and answering questions over 100,000 synthetic participants, and pages over 10,000.

Each participant has as many rows as the CDISC Pilot's do on average: 6 conditions and 24 medications, four in
five of them uncoded. A hundred are made at random, and the database copies them.
"""

import random
import time
import uuid

import tests.benchmarks.installation  # noqa: F401

# isort: split
from django.db import connection, transaction

from metricis.cohorts import services, vocabulary
from metricis.participants.bulk import format_column_list, insert_rows, list_insertable_fields
from metricis.participants.models import Condition, Medication, Participant
from tests.benchmarks.report import measure_seconds, report_metric
from tests.metricis.cohorts.helpers import make_cohort, make_concept_set, make_rule
from tests.study_fixture import StudyFixture, run_jobs

PATTERNS = 100
REQUEST = "Build a cohort of women over 70 with hypertension on acetylsalicylic acid and export it"
QUESTIONS = {
    "the first after an import": "How many women are over 70?",
    "a condition and a medication": "How many pts with a hx of HTN take aspirin?",
    "a medication, by sex": "How many subjects take aspirin, by sex?",
    "a statistic": "What is the average age of men with hypertension?",
}


def generate_clinical_rows(rng, study, key):
    """One participant's conditions and medications. A medication is recorded at each of six visits."""
    defaults = {"study_id": study.pk, "participant_id": key, "start": "2013-07"}
    history = ["HYPERTENSION" if rng.random() < 0.034 else f"DISEASE {rng.randrange(500)}" for _ in range(6)]
    conditions = [
        defaults | {"term": t.lower(), "lowest_term": t, "coded_term": t, "body_system": f"SYSTEM {t[-1]}"}
        for t in history
    ]
    medications = []
    for draw in (rng.random() for _ in range(4)):
        coded = "ACETYLSALICYLIC ACID" if draw < 0.05 else f"DRUG {rng.randrange(30)}" if draw < 0.2 else ""
        text = "ASPIRIN" if draw < 0.05 else f"BRAND {rng.randrange(300)}"
        medications += [defaults | {"term": text, "coded_term": coded, "unit": "TABLET", "route": "ORAL"}] * 6
    return conditions, medications


@transaction.atomic
def populate_study(size):
    study_fixture, rng = StudyFixture(f"{size} participants"), random.Random(1)
    keys = [uuid.UUID(int=rng.getrandbits(128) ^ size) for _ in range(size)]
    defaults = {"study_id": study_fixture.study.pk, "site_id": study_fixture.site.pk}
    participants = (
        defaults | {"id": key, "identifier": f"P{n:06}", "age": 50 + n % 41, "sex": rng.choice("FM")}
        for n, key in enumerate(keys)
    )
    insert_rows(Participant, participants)
    patterns = [generate_clinical_rows(rng, study_fixture.study, key) for key in keys[:PATTERNS]]
    for model_index, model in enumerate((Condition, Medication)):
        insert_rows(model, (row for pattern in patterns for row in pattern[model_index]))
        fields, table, person = (
            list_insertable_fields(model),
            model._meta.db_table,
            Participant._meta.db_table,
        )
        values = ", ".join("p.id" if f.column == "participant_id" else f'r."{f.column}"' for f in fields)
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {table} ({format_column_list(fields)}) SELECT {values} FROM {person} p "
                f"CROSS JOIN {person} first CROSS JOIN {table} r "
                "WHERE p.study_id = %s AND first.study_id = p.study_id AND p.identifier > first.identifier "
                "AND first.identifier = 'P0000' || substr(p.identifier, 6) AND r.participant_id = first.id",
                [Participant._meta.pk.get_db_prep_value(study_fixture.study.pk, connection)],
            )
    pressure = make_rule(make_concept_set(study_fixture, "condition", "HYPERTENSION"))
    aspirin = make_rule(make_concept_set(study_fixture, "medication", "ACETYLSALICYLIC ACID"))
    return study_fixture, make_cohort(study_fixture, pressure, aspirin), make_cohort(study_fixture, aspirin)


def main():
    study_fixture, both, one = populate_study(100_000)
    for name, created_cohort in (("a condition and a medication", both), ("a medication alone", one)):
        elapsed = measure_seconds(
            lambda created_cohort=created_cohort: services.generate_cohort(
                cohort=created_cohort, actor=study_fixture.dm
            ),
            3,
        )
        report_metric(f"Generate, 100,000 participants, {name}", elapsed, "s", at_most=2)
    api, url = study_fixture.create_api_client(), study_fixture.build_url("plans:api-plans")
    vocabulary._load_vocabulary.cache_clear()
    for name, question in QUESTIONS.items():
        start = time.perf_counter()
        assert api.post(url, {"request": question}).json()["steps"][0]["result"]["count"]
        report_metric(f"Question, 100,000 participants, {name}", time.perf_counter() - start, "s", at_most=2)

    study_fixture, both, one = populate_study(10_000)
    browser, api = study_fixture.create_client(), study_fixture.create_api_client()
    pages = {
        "cohort list": study_fixture.build_url("cohorts:cohorts"),
        "cohort page": study_fixture.build_url("cohorts:cohort", both),
        "characteristics": study_fixture.build_url("cohorts:cohort-characteristics", one),
        "comparison": study_fixture.build_url("cohorts:cohort-compare", both, one),
        "comparison with everyone": study_fixture.build_url(
            "cohorts:cohort-compare", make_cohort(study_fixture), one
        ),
        "term search": study_fixture.build_url("cohorts:api-terms") + "?domain=medication&q=acetyl",
    }
    for name, url in pages.items():
        assert browser.get(url).status_code == 200
        report_metric(
            f"10,000 participants: {name}",
            1000 * measure_seconds(lambda url=url: browser.get(url), 9),
            "ms",
            at_most=200,
        )
    fresh = study_fixture.build_url("cohorts:cohort-characteristics", make_cohort(study_fixture))
    elapsed = measure_seconds(lambda: browser.get(fresh), 1)
    report_metric(
        "10,000 participants: characteristics of everyone, first view", 1000 * elapsed, "ms", at_most=200
    )
    plans = []
    elapsed = measure_seconds(
        lambda: plans.append(
            api.post(study_fixture.build_url("plans:api-plans"), {"request": REQUEST}).json()["id"]
        ),
        9,
    )
    report_metric("10,000 participants: plan a request", 1000 * elapsed, "ms", at_most=200)
    api.post(study_fixture.build_url("plans:api-plan-approve", plans[0]))
    report_metric("10,000 participants: its steps, one after another", measure_seconds(run_jobs), "s")
    assert api.get(study_fixture.build_url("plans:api-plan", plans[0])).json()["status"] == "completed"


if __name__ == "__main__":
    main()
