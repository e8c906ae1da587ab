"""Procedure mentions and optional parts that Claude finds. Each needs confirmation; none removes
a warning.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from ai_assistant.llm.reply import LLMOutput
from ai_assistant.tasks.common.document_text import DocumentText, join_for_prompt
from ai_assistant.tasks.consent.optional_parts import NAME_LENGTH, OptionalStudyPart, find_topic
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.forms import FormDef
from metricis.design.proposals import SourceCitation
from metricis.text.normalization import fold_case

PROMPT = "read_consent.v1"
MAX_OPTIONAL_PARTS = 10
CONSENT_TOPIC = re.compile(r"(?i)consent|assent|optional|voluntar|sub-?stud|opt[- ](?:in|out)")


class ProcedureMention(LLMOutput):
    form_oid: str
    quote: str


class OptionalPartOutput(LLMOutput):
    name: str
    quote: str
    form_oid: str


class ConsentOutput(LLMOutput):
    mentions: list[ProcedureMention]
    optional_parts: list[OptionalPartOutput]


@dataclass
class GroundedConsentAnswer:
    mentions: dict[str, SourceCitation] = field(default_factory=dict)
    parts: list[OptionalStudyPart] = field(default_factory=list)
    dropped: int = 0


@dataclass
class ConsentQuery:
    protocol: DocumentText
    consent: DocumentText
    procedures: list[FormDef]
    missing: list[FormDef]
    parts: list[OptionalStudyPart]

    def build_prompt_data(self) -> dict[str, Any]:
        return {
            "consent": join_for_prompt(self.consent.sentences),
            "protocol": join_for_prompt(self.protocol.find_sentences(CONSENT_TOPIC)),
            "procedures": {form.oid: form.name for form in self.procedures},
            "not_found": [form.oid for form in self.missing],
            "parts": [part.name for part in self.parts],
        }

    def verify_answer(self, answer: ConsentOutput) -> GroundedConsentAnswer:
        found = GroundedConsentAnswer()
        for mention in answer.mentions:
            source = self.consent.locate_quote(mention.quote)
            if not (source and any(form.oid == mention.form_oid for form in self.procedures)):
                found.dropped += 1
            elif any(form.oid == mention.form_oid for form in self.missing):
                found.mentions[mention.form_oid] = source
        known = {fold_case(part.name) for part in self.parts}
        for suggested_part in answer.optional_parts[:MAX_OPTIONAL_PARTS]:
            in_consent = self.consent.locate_quote(suggested_part.quote)
            source = in_consent or self.protocol.locate_quote(suggested_part.quote)
            name = " ".join(replace_unprintable(suggested_part.name).split())[:NAME_LENGTH]
            forms = [form for form in self.procedures if form.oid == suggested_part.form_oid]
            if not (source and name) or (suggested_part.form_oid and not forms):
                found.dropped += 1
            elif known.isdisjoint({fold_case(name), fold_case(find_topic(name) or name)}):
                known.add(fold_case(name))
                part = OptionalStudyPart(
                    name, [source], separate=True, in_consent=bool(in_consent), forms=forms, origin="model"
                )
                found.parts.append(part)
        return found
