"""Renders page images, on which citations are highlighted."""

from pathlib import Path

import pypdfium2 as pdfium

SCALE = 130 / 72
MAX_SIDE_PIXELS = 3000
# Pages are mostly white, so the quickest compression is already small.
COMPRESSION = 1


def render_pages(path: Path, pages: list[int], output_directory: Path) -> None:
    """Write `{n}.png` to `output_directory` for each 1-based number in `pages` that the document has."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with pdfium.PdfDocument(path) as document:
        for number in pages:
            if not 1 <= number <= len(document):
                continue
            page = document[number - 1]
            scale = min(SCALE, MAX_SIDE_PIXELS / max(page.get_size()))
            # Atomic rename, so that a partly written image is never served.
            partial = output_directory / f"{number}.partial"
            page.render(scale=scale, rev_byteorder=True).to_pil().save(
                partial, "PNG", compress_level=COMPRESSION
            )
            partial.replace(output_directory / f"{number}.png")
            page.close()
