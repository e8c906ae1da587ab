"""Formats schedules for prompts, with a short id for each visit, row, note and open question."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import asdict
from itertools import chain

from ai_assistant.tasks.ingestion.llm.evidence import iter_schedule_notes
from ai_assistant.tasks.ingestion.llm.timing_grounding import describe_timing
from ai_assistant.tasks.ingestion.schedules import iter_ordered_visits
from documents.reading.model import Ambiguity, ExtractedSchedule, ScheduleActivity, ScheduleVisit, TableNote


class PromptGrid:
    """Visits are numbered column by column: one for each column, or for each of its parts."""

    def __init__(self, schedules: Sequence[ExtractedSchedule]) -> None:
        self.schedules = schedules
        self.visits: dict[str, ScheduleVisit] = {}
        self.columns: dict[str, ScheduleVisit] = {}
        self.rows: dict[str, ScheduleActivity] = {}
        self.column_visits: dict[str, list[list[str]]] = {}  # for a row: the visits of each column
        self._titles: dict[str, str] = {}
        for schedule in schedules:
            self._titles[f"V{len(self.visits) + 1}"] = f"# {schedule.title} {schedule.scope}".strip()
            by_column = [
                [self._add_visit(part, column) for part in column.parts or [column]]
                for column in schedule.visits
            ]
            for activity in (a for a in schedule.activities if a.marks):
                name = f"R{len(self.rows) + 1}"
                self.rows[name], self.column_visits[name] = activity, by_column
        texts = dict.fromkeys(
            note.text for schedule in schedules for note in iter_schedule_notes(schedule) if note.text
        )
        self.notes = {text: f"N{n}" for n, text in enumerate(texts, 1)}
        ambiguities = {d.key: d for visit in self.visits.values() for d in visit.doubts if len(d.answers) > 1}
        self.questions: dict[str, Ambiguity] = {
            f"Q{n}": ambiguity for n, ambiguity in enumerate(ambiguities.values(), 1)
        }

    def _add_visit(self, visit: ScheduleVisit, column: ScheduleVisit) -> str:
        name = f"V{len(self.visits) + 1}"
        self.visits[name], self.columns[name] = visit, column
        return name

    def list_visits_in_proposal_order(self) -> list[str]:
        """Returns the visit ids in proposal order, which depends on their current target days."""
        names = {id(visit): name for name, visit in self.visits.items()}
        return [
            names[id(visit)]
            for schedule in self.schedules
            for _, visit in iter_ordered_visits(schedule.visits)
        ]

    def _format_note_references(self, notes: Iterable[TableNote]) -> str:
        names = dict.fromkeys(self.notes[note.text] for note in notes if note.text in self.notes)
        return f"[{','.join(names)}]" if names else ""

    def format_visits(self) -> str:
        lines = []
        for name, visit in self.visits.items():
            column = self.columns[name]
            header = " | ".join(dict.fromkeys([*column.header, *([visit.name] if column.parts else [])]))
            lines += [self._titles[name]] if name in self._titles else []
            lines.append(
                f"{name} {header}{self._format_note_references(column.notes)} "
                f"=> {describe_timing(asdict(visit.timing))}"
            )
        return "\n".join(lines)

    def format_questions(self) -> str:
        return "\n".join(
            f"{name} {ambiguity.text} Answers: {' | '.join(answer.label for answer in ambiguity.answers)}"
            for name, ambiguity in self.questions.items()
        )

    def format_rows(self, names: Iterable[str]) -> str:
        """Neighbouring marks that read alike are given as a range: "V2-V9"."""
        lines = []
        for name in names:
            activity = self.rows[name]
            runs: list[tuple[int, int, str]] = []
            for mark in activity.marks:
                detail = self._format_note_references(
                    n for n in mark.notes if n not in activity.notes
                ) + "?" * bool(mark.condition)
                for number in (int(visit[1:]) for visit in self.column_visits[name][mark.visit]):
                    first = runs.pop()[0] if runs and runs[-1][1:] == (number - 1, detail) else number
                    runs.append((first, number, detail))
            marks = " ".join(f"V{a}{f'-V{b}' * (a != b)}{detail}" for a, b, detail in runs)
            lines.append(f"{name} {activity.name}{self._format_note_references(activity.notes)}: {marks}")
        return "\n".join(lines)

    def collect_row_notes(self, names: Iterable[str]) -> set[str]:
        rows = [self.rows[name] for name in names]
        return {note.text for row in rows for note in chain(row.notes, *(mark.notes for mark in row.marks))}

    def format_notes(self, texts: Container[str]) -> str:
        return "\n".join(f"{name} {text}" for text, name in self.notes.items() if text in texts)
