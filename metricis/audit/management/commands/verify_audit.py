from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError

from metricis.audit.checkpoints import format_checkpoint, iter_checkpoint_errors
from metricis.audit.verify import verify_all_chains


class Command(BaseCommand):
    help = (
        "Exits 0 and prints a checkpoint if the audit trail is intact; otherwise names the first bad entry."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--checkpoint", type=Path, metavar="FILE", help="an earlier output to check against"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            checkpoint_text = options["checkpoint"] and options["checkpoint"].read_text(
                "utf-8-sig", errors="replace"
            )
            verifications = list(verify_all_chains())
        except (OSError, DatabaseError) as error:
            raise CommandError(f"The trail could not be checked: {error}") from error
        errors = [verification.error for verification in verifications if verification.error]
        if errors := errors + (
            [] if checkpoint_text is None else list(iter_checkpoint_errors(checkpoint_text))
        ):
            raise CommandError("\n".join(errors))
        entry_count = sum(verification.length for verification in verifications)
        self.stdout.write(
            f"The audit trail is intact: {entry_count:,} entries in {len(verifications)} chains."
        )
        for verification in verifications:
            self.stdout.write(format_checkpoint(verification))
