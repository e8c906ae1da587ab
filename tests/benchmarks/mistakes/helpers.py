"""The `Mistake` type, the registry of mistake generators, and helpers for writing them."""

from dataclasses import dataclass
from itertools import pairwise

from metricis.design.artifacts import Artifact, Key
from metricis.design.artifacts.forms import Rule
from metricis.design.design import Design

MISTAKE_GENERATORS = {}


@dataclass
class Mistake:
    """A mistake counts as detected if a finding is reported on one of `affected_keys`."""

    put: tuple[Artifact, ...] = ()
    remove: tuple[Key, ...] = ()
    copy: Artifact | None = None
    affected_keys: tuple[Key, ...] = ()
    after_publication: bool = False

    def apply_to(self, design):
        changed = design.with_changes(self.put, self.remove)
        return Design([*changed, self.copy]) if self.copy else changed


def register_mistake(function):
    MISTAKE_GENERATORS[function.__name__.replace("_", " ")] = function
    return function


def copy_with(artifact, **changes):
    return artifact.model_copy(update=changes)


def build_mistake(*artifacts, after_publication=False):
    return Mistake(
        artifacts, affected_keys=tuple(a.key for a in artifacts), after_publication=after_publication
    )


def iter_deletion_mistakes(design, artifact):
    users = tuple(a.key for a in design if artifact.key in set(a.iter_references()))
    if users:
        yield Mistake(remove=(artifact.key,), affected_keys=users)


def list_dated_visits(design):
    return [v for v in design.visits if v.target_day is not None]


def list_adjacent_visits(design):
    pairs = pairwise(list_dated_visits(design))
    return [(a, b) for a, b in pairs if a.schedule == b.schedule and a.target_day != b.target_day]


def list_form_fields(design):
    return [(form, field) for form in design.forms for field in form.fields]


def with_field(form, field, **changes):
    return copy_with(form, fields=[copy_with(f, **changes) if f is field else f for f in form.fields])


def find_rules_using(design, form, field):
    return [r for r in design.all(Rule) if r.form_oid == form.oid and f"[{field.name}]" in r.expression]
