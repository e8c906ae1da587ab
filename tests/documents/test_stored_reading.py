import json

import pytest

from documents.reading.model import ProtocolFact, SourceLocation
from documents.stored_reading import SCHEMA_VERSION, deserialize_reading, serialize_reading
from metricis.core.errors import ConflictError

UNVERSIONED = {"facts": {"title": {"text": "A trial", "place": {"page": 1, "bbox": [1, 2, 3, 4]}}}}


@pytest.mark.parametrize("serialize", [json.dumps, serialize_reading])
def test_unversioned_and_current_readings_load(serialize):
    reading = deserialize_reading(serialize(UNVERSIONED))
    assert reading.facts.title == ProtocolFact("A trial", SourceLocation(page=1, bbox=(1, 2, 3, 4)))


def test_a_newer_schema_version_is_rejected():
    with pytest.raises(ConflictError, match=f"schema version {SCHEMA_VERSION + 1}"):
        deserialize_reading(json.dumps({"schema_version": SCHEMA_VERSION + 1}))


def test_an_upload_stores_the_schema_version(study_fixture):
    document = study_fixture.upload_document()
    assert json.loads(document.reading_json)["schema_version"] == SCHEMA_VERSION
    assert document.load_reading().schedules
