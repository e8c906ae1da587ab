from django.conf import settings
from django.db import migrations


def mark_existing_passwords(apps, schema_editor):
    """Mark each password that the audit trail shows was last set by another user."""
    users = apps.get_model(settings.AUTH_USER_MODEL).objects.exclude(password__startswith="!")
    entries = apps.get_model("audit", "AuditEntry").objects.filter(
        chain="system", object_type="user", action__in=["record_create", "password_change"]
    )
    actor_ids = dict(entries.order_by("sequence").values_list("object_pk", "actor_id"))
    for user in users.exclude(email__endswith="@demo.invalid"):
        if actor_ids.get(str(user.pk)) not in (None, user.pk):
            apps.get_model("accounts", "TemporaryPassword").objects.get_or_create(user_id=user.pk)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_temporary_passwords"), ("audit", "0001_initial")]
    operations = [migrations.RunPython(mark_existing_passwords, migrations.RunPython.noop)]
