from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django_filters.rest_framework import CharFilter, ChoiceFilter, FilterSet, UUIDFilter

from ai_assistant.oversight.models import Finding, FindingStatus, SafetyReport, SafetyReportKind
from ai_assistant.oversight.registry import AGENT_DEFINITIONS
from ai_assistant.oversight.selectors import OPEN

FINDING_FLAGS = [
    ("urgent", "Urgent"),
    ("overdue", "Overdue"),
    ("lapsed", "No longer found"),
    ("referred", "With the ethics board"),
]
REPORT_STATES = [("owed", "Owed"), ("overdue", "Overdue"), ("sent", "Sent"), ("late", "Sent late")]


def _build_search_condition(text: str, *field_names: str) -> Q:
    """Every word of `text` must be in one of the fields."""
    conditions = (
        Q(*((f"{name}__icontains", word) for name in field_names), _connector=Q.OR) for word in text.split()
    )
    return Q(*conditions)


class FindingFilter(FilterSet):
    run = UUIDFilter("runs", help_text="All that this run found, whether new or not.")
    status = ChoiceFilter(choices=FindingStatus.choices)
    task_type = ChoiceFilter(
        choices=[(task_type, agent.name) for task_type, agent in AGENT_DEFINITIONS.items()]
    )
    verdict = CharFilter()
    participant = CharFilter("participant__identifier", help_text="A participant_id.")
    site = CharFilter("participant__site__code", help_text="A site's code.")
    q = CharFilter(method="filter_text", max_length=200, help_text="Words in the title or participant ID.")
    flag = ChoiceFilter(method="filter_flag", choices=FINDING_FLAGS)

    def filter_text(self, findings: QuerySet[Finding], name: str, text: str) -> QuerySet[Finding]:
        return findings.filter(_build_search_condition(text, "title", "participant__identifier"))

    def filter_flag(self, findings: QuerySet[Finding], name: str, flag: str) -> QuerySet[Finding]:
        conditions = {
            "urgent": OPEN & Q(urgent=True),
            "overdue": OPEN & Q(due_on__lt=timezone.localdate()),
            "lapsed": Q(lapsed=True),
            "referred": Q(referred_at__isnull=False),
        }
        return findings.filter(conditions[flag])


class SafetyReportFilter(FilterSet):
    participant = CharFilter("participant__identifier", help_text="A participant_id.")
    kind = ChoiceFilter(choices=SafetyReportKind.choices)
    state = ChoiceFilter(method="filter_state", choices=REPORT_STATES)
    q = CharFilter(
        method="filter_text", max_length=200, help_text="Words in the event, participant ID or reference."
    )

    def filter_text(self, reports: QuerySet[SafetyReport], name: str, text: str) -> QuerySet[SafetyReport]:
        field_names = ("finding__title", "participant__identifier", "reference")
        return reports.filter(_build_search_condition(text, *field_names))

    def filter_state(self, reports: QuerySet[SafetyReport], name: str, state: str) -> QuerySet[SafetyReport]:
        conditions = {
            "owed": Q(sent_on=None),
            "overdue": Q(sent_on=None, due_on__lt=timezone.localdate()),
            "sent": Q(sent_on__isnull=False),
            "late": Q(sent_on__gt=F("due_on")),
        }
        return reports.filter(conditions[state])
