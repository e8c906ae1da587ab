"""The waitress web server."""

import contextlib
import gc
import threading
from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandError
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from documents.reading.limits import MAX_BYTES

LOOPBACK = "127.0.0.1"
THREADS = 8
GC_THRESHOLD = 20_000  # net allocations between collections of the youngest generation
MAX_REQUEST_BYTES = 5 * MAX_BYTES  # a participant import is several files


def tune_garbage_collector() -> None:
    """Make full collections rare: with a large design cached, one pauses a request for about 300 ms.

    At the default threshold, a request's own objects reach the oldest generation and trigger them.
    """
    gc.set_threshold(GC_THRESHOLD)


def bind_server(host: str, port: int, **options: Any) -> Any:
    """Bind `port` immediately, so that a second server fails before it touches the database."""
    try:
        return create_server(
            get_wsgi_application(),
            host=host,
            port=port,
            threads=THREADS,
            connection_limit=500,
            max_request_body_size=MAX_REQUEST_BYTES,
            **options,
        )
    except (OSError, OverflowError, ValueError) as error:
        raise CommandError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error


@contextlib.contextmanager
def serve_in_background(server: Any) -> Iterator[None]:
    tune_garbage_collector()
    threading.Thread(target=server.run, daemon=True).start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown()  # lets the requests under way finish
