"""The signal that notifies other apps of changes to participant data."""

from django.dispatch import Signal

data_changed = Signal()
"""Sent inside the transaction that makes the change, under the study's lock, so a receiver should only
enqueue a job. It is not sent when nothing changed. The sender is `Participant`, and the arguments are:

- `study`, and `actor`, which is None for the system;
- `kinds`: a set of "participants", "consents", "visits", "adverse_events", "conditions", "medications",
  "exposures", "dispositions" and "screening_values";
- `participant`: the one concerned, or None after an import.
"""

participant_starting = Signal()
"""Sent under the study's lock when a person gives a participant their first start date. A receiver refuses
the start by raising a `ServiceError`. The arguments are `participant`, `actor` and `reason`, which may be "".
"""
