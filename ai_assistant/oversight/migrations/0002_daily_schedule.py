from django.db import migrations

NAME = "Daily oversight"


def add(apps, schema_editor):
    apps.get_model("django_q", "Schedule").objects.create(
        name=NAME, func="ai_assistant.oversight.triggers.daily", schedule_type="D", repeats=-1
    )


def remove(apps, schema_editor):
    apps.get_model("django_q", "Schedule").objects.filter(name=NAME).delete()


class Migration(migrations.Migration):
    dependencies = [("oversight", "0001_initial"), ("django_q", "0018_task_success_index")]
    operations = [migrations.RunPython(add, remove)]
