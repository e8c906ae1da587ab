"""View models for an item on the review page: its list row and its detail card."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from changesets.merging import ThreeWayMerge, merge_three_way, validate_artifact
from changesets.models import ChangeSetItem, ItemAction, ItemStatus
from changesets.review_actions import CONFIDENCE_THRESHOLD
from changesets.summary import GroupedQuestion, ReviewSummary
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.diff import FieldChange, diff_artifact
from metricis.design.formatting import (
    NameResolver,
    SchemaField,
    format_count,
    format_list,
    format_timing,
    format_value,
    format_window,
    list_schema_fields,
)

SYMBOLS = {"create": "+", "update": "~", "deprecate": "−"}
ORIGINS = {"code": "By code", "model": "By Claude", "both": "Code and Claude agree", "person": "By hand"}
STATUSES = {
    "pending": "To decide",
    "accepted": "Accepted",
    "rejected": "Rejected",
    "needs_input": "Needs input",
}
DETAIL_LENGTH = 70
BRIEF_LENGTH = 20
MAX_EFFECTS_LISTED = 40


@dataclass(slots=True)
class ItemListRow:
    id: str
    action: str
    symbol: str
    name: str
    detail: str
    status: str
    status_label: str
    is_edit_check: bool


def build_list_row(item: ChangeSetItem, name_of: NameResolver) -> ItemListRow:
    same = item.changes_nothing
    return ItemListRow(
        str(item.pk),
        "same" if same else item.action,
        "=" if same else SYMBOLS[item.action],
        item.name,
        _format_detail(item, name_of)[:DETAIL_LENGTH],
        item.status,
        STATUSES[item.status],
        item.artifact_type == "rule",
    )


def _format_detail(item: ChangeSetItem, name_of: NameResolver) -> str:
    """Returns a short description that distinguishes `item` in the list."""
    artifact = item.after or item.before
    if isinstance(artifact, StudyEventDef):
        return format_visit_timing(artifact, name_of)
    values = vars(artifact)
    if "fields" in values:
        return format_count(len(values["fields"]), "field") if values["fields"] else "Stub"
    if "modules" in values:
        return format_count(len(values["modules"]), "module")
    return values.get("text") or values.get("expression") or ""


def format_visit_timing(visit: StudyEventDef, name_of: NameResolver) -> str:
    """Formats an offset from day 0, because "Day 7" under a visit named "Day 8" would be confusing."""
    day = visit.target_day
    if day is None or visit.repeat_every_days:
        return f"{format_timing(visit, name_of)} {format_window(visit)}".strip()
    if visit.window_before == 0 and visit.window_after:
        return f"{_format_signed_days(day)} to {_format_signed_days(day + visit.window_after)} days"
    offset = (
        "Days count from here"
        if visit.is_day_zero and not day
        else f"{_format_signed_days(day)} day{'s' * (abs(day) != 1)}"
    )
    return ", ".join(filter(None, [offset, format_window(visit)]))


def _format_signed_days(days: int) -> str:
    return f"{days:+}".replace("-", "−") if days else "0"


class CardTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


@dataclass
class CardContents:
    """An artifact's non-default values, and a table for each list of parts."""

    brief: list[tuple[str, str]]
    facts: list[tuple[str, list[str]]]
    tables: list[CardTable]


def build_card_contents(artifact: Artifact, name_of: NameResolver) -> CardContents:
    state, found = artifact.dump_state(), CardContents([], [], [])
    for spec in list_schema_fields(type(artifact)):
        value = state[spec.name]
        if spec.part and isinstance(value, list) and value:
            used = [
                s
                for s in list_schema_fields(spec.part)
                if s.is_choice or any(e[s.name] != s.default for e in value)
            ]
            rows = [[format_value(s, entry[s.name], name_of) for s in used] for entry in value]
            found.tables.append(CardTable(spec.title, [s.title for s in used], rows))
        elif (value != spec.default or spec.is_choice) and spec.name not in ("name", artifact.oid_field):
            values = value if isinstance(value, list) else [value]
            shown = [format_value(spec, one, name_of) for one in values]
            if len(shown) == 1 and len(shown[0]) <= BRIEF_LENGTH:
                found.brief.append((spec.title, shown[0]))
            else:
                found.facts.append((spec.title, shown))
    return found


class ItemCard:
    def __init__(self, summary: ReviewSummary, item: ChangeSetItem) -> None:
        self.board, self.item, self.name_of = summary, item, summary.name_of
        self.line = build_list_row(item, self.name_of)
        self.is_confident = item.confidence >= CONFIDENCE_THRESHOLD
        self.origin = ORIGINS.get(item.origin, item.origin)
        self.verb = (
            "Unchanged"
            if item.changes_nothing
            else {"create": "New", "update": "Changed"}.get(item.action, "Removed")
        )

    @cached_property
    def contents(self) -> CardContents:
        artifact = self.item.after or self.item.before
        assert artifact is not None
        return build_card_contents(artifact, self.name_of)

    @cached_property
    def changes(self) -> list[FieldChange]:
        is_update = self.item.action == ItemAction.UPDATE
        return diff_artifact(self.item.before, self.item.after, self.name_of) if is_update else []

    @cached_property
    def edits(self) -> list[FieldChange]:
        """How review has changed the proposal."""
        item = self.item
        if not (item.proposed_state and item.after) or item.proposed_state == item.after_state:
            return []
        return diff_artifact(
            validate_artifact(item.artifact_type, item.proposed_state), item.after, self.name_of
        )

    @cached_property
    def findings(self) -> list[dict[str, Any]]:
        return [
            result for result in self.board.changeset.validation_results if result["item_id"] == self.line.id
        ]

    @cached_property
    def questions(self) -> list[GroupedQuestion]:
        keys = {question["key"] for question in self.item.questions}
        return [question for question in self.board.questions if question.key in keys]

    @cached_property
    def used_by(self) -> str:
        """What refers to it, among the artifacts that the ChangeSet leaves in the design."""
        key, summary = self.item.key, self.board
        live = [item for item in summary.items if item.status != ItemStatus.REJECTED]
        covered = {item.key for item in live}
        names = [item.name for item in live if key in item.references]
        if key in summary.base.by_key:
            names += [a.name for a in summary.base if a.key not in covered and key in a.iter_references()]
        return format_list(names, limit=12)

    @property
    def is_stale(self) -> bool:
        return self.item in self.board.stale

    @cached_property
    def in_draft(self) -> Artifact | None:
        return self.board.base.by_key.get(self.item.key)

    @property
    def draft_changes(self) -> list[FieldChange]:
        before = self.item.before
        return diff_artifact(before, self.in_draft, self.name_of) if before and self.in_draft else []

    @cached_property
    def merge(self) -> ThreeWayMerge | None:
        after, current = self.item.after, self.in_draft
        return merge_three_way(self.item.before, after, current, self.name_of) if after and current else None


@dataclass
class QuestionEffect:
    """What each of a question's options would do to one item."""

    line: ItemListRow
    outcomes: list[str]


def compute_question_effects(question: GroupedQuestion, name_of: NameResolver) -> list[QuestionEffect]:
    found = []
    for item in question.items[:MAX_EFFECTS_LISTED]:
        options = next(q["options"] for q in item.questions if q["key"] == question.key)
        state = item.proposed_state or item.before_state or {}
        changes = [option["changes"] for option in options]
        changes += [{}] * (len(question.options) - len(changes))
        varied = [
            s
            for s in list_schema_fields(ARTIFACT_TYPES[item.artifact_type])
            if any(s.name in c for c in changes)
        ]
        outcomes = [_describe_option_outcome(item, state, change, varied, name_of) for change in changes]
        found.append(QuestionEffect(build_list_row(item, name_of), outcomes))
    return found


def _describe_option_outcome(
    item: ChangeSetItem,
    state: dict[str, Any],
    change: dict[str, Any],
    varied: list[SchemaField],
    name_of: NameResolver,
) -> str:
    """The plain values that the options differ in, and how this one changes any list."""
    proposed, answered = (validate_artifact(item.artifact_type, s) for s in (state, state | change))
    values, lists = answered.dump_state(), {spec.name for spec in varied if spec.part}
    shown = [(s, format_value(s, values[s.name], name_of)) for s in varied if not s.part]
    parts = [f"{s.title}: {text or 'none'}" for s, text in shown if text or state.get(s.name)]
    for one in diff_artifact(proposed, answered, name_of):
        if one.path[0] in lists:
            parts.append(f"{one.label}: {one.after}" if one.after else f"{one.label}: without {one.before}")
    return "\n".join(parts) or "As proposed"
