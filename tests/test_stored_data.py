"""Each release's stored database must migrate and load with its contents intact.

`tests/stored/make.py` adds one.
"""

import pytest
from django.core.management import call_command

from tests.live import LiveServer
from tests.shared import ROOT


@pytest.mark.live
@pytest.mark.parametrize("backup", sorted((ROOT / "tests/stored").glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_database_opens_whole(tmp_path, backup):
    server = LiveServer(tmp_path, DATABASE_URL="")
    restored = server.run_command("restore", backup)
    assert "intact" in restored.stdout, restored.stderr
    check = f"from tests.stored.contents import *; assert_whole({str(backup.with_suffix('.json'))!r})"
    opened = server.run_command("shell", "--no-imports", "-c", check)
    assert opened.returncode == 0, opened.stderr


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")
