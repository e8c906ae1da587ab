"""The geometry of a participant's timeline chart."""

from datetime import date
from typing import Any

from metricis.participants.selectors import ParticipantDetail

WIDTH, MARGIN = 1000, 44
CHARACTER_WIDTH, MAX_LABEL_LENGTH = 6.6, 14
TONES = {"done": "good", "due": "info", "overdue": "warn", "missed": "bad"}


def build_timeline_chart(detail: ParticipantDetail) -> dict[str, Any] | None:
    """None with fewer than two dates to draw between. A label that would overlap another is left out."""
    visits = [(row.day, row) for row in detail.visits if row.day]
    marks = [
        (event["date"], event["text"]) for event in detail.history if event["kind"] in ("moved", "ended")
    ]
    today = [detail.today] if detail.participant.is_active else []
    days = [*(day for day, _ in [*visits, *marks]), *today]
    if not visits or min(days) == max(days):
        return None
    first, span = min(days), (max(days) - min(days)).days

    def to_x(day: date) -> int:
        return round(MARGIN + min(max((day - first).days / span, -0.04), 1.04) * (WIDTH - 2 * MARGIN))

    points, free_from = [], [0.0, 0.0]
    for day, row in visits:
        label = row.name if len(row.name) <= MAX_LABEL_LENGTH else row.name[: MAX_LABEL_LENGTH - 1] + "…"
        half = len(label) * CHARACTER_WIDTH / 2
        lane = next((lane for lane, free in enumerate(free_from) if to_x(day) - half >= free - 4), None)
        point = {"x": to_x(day), "row": row, "tone": TONES.get(row.status, "plain")}
        if row.in_window is False:
            point["tone"] = "warn"
        if lane is not None:
            free_from[lane] = to_x(day) + half + 10
            point |= {"label": label, "y": 66 + 16 * lane}
        if row.window and row.window.opens and row.window.closes:
            point |= {
                "opens": to_x(row.window.opens),
                "width": to_x(row.window.closes) - to_x(row.window.opens),
            }
        points.append(point)
    return {
        "points": points,
        "marks": [{"x": to_x(day), "text": text} for day, text in marks],
        "today": to_x(today[0]) if today else None,
    }
