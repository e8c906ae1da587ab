from django.db import migrations


def add_price(apps, schema_editor):
    """Keeps a price that an administrator has already entered."""
    apps.get_model("claude", "ModelPrice").objects.get_or_create(
        model_id="claude-sonnet-5-6",
        defaults={
            "input": "2",
            "output": "10",
            "cache_write": "2.50",
            "cache_read": "0.20",
            "source": "List price at platform.claude.com, January 2027",
        },
    )


class Migration(migrations.Migration):
    dependencies = [("claude", "0002_list_prices")]
    operations = [migrations.RunPython(add_price, migrations.RunPython.noop)]
