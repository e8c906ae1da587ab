"""The path prefixes of a study's pages and API endpoints."""

STUDY_PAGE_PREFIX = "studies/<uuid:study_id>/"
STUDY_API_PREFIX = "api/studies/<uuid:study_id>/"
