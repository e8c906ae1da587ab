"""The two hashes that make the trail tamper-evident. Stored trails depend on them: never change them."""

from datetime import UTC, datetime
from hashlib import sha256


def compute_detail_hash(salt: str, body: str) -> str:
    """Salted, so that redacted text cannot be recovered by guessing."""
    return sha256(f"{salt}\n{body}".encode()).hexdigest()


def compute_entry_hash(previous: str, timestamp: datetime, *fields: object) -> str:
    """`fields` are the values of `CHAINED_FIELDS`, in order."""
    iso_timestamp = timestamp.astimezone(UTC).isoformat(timespec="microseconds")
    return sha256("\x1f".join([previous, iso_timestamp, *map(str, fields)]).encode()).hexdigest()


CHAINED_FIELDS = (
    "chain",
    "sequence",
    "action",
    "actor_id",
    "actor_name",
    "object_type",
    "object_pk",
    "cid",
    "detail_hash",
)
