"""Builds proposals for consents and their triggers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.common.versions import assign_version_number
from ai_assistant.tasks.consent.minors import ASSENT_AGES, MAJORITY_AGES, MinorConsentRules
from ai_assistant.tasks.consent.optional_parts import TOPICS, OptionalStudyPart
from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.llm.evidence import format_quote
from metricis.design.artifacts.consent import ConsentOption, ConsentTrigger, ConsentVersion
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, ProposalQuestion, QuestionOption, SourceCitation
from metricis.exchange.identifiers import make_identifier
from metricis.text.normalization import fold_case

CONSENT_BEFORE_PROCEDURES = re.compile(
    r"(?i)(?:consent|\bicf\b).{0,120}\b(?:before|prior to) (?:\w+ ){0,5}(?:any|study|trial|protocol)"
    r"|\b(?:before|prior to) (?:\w+ ){0,3}any .{0,120}(?:consent|\bicf\b)"
)
RECONSENT = re.compile(
    r"(?i)re-?consent\w*.{0,80}(?:version|amend|new information|revis|chang)|(?:amend|revis"
    r"|new information).{0,120}re-?consent"
    r"|consent again|sign (?:a |an |the )?(?:new|revised|updated|amended) (?:\w+ )?(?:consent|icf|form)"
    r"|(?:revised|updated|amended) (?:\w+ )?consent"
)
RESCREENING = re.compile(r"(?i)re-?screen|not (?:required|need)")
MAX_STATEMENT_LENGTH = 400
MAX_SOURCES = 30
MAX_SOURCES_PER_PART = 4


@dataclass
class ConsentProposer:
    """An existing consent keeps its OID, its name and every field that the documents do not specify."""

    protocol: DocumentText
    consent: DocumentText
    document: str
    working: Design
    published: Design
    proposals: list[Proposal] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.oids = OidGenerator(artifact.oid for artifact in (*self.working, *self.published))
        self.first = self._find_statements(CONSENT_BEFORE_PROCEDURES)

    def _find_statements(self, pattern: re.Pattern[str]) -> list[SourceCitation]:
        """Returns each document's first short sentence that matches `pattern`, excluding those on
        rescreening.
        """
        found = (
            [
                s
                for s in prose.find_sentences(pattern)
                if len(s.quote) < MAX_STATEMENT_LENGTH and not RESCREENING.search(s.quote)
            ]
            for prose in (self.protocol, self.consent)
        )
        return [sentences[0] for sentences in found if sentences]

    def propose_main_consent(
        self,
        minors: MinorConsentRules | None,
        choices: list[OptionalStudyPart],
        covered: dict[str, list[SourceCitation]],
        open_questions: list[ProposalQuestion],
    ) -> None:
        """The main consent and, for minors, the guardian's permission and the assent."""
        options = [
            ConsentOption(code=code, text=part.wording or f"{part.name} (optional)")
            for code, part in zip(_build_option_codes(choices), choices, strict=True)
        ]
        cited = [source for part in choices for source in part.sources[:MAX_SOURCES_PER_PART]]
        values: dict[str, Any] = {"options": options}
        if self.consent.document_id:
            values["document"] = self.document
            rationale = (
                f"Read from {self.consent.name}, which mentions {len(covered)} of the scheduled procedures."
            )
            cited = [*self.consent.sentences[:1], *cited, *(s for found in covered.values() for s in found)]
        else:
            rationale = "Drafted from the protocol alone, as there is no consent document."
        shared = values.copy()
        if self.consent.document_id:
            values["covers"] = list(covered)
        if minors:
            values["minimum_age"] = minors.majority
            open_questions = [*open_questions, *_build_majority_questions(minors, "minimum_age")]
        choice_questions = self._build_choice_questions(choices, options)
        main = self._add_consent(
            "main",
            "Main consent",
            values,
            rationale,
            [*self.first, *cited],
            [*open_questions, *choice_questions],
        )
        self._add_default_triggers(main)
        if minors:
            self._propose_minor_consents(minors, main, shared, choice_questions)

    def _build_choice_questions(
        self, choices: list[OptionalStudyPart], options: list[ConsentOption]
    ) -> list[ProposalQuestion]:
        """A row that is called optional may be the site's choice, not the participant's."""
        settled = {option.code for old in self.working.all(ConsentVersion) for option in old.options}
        unsure = [
            p for p in choices if not (p.name in TOPICS or p.in_consent or _build_option_code(p) in settled)
        ]
        if not unsure:
            return []
        retained_options = [
            option.model_dump() for option in options if option.code not in map(_build_option_code, unsure)
        ]
        text = (
            f"The schedule calls {format_list([part.name for part in unsure])} optional. Whose choice is it?"
        )
        answers = [
            QuestionOption(label="The participant's: put it on the consent"),
            QuestionOption(label="The site's: leave it off", changes={"options": retained_options}),
        ]
        return [ProposalQuestion(key="choices", text=text, options=answers)]

    def _add_default_triggers(self, consent: Proposal) -> None:
        rationale = "Consent comes before any study procedure."
        self._add_trigger(consent, "enrolment", "at enrolment", rationale, self.first)
        reconsent_sources = self._find_statements(RECONSENT)
        rationale = "It is asked for again when an amendment needs re-consent."
        rationale += "" if reconsent_sources else " The documents do not say so; it is usual practice."
        self._add_trigger(consent, "amendment", "after an amendment", rationale, reconsent_sources)

    def _propose_minor_consents(
        self,
        minors: MinorConsentRules,
        main: Proposal,
        values: dict[str, Any],
        choice_questions: list[ProposalQuestion],
    ) -> None:
        youngest, last = minors.ages.youngest, minors.majority - 1
        cited = [*minors.ages.sources, *filter(None, [minors.majority_source])]
        self._add_trigger(
            main,
            "age_of_majority",
            "on coming of age",
            "Someone who joined as a minor gives their own consent on coming of age.",
            cited[::-1],
            _build_majority_questions(minors, "age"),
            age=minors.majority,
        )
        guardian = self._add_consent(
            "guardian",
            "Guardian's permission",
            values | {"maximum_age": last},
            "The study has minors, for whom a parent or guardian decides.",
            [*minors.guardian_sources, *cited],
            [*_build_majority_questions(minors, "maximum_age", -1), *choice_questions],
        )
        self._add_default_triggers(guardian)
        if minors.ages.oldest is not None and minors.ages.oldest < minors.assent_from:
            return
        questions = _build_majority_questions(minors, "maximum_age", -1)
        if not minors.assent_source and (youngest or 0) < max(ASSENT_AGES):
            ages = dict.fromkeys(max(age, youngest or 0) for age in ASSENT_AGES)
            options = [QuestionOption(label=f"From age {age}", changes={"minimum_age": age}) for age in ages]
            text = "The documents do not say from what age children give assent. Which applies?"
            questions.append(ProposalQuestion(key="assent", text=text, options=options))
        assent = self._add_consent(
            "assent",
            "Assent",
            {"minimum_age": max(minors.assent_from, youngest or 0), "maximum_age": last},
            "Children who are old enough agree for themselves, besides their guardian.",
            [*filter(None, [minors.assent_source]), *cited],
            questions,
        )
        self._add_default_triggers(assent)

    def propose_optional_consent(self, part: OptionalStudyPart) -> Proposal:
        sources, questions = part.sources[:MAX_SOURCES_PER_PART], []
        if part.origin == "model":
            text = (
                f"Claude read {format_quote(sources[0].quote)} as an optional "
                f"part, {part.name}. Does it need a "
                "consent?"
            )
            questions = [
                ProposalQuestion(
                    key=f"part:{part.name}", text=text, options=[QuestionOption(label="Yes, as proposed")]
                )
            ]
        values: dict[str, Any] = {"summary": part.wording or sources[-1].quote}
        rationale = "It has a consent of its own, which a participant may decline and still take part."
        consent = self._add_consent("optional", part.name, values, rationale, sources, questions)
        consent.origin = part.origin
        for form in part.forms:
            rationale = f"{form.name} is done only with this consent."
            self._add_trigger(
                consent,
                "before_procedure",
                f"before {form.name}",
                rationale,
                sources,
                questions,
                form_oid=form.oid,
            )
        if visit := part.visit or (None if part.forms else self._find_named_visit(sources)):
            rationale = f"The protocol puts this consent at {visit.name}."
            self._add_trigger(
                consent,
                "before_visit",
                f"before {visit.name}",
                rationale,
                sources,
                questions,
                event_oid=visit.oid,
            )
        elif not part.forms and not any(
            t.consent_oid == consent.artifact.oid for t in self.working.all(ConsentTrigger)
        ):
            options = [QuestionOption(label="At enrolment")]
            options += [
                QuestionOption(label=f"Before {v.name}", changes={"when": "before_visit", "event_oid": v.oid})
                for v in self.working.visits[1:9]
            ]
            text = f"No row of the schedule is tied to {part.name}. When is its consent due?"
            open_questions = [
                *questions,
                ProposalQuestion(key=f"due:{part.name}", text=text, options=options),
            ]
            self._add_trigger(
                consent, "enrolment", "falls due", "The documents do not say when.", sources, open_questions
            )
        return consent

    def _find_named_visit(self, sources: Sequence[SourceCitation]) -> StudyEventDef | None:
        for visit in self.working.visits:
            pattern = rf"(?i)\b(?:before|prior to|at) (?:the )?{re.escape(visit.name)}\b"
            if any(re.search(pattern, source.quote) for source in sources):
                return visit
        return None

    def _add_consent(
        self,
        kind: str,
        name: str,
        values: dict[str, Any],
        rationale: str,
        sources: list[SourceCitation],
        open_questions: list[ProposalQuestion],
    ) -> Proposal:
        peers = [consent for consent in self.working.all(ConsentVersion) if consent.kind == kind]
        named = [consent for consent in peers if fold_case(consent.name) == fold_case(name)]
        old = next(iter(named or (peers if kind != "optional" else [])), None)
        if old:
            consent, open_questions = self._update_consent(old, values, open_questions)
        else:
            consent = ConsentVersion.model_validate(
                {
                    "consent_oid": self.oids.generate(ConsentVersion, name),
                    "name": name,
                    "kind": kind,
                    **values,
                }
            )
        consent = assign_version_number(consent, self.working, self.published)
        signed = self.published.get(ConsentVersion, consent.oid)
        if signed and consent not in (signed, old):
            consent = consent.model_copy(update={"requires_reconsent": True})
            open_questions = [*open_questions, _build_reconsent_question(consent)]
        return self._add_proposal(consent, rationale, sources, open_questions)

    def _update_consent(
        self, old: ConsentVersion, values: dict[str, Any], open_questions: list[ProposalQuestion]
    ) -> tuple[ConsentVersion, list[ProposalQuestion]]:
        """Keeps ages already decided in review. Wording changes only if there is a consent document."""
        about_ages = [question for question in open_questions if question.key in ("majority", "assent")]
        settled = {name for question in about_ages for name in question.options[0].changes}
        if all(getattr(old, name) is not None for name in settled):
            values = {name: value for name, value in values.items() if name not in settled}
            open_questions = [question for question in open_questions if question not in about_ages]
        # Options that a newer document no longer offers are removed.
        is_replaced = old.document and values.get("document", old.document) != old.document
        retained_options = [] if is_replaced else old.options
        options = {option.code: option for option in (*retained_options, *values.get("options", ()))}
        if not self.consent.document_id:
            options |= {option.code: option for option in old.options}
            values = values | {"summary": old.summary}
        return old.model_copy(update=values | {"options": list(options.values())}), open_questions

    def _add_trigger(
        self,
        consent: Proposal,
        when: str,
        name_suffix: str,
        rationale: str,
        sources: list[SourceCitation],
        open_questions: Iterable[ProposalQuestion] = (),
        **values: Any,
    ) -> None:
        oid, name = consent.artifact.oid, f"{consent.artifact.name} {name_suffix}"[:1000]
        trigger_key = (oid, when, values.get("event_oid"), values.get("form_oid"))
        if all(
            (t.consent_oid, t.when, t.event_oid, t.form_oid) != trigger_key
            for t in self.working.all(ConsentTrigger)
        ):
            state = {
                "trigger_oid": self.oids.generate(ConsentTrigger, name),
                "name": name,
                "consent_oid": oid,
            }
            trigger = ConsentTrigger.model_validate(state | {"when": when, **values})
            self._add_proposal(trigger, rationale, sources, list(open_questions)).origin = consent.origin

    def _add_proposal(
        self,
        artifact: ConsentVersion | ConsentTrigger,
        rationale: str,
        sources: list[SourceCitation],
        open_questions: list[ProposalQuestion],
    ) -> Proposal:
        distinct = list({(source.document_id, source.quote): source for source in sources}.values())
        confidence = (
            citations.AMBIGUOUS_CONFIDENCE
            if open_questions
            else citations.HIGH_CONFIDENCE
            if distinct
            else citations.INCOMPLETE_CONFIDENCE
        )
        self.proposals.append(
            Proposal(artifact, rationale, confidence, distinct[:MAX_SOURCES], open_questions)
        )
        return self.proposals[-1]


def _build_option_code(part: OptionalStudyPart) -> str:
    return make_identifier(part.name, "OPTION")[:60].upper()


def _build_option_codes(parts: list[OptionalStudyPart]) -> Iterator[str]:
    """Yields a distinct code for each part, since long wordings often begin with the same words."""
    counts: Counter[str] = Counter()
    for code in map(_build_option_code, parts):
        counts[code] += 1
        yield code if counts[code] == 1 else f"{code}_{counts[code]}"


def _build_majority_questions(
    minors: MinorConsentRules, field_name: str, shift: int = 0
) -> list[ProposalQuestion]:
    if minors.majority_source:
        return []
    ages = [age for age in MAJORITY_AGES if age > max(minors.ages.youngest or 0, minors.assent_from)]
    options = [QuestionOption(label=f"At {age}", changes={field_name: age + shift}) for age in ages]
    text = (
        "The documents do not give the age of majority. At what age do participants consent for themselves?"
    )
    return [ProposalQuestion(key="majority", text=text, options=options)]


def _build_reconsent_question(consent: ConsentVersion) -> ProposalQuestion:
    return ProposalQuestion(
        key=f"reconsent:{consent.oid}",
        text=f"{consent.name} differs from the published one. Must those who signed that sign again?",
        options=[
            QuestionOption(label="Yes: hold their assessments until they do"),
            QuestionOption(label="No: the change is cosmetic", changes={"requires_reconsent": False}),
        ],
    )
