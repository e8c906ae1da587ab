"""Mistakes in building forms."""

from itertools import pairwise

from metricis.design.artifacts.forms import Rule
from tests.benchmarks.mistakes.helpers import (
    Mistake,
    build_mistake,
    copy_with,
    find_rules_using,
    list_form_fields,
    register_mistake,
    with_field,
)


@register_mistake
def limits_of_a_range_swapped(design):
    for form, field in list_form_fields(design):
        if field.minimum is not None and field.maximum is not None:
            yield build_mistake(with_field(form, field, minimum=field.maximum, maximum=field.minimum))


@register_mistake
def number_or_date_left_as_text(design):
    for form, field in list_form_fields(design):
        if field.data_type in ("integer", "float", "date"):
            yield build_mistake(with_field(form, field, data_type="text"))


@register_mistake
def choices_never_entered(design):
    yield from (build_mistake(with_field(f, x, choices=[])) for f, x in list_form_fields(design) if x.choices)


@register_mistake
def choice_copied_and_its_code_not_changed(design):
    for form, field in list_form_fields(design):
        if len(field.choices) > 1:
            *others, last = field.choices
            yield build_mistake(
                with_field(form, field, choices=[*others, copy_with(last, code=others[-1].code)])
            )


@register_mistake
def field_copied_and_its_variable_not_changed(design):
    for form in design.forms:
        yield from (build_mistake(with_field(form, b, name=a.name)) for a, b in pairwise(form.fields))


@register_mistake
def question_typed_as_the_variable(design):
    yield from (
        build_mistake(with_field(f, x, name=x.label)) for f, x in list_form_fields(design) if " " in x.label
    )


@register_mistake
def field_renamed_under_an_edit_check(design):
    for form, field in list_form_fields(design):
        if rules := find_rules_using(design, form, field):
            renamed = with_field(form, field, name=f"{field.name}_2")
            yield Mistake((renamed,), affected_keys=tuple(rule.key for rule in rules))


@register_mistake
def edit_check_put_on_the_wrong_form(design):
    for rule in design.all(Rule):
        yield from (
            build_mistake(copy_with(rule, form_oid=f.oid)) for f in design.forms if f.oid != rule.form_oid
        )


@register_mistake
def bracket_left_open_in_an_edit_check(design):
    yield from (
        build_mistake(copy_with(r, expression=r.expression.replace("]", "", 1))) for r in design.all(Rule)
    )


@register_mistake
def edit_check_written_as_the_failure(design):
    for form, field in list_form_fields(design):
        if field.minimum is not None and field.maximum is not None:
            wrong = f"[{field.name}] < {field.minimum:g} and [{field.name}] > {field.maximum:g}"
            yield build_mistake(
                Rule(rule_oid="R.NEW", name="Range", form_oid=form.oid, expression=wrong, message="Check.")
            )


@register_mistake
def label_used_for_the_code_in_branching(design):
    for form in design.forms:
        for a, b in pairwise(form.fields):
            if a.choices and a.choices[0].label not in ("", *(choice.code for choice in a.choices)):
                yield build_mistake(with_field(form, b, show_if=f'[{a.name}] = "{a.choices[0].label}"'))
