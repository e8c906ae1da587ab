"""Mistakes in copying, renaming and deleting artifacts."""

import re
from itertools import pairwise

from metricis.design.artifacts.schedule import EligibilityCriterion
from tests.benchmarks.mistakes.helpers import (
    Mistake,
    build_mistake,
    copy_with,
    iter_deletion_mistakes,
    list_adjacent_visits,
    register_mistake,
)


@register_mistake
def visit_copied_and_its_day_not_changed(design):
    yield from (build_mistake(copy_with(b, target_day=a.target_day)) for a, b in list_adjacent_visits(design))


@register_mistake
def visit_copied_and_its_name_not_changed(design):
    yield from (
        build_mistake(copy_with(b, name=a.name)) for a, b in list_adjacent_visits(design) if a.name != b.name
    )


@register_mistake
def form_copied_and_its_OID_not_changed(design):
    yield from (Mistake(copy=copy_with(f, name=f"{f.name} 2"), affected_keys=(f.key,)) for f in design.forms)


@register_mistake
def name_pasted_as_the_OID(design):
    for visit in design.visits:
        renamed = copy_with(visit, event_oid=f"{visit.name} ")
        yield Mistake((renamed,), (visit.key,), affected_keys=(renamed.key,))


@register_mistake
def OID_mistyped_in_a_reference(design):
    for visit in design.visits:
        if visit.forms:
            wrong = copy_with(visit.forms[0], form_oid=visit.forms[0].form_oid.lower())
            yield build_mistake(copy_with(visit, forms=[wrong, *visit.forms[1:]]))


@register_mistake
def form_deleted_while_in_use(design):
    for form in design.forms:
        yield from iter_deletion_mistakes(design, form)


@register_mistake
def visit_deleted_while_in_use(design):
    for visit in design.visits:
        yield from iter_deletion_mistakes(design, visit)


@register_mistake
def form_built_and_never_scheduled(design):
    yield from (
        build_mistake(copy_with(f, form_oid=f"{f.oid}_EXTRA", name=f"Extra {f.name}")) for f in design.forms
    )


@register_mistake
def criterion_pasted_twice(design):
    for a, b in pairwise(design.all(EligibilityCriterion)):
        yield build_mistake(copy_with(b, text=a.text))


@register_mistake
def number_in_a_criterion_mistyped(design):
    for criterion in design.all(EligibilityCriterion):
        text = re.sub(r"\b(\d)(?!\1)(\d)\b", r"\2\1", criterion.text, count=1)
        if text != criterion.text:
            yield build_mistake(copy_with(criterion, text=text))


@register_mistake
def exclusion_entered_as_an_inclusion(design):
    yield from (
        build_mistake(copy_with(c, kind="inclusion"))
        for c in design.all(EligibilityCriterion)
        if c.kind == "exclusion"
    )
