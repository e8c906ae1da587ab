"""Renders a page as a deskewed greyscale bitmap, and provides basic morphological operations."""

import math
from dataclasses import dataclass

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray
from PIL import Image

GreyArray = NDArray[np.uint8]
MaskArray = NDArray[np.bool_]

# Pixels to the point. A picture is read at its own resolution if that lies between these.
MIN_SCALE, MAX_SCALE = 2.0, 3.0
MAX_SIDE_PIXELS = 4000
# In degrees.
MAX_SKEW = 4.0
MIN_SKEW = 0.05
SKEW_STRIPS = 16


@dataclass(slots=True)
class PageBitmap:
    """`skew` is the angle in degrees by which the page was turned anticlockwise to set it straight."""

    grey: GreyArray
    scale: float
    skew: float = 0

    def to_pixels(self, points: float) -> int:
        return max(1, round(points * self.scale))


def render_deskewed_page(page: pdfium.PdfPage) -> PageBitmap:
    longest = max(page.get_size())
    sides = [max(image.get_px_size()) for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], max_depth=3)]
    scale = min(max(max(sides, default=0) / longest, MIN_SCALE), MAX_SCALE, MAX_SIDE_PIXELS / longest)
    bitmap = page.render(scale=scale, grayscale=True, draw_annots=False)
    grey = np.array(bitmap.to_numpy()).reshape(bitmap.height, bitmap.width)
    skew = _estimate_skew(grey)
    if skew:
        background = int(np.median(grey[::16, ::16]))
        grey = np.asarray(Image.fromarray(grey).rotate(skew, Image.Resampling.BICUBIC, fillcolor=background))
    return PageBitmap(grey, scale, skew)


def _estimate_skew(grey: GreyArray) -> float:
    """The slope at which rules and lines of text line up best from one upright strip to the next."""
    height, width = grey.shape
    strip = width // SKEW_STRIPS
    if strip < 2 or height < 2:
        return 0
    sums = grey[:, : strip * SKEW_STRIPS].reshape(height, SKEW_STRIPS, strip).sum(axis=2, dtype=np.int32)
    steps = np.diff(sums, axis=0).T.astype(np.float32)
    middles = (np.arange(SKEW_STRIPS) - (SKEW_STRIPS - 1) / 2) * strip
    margin = math.ceil(width * math.tan(math.radians(MAX_SKEW + 1)))

    def measure_sharpness(angle: float) -> float:
        total = np.zeros(height + 2 * margin, np.float32)
        shifts = np.rint(margin - middles * math.tan(math.radians(angle))).astype(int)
        for shift, profile in zip(shifts.tolist(), steps, strict=True):
            total[shift : shift + height - 1] += profile
        return float(np.square(total).sum())

    rough = max(sorted(np.arange(-MAX_SKEW, MAX_SKEW + 0.1, 0.2).tolist(), key=abs), key=measure_sharpness)
    best = max((rough + step / 50 for step in sorted(range(-6, 7), key=abs)), key=measure_sharpness)
    return best if abs(best) >= MIN_SKEW else 0


def apply_window_filter(values: NDArray, length: int, combine: np.ufunc) -> NDArray:
    """Each row combined with the rows within a window of this length around it, in log(length) steps."""
    result = np.pad(values, ((length // 2, length // 2), (0, 0)), mode="edge")
    length, covered = length // 2 * 2 + 1, 1
    while covered < length:
        step = min(covered, length - covered)
        result = combine(result[:-step], result[step:])
        covered += step
    return result


def apply_closing(values: NDArray, length: int) -> NDArray:
    """Morphological closing: fills runs of low (dark or false) values shorter than `length` rows."""
    return apply_window_filter(apply_window_filter(values, length, np.maximum), length, np.minimum)


def find_runs(flags: MaskArray | np.bool_, gap: int = 0) -> list[tuple[int, int]]:
    """The start and end of each run of true values, bridging gaps of up to `gap`."""
    true = np.flatnonzero(flags)
    if not true.size:
        return []
    breaks = np.flatnonzero(np.diff(true) > gap + 1)
    starts, ends = (
        [int(true[0]), *true[breaks + 1].tolist()],
        [*(true[breaks] + 1).tolist(), int(true[-1]) + 1],
    )
    return list(zip(starts, ends, strict=True))
