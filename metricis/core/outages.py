"""Converts database failures and a full disk into a `ServiceError` with a user-facing message."""

import errno
import logging

from django.db import DataError, InterfaceError, OperationalError

from metricis.core.errors import InvalidInputError, ServiceError, ServiceUnavailableError

logger = logging.getLogger(__name__)


def is_outage(error: BaseException) -> bool:
    disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return disk_full or isinstance(error, OperationalError | InterfaceError)


def to_service_error(error: Exception) -> ServiceError | None:
    if isinstance(error, DataError):
        return InvalidInputError("A value holds a character that cannot be stored, or is too large.")
    if is_outage(error):
        logger.error("A request met an outage", exc_info=error)
        return ServiceUnavailableError(
            "The database is not answering or the disk is full. An action is saved whole or not at all, "
            "so check whether this one was, and tell your administrator if it keeps happening."
        )
    return error if isinstance(error, ServiceError) else None
