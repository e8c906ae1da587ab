from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError

from metricis.accounts.tokens import DEFAULT_DAYS, create_token
from metricis.core.errors import InvalidInputError


class Command(BaseCommand):
    help = "Prints a new API token for a user."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--days", type=int, default=DEFAULT_DAYS, help="how long it works for")

    def handle(self, *args: Any, username: str, days: int, **options: Any) -> None:
        user = User.objects.filter(username=username, is_active=True).first()
        if user is None:
            raise CommandError(f"There is no active user named {username!r}.")
        try:
            self.stdout.write(create_token(user=user, actor=None, name="Command line", days=days))
        except InvalidInputError as error:
            raise CommandError(error.message) from error
