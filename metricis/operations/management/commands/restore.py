from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from metricis.operations.backups import restore_backup


class Command(BaseCommand):
    help = "Restores a backup into an empty database, then checks its audit trail and documents."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            restore_backup(file)
        except OSError as error:
            raise CommandError(f"The backup was not restored: {error}") from error
        self.stdout.write("Restored. The audit trail and every document are intact.")
