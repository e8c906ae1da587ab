import json
from datetime import date
from typing import Literal

import pytest
from django.http import HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.utils.http import urlencode

from changesets.artifact_forms import ArtifactFormBuilder, parse_form_data
from changesets.manual_edits import find_pending_edits_changeset
from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.artifacts.forms import Code, FormDef, FormField
from metricis.design.design import Design
from metricis.design.models import get_working_design
from tests.changesets.factories import make_linked_design, propose_changeset
from tests.changesets.page_helpers import extract_editor_values, get_element_text, parse_html
from tests.metricis.design.sample_design import VALID_DESIGN
from tests.study_fixture import build_visit

VISIT = "study_event_def"


def submit_unchanged_form(model, state, design, opened=False):
    class Opening(ArtifactFormBuilder):
        def build_entry(self, *arguments):
            return super().build_entry(*arguments, opened=opened)

    inputs = render_to_string(
        "changesets/_inputs.html", {"inputs": Opening(design).build_inputs(model, state)}
    )
    values = extract_editor_values(HttpResponse(f"<form data-editor>{inputs}</form>"))
    return model.model_validate(parse_form_data(model, QueryDict(urlencode(values, doseq=True))))


@pytest.mark.parametrize("opened", [False, True])
def test_a_form_sent_back_untouched_changes_nothing(opened):
    awkward = FormField(
        name=" A<b>",
        label='\nTwo\n"lines"',
        unit="a\nb",
        minimum=0,
        maximum=1e-07,
        choices=[Code(code="1.0")],
    )
    artifacts = [
        *VALID_DESIGN,
        FormDef(form_oid="F.ODD", name="Odd", fields=[awkward], notes=["One", "Two\nlines"]),
        build_visit("Day 0", 0, "F.MISSING", arms=["ARM.Z", "ARM.A"], mandatory=False),
    ]
    for artifact in artifacts:
        assert (
            submit_unchanged_form(type(artifact), artifact.dump_state(), Design(artifacts), opened)
            == artifact
        )


def test_kinds_of_field_that_no_artifact_has_yet_can_be_edited():
    class Later(ArtifactPart):
        since: date | None = None
        known: bool | None = None
        level: Literal[1, 2] = 1
        sides: list[Literal["left", "right"]] = []
        days: list[int] = []
        main: Code | None = None
        extra: dict[str, int] = {}

    later = Later(
        since=date(2026, 1, 2),
        known=False,
        level=2,
        sides=["right"],
        days=[0, 7],
        main=Code(code="A"),
        extra={"a": 1},
    )
    for value in (later, Later()):
        assert submit_unchanged_form(Later, value.model_dump(mode="json"), Design()) == value


def test_every_type_has_a_form(study_fixture):
    browser = study_fixture.create_client()
    for kind in ARTIFACT_TYPES:
        assert "a.name" in extract_editor_values(
            browser.get(study_fixture.build_url("changesets:artifact-new", kind))
        )


def submit_editor(browser, url, then="apply", **changes):
    values = extract_editor_values(browser.get(url)) | {f"a.{name}": value for name, value in changes.items()}
    return browser.post(url, values | {"_then": then})


def test_a_new_visit_is_prefilled_named_and_applied_through_a_changeset(study_fixture):
    study_fixture.apply_changeset()
    url = (
        study_fixture.build_url("changesets:artifact-new", VISIT)
        + "?name=Week+8&target_day=56&forms=F.VITALS&next=/"
    )
    assert submit_editor(study_fixture.create_client(), url).url == "/"
    added = get_working_design(study_fixture.study).by_key[VISIT, "SE.WEEK_8"]
    assert (added.target_day, [ref.form_oid for ref in added.forms]) == (56, ["F.VITALS"])
    changeset = study_fixture.study.changesets.first()
    assert (changeset.title, changeset.status, changeset.items.get().origin) == (
        "Added Week 8",
        "applied",
        "person",
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target_day": "soon"}, "Enter a whole number"),
        ({"window_after": "-3"}, "Not applied."),
        ({}, "Nothing was changed"),
    ],
)
def test_a_bad_edit_comes_back_with_its_values_and_saves_nothing(study_fixture, changes, message):
    study_fixture.apply_changeset()
    response = submit_editor(
        study_fixture.create_client(),
        study_fixture.build_url("changesets:artifact-edit", VISIT) + "?oid=SE.WEEK_4",
        **changes,
    )
    assert message in get_element_text(response, "main") and study_fixture.study.changesets.count() == 1
    assert all(extract_editor_values(response)[f"a.{name}"] == [value] for name, value in changes.items())


def test_edits_gather_in_one_changeset_until_applied(study_fixture):
    study_fixture.apply_changeset()
    browser, url = (
        study_fixture.create_client(),
        study_fixture.build_url("changesets:artifact-edit", VISIT) + "?oid=SE.WEEK_4",
    )
    submit_editor(browser, url, "later", window_after="5")
    submit_editor(browser, study_fixture.build_url("changesets:artifact-new", "arm"), "later", name="Placebo")
    assert (
        find_pending_edits_changeset(study_fixture.study, study_fixture.dm).items.count() == 2
        and len(get_working_design(study_fixture.study)) == 3
    )
    submit_editor(browser, url, window_before="4")
    design = get_working_design(study_fixture.study).by_key
    assert (design[VISIT, "SE.WEEK_4"].window_before, design[VISIT, "SE.WEEK_4"].window_after) == (4, 5)
    assert ("arm", "ARM.PLACEBO") in design and find_pending_edits_changeset(
        study_fixture.study, study_fixture.dm
    ) is None


@pytest.mark.parametrize(("yields", "window"), [(False, 4), (True, 5)])
def test_an_edit_that_met_another_shows_three_ways_and_loses_nothing(study_fixture, yields, window):
    study_fixture.apply_changeset()
    browser, url = (
        study_fixture.create_client(),
        study_fixture.build_url("changesets:artifact-edit", VISIT) + "?oid=SE.WEEK_4",
    )
    own_values = extract_editor_values(browser.get(url)) | {"a.window_after": "4", "a.period": "Treatment"}
    submit_editor(browser, url, window_after="5", window_before="1")
    conflict = browser.post(url, own_values)
    assert parse_html(conflict).xpath("//table/tbody/tr/*/text()") == ["Days late allowed", "3", "4", "5"]
    conflict_choice = (
        {"_theirs": parse_html(conflict).xpath("//button[@name='_theirs']/@value")} if yields else {}
    )
    browser.post(url, extract_editor_values(conflict) | conflict_choice)
    week_4 = get_working_design(study_fixture.study).by_key[VISIT, "SE.WEEK_4"]
    assert (week_4.window_before, week_4.window_after, week_4.period) == (1, window, "Treatment")


def test_removing_a_form_deals_with_what_refers_to_it(study_fixture):
    study_fixture.apply_changeset(propose_changeset(study_fixture))
    browser, url = (
        study_fixture.create_client(),
        study_fixture.build_url("changesets:artifact-remove", "form_def") + "?oid=F.ECG",
    )
    assert "Positive result edit check− Removed too" in get_element_text(browser.get(url), "main")
    browser.post(url)
    gone = ("form_def", "F.ECG")
    assert list(get_working_design(study_fixture.study)) == [
        rest for a in make_linked_design() if a.key != gone and (rest := a.remove_reference(gone))
    ]


def test_a_long_form_is_sent_closed_and_one_field_opens(study_fixture):
    fields = [FormField(name=f"Q{n}", label=f"Question {n}") for n in range(300)]
    study_fixture.apply_changeset(
        study_fixture.propose_changeset([FormDef(form_oid="F.LONG", name="Long", fields=fields)])
    )
    browser, url = (
        study_fixture.create_client(),
        study_fixture.build_url("changesets:artifact-edit", "form_def") + "?oid=F.LONG",
    )
    values = extract_editor_values(browser.get(url))
    entry = {"list_name": "a.fields", "token": "7", "state": values.pop("a.fields.7")[0]}
    opened = browser.post(
        study_fixture.build_url("changesets:artifact-entry", "form_def"), entry
    ).content.decode()
    values = extract_editor_values(HttpResponse(f"<form data-editor>{opened}</form>")) | values
    browser.post(url, values | {"a.fields.7.label": "Changed"})
    fields[7] = FormField(name="Q7", label="Changed")
    assert get_working_design(study_fixture.study).forms[0].fields == fields


@pytest.mark.parametrize(
    "damage", [{"list_name": "a.name"}, {"state": "[1]"}, {"state": json.dumps({"choices": 3})}]
)
def test_a_damaged_entry_is_refused(study_fixture, damage):
    entry = {"list_name": "a.fields", "token": "0"} | damage
    assert (
        study_fixture.create_client()
        .post(study_fixture.build_url("changesets:artifact-entry", "form_def"), entry)
        .status_code
        == 400
    )
