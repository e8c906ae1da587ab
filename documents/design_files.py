"""Text extraction for uploads that are study designs exported by other tools (ODM, USDM, REDCap)."""

from collections.abc import Iterator
from pathlib import Path

from documents.participant_records import remove_records
from documents.reading.model import UnreadableDocumentError
from metricis.exchange import formats
from metricis.exchange.importing import summarize_contents
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.redcap.read_csv import MissingDictionaryError
from metricis.exchange.types import ExchangeError, NotADesignError


def extract_design_text(path: Path) -> str | None:
    """The text to keep for an ODM, USDM or REDCap file, or None for a CSV file that is not one.

    It is written from the design and not copied from the file, so it holds none of the file's records. Those
    are removed from the file at `path` too.
    """
    try:
        text = "\n".join(_iter_outline_lines(formats.read_design(path.read_bytes())))
    except MissingDictionaryError as table:
        text = str(table)
    except ExchangeError as error:
        if isinstance(error, NotADesignError) and path.suffix == ".csv":
            return None
        raise UnreadableDocumentError(str(error)) from error
    remove_records(path)
    return text


def _iter_outline_lines(reading: ParsedDesignFile) -> Iterator[str]:
    yield f"{reading.title}: {summarize_contents(reading.design)}."
    for key, artifact in reading.artifacts.items():
        source = reading.sources[key]
        yield f"\n{artifact.noun.capitalize()}: {artifact.name} ({source.locator})\n{source.quote}"
        for field in getattr(artifact, "fields", []):
            yield f"  {field.name}: {field.label}"
