from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0004_dotted_paths")]
    operations = [
        migrations.AddField(
            "job",
            "queue",
            models.CharField(max_length=20, blank=True, default="", help_text="Blank for the default queue."),
        )
    ]
