from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError

from metricis.accounts.installation import FIRST_ADMINISTRATOR_HINT, has_administrator
from metricis.jobs.supervisor import stop_on_signal, supervise_cluster
from metricis.operations.demo import USERS, set_up_demo
from metricis.operations.demo_running_study import start_running_study
from metricis.operations.server import LOOPBACK, bind_server, serve_in_background


class Command(BaseCommand):
    help = "Migrates the database, then runs the web server and the workers on loopback until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="add the demo users and two sample studies")
        parser.add_argument(
            "--no-running-study",
            action="store_false",
            dest="running_study",
            help="with --demo, omit the study that has generated participants",
        )
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, demo: bool, running_study: bool, port: int, **options: Any) -> None:
        server = bind_server(LOOPBACK, port)
        try:
            call_command("migrate", verbosity=0, skip_checks=True)
        except OperationalError as error:
            raise CommandError(f"Cannot use the database: {error}") from error
        lines = [f"Metricis is running at http://{LOOPBACK}:{port}/", f"Data folder: {settings.DATA_DIR}"]
        if demo:
            lines += [f"Demo users: {', '.join(USERS)}", f"Demo password: {set_up_demo()}"]
            if running_study:
                start_running_study()
        if not has_administrator():
            lines.append(FIRST_ADMINISTRATOR_HINT)
        stop = stop_on_signal()
        with serve_in_background(server):
            self.stdout.write("\n".join([*lines, "Press Ctrl-C to stop."]))
            self.stdout.flush()
            supervise_cluster(stop)
