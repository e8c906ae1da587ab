"""PDFium calls that are made for every glyph or path of a page.

These take plain addresses, so `map` can run them over a whole page with no Python in the loop. That is
several times quicker than the checked bindings.
"""

from array import array
from collections.abc import Callable, Sequence
from ctypes import PYFUNCTYPE, c_int, c_void_p, cast
from itertools import repeat
from typing import Any

import pypdfium2.raw as raw

Quad = tuple[float, float, float, float]
PdfiumMatrix = tuple[float, float, float, float, float, float]


def _bind_function(function: Any, result: Any, *arguments: Any) -> Callable[..., Any]:
    return PYFUNCTYPE(result, *arguments)(get_address(function))


def get_address(handle: Any) -> int:
    return cast(handle, c_void_p).value or 0


get_page_object = _bind_function(raw.FPDFPage_GetObject, c_void_p, c_void_p, c_int)
count_form_objects = _bind_function(raw.FPDFFormObj_CountObjects, c_int, c_void_p)
get_form_object = _bind_function(raw.FPDFFormObj_GetObject, c_void_p, c_void_p, c_int)
get_object_type = _bind_function(raw.FPDFPageObj_GetType, c_int, c_void_p)
count_segments = _bind_function(raw.FPDFPath_CountSegments, c_int, c_void_p)
get_segment = _bind_function(raw.FPDFPath_GetPathSegment, c_void_p, c_void_p, c_int)
get_segment_type = _bind_function(raw.FPDFPathSegment_GetType, c_int, c_void_p)
get_char_code = _bind_function(raw.FPDFText_GetUnicode, c_int, c_void_p, c_int)
get_char_object = _bind_function(raw.FPDFText_GetTextObject, c_void_p, c_void_p, c_int)
is_char_generated = _bind_function(raw.FPDFText_IsGenerated, c_int, c_void_p, c_int)
get_object_font = _bind_function(raw.FPDFTextObj_GetFont, c_void_p, c_void_p)
_bounds = _bind_function(raw.FPDFPageObj_GetBounds, c_int, *[c_void_p] * 5)
_fill_colour = _bind_function(raw.FPDFPageObj_GetFillColor, c_int, *[c_void_p] * 5)
_stroke_colour = _bind_function(raw.FPDFPageObj_GetStrokeColor, c_int, *[c_void_p] * 5)
_draw_mode = _bind_function(raw.FPDFPath_GetDrawMode, c_int, *[c_void_p] * 3)
_point = _bind_function(raw.FPDFPathSegment_GetPoint, c_int, *[c_void_p] * 3)
_matrix = _bind_function(raw.FPDFPageObj_GetMatrix, c_int, c_void_p, c_void_p)
_font_size = _bind_function(raw.FPDFTextObj_GetFontSize, c_int, c_void_p, c_void_p)
_char_box = _bind_function(raw.FPDFText_GetLooseCharBox, c_int, c_void_p, c_int, c_void_p)
_char_matrix = _bind_function(raw.FPDFText_GetMatrix, c_int, c_void_p, c_int, c_void_p)
_char_origin = _bind_function(raw.FPDFText_GetCharOrigin, c_int, c_void_p, c_int, c_void_p, c_void_p)


def _collect_outputs(
    function: Callable[..., Any], inputs: list[Any], kind: str, width: int, pointers: int
) -> list[Any]:
    """Call `function` for each input, collecting the `width` numbers that it writes through pointers."""
    count = len(inputs[-1])
    values = array(kind, [0]) * (count * width)
    start, size = values.buffer_info()[0], values.itemsize
    slots = [range(start + i * size, start + count * width * size, width * size) for i in range(pointers)]
    list(map(function, *inputs, *slots, strict=False))
    return list(zip(*[iter(values)] * width, strict=True))


def read_bounds(objects: Sequence[int]) -> list[Quad]:
    """Left, bottom, right and top."""
    return _collect_outputs(_bounds, [objects], "f", 4, 4)


def read_fill_colours(objects: Sequence[int]) -> list[Quad]:
    return _collect_outputs(_fill_colour, [objects], "I", 4, 4)


def read_stroke_colours(objects: Sequence[int]) -> list[Quad]:
    return _collect_outputs(_stroke_colour, [objects], "I", 4, 4)


def read_draw_modes(paths: Sequence[int]) -> list[tuple[int, int]]:
    """Whether each path is filled, and whether it is stroked."""
    return _collect_outputs(_draw_mode, [paths], "i", 2, 2)


def read_points(segments: Sequence[int]) -> list[tuple[float, float]]:
    return _collect_outputs(_point, [segments], "f", 2, 2)


def read_matrices(objects: Sequence[int]) -> list[PdfiumMatrix]:
    return _collect_outputs(_matrix, [objects], "f", 6, 1)


def read_font_sizes(objects: Sequence[int]) -> list[tuple[float]]:
    return _collect_outputs(_font_size, [objects], "f", 1, 1)


def read_char_boxes(text_page: int, indexes: Sequence[int]) -> list[Quad]:
    """Left, top, right and bottom."""
    return _collect_outputs(_char_box, [repeat(text_page), indexes], "f", 4, 1)


def read_char_matrices(text_page: int, indexes: Sequence[int]) -> list[PdfiumMatrix]:
    return _collect_outputs(_char_matrix, [repeat(text_page), indexes], "f", 6, 1)


def read_char_origins(text_page: int, indexes: Sequence[int]) -> list[tuple[float, float]]:
    return _collect_outputs(_char_origin, [repeat(text_page), indexes], "d", 2, 2)
