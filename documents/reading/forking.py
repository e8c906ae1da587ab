"""Runs a function on a second core. PDFium is not thread-safe, so that takes a second process."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def can_fork() -> bool:
    """Whether a fork is safe and of use: on Linux, with a second core, in a process with one thread."""
    return (
        sys.platform == "linux"
        and (os.process_cpu_count() or 1) > 1
        and len(list(Path("/proc/self/task").glob("*"))) == 1
    )


@contextmanager
def fork_task[T](function: Callable[[], T], is_enabled: bool = True) -> Iterator[Callable[[], T | None]]:
    """Calls `function` in a child process, and yields a function that waits for its return value.

    That value is None if no child was started or the child failed. The caller then does the work itself, so
    any exception is raised in this process. `function` must open its own files: a fork shares file offsets.
    """
    if not (is_enabled and can_fork()):
        yield lambda: None
        return
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb") as reader, os.fdopen(write_descriptor, "wb") as writer:
        try:
            pid = os.fork()
        except OSError:  # the process or memory limit is reached
            pid = None
        if pid == 0:
            try:
                reader.close()
                writer.write(pickle.dumps(function()))
                writer.close()
            finally:
                os._exit(0)
        writer.close()

        def wait_for_result() -> T | None:
            try:
                result: T = pickle.load(reader)
            except EOFError, pickle.UnpicklingError:
                return None
            return result

        try:
            yield wait_for_result
        finally:
            if pid:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
