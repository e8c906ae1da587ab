"""Uploaded documents, and what is read from them."""
