"""The words, ruling lines and shapes on a page, from either PDF objects or pixels.

Coordinates are in points from the top left of the page as it is displayed.
"""

from dataclasses import dataclass, field

from documents.reading.model import BoundingBox


@dataclass(slots=True)
class PageWord:
    """A run of text on one line and within one cell. From OCR it may hold several words.

    `turn` is the reading direction in quarter turns anticlockwise: 1 reads up the page, 3 down it.
    `raised` is a superscript, and `joined` means that no space parts it from the word before.
    """

    text: str
    left: float
    top: float
    right: float
    bottom: float
    turn: int = 0
    raised: bool = False
    joined: bool = False
    bold: bool = False
    confidence: float = 1.0


@dataclass(slots=True)
class RulingLine:
    """A horizontal line at y = `at` from x = `start` to `end`; for a vertical line the axes are swapped."""

    at: float
    start: float
    end: float


@dataclass(slots=True)
class PageObjects:
    """One page. `fills` are shaded areas, `bars` hide redacted text, and `arrows` have a head.

    `shapes` are small drawings or pictures, such as a tick, a dot or an arrow's head. `illegible` are areas
    of text in a table's cells from which OCR read nothing.
    """

    number: int
    width: float
    height: float
    words: list[PageWord] = field(default_factory=list)
    horizontals: list[RulingLine] = field(default_factory=list)
    verticals: list[RulingLine] = field(default_factory=list)
    fills: list[BoundingBox] = field(default_factory=list)
    bars: list[BoundingBox] = field(default_factory=list)
    arrows: list[BoundingBox] = field(default_factory=list)
    shapes: list[BoundingBox] = field(default_factory=list)
    images: list[BoundingBox] = field(default_factory=list)
    illegible: list[BoundingBox] = field(default_factory=list)
