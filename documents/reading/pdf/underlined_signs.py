"""Restores "≥" where the author underlined ">": the text layer keeps only ">", which changes a criterion's
meaning.
"""

import re
from collections.abc import Iterable

import pypdfium2 as pdfium

from documents.reading.model import DocumentPage
from documents.reading.pdf.object_extraction import read_page_objects
from documents.reading.pdf.page_objects import PageObjects
from documents.reading.pdf.preprocessing import convert_underlined_signs
from documents.reading.symbols import UNDERLINED

# In points.
MAX_UNDERLINE_LENGTH = 50

_SIGN = re.compile(f"([{''.join(UNDERLINED)}])")


def repair_underlined_signs(document: pdfium.PdfDocument, pages: Iterable[DocumentPage]) -> bool:
    """Replaces underlined signs in the text of `pages` with "≥", "≤" or "±". Returns whether any text
    changed.
    """
    candidates = [page for page in pages if not page.scanned and _SIGN.search(page.text)]
    changed = False
    for page in candidates:
        pdf_page = document[page.number - 1]
        page_objects = read_page_objects(pdf_page, page.number, _has_underlines)
        pdf_page.close()
        signs, parts = (
            [word for word in page_objects.words if word.text in UNDERLINED],
            _SIGN.split(page.text),
        )
        if [sign.text for sign in signs] == parts[1::2]:
            convert_underlined_signs(signs, page_objects.horizontals)
            parts[1::2] = [sign.text for sign in signs]
            changed |= "".join(parts) != page.text
            page.text = "".join(parts)
    return changed


def _has_underlines(page_objects: PageObjects) -> bool:
    return any(rule.end - rule.start < MAX_UNDERLINE_LENGTH for rule in page_objects.horizontals)
