from django.db import migrations

from metricis.core.triggers import refuse


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        refuse("audit_auditentry", "UPDATE"),
        refuse("audit_auditentry", "DELETE"),
        # A detail changes only together with a new redaction entry, which seals what is left.
        refuse("audit_auditdetail", "UPDATE", "COALESCE(NEW.redaction_id, 0) <= COALESCE(OLD.redaction_id, 0)"),
        refuse("audit_auditdetail", "DELETE"),
    ]
