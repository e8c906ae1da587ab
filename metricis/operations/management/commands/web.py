from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, connection

from metricis.accounts.installation import FIRST_ADMINISTRATOR_HINT, has_administrator
from metricis.jobs.supervisor import stop_on_signal
from metricis.operations.server import LOOPBACK, bind_server, serve_in_background


class Command(BaseCommand):
    help = "Runs one web process, behind a proxy that ends TLS. Run as many as you need."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default=LOOPBACK)
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--proxy", default=LOOPBACK, help="the address whose X-Forwarded headers are believed"
        )

    def handle(self, *args: Any, host: str, port: int, proxy: str, **options: Any) -> None:
        if host != LOOPBACK and not settings.PUBLIC_URL:
            raise CommandError(
                "Set METRICIS_URL before listening beyond loopback. It also turns demo users off."
            )
        with suppress(DatabaseError):  # the server must start during an outage, which /healthz reports
            if not has_administrator():
                self.stdout.write(FIRST_ADMINISTRATOR_HINT)
                self.stdout.flush()
        connection.close()
        headers = {"x-forwarded-for", "x-forwarded-proto"}
        stop = stop_on_signal()
        with serve_in_background(bind_server(host, port, trusted_proxy=proxy, trusted_proxy_headers=headers)):
            stop.wait()
