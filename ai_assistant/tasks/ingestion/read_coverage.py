"""Tells an artifact that a protocol lacks from one that its reading missed. Does not import Django."""

from functools import cached_property

from documents.reading.model import Reading
from metricis.design.artifacts import Artifact
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.text.normalization import squash_text


class ReadCoverage:
    """What the `reading` of one document covers. `design` has the artifacts that were proposed from it."""

    def __init__(self, reading: Reading, design: Design) -> None:
        self.reading, self.design = reading, design
        self.problem_messages = [
            problem.message for problem in reading.problems if problem.severity == "high"
        ]
        facts = reading.facts
        self.has_prose = bool(facts.inclusion or facts.exclusion or facts.arms)
        """False for a file that has only a schedule."""

    @cached_property
    def text(self) -> str:
        return squash_text(" ".join(section.text for section in self.reading.sections))

    def count_text(self, text: str) -> int:
        return self.text.count(squash_text(text))

    def explain_absence(self, artifact: Artifact, source: ReadCoverage, present: Design, own: Design) -> str:
        """Returns why this document may have `artifact` although its reading lacks it, or "".

        `source` covers the document that has it. `present` and `own` are the two readings with shared OIDs.
        """
        if isinstance(artifact, EligibilityCriterion):
            if not any(other.kind == artifact.kind for other in own.all(EligibilityCriterion)):
                return f"no {artifact.kind} criteria were read"
            is_printed = self.count_text(artifact.text) >= source.count_text(artifact.text) > 0
            return "the same text is printed but was not read as a criterion" * is_printed
        if isinstance(artifact, StudyEventDef | FormDef):
            return self._explain_schedule_absence(artifact, present, own)
        if isinstance(artifact, Objective | Endpoint) and self.count_text(artifact.text):
            return "the same text is printed but was not read as one"
        owners = [present.by_key.get(key) for key in artifact.iter_references() if key not in own.by_key]
        if owners:
            return next(
                filter(None, (self.explain_absence(a, source, present, own) for a in owners if a)), ""
            )
        if not self.has_prose or not own.all(type(artifact)):
            return f"no {artifact.noun} was read"
        return ""

    def _explain_schedule_absence(
        self, artifact: StudyEventDef | FormDef, present: Design, own: Design
    ) -> str:
        if not self.reading.schedules:
            return "no schedule was read"
        if self.problem_messages:
            return "part of the schedule was not read"
        visits = [v for v in present.visits if v is artifact or artifact.key in v.iter_references()]
        if not self.has_prose and all(visit.type == "common" for visit in visits):
            return "only a schedule was read"
        read_schedules = {visit.schedule for visit in present.visits if visit.key in own.by_key}
        if visits and not read_schedules & {visit.schedule for visit in visits}:
            return "that table was not found"
        return ""
