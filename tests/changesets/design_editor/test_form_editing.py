import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from changesets.design_editor.comparison import check_version
from changesets.design_editor.field_grid import COLUMN_HEADERS, build_grid_row, parse_choices, parse_grid_rows
from metricis.design.artifacts.forms import Code, FormDef, FormField, Rule
from metricis.design.models import get_working_design
from tests.study_fixture import build_visit

VITALS = FormDef(
    form_oid="F.VITALS",
    name="Vital signs",
    fields=[
        FormField(name="SYS", label="Systolic", data_type="integer", sdtm_target="VSORRES"),
        FormField(name="DIA", label="Diastolic", data_type="integer", show_if="[SYS] > 0"),
        FormField(name="TEMP", label="Temperature", data_type="float"),
    ],
)
STUB = FormDef(form_oid="F.SLEEP", name="Sleep diary", stub=True)
RULE = Rule(rule_oid="R.BP", name="Order", form_oid="F.VITALS", expression="[SYS] > [DIA]", message="Check.")


@pytest.fixture
def study(study_fixture):
    visits = [build_visit("Baseline", 0, "F.VITALS", "F.SLEEP"), build_visit("Week 4", 28, "F.VITALS")]
    study_fixture.apply_changeset(study_fixture.propose_changeset([*visits, VITALS, STUB, RULE]))
    return study_fixture


def post_grid(study, form, rows, **values):
    data = {name: [row.get(name, "") for row in rows] for name in ("original_name", *COLUMN_HEADERS)}
    url = f"{study.build_url('design_editor:field-grid')}?oid={form.oid}"
    return study.create_client("dm").post(url, data | {"_base": json.dumps(form.dump_state())} | values)


def list_rows(form):
    return [build_grid_row(field).cells | {"original_name": field.name} for field in form.fields]


def post_operation(study, operation, **values):
    client = study.create_api_client("dm")
    return client.post(study.build_url(f"design_editor:api-form-{operation}"), values | {"apply": True})


def test_completing_a_stub_clears_it_and_its_finding(study):
    assert "form_is_stub" in {finding.code for finding in check_version(study.study.versions.last())}
    rows = [
        {"label": "Hours slept", "data_type": "Number", "maximum": "24"},
        {"name": "Q", "choices": "1=Poor; 2=Good"},
        {},
    ]
    assert post_grid(study, STUB, rows).status_code == 302
    form = get_working_design(study.study).get(FormDef, STUB.oid)
    assert [(f.name, f.data_type, f.maximum) for f in form.fields] == [
        ("HOURS_SLEPT", "float", 24),
        ("Q", "choice", None),
    ]
    assert not form.stub and form.fields[1].choices[1] == Code(code="2", label="Good")
    assert "form_is_stub" not in {finding.code for finding in check_version(study.study.versions.last())}


def test_a_renamed_and_moved_variable_keeps_its_logic_and_hidden_attributes(study):
    systolic, diastolic, temperature = list_rows(VITALS)
    post_grid(study, VITALS, [temperature, systolic | {"name": "SYSBP"}, diastolic])
    design = get_working_design(study.study)
    fields = design.get(FormDef, VITALS.oid).fields
    assert [field.name for field in fields] == ["TEMP", "SYSBP", "DIA"]
    assert (fields[1].sdtm_target, fields[2].show_if) == ("VSORRES", "[SYSBP] > 0")
    assert design.get(Rule, RULE.oid).expression == "[SYSBP] > [DIA]"


def test_a_deleted_field_takes_its_check_with_it(study):
    post_grid(study, VITALS, list_rows(VITALS)[::2])
    assert get_working_design(study.study).all(Rule) == []


def test_a_bad_cell_is_named_and_nothing_typed_is_lost(study):
    response = post_grid(study, STUB, [{"label": "Hours slept", "minimum": "1,5", "data_type": "numeral"}])
    assert all(text in response.text for text in ("Hours slept", "1,5", "Enter a number", "Choose from"))
    assert get_working_design(study.study).get(FormDef, STUB.oid).stub


@pytest.mark.parametrize("text", ["1, Mild | Severe", "1, Mild, 2, Severe"])
def test_ambiguous_choices_are_refused(text):
    with pytest.raises(ValueError, match="1, Mild"):
        parse_choices(text)


@given(
    st.text(max_size=30),
    st.lists(st.builds(Code, code=st.text(max_size=5), label=st.text(max_size=9)), max_size=3),
)
def test_an_untouched_row_leaves_any_field_unchanged(label, choices):
    field = FormField(name="Q", label=label, choices=choices, minimum=0.1 + 0.2)
    assert parse_grid_rows([build_grid_row(field)], {"Q": field}) == [("Q", field)]


def test_split_and_merge_keep_what_each_visit_collects(study):
    assert (
        post_operation(
            study, "split", form_oid="F.VITALS", name="Pressure", variables=["SYS", "DIA"]
        ).status_code
        == 201
    )
    design = get_working_design(study.study)
    assert design.get(Rule, RULE.oid).form_oid == "F.PRESSURE"
    assert [ref.form_oid for ref in design.visits[1].forms] == ["F.VITALS", "F.PRESSURE"]

    post_grid(study, STUB, [{"name": "HOURS", "label": "Hours"}])
    assert post_operation(study, "merge", form_oid="F.SLEEP", other_form_oid="F.PRESSURE").status_code == 201
    design = get_working_design(study.study)
    assert [form.oid for form in design.forms] == ["F.VITALS", "F.SLEEP"]
    assert design.get(Rule, RULE.oid).form_oid == "F.SLEEP"
    assert [visit.forms[1].omitted_fields for visit in design.visits] == [[], ["HOURS"]]


def test_forms_whose_variables_clash_are_not_merged(study):
    post_grid(study, STUB, [{"name": "TEMP", "label": "Room temperature"}])
    url = f"{study.build_url('design_editor:form-operation', 'merge')}?oid=F.VITALS"
    assert "defined differently" in study.create_client("dm").post(url, {"other": "F.SLEEP"}).text
