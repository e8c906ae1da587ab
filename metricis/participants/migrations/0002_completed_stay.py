from django.db import migrations

from metricis.core.triggers import refuse


class Migration(migrations.Migration):
    dependencies = [("participants", "0001_initial")]

    operations = [refuse("participants_assessment", "UPDATE", "OLD.status = 'completed'")]
