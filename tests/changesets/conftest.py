import pytest

from metricis.studies.services import set_member
from tests.study_fixture import get_or_create_user


@pytest.fixture
def second_data_manager(study_fixture):
    """A second data manager."""
    person = get_or_create_user("dm2")
    set_member(
        study=study_fixture.study, actor=study_fixture.dm, username="dm2", role="data_manager", sites=[]
    )
    return person
