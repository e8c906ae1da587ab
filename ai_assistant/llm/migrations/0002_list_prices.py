from django.db import migrations

# Input, output, five-minute cache write and cache read, in US dollars per million tokens.
PRICES = {
    "claude-sonnet-5-5": ("2", "10", "2.50", "0.20"),
    "claude-sonnet-5": ("2", "10", "2.50", "0.20"),
}


def add_prices(apps, schema_editor):
    for model_id, rates in PRICES.items():
        apps.get_model("claude", "ModelPrice").objects.create(
            model_id=model_id,
            source="List price on the model's page at platform.claude.com, 2026",
            **dict(zip(["input", "output", "cache_write", "cache_read"], rates)),
        )


class Migration(migrations.Migration):
    dependencies = [("claude", "0001_initial")]
    operations = [migrations.RunPython(add_prices, migrations.RunPython.noop)]
