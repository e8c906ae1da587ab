"""The reader's entry point: parses a file into pages, sections, schedules and facts."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pypdfium2 as pdfium

from documents.reading.facts import find_facts
from documents.reading.facts.criteria import report_unread_criteria
from documents.reading.forking import fork_task
from documents.reading.grid import TableGrid
from documents.reading.limits import MAX_BYTES
from documents.reading.model import (
    DocumentPage,
    DocumentSection,
    ExtractedSchedule,
    ProtocolFacts,
    Reading,
    ReadingProblem,
    SourceLocation,
    UnreadableDocumentError,
)
from documents.reading.office import read_office
from documents.reading.pdf.document import read_grids, read_pages
from documents.reading.pdf.page_text import PagePrefetch, open_pdf
from documents.reading.pdf.quote_locator import locate_quotes
from documents.reading.pdf.redactions import flag_redacted_criteria
from documents.reading.pdf.schedule_detection import (
    CONCLUSIVE_MARK_COUNT,
    count_marks,
    has_header,
    has_title,
    is_probable_schedule,
)
from documents.reading.pdf.underlined_signs import repair_underlined_signs
from documents.reading.sections import find_sections
from documents.reading.tables.patterns import SCHEDULE_TITLE
from documents.reading.tables.schedules import find_schedules

# A PDF's signature may come anywhere in its first kilobyte.
SIGNATURE_SEARCH_BYTES = 1024


def read(
    path: Path, progress: Callable[[str], None] = lambda message: None, prefetch: PagePrefetch | None = None
) -> Reading:
    """Read a protocol. Raises `UnreadableDocumentError`, naming the cause, for a file that cannot be read.

    With `prefetch`, from `prefetch_pages(path)`, a PDF is read on two cores. The result is the same.
    """
    if not _is_pdf(path):
        pages, grids, problems = read_office(path)
        reading = _parse_text(pages)
        _add_schedules(reading, grids, problems, progress)
        return reading
    with open_pdf(path) as document:
        pages, scans, problems = read_pages(document, progress, prefetch)
        progress("Looking for the Schedule of Activities")
        with fork_task(partial(_reopen_and_parse_text, path, pages), bool(prefetch)) as wait_for_reading:
            grids, grid_problems = read_grids(document, path, pages, scans)
            reading = wait_for_reading() or _parse_pdf_text(document, pages)
        _add_schedules(reading, grids, problems + grid_problems, progress)
        locate_quotes(document, _iter_evidence_locations(reading), reading.pages)
    return reading


def _parse_text(pages: list[DocumentPage]) -> Reading:
    """Returns a reading with sections and facts, and no schedules yet."""
    sections = find_sections(pages)
    return Reading(pages, sections, facts=find_facts(pages, sections))


def _parse_pdf_text(document: pdfium.PdfDocument, pages: list[DocumentPage]) -> Reading:
    """`_parse_text`, with the facts located on their pages and checked against what is drawn there."""
    reading = _parse_text(pages)
    if repair_underlined_signs(document, _list_cited_pages(reading.facts, pages)):
        reading = _parse_text(pages)
    locate_quotes(document, _iter_fact_locations(reading.facts), pages)
    flag_redacted_criteria(document, [*reading.facts.inclusion, *reading.facts.exclusion])
    return reading


def _reopen_and_parse_text(path: Path, pages: list[DocumentPage]) -> Reading:
    with open_pdf(path) as document:
        return _parse_pdf_text(document, pages)


def _add_schedules(
    reading: Reading, grids: list[TableGrid], problems: list[ReadingProblem], progress: Callable[[str], None]
) -> None:
    progress("Reading visits and activities")
    reading.schedules, table_problems = find_schedules(grids, reading.pages, reading.sections)
    reading.problems = problems + table_problems
    reading.problems += _report_unread_pages(reading)
    reading.problems += report_unread_criteria(reading.sections, reading.facts)
    _add_prose_schedule(reading)
    reading.problems.sort(key=lambda problem: problem.page or 0)
    _set_location_sections(reading)


def _add_prose_schedule(reading: Reading) -> None:
    """Reads visits from the text, unless the protocol has a schedule table, read or not."""
    unread_pages = {problem.page for problem in reading.problems if problem.severity == "high"}
    if reading.schedules or any(
        page.number in unread_pages and (page.scanned or is_probable_schedule(page)) for page in reading.pages
    ):
        return
    # Imported here because most protocols have a table, and start-up is much of the reading time.
    from documents.reading.prose_schedule import find_prose_schedule

    if schedule := find_prose_schedule(reading.pages, reading.sections):
        reading.schedules.append(schedule)
        message = (
            "No schedule table was found, so the visits were read from sentences. Check for missing ones."
        )
        reading.problems.append(ReadingProblem(message))


def _is_pdf(path: Path) -> bool:
    """Refuses a file that is missing, empty or too large."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            start = file.read(SIGNATURE_SEARCH_BYTES)
    except OSError as error:
        raise UnreadableDocumentError(f"The file cannot be opened: {error.strerror}.") from error
    if not size:
        raise UnreadableDocumentError("The file is empty.")
    if size > MAX_BYTES:
        raise UnreadableDocumentError(
            f"The file is {size / 2**20:,.0f} MB; the limit is {MAX_BYTES // 2**20} MB."
        )
    return b"%PDF-" in start and not start.startswith(b"PK")


def _report_unread_pages(reading: Reading) -> list[ReadingProblem]:
    scheduled = {page for schedule in reading.schedules for page in schedule.pages}
    known = scheduled | {problem.page for problem in reading.problems}
    noted = {note.place.page for schedule in reading.schedules for note in schedule.notes}
    return [
        ReadingProblem("This page looks like a schedule, but no table could be read from it.", page.number)
        for page in reading.pages
        if page.width
        and page.number not in known
        and (
            is_probable_schedule(page)
            or (not scheduled and (has_title(page.text) or has_header(page.text)))
            or (
                not scheduled.isdisjoint((page.number - 1, page.number + 1))
                and count_marks(page.text)
                >= (CONCLUSIVE_MARK_COUNT if page.number in noted else CONCLUSIVE_MARK_COUNT / 2)
            )
        )
    ]


def _set_location_sections(reading: Reading) -> None:
    for schedule in reading.schedules:
        section = _find_schedule_section(reading.sections, schedule.pages[0]) if schedule.pages else None
        name = f"{section.number} {section.title}".strip() if section else schedule.title
        for location in _iter_schedule_locations(schedule):
            location.section = location.section or name


def _iter_schedule_locations(schedule: ExtractedSchedule) -> Iterator[SourceLocation]:
    yield from (note.place for note in schedule.notes)
    for visit in schedule.visits:
        yield from (each.place for each in (visit, *visit.parts))
        yield from visit.repeats
    for activity in schedule.activities:
        yield from (activity.place, *activity.repeats)
        yield from (note.place for note in activity.notes)


def _list_cited_pages(facts: ProtocolFacts, pages: list[DocumentPage]) -> list[DocumentPage]:
    numbers = {location.page for location in _iter_fact_locations(facts)}
    return [page for page in pages if page.number in numbers]


def _iter_fact_locations(facts: ProtocolFacts) -> Iterator[SourceLocation]:
    stated = (facts.title, facts.phase, *facts.arms, *facts.inclusion, *facts.exclusion)
    yield from (location for fact in stated if fact for location in (fact.place, *fact.overleaf))


def _iter_evidence_locations(reading: Reading) -> Iterator[SourceLocation]:
    for visit in (visit for schedule in reading.schedules for visit in schedule.visits):
        yield from (location for each in (visit, *visit.parts) for location in each.evidence)


def _find_schedule_section(sections: list[DocumentSection], page: int) -> DocumentSection | None:
    """Of the sections that share a page, a schedule belongs to the one named for it."""
    near = [s for s in sections if s.page and s.page <= page <= (s.last_page or s.page)]
    named = [s for s in near if SCHEDULE_TITLE.search(s.title)]
    return next(reversed(named or [s for s in near if page - (s.page or 0) <= 1]), None)
