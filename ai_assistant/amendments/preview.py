"""Previews how an amendment's description parses, without starting a run or storing anything."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ai_assistant.amendments.classification import AmendmentClassification, ClassifiedChange
from ai_assistant.amendments.corrections import ClauseCorrection, index_corrections
from ai_assistant.amendments.parser import UnparsedClause, parse_amendment
from ai_assistant.amendments.parser.parsing import ClauseReading
from metricis.core.errors import InvalidInputError
from metricis.design.design import Design
from metricis.design.models import get_published_version, get_working_design
from metricis.studies.models import Study


@dataclass(frozen=True)
class AmendmentPreview:
    changes: list[ClassifiedChange]
    questions: list[str]
    unread: list[UnparsedClause]
    readings: list[ClauseReading]
    design: Design


def build_amendment_preview(
    study: Study, description: str, corrections: Iterable[Any] = ()
) -> AmendmentPreview:
    try:
        corrected = index_corrections(TypeAdapter(list[ClauseCorrection]).validate_python(list(corrections)))
    except ValidationError as error:
        raise InvalidInputError(f"A correction is not valid: {error.errors()[0]['msg']}.") from error
    design, published = get_working_design(study), get_published_version(study)
    parsed = parse_amendment(
        description, design, published.design if published else None, corrections=corrected
    )
    questions = dict.fromkeys(
        question.text for proposal in parsed.proposals for question in proposal.questions
    )
    changes = AmendmentClassification(design, parsed.design).changes
    return AmendmentPreview(changes, list(questions), parsed.unread, parsed.readings, design)
