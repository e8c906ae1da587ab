"""Fields for the forms that no standard covers, where the protocol says what is recorded."""

import re
from dataclasses import replace

from ai_assistant.llm.grounding import find_unsupported_numbers, is_supported_by_quote, normalize_text
from ai_assistant.tasks.ingestion.llm.contributions import ModelContribution
from ai_assistant.tasks.ingestion.llm.evidence import (
    ProtocolEvidence,
    describe_missing_quote,
    format_citation,
)
from ai_assistant.tasks.ingestion.llm.relevance import extract_keywords
from ai_assistant.tasks.ingestion.llm.schemas import ProposedField
from metricis.design.artifacts.forms import Code, FormDef, FormField
from metricis.design.proposals import Proposal, ProposalQuestion, QuestionOption, SourceCitation

VARIABLE_LENGTH = 26  # the longest that REDCap recommends
MAX_OBJECTIONS_SHOWN = 5


def add_proposed_fields(
    proposal: Proposal,
    proposed_fields: list[ProposedField],
    evidence: ProtocolEvidence,
    contribution: ModelContribution,
    request_index: int,
) -> Proposal:
    """Adds the fields that their quotes support. The others are offered in a question."""
    form = proposal.artifact
    assert isinstance(form, FormDef)
    all_fields: list[FormField] = []
    grounded, objections = [], []
    for proposed_field in proposed_fields:
        source = evidence.locate_quote(proposed_field.quote)
        all_fields.append(_build_field(proposed_field, {field.name for field in all_fields}))
        if objection := _find_field_objection(proposed_field, source):
            objections.append(f"{proposed_field.label}: {objection}")
            contribution.add_evidence(request_index, "", source)
        else:
            grounded.append(all_fields[-1])
            contribution.add_evidence(request_index, "", source, changed=True)
    questions = list(proposal.questions)
    if objections:
        options = [
            QuestionOption(label=f"{label} ({len(fields)})", changes=_serialize_fields(fields))
            for label, fields in (
                ("Only the confirmed fields", grounded),
                ("All of Claude's fields", all_fields),
            )
        ]
        text = f"Keep the fields of {form.name} that code could not confirm? "
        text += " ".join(objections[:MAX_OBJECTIONS_SHOWN])
        questions.append(ProposalQuestion(key=f"claude:fields:{form.oid}", text=text, options=options))
    rationale = proposal.rationale
    if grounded:
        rationale = f"{rationale.partition('. ')[0]}. Claude proposed its fields from the passages cited."
    filled = form.model_copy(update={"fields": grounded, "stub": not grounded})
    return replace(proposal, artifact=filled, questions=questions, rationale=rationale)


def _serialize_fields(fields: list[FormField]) -> dict[str, object]:
    return {"fields": [field.model_dump(mode="json") for field in fields], "stub": not fields}


def _build_field(proposed_field: ProposedField, taken: set[str]) -> FormField:
    stem = re.sub(r"[^A-Z0-9]+", "_", proposed_field.variable.upper()).lstrip("_0123456789")[
        : VARIABLE_LENGTH - 3
    ]
    stem = stem.rstrip("_") or "FIELD"
    names = (f"{stem}_{n}" if n > 1 else stem for n in range(1, len(taken) + 2))
    choices = list(dict.fromkeys(proposed_field.choices)) if proposed_field.data_type == "choice" else []
    return FormField(
        name=next(name for name in names if name not in taken),
        label=proposed_field.label,
        data_type="text"
        if proposed_field.data_type == "choice" and not choices
        else proposed_field.data_type,
        unit=proposed_field.unit,
        minimum=proposed_field.minimum,
        maximum=proposed_field.maximum,
        choices=[Code(code=str(n), label=label) for n, label in enumerate(choices, 1)],
    )


def _find_field_objection(proposed_field: ProposedField, source: SourceCitation | None) -> str:
    if source is None:
        return describe_missing_quote(proposed_field.quote)
    quote, limits = (
        source.quote,
        [n for n in (proposed_field.minimum, proposed_field.maximum) if n is not None],
    )
    signs_agree = all(n >= 0 or f"-{-n:g}" in normalize_text(quote) for n in limits)
    checks = {
        "range": all(is_supported_by_quote(n, quote) for n in limits)
        and signs_agree
        and limits == sorted(limits),
        "label": (
            extract_keywords(proposed_field.label) & extract_keywords(quote)
            or normalize_text(proposed_field.label) in normalize_text(quote)
        )
        and not find_unsupported_numbers(proposed_field.label, quote),
        "unit": re.sub(r"\W", "", proposed_field.unit.casefold()) in re.sub(r"\W", "", quote.casefold()),
        "list of choices": all(
            extract_keywords(c) <= extract_keywords(quote) and not find_unsupported_numbers(c, quote)
            for c in proposed_field.choices
        ),
    }
    failed_check = next((name for name, holds in checks.items() if not holds), "")
    return failed_check and f"Its {failed_check} does not follow from {format_citation(source)}."
