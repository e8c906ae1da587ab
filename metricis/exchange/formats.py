"""The registry of exchange formats, with `DesignExport` to write a design and `read_design` to parse
a file.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

from metricis.design.artifacts import Key
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.schedule import StudyInfo
from metricis.design.design import Design
from metricis.exchange.archive import MAX_BYTES, ZIP_SIGNATURE, extract_design_files
from metricis.exchange.data_capture import to_data_capture_design
from metricis.exchange.extension import apply_patches, make_patches, restore_original_oids
from metricis.exchange.identifiers import make_identifier
from metricis.exchange.losses import measure_losses
from metricis.exchange.odm import read as odm
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.redcap import read_csv as redcap_csv
from metricis.exchange.redcap import read_xml as redcap_xml
from metricis.exchange.repair import remove_blocking_errors, repair_artifacts
from metricis.exchange.tree import parse_json, parse_xml
from metricis.exchange.types import (
    ExchangeError,
    ExchangeLoss,
    ExportMetadata,
    NotADesignError,
    ProgressCallback,
    WriterOutput,
)
from metricis.exchange.usdm import read as usdm

MEDIA_TYPES = {
    ".xml": "application/xml",
    ".json": "application/json",
    ".csv": "text/csv; charset=utf-8",
    ".pdf": "application/pdf",
    ".zip": "application/zip",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@dataclass(frozen=True)
class ExchangeFormat:
    name: str
    title: str
    purpose: str
    suffix: str
    writer: str
    """`module:function` in this package, imported on first use."""
    captures_data: bool = True
    """Whether batteries and consents are written as forms."""
    is_document: bool = False
    """Whether pages generate it in the background. Its writer also takes a `ProgressCallback`."""
    cites_sources: bool = False

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.suffix]

    def write(self, design: Design, stamp: ExportMetadata, report_progress: ProgressCallback) -> WriterOutput:
        module, function = self.writer.split(":")
        write: Callable[..., WriterOutput] = getattr(import_module(f"{__package__}.{module}"), function)
        return write(design, stamp, report_progress) if self.is_document else write(design, stamp)

    def build_filename(self, stamp: ExportMetadata) -> str:
        draft = "" if stamp.signatures else "-DRAFT"
        return f"{make_identifier(stamp.study, 'study')[:60]}-v{stamp.number}{draft}-{self.name}{self.suffix}"


FORMATS = {
    entry.name: entry
    for entry in (
        ExchangeFormat("odm", "ODM 1.3.2", "For most data capture systems.", ".xml", "odm.write_1:write"),
        ExchangeFormat(
            "odm2",
            "ODM 2.0",
            "With arms, epochs, criteria and timing constraints.",
            ".xml",
            "odm.write_2:write",
        ),
        ExchangeFormat(
            "usdm", "USDM 4", "For tools that take a digital protocol.", ".json", "usdm.write:write"
        ),
        ExchangeFormat(
            "redcap",
            "REDCap project",
            "Creates a project with its events, instruments and data quality rules.",
            ".xml",
            "redcap.write:write_xml",
        ),
        ExchangeFormat(
            "redcap-csv",
            "REDCap CSV files",
            "The dictionary, arms, events, mapping and data quality rules, for a project that exists.",
            ".zip",
            "redcap.write:write_tables",
        ),
        ExchangeFormat(
            "redcap-dictionary",
            "REDCap data dictionary",
            "The instruments alone.",
            ".csv",
            "redcap.write:write_dictionary",
        ),
        ExchangeFormat(
            "xlsx",
            "Excel workbook",
            "The schedule and the full specification, for people.",
            ".xlsx",
            "xlsx:write",
            False,
        ),
        ExchangeFormat(
            "crf",
            "Blank CRF",
            "Every form as sites see it, with completion instructions.",
            ".pdf",
            "documents.crf:write_blank_crf",
            is_document=True,
        ),
        ExchangeFormat(
            "acrf",
            "Annotated CRF",
            "The CRF with SDTM annotations, bookmarked by visit and by form.",
            ".pdf",
            "documents.crf:write_annotated_crf",
            is_document=True,
        ),
        ExchangeFormat(
            "validation-plan",
            "Data validation plan",
            "Every range, required field, display condition and edit check, with its source.",
            ".xlsx",
            "documents.workbooks:write_validation_plan",
            is_document=True,
            cites_sources=True,
        ),
        ExchangeFormat(
            "uat",
            "Acceptance tests",
            "Values that must pass and must fail for each check, with columns for the tester.",
            ".xlsx",
            "documents.workbooks:write_acceptance_tests",
            is_document=True,
        ),
        ExchangeFormat(
            "sdtm-trial-design",
            "SDTM trial design",
            "TA, TE, TI, TS and TV as SAS transport files.",
            ".zip",
            "sdtm.write:write_datasets",
            captures_data=False,
            is_document=True,
        ),
    )
}


class DesignExport:
    """A design written in one format. Parsing the output, which doubles the time, is done lazily."""

    def __init__(
        self,
        design: Design,
        format_name: str,
        stamp: ExportMetadata,
        report_progress: ProgressCallback = lambda done, total: None,
    ) -> None:
        self.design, self.format = design, FORMATS[format_name]
        signatures = (
            replace(s, name=replace_unprintable(s.name), meaning=replace_unprintable(s.meaning))
            for s in stamp.signatures
        )
        self.stamp = replace(
            stamp, study=replace_unprintable(stamp.study).strip() or "Study", signatures=tuple(signatures)
        )
        self.filename = self.format.build_filename(self.stamp)
        self._written = self.format.write(
            to_data_capture_design(design) if self.format.captures_data else design,
            self.stamp,
            report_progress,
        )

    @property
    def oids(self) -> dict[Key, str]:
        return self._written.oids

    @cached_property
    def read_back(self) -> Design:
        """The design parsed from the file's standard content, without the extension."""
        return _parse_files([self._written.content]).design

    @cached_property
    def content(self) -> bytes:
        if extend := self._written.extend:
            return extend(make_patches(self.design, self.read_back, self.oids))
        return self._written.content

    @cached_property
    def losses(self) -> list[ExchangeLoss]:
        if self._written.losses is not None:
            return self._written.losses
        found = measure_losses(self.design, restore_original_oids(self.design, self.read_back, self.oids))
        has_extension = self._written.extend is not None
        return [*self._written.limitations, *(replace(loss, in_extension=has_extension) for loss in found)]


def read_design(*files: bytes) -> ParsedDesignFile:
    """Parses the design in a file or a zip, detecting the format from its content.

    Pass REDCap's CSV files together.
    """
    if sum(map(len, files)) > MAX_BYTES:
        raise ExchangeError(
            f"The file is larger than {MAX_BYTES // 1_000_000} MB. Export it without its records."
        )
    reading = _parse_files(list(files))
    if reading.patches:
        apply_patches(reading)
    repaired_artifacts = repair_artifacts(reading.artifacts.values(), reading.repairs)
    reading.artifacts = {artifact.key: artifact for artifact in repaired_artifacts}
    remove_blocking_errors(reading)
    if not reading.artifacts.keys() - {StudyInfo(name="").key}:
        raise ExchangeError("The file has no visits or forms to import. Export it again with its metadata.")
    return reading


def _parse_files(files: list[bytes]) -> ParsedDesignFile:
    if len(files) > 1 or not files[0].startswith(ZIP_SIGNATURE):
        return _parse_unzipped_files(files)
    files, others = extract_design_files(files[0])
    reading = _parse_unzipped_files(files)
    for name in others:
        reading.losses.add("A file in the zip that is not CSV, XML or JSON", replace_unprintable(name))
    return reading


def _parse_unzipped_files(files: list[bytes]) -> ParsedDesignFile:
    # Skip leading whitespace, and the NUL bytes and byte order marks of every Unicode encoding.
    starts = [content[:1000].lstrip(b"\x00\xef\xbb\xbf\xfe\xff \t\r\n")[:1] for content in files]
    if not {b"<", b"{"}.intersection(starts) and not any(file.startswith(ZIP_SIGNATURE) for file in files):
        return redcap_csv.read_csv_files(files)
    if len(files) > 1 or files[0].startswith(ZIP_SIGNATURE):
        raise ExchangeError("Only REDCap's CSV files are imported together. Import this file on its own.")
    root = parse_xml(files[0]) if starts == [b"<"] else parse_json(files[0])
    if "usdmVersion" in root.attrs:
        return usdm.read_usdm(root)
    if root.tag not in ("ODM", "MetaDataVersion"):
        raise NotADesignError
    return redcap_xml.read_project_xml(root) if redcap_xml.is_project(root) else odm.read_odm(root)
