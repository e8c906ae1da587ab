"""Template data for a citation in documents/_source.html: the page image with the cited box highlighted."""

from dataclasses import dataclass

from documents.models import AgentDocument
from metricis.design.proposals import SourceCitation

MARGIN_POINTS = 2


@dataclass(frozen=True)
class CitationDisplay:
    """A citation with its document, ready for the template."""

    document: AgentDocument | None
    source: SourceCitation

    @property
    def size(self) -> list[float] | None:
        """The cited page's width and height, if there is an image of it."""
        page, sizes = self.source.page or 0, self.document.page_sizes if self.document else []
        return sizes[page - 1] if 1 <= page <= len(sizes) else None

    @property
    def highlight(self) -> dict[str, float] | None:
        if self.source.bbox is None:
            return None
        left, top, right, bottom = self.source.bbox
        return {
            "x": left - MARGIN_POINTS,
            "y": top - MARGIN_POINTS,
            "width": right - left + 2 * MARGIN_POINTS,
            "height": bottom - top + 2 * MARGIN_POINTS,
        }
