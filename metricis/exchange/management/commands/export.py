import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError
from django.http import Http404

from metricis.core.errors import ServiceError
from metricis.design.models import MetadataVersion
from metricis.exchange.formats import FORMATS
from metricis.exchange.services import export_version, list_export_losses
from metricis.studies.models import Study


class Command(BaseCommand):
    help = "Writes a version of a study's design to a file, and lists what the format does not carry."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", help="The study's name or id.")
        parser.add_argument("format", choices=list(FORMATS))
        parser.add_argument("--number", type=int, help="The version's number. By default, the newest.")
        parser.add_argument("--user", help="Export as this member. By default the trail names the system.")
        parser.add_argument("-o", "--output", help="The file to write, or - for standard output.")

    def handle(self, *args: Any, study: str, format: str, user: str | None, **options: Any) -> None:
        version = _find_version(study, options["number"])
        actor = User.objects.filter(username=user).first()
        if user and not actor:
            raise CommandError(f"There is no user named {user!r}.")
        try:
            export = export_version(version=version, format_name=format, actor=actor)
            if options["output"] == "-":
                sys.stdout.buffer.write(export.content)
            else:
                path = Path(options["output"] or export.filename)
                path.write_bytes(export.content)
                self.stdout.write(str(path))
        except Http404 as error:
            raise CommandError(f"{user} is not a member of this study.") from error
        except (ServiceError, OSError) as error:
            raise CommandError(str(error)) from error
        for loss in list_export_losses(version, format):
            prefix = "Only in the Metricis extension" if loss.in_extension else "Not carried"
            self.stderr.write(f"{prefix}: {loss.what} ({loss.count})", style_func=str)


def _find_version(name_or_id: str, number: int | None) -> MetadataVersion:
    studies = [study for study in Study.objects.all() if name_or_id in (study.name, str(study.pk))]
    if len(studies) != 1:
        known = "".join(f"\n  {study.pk}  {study.name}" for study in studies or Study.objects.all())
        problem = "Several studies have that name; give the id" if studies else "There is no such study"
        raise CommandError(f"{problem}.{known}")
    versions = studies[0].versions.all()
    version = (versions if number is None else versions.filter(number=number)).last()
    if version is None:
        raise CommandError(
            f"{studies[0].name} has no {'design yet' if number is None else f'version {number}'}."
        )
    return version
