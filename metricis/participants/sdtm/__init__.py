"""Reading SDTM tables from .xpt, Dataset-JSON, .xlsx and .csv files. No Django imports."""


class UnreadableSdtmError(Exception):
    """A whole file cannot be read. The message says why, for the person who uploaded it."""
