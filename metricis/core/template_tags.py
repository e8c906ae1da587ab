"""Template tags and filters, registered as builtins."""

from datetime import datetime
from typing import Any

from django import template
from django.template.defaultfilters import date

register = template.Library()

TONES = {
    "good": "accepted active applied approved completed passed published ready",
    "warn": "held in_review needs_input warning warnings",
    "bad": "error failed high overdue rejected",
    "info": "executing processing running validating",
}
TONE_BY_STATUS = {status: tone for tone, statuses in TONES.items() for status in statuses.split()}


@register.filter
def humanize_code(code: Any) -> str:
    """`needs_input` as "Needs input"."""
    text = str(code).replace("_", " ")
    return text[:1].upper() + text[1:]


@register.inclusion_tag("core/_badge.html")
def badge(status: str, label: str = "", tone: str = "") -> dict[str, str]:
    return {"label": label or humanize_code(status), "tone": tone or TONE_BY_STATUS.get(status, "plain")}


@register.inclusion_tag("core/_icon.html")
def icon(name: str) -> dict[str, str]:
    """One of the symbols in static/icons.svg."""
    return {"name": name}


@register.filter
def get_item(mapping: Any, key: Any) -> Any:
    return mapping.get(key)


@register.filter
def format_timestamp(value: datetime | None) -> str:
    return date(value, r"j M Y, H:i \U\T\C")
