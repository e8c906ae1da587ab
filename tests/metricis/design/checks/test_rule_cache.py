from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.checks import check_design
from metricis.design.design import Design


def build_form(oid, variable):
    return FormDef(form_oid=oid, name=oid, fields=[FormField(name=variable, data_type="integer")])


def list_rule_codes(*artifacts):
    return [finding.code for finding in check_design(Design(artifacts)) if finding.artifact_type == "rule"]


def test_cached_findings_follow_the_rule_its_form_and_the_other_forms():
    form = build_form("F.VITALS", "PULSE")
    rule = Rule(rule_oid="R.LIMIT", name="Limit", form_oid=form.oid, expression="[PULSE] < 200")
    age_rule = rule.model_copy(update={"expression": "[AGE] < 200"})
    assert list_rule_codes(form, rule) == []
    assert list_rule_codes(build_form("F.VITALS", "TEMP"), rule) == ["rule_field_missing"]
    assert list_rule_codes(form, age_rule) == ["rule_field_missing"]
    assert list_rule_codes(form, age_rule, build_form("F.DM", "AGE")) == ["rule_field_elsewhere"]
    assert list_rule_codes(form, rule) == []
