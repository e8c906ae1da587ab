from django.apps import AppConfig


class JobsConfig(AppConfig):
    name = "metricis.jobs"
    label = "core"  # released tables and migrations carry this label
