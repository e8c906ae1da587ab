import copy

import pytest
from hypothesis import settings

pytest_plugins = ["tests.live", "tests.ai_assistant.llm.mock"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def readings_by_content():
    return {}


@pytest.fixture
def study_fixture(db, monkeypatch, readings_by_content):
    """A `StudyFixture`. Each file is parsed once per session, in a subprocess.

    Page images are rendered only on request.
    """
    from documents import isolation, processing
    from tests.study_fixture import StudyFixture

    def read_once(path, progress):
        key = path.suffix, path.read_bytes()
        if key not in readings_by_content:
            readings_by_content[key] = isolation.read_isolated(path, progress)
        return copy.deepcopy(readings_by_content[key])

    monkeypatch.setattr(processing, "read_isolated", read_once)
    monkeypatch.setattr(processing, "MAX_PRERENDERED_PAGES", 0)

    return StudyFixture()
