from django.db import migrations


def create_owed_reports(apps, schema_editor):
    """Each SUSAR that was confirmed before reports were tracked has no report on record."""
    Finding, SafetyReport = (apps.get_model("oversight", name) for name in ("Finding", "SafetyReport"))
    confirmations = {}
    for finding in Finding.objects.filter(task_type="susar_assessment", status="decided").order_by("created_at"):
        if finding.outcome == "SUSAR_REQUIRED":
            confirmations.setdefault(finding.detail["event_id"], []).append(finding)
        else:
            confirmations.pop(finding.detail["event_id"], None)
    for event_id, findings in confirmations.items():
        newest = findings[-1]
        period_days = min(finding.detail["days"] for finding in findings)
        kinds = [("initial", "report_due_on", period_days), ("full", "full_report_due_on", 15)]
        for kind, deadline_name, days in kinds[: 2 if period_days == 7 else 1]:
            SafetyReport.objects.create(
                study_id=newest.study_id,
                finding=newest,
                participant_id=newest.participant_id,
                participant_identifier=newest.participant.identifier,
                event_id=event_id,
                kind=kind,
                period_days=days,
                due_on=min(filter(None, (finding.detail[deadline_name] for finding in findings)), default=None),
                facts=newest.detail["event"] | {"is_on_record": True, "is_susar": True},
            )


class Migration(migrations.Migration):
    dependencies = [("oversight", "0003_reports_and_checklist")]
    operations = [migrations.RunPython(create_owed_reports, migrations.RunPython.noop)]
