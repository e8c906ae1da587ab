"""Moves the files of open previews to the shared directory, and schedules their expiry."""

import shutil

from django.conf import settings
from django.db import migrations, models


def move_uploads(apps, schema_editor):
    for key in apps.get_model("participants", "DataImport").objects.values_list("pk", flat=True):
        old, new = (root / "imports" / str(key) for root in (settings.DATA_DIR, settings.DOCUMENT_DIR))
        if old.is_dir() and not new.exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(old, new)


def add_schedule(apps, schema_editor):
    apps.get_model("django_q", "Schedule").objects.create(
        name="Expire import previews",
        func="metricis.participants.importing.uploads.delete_expired_uploads",
        schedule_type="H",
        repeats=-1,
    )


class Migration(migrations.Migration):
    dependencies = [("participants", "0004_merge_bases"), ("django_q", "0018_task_success_index")]

    operations = [
        migrations.AddField(
            model_name="dataimport",
            name="stated_identifier",
            field=models.CharField(blank=True, help_text="A new STUDYID, if one was given.", max_length=200),
        ),
        migrations.RunPython(move_uploads),
        migrations.RunPython(add_schedule),
    ]
