"""Builds model requests from the schedule grid and relevant passages, within a token budget."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from ai_assistant.llm.request import LLMRequest, estimate_tokens
from ai_assistant.llm.splitting import build_splittable_request
from ai_assistant.tasks.ingestion.llm import relevance
from ai_assistant.tasks.ingestion.llm.evidence import (
    ProtocolEvidence,
    ProtocolPassage,
    format_passages,
    select_within_budget,
)
from ai_assistant.tasks.ingestion.llm.prompt_grid import PromptGrid
from ai_assistant.tasks.ingestion.llm.schemas import (
    FormAnswers,
    ProseSchedule,
    ProtocolReviewOutput,
    ScheduleAnswers,
)
from metricis.design.artifacts.forms import FormDef

# All of a run's requests together aim at this share of the protocol's tokens. A short one may be sent whole.
BUDGET_SHARE = 0.18
MIN_BUDGET_TOKENS = 7000
MIN_PROSE_TOKENS = 12_000
# Shares of the budget remaining after the grid, for timing and design passages. Forms get the rest.
TIMING_SHARE, DESIGN_SHARE = 0.4, 0.2
MIN_PASSAGE_TOKENS, MAX_PASSAGE_TOKENS = 600, 8000
PASSAGES_PER_FORM = 2
# The model's thinking counts against AI_MAX_TOKENS too, so answers are planned to take only this share.
ANSWER_SHARE = 0.5
TOKENS_PER_VISIT, TOKENS_PER_ROW, TOKENS_PER_FORM = 90, 50, 500
# A schedule written out with its quotes is about this much longer than the prose it comes from.
PROSE_GROWTH = 2


def estimate_request_tokens(request: LLMRequest[Any]) -> int:
    texts = [request.system, json.dumps(request.schema), *(block["text"] for block in request.content)]
    return sum(map(estimate_tokens, texts))


def _split_evenly[Item](items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def _split_grid_requests(grid: PromptGrid, count: int, passages: str) -> list[LLMRequest[Any]]:
    """Splits rows and visits among `count` requests. The remaining data is shared and cached."""
    of_columns = {note.text for column in grid.columns.values() for note in column.notes}
    general = (set(grid.notes) - grid.collect_row_notes(grid.rows)) | of_columns
    common = {"visits": grid.format_visits(), "notes": grid.format_notes(general), "passages": passages}

    def build_request(
        visits: Sequence[str], rows: Sequence[str], questions: Sequence[str]
    ) -> LLMRequest[Any]:
        own = {
            "rows": grid.format_rows(rows),
            "row_notes": grid.format_notes(grid.collect_row_notes(rows) - general),
            "questions": "".join(questions),
        }
        is_whole = (len(visits), len(rows)) == (len(grid.visits), len(grid.rows))
        data, shared = (common | own, {}) if is_whole else (own | {"time": " ".join(visits)}, common)
        return LLMRequest("read_schedule.v1", data, ScheduleAnswers, shared)

    parts = zip(_split_evenly(list(grid.visits), count), _split_evenly(list(grid.rows), count), strict=True)
    return [
        build_splittable_request(build_request, visits, rows, [] if index else [grid.format_questions()])
        for index, (visits, rows) in enumerate(parts)
    ]


@dataclass
class IngestionRequestBuilder:
    """Each `build_*` method deducts its requests from `remaining_tokens`, so call order matters."""

    evidence: ProtocolEvidence
    max_tokens: int

    def __post_init__(self) -> None:
        self.left = max(self.evidence.tokens * BUDGET_SHARE, MIN_BUDGET_TOKENS)
        self.output_token_budget = self.max_tokens * ANSWER_SHARE

    def _consume_budget(self, requests: list[LLMRequest[Any]]) -> list[LLMRequest[Any]]:
        self.left -= sum(map(estimate_request_tokens, requests))
        return requests

    def _format_best_passages(self, ranked: list[ProtocolPassage], tokens: float) -> str:
        return format_passages(
            select_within_budget(ranked, min(max(tokens, MIN_PASSAGE_TOKENS), MAX_PASSAGE_TOKENS))
        )

    def build_grid_requests(self, grid: PromptGrid) -> list[LLMRequest[Any]]:
        noted = sum(bool(grid.collect_row_notes([name])) for name in grid.rows)
        count = (
            math.ceil(
                (len(grid.visits) * TOKENS_PER_VISIT + noted * TOKENS_PER_ROW) / self.output_token_budget
            )
            or 1
        )
        spare = (
            (self.left - sum(map(estimate_request_tokens, _split_grid_requests(grid, count, ""))))
            * TIMING_SHARE
            / count
        )
        passages = self._format_best_passages(self.evidence.rank_passages(relevance.score_timing), spare)
        return self._consume_budget(_split_grid_requests(grid, count, passages))

    def build_prose_requests(self) -> tuple[list[LLMRequest[Any]], list[ProtocolPassage]]:
        """Returns the requests, and the visit passages that exceeded the budget."""
        ranked = self.evidence.rank_passages(relevance.score_visits)
        chosen = select_within_budget(ranked, max(self.left * (1 - DESIGN_SHARE), MIN_PROSE_TOKENS))
        chunks: list[list[ProtocolPassage]] = []
        for passage in sorted(chosen, key=lambda passage: passage.position):
            if (
                not chunks
                or sum(p.tokens for p in [*chunks[-1], passage]) * PROSE_GROWTH > self.output_token_budget
            ):
                chunks.append([])
            chunks[-1].append(passage)
        first_day = {"first_day": "Day 0" if self.evidence.has_day_zero else "Day 1"}

        def build_request(passages: Sequence[ProtocolPassage]) -> LLMRequest[Any]:
            return LLMRequest(
                "read_prose.v1", first_day | {"passages": format_passages(passages)}, ProseSchedule
            )

        requests = [build_splittable_request(build_request, chunk) for chunk in chunks]
        return self._consume_budget(requests), sorted(
            set(ranked) - set(chosen), key=lambda passage: passage.position
        )

    def build_review_requests(self, summary: str, grid: PromptGrid) -> list[LLMRequest[Any]]:
        facts = self.evidence.reading.facts
        read = [*(fact.text for fact in (facts.title, facts.phase, *facts.arms) if fact), summary]
        read.append("Visits: " + "; ".join(dict.fromkeys(visit.name for visit in grid.visits.values())))
        spare = self.left * DESIGN_SHARE / (1 - TIMING_SHARE)
        passages = self._format_best_passages(self.evidence.rank_passages(relevance.score_design), spare)
        return self._consume_budget(
            [
                LLMRequest(
                    "review_protocol.v1",
                    {"read": "\n".join(read), "passages": passages},
                    ProtocolReviewOutput,
                )
            ]
        )

    def build_form_requests(self, forms: dict[str, FormDef]) -> list[LLMRequest[Any]]:
        """Builds requests only for forms that the protocol describes, highest relevance first."""
        described = self._find_form_passages(forms)
        forms_per_request = max(int(self.output_token_budget // TOKENS_PER_FORM), 1)
        overhead = estimate_request_tokens(LLMRequest("propose_fields.v1", {}, FormAnswers))
        chosen: dict[str, list[ProtocolPassage]] = {}
        taken: set[ProtocolPassage] = set()
        remaining_tokens = max(self.left, overhead + MIN_PASSAGE_TOKENS)
        ranks = zip_longest(*([(name, passage) for passage in found] for name, found in described.items()))
        for name, passage in filter(None, chain.from_iterable(ranks)):
            cost = passage.tokens * (passage not in taken)
            if name not in chosen:
                cost += estimate_tokens(f"{name} {forms[name].name}\n") + overhead * (
                    len(chosen) % forms_per_request == 0
                )
            if cost <= remaining_tokens:
                remaining_tokens -= cost
                taken.add(passage)
                chosen.setdefault(name, []).append(passage)
        # Forms described near each other go together, so that a passage is seldom sent twice.
        names = sorted(chosen, key=lambda name: chosen[name][0].position)

        def build_request(batch: Sequence[str]) -> LLMRequest[Any]:
            data = {
                "forms": "\n".join(f"{name} {forms[name].name}" for name in batch),
                "passages": format_passages(passage for name in batch for passage in chosen[name]),
            }
            return LLMRequest("propose_fields.v1", data, FormAnswers)

        batches = _split_evenly(names, math.ceil(len(names) / forms_per_request))
        return self._consume_budget([build_splittable_request(build_request, batch) for batch in batches])

    def _find_form_passages(self, forms: dict[str, FormDef]) -> dict[str, list[ProtocolPassage]]:
        worded = [
            (relevance.extract_keywords(p.section), relevance.extract_keywords(p.text), p)
            for p in self.evidence.passages
        ]
        scored = {}
        for name, form in forms.items():
            own = relevance.extract_keywords(form.name.partition("(")[0])
            found = [(score, entry[2]) for entry in worded if (score := relevance.score_form(own, *entry))]
            if found:
                scored[name] = sorted(found, key=lambda entry: -entry[0])[:PASSAGES_PER_FORM]
        best_first = sorted(scored, key=lambda name: -scored[name][0][0])
        return {name: [passage for _, passage in scored[name]] for name in best_first}
