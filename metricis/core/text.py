"""Text decoding. No Django imports, as the document readers use it."""

from typing import NamedTuple

ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "mac-roman",
]


class DecodedText(NamedTuple):
    text: str
    is_unicode: bool


def decode_text(data: bytes) -> DecodedText | None:
    """Return None if `data` is not text in one of `ENCODINGS`."""
    import chardet

    # The default `max_bytes` would miss a first non-ASCII character late in the file.
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    try:
        if not encoding or "\0" in (text := data.decode(encoding)):
            return None
    except UnicodeDecodeError:
        return None
    return DecodedText(text.removeprefix("\ufeff"), encoding.lower().startswith(("utf", "ascii")))
