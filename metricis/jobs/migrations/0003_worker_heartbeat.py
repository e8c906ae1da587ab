from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("core", "0002_shared_cache")]

    operations = [
        migrations.AlterModelTable("Pulse", "core_pulse"),
        migrations.RenameModel("Pulse", "WorkerHeartbeat"),
    ]
