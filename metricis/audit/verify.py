"""Verifies the audit trail against its hashes, in constant memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from metricis.audit.hashing import CHAINED_FIELDS, compute_detail_hash, compute_entry_hash
from metricis.audit.models import AuditEntry, Chain


@dataclass(frozen=True)
class ChainVerification:
    chain: str
    length: int
    last_hash: str
    error: str = ""


def verify_all_chains() -> Iterator[ChainVerification]:
    names = {*AuditEntry.objects.values_list("chain", flat=True).distinct()}
    for name in sorted(names | {*Chain.objects.values_list("id", flat=True)}):
        yield verify_chain(name)


def verify_chain(name: str) -> ChainVerification:
    """In the result, `length` and `last_hash` describe the intact prefix; `error` names the first
    bad entry.
    """
    # Read before the entries, so that appends made meanwhile only lengthen what is found.
    end = Chain.objects.filter(id=name).first() or Chain(id=name)
    rows = AuditEntry.objects.filter(chain=name).order_by("sequence")
    columns = ("sequence", "hash", "detail__salt", "detail__body", "detail__redaction_id", "timestamp")
    length, previous = 0, ""

    def build_failure(error: str) -> ChainVerification:
        return ChainVerification(name, length, previous, f"Entry {length + 1} of chain {name} {error}")

    for sequence, stored_hash, salt, body, redaction, timestamp, *fields in rows.values_list(
        *columns, *CHAINED_FIELDS
    ).iterator(5000):
        if sequence != length + 1:
            return build_failure("is missing")
        if compute_entry_hash(previous, timestamp, *fields) != stored_hash:
            return build_failure("has been altered")
        actual_hash = compute_detail_hash(salt, body)
        if actual_hash != fields[-1] and not _has_redaction_entry(
            name, redaction, f"{sequence}:{actual_hash}"
        ):
            return build_failure("has had its detail altered")
        if sequence == end.length and stored_hash != end.last_hash:
            return build_failure("is not the entry that the chain ended on")
        length, previous = sequence, stored_hash
    return build_failure("is missing") if length < end.length else ChainVerification(name, length, previous)


def _has_redaction_entry(chain: str, redaction: int | None, sealed_id: str) -> bool:
    """A redaction entry records the redacted detail's hash as "sequence:hash" in its chained `object_pk`."""
    return AuditEntry.objects.filter(
        pk=redaction, chain=chain, action="audit_redact", object_pk=sealed_id
    ).exists()
