"""Importing this sets Django up on a new, migrated database: SQLite on disk, or a new one at DATABASE_URL."""

import atexit
import contextlib
import os

import django

from tests.live import create_temporary_database

_cleanup = contextlib.ExitStack()
atexit.register(_cleanup.close)
os.environ |= _cleanup.enter_context(create_temporary_database()) | {
    "DJANGO_SETTINGS_MODULE": "tests.settings"
}
django.setup()

from django.conf import settings  # noqa: E402
from django.core.management import call_command  # noqa: E402

settings.ALLOWED_HOSTS.append("testserver")
call_command("migrate", verbosity=0)
