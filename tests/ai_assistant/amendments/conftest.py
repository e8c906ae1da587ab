import pytest

from tests.ai_assistant.amendments.helpers import PARTICIPANTS, VISITS, build_artifacts
from tests.metricis.participants.helpers import import_tables, publish_artifacts


@pytest.fixture
def trial(study_fixture):
    """A published study. P-1 is at Week 3, P-2 at Week 11, and P-3 has withdrawn."""
    publish_artifacts(study_fixture, build_artifacts())
    assert not import_tables(study_fixture, dm=PARTICIPANTS, sv=VISITS)["errors"]
    return study_fixture
