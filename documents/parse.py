"""Subprocess that parses uploaded files under resource limits, so that a malformed file cannot affect the
server.

Usage: `python -m documents.parse read FILE`, `purge FILE` or `render FILE PAGE...`. Each output line is
a JSON object with one member: `progress`, `error` or `reading`.
"""

import dataclasses
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from documents.reading.model import DocumentPage, Reading, UnreadableDocumentError
from metricis.core import subprocesses

MAX_SECONDS = {"read": 1200, "render": 60, "purge": 300}
DESIGN_SUFFIXES = {".xml", ".json", ".csv", ".zip"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}


def _emit_message(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _read_document(path: Path) -> Reading:
    if path.suffix in TABLE_SUFFIXES:
        from documents.participant_records import refuse_record_table

        refuse_record_table(path)
    if path.suffix in DESIGN_SUFFIXES:
        from documents.design_files import extract_design_text

        if (text := extract_design_text(path)) is not None:
            return Reading(pages=[DocumentPage(1, 0, 0, text)])
    from documents.reading.reader import read

    return read(path, lambda text: _emit_message(progress=text))


def _purge_records(path: Path) -> None:
    from documents.participant_records import refuse_record_table, remove_records

    if path.suffix in TABLE_SUFFIXES:
        refuse_record_table(path)
    else:
        remove_records(path)


def _render_page_images(path: Path, pages: list[int]) -> None:
    from documents.reading.pdf.render import render_pages

    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        for page in pages:
            render_pages(path, [page], Path(temporary_directory))
            # Atomic rename, so that a request never reads a partly written image.
            Path(temporary_directory, f"{page}.png").replace(path.with_name(f"{page}.png"))


def main(command: str, filename: str, *pages: str) -> None:
    subprocesses.set_resource_limits(MAX_SECONDS[command])
    try:
        if command == "read":
            _emit_message(reading=dataclasses.asdict(_read_document(Path(filename))))
        elif command == "purge":
            _purge_records(Path(filename))
        else:
            _render_page_images(Path(filename), [int(page) for page in pages])
    except UnreadableDocumentError as error:
        _emit_message(error=str(error))
    except MemoryError:
        _emit_message(error=subprocesses.OUT_OF_MEMORY)


if __name__ == "__main__":
    main(*sys.argv[1:])
