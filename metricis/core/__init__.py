"""Shared infrastructure: errors, the base model, subprocesses, and page and API helpers."""
