import json
from itertools import batched

from django.db import migrations

from metricis.audit.models import build_label_row


def index_labels(apps, schema_editor):
    model = apps.get_model("audit", "ObjectLabel")
    details = apps.get_model("audit", "AuditDetail").objects.values_list("entry__chain", "entry__object_pk", "body")
    for batch in batched(details.iterator(5000), 5000):
        labels = {(chain, object_pk, json.loads(body).get("object")) for chain, object_pk, body in batch}
        rows = [model(**build_label_row(*label)) for label in labels if label[2]]
        model.objects.bulk_create(rows, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_object_labels")]

    operations = [migrations.RunPython(index_labels, migrations.RunPython.noop)]
