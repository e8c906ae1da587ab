"""Detection of criteria pages that need OCR: redaction often replaces a page with an image of it."""

import re

from documents.reading.model import DocumentPage
from documents.reading.pdf.schedule_detection import is_blank
from documents.reading.sections import find_sections

MAX_PAGES_PER_SECTION = 10

_CRITERIA = re.compile(r"(?i)(?:\w+ ){0,2}(in|ex)clusion criteria")
_POPULATION = re.compile(r"(?i)(?:\w+ )?(?:population|selection|eligibility)\b.{0,30}")


def find_scanned_criteria_pages(pages: list[DocumentPage]) -> set[int]:
    """The pages with no text that lie within a section of criteria, or where its heading is missing."""
    scanned_pages = {page.number for page in pages if page.scanned and is_blank(page)}
    sections = find_sections(pages) if scanned_pages else []
    kinds = [match and match[1].lower() for match in (_CRITERIA.fullmatch(s.title) for s in sections)]
    found: set[int] = set()
    for section, following, kind, next_kind in zip(sections, sections[1:], kinds, kinds[1:], strict=False):
        may_hide = "in" not in kinds and (next_kind or _POPULATION.fullmatch(section.title))
        if (kind or may_hide) and section.page and following.page:
            found.update(range(section.page + 1, following.page)[:MAX_PAGES_PER_SECTION])
    return found & scanned_pages
