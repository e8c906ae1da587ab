"""Extracts `PageObjects` (words, ruling lines, fills and images) from a PDF page's content."""

from collections.abc import Callable, Iterator
from itertools import pairwise, repeat

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from documents.reading.model import BoundingBox
from documents.reading.pdf import bindings, glyphs
from documents.reading.pdf.geometry import (
    AffineMatrix,
    build_rotation_matrix,
    compose_matrices,
    compute_centre,
    transform_box,
)
from documents.reading.pdf.page_objects import PageObjects, RulingLine

# In points.
MAX_RULE_WIDTH = 3.2
MAX_HEAVY_RULE_WIDTH = 6.5
MIN_RULE_LENGTH = 1.6
MAX_SHAPE_SIZE = 16
MAX_SKEW = 1.0
# Brightness, from 0 to 255.
DARK, LIGHT, WHITE = 45, 130, 250
RECTANGLE_SEGMENTS = 5
OUTLINED_SEGMENTS = 4000
MAX_FORM_DEPTH = 8

PathPoint = tuple[float, float]


def read_page_objects(
    page: pdfium.PdfPage, number: int, needs_words: Callable[[PageObjects], bool] = lambda page_objects: True
) -> PageObjects:
    """Word extraction is the slowest step, so it runs only if `needs_words` returns true for the other
    objects.
    """
    to_display = compute_display_matrix(page)
    page_objects = PageObjects(number, *page.get_size())
    hidden: set[int] = set()
    for kinds, matrix in _iter_layers(_list_objects(page), to_display):
        texts = kinds.get(raw.FPDF_PAGEOBJ_TEXT, [])
        for text, box in zip(texts, bindings.read_bounds(texts), strict=True):
            if box[0] == box[2] or box[1] == box[3]:
                hidden.add(text)
        for box in bindings.read_bounds(kinds.get(raw.FPDF_PAGEOBJ_IMAGE, [])):
            _add_image(page_objects, transform_box(box, matrix))
        _add_paths(page_objects, kinds.get(raw.FPDF_PAGEOBJ_PATH, []), matrix)
    if not needs_words(page_objects):
        return page_objects
    # Spaces have empty boxes too, but only text laid over a picture is hidden.
    if not any(right - left > page_objects.width / 2 for left, _, right, _ in page_objects.images):
        hidden.clear()
    for text in hidden:
        glyphs.expand_hidden_text_box(text)
    page_objects.words = glyphs.read_words(page, to_display, hidden)
    return page_objects


def compute_image_coverage(page: pdfium.PdfPage) -> float:
    """How much of the page is covered by images."""
    width, height = page.get_size()
    boxes = [
        transform_box(box, matrix)
        for kinds, matrix in _iter_layers(_list_objects(page), compute_display_matrix(page))
        for box in bindings.read_bounds(kinds.get(raw.FPDF_PAGEOBJ_IMAGE, []))
    ]
    return sum((right - left) * (bottom - top) for left, top, right, bottom in boxes) / (width * height or 1)


def has_outlined_text(page: pdfium.PdfPage) -> bool:
    """Whether the page has as many curves as text does that was converted to outlines."""
    counts = (
        count
        for kinds, _ in _iter_layers(_list_objects(page), compute_display_matrix(page))
        for count in map(bindings.count_segments, kinds.get(raw.FPDF_PAGEOBJ_PATH, []))
    )
    return sum(count for count in counts if count > 2 * RECTANGLE_SEGMENTS) > OUTLINED_SEGMENTS


def compute_display_matrix(page: pdfium.PdfPage) -> AffineMatrix:
    left, bottom, right, top = page.get_bbox()
    return compose_matrices(
        (1, 0, 0, -1, -left, top),
        build_rotation_matrix(page.get_rotation() // 90, right - left, top - bottom),
    )


def _list_objects(page: pdfium.PdfPage) -> list[int]:
    count = raw.FPDFPage_CountObjects(page)
    return list(map(bindings.get_page_object, repeat(bindings.get_address(page.raw)), range(count)))


def _iter_layers(
    objects: list[int], matrix: AffineMatrix, depth: int = 0
) -> Iterator[tuple[dict[int, list[int]], AffineMatrix]]:
    """The objects by type, then those of each nested form, with their transform to the displayed page."""
    kinds: dict[int, list[int]] = {}
    for handle, kind in zip(objects, map(bindings.get_object_type, objects), strict=True):
        kinds.setdefault(kind, []).append(handle)
    yield kinds, matrix
    forms = kinds.get(raw.FPDF_PAGEOBJ_FORM, []) if depth < MAX_FORM_DEPTH else []
    for form, own in zip(forms, bindings.read_matrices(forms), strict=True):
        inside = list(map(bindings.get_form_object, repeat(form), range(bindings.count_form_objects(form))))
        yield from _iter_layers(inside, compose_matrices(own, matrix), depth + 1)


def _add_image(page_objects: PageObjects, box: BoundingBox) -> None:
    sides = box[2] - box[0], box[3] - box[1]
    if min(sides) <= MAX_RULE_WIDTH:  # Word draws dashed borders as rows of tiny images
        _add_rule(page_objects, box)
    else:
        (page_objects.shapes if max(sides) <= MAX_SHAPE_SIZE else page_objects.images).append(box)


def _add_rule(page_objects: PageObjects, box: BoundingBox) -> None:
    left, top, right, bottom = box
    if right - left >= bottom - top:
        page_objects.horizontals.append(RulingLine((top + bottom) / 2, left, right))
    else:
        page_objects.verticals.append(RulingLine((left + right) / 2, top, bottom))


def _add_paths(page_objects: PageObjects, paths: list[int], matrix: AffineMatrix) -> None:
    min_length = MIN_RULE_LENGTH / (max(map(abs, matrix[:4])) or 1)
    # Half of a Word table's paths are the specks where its borders meet.
    sized = {
        path: box
        for path, box in zip(paths, bindings.read_bounds(paths), strict=True)
        if box[2] - box[0] > min_length or box[3] - box[1] > min_length
    }
    paths = list(sized)
    areas: list[tuple[BoundingBox, bindings.Quad]] = []
    for path, (filled, stroked), colour in zip(
        paths, bindings.read_draw_modes(paths), bindings.read_fill_colours(paths), strict=True
    ):
        box = transform_box(sized[path], matrix)
        count = bindings.count_segments(path)
        small = box[2] - box[0] <= MAX_SHAPE_SIZE and box[3] - box[1] <= MAX_SHAPE_SIZE
        thin = box[2] - box[0] <= MAX_RULE_WIDTH or box[3] - box[1] <= MAX_RULE_WIDTH
        if stroked:
            stroke_colour = bindings.read_stroke_colours([path])[0]
            stroked = _compute_brightness(stroke_colour) < WHITE
            if thin and not (stroked or filled):
                areas.append((box, stroke_colour))
        if count <= RECTANGLE_SEGMENTS and stroked and thin:
            _add_rule(page_objects, box)
        elif count <= RECTANGLE_SEGMENTS and filled and not stroked and (thin or not small):
            areas.append((box, colour))
        elif filled or stroked:
            for outline in _read_outlines(path, count, matrix):
                area = _add_outline(
                    page_objects, outline, bool(stroked), bool(filled) and _compute_brightness(colour) < WHITE
                )
                if area:
                    areas.append((area, colour))
    _add_areas(page_objects, areas)


def _add_areas(page_objects: PageObjects, areas: list[tuple[BoundingBox, bindings.Quad]]) -> None:
    """Filled rectangles: shading, bars and rules. A strip in a shading's colour is a cell's margin."""
    strips, white, shades = [], [], set()
    solid = {colour for box, colour in areas if _measure_thickness(box) > MAX_HEAVY_RULE_WIDTH}
    for box, colour in areas:
        brightness, thickness = _compute_brightness(colour), _measure_thickness(box)
        if brightness >= WHITE:
            white += [box] * (thickness <= MAX_RULE_WIDTH and bool(colour[3]))
        elif thickness <= MAX_RULE_WIDTH or (brightness < LIGHT and colour not in solid):
            strips.append((box, colour))
        elif brightness < DARK:
            page_objects.bars.append(box)
        else:
            page_objects.fills.append(box)
            if brightness > LIGHT:
                shades.add(colour)
    rules = [box for box, colour in strips if colour not in shades]
    # Margins all run one way, so strips that run both ways are rules drawn in the shading's colour.
    orientations = {box[2] - box[0] > box[3] - box[1] for box, _ in strips}
    for box in rules if rules or len(orientations) < 2 else [box for box, _ in strips]:
        _add_rule(page_objects, box)
    # White rules separate shaded cells. Among dark rules, a white rule on a white background is meant to be
    # invisible.
    shading = page_objects.fills + page_objects.bars
    for box in white if shading else []:
        if len(white) > len(rules) or any(_is_touching(box, area) for area in shading):
            _add_rule(page_objects, box)


def _measure_thickness(box: BoundingBox) -> float:
    return min(box[2] - box[0], box[3] - box[1])


def _is_touching(rule: BoundingBox, area: BoundingBox) -> bool:
    x, y = compute_centre(rule)
    tolerance = _measure_thickness(rule) / 2 + MAX_SKEW
    return area[0] - tolerance <= x <= area[2] + tolerance and area[1] - tolerance <= y <= area[3] + tolerance


def _compute_brightness(colour: bindings.Quad) -> float:
    red, green, blue, alpha = colour
    return 0.3 * red + 0.59 * green + 0.11 * blue if alpha else 255


def _read_outlines(path: int, count: int, matrix: AffineMatrix) -> list[list[PathPoint]]:
    a, b, c, d, e, f = compose_matrices(bindings.read_matrices([path])[0], matrix)
    segments = list(map(bindings.get_segment, repeat(path), range(count)))
    outlines: list[list[PathPoint]] = []
    for kind, (x, y) in zip(
        map(bindings.get_segment_type, segments), bindings.read_points(segments), strict=True
    ):
        if kind == raw.FPDF_SEGMENT_MOVETO or not outlines:
            outlines.append([])
        outlines[-1].append((a * x + c * y + e, b * x + d * y + f))
    return [outline for outline in outlines if len(outline) > 1]


def _add_outline(
    page_objects: PageObjects, outline: list[PathPoint], stroked: bool, filled: bool
) -> BoundingBox | None:
    """Record one closed or open figure. Returns its box if it is a filled rectangle."""
    xs, ys = zip(*outline, strict=True)
    box = min(xs), min(ys), max(xs), max(ys)
    width, height = box[2] - box[0], box[3] - box[1]
    sides = [(min(x, u), min(y, v), max(x, u), max(y, v)) for (x, y), (u, v) in pairwise(outline)]
    level = all(side[2] - side[0] <= MAX_SKEW or side[3] - side[1] <= MAX_SKEW for side in sides)
    if level or min(width, height) <= MAX_SKEW:
        for side in sides if stroked else []:
            _add_rule(page_objects, side)
        return box if filled else None
    if (stroked or filled) and height <= MAX_SHAPE_SIZE:
        (page_objects.shapes if width <= MAX_SHAPE_SIZE else page_objects.arrows).append(box)
    return None
