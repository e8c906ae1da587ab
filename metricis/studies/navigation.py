"""The study sidebar and the Study Assistant's tabs.

`settings.SIDEBAR_LINKS` and `settings.ASSISTANT_TABS` name the lists in each app's `navigation_links.py`.
"""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.module_loading import import_string

from metricis.studies.access import StudyAccess


@dataclass(frozen=True)
class NavigationLink:
    """Shown to the roles with `permission`.

    It is marked current on every page whose path starts with its URL.
    """

    label: str
    url_name: str
    permission: str
    order: int
    group: str = ""
    icon: str = "dot"


def list_visible_links(access: StudyAccess, dotted_paths: list[str], path: str = "") -> list[dict[str, Any]]:
    """The links that `access` permits, in order, from the lists at `dotted_paths`."""
    links = [link for dotted_path in dotted_paths for link in import_string(dotted_path)]
    visible_links = [
        {"link": link, "url": reverse(link.url_name, args=[access.study.pk])}
        for link in sorted(links, key=lambda link: link.order)
        if access.can(link.permission)
    ]
    current_url = max(
        (str(s["url"]) for s in visible_links if path.startswith(str(s["url"]))), key=len, default=None
    )
    return [entry | {"current": entry["url"] == current_url} for entry in visible_links]


def build_study_context(request: HttpRequest) -> dict[str, Any]:
    """Gives templates `study`, `access` and `can` (as in `can.see_versions`)."""
    access: StudyAccess | None = getattr(request, "access", None)
    if access is None:
        return {}
    return {
        "study": access.study,
        "access": access,
        "can": dict.fromkeys(access.permissions, True),
        "navigation": lambda: list_visible_links(access, settings.SIDEBAR_LINKS, request.path),
        "tabs": lambda: list_visible_links(access, settings.ASSISTANT_TABS, request.path),
    }
