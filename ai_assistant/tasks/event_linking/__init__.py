"""`event_linking`: which battery runs at which visit."""
