"""Loads the CDISC Pilot's data. Mark the tests that use it with `tests.shared.needs_standards`."""

from django.core.files.uploadedfile import SimpleUploadedFile

from metricis.participants.importing.services import import_files
from tests.shared import STANDARDS

DOMAINS = "dm sv ds ae ex mh cm"


def load_pilot_uploads(domains=DOMAINS):
    paths = [STANDARDS / "pilot" / f"{domain}.xpt" for domain in domains.split()]
    return [SimpleUploadedFile(path.name, path.read_bytes()) for path in paths]


def load_pilot(study_fixture, domains=DOMAINS):
    """Import the Pilot's `domains` into the fixture's study, which needs no design, and return the
    `DataImport`.
    """
    return import_files(study=study_fixture.study, actor=study_fixture.dm, files=load_pilot_uploads(domains))
