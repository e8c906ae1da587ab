"""The sponsor, protocol number and version, from the first pages."""

import re
from collections.abc import Iterator

from documents.reading.model import DocumentPage, ProtocolFact, SourceLocation

COVER_PAGE_COUNT = 3
_IDENTIFIER = r"(?!NCT\d|U1111|\d\d?-[A-Za-z]{3}-\d)((?=[\w./-]*\d)[A-Za-z0-9][\w./-]{3,30}\w)"
# For each attribute of the study description, its patterns from the most explicit to the least.
PATTERNS = {
    "sponsor": (
        r"(?m)^[ \t]*(?:\w+ ){0,2}(?i:sponsors?(?: name(?: and address)?)?) ?:\s*(?!.*:)([A-Z][^\n*]{2,90})",
        r"(?m)^(?i:sponsors?)\s*\n([A-Z][^\n*:]{2,90})$",
    ),
    "protocol_number": (
        rf"(?i:(?:protocol|study|trial) (?:number|no\.?|code|id|identifier))\s*:?\s*{_IDENTIFIER}",
        rf"(?i:protocol):? (?=[A-Z0-9]){_IDENTIFIER}",
    ),
    "protocol_version": (
        r"(?i)(amend)ed clinical trial protocol (\d{1,2})\b",
        r"(?i)version(?: number)?(?: and date)?\s*:\s*(?:version:? )?v?(\d{1,2}(?:\.\d+)?[a-z]?)\b"
        r"(?![ -][A-Za-z]{3,9}[ -]\d{4})",
        r"(?i)(amendment) (?:number|no\.?)\s*:\s*\(?(\d{1,2}(?:\.\d+)?|[a-z])\b",
        r"(?im)protocol(?: \S+)?,? version(?: no\.?)? (\d{1,2}(?:\.\d+)?)\b",
        r"(?im)(?:protocol(?: \S+)?(?: -)? |^)(amendment) ((?:INT-)?\d{1,2}(?:\.\d+)?)\s*(?:$|,|\()",
        r"(?im)^\s*version (\d{1,2}(?:\.\d+)?)\b(?!.*\s*template)",
    ),
}
NOT_A_SPONSOR = re.compile(r"(?i)^(?:legal|contact|signat|name|address|for )|\bprotocol\b")
ADDRESS = re.compile(r",\s*\d.*")


def find_identification(pages: list[DocumentPage]) -> dict[str, ProtocolFact]:
    found = {name: next(_iter_facts(patterns, pages), None) for name, patterns in PATTERNS.items()}
    return {name: fact for name, fact in found.items() if fact}


def _iter_facts(patterns: tuple[str, ...], pages: list[DocumentPage]) -> Iterator[ProtocolFact]:
    for pattern in patterns:
        for page in pages[:COVER_PAGE_COUNT]:
            for match in re.finditer(pattern, page.text[:5000]):
                text = ADDRESS.sub("", " ".join(match.groups())).strip()
                if not NOT_A_SPONSOR.search(text):
                    location = SourceLocation(
                        page.number if page.width else None, quote=" ".join(match[0].split())
                    )
                    yield ProtocolFact(re.sub("(?i)^amend(?:ment)?", "Amendment", text), location)
