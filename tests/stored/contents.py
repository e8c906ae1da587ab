"""Snapshots of a database's contents that can be compared across releases."""

import json
from pathlib import Path

from django.apps import apps
from django.conf import settings

from metricis.design.models import MetadataVersion
from tests.sitemap import send_and_roll_back
from tests.study_fixture import ROLES, create_signed_in_client


def count_rows():
    project_apps = [config for config in apps.get_app_configs() if config.name in settings.PROJECT_APPS]
    return {
        model._meta.db_table: model.objects.count()
        for config in project_apps
        for model in config.get_models()
    }


def dump_designs():
    return {
        str(version.pk): {
            "hash": version.content_hash,
            "signed": [signature.content_hash for signature in version.signatures],
            "artifacts": {a.oid: a.model_dump(mode="json", exclude_defaults=True) for a in version.design},
        }
        for version in MetadataVersion.objects.all()
    }


def assert_whole(manifest):
    expected = json.loads(Path(manifest).read_text())
    # The 0.1.0 manifest names each table by its model's label, such as "core.Job".
    row_counts = {name.lower().replace(".", "_"): count for name, count in expected["rows"].items()}
    if Path(manifest).stem == "0.1.0":
        row_counts["claude_modelprice"] += 1  # A later migration adds the default model's price.
    actual_counts = count_rows()
    assert row_counts.items() <= actual_counts.items(), row_counts.items() - actual_counts.items()
    assert dump_designs() == expected["designs"]
    settings.ALLOWED_HOSTS.append("testserver")
    clients = {username: create_signed_in_client(username) for username in ROLES}
    for username, url in expected["reads"]:
        assert send_and_roll_back(clients[username], "get", url).status_code == 200, url
