"""Authentication, API tokens, and their audit events."""
