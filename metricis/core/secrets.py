"""Generated secrets stored in the data directory."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def get_or_create_secret(path: Path, size: int) -> str:
    """The secret in `path`, made on first use and readable by its owner only."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            temporary_file.write(secrets.token_urlsafe(size))
            temporary_file.flush()
            # Linking is atomic and never overwrites, so processes that start together agree.
            with contextlib.suppress(FileExistsError):
                os.link(temporary_file.name, path)
    return path.read_text().strip()
