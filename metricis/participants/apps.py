from django.apps import AppConfig
from django.db.models.signals import post_save


class ParticipantsConfig(AppConfig):
    name = "metricis.participants"

    def ready(self) -> None:
        from metricis.participants.importing.backfill import on_version_saved

        post_save.connect(on_version_saved, sender="design.MetadataVersion")
