"""Lets SQLite tally each participant's medications from an index alone. PostgreSQL would refuse to index
the longest verbatim texts, so it has none."""

from django.db import migrations


def on_sqlite(statement):
    def run(apps, schema_editor):
        if schema_editor.connection.vendor == "sqlite":
            schema_editor.execute(statement)

    return run


class Migration(migrations.Migration):
    dependencies = [("cohorts", "0001_initial"), ("participants", "0001_initial")]

    operations = [
        migrations.RunPython(
            on_sqlite(
                "CREATE INDEX medications_by_participant "
                "ON participants_medication (participant_id, term, coded_term)"
            ),
            on_sqlite("DROP INDEX medications_by_participant"),
        )
    ]
