"""Collects the steps for one request, and the cohorts that its later clauses may refer to."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.text import Truncator

from ai_assistant.plans.graph import ToolCall, substitute_ids
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.interpretations import InterpretationSelector
from ai_assistant.plans.parser.patterns import PEOPLE
from ai_assistant.plans.parser.population import (
    AnyOf,
    ParsedPopulation,
    PopulationParser,
    build_not_participants_error,
)
from ai_assistant.plans.parser.terms import ResolvedTerm, TermResolver
from ai_assistant.plans.parser.tokenizer import PopulationTokenizer
from metricis.cohorts.models import list_cohorts
from metricis.cohorts.queries import answer_query
from metricis.cohorts.query_schemas import CohortQuery
from metricis.cohorts.services import get_outdated_reason, parse_spec
from metricis.participants.models import ParticipantStatus
from metricis.studies.access import StudyAccess
from metricis.text.normalization import fold_case

COHORT_PRONOUN = re.compile(
    r"it|them|that|(?:that|this|the|these|those|its|their)(?: new| same| last)? "
    rf"(?:cohort|one|copy|clone|group|results?|list|members|{PEOPLE})|results|",
    re.I,
)
"""Words that point to the cohort last spoken of. No words do too."""
AMONG_THEM = re.compile(rf"(?:of )*(?:them|these(?: (?:{PEOPLE}))?) (.+)", re.I)
STATEMENT = re.compile(
    rf"^((?:{PEOPLE})|(?:wo)?men) (?=(?:have|had|are|were|take|took|do|did|reported|experienced)\b)", re.I
)
"""What is left of "how many women take aspirin" needs a "who" to be a name."""
MAX_CHOICES = 6


@dataclass(eq=False)
class CohortReference:
    """A cohort. `id` is its own, or a reference to the step that last wrote it."""

    id: str
    name: str
    made_by: ToolCall | None = None
    is_generated: bool = False
    criteria: dict[str, Any] | None = None
    """Its definition, unless an earlier step of this plan decides that."""
    query: dict[str, Any] | None = None
    """The question that selected these participants. Until they are saved as a cohort, `id` is empty."""


def strip_quotes(text: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", text.strip())


class PlanBuilder:
    def __init__(
        self, access: StudyAccess, recent_cohort: str = "", recent_query: dict[str, Any] | None = None
    ) -> None:
        self.access, self.study = access, access.study
        self.calls: list[ToolCall] = []
        self.notes: list[str] = []
        self.stored = {str(cohort.pk): cohort for cohort in list_cohorts(self.study)}
        self.cohorts = [
            CohortReference(pk, cohort.name, criteria=cohort.criteria) for pk, cohort in self.stored.items()
        ]
        self.last_cohort = next((one for one in self.cohorts if one.id == recent_cohort), None)
        if recent_query is not None:
            self.set_last_query(recent_query)
        self.selector = InterpretationSelector(self.notes)
        self.mentioned: list[CohortReference] = []
        self.new_sets: list[ResolvedTerm] = []
        self.run = ""

    @cached_property
    def terms(self) -> TermResolver:
        return TermResolver(self.study, self.notes, self.selector)

    @cached_property
    def tokenizer(self) -> PopulationTokenizer:
        return PopulationTokenizer(self.access, self.terms)

    def add_step(self, tool: str, **parameters: Any) -> str:
        self.calls.append(ToolCall(f"s{len(self.calls) + 1}", tool, parameters))
        return f"${self.calls[-1].key}"

    def parse_population(self, text: str) -> ParsedPopulation:
        return PopulationParser(self.tokenizer, self.terms, text).parse()

    def create_concept_set(self, meaning: ResolvedTerm) -> ResolvedTerm:
        concepts = [concept.model_dump() for concept in meaning.concepts]
        reference = self.add_step(
            "create_concept_set", name=meaning.name, domain=meaning.domain, concepts=concepts
        )
        self.new_sets.append(ResolvedTerm(meaning.domain, meaning.name, meaning.concepts, set_id=reference))
        return self.new_sets[-1]

    def set_last_query(self, query: dict[str, Any], call: ToolCall | None = None) -> None:
        """Make the participants of `query` what "them" refers to."""
        self.last_cohort = CohortReference(
            "", "the last answer", call, criteria=query.get("definition", {}), query=query
        )

    def _save_query_as_cohort(self, subject: CohortReference) -> CohortReference:
        assert subject.query is not None and subject.criteria is not None
        query = parse_spec(
            CohortQuery, substitute_ids(subject.query, lambda name, pk: None if pk[0] == "$" else pk)
        )
        if query.is_ambiguous and "count" not in answer_query(self.access, query):
            raise AmbiguousInputError(
                "That question has more than one meaning. Choose one on its answer first."
            )
        names = {
            UUID(meaning.set_id): meaning.name
            for meaning in self.terms.sets.values()
            if meaning.set_id[0] != "$"
        }
        name = "; ".join(line.removeprefix("Include · ") for line in query.definition.format_lines(names))
        return self._create_cohort(Truncator(name).chars(180), **subject.criteria)

    def _get_or_create_set_id(self, meaning: ResolvedTerm) -> str:
        """A concept set with the same content is used again."""
        known = [*self.new_sets, *self.terms.sets.values()]
        same = [one for one in known if (one.domain, one.concepts) == (meaning.domain, meaning.concepts)]
        return meaning.set_id or (same[0] if same else self.create_concept_set(meaning)).set_id

    def build_criteria(self, groups: list[AnyOf]) -> list[dict[str, Any]]:
        def build_rule(meaning: ResolvedTerm | None = None, **values: Any) -> dict[str, Any]:
            if meaning and self.selector.is_question and not meaning.set_id:
                return values | {"concepts": [concept.to_json() for concept in meaning.concepts]}
            return values | ({"concept_set_id": self._get_or_create_set_id(meaning)} if meaning else {})

        return [{"any_of": [build_rule(**values) for values in any_of]} for any_of in groups]

    def define_cohort(
        self, text: str, name: str = "", population: ParsedPopulation | None = None
    ) -> CohortReference:
        population = population or self.parse_population(text)
        left_out = [value for any_of in population.exclusion for r in any_of for value in r.get("values", [])]
        takes_the_rest = population.exclusion and not population.inclusion
        failures = self.study.participants.filter(status=ParticipantStatus.SCREEN_FAILED)
        if takes_the_rest and ParticipantStatus.SCREEN_FAILED not in left_out and failures.exists():
            self.notes.append("Screen failures count too. Say “randomised participants” to leave them out.")
        entry = [any_of for any_of in population.inclusion if any_of == [{"kind": "started"}]]
        if not name:
            name = re.sub(r'"([^"]*)"', lambda match: match[1].lower(), re.sub(r"(?i)^(all|the) ", "", text))
            name = STATEMENT.sub(r"\1 who ", name)
            is_bare = re.match(r"(?i)(with|without|on|who|that|taking|aged|at|from|over|under|not)\b", name)
            name = Truncator(f"Participants {name}" if is_bare else name[:1].upper() + name[1:]).chars(180)
        return self._create_cohort(
            name,
            entry=self.build_criteria(entry)[0] if entry else None,
            inclusion=self.build_criteria([any_of for any_of in population.inclusion if any_of not in entry]),
            exclusion=self.build_criteria(population.exclusion),
        )

    def _create_cohort(self, name: str, **criteria: Any) -> CohortReference:
        self.add_step("create_cohort_definition", name=name, **criteria)
        return self.register_new_cohort(name, criteria)

    def register_new_cohort(self, name: str, criteria: dict[str, Any] | None) -> CohortReference:
        """The cohort that the last step makes."""
        self.cohorts.insert(
            0, CohortReference(f"${self.calls[-1].key}", name, self.calls[-1], criteria=criteria)
        )
        return self._record_mention(self.cohorts[0])

    def _record_mention(self, subject: CohortReference) -> CohortReference:
        self.last_cohort = subject
        self.mentioned += [subject] * (subject not in self.mentioned)
        return subject

    def ensure_generated(self, subject: CohortReference, again: bool = False) -> str:
        """Adds a step to generate it, unless it is up to date."""
        stored = self.stored.get(subject.id)
        sets_change = any(call.tool == "modify_concept_set" for call in self.calls)
        if not subject.is_generated and (again or not stored or sets_change or get_outdated_reason(stored)):
            subject.id, subject.is_generated = self.add_step("generate_cohort", cohort_id=subject.id), True
        return subject.id

    def find_cohort(self, text: str) -> CohortReference | None:
        """The cohort that these words name or point to."""
        if COHORT_PRONOUN.fullmatch(text):
            return self.last_cohort
        bare = re.sub(
            r"(?i)^(the |my |our )?(cohort (called |named |of )?)?| cohort( definition)?$", "", text
        )
        candidate_names = [fold_case(strip_quotes(text)), fold_case(strip_quotes(bare))]
        return next(
            (one for name in candidate_names for one in self.cohorts if fold_case(one.name) == name),
            None,
        )

    def is_cohort_reference(self, text: str) -> bool:
        return bool(
            self.find_cohort(text) or COHORT_PRONOUN.fullmatch(text) or re.search(r"(?i)\bcohorts?\b", text)
        )

    def resolve_existing_cohort(self, text: str) -> CohortReference:
        if subject := self.find_cohort(text):
            return self._record_mention(subject) if subject.id else self._save_query_as_cohort(subject)
        is_pointer = COHORT_PRONOUN.fullmatch(text)
        question = (
            "Which cohort do you mean?" if is_pointer else f"There is no cohort named “{strip_quotes(text)}”."
        )
        if not self.cohorts:
            raise AmbiguousInputError(f"{question} This study has none yet.")
        raise AmbiguousInputError(
            question, text, {c.name: f'"{c.name}"' for c in self.cohorts[:MAX_CHOICES] if text}
        )

    def resolve_or_define_cohort(self, text: str, *, follows: bool = True) -> CohortReference:
        """The cohort that is named, or else a new one of the participants described.

        Unless `follows` is off, the words might be about the members of the cohort last spoken of.
        """
        described = re.sub(r"(?i)^(an? |the )?(cohort|list|group) of ", "", text)
        if (
            (found := self.find_cohort(text))
            and found.id in self.stored
            and fold_case(text) == fold_case(found.name)
        ):
            self.notes.append(f"“{text}” is taken as the existing cohort of that name.")
        if found or self.is_cohort_reference(described) or re.fullmatch(r'"[^"]*"', described):
            return self.resolve_existing_cohort(text)
        if within := AMONG_THEM.fullmatch(described):
            return self._create_subcohort(self.last_cohort or self.resolve_existing_cohort("it"), within[1])
        population = self.parse_population(described)
        if population.is_bare_term:
            raise build_not_participants_error(described)
        if follows and self.last_cohort and (self.last_cohort.id or self.last_cohort.made_by):
            self.check_whole_study(self.last_cohort, described, population)
        return self.define_cohort(described, population=population)

    def check_whole_study(self, last: CohortReference, text: str, population: ParsedPopulation) -> None:
        start = text.lower().partition(" ")[0]
        if not population.subject or start == "those" or (start == "the" and self.mentioned):
            whole = f"all {text}" if population.subject else f"all participants {text}"
            question = f"Is “{text}” about the members of “{last.name}”, or the whole study?"
            raise AmbiguousInputError(
                question, text, {"Its members": f"of them {text}", "The whole study": whole}
            )
        if self.mentioned:
            self.notes.append(f"“{text}” is taken from the whole study, not from “{last.name}”.")

    def _create_subcohort(self, whole: CohortReference, text: str) -> CohortReference:
        """A new cohort of those members who also fit `text`."""
        if whole.query and whole.query.get("is_ambiguous"):
            whole = self._save_query_as_cohort(whole)
        if (criteria := whole.criteria) is None:
            raise AmbiguousInputError(
                f"Ask about the members of “{whole.name}” once this plan has changed it."
            )
        population = self.parse_population(text)
        return self._create_cohort(
            Truncator(f"{whole.name}: {text}").chars(180),
            entry=criteria.get("entry"),
            inclusion=criteria.get("inclusion", []) + self.build_criteria(population.inclusion),
            exclusion=criteria.get("exclusion", []) + self.build_criteria(population.exclusion),
        )
