"""A temporary PostgreSQL server on loopback.

`python -m tests.postgres COMMAND...` runs a command against one.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.live import find_free_port

BIN_DIRECTORY = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


class PostgresServer:
    def __init__(self, directory):
        self.directory, self.port = directory, find_free_port()
        self.url = f"postgres://metricis@127.0.0.1:{self.port}/postgres"
        self.owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    def run(self, program, *arguments):
        command = [BIN_DIRECTORY / program, "-D", f"{self.directory}/data", *arguments]
        subprocess.run(command, user=self.owner, cwd=self.directory, stdout=subprocess.DEVNULL, check=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.directory} -c max_connections=200"
        self.run("pg_ctl", "start", "-l", f"{self.directory}/log", "-o", options)

    def stop_immediately(self):
        self.run("pg_ctl", "stop", "-m", "immediate")


@contextlib.contextmanager
def run_postgres():
    with tempfile.TemporaryDirectory() as directory:
        postgres = PostgresServer(directory)
        if postgres.owner:
            shutil.chown(directory, postgres.owner)
        postgres.run("initdb", "-U", "metricis", "-A", "trust", "-E", "UTF8", "--no-sync")
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop_immediately()


if __name__ == "__main__":
    with run_postgres() as running:
        environment = {"DATABASE_URL": running.url, "PATH": f"{BIN_DIRECTORY}:{os.environ['PATH']}"}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | environment).returncode)
