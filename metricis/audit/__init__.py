"""The audit trail: append-only, with one hash chain per study and one for the system."""
