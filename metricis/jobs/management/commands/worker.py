from typing import Any

from django.core.management.base import BaseCommand

from metricis.jobs.supervisor import stop_on_signal, supervise_cluster


class Command(BaseCommand):
    help = "Runs a supervised django-q2 cluster until it is stopped."

    def handle(self, *args: Any, **options: Any) -> None:
        supervise_cluster(stop_on_signal())
