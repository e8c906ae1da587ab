"""Lets SQLite read a study's terms from an index alone, and restores the index that it dropped when the
medication table was rebuilt. PostgreSQL would refuse to index the longest verbatim texts, so it has none."""

from django.db import migrations

INDEXES = {
    "medications_by_participant": "participants_medication (participant_id, term, coded_term)",
    "medications_by_term": "participants_medication (study_id, drug_class, coded_term, term)",
    "conditions_by_term": "participants_condition "
    "(study_id, body_system, group_term, high_term, coded_term, lowest_term, term)",
}


def create_indexes(apps, schema_editor):
    if schema_editor.connection.vendor == "sqlite":
        for name, columns in INDEXES.items():
            schema_editor.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {columns}")


def drop_term_indexes(apps, schema_editor):
    if schema_editor.connection.vendor == "sqlite":
        for name in ("medications_by_term", "conditions_by_term"):
            schema_editor.execute(f"DROP INDEX IF EXISTS {name}")


class Migration(migrations.Migration):
    dependencies = [("cohorts", "0002_medications_by_participant"), ("participants", "0005_shared_uploads")]

    operations = [migrations.RunPython(create_indexes, drop_term_indexes)]
