"""A small trial under way at two sites, driven through the real services."""

from datetime import timedelta

import pytest
from django.utils import timezone

from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.runs import preview_cutover, start_cutover
from metricis.participants.selectors import ParticipantDetail, find_participant
from metricis.participants.services import assessments
from metricis.participants.services.consents import record_consent
from metricis.participants.services.participants import enrol_participant
from metricis.participants.services.visits import record_visit
from metricis.studies.access import get_study_access
from metricis.studies.services import save_site
from tests.metricis.participants import helpers
from tests.metricis.participants.helpers import get_relative_date, publish_artifacts
from tests.study_fixture import run_jobs


class TrialFixture:
    """Site 101 is the coordinator's, and 102 is not."""

    def __init__(self, study_fixture, design=None):
        self.world, self.study, self.dm = study_fixture, study_fixture.study, study_fixture.dm
        self.sites = {
            "101": study_fixture.site,
            "102": save_site(study=study_fixture.study, actor=study_fixture.dm, code="102"),
        }
        self.version = publish_artifacts(study_fixture, design or helpers.make_trial_design())

    def enrol(self, name, days_in=0, site="101", consented=True, **values):
        """With `days_in` of None they are still in screening."""
        dates = {
            "enrolled_on": get_relative_date(-(days_in or 0)),
            "anchor_date": None if days_in is None else get_relative_date(-days_in),
        }
        participant = enrol_participant(
            study=self.study, actor=self.dm, identifier=name, site=site, **dates | values
        )
        if consented:
            self.sign(participant, -(days_in or 0))
        return participant

    def sign(self, participant, offset=0, sharing=True, **values):
        answers = {"options": {"SAMPLES": sharing}} | values
        return record_consent(
            participant=participant, actor=self.dm, signed_on=get_relative_date(offset), **answers
        )

    def record_visit(self, participant, event, offset=0):
        return record_visit(
            participant=participant,
            actor=self.dm,
            event_oid=f"SE.{event}",
            visit_date=get_relative_date(offset),
        )

    def get_assessment(self, participant, event):
        return participant.assessments.exclude(status="cancelled").get(event_oid=f"SE.{event}")

    def start(self, participant, event):
        return assessments.start_assessment(assessment=self.get_assessment(participant, event), actor=self.dm)

    def complete(self, participant, event):
        return assessments.complete_assessment(
            assessment=self.get_assessment(participant, event), actor=self.dm
        )

    def publish_amendment(self, artifacts, remove=(), sites=("101",)):
        self.version = publish_artifacts(self.world, artifacts, remove)
        for code in sites:
            self.activate(code)
        return self.version

    def activate(self, code, **values):
        values = values or {"approved_on": get_relative_date()}
        return activate_site(site=self.sites[code], version=self.version, actor=self.dm, **values)

    def preview(self):
        return preview_cutover(version=self.version, actor=self.dm)

    def run_cutover(self, cutover=None):
        cutover = start_cutover(cutover=cutover or self.preview(), actor=self.dm)
        run_jobs()
        cutover.refresh_from_db()
        return cutover

    def get_detail(self, participant, reader=None):
        access = get_study_access(self.study.pk, reader or self.dm)
        return ParticipantDetail(access, find_participant(access, participant.pk))

    def get_version_number(self, participant):
        return self.get_detail(participant).summary.person.version

    def get_visit_statuses(self, participant):
        return {row.name: row.status for row in self.get_detail(participant).visits}

    def describe_queue(self, participant):
        """Such as "WEEK_8 B queued v2", for the entries that are not cancelled."""
        return [
            f"{entry.event_oid[3:]} {entry.battery_oid[4:]} {entry.status} v{entry.version.number}"
            for entry in self.get_detail(participant).assessments
            if entry.status != "cancelled"
        ]


@pytest.fixture
def trial(study_fixture):
    return TrialFixture(study_fixture)


@pytest.fixture
def advance_clock(monkeypatch):
    """`advance_clock(3)` moves the server's clock forward by three days.

    `get_relative_date()` is unaffected.
    """

    def shift_clock(days):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(days))

    return shift_clock
