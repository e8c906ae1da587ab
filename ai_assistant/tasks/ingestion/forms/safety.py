"""Fits the adverse event, vital signs, ECG and physical examination forms to the protocol's text."""

import re
from collections.abc import Iterator

from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from documents.reading.facts.passages import Excerpt, Passage, ProtocolText
from metricis.design.library.entries import LibraryEntry, list_members
from metricis.design.library.field_notation import build_choices
from metricis.design.library.forms import USUAL_MEASUREMENTS_NOTE, compose_draft
from metricis.design.library.selection import find_entry_mentions
from metricis.text.negation import is_negated

GRADES = ["1=Grade 1", "2=Grade 2", "3=Grade 3", "4=Grade 4", "5=Grade 5"]
GRADING_SCALES = {"ctcae": "CTCAE", "common terminology criteria": "CTCAE", "daids": "DAIDS"}
GRADING_CUE = re.compile(r"(?i)grad(?:e|ed|ing)\b|severity|intensity")
EVENT_WORD = re.compile(r"(?i)adverse|\b(?:S|TE)?AEs?\b|toxicities")
# The scale is only an example, a threshold, a way to summarize, or its patient-reported version.
INCIDENTAL_SCALE = re.compile(r"(?i)PRO-CTCAE|[≥>≤<] ?(?:grade )?\d|grade \d|e\.g\., rated|summar")
SCALE_VERSION = re.compile(r"(?i)(?:\bv|version)\.? ?(\d(?:\.\d+)?)")
CAUSALITY_TERM = re.compile(
    r"(?im)(?:^[\W\d]*|[,:(“\"‘/]\s*|\b(?:or|as|and) )(not related|unrelated|unlikely|doubtful|remote"
    r"|possibl[ey]"
    r"|probabl[ey]|very likely|definite(?:ly)?|certain|related|no reasonable possibility"
    r"|reasonable possibility"
    r"|not suspected|suspected)(?: related)?(?=\s*(?:[,:.;)”\"’/–-]|$| or\b| and\b)| (?-i:[A-Z]))"
)
NEGATIVE_TERMS = ["not related", "unrelated", "no reasonable possibility", "not suspected", "unlikely"]
NEGATIVE_TERMS += ["doubtful", "remote"]
CAUSALITY_ORDER = [*NEGATIVE_TERMS, "possible", "probable", "very likely", "definite", "certain", "related"]
CAUSALITY_ORDER += ["reasonable possibility", "suspected"]
GRADED_TERMS = {"unlikely", "doubtful", "remote", "possible", "probable", "definite", "certain"}
CAUSALITY_SPAN = 2500
POSITIONS = {
    "SITTING": r"sitting|seated",
    "SUPINE": r"(?<!semi-)supine|lying",
    "STANDING": r"standing|orthostatic",
    "SEMI-RECUMBENT": r"semi-?(?:recumbent|supine)",
}
REPLICATES = re.compile(
    r"(?i)triplicate|duplicate|(?:three|3|two|2) (?:consecutive|sitting|separate|replicate)"
)
BODY_SYSTEMS = re.compile(
    r"(?i)\b(general appearance|skin|dermatologic(?:al)?|head|eyes|ears|nose|throat|HEENT|neck|thyroid|mouth"
    r"|lymph nodes?|lymphatic|heart|cardiovascular|chest|lungs?|respiratory|pulmonary|abdomen"
    r"|gastrointestinal"
    r"|genitourinary|extremities|musculoskeletal|neurologic(?:al)?|nervous system|breasts?|back"
    r"|psychiatric)\b"
)
MIN_BODY_SYSTEMS = 4
ECG_INTERVALS = {"PRAG": r"\bP[RQ]\b", "QRSAG": "QRS", "QTAG": r"\bQT\b", "QTCFAG": "QTc", "RRAG": r"\bRR\b"}


def iter_sentences(form: PlannedForm) -> Iterator[Excerpt]:
    return (sentence for passage in form.passages for sentence in passage.iter_sentences())


def fit_adverse_events(form: PlannedForm, protocol: ProtocolText, notes: list[Passage]) -> None:
    if grading := _find_grading_scale(protocol, [*protocol.passages, *notes]):
        scale, sentence = grading
        version = SCALE_VERSION.search(sentence.text)
        form.draft.update_field(
            "AESEV",
            name="AETOXGR",
            label=f"{scale} grade" + (f" (version {version[1]})" if version else ""),
            sdtm_target="AETOXGR",
            code_list="",
            choices=build_choices(GRADES),
            source=form.cite_excerpt("Grade", sentence),
        )
        form.draft.add_notation(
            'check: [AETOXGR] <> "5" or [AEOUT] = "FATAL" | Grade 5 is death. Correct it or the outcome.',
            "",
        )
    if causality := _find_causality_terms(protocol):
        terms, excerpt = causality
        form.draft.update_field(
            "AEREL",
            label="Relationship to study treatment",
            code_list="",
            choices=build_choices([term.capitalize() for term in terms]),
            source=form.cite_excerpt("Causality", excerpt),
        )


def _find_grading_scale(protocol: ProtocolText, passages: list[Passage]) -> tuple[str, Excerpt] | None:
    """A sentence that grades adverse events by the scale. One that grades only laboratory values does not."""
    found = []
    for word, scale in GRADING_SCALES.items():
        for passage, offset in protocol.iter_occurrences(word, passages):
            sentence = passage.find_sentence(offset)
            text = sentence.text
            context = passage.title + " " + re.sub(r"(?i)criteria for adverse events", "", text)
            if (
                EVENT_WORD.search(context)
                and GRADING_CUE.search(context)
                and not INCIDENTAL_SCALE.search(text)
            ):
                found.append((scale, sentence))
    return max(found, key=lambda each: bool(SCALE_VERSION.search(each[1].text)), default=None)


def _find_causality_terms(protocol: ProtocolText) -> tuple[list[str], Excerpt] | None:
    best: tuple[list[str], Excerpt] | None = None
    for passage in protocol.passages:
        if not re.search(r"(?i)causal|relat|attribut|adverse|\bS?AEs?\b", passage.title):
            continue
        for cue in list(re.finditer("causal|relationship|attribution", passage.lower_text))[
            :8
        ] or re.finditer("^", passage.text):
            matches = list(
                CAUSALITY_TERM.finditer(passage.text, max(cue.start() - 300, 0), cue.start() + CAUSALITY_SPAN)
            )
            terms = {
                re.sub("(?<=bl)y$|(?<=ite)ly$", lambda m: "e" * (m[0] == "y"), m[1].lower()) for m in matches
            }
            if "not related" in terms:
                terms.discard("unrelated")
            if terms & {"possible", "probable"} and terms & {"definite", "very likely", "certain"}:
                terms.discard("related")
            if terms & {"related", "possible", "probable"}:
                terms -= {"reasonable possibility", "no reasonable possibility", "suspected"}
            ordered = sorted(terms, key=CAUSALITY_ORDER.index)
            has_both_sides = 0 < len(terms.intersection(NEGATIVE_TERMS)) < len(terms)
            # Stray words give partial sets, which would be wrong choices.
            is_complete = {"possible", "probable"} <= terms or (len(terms) == 2 and not terms & GRADED_TERMS)
            if has_both_sides and is_complete and (best is None or len(ordered) > len(best[0])):
                best = ordered, Excerpt(passage, matches[0].start(1), matches[-1].end())
    return best


def fit_vital_signs(form: PlannedForm) -> None:
    """ "Vital signs" alone stands for the measurements that its notes or sections name."""
    draft = form.draft
    if "vital_signs" in form.entry_keys:
        named = [entry for entry in draft.entries if entry.key != "vital_signs"]
        stated: list[LibraryEntry] = []
        evidence: list[Excerpt] = []
        for sentence in iter_sentences(form):
            mentions = [m for m in find_entry_mentions(sentence.text) if m.value.domain == "VS"]
            mentions = [m for m in mentions if m.value.key in VITAL_SIGN_KEYS]
            if signs := [m.value for m in mentions if not is_negated(sentence.text, m.start, m.end)]:
                evidence += [sentence] * bool(set(signs) - set(stated))
                stated += signs
        members = [m for entry in (*stated, *named) for m in list_members(entry)]
        keys = {member.key for member in members}
        if "systolic_pressure" in keys and len(keys & {"pulse", "heart_rate"}) > 0:
            # Protocols use "pulse" and "heart rate" for one measurement.
            second_rate = [
                member for member in dict.fromkeys(members) if member.key in ("pulse", "heart_rate")
            ][1:]
            fitted = compose_draft(draft.name, [member for member in members if member not in second_rate])
            draft.definitions, draft.checks = fitted.definitions, fitted.checks
            draft.notes.remove(USUAL_MEASUREMENTS_NOTE)
            sources = [form.cite_excerpt("Measurements", sentence) for sentence in evidence]
            for definition in draft.definitions if sources else ():
                if definition.field.name.endswith("ORRES"):
                    draft.update_field(definition.field.name, source=sources[0])
    if position_field := draft.get_field("VSPOS"):
        _fit_position(form, [choice.code for choice in position_field.choices])
        _add_replicates(form, "VSREPNUM | Measurement number", "VSTIM")


VITAL_SIGN_KEYS: tuple[str, ...] = (
    "blood_pressure",
    "systolic_pressure",
    "diastolic_pressure",
    "pulse",
    "heart_rate",
)
VITAL_SIGN_KEYS += ("respiratory_rate", "temperature", "oxygen_saturation")


def _fit_position(form: PlannedForm, codes: list[str]) -> None:
    sentences = [s for s in iter_sentences(form) if re.search("|".join(POSITIONS.values()), s.text, re.I)]
    text = " ".join([form.row_text, *(sentence.text for sentence in sentences)])
    if stated := [code for code in codes if code in POSITIONS and re.search(POSITIONS[code], text, re.I)]:
        source = form.cite_excerpt("Position", sentences[0]) if sentences else "Protocol: Schedule"
        form.draft.update_field(
            "VSPOS", choices=build_choices([c.capitalize() for c in stated]), source=source
        )
        form.draft.repeating |= "STANDING" in stated and len(stated) > 1


def _add_replicates(form: PlannedForm, field_notation: str, after: str) -> None:
    sentence = next((s for s in iter_sentences(form) if REPLICATES.search(s.text)), None)
    if re.search(r"(?i)\bsingle\b", form.row_text):
        return
    if match := REPLICATES.search(form.row_text) or (sentence and REPLICATES.search(sentence.text)):
        source = form.cite_excerpt("Replicates", sentence) if sentence else "Protocol: Schedule"
        count = 2 if re.match("(?i)dup|two|2", match[0]) else 3
        form.draft.add_notation(f"{field_notation} | integer 1..{count}", source, after)
        form.draft.repeating = True


def fit_ecg(form: PlannedForm) -> None:
    """If the protocol lists the intervals to record, the form has only those."""
    _add_replicates(form, "EGREPNUM | ECG number (replicate)", "EGTIM")
    for sentence in iter_sentences(form):
        stated = {code for code, pattern in ECG_INTERVALS.items() if re.search(pattern, sentence.text)}
        if len(stated) >= 3:
            source, draft = form.cite_excerpt("Intervals", sentence), form.draft
            omitted = tuple(f"{code}_" for code in ECG_INTERVALS.keys() - stated - {"QTCFAG"})
            draft.definitions = [d for d in draft.definitions if not d.field.name.startswith(omitted)]
            for code in stated:
                draft.update_field(f"{code}_EGORRES", source=source)
            if re.search("QTcB|Bazett", sentence.text):
                draft.add_notation(
                    "QTCBAG_ | QTcB Interval, Aggregate | float 0..1200 ms", source, "QTCFAG_EGORRES"
                )
            return


def fit_physical_exam(form: PlannedForm) -> None:
    candidates = [
        (
            list(dict.fromkeys(name[0].upper() + name[1:] for name in BODY_SYSTEMS.findall(sentence.text))),
            sentence,
        )
        for sentence in iter_sentences(form)
    ]
    systems, sentence = max(candidates, key=lambda candidate: len(candidate[0]), default=([], None))
    if sentence and len(systems) >= MIN_BODY_SYSTEMS:
        choices = list({choice.code: choice for choice in build_choices([*systems, "Other"])}.values())
        form.draft.update_field("PETEST", choices=choices, source=form.cite_excerpt("Body systems", sentence))
