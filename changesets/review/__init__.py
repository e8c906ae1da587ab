"""The ChangeSet list, the review page and its API views."""
