import pytest
from django.db import transaction

from changesets.models import ChangeSetItem
from changesets.selectors import list_changeset_items
from tests.changesets.factories import propose_changeset, review_by_oid


def list_field_values(items):
    return [[getattr(item, field.attname) for field in ChangeSetItem._meta.concrete_fields] for item in items]


def test_kept_items_are_the_stored_ones_after_a_decision_and_after_a_rollback(study_fixture):
    changeset = propose_changeset(study_fixture)
    assert list_field_values(list_changeset_items(changeset)) == list_field_values(changeset.items.all())
    review_by_oid(changeset, "F.ECG", study_fixture.dm, "rejected")
    assert list_field_values(list_changeset_items(changeset)) == list_field_values(changeset.items.all())
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        review_by_oid(changeset, "SE.WEEK_4", study_fixture.dm, "accepted", target_day=30)
        raise ZeroDivisionError
    assert list_field_values(list_changeset_items(changeset)) == list_field_values(changeset.items.all())


def test_mutating_a_loaded_item_does_not_affect_other_callers(study_fixture):
    changeset = propose_changeset(study_fixture)
    for item in list_changeset_items(changeset):
        item.status = "rejected"
        item.after_state["name"] = "Changed"
        item.answers["key"] = {"option": 0}
        item.sources.clear()
    loaded, stored = list_changeset_items(changeset), list(changeset.items.all())
    assert [(item.name, item.sources) for item in loaded] == [(item.name, item.sources) for item in stored]
    assert list_field_values(loaded) == list_field_values(stored)


def test_refreshing_a_loaded_item_discards_its_undecoded_json(study_fixture):
    changeset = propose_changeset(study_fixture)
    [visit] = [item for item in list_changeset_items(changeset) if item.artifact_oid == "SE.WEEK_4"]
    review_by_oid(changeset, "SE.WEEK_4", study_fixture.dm, "accepted", target_day=30)
    visit.refresh_from_db()
    assert visit.after.target_day == visit.after_state["target_day"] == 30
