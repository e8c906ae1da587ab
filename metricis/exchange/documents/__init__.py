"""The build documents: the blank and annotated CRF, the data validation plan and the acceptance tests."""
