"""Service errors. A service raises one; pages show its `message` and the API responds with its `status`."""

from typing import Any

import pydantic
from pydantic_core import ErrorDetails


class ServiceError(Exception):
    """`message` is shown to the user. `details` are extra members of the API's JSON response."""

    status = 400

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


class InvalidInputError(ServiceError):
    """The input failed validation."""


class PermissionDeniedError(ServiceError):
    """The actor lacks permission for the action."""

    status = 403


class ConflictError(ServiceError):
    """The record is not in a state that allows this."""

    status = 409


class ServiceUnavailableError(ServiceError):
    """The database or the disk cannot take the action now."""

    status = 503


def format_validation_error(error: pydantic.ValidationError) -> str:
    """A validation error as one line that names each field at fault."""
    field_errors = [
        (_format_error_location(e["loc"]), e["msg"].removeprefix("Value error, ")) for e in error.errors()
    ]
    return "; ".join(f"{field}: {message}" if field else message for field, message in field_errors[:10])


def _format_error_location(location: tuple[int | str, ...]) -> str:
    """Join `location` with dots, omitting the union member types that Pydantic adds."""
    return ".".join(step for step in map(str, location) if step != "int" and "[" not in step)


INPUT_MESSAGES = {
    "missing": "Fill this in.",
    "string_type": "Fill this in.",
    "string_too_short": "Fill this in.",
    "string_too_long": "Shorten this to {max_length:,} characters.",
    "string_pattern_mismatch": "This is not in the expected format.",
    "int_type": "Enter a whole number, such as 7.",
    "int_parsing": "Enter a whole number, such as 7.",
    "int_from_float": "Enter a whole number, such as 7.",
    "int_parsing_size": "Enter a smaller number.",
    "float_type": "Enter a number, such as 2.5.",
    "float_parsing": "Enter a number, such as 2.5.",
    "finite_number": "Enter a number, such as 2.5.",
    "greater_than": "Enter more than {gt:,}.",
    "greater_than_equal": "Enter {ge:,} or more.",
    "less_than": "Enter less than {lt:,}.",
    "less_than_equal": "Enter {le:,} or less.",
    "literal_error": "Choose one of the options.",
    "too_short": "Add at least {min_length:,}.",
    "too_long": "Keep at most {max_length:,} entries.",
    "date_from_datetime_parsing": "Enter a date, such as 2027-03-01.",
}


def format_input_error(detail: ErrorDetails) -> str:
    """One Pydantic error as an instruction to the person who filled in the form."""
    if template := INPUT_MESSAGES.get(detail["type"]):
        return template.format(**detail.get("ctx", {}))
    return (
        detail["msg"].removeprefix("Value error, ").replace("Input should", "This should").rstrip(".") + "."
    )
