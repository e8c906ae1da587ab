"""Writes a dataset as a SAS version 5 transport file."""

import re
import tempfile
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

MAX_VALUE_LENGTH = 200
HEADER_LENGTH = 560
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
HEADER_TIMESTAMP = re.compile(rb"\d\d[A-Z]{3}\d\d:\d\d:\d\d:\d\d")
NUMERIC_VARIABLES = ("TAETORD", "TSSEQ", "VISITNUM", "VISITDY")
ASCII_SPELLINGS = str.maketrans(
    {
        "≥": ">=",
        "≤": "<=",
        "≠": "<>",
        "±": "+/-",
        "×": "x",
        "µ": "u",
        "μ": "u",
        "°": " deg ",
        "⁄": "/",
        "ß": "ss",
    }
    | {"α": "alpha", "β": "beta", "γ": "gamma", "κ": "kappa", "®": "(R)", "™": "(TM)", "ø": "o", "æ": "ae"}
    | dict.fromkeys("‐‑‒–—−•▪●", "-")
    | dict.fromkeys("‘’′", "'")
    | dict.fromkeys("“”", '"')
)


def to_ascii(text: str) -> str:
    """The format has no encoding, so text is transliterated. Other characters become question marks."""
    exponents = re.sub(r"[⁰¹²³⁴-⁹⁻]+", r"^\g<0>", text).translate(ASCII_SPELLINGS)
    decomposed = unicodedata.normalize("NFKD", exponents).translate(ASCII_SPELLINGS)
    letters = "".join(character for character in decomposed if not unicodedata.combining(character))
    return " ".join(letters.split()).encode("ascii", "replace").decode()


def write_transport_file(
    name: str, label: str, labels: dict[str, str], rows: list[dict[str, Any]], time: datetime
) -> bytes:
    """`labels` lists the variables in order. The header is dated `time`, so the output is reproducible."""
    frame = pd.DataFrame(
        {
            variable: pd.Series([row.get(variable) for row in rows], dtype="float64")
            if variable in NUMERIC_VARIABLES
            else pd.Series([row.get(variable, "") for row in rows], dtype="str")
            for variable in labels
        }
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "dataset.xpt"
        pyreadstat.write_xport(
            frame,
            path,
            file_label=label,
            column_labels=[*labels.values()],
            table_name=name,
            file_format_version=5,
        )
        content = path.read_bytes()
    timestamp = f"{time:%d}{MONTHS[time.month - 1]}{time:%y:%H:%M:%S}".encode()
    return HEADER_TIMESTAMP.sub(timestamp, content[:HEADER_LENGTH]) + content[HEADER_LENGTH:]
