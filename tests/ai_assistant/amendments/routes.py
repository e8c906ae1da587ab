READERS = {"get": "dm pi"}

OWNERS = "dm pi crc monitor safety"

ROUTES = {
    "amendments:checklist": {"get": OWNERS, "post": OWNERS},
    "amendments:api-checklist": {"get": OWNERS, "post": OWNERS},
    "amendments:amendments": {"get": "dm pi", "post": "dm"},
    "amendments:amendment-preview": {"post": "dm"},
    "amendments:changeset-impact": READERS,
    "amendments:impact-report": READERS,
    "amendments:impact-again": {"post": "dm"},
    "amendments:impact-export": READERS,
    "amendments:api-amendment-preview": {"post": "dm"},
    "amendments:api-impact-reports": READERS,
    "amendments:api-impact-report": READERS,
    "amendments:api-impact-participants": READERS,
    "amendments:api-impact-export": READERS,
}
KWARGS = {
    "amendments:impact-export": {"file_type": "csv"},
    "amendments:api-impact-export": {"file_type": "xlsx"},
}


def create_route_objects(study_fixture, ids):
    run = study_fixture.run_task("amendment_analysis", description="Add a visit at Week 10 with vital signs")
    return {"report_id": run.impact_report.pk}
