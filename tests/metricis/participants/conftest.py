from tests.metricis.participants.trial import advance_clock, trial  # noqa: F401
