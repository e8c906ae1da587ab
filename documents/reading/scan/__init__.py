"""Scanned pages: ruling line detection from pixels, and OCR where it is needed."""

from documents.reading.scan.pages import ScanResults, add_image_rules, read_scans

__all__ = ["ScanResults", "add_image_rules", "read_scans"]
