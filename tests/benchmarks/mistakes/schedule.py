"""Mistakes in entering the schedule."""

import re

from metricis.design.artifacts.schedule import FormRef
from tests.benchmarks.mistakes.helpers import (
    build_mistake,
    copy_with,
    list_adjacent_visits,
    list_dated_visits,
    register_mistake,
)


@register_mistake
def week_number_typed_as_the_day(design):
    for visit in list_dated_visits(design):
        if (week := re.search(r"(?i)week (\d+)", visit.name)) and int(week[1]) != visit.target_day:
            yield build_mistake(copy_with(visit, target_day=int(week[1])))


@register_mistake
def digits_of_a_day_transposed(design):
    for visit in list_dated_visits(design):
        day = str(visit.target_day)
        if visit.target_day > 9 and day[-1] != day[-2]:
            yield build_mistake(copy_with(visit, target_day=int(day[:-2] + day[-1] + day[-2])))


@register_mistake
def footnote_mark_read_as_a_digit(design):
    yield from (
        build_mistake(copy_with(v, target_day=int(f"{v.target_day}1"))) for v in list_dated_visits(design)
    )


@register_mistake
def minus_sign_dropped_from_a_day(design):
    yield from (
        build_mistake(copy_with(v, target_day=-v.target_day))
        for v in list_dated_visits(design)
        if v.target_day < 0
    )


@register_mistake
def study_day_typed_as_the_offset(design):
    for visit in list_dated_visits(design):
        if re.search(rf"(?i)\bday {visit.target_day + 1}\b", f"{visit.name} {visit.label}"):
            yield build_mistake(copy_with(visit, target_day=visit.target_day + 1))


@register_mistake
def days_of_two_visits_swapped(design):
    for a, b in list_adjacent_visits(design):
        yield build_mistake(copy_with(a, target_day=b.target_day), copy_with(b, target_day=a.target_day))


@register_mistake
def day_left_blank(design):
    yield from (build_mistake(copy_with(v, target_day=None)) for v in list_dated_visits(design))


@register_mistake
def early_window_typed_with_a_minus(design):
    yield from (
        build_mistake(copy_with(v, window_before=-v.window_before))
        for v in list_dated_visits(design)
        if v.window_before
    )


@register_mistake
def window_typed_as_first_and_last_day(design):
    for v in list_dated_visits(design):
        if v.window_before and v.window_after and v.target_day:
            first, last = v.target_day - v.window_before, v.target_day + v.window_after
            yield build_mistake(copy_with(v, window_before=first, window_after=last))


@register_mistake
def key_struck_twice_in_a_window(design):
    for visit in list_dated_visits(design):
        if visit.window_after and visit.window_after < 10:
            yield build_mistake(copy_with(visit, window_after=visit.window_after * 11))


@register_mistake
def window_of_the_last_study_typed_from_habit(design):
    for visit in list_dated_visits(design):
        if visit.window_before and visit.window_before == visit.window_after:
            habit = 7 if visit.window_before == 3 else 3
            yield build_mistake(copy_with(visit, window_before=habit, window_after=habit))


@register_mistake
def one_side_of_a_window_forgotten(design):
    for visit in list_dated_visits(design):
        if visit.window_before and visit.window_after:
            yield build_mistake(copy_with(visit, window_before=None))


@register_mistake
def scheduled_visit_set_to_unscheduled(design):
    yield from (
        build_mistake(copy_with(v, type="unscheduled"))
        for v in list_dated_visits(design)
        if v.type == "scheduled"
    )


@register_mistake
def wrong_visit_ticked_as_day_zero(design):
    yield from (
        build_mistake(copy_with(v, is_day_zero=True)) for v in list_dated_visits(design) if v.target_day
    )


@register_mistake
def column_of_marks_skipped(design):
    yield from (build_mistake(copy_with(v, forms=[])) for v in design.visits if v.forms)


@register_mistake
def one_mark_missed(design):
    for visit in design.visits:
        for ref in visit.forms:
            yield build_mistake(copy_with(visit, forms=[r for r in visit.forms if r is not ref]))


@register_mistake
def mark_put_in_the_next_column(design):
    for a, b in list_adjacent_visits(design):
        existing_oids = {ref.form_oid for ref in b.forms}
        for ref in a.forms:
            if ref.form_oid not in existing_oids:
                yield build_mistake(
                    copy_with(a, forms=[r for r in a.forms if r is not ref]),
                    copy_with(b, forms=[*b.forms, ref]),
                )


@register_mistake
def form_added_to_a_visit_twice(design):
    yield from (build_mistake(copy_with(v, forms=[*v.forms, v.forms[0]])) for v in design.visits if v.forms)


@register_mistake
def consent_form_put_at_a_later_visit(design):
    for form in design.forms:
        if re.match(r"(?i)informed consent", form.name):
            for first, second in list_adjacent_visits(design)[:1]:
                remaining = [ref for ref in first.forms if ref.form_oid != form.oid]
                if len(remaining) < len(first.forms):
                    late = [*second.forms, FormRef(form_oid=form.oid)]
                    yield build_mistake(copy_with(first, forms=remaining), copy_with(second, forms=late))
