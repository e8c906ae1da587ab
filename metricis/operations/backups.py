"""Backups: one archive with the database and the documents that it refers to.

The database is copied first. A document's file is written before its row and never changed or removed,
so every file that the copy names is still there when the files are added.
"""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import zipfile
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError
from django.db import connection

from documents.models import AgentDocument
from metricis.audit.verify import verify_all_chains
from metricis.operations.document_integrity import find_document_faults
from metricis.operations.models import EXPORT_DIRECTORY_NAME

DOCUMENTS = "documents/"


def _get_dump_filename() -> str:
    return f"database.{connection.vendor}"


def _run_postgres_program(program: str, *arguments: str | Path) -> None:
    database = connection.settings_dict
    parameters = {key.lower(): database[key] for key in ("HOST", "PORT", "USER", "PASSWORD")} | database[
        "OPTIONS"
    ]
    environment = os.environ | {f"PG{key.upper()}": str(value) for key, value in parameters.items() if value}
    command = [program, "--no-owner", "--no-privileges", "--dbname", database["NAME"], *arguments]
    if shutil.which(program) is None:
        raise CommandError(f"{program} is not on the PATH. Install PostgreSQL's client programs.")
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise CommandError(f"{program} failed: {process.stderr.strip()}")


def _dump_database(dump: Path) -> None:
    if connection.vendor == "sqlite":
        connection.cursor().execute("VACUUM INTO %s", [str(dump)])
    else:
        _run_postgres_program("pg_dump", "--format=custom", "--file", dump)


def create_backup(target: Path) -> int:
    """Safe while the server runs. Returns the number of document files.

    If a document's file is missing or altered, the rest is still written, and `CommandError` names the file.
    """
    if target.exists():
        raise CommandError(f"{target} exists already.")
    if not connection.introspection.table_names():
        raise CommandError(
            "The database is empty. Is METRICIS_DATA_DIR or DATABASE_URL set as for the server?"
        )
    with tempfile.TemporaryDirectory(dir=target.parent) as temporary_directory:
        dump, temporary_archive = (
            Path(temporary_directory, _get_dump_filename()),
            Path(temporary_directory, "draft"),
        )
        _dump_database(dump)
        # Page images and exports are excluded: they are made again on demand.
        export_directory = settings.DOCUMENT_DIR / EXPORT_DIRECTORY_NAME
        files = [
            path
            for path in settings.DOCUMENT_DIR.rglob("*")
            if path.is_file() and path.suffix != ".png" and path.parent != export_directory
        ]
        temporary_archive.touch(mode=0o600)
        with zipfile.ZipFile(temporary_archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(dump, dump.name)
            for path in files:
                archive.write(path, DOCUMENTS + path.relative_to(settings.DOCUMENT_DIR).as_posix())
        temporary_archive.replace(target)
    if faults := find_document_faults(AgentDocument.objects.iterator()):
        raise CommandError("\n".join([f"{target} was written, but it is incomplete:", *faults]))
    return len(files)


def restore_backup(source: Path) -> None:
    """Restore `source` into an empty database, migrate it, and verify the audit trail and
    document hashes.
    """
    if connection.introspection.table_names():
        raise CommandError("The database is not empty. Restore into a new data folder or a new database.")
    with tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as temporary_directory:
        try:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(
                    temporary_directory
                )  # checks every member's CRC before anything is changed
        except zipfile.BadZipFile as error:
            raise CommandError(f"{source} is damaged or is not a backup: {error}") from error
        dump = Path(temporary_directory, _get_dump_filename())
        if not dump.exists():
            raise CommandError(f"{source} holds no backup of a {connection.display_name} database.")
        if Path(temporary_directory, DOCUMENTS).exists():
            shutil.copytree(Path(temporary_directory, DOCUMENTS), settings.DOCUMENT_DIR, dirs_exist_ok=True)
        if connection.vendor == "sqlite":
            with contextlib.closing(sqlite3.connect(dump)) as copy:
                copy.backup(connection.connection)
        else:
            _run_postgres_program("pg_restore", "--single-transaction", dump)
    call_command("migrate", verbosity=0, skip_checks=True)
    errors = [verification.error for verification in verify_all_chains() if verification.error]
    errors += find_document_faults(AgentDocument.objects.iterator())
    if errors:
        raise CommandError("\n".join(["Restored, but with faults:", *errors]))
