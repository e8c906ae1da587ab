"""Matches incoming rows to stored rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence, Set

from metricis.participants.sdtm.domains import SdtmRow

RowKeyFunction = Callable[[SdtmRow], Hashable | None]
"""What makes two rows the same one. None if this does not apply to the row."""


def pair_rows(
    incoming: list[SdtmRow], candidates: list[SdtmRow], key_functions: Sequence[RowKeyFunction]
) -> tuple[list[tuple[SdtmRow, SdtmRow]], list[SdtmRow]]:
    """Return the pairs of an incoming and a stored row, and the new rows.

    Each of `candidates` has values to match by, and its stored `row`. A stored row may have several
    candidates, and is paired once. `key_functions` are tried in order.
    """
    pairs, paired_ids = [], set()
    for key_function in key_functions:
        candidates = [candidate for candidate in candidates if id(candidate["row"]) not in paired_ids]
        if not (incoming and candidates):
            break
        stored_by_key: dict[Hashable, list[SdtmRow]] = defaultdict(list)
        for candidate in candidates:
            stored_by_key[key_function(candidate)].append(candidate["row"])
        unmatched = []
        for row in incoming:
            matches = stored_by_key.get(key, []) if (key := key_function(row)) is not None else []
            if stored := next((match for match in matches if id(match) not in paired_ids), None):
                pairs.append((row, stored))
                paired_ids.add(id(stored))
            else:
                unmatched.append(row)
        incoming = unmatched
    return pairs, incoming


def build_key_function(*names: str, required_field: str = "") -> RowKeyFunction:
    """A key of the participant and the fields in `names`. It is None for a row that
    lacks `required_field`.
    """
    fields = ("subject", *names)
    return lambda row: None if required_field and not row.get(required_field) else tuple(map(row.get, fields))


def build_visit_key_functions(single_visit_oids: Set[str]) -> list[RowKeyFunction]:
    """`single_visit_oids` are the visits that a participant has at most once."""
    return [
        build_key_function("name", "start"),
        lambda row: (row["event_oid"], row.get("start", "")[:10]) if row["event_oid"] else None,
        lambda row: row["event_oid"] if row["event_oid"] in single_visit_oids else None,
        build_key_function("name", "number", required_field="number"),
    ]


def build_clinical_key_functions(fields: Sequence[str], incoming: list[SdtmRow]) -> list[RowKeyFunction]:
    """An EDC may renumber its rows from one export to the next, so a sequence number alone is not trusted.
    Where it is unclear whether a row is a correction or another event, both rows are kept."""
    content = [name for name in fields if name != "sequence"]
    numbered = {id(row) for row in incoming if row.get("sequence")}
    unnumbered_file = not numbered

    def get_manual_entry_key(row: SdtmRow) -> Hashable | None:
        comparable = unnumbered_file or id(row) in numbered or not row.get("sequence")
        return (row["subject"], row["term"].casefold(), row.get("start", "")[:10]) if comparable else None

    in_use = {(row["subject"], row.get("sequence")) for row in incoming}

    def get_renumbered_key(row: SdtmRow) -> Hashable | None:
        """The file gives a stored row's number to something else, so that row must now have another."""
        taken = (row["subject"], row.get("sequence")) in in_use
        return (row["subject"], row["term"], row["start"]) if taken and row.get("start") else None

    return [
        build_key_function(*fields),
        build_key_function(*content),
        build_key_function("sequence", "term", "start", required_field="sequence"),
        get_manual_entry_key,
        get_renumbered_key,
        build_key_function("sequence", "term", required_field="sequence"),
        build_key_function("sequence", "start", required_field="sequence"),
    ]
