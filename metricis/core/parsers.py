"""The API's JSON parser."""

import io
from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MAX_JSON_DEPTH = 40


class BoundedJSONParser(JSONParser):
    """Refuses a body over `DATA_UPLOAD_MAX_MEMORY_SIZE`, or nested deeper than `MAX_JSON_DEPTH`."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        max_bytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if len(body := stream.read(max_bytes + 1)) > max_bytes:
            raise ParseError(describe_size_limit())
        try:
            value = super().parse(io.BytesIO(body), media_type, parser_context)
            is_too_deep = _exceeds_depth(value, MAX_JSON_DEPTH)
        except RecursionError:
            is_too_deep = True
        if is_too_deep:
            raise ParseError(f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep.")
        return value


def describe_size_limit() -> str:
    return f"The request body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MB."


def _exceeds_depth(value: Any, max_depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(max_depth):
        children = (container.values() if isinstance(container, dict) else container for container in level)
        level = [child for values in children for child in values if isinstance(child, dict | list)]
    return bool(level)
