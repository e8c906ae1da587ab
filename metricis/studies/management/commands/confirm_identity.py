from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from metricis.core.errors import ConflictError
from metricis.studies.identity_confirmation import confirm_identity_as_operator, get_unconfirmed_resets
from metricis.studies.models import Member


class Command(BaseCommand):
    help = "Restores a user's signing after a credential reset, when no study member is eligible to."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--reason", required=True, help="who verified the identity, and how")

    def handle(self, *args: Any, username: str, reason: str, **options: Any) -> None:
        if not reason.strip():
            raise CommandError("--reason must say who verified the identity, and how.")
        memberships = Member.objects.filter(user__username=username).select_related("study", "user")
        members = [member for member in memberships if get_unconfirmed_resets(member.study_id, member.user)]
        if not members:
            raise CommandError(f"No study has an unconfirmed credential reset for {username!r}.")
        for member in members:
            try:
                confirm_identity_as_operator(member=member, reason=reason)
            except ConflictError as error:
                raise CommandError(error.message) from error
            self.stdout.write(f"Confirmed the identity of {username} in {member.study}.")
