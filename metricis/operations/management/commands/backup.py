from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from metricis.operations.backups import create_backup


class Command(BaseCommand):
    help = "Writes the database and the documents to one zip file. Safe while the server runs."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            self.stdout.write(f"Backed up the database and {create_backup(file)} files to {file}.")
        except OSError as error:
            raise CommandError(f"No backup was written: {error}") from error
