"""Boxes, and the transforms between a page's own space, the displayed page and an upright table."""

from collections.abc import Iterable

from documents.reading.model import BoundingBox

AffineMatrix = tuple[float, float, float, float, float, float]


def compose_matrices(first: AffineMatrix, second: AffineMatrix) -> AffineMatrix:
    a, b, c, d, e, f = first
    p, q, r, s, t, u = second
    return a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, e * p + f * r + t, e * q + f * s + u


def transform_box(box: BoundingBox, matrix: AffineMatrix) -> BoundingBox:
    """`matrix` must keep the box axis-aligned."""
    a, b, c, d, e, f = matrix
    x0, y0, x1, y1 = box
    left, right = a * x0 + c * y0 + e, a * x1 + c * y1 + e
    top, bottom = b * x0 + d * y0 + f, b * x1 + d * y1 + f
    if left > right:
        left, right = right, left
    return (left, top, right, bottom) if top < bottom else (left, bottom, right, top)


def build_rotation_matrix(turns: int, width: float, height: float) -> AffineMatrix:
    """The matrix that rotates a displayed page of `width` by `height` clockwise by `turns` quarter turns."""
    return (
        (1, 0, 0, 1, 0, 0),
        (0, 1, -1, 0, height, 0),
        (-1, 0, 0, -1, width, height),
        (0, -1, 1, 0, 0, width),
    )[turns % 4]


def compute_bounding_box(boxes: Iterable[BoundingBox]) -> BoundingBox:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def contains_point(box: BoundingBox, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]


def compute_centre(box: BoundingBox) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def cluster_values(values: Iterable[float], gap: float) -> list[list[float]]:
    """The values in order, grouped so that each group lies within `gap` of its first."""
    groups: list[list[float]] = []
    for value in sorted(values):
        if groups and value - groups[-1][0] <= gap:
            groups[-1].append(value)
        else:
            groups.append([value])
    return groups
