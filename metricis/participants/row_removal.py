"""Removes rows together with everything that refers to them, in any app, and puts them back."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps
from django.core.serializers.json import DjangoJSONEncoder
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Min, Model, QuerySet

from metricis.participants.models import FirstEnrolment, Participant
from metricis.participants.tables import decode_values, get_row_values


def _iter_references(model: type[Model]) -> Iterator[tuple[type[Model], Any]]:
    """Each model with a foreign key to `model`, and that field."""
    for relation in model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete and (relation.one_to_many or relation.one_to_one):
            yield relation.related_model, relation.field  # type: ignore[misc, union-attr]


def _collect_dependents(model: type[Model], keys: Sequence[Any], found: dict[type[Model], set[Any]]) -> None:
    if new_keys := set(keys) - found[model]:
        found[model] |= new_keys
        for related_model, field in _iter_references(model):
            if not field.null:
                rows = related_model._base_manager.filter(**{f"{field.name}__in": new_keys})
                _collect_dependents(related_model, list(rows.values_list("pk", flat=True)), found)


def find_externally_required(keys: Sequence[Any]) -> set[Any]:
    """Those of the participant `keys` that a row of another app requires, such as a checklist answer.

    A reference with no database constraint is that of a computed row, such as an impact report's.
    """
    required: set[Any] = set()
    for model, field in _iter_references(Participant):
        if not field.null and field.db_constraint and model._meta.app_label != Participant._meta.app_label:
            rows = model._base_manager.filter(**{f"{field.name}__in": keys})
            required.update(rows.values_list(field.attname, flat=True))
    return required


def remove_rows(rows: QuerySet, *, with_snapshot: bool = False) -> dict[str, Any]:
    """Deletes `rows` and the rows that require them, and clears optional references to any of them.

    With `with_snapshot`, returns what `restore_rows` needs. The caller holds the study's lock.
    """
    found: dict[type[Model], set[Any]] = defaultdict(set)
    _collect_dependents(rows.model, list(rows.values_list("pk", flat=True)), found)
    removed = {model: keys for model, keys in found.items() if keys}
    if Participant in removed:
        _save_first_enrolment(rows.values_list("study_id", flat=True)[0])
    snapshot: dict[str, Any] = {"rows": {}, "references": []}
    for model, keys in removed.items():
        for related_model, field in _iter_references(model):
            if field.null:
                referring = related_model._base_manager.filter(**{f"{field.name}__in": keys})
                referring = referring.exclude(pk__in=removed.get(related_model, ()))
                if pairs := list(referring.values_list("pk", field.attname)):
                    snapshot["references"].append([related_model._meta.label, field.attname, pairs])
                    referring.update(**{field.name: None})
    for model, keys in removed.items():
        selected = model._base_manager.filter(pk__in=keys)
        if with_snapshot:
            snapshot["rows"][model._meta.label] = [get_row_values(row) for row in selected]
        # `delete` refuses protected references even within the removed set. The database checks at commit.
        selected._raw_delete(DEFAULT_DB_ALIAS)
    return json.loads(json.dumps(snapshot, cls=DjangoJSONEncoder))


def _save_first_enrolment(study_id: Any) -> None:
    joined_at = Participant.objects.filter(study=study_id).aggregate(at=Min("created_at"))["at"]
    FirstEnrolment.objects.get_or_create(study_id=study_id, defaults={"joined_at": joined_at})


def restore_rows(snapshot: dict[str, Any]) -> None:
    for label, rows in snapshot["rows"].items():
        model = apps.get_model(label)
        model._base_manager.bulk_create(model(**decode_values(model, values)) for values in rows)
    for label, attname, pairs in snapshot["references"]:
        for key, target in pairs:
            apps.get_model(label)._base_manager.filter(pk=key, **{attname: None}).update(**{attname: target})
