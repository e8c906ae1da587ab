"""The battery and consent pages and endpoints, and the four artifact types elsewhere in the product."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from lxml import etree

from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.models import get_working_design
from tests.ai_assistant.tasks.documents import CONSENT, upload_blocks
from tests.ai_assistant.tasks.helpers import apply_schedule, list_run_items
from tests.changesets.page_helpers import HTMX, parse_html
from tests.study_fixture import run_jobs

NAME = "<b>Core</b>"
TYPES = {"battery_version", "event_linking", "consent_version", "consent_trigger"}


def get_page_text(response):
    assert response.status_code == 200
    return " ".join(" ".join(parse_html(response).itertext()).split())


@pytest.fixture
def draft(study_fixture):
    """A second version, which adds a linked battery and a consent."""
    study_fixture.publish_version(
        apply_schedule(study_fixture, {"Cognitive battery": (0, 84), "Lumbar puncture": (0,)})
    )
    upload_blocks(study_fixture, CONSENT, "consent")
    specification = {"name": NAME, "domains": ["delayed recall", "attention"]}
    study_fixture.apply_changeset(
        study_fixture.run_task("battery_config", specification=specification).output_changeset
    )
    study_fixture.apply_changeset(study_fixture.run_task("event_linking").output_changeset)
    return study_fixture.apply_changeset(study_fixture.run_task("consent_config").output_changeset)


def test_the_pages_show_each_role_what_it_may_see(study_fixture, draft):
    batteries, consent = (
        get_page_text(study_fixture.create_client().get(study_fixture.build_url(name)))
        for name in ("design_editor:batteries", "design_editor:consent-designer")
    )
    assert NAME in batteries and "A break, to complete the delay 14" in batteries and "29 min " in batteries
    assert "Lumbar puncture is not mentioned" in consent and "At enrolment" in consent
    assert "No batteries yet" in get_page_text(
        study_fixture.create_client("crc").get(study_fixture.build_url("design_editor:batteries"))
    )
    assert "Suggest" not in get_page_text(
        study_fixture.create_client("pi").get(study_fixture.build_url("design_editor:batteries"))
    )
    assert (
        study_fixture.create_api_client("crc")
        .get(study_fixture.build_url("design_editor:api-version-burden", draft))
        .status_code
        == 404
    )
    burden = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("design_editor:api-version-burden", draft))
        .json()
    )
    assert (burden["limit_minutes"], [visit["minutes"] for visit in burden["visits"]]) == (90, [29, 29])


def test_all_four_types_are_compared_printed_and_exported(study_fixture, draft):
    added = [artifact for artifact in draft.design if artifact.artifact_type in TYPES]
    assert {artifact.artifact_type for artifact in added} == TYPES
    diff = (
        study_fixture.create_api_client()
        .get(study_fixture.build_url("design_editor:api-version-diff", draft))
        .content.decode()
    )
    printed = get_page_text(
        study_fixture.create_client().get(
            study_fixture.build_url("design_editor:version-specification", draft)
        )
    )
    odm = (
        study_fixture.create_api_client()
        .get(f"{study_fixture.build_url('design:api-version', draft)}/export/odm")
        .content
    )
    for artifact in added:
        assert artifact.oid in diff and artifact.name in printed and artifact.oid.encode() in odm
    defined = {item.get("Name"): item for item in etree.fromstring(odm).iter("{*}ItemDef")}
    for output in (o for m in draft.design.all(BatteryVersion)[0].modules for o in m.outputs):
        item = defined[output.name]
        assert item.get("DataType") == output.data_type and item.find("{*}RangeCheck") is not None
        assert (item.find("{*}MeasurementUnitRef") is not None) == bool(output.unit)


def test_the_builder_proposes_what_it_shows_and_revises_it(study_fixture):
    browser = study_fixture.create_client()
    shown = browser.get(
        study_fixture.build_url("design_editor:battery-builder"),
        {"domains": ["attention"], "max_minutes": 4},
        headers=HTMX,
    )
    (form,) = parse_html(shown).xpath("//form")
    assert "Choice reaction time" in get_page_text(shown)
    browser.post(form.action, dict(form.form_values()))
    run_jobs()
    (item,) = list_run_items(study_fixture.study.runs.get())
    assert [module.name for module in item.after.modules] == ["Choice reaction time"]

    study_fixture.apply_changeset(item.changeset)
    again = browser.get(study_fixture.build_url("design_editor:battery-builder"), {"oid": item.artifact_oid})
    assert item.artifact_oid in parse_html(again).xpath("//input[@name='specification']/@value")[0]
    assert (
        browser.get(study_fixture.build_url("design_editor:battery-builder"), {"oid": "BAT.NOPE"}).status_code
        == 404
    )


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"max_minutes": 10}, "Choose at least one domain or module"),
        ({"domains": "attention", "max_minutes": "nan"}, "Minutes, at most: Enter a number"),
        (
            {"domains": "attention", "minimum_age": 30, "maximum_age": 8},
            "The youngest age is above the oldest",
        ),
        ({"domains": "attention", "languages": "French"}, "is not a language code"),
        ({"include": "CRT", "exclude": "CRT"}, "both included and left out"),
        ({"domains": "delayed recall", "max_minutes": 10}, "Allow 29 minutes"),
    ],
)
def test_the_builder_says_what_is_wrong(study_fixture, query, message):
    assert message in get_page_text(
        study_fixture.create_client().get(study_fixture.build_url("design_editor:battery-builder"), query)
    )


def test_the_api_lists_the_catalogue_and_tries_a_selection(study_fixture):
    listed = (
        study_fixture.create_api_client("crc")
        .get(study_fixture.build_url("design_editor:api-battery-catalogue"))
        .json()["results"]
    )
    assert next(entry["module"] for entry in listed if entry["code"] == "RECALL")["delay_minutes"] == 20
    url = study_fixture.build_url("design_editor:api-battery-selection")
    tried = (
        study_fixture.create_api_client()
        .post(url, {"domains": ["Delayed recall"], "max_minutes": 10}, format="json")
        .json()
    )
    assert (tried["conflicts"][0]["limits"], tried["choices"][0]["minutes"]) == (["max_minutes"], 29)
    for body in ([], {"domains": "attention"}, {"colour": "red"}):
        assert study_fixture.create_api_client().post(url, body, format="json").status_code == 400
    assert (
        not get_working_design(study_fixture.study).artifacts and not study_fixture.study.changesets.exists()
    )


def test_the_start_form_takes_a_sentence(study_fixture):
    page = parse_html(
        study_fixture.create_client().get(study_fixture.build_url("ai_assistant:run-start", "battery_config"))
    )
    assert page.xpath("//textarea[@name='description']")


def test_the_catalogue_page_makes_no_query_per_module(study_fixture):
    browser = study_fixture.create_client()
    with CaptureQueriesContext(connection) as queries:
        assert "ADAS-Cog Licence" in get_page_text(
            browser.get(study_fixture.build_url("design_editor:battery-catalogue"))
        )
    assert len(queries) < 12
