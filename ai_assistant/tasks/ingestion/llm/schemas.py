"""Structured output schemas for protocol ingestion. The prompts describe the fields."""

from typing import Literal

from ai_assistant.llm.reply import LLMOutput
from metricis.design.artifacts.base import Days, Line, Number, Text


class TimingOutput(LLMOutput):
    target_day: Days | None
    window_before: Days | None
    window_after: Days | None
    anchor: Line
    anchor_offset_days: Days | None
    repeat_every_days: Days | None
    quote: Text

    def get_stated_fields(self) -> dict[str, int | str | None]:
        """Returns the `Timing` fields that have a value."""
        values = self.model_dump(include=set(TimingOutput.model_fields) - {"quote"})
        return {name: value for name, value in values.items() if value not in (None, "")}


class VisitTimingOutput(TimingOutput):
    visit: Line


class ChoiceOutput(LLMOutput):
    question: Line
    answer: Line
    quote: Text


class ConditionOutput(LLMOutput):
    row: Line
    visits: list[Line]
    quote: Text


class ScheduleAnswers(LLMOutput):
    choices: list[ChoiceOutput]
    timings: list[VisitTimingOutput]
    conditions: list[ConditionOutput]


class ProseActivity(LLMOutput):
    name: Line
    conditional: bool
    quote: Text


class ProseVisit(TimingOutput):
    name: Line
    scheduled: bool
    activities: list[ProseActivity]


class ProseSchedule(LLMOutput):
    visits: list[ProseVisit]


class ProposedField(LLMOutput):
    variable: Line
    label: Line
    data_type: Literal["text", "integer", "float", "date", "time", "boolean", "choice"]
    unit: Line
    minimum: Number | None
    maximum: Number | None
    choices: list[Line]
    quote: Text


class ProposedForm(LLMOutput):
    form: Line
    fields: list[ProposedField]


class FormAnswers(LLMOutput):
    forms: list[ProposedForm]


class RiskOutput(LLMOutput):
    message: Line
    severity: Literal["info", "warning", "high"]
    quote: Text


class ProtocolReviewOutput(LLMOutput):
    summary: Text
    risks: list[RiskOutput]
