"""Resource-limited subprocesses that parse uploaded files, so a bad file cannot crash the server.

No Django imports.
"""

import contextlib
import resource
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

MAX_MEMORY = 3 * 2**30
OUT_OF_MEMORY = f"Reading it needs more than the {MAX_MEMORY // 2**30} GB of memory allowed."


def start_subprocess(module: str, arguments: Iterable[object]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=Path(__file__).resolve().parents[2],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )


def set_resource_limits(timeout_seconds: int) -> None:
    """Limit this process's run time and memory. A subprocess calls this first."""
    signal.alarm(timeout_seconds)
    with contextlib.suppress(ValueError):  # macOS does not support this limit
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))


def describe_failure(child: subprocess.Popen[bytes], timeout_seconds: int) -> str:
    """The user-facing error for the finished process `child`, or "" if it exited with 0."""
    if child.returncode == -signal.SIGALRM:
        return f"Reading it took longer than the {timeout_seconds} seconds allowed."
    return "The reader stopped on a file that may be damaged. Save a fresh copy." if child.returncode else ""
