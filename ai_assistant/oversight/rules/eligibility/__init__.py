"""Parses and evaluates eligibility criteria. A criterion that does not parse completely is marginal."""
