from django.db import migrations

from metricis.core.triggers import refuse


class Migration(migrations.Migration):
    dependencies = [("studies", "0001_initial")]

    operations = [refuse("studies_signature", "UPDATE"), refuse("studies_signature", "DELETE")]
