"""Applying a published amendment to sites and participants."""
