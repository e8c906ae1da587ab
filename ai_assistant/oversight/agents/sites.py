"""Serializes per-site rates for stored reports."""

from collections.abc import Iterable
from typing import Any

from ai_assistant.oversight.rules.sites import SiteRate


def serialize_site_rates(rates: Iterable[SiteRate]) -> list[dict[str, Any]]:
    """Sorted by rate, descending."""
    ordered = sorted(rates, key=lambda rate: (-rate.share.rate, rate.site))
    return [vars(rate) | {"direction": rate.direction} for rate in ordered]
