import pytest

from tests.metricis.cohorts.helpers import load_cohort_data


@pytest.fixture
def cohort_study(study_fixture):
    return load_cohort_data(study_fixture)
