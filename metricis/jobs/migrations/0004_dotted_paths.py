"""Rewrites the dotted paths that 0.1.0 stored in jobs, schedules and queued tasks."""

from django.core.signing import BadSignature
from django.db import migrations

NEW_PATHS = {
    "ai_assistant.oversight.notices.mail_job": "ai_assistant.oversight.notifications.mail_job",
    "ai_assistant.oversight.triggers.daily": "ai_assistant.oversight.triggers.run_daily_oversight",
    "ai_assistant.runs.run_job": "ai_assistant.services.run_job",
    "metricis.core.jobs.perform": "metricis.jobs.queue.run_job",
    "metricis.core.jobs.pulse": "metricis.jobs.queue.record_worker_heartbeat",
    "metricis.participants.importing.catching_up.handler": "metricis.participants.importing.backfill.handler",
}


def rewrite_paths(apps, schema_editor):
    from django_q.signing import SignedPackage

    for old_path, new_path in NEW_PATHS.items():
        apps.get_model("core", "Job").objects.filter(handler=old_path).update(handler=new_path)
        apps.get_model("django_q", "Schedule").objects.filter(func=old_path).update(func=new_path)
    for queued in apps.get_model("django_q", "OrmQ").objects.all():
        try:
            task = SignedPackage.loads(queued.payload)
        except BadSignature:
            # Signed with another secret key, so no worker would run it. Its job is requeued when stale.
            continue
        if task["func"] in NEW_PATHS:
            queued.payload = SignedPackage.dumps(task | {"func": NEW_PATHS[task["func"]]})
            queued.save(update_fields=["payload"])


class Migration(migrations.Migration):
    dependencies = [("core", "0003_worker_heartbeat"), ("oversight", "0002_daily_schedule")]

    operations = [migrations.RunPython(rewrite_paths)]
