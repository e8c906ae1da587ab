"""The state of a ChangeSet's review: open questions, items needing attention, totals and blockers."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

from changesets.comments.models import CommentThread
from changesets.models import UNDECIDED_STATUSES, ChangeSet, ChangeSetItem, ItemAction, ItemStatus
from changesets.review_actions import SUSPECT_WARNING_CODES, filter_confident_items
from changesets.selectors import list_changeset_items
from changesets.validation import build_name_resolver, build_resulting_design, refresh_validation_if_outdated
from metricis.design.artifacts import ARTIFACT_TYPES
from metricis.design.design import Design
from metricis.design.formatting import NameResolver, format_count
from metricis.design.models import VersionStatus


@dataclass
class GroupedQuestion:
    """A question, with every item that asks it."""

    number: int
    key: str
    text: str
    options: list[str] = field(default_factory=list)
    items: list[ChangeSetItem] = field(default_factory=list)
    answer: dict[str, Any] | None = None
    is_open: bool = False


@dataclass(frozen=True)
class ApplyBlocker:
    code: str
    message: str
    item_id: UUID | str | None = None


class ReviewSummary:
    def __init__(self, changeset: ChangeSet) -> None:
        self.changeset = changeset
        self.newest = changeset.study.versions.last()
        refresh_validation_if_outdated(changeset, self.newest)
        self.items = list_changeset_items(changeset)

    @cached_property
    def base(self) -> Design:
        """The design that the items apply to.

        For a closed ChangeSet it is rebuilt from their `before_state`.
        """
        version = self.changeset.target_metadata_version or self.newest
        design = version.design if version else Design()
        if self.changeset.is_open:
            return design
        return design.with_changes(
            put=[before for item in self.items if (before := item.before)],
            remove=[item.key for item in self.items if item.action == ItemAction.CREATE],
        )

    @cached_property
    def design(self) -> Design:
        return build_resulting_design(self.base, self.items)

    @cached_property
    def name_of(self) -> NameResolver:
        return build_name_resolver(self.base, self.items)

    @cached_property
    def by_id(self) -> dict[UUID, ChangeSetItem]:
        return {item.pk: item for item in self.items}

    @cached_property
    def groups(self) -> dict[str, list[ChangeSetItem]]:
        """The items type by type, as the page lists them."""
        groups = defaultdict(list)
        for item in self.items:
            groups[item.artifact_type].append(item)
        return {kind: groups[kind] for kind in ARTIFACT_TYPES if kind in groups}

    @property
    def cites(self) -> bool:
        flagged = any(flag["source"] for flag in self.changeset.risk_flags)
        return flagged or any(item.sources for item in self.items)

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(item.status for item in self.items)

    @cached_property
    def undecided(self) -> list[ChangeSetItem]:
        return [item for items in self.groups.values() for item in items if item.status in UNDECIDED_STATUSES]

    @property
    def decided(self) -> int:
        return len(self.items) - len(self.undecided)

    @cached_property
    def totals(self) -> dict[str, int]:
        counts = Counter(
            item.action
            for item in self.items
            if item.status != ItemStatus.REJECTED and not item.changes_nothing
        )
        return {action: counts[action] for action in ItemAction.values}

    @cached_property
    def questions(self) -> list[GroupedQuestion]:
        found: dict[str, GroupedQuestion] = {}
        for item in self.items:
            for question in item.questions:
                key = question["key"]
                review_question = found.get(key) or found.setdefault(
                    key, GroupedQuestion(len(found) + 1, key, question["text"])
                )
                if len(question["options"]) > len(review_question.options):
                    review_question.options = [option["label"] for option in question["options"]]
                review_question.items.append(item)
                review_question.answer = item.answers.get(key, review_question.answer)
                review_question.is_open |= question in item.blocking_questions
        return list(found.values())

    @cached_property
    def open_questions(self) -> list[GroupedQuestion]:
        return [question for question in self.questions if question.is_open]

    @cached_property
    def confident(self) -> list[ChangeSetItem]:
        return filter_confident_items(self.changeset, self.undecided)

    @cached_property
    def open_threads(self) -> list[CommentThread]:
        return list(CommentThread.objects.filter(changeset=self.changeset, resolved_at=None))

    @cached_property
    def stale(self) -> list[ChangeSetItem]:
        ids = map(UUID, self.changeset.stale_items if self.changeset.is_open else [])
        return [self.by_id[pk] for pk in ids if pk in self.by_id]

    @cached_property
    def errors(self) -> list[dict[str, Any]]:
        return [result for result in self.changeset.validation_results if result["severity"] == "error"]

    @cached_property
    def warnings(self) -> list[dict[str, Any]]:
        """Deduplicated by message: a warning about two items is stored once for each."""
        results = self.changeset.validation_results
        return list({r["message"]: r for r in results if r["severity"] != "error"}.values())

    @cached_property
    def doubtful(self) -> dict[UUID, tuple[ChangeSetItem, str]]:
        """The items that need individual review, each with the reason."""
        found = {item.pk: (item, "The draft has changed under it") for item in self.stale}
        for error in self.errors:
            if item := error["item_id"] and self.by_id.get(UUID(error["item_id"])):
                found.setdefault(item.pk, (item, error["message"]))
        confident = {item.position for item in self.confident}
        suspect_messages = {
            r["item_id"]: r["message"]
            for r in self.changeset.validation_results
            if r["code"] in SUSPECT_WARNING_CODES
        }
        for thread in self.open_threads:
            suspect_messages.setdefault(thread.target_id, "It has an open comment thread")
        for item in self.undecided:
            if item.position not in confident and (item.flagged or not item.open_questions):
                found.setdefault(item.pk, (item, _get_attention_reason(item, suspect_messages)))
        return found

    @cached_property
    def blockers(self) -> list[ApplyBlocker]:
        """Why Apply would be refused."""
        found = []
        if self.open_questions:
            found.append(
                ApplyBlocker("questions", f"{format_count(len(self.open_questions), 'question')} to answer")
            )
        if self.undecided:
            first = self.undecided[0].pk
            found.append(
                ApplyBlocker("undecided", f"{format_count(len(self.undecided), 'item')} to decide", first)
            )
        elif not self.statuses[ItemStatus.ACCEPTED]:
            found.append(ApplyBlocker("nothing_accepted", "no item is accepted"))
        if self.stale:
            message = f"the draft has changed under {format_count(len(self.stale), 'item')}"
            found.append(ApplyBlocker("stale", message, self.stale[0].pk))
        if self.errors:
            message = f"{format_count(len(self.errors), 'error')} to fix"
            found.append(ApplyBlocker("validation", message, self.errors[0]["item_id"]))
        if self.newest and self.newest.status != VersionStatus.DRAFT and not self.newest.is_released:
            status = self.newest.get_status_display().lower()
            message = f"version {self.newest.number} is {status}: publish it, or return it to draft"
            found.append(ApplyBlocker("version_locked", message))
        return found


def _get_attention_reason(item: ChangeSetItem, suspect_messages: dict[str, str]) -> str:
    if item.status == ItemStatus.NEEDS_INPUT:
        return "Flagged"
    if not item.after:
        return "Would be removed"
    return suspect_messages.get(str(item.pk), "Low confidence")
