"""Collects the writes, the listed changes and the audit values of one batch of an import."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID, uuid4

from metricis.audit.trail import AuditEvent
from metricis.core.models import UUIDModel
from metricis.participants.bulk import insert_rows, update_rows
from metricis.participants.importing.merge import RowMergeResult, Values, add_derived_values, normalize_status
from metricis.participants.importing.seriousness import is_less_serious, is_serious
from metricis.participants.models import DataImport, ImportChange, Participant
from metricis.participants.sdtm.subjects import DEATH
from metricis.participants.tables import MODELS, format_row_label

Action, State = ImportChange.Action, ImportChange.State
UNLISTED_FIELDS = {"start_date", "end_date", "edc_facts", "edc_values", "is_manual", "created_at", "domain"}
UNLISTED_FIELDS |= {"version_id"}


def list_differences(kind: str, stored: Mapping[str, Any], values: Mapping[str, Any]) -> list[Values]:
    """The `values` that differ from `stored`, without the derived fields and the import's own."""
    unlisted = UNLISTED_FIELDS - {"end_date"} if kind == "participants" else UNLISTED_FIELDS
    return [
        {"field": name, "stored": stored.get(name), "file": value}
        for name, value in values.items()
        if name not in unlisted and value != stored.get(name)
    ]


def build_update(kind: str, row: Values, values: Values, edc_values: Values) -> tuple[Values, Values]:
    """The columns to write so that `row` has `values` and the merge base `edc_values`, and the journal entry
    that undoes that. Both are empty if nothing differs."""
    after = {n: v for n, v in add_derived_values(kind, row, values).items() if v != row[n]}
    if not after and normalize_status(edc_values) == normalize_status(row["edc_values"]):
        return {}, {}
    journal = {
        "before": {name: row[name] for name in after},
        "after": after,
        "edc_values": row["edc_values"],
        "new_edc_values": edc_values,
    }
    return after | {"id": row["id"], "edc_values": edc_values or None}, journal


class BatchChanges:
    """A stored row is a dict of its fields, with `subject` and a decoded, never null, `edc_values`."""

    def __init__(self, upload: DataImport, site_codes: Mapping[UUID, str]) -> None:
        self.upload, self.site_codes = upload, site_codes
        self.inserts: dict[str, list[Values]] = defaultdict(list)
        self.updates: dict[str, list[Values]] = defaultdict(list)
        self.entries: list[Values] = []
        self.counts: Counter[str] = Counter()
        self.kinds: set[str] = set()
        self.queue_identifiers: set[str] = set()
        self.reinstated_identifiers: set[str] = set()

    def _add_entry(self, identifier: str, kind: str, action: str, **values: Any) -> None:
        for difference in values.get("differences") or ():
            if difference["field"] == "site_id":
                codes = {side: self.site_codes.get(difference[side]) for side in ("stored", "file")}
                difference.update(codes, field="site")
        self.entries.append({"identifier": identifier, "kind": kind, "action": action, **values})

    def _add_row_entry(self, kind: str, row: Values, action: str, **values: Any) -> None:
        reference = {
            "row_id": str(MODELS[kind]._meta.pk.to_python(row["id"])),
            "label": format_row_label(kind, row),
        }
        self._add_entry(row["subject"], kind, action, **reference | values)

    def _mark_written(self, kind: str, identifier: str) -> None:
        self.kinds.add(kind)
        if kind in ("participants", "consents", "visits"):
            self.queue_identifiers.add(identifier)

    def add_rows(self, kind: str, person: Values, rows: Sequence[Values], is_blinded: bool = False) -> None:
        """Inserts `rows` of one participant, and lists them as one change."""
        if not rows:
            return
        keys = {"study_id": self.upload.study_id, "participant_id": person["id"], "import_id": self.upload.pk}
        for row in rows:
            self.inserts[kind].append(
                ({"id": uuid4()} if issubclass(MODELS[kind], UUIDModel) else {}) | row | keys
            )
        self._mark_written(kind, person["subject"])
        listed: Values = {"label": "; ".join(format_row_label(kind, row) for row in rows)}
        if kind == "participants":
            names = ("site_id", "status", "anchor_date", "end_date", "end_reason")
            listed["differences"] = list_differences(kind, {}, {n: person[n] for n in names if person[n]})
        flags = {"is_blinded": is_blinded, "is_serious": any(map(is_serious, rows))}
        self._add_entry(person["subject"], kind, Action.ADDED, row_count=len(rows), **listed, **flags)

    def add_missing_row(self, kind: str, row: Values, is_blinded: bool, is_unreadable: bool) -> None:
        note = "A row of theirs has a problem, and may be this one." if is_unreadable else ""
        is_death = kind == "dispositions" and bool(DEATH.search(row["coded_term"] or row["term"]))
        flags = {"is_blinded": is_blinded, "is_serious": is_death or is_serious(row)}
        self._add_row_entry(kind, row, Action.MISSING, state=State.OPEN, note=note, **flags)

    def add_question(
        self, kind: str, row: Values, action: str, values: Values, is_blinded: bool = False, **detail: Any
    ) -> None:
        """Lists `values` from the file, which are written to `row` only if a user accepts them."""
        proposal = {"stored": {name: row[name] for name in values}, "file": values} | detail.pop(
            "proposal", {}
        )
        self._add_row_entry(
            kind,
            row,
            action,
            state=State.OPEN,
            proposal=proposal,
            is_blinded=is_blinded,
            is_serious=is_serious(row) or is_serious(values),
            **{"differences": list_differences(kind, row, values)} | detail,
        )

    def add_merge(
        self, kind: str, row: Values, merge: RowMergeResult, is_blinded: bool = False, **columns: Any
    ) -> str:
        """Records `merge` of `row`, with other `columns` to write. Returns "changed" if it lists a difference
        outside the arms, "arms" if only in them, and otherwise "unchanged"."""
        first_index = len(self.entries)
        values = merge.updates | merge.escalated | columns | {"is_manual": False}
        update, journal = build_update(kind, row, values, merge.edc_values)
        if update:
            self.updates[kind].append(update)
            after = journal["after"]
            differences = list_differences(kind, row, after)
            arms = [each for each in differences if each["field"] in Participant.BLINDED]
            listed = [each for each in differences if each not in arms]
            if differences or "created_at" in after:
                self._mark_written(kind, row["subject"])
            self._add_row_entry(
                kind,
                row,
                Action.CHANGED if listed else Action.TRACKED,
                differences=listed,
                journal=journal,
                is_blinded=is_blinded,
                is_serious=is_less_serious(row | after, journal["before"]),
            )
            if arms:
                self._add_row_entry(kind, row, Action.CHANGED, differences=arms, is_blinded=True)
        if merge.escalated:
            note = "The file's value is the more serious, so it applies until you decide."
            self.add_question(
                kind, row, Action.CONFLICT, merge.escalated, note=note, proposal={"is_written": True}
            )
        held_arms = {name: value for name, value in merge.conflicts.items() if name in Participant.BLINDED}
        for action, held, is_hidden in (
            (Action.CONFLICT, {n: v for n, v in merge.conflicts.items() if n not in held_arms}, is_blinded),
            (Action.CONFLICT, held_arms, True),
            (Action.LESS_SERIOUS, merge.downgrades, is_blinded),
        ):
            if held:
                shown = add_derived_values(kind, row | update, held) if "status" in held else held
                self.add_question(
                    kind, row, action, held, is_hidden, differences=list_differences(kind, row, shown)
                )
        listed_entries = [entry for entry in self.entries[first_index:] if entry["action"] != Action.TRACKED]
        if any(entry["is_blinded"] == is_blinded for entry in listed_entries):
            return "changed"
        return "arms" if listed_entries else "unchanged"

    def save_entries(self, *, is_preview: bool) -> None:
        keys = {"study_id": self.upload.study_id, "data_import_id": self.upload.pk}
        if is_preview:
            listed = (entry for entry in self.entries if entry["action"] != Action.TRACKED)
            rows = (entry | {"state": State.PREVIEWED, "journal": None, "proposal": None} for entry in listed)
        else:
            rows = ({"state": State.APPLIED} | entry for entry in self.entries)
        insert_rows(ImportChange, (row | keys | {"id": uuid4()} for row in rows))

    def save_rows(self) -> None:
        for kind, model in MODELS.items():
            if self.inserts[kind]:
                insert_rows(model, self.inserts[kind])
            update_rows(model, self.updates[kind])

    def iter_audit_events(self, participant_ids: Mapping[str, UUID]) -> Iterator[AuditEvent]:
        """New rows are covered by their files' hashes. A changed value is logged with its previous value."""
        changed = (e for e in self.entries if e["action"] == Action.CHANGED and not e["is_blinded"])
        for identifier, pairs in group_differences(changed).items():
            before, after = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
            participant = Participant(pk=participant_ids[identifier], identifier=identifier)
            yield AuditEvent(
                "participant_update", participant, before, after, data={"import": self.upload.pk}
            )


def group_differences(entries: Any) -> dict[str, dict[str, list[Any]]]:
    """The stored and the file's value of each difference in `entries`, by identifier and then by label."""
    grouped: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for entry in entries:
        for difference in entry["differences"] or ():
            name = f"{entry['label']}: {difference['field']}" if entry["label"] else difference["field"]
            while name in grouped[entry["identifier"]]:  # rows can share a label
                name += "'"
            grouped[entry["identifier"]][name] = [difference["stored"], difference["file"]]
    return grouped
