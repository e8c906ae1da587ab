from django.apps import AppConfig


class OversightConfig(AppConfig):
    name = "ai_assistant.oversight"

    def ready(self) -> None:
        from ai_assistant.oversight import checklist
        from ai_assistant.oversight.triggers import on_data_changed
        from metricis.participants.signals import data_changed, participant_starting

        data_changed.connect(checklist.record_imported_starts)
        data_changed.connect(on_data_changed)
        participant_starting.connect(checklist.check_start)
