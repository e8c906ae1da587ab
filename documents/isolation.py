"""Runs `documents.parse` in a subprocess and decodes the JSON messages that it prints."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from documents.parse import MAX_SECONDS
from documents.reading.model import UnreadableDocumentError
from metricis.core import subprocesses
from metricis.design.artifacts.base import replace_unprintable


def _sanitize_members(members: dict[str, Any]) -> dict[str, Any]:
    def sanitize_value(value: Any) -> Any:
        if isinstance(value, list):
            return [sanitize_value(entry) for entry in value]
        return replace_unprintable(value) if isinstance(value, str) else value

    return {name: sanitize_value(value) for name, value in members.items()}


def _run_parser_subprocess(
    command: str, arguments: Iterable[object], progress: Callable[[str], None]
) -> dict[str, Any]:
    message: dict[str, Any] = {}
    with subprocesses.start_subprocess("documents.parse", [command, *arguments]) as child:
        for line in child.stdout or []:
            message = json.loads(line, object_hook=_sanitize_members)
            if "progress" in message:
                progress(message["progress"])
    if "error" in message:
        raise UnreadableDocumentError(message["error"])
    if cause := subprocesses.describe_failure(child, MAX_SECONDS[command]):
        raise UnreadableDocumentError(cause)
    return message


def read_isolated(path: Path, progress: Callable[[str], None]) -> dict[str, Any]:
    """A `Reading` as plain data."""
    return _run_parser_subprocess("read", [path], progress)["reading"]


def render_isolated(path: Path, pages: Iterable[int]) -> None:
    """Writes `{page}.png` beside the file."""
    _run_parser_subprocess("render", [path, *pages], lambda text: None)


def purge_isolated(path: Path) -> None:
    """Removes the clinical data from a design file, or raises for a table of participants' records."""
    _run_parser_subprocess("purge", [path], lambda text: None)
