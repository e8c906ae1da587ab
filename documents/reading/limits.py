"""Size limits for documents."""

MAX_BYTES = 100 * 1024 * 1024
MAX_PAGES = 2000
