"""The roles allowed on each export route, for a published version."""

from metricis.exchange.services import prepare_document

READERS = {"get": "dm pi crc safety"}
WITH_FORMAT = (
    "exchange:version-export-file",
    "exchange:version-export-losses",
    "exchange:api-version-export",
    "exchange:api-version-export-losses",
)
DOCUMENT_JOBS = ("exchange:version-export-document", "exchange:api-version-export-job")

ROUTES = dict.fromkeys(("exchange:version-export", *WITH_FORMAT), READERS)
ROUTES |= {name: READERS | {"post": READERS["get"]} for name in DOCUMENT_JOBS}
KWARGS = {name: {"format_name": "odm"} for name in WITH_FORMAT}
KWARGS |= {name: {"format_name": "crf"} for name in DOCUMENT_JOBS}


def create_route_objects(study_fixture, ids):
    version = study_fixture.study.versions.get(pk=ids["version_id"])
    prepare_document(version=version, format_name="crf", actor=study_fixture.dm)
    return {}
