from django.db import migrations

from metricis.core.triggers import refuse

RELEASED = "OLD.status IN ('published', 'superseded')"
CHANGED = (
    "NEW.content <> OLD.content OR NEW.content_hash <> OLD.content_hash"
    " OR NEW.status NOT IN (OLD.status, 'superseded')"
)


class Migration(migrations.Migration):
    dependencies = [("design", "0001_initial")]

    operations = [
        refuse("design_metadataversion", "UPDATE", f"{RELEASED} AND ({CHANGED})"),
        refuse("design_metadataversion", "DELETE", RELEASED),
    ]
