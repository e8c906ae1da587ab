from django.db import migrations

from metricis.core.triggers import refuse
from metricis.design.outline import dump_outline


def write_outlines(apps, schema_editor):
    versions = apps.get_model("design", "MetadataVersion").objects.filter(status__in=["published", "superseded"])
    for version in versions.iterator(1):
        apps.get_model("design", "VersionOutline").objects.create(
            version=version, text=dump_outline(version.content)
        )


class Migration(migrations.Migration):
    dependencies = [("design", "0003_version_outlines")]

    operations = [
        refuse("design_versionoutline", "UPDATE"),
        refuse("design_versionoutline", "DELETE"),
        migrations.RunPython(write_outlines),
    ]
