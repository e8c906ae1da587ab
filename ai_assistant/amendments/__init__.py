"""Amendment analysis: what changes, and what that does to each participant."""
