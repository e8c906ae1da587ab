from collections.abc import Sequence
from datetime import date
from typing import Any

from django import template

from ai_assistant.oversight.checklist import Checklist
from ai_assistant.oversight.registry import VERDICT_BADGES
from ai_assistant.oversight.rules.statistics import Proportion, format_p_value
from ai_assistant.oversight.safety_reports.listing import describe_changes, format_fact
from ai_assistant.oversight.selectors import count_inbox
from metricis.participants.dates import format_date
from metricis.participants.models import Participant
from metricis.studies.access import StudyAccess

register = template.Library()
register.filter(describe_changes)
register.filter(format_fact)


@register.inclusion_tag("core/_badge.html")
def verdict_badge(code: str) -> dict[str, str]:
    label, tone = VERDICT_BADGES[code]
    return {"label": label, "tone": tone}


@register.inclusion_tag("oversight/_notice.html")
def get_open_findings(access: StudyAccess) -> dict[str, Any]:
    return {"study": access.study, "counts": count_inbox(access)}


@register.simple_tag
def load_checklist(participant: Participant) -> Checklist:
    return Checklist.load(participant)


@register.filter
def format_criterion_state(state: str) -> str:
    return "Yes" if state == "met" else "No"


@register.filter
def format_proportion(pair: Sequence[int]) -> str:
    return str(Proportion(*pair))


@register.filter
def format_rate(pair: Sequence[int]) -> str:
    return f"{Proportion(*pair).rate:.1%}" if pair[1] else "–"


@register.filter
def format_percent(fraction: float) -> str:
    return f"{round(fraction * 100, 1):g}%"


@register.filter
def format_percentage_points(fraction: float) -> str:
    return f"{fraction * 100:.1f}".replace("-", "−")


@register.filter
def format_p_value_cell(value: float | None) -> str:
    return "–" if value is None else format_p_value(value).removeprefix("= ")


@register.filter
def format_iso_date(text: str | None) -> str:
    """Format a complete ISO date for display. A partial date is returned unchanged."""
    try:
        return format_date(date.fromisoformat((text or "")[:10]))
    except ValueError:
        return text or "Not recorded"
