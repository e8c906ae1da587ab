"""The parts of a study that a participant may decline, from the schedule, the protocol and the consent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ai_assistant.tasks.common.document_text import BULLET, DocumentText
from ai_assistant.tasks.consent.choices import NEGATIVE_ANSWER, POSITIVE_ANSWER, find_choices
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.consent import is_consent_form
from metricis.design.design import Design
from metricis.design.proposals import Origin, SourceCitation

# The first that fits is a passage's topic: "future genetic research" is genetic research.
TOPICS = {
    name: re.compile(rf"(?i)\b(?:{pattern})\b")
    for name, pattern in {
        "Contact about future studies": (
            r"(?:re-?)?contact\w*[\w ,]{0,50}(?:future|other) (?:research|studies)"
        ),
        "Genetic research": r"(?:pharmaco)?gen(?:etics?|omics?)|genotyping|dna|genes",
        "Biomarker research": r"biomarkers?",
        "Future research": r"future (?:\w+ ){0,2}(?:research|use|analys[ie]s|studies)|bio-?bank\w*",
        "Biopsy": r"biops(?:y|ies)",
        "Lumbar puncture": r"lumbar punctures?|csf|cerebrospinal|spinal (?:tap|fluid)",
        "MRI": r"f?mri",
        "PET scan": r"pet",
        "Pharmacokinetic sampling": r"pk|pharmacokinetics?",
        "Recording": r"(?:audio|video|voice)[- ]?record\w*|photograph(?:s|ed)",
        "Data sharing": r"shar\w+ (?:\w+ ){0,3}data|data (?:\w+ ){0,3}shar\w+",
        "Telling the family doctor": r"(?:family|personal|own) (?:doctor|physician)|gp|general practitioner",
        "Autopsy": r"autopsy|brain donation",
        "Extension": r"(?:open[- ]label|long[- ]term) extension|extension (?:study|phase|period)",
        "Sub-study": r"sub-?stud(?:y|ies)",
    }.items()
}
OPTIONAL = re.compile(r"(?i)(?<!not )\boptional(?:ly)?\b")
SEPARATE = re.compile(
    r"(?i)(?<!no )(?<!not require a )(?<!not need a )(?<!without a )\b(?:separate|additional|specific|second)"
    r"(?:[ /][\w-]+){0,3}?[ /](?:consent|icf)|consent\w* separately"
)
CONSENT = re.compile(r"(?i)\bconsent\w*|\bicf\b|\bagree")
IF_CONSENTED = re.compile(r"(?i)\b(?:who|if)\b[\w ]{0,30}\b(?:consent|agree)")
IN_MAIN = re.compile(r"(?i)(?:in|of) the main (?:icf|(?:informed )?consent)")
MAY_DECLINE = re.compile(r"(?i)\b(?:say no|refuse|decline|do not have to)\b.{0,120}\bstill\b")
HEADING_WORDS = 7
NAME_LENGTH = 80


@dataclass
class OptionalStudyPart:
    """A `separate` part has a consent of its own; any other is a choice on the main consent."""

    name: str
    sources: list[SourceCitation] = field(default_factory=list)
    wording: str = ""
    separate: bool = False
    in_main: bool = False
    in_consent: bool = False
    forms: list[FormDef] = field(default_factory=list)
    visit: StudyEventDef | None = None
    origin: Origin = "code"


def find_topic(text: str) -> str | None:
    return next((name for name, pattern in TOPICS.items() if pattern.search(text)), None)


def find_optional_parts(
    design: Design, protocol: DocumentText, consent: DocumentText
) -> list[OptionalStudyPart]:
    parts: dict[str, OptionalStudyPart] = {}
    for found in (
        *_find_parts_in_schedule(design, protocol),
        *_find_parts_in_protocol(protocol),
        *_find_parts_in_consent(consent),
    ):
        part = parts.setdefault(found.name, OptionalStudyPart(found.name))
        if found.wording and part.wording and found.wording != part.wording:  # two choices on one topic
            part = parts.setdefault(found.wording, OptionalStudyPart(found.wording[:NAME_LENGTH]))
        part.sources += [source for source in found.sources if source not in part.sources]
        part.forms += found.forms
        part.wording, part.visit = part.wording or found.wording, part.visit or found.visit
        part.separate |= found.separate
        part.in_main |= found.in_main
        part.in_consent |= found.in_consent
    scheduled = {ref.form_oid for visit in design.visits for ref in visit.forms}
    for part in parts.values():
        part.separate &= not part.in_main
        # Some scans or biopsies may be mandatory, so only the schedule can mark those as optional.
        if not part.forms and part.name in ("Genetic research", "Future research"):
            forms = (form for form in design.forms if form.oid in scheduled and not is_consent_form(form))
            part.forms = [form for form in forms if find_topic(form.name) == part.name]
    return list(parts.values())


def _find_parts_in_schedule(design: Design, protocol: DocumentText) -> Iterator[OptionalStudyPart]:
    for form in design.forms:
        uses = [(visit, ref) for visit in design.visits for ref in visit.forms if ref.form_oid == form.oid]
        if not uses:
            continue
        topic, sources = find_topic(form.name), protocol.locate_schedule_row(form.name)
        sources = sources or [SourceCitation(quote=form.name, locator="The design's schedule")]
        name = topic or re.sub(r"(?i)\W*\boptional\b\W*", " ", form.name).strip()[:NAME_LENGTH] or form.name
        if is_consent_form(form):
            if topic or OPTIONAL.search(form.name):
                yield OptionalStudyPart(name, sources, separate=True, visit=uses[0][0])
            continue
        remarks = [*form.notes, *(f"{ref.condition} {ref.note}" for _, ref in uses)]
        about = [text for text in remarks if SEPARATE.search(text) or IF_CONSENTED.search(text)]
        about += [text for text in remarks if OPTIONAL.search(text) and (CONSENT.search(text) or topic)]
        if OPTIONAL.search(form.name) or (about and (topic or all(not ref.mandatory for _, ref in uses))):
            yield OptionalStudyPart(name, sources, separate=any(map(SEPARATE.search, about)), forms=[form])


def _find_parts_in_protocol(protocol: DocumentText) -> Iterator[OptionalStudyPart]:
    for sentence in protocol.sentences:
        text = sentence.quote
        is_separate = bool(SEPARATE.search(text))
        if not (is_separate or OPTIONAL.search(text)) or re.search(r"(?: X\w?){2}", text):
            continue
        topic = find_topic(text) or (find_topic(sentence.section) if is_separate else None)
        if topic and (is_separate or CONSENT.search(text) or _is_optional(topic, text)):
            yield OptionalStudyPart(
                topic, [sentence], separate=is_separate, in_main=bool(IN_MAIN.search(text))
            )


def _is_optional(topic: str, text: str) -> bool:
    """ "An optional biopsy" or "the biopsy is optional", not just both words in one sentence."""
    subject = TOPICS[topic].pattern.removeprefix("(?i)")
    return bool(
        re.search(
            rf"(?i)optional (?:[\w-]+ ){{0,2}}{subject}|{subject}[\w ]{{0,30}} (?:is|are) optional", text
        )
    )


def _find_parts_in_consent(consent: DocumentText) -> Iterator[OptionalStudyPart]:
    choices = find_choices(consent.sentences).choices
    for choice in choices:
        name = find_topic(choice.wording) or choice.wording[:NAME_LENGTH]
        yield OptionalStudyPart(name, [choice.source], choice.wording, in_consent=True)
    heading, chosen = "", {choice.source.quote for choice in choices}
    for sentence in consent.sentences:
        text = sentence.quote
        if len(text.split()) <= HEADING_WORDS and text[-1:].isalpha() and not BULLET.match(text):
            heading = heading if NEGATIVE_ANSWER.fullmatch(text) or POSITIVE_ANSWER.fullmatch(text) else text
        is_optional = OPTIONAL.search(text) or SEPARATE.search(text) or MAY_DECLINE.search(text)
        if is_optional and text not in chosen and (topic := find_topic(text) or find_topic(heading)):
            yield OptionalStudyPart(topic, [sentence], separate=bool(SEPARATE.search(text)), in_consent=True)
