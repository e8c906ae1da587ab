"""The registry of audit actions. `settings.AUDIT_ACTIONS` names the list in each app's `audit_actions.py`."""

from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string


@cache
def get_action_labels() -> dict[str, str]:
    return {code: label for path in settings.AUDIT_ACTIONS for code, label in import_string(path)}
