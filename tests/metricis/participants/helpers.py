"""Small designs and files for the tests of this app."""

from datetime import UTC, datetime, timedelta

from django.core.files.uploadedfile import SimpleUploadedFile

from changesets.review_actions import accept_confident_items
from metricis.design.artifacts.batteries import BatteryModule, BatteryVersion, EventLinking
from metricis.design.artifacts.consent import ConsentOption, ConsentTrigger, ConsentVersion
from metricis.design.artifacts.cutover import CutoverPlan
from metricis.participants.importing.services import import_files
from tests.study_fixture import build_small_design, build_visit


def get_relative_date(offset=0):
    return datetime.now(UTC).date() + timedelta(offset)


def make_week_visit(number, window=3, **values):
    defaults = build_visit(f"Week {number}", number * 7, window_before=window, window_after=window)
    return defaults.model_copy(update=values)


def make_battery(name):
    module = BatteryModule(code="SRT", name="Simple reaction time", minutes=3, practice_effect="low")
    return BatteryVersion(battery_oid=f"BAT.{name}", name=f"Battery {name}", modules=[module])


def make_event_link(event, name):
    return EventLinking(
        link_oid=f"LINK.{event}", name=event, event_oid=f"SE.{event}", battery_oid=f"BAT.{name}"
    )


def make_consent(version=1, requires_reconsent=False, **values):
    sharing = [ConsentOption(code="SAMPLES", text="My samples may be shared.")]
    defaults = {"consent_oid": "IC.MAIN", "name": "Main consent", "options": sharing}
    return ConsentVersion(version=version, requires_reconsent=requires_reconsent, **defaults | values)


def make_cutover_plan(**values):
    return CutoverPlan(plan_oid="CUT.PLAN", name="Cutover plan", **{"reconsent": "none"} | values)


def make_trial_design():
    """Baseline and Weeks 4, 8 and 12, each with battery A, and a consent."""
    trigger = ConsentTrigger(
        trigger_oid="ICT.ENTRY", name="At enrolment", consent_oid="IC.MAIN", when="enrolment"
    )
    links = [make_event_link(event, "A") for event in ("BASELINE", "WEEK_4", "WEEK_8", "WEEK_12")]
    return [
        *build_small_design(),
        make_week_visit(8),
        make_week_visit(12),
        make_battery("A"),
        *links,
        make_consent(),
        trigger,
    ]


def make_battery_swap():
    """Battery B from the third visit on, with re-consent."""
    return [
        make_battery("B"),
        make_event_link("WEEK_8", "B"),
        make_event_link("WEEK_12", "B"),
        make_consent(2, requires_reconsent=True),
    ]


def publish_artifacts(study_fixture, artifacts, remove=()):
    changeset = study_fixture.propose_changeset(artifacts, remove)
    accept_confident_items(
        changeset=changeset, actor=study_fixture.dm
    )  # one transaction, not one for each item
    return study_fixture.publish_version(study_fixture.apply_changeset(changeset))


def make_csv_uploads(**tables):
    """`dm="USUBJID,SITEID\\n..."` becomes dm.csv."""
    return [
        SimpleUploadedFile(f"{name}.csv", t.encode() if isinstance(t, str) else t)
        for name, t in tables.items()
    ]


def import_tables(study_fixture, mapping=None, date_order="", **tables):
    options = {"mapping": mapping, "date_order": date_order}
    return import_files(
        study=study_fixture.study, actor=study_fixture.dm, files=make_csv_uploads(**tables), **options
    ).report
