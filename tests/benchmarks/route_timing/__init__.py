"""The studies, requests and timer of the `routes` benchmark.

A scenario is a generator that takes a `StudyFixture` and its route ids, and yields `RouteRequest` objects.
Between two yields it may change the study. Each request is rolled back, and so is the whole scenario.
"""
