"""Checkpoints: each chain's length and last hash, for storage outside the database.

Hashes alone cannot show that someone with write access to the database rewrote or truncated a whole chain. An
external checkpoint can.
"""

import re
from collections.abc import Iterator

from metricis.audit.models import AuditEntry
from metricis.audit.verify import ChainVerification

CHECKPOINT_PATTERN = re.compile(r"^\s*checkpoint (\S{1,36}) (\d{1,18}) ([0-9a-f]{64})\s*$", re.MULTILINE)


def format_checkpoint(verification: ChainVerification) -> str:
    return f"checkpoint {verification.chain} {verification.length} {verification.last_hash}"


def iter_checkpoint_errors(text: str) -> Iterator[str]:
    """Yield a message for each mismatch between the audit trail and the checkpoint lines in `text`."""
    checkpoints = CHECKPOINT_PATTERN.findall(text)
    if not checkpoints or len(checkpoints) != len(re.findall(r"^\s*checkpoint\b", text, re.MULTILINE)):
        yield "The checkpoint file is empty or damaged"
    for chain, length, last_hash in checkpoints:
        entry = AuditEntry.objects.filter(chain=chain, sequence=length).first()
        if entry is None:
            yield f"Entry {length} of chain {chain} is in the checkpoint only: the trail was shortened"
        elif entry.hash != last_hash:
            yield f"Entry {length} of chain {chain} differs from the checkpoint: the trail was rewritten"
