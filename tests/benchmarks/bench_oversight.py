"""The oversight agents on 10,000 participants with 100,000 adverse events."""

import tests.benchmarks.installation  # noqa: F401

# isort: split
import random
from uuid import uuid4

from django.db import transaction

from ai_assistant.oversight.rules.statistics import compute_fisher_p_value
from metricis.participants.bulk import insert_rows
from metricis.participants.models import AdverseEvent
from tests.ai_assistant.oversight.helpers import AGENT_ROLES, NO_CRITERION, make_criterion
from tests.benchmarks.large_study import build_design, populate_study
from tests.benchmarks.report import compute_percentile, measure_seconds, report_metric
from tests.metricis.participants.helpers import publish_artifacts
from tests.study_fixture import StudyFixture

PARTICIPANTS, EVENTS, TERMS = 10_000, 100_000, 2_000
SEEDED_TERM = "Term 40"
CRITERIA = ["Aged 18 to 80 years", "MMSE score of 10 to 23", "No history of asthma", "Able to comply"]


def add_events(study):
    """Terms follow Zipf's law, and 1% of events are serious. The high-dose arm has an excess
    of SEEDED_TERM.
    """
    rng, participants = random.Random(1), list(study.participants.values_list("pk", "arm"))
    missing_count = EVENTS - AdverseEvent.objects.count()
    events = [(key, SEEDED_TERM) for key, arm in participants if arm == "High dose" and rng.random() < 0.04]
    ranks = rng.choices(range(TERMS), [1 / (n + 1) for n in range(TERMS)], k=missing_count - len(events))
    events += [(rng.choice(participants)[0], f"Term {rank}") for rank in ranks]
    rows = (
        {"id": uuid4(), "study_id": study.pk, "participant_id": key, "term": term, "coded_term": term}
        | NO_CRITERION
        | {"causality": "POSSIBLE", "hospitalisation": rng.random() < 0.01}
        for key, term in events
    )
    with transaction.atomic():
        insert_rows(AdverseEvent, rows)


def main():
    study_fixture = StudyFixture()
    publish_artifacts(
        study_fixture,
        [*build_design(), *(make_criterion(text, number=n) for n, text in enumerate(CRITERIA, 1))],
    )
    populate_study(study_fixture, PARTICIPANTS)
    add_events(study_fixture.study)

    def measure_task(task_type):
        compute_fisher_p_value.cache_clear()

        def run_task():
            assert (
                study_fixture.run_task(task_type, actor=getattr(study_fixture, AGENT_ROLES[task_type])).status
                == "completed"
            )

        return measure_seconds(run_task)

    report_metric(
        "Signals over 100,000 events, with loading the libraries",
        measure_task("dsmb_signals"),
        "s",
        at_most=5,
    )
    report_metric("  again, with the libraries loaded", measure_task("dsmb_signals"), "s", at_most=5)
    signals = study_fixture.study.findings.filter(verdict="SIGNAL")
    report_metric("  planted signals found, of 1", signals.filter(title=SEEDED_TERM).count(), at_least=1)
    report_metric("  other signals", signals.exclude(title=SEEDED_TERM).count())
    report_metric("SUSAR assessment of 100,000 events", measure_task("susar_assessment"), "s")
    report_metric("Supervision of 10,000 participants", measure_task("trial_supervision"), "s")
    report_metric("Eligibility of 10,000 participants", measure_task("eligibility_screening"), "s")
    for role, name in (
        ("pi", "oversight:findings"),
        ("pi", "oversight:api-findings"),
        ("safety", "oversight:safety-report"),
        ("dm", "oversight:conduct-report"),
    ):
        browser, url = study_fixture.create_client(role), f"{study_fixture.build_url(name)}?view=unblinded"
        times = [measure_seconds(lambda browser=browser, url=url: browser.get(url)) for _ in range(21)]
        report_metric(f"p95 of {name}", compute_percentile(times[1:], 95) * 1000, "ms", at_most=200)


if __name__ == "__main__":
    main()
