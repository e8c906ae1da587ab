"""Builds the studies on which routes are timed."""

from itertools import cycle, islice

from django.db import connection

from metricis.audit.trail import AuditEvent, log_events
from metricis.cohorts.models import Cohort
from metricis.cohorts.services import generate_cohort
from metricis.design.artifacts.forms import Rule
from metricis.design.artifacts.schedule import FormRef
from metricis.design.library.forms import compose_draft
from metricis.design.library.selection import select_entries
from tests.ai_assistant.oversight.helpers import make_criterion
from tests.benchmarks import large_study
from tests.metricis.participants.helpers import make_week_visit, publish_artifacts
from tests.sitemap import populate_route_records

ACTIVITIES = ["Vital signs", "ECG", "Adverse events", "Medical history", "Demographics"]
FORM_OID = "F.N2"
CRITERIA = ["Age 18 to 85 years.", "MMSE score of 10 to 26.", "Able to swallow tablets."]


def build_forms(form_count):
    """Returns the library's full forms, and their edit checks."""
    drafts = [compose_draft(name, select_entries(name).entries) for name in ACTIVITIES]
    forms, rules = [], []
    for number, draft in enumerate(islice(cycle(drafts), form_count)):
        form = draft.build_form(f"F.N{number}").model_copy(update={"name": f"{draft.name} {number}"})
        forms.append(form)
        rules += [
            Rule(
                rule_oid=f"R.N{number}_{index}",
                name=check.name,
                form_oid=form.oid,
                expression=check.expression,
                message=check.message,
                severity=check.severity,
            )
            for index, check in enumerate(draft.list_checks())
        ]
    return forms, rules


def build_visits(visit_count, forms, window):
    """Each visit collects a tenth of `forms`."""
    return [
        make_week_visit(40 + n, window, forms=[FormRef(form_oid=form.oid) for form in forms[n % 10 :: 10]])
        for n in range(visit_count)
    ]


def populate_study(study_fixture, *, form_count, visit_count, participant_count, entry_count):
    """Returns the route ids. `changeset_id` changes each of these visits and forms, and adds criteria."""
    forms, rules = build_forms(form_count)
    visits = build_visits(visit_count, forms, window=3)
    publish_artifacts(study_fixture, [*large_study.build_design(), *visits, *forms, *rules])
    large_study.populate_study(study_fixture, participant_count, sites=min(50, participant_count))
    changes = {"before": {"status": "screening"}, "after": {"status": "on_study"}}
    participants = islice(cycle(study_fixture.study.participants.select_related("site")), entry_count)
    log_events(
        study_fixture.study.pk,
        study_fixture.dm,
        (AuditEvent("participant_update", participant, **changes) for participant in participants),
    )
    ids = populate_route_records(study_fixture)
    changeset = study_fixture.propose_changeset(
        [
            *build_visits(visit_count, forms, window=2),
            *(form.model_copy(update={"notes": ["Complete it in English."]}) for form in forms),
            *(make_criterion(text, number=number) for number, text in enumerate(CRITERIA, 1)),
        ]
    )
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # as autovacuum would have by now
    return ids | {
        "changeset_id": changeset.pk,
        "item_id": changeset.items.get(artifact_oid=FORM_OID).pk,
    }


def regenerate_cohort(study_fixture, ids):
    """Needed because participants were added after the cohort was generated."""
    generate_cohort(cohort=Cohort.objects.get(pk=ids["cohort_id"]), actor=study_fixture.dm)


def populate_small_study(study_fixture):
    return populate_study(study_fixture, form_count=10, visit_count=10, participant_count=10, entry_count=10)


def populate_large_study(study_fixture, entry_count):
    return populate_study(
        study_fixture, form_count=299, visit_count=80, participant_count=10_000, entry_count=entry_count
    )
