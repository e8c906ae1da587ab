"""Writes reproducible zip archives, and reads uploaded ones within size limits."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath

from metricis.exchange.types import ExchangeError, NotADesignError

ZIP_SIGNATURE = b"PK\x03\x04"
MAX_BYTES = 50_000_000
MAX_MEMBERS = 100
DESIGN_SUFFIXES = (".csv", ".xml", ".json")
NOTICE_FILENAME = "README.txt"


def create_zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # Dated 1980
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def extract_zip(content: bytes) -> dict[str, bytes]:
    """Only for archives that Metricis has just created: there is no size limit."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def extract_design_files(content: bytes) -> tuple[list[bytes], list[str]]:
    """Returns the contents of an uploaded archive's members with a design suffix, and the names of the other
    members.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "[Content_Types].xml" in archive.namelist():  # Word and Excel files are archives too
                raise NotADesignError
            members = [member for member in archive.infolist() if not _is_ignored_member(member)]
            design_members = [
                member for member in members if member.filename.lower().endswith(DESIGN_SUFFIXES)
            ]
            _validate_members(design_members)
            files = [archive.open(member).read(member.file_size + 1) for member in design_members]
    except ExchangeError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise ExchangeError("The zip file is damaged or cut short. Download or make it again.") from error
    return files, [member.filename for member in members if member not in design_members]


def _is_ignored_member(member: zipfile.ZipInfo) -> bool:
    """True for directories, the hidden files that macOS adds, and the notice file in Metricis's own
    archives.
    """
    name = PurePosixPath(member.filename).name
    return member.is_dir() or name.startswith(".") or name == NOTICE_FILENAME


def _validate_members(members: list[zipfile.ZipInfo]) -> None:
    if not members:
        raise ExchangeError(
            "The zip file holds no CSV, XML or JSON file to import. To read a protocol, unzip it first."
        )
    if any(member.flag_bits & 1 for member in members):
        raise ExchangeError("The zip file is protected by a password. Unzip it, and import its files.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ExchangeError("The zip file is compressed in an unusual way. Unzip it, and import its files.")
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_BYTES:
        raise ExchangeError(
            f"The zip file holds more than {MAX_MEMBERS} files or {MAX_BYTES // 1_000_000} MB."
        )
