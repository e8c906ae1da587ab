"""Removing stray personal data from an entry's detail, so that the chain still verifies."""

import json
import re
import secrets
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from metricis.audit.hashing import compute_detail_hash
from metricis.audit.models import SYSTEM, AuditDetail, AuditEntry, ObjectLabel
from metricis.audit.trail import log_event
from metricis.core.errors import InvalidInputError

MASK = "[redacted]"


def _mask_text(value: Any, text: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        # A dotted key is the path of a changed field, which can include a typed name.
        return {
            text.sub(MASK, name) if "." in name else name: _mask_text(inner, text)
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_mask_text(inner, text) for inner in value]
    return text.sub(MASK, value) if isinstance(value, str) else value


@transaction.atomic
def redact_audit_detail(*, entry: AuditEntry, actor: User, text: str, reason: str) -> None:
    """Masks `text` wherever the entry has it, and logs that. The caller checks the actor's role."""
    if not (text.strip() and reason.strip()):
        raise InvalidInputError("Give the text to redact and the reason.")
    pattern = re.compile(re.escape(text.strip()), re.IGNORECASE)
    if pattern.search(reason):
        raise InvalidInputError("The reason repeats the text, which would put it back in the trail.")
    detail = AuditDetail.objects.select_for_update().get(entry=entry)
    # Blinded values are not searched, or the error would reveal whether `text` matches an arm.
    values = {name: v if name == "blinded" else _mask_text(v, pattern) for name, v in detail.values.items()}
    if values == detail.values:
        raise InvalidInputError(f"{entry} does not contain that text.")
    # A new salt, because with the old one the chained hash would confirm a guess at the text.
    detail.salt, detail.body = secrets.token_hex(16), json.dumps(values)
    sealed_id = f"{entry.sequence}:{compute_detail_hash(detail.salt, detail.body)}"
    study_id: Any = None if entry.chain == SYSTEM else entry.chain
    log_event(study_id, actor, "audit_redact", entry, subject_id=sealed_id, reason=reason)
    detail.redaction = AuditEntry.objects.get(chain=entry.chain, object_pk=sealed_id)
    detail.save()
    if values.get("object") != detail.values.get("object"):
        _rebuild_object_labels(entry)


def _rebuild_object_labels(entry: AuditEntry) -> None:
    """Drops a redacted label from the search index, unless another entry of the object still has it."""
    ObjectLabel.objects.filter(chain=entry.chain, object_pk=entry.object_pk).delete()
    details = AuditDetail.objects.filter(entry__chain=entry.chain, entry__object_pk=entry.object_pk)
    labels = {detail.values.get("object", "") for detail in details.iterator()}
    rows = [ObjectLabel.from_label(entry.chain, entry.object_pk, label) for label in labels]
    ObjectLabel.objects.bulk_create(rows, ignore_conflicts=True)
