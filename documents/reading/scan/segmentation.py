"""Segments a page image into text regions, each on one line and within one cell, without a model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from PIL import Image, ImageFilter

from documents.reading.model import BoundingBox
from documents.reading.pdf.lattice import find_frames, to_lattice
from documents.reading.pdf.page_objects import PageObjects
from documents.reading.scan.pixels import (
    GreyArray,
    MaskArray,
    PageBitmap,
    apply_closing,
    apply_window_filter,
    find_runs,
)
from documents.reading.scan.superscripts import find_superscript_spans

# In points.
SPECK_SIZE = 1.3
MIN_LINE_HEIGHT = 3.4
MAX_LINE_HEIGHT = 40
MIN_TOUCHING_LINE_HEIGHT = 4.5
MAX_MARK_SIZE = 12
GUTTER = 11
BORDER_MARGIN = 2.5
EDGE_WIDTH = 1.3
DITHER_BLUR = 0.5
# Grey levels.
MIN_TEXT_CONTRAST = 60
DARK_FILL = 110
FOREGROUND_THRESHOLD = 150
# The share of a row's pixels that differ sharply from the next.
DITHERED = 0.12


@dataclass(slots=True)
class TextRegion:
    """`grey` is black on white whatever the page's colours. `cell` numbers its table cell, if any."""

    grey: GreyArray
    box: BoundingBox
    cell: int | None = None
    turn: int = 0
    raised: bool = False
    # Known from its shape alone.
    text: str = ""

    @property
    def is_small(self) -> bool:
        left, top, right, bottom = self.box
        return max(right - left, bottom - top) <= MAX_MARK_SIZE


@dataclass(slots=True)
class ScanLayout:
    """`columns` is the most that any table on the page has."""

    regions: list[TextRegion] = field(default_factory=list)
    columns: int = 0


def extract_text_regions(image: PageBitmap, page_objects: PageObjects) -> ScanLayout:
    """The regions in each cell of the page's tables, then those outside them.

    Adds solid bars to `page_objects`.
    """
    layout = ScanLayout()
    grey = image.grey.copy()
    drawn = replace(page_objects, arrows=[*page_objects.arrows])
    frames = find_frames(drawn)
    for arrow in drawn.arrows:
        _clear_box(grey, arrow, image)
    boxes = []
    for frame in frames:
        lattice = to_lattice(frame)
        if len(lattice.xs) > 2 and len(lattice.ys) > 1:
            layout.columns = max(layout.columns, len(lattice.xs) - 1)
            boxes += [
                lattice.compute_box(span)
                for span in sorted({span for row in lattice.compute_spans() for span in row})
            ]
    for number, box in enumerate(boxes):
        layout.regions += _extract_cell_regions(grey, box, number, image, page_objects)
    background = int(np.median(grey[::8, ::8]))
    for box in boxes:
        grey[_compute_pixel_slices(box, image, BORDER_MARGIN)] = background
    for rule in page_objects.horizontals:
        grey[_compute_pixel_slices((rule.start, rule.at, rule.end, rule.at), image, 1)] = background
    for rule in page_objects.verticals:
        grey[_compute_pixel_slices((rule.at, rule.start, rule.at, rule.end), image, 1)] = background
    _clear_edges(grey, background)
    if (normalized := _normalize_contrast(grey, background)) is not None:
        _extract_redaction_bars(normalized, 0, 0, image, page_objects)
        for left, top, right, bottom in _iter_text_blocks(normalized < FOREGROUND_THRESHOLD, image):
            layout.regions += _split_line_regions(normalized[top:bottom, left:right], left, top, image)
    return layout


def _compute_pixel_slices(box: BoundingBox, image: PageBitmap, margin: float) -> tuple[slice, slice]:
    left, top = (max(0, round((side - margin) * image.scale)) for side in box[:2])
    right, bottom = (max(0, round((side + margin) * image.scale)) for side in box[2:])
    return slice(top, bottom), slice(left, right)


def _clear_box(grey: GreyArray, box: BoundingBox, image: PageBitmap) -> None:
    area = grey[_compute_pixel_slices(box, image, EDGE_WIDTH)]
    area[:] = area.max(initial=0)


def _clear_edges(grey: GreyArray, background: int) -> None:
    """Scanners leave dark borders and shadows, which would join every line to the next."""
    for view in (grey, grey.T):
        view[(view[:, ::8] < background // 2).mean(axis=1) > 0.8] = background


def _normalize_contrast(grey: GreyArray, background: int) -> GreyArray | None:
    """Stretches the contrast between foreground and `background`. None if there is no foreground."""
    if background < DARK_FILL and int(grey.max()) - background > background - int(grey.min()):
        grey, background = 255 - grey, 255 - background
    darkest = int(grey.min())
    if background - darkest < MIN_TEXT_CONTRAST:
        return None
    darkest = min(darkest, background // 2)  # So that a smudge does not become foreground.
    return np.clip((np.arange(256) - darkest) * 255 / (background - darkest), 0, 255).astype(np.uint8)[grey]


def _extract_cell_regions(
    grey: GreyArray, box: BoundingBox, number: int, image: PageBitmap, page_objects: PageObjects
) -> list[TextRegion]:
    rows, columns = _compute_pixel_slices(box, image, -0.5)
    cell = grey[rows, columns]
    radius = image.to_pixels(BORDER_MARGIN)
    if min(cell.shape) <= radius or int(cell.max()) - int(cell.min()) < MIN_TEXT_CONTRAST:
        return []
    if _is_dithered(cell[radius // 2 : -radius // 2, radius // 2 : -radius // 2]):
        cell = np.asarray(Image.fromarray(cell).filter(ImageFilter.GaussianBlur(DITHER_BLUR * image.scale)))
    background = int(np.sort(cell, axis=None, kind="stable")[cell.size * 6 // 10])
    # Remnants of borders, or of a neighbour's shading, run the whole length of a side.
    unlike = np.abs(cell.astype(np.int16) - background) > MIN_TEXT_CONTRAST // 2
    (top, bottom), (left, right) = (
        _find_interior_range(unlike.mean(axis=axis) > 0.75, radius) for axis in (1, 0)
    )
    cell = cell[top:bottom, left:right]
    if not cell.size or (normalized := _normalize_contrast(cell, background)) is None:
        return []
    x, y = columns.start + left, rows.start + top
    _extract_redaction_bars(normalized, x, y, image, page_objects)
    mask = _remove_specks(normalized < FOREGROUND_THRESHOLD, image)
    # Border fragments stay at the edge, whereas a letter that touches the edge also extends inside.
    rim = image.to_pixels(EDGE_WIDTH)
    inner = np.zeros_like(mask)
    inner[rim:-rim, rim:-rim] = mask[rim:-rim, rim:-rim]
    if not inner.any():
        return []
    mask &= apply_window_filter(apply_window_filter(inner, 2 * rim, np.maximum).T, 2 * rim, np.maximum).T
    if _is_sideways(mask, image):
        return [
            TextRegion(
                normalized[y0:y1, x0:x1],
                _convert_to_points(x + x0, y + y0, x + x1, y + y1, image),
                number,
                turn=1,
            )
            for y0, x0, y1, x1 in _iter_line_boxes(mask.T, image)
        ]
    return [
        replace(region, cell=number)
        for x0, y0, x1, y1 in _iter_line_boxes(mask, image)
        for region in _split_line_regions(normalized[y0:y1, x0:x1], x + x0, y + y0, image)
    ]


def _is_dithered(cell: GreyArray) -> bool:
    """Black-and-white scans make shading into dots, which leave no row of the cell clear."""
    if min(cell.shape) < 2:
        return False
    steps = (np.abs(np.diff(cell.astype(np.int16))) > MIN_TEXT_CONTRAST // 2).mean(axis=1)
    return bool(np.sort(steps)[len(steps) // 10] > DITHERED)


def _find_interior_range(is_border: MaskArray, radius: int) -> tuple[int, int]:
    borders = np.flatnonzero(is_border).tolist()
    size = len(is_border)
    return (
        max((at + 1 for at in borders if at < radius), default=0),
        min((at for at in borders if at >= size - radius), default=size),
    )


def _extract_redaction_bars(
    normalized: GreyArray, x: int, y: int, image: PageBitmap, page_objects: PageObjects
) -> None:
    """Moves redaction bars from the pixels to `page_objects`."""
    side = image.to_pixels(2 * MIN_LINE_HEIGHT)
    if min(normalized.shape) < side or normalized.shape[1] < 3 * side:
        return
    step = side // 4 or 1
    light = normalized[::step, ::step] >= FOREGROUND_THRESHOLD
    solid = ~apply_closing(apply_closing(light, side // step).T, 3 * side // step).T
    for top, bottom in find_runs(solid.any(axis=1)):
        for left, right in find_runs(solid[top:bottom].any(axis=0)):
            normalized[
                max(top - 1, 0) * step : (bottom + 1) * step, max(left - 1, 0) * step : (right + 1) * step
            ] = 255
            page_objects.bars.append(
                _convert_to_points(
                    x + left * step, y + top * step, x + right * step, y + bottom * step, image
                )
            )


def _convert_to_points(left: int, top: int, right: int, bottom: int, image: PageBitmap) -> BoundingBox:
    scale = image.scale
    return left / scale, top / scale, right / scale, bottom / scale


def _remove_specks(mask: MaskArray, image: PageBitmap) -> MaskArray:
    """Removes specks that have almost no other foreground pixels within a point or two."""
    radius = image.to_pixels(SPECK_SIZE)
    counts = np.pad(mask, radius).astype(np.uint8)
    height, width = mask.shape
    counts = sum((counts[shift : shift + height] for shift in range(1, 2 * radius + 1)), counts[:height])
    counts = sum((counts[:, shift : shift + width] for shift in range(1, 2 * radius + 1)), counts[:, :width])
    return mask & (counts > radius)


def _is_sideways(mask: MaskArray, image: PageBitmap) -> bool:
    """Lines of text leave wide clear gaps between them; the letters of a line leave only narrow ones."""
    gap = image.to_pixels(0.9)
    rows, columns = find_runs(mask.any(axis=1), gap), find_runs(mask.any(axis=0), gap)
    if not rows:
        return False
    tallest, widest = (max(end - start for start, end in spans) for spans in (rows, columns))
    return tallest > image.to_pixels(MAX_MARK_SIZE) and tallest > 1.3 * widest and len(columns) <= 6


def _find_line_bands(mask: MaskArray, image: PageBitmap) -> list[tuple[int, int]]:
    """The rows of each line of text. Dots, accents and underlines go with the nearest line."""
    counts = mask.sum(axis=1)
    bands = [part for band in find_runs(counts > 0) for part in _split_touching_lines(counts, *band, image)]
    min_height, near = image.to_pixels(MIN_LINE_HEIGHT), image.to_pixels(2 * SPECK_SIZE)
    merged: list[tuple[int, int]] = []
    for (top, bottom), following in pairwise([*bands, None] if bands else []):  # type: ignore[misc]
        if merged and top - merged[-1][1] <= near:
            is_thin, is_below_thin = bottom - top < min_height, merged[-1][1] - merged[-1][0] < min_height
            belongs_below = following and following[0] - bottom < top - merged[-1][1]
            if is_below_thin or (is_thin and not belongs_below):
                merged[-1] = merged[-1][0], bottom
                continue
        merged.append((top, bottom))
    return merged


def _split_touching_lines(
    counts: np.ndarray, top: int, bottom: int, image: PageBitmap
) -> list[tuple[int, int]]:
    """Splits lines whose descenders touch the line below, at the row with the fewest foreground pixels."""
    min_height = image.to_pixels(MIN_TOUCHING_LINE_HEIGHT)
    if bottom - top < 3 * min_height:
        return [(top, bottom)]
    band = counts[top:bottom]
    peaks = np.minimum(np.maximum.accumulate(band), np.maximum.accumulate(band[::-1])[::-1])
    depth = (band / peaks)[min_height:-min_height]
    if depth.min() > 0.2:
        return [(top, bottom)]
    cut = top + min_height + int(depth.argmin())
    return _split_touching_lines(counts, top, cut, image) + _split_touching_lines(counts, cut, bottom, image)


def _iter_line_boxes(mask: MaskArray, image: PageBitmap) -> Iterator[tuple[int, int, int, int]]:
    speck = image.to_pixels(SPECK_SIZE)
    for top, bottom in _find_line_bands(mask, image):
        for left, right in find_runs(
            mask[top:bottom].any(axis=0), max(image.to_pixels(GUTTER), bottom - top)
        ):
            rows = np.flatnonzero(mask[top:bottom, left:right].any(axis=1))
            height = int(rows[-1] - rows[0]) + 1
            if (
                (right - left > speck or height > image.to_pixels(MIN_LINE_HEIGHT))
                and max(right - left, height) > 1.5 * speck
                and height < image.to_pixels(MAX_LINE_HEIGHT)
            ):
                yield left, top + int(rows[0]), right, top + int(rows[-1]) + 1


def _iter_text_blocks(mask: MaskArray, image: PageBitmap) -> Iterator[tuple[int, int, int, int]]:
    """Lines of text outside tables. Columns set side by side need not share their lines."""
    mask = _remove_specks(mask, image)
    for top, bottom in _find_line_bands(mask, image):
        for left, right in find_runs(mask[top:bottom].any(axis=0), image.to_pixels(GUTTER)):
            for x0, y0, x1, y1 in _iter_line_boxes(mask[top:bottom, left:right], image):
                yield left + x0, top + y0, left + x1, top + y1


def _split_line_regions(normalized: GreyArray, x: int, y: int, image: PageBitmap) -> list[TextRegion]:
    """One line, with superscript marks as separate regions: "Day 1" and a superscript 2 is not Day 12."""
    mask = normalized < FOREGROUND_THRESHOLD
    height, width = mask.shape
    spans = [(0, width, False)]
    if height >= image.to_pixels(MIN_LINE_HEIGHT) and width > height // 2:
        spans = find_superscript_spans(mask)
    regions = []
    for left, right, raised in spans:
        rows = np.flatnonzero(mask[:, left:right].any(axis=1))
        top, bottom = int(rows[0]), int(rows[-1]) + 1
        region = TextRegion(
            normalized[top:bottom, left:right],
            _convert_to_points(x + left, y + top, x + right, y + bottom, image),
        )
        region.raised = raised
        if region.is_small and not raised:
            region.text = _classify_shape(region.grey, image)
        elif bottom - top < image.to_pixels(MIN_LINE_HEIGHT) and not raised:
            region.text = "—"
        regions.append(region)
    return regions


def _classify_shape(grey: GreyArray, image: PageBitmap) -> str:
    """Most of a schedule is crosses, dots and dashes, which need no model."""
    height, width = grey.shape
    mask = grey < FOREGROUND_THRESHOLD
    if height <= image.to_pixels(SPECK_SIZE) + 1 and width >= 1.5 * height:
        return "-"
    if not 0.6 <= width / height <= 1.5 or height < image.to_pixels(2.5):
        return ""
    if mask.mean() > 0.72 and mask[height // 4 : -height // 4, width // 4 : -width // 4].all():
        return "•"
    ys, xs = np.nonzero(mask)
    down, along = (ys + 0.5) / height - 0.5, (xs + 0.5) / width - 0.5
    off_diagonal = np.abs(np.abs(down) - np.abs(along))
    arms = np.bincount(
        (2 * (down > 0) + (along > 0))[(np.abs(down) > 0.2) & (np.abs(along) > 0.12)], minlength=4
    )
    waist = np.abs(along[np.abs(down) < 0.1])
    is_cross = (off_diagonal < 0.3).mean() > 0.9 and arms.min() >= 0.06 * len(ys)
    return "X" if is_cross and waist.size and waist.max() < 0.3 else ""
