from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "metricis.accounts"

    def ready(self) -> None:
        from metricis.accounts import receivers

        receivers.connect_receivers()
