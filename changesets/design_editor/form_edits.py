"""Builds the manual edits that replace a form's fields, split or merge forms, or copy in a library form."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from changesets.manual_edits import ManualEdit
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.forms import FormDef, FormField, Rule
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.design import Design
from metricis.design.expressions import list_field_references
from metricis.design.oids import OidGenerator

FIELD_REFERENCE = re.compile(r"\[(?P<name>[^\[\]():]+)(?=[(:]|\](?!\[))")


def get_form(design: Design, oid: str) -> FormDef:
    if form := design.get(FormDef, oid):
        return form
    raise ConflictError(f"The design has no form “{oid}”. It may have been removed.")


def build_field_edits(
    design: Design, form: FormDef, fields: Sequence[tuple[str, FormField]]
) -> list[ManualEdit]:
    """`fields` pairs each new field with its previous name, or "".

    Logic follows a renamed variable, and a check on a deleted variable is removed with it.
    """
    renames = {old: new.name for old, new in fields if old and old != new.name}
    deleted = {field.name for field in form.fields} - {
        name for old, new in fields for name in (old, new.name)
    }
    own = {field.name for field in form.fields}
    renamed = [_rename_in_field(field, renames) for _, field in fields]
    edits = [_build_update(form, fields=renamed, stub=form.stub and not renamed)]
    # Another form's logic can name one of these variables only if no third form has it too.
    elsewhere = {field.name for other in design.forms if other.oid != form.oid for field in other.fields}
    unique_renames = {old: new for old, new in renames.items() if old not in elsewhere}
    for rule in design.all(Rule):
        scope = own if rule.form_oid == form.oid else own - elsewhere
        if _list_variables(rule.expression) & deleted & scope:
            edits.append(ManualEdit(rule.artifact_type, rule.oid))
        else:
            names = renames if rule.form_oid == form.oid else unique_renames
            edits.append(_build_update(rule, expression=_rename_variables(rule.expression, names)))
    for other in (other for other in design.forms if other.oid != form.oid and unique_renames):
        edits.append(_build_update(other, fields=[_rename_in_field(f, unique_renames) for f in other.fields]))
    for visit in design.visits:
        refs = [
            _omit_fields(ref, [renames.get(name, name) for name in ref.omitted_fields if name not in deleted])
            if ref.form_oid == form.oid
            else ref
            for ref in visit.forms
        ]
        edits.append(_build_update(visit, forms=refs))
    return _drop_unchanged(edits)


def build_library_edits(
    design: Design, form: FormDef, template: FormDef, rules: Sequence[Rule]
) -> list[ManualEdit]:
    """Replaces the form's fields and checks with those of `template`. Its name and visits stay."""
    own_rules = [rule for rule in design.all(Rule) if rule.form_oid == form.oid]
    oids = OidGenerator(artifact.oid for artifact in design)
    without_rules = design.with_changes(remove=[rule.key for rule in own_rules])
    field_edits = build_field_edits(without_rules, form, [("", field) for field in template.fields])
    other_edits = [edit for edit in field_edits if (edit.artifact_type, edit.artifact_oid) != form.key]
    domain = template.cdash_domain or form.cdash_domain
    return [
        *(ManualEdit(rule.artifact_type, rule.oid) for rule in own_rules),
        _build_update(form, fields=template.fields, stub=False, cdash_domain=domain),
        *other_edits,
        *(
            _build_addition(rule, rule_oid=oids.generate(Rule, f"{form.name} {rule.name}"), form_oid=form.oid)
            for rule in rules
        ),
    ]


def build_split_edits(
    design: Design, form: FormDef, name: str, variables: Collection[str]
) -> list[ManualEdit]:
    """Moves `variables` and their checks to a new form, which is collected wherever they were."""
    moved, own = set(variables), {field.name for field in form.fields}
    if unknown := moved - own:
        raise InvalidInputError(f"{form.name} has no variable {min(unknown)}.")
    if not moved or moved == own:
        raise InvalidInputError("Choose at least one field to move, and leave at least one.")
    oid = OidGenerator(artifact.oid for artifact in design).generate(FormDef, name)
    edits = [
        _build_addition(form, form_oid=oid, name=name, fields=[f for f in form.fields if f.name in moved]),
        _build_update(form, fields=[field for field in form.fields if field.name not in moved]),
    ]
    for artifact in _iter_referrers(design, form):
        if isinstance(artifact, Rule):
            used = _list_variables(artifact.expression) & own
            edits.append(_build_update(artifact, form_oid=oid if used and used <= moved else form.oid))
        elif isinstance(artifact, StudyEventDef):
            parts = {form.oid: own - moved, oid: moved}
            refs = [
                part
                for ref in artifact.forms
                for part in (_split_ref(ref, parts) if ref.form_oid == form.oid else [ref])
            ]
            edits.append(_build_update(artifact, forms=refs))
        else:
            edits.append(_build_update(artifact, **_replace_oid(artifact, form.oid, [form.oid, oid])))
    return _drop_unchanged(edits)


def build_merge_edits(design: Design, form: FormDef, other: FormDef) -> list[ManualEdit]:
    """Moves `other` into `form`. Each visit goes on collecting exactly the fields that it did."""
    _require_mergeable(form, other)
    names = {field.name for field in form.fields}
    fields = [*form.fields, *(field for field in other.fields if field.name not in names)]
    notes = list(dict.fromkeys([*form.notes, *other.notes]))
    edits = [_build_update(form, fields=fields, notes=notes, stub=form.stub or other.stub)]
    for artifact in _iter_referrers(design, form, other):
        if isinstance(artifact, StudyEventDef):
            edits.append(_build_update(artifact, forms=_merge_refs(artifact, form, other, fields)))
        else:
            edits.append(_build_update(artifact, **_replace_oid(artifact, other.oid, [form.oid])))
    return [*_drop_unchanged(edits), ManualEdit(other.artifact_type, other.oid)]


def _require_mergeable(form: FormDef, other: FormDef) -> None:
    if form.oid == other.oid:
        raise InvalidInputError("Choose another form to merge into this one.")
    for attribute in ("repeating", "time_points", "external_source"):
        if getattr(form, attribute) != getattr(other, attribute):
            title = FormDef.model_fields[attribute].title
            raise InvalidInputError(
                f"{form.name} and {other.name} differ in “{title}”. Make them agree first."
            )
    by_name = {field.name: field.model_dump(exclude={"source"}) for field in form.fields}
    for field in other.fields:
        if field.name in by_name and by_name[field.name] != field.model_dump(exclude={"source"}):
            raise InvalidInputError(
                f"Both forms have a variable {field.name}, defined differently. Rename one first."
            )


def _split_ref(ref: FormRef, variables_by_oid: Mapping[str, set[str]]) -> list[FormRef]:
    """Returns a reference to each part of which the visit collects at least one field."""
    return [
        _omit_fields(ref, [name for name in ref.omitted_fields if name in variables], form_oid=oid)
        for oid, variables in variables_by_oid.items()
        if variables - set(ref.omitted_fields)
    ]


def _merge_refs(
    visit: StudyEventDef, form: FormDef, other: FormDef, fields: list[FormField]
) -> list[FormRef]:
    forms = {form.oid: form, other.oid: other}
    first, *rest = refs = [ref for ref in visit.forms if ref.form_oid in forms]
    if len({(ref.mandatory, ref.condition, tuple(ref.time_points)) for ref in refs}) > 1:
        raise InvalidInputError(f"At {visit.name}, the two forms have different conditions or time points.")
    collected = {
        f.name for ref in refs for f in forms[ref.form_oid].fields if f.name not in ref.omitted_fields
    }
    merged = _omit_fields(
        first,
        [field.name for field in fields if field.name not in collected],
        form_oid=form.oid,
        note=" ".join(dict.fromkeys(ref.note for ref in refs if ref.note)),
    )
    return [merged if ref is first else ref for ref in visit.forms if ref not in rest]


def _omit_fields(ref: FormRef, names: list[str], **values: Any) -> FormRef:
    return ref.model_copy(update={"omitted_fields": names, **values})


def _iter_referrers(design: Design, *forms: FormDef) -> Iterator[Artifact]:
    keys = {form.key for form in forms}
    return (artifact for artifact in design if not keys.isdisjoint(artifact.iter_references()))


def _replace_oid(artifact: Artifact, oid: str, replacements: list[str]) -> dict[str, Any]:
    """Returns the attributes that hold `oid`. A list gets all of `replacements`, a single value the first."""
    values: dict[str, Any] = {}
    for name, value in artifact:
        if name.endswith("_oid") and name != artifact.oid_field and value == oid:
            values[name] = replacements[0]
        elif isinstance(value, list) and oid in value:
            values[name] = list(
                dict.fromkeys(new for old in value for new in (replacements if old == oid else [old]))
            )
    return values


def _list_variables(expression: str) -> set[str]:
    return {reference.name for reference in list_field_references(expression)}


def _rename_variables(expression: str, renames: Mapping[str, str]) -> str:
    return FIELD_REFERENCE.sub(lambda match: f"[{renames.get(match['name'], match['name'])}", expression)


def _rename_in_field(field: FormField, renames: Mapping[str, str]) -> FormField:
    return field.model_copy(
        update={name: _rename_variables(getattr(field, name), renames) for name in ("show_if", "calculation")}
    )


def _build_update(artifact: Artifact, **values: Any) -> ManualEdit:
    after = artifact.model_copy(update=values)
    return ManualEdit(artifact.artifact_type, artifact.oid, after.dump_state(), artifact.dump_state())


def _build_addition(artifact: Artifact, **values: Any) -> ManualEdit:
    return ManualEdit(artifact.artifact_type, "", artifact.model_copy(update=values).dump_state())


def _drop_unchanged(edits: list[ManualEdit]) -> list[ManualEdit]:
    return [edit for edit in edits if edit.after_state is None or edit.after_state != edit.base_state]
