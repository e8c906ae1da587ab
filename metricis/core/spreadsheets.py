"""CSV downloads that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
CHUNK_CHARACTERS = 2**16


def iter_csv_chunks(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """UTF-8 CSV for Excel. Text that would run as a formula gains a leading apostrophe."""
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer)
    for row in rows:
        writer.writerow(f"'{v}" if isinstance(v, str) and v.startswith(FORMULA_PREFIXES) else v for v in row)
        if buffer.tell() > CHUNK_CHARACTERS:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def build_download_response(
    filename: str, chunks: Iterable[str | bytes], media_type: str = "text/csv"
) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        chunks,
        content_type=f"{media_type}; charset=utf-8" if media_type.startswith("text/") else media_type,
        headers={"Content-Disposition": content_disposition_header(True, filename) or ""},
    )
