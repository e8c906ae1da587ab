"""Turns the conditions in notes into structure: which visits, which fields and which participants."""

import re
from collections.abc import Sequence

from ai_assistant.tasks.ingestion.forms.plan import MarkedVisit, PlannedForm
from documents.reading.model import ScheduleActivity, ScheduleMark
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.library.selection import find_entry_mentions
from metricis.text.negation import has_negation
from metricis.text.sentences import split_sentences
from metricis.text.timepoints import Timepoint, find_timepoints

FEMALE_ONLY = re.compile(
    r"(?i)\b(?:wom[ae]n|females?|WOCBP)\b[^.;]{0,60}\bonly\b|\bonly\b[^.;]{0,25}\b(?:wom[ae]n|females?|WOCBP)\b"
    r"|^\W*(?:for |in )?(?:all )?(?:wom[ae]n|females?|WOCBP)\b[\w -]{0,40}\W*$"
)
MALE_WORD = re.compile(r"(?i)\b(?:m[ae]n|males?|partners?)\b")
MALE_ONLY = re.compile(r"(?i)\b(?:men|males?)\b(?: \w+)? only\b|\bonly (?:for |in )?(?:men|males?)\b")
NAMED_VISIT = re.compile(r"(?i)\b(screening|baseline|randomi[sz]ation|enrol+ment)\b")
OPEN_ENDED = re.compile(
    r"(?i)\b(?:every|each|thereafter|onwards?|subsequent|until|through|then|if|unless|after|before|prior"
    r"|within|also|end of|discontinuation)\b"
)
# "Weight only at Day 1" may mean that Day 1 has only the weight, so "only" must go with the visit.
VISIT_LIMIT = re.compile(
    r"(?i)(?:screening|baseline|visit|\d) only\b|(?:height|ed) only (?:at|on|during)\b|\bonly "
    r"(?:be )?\w+ed at\b"
    r"|\bplus height at\b"
)
CLAUSE_END = re.compile(r"(?i)[.;]\s|\)|,? (?:and|but|while|whereas) (?=(?:body )?(?:weight|height|bmi))")


def fit_participant_condition(form: PlannedForm, has_sex_field: bool) -> None:
    """A condition on sex is shown as logic. What it says beyond that stays as an instruction."""
    texts = [part for row in form.rows for part in re.findall(r"\(([^()]*)\)", row.name)]
    is_single_topic = len(form.draft.entries) == 1 and not form.draft.entries[0].general
    if is_single_topic and form.draft.domain == "LB":
        texts += [
            s for passage in form.passages if passage.location for s in split_sentences(passage.text)[:1]
        ]
        conditions = {mark.condition for row in form.rows for mark in row.marks}
        texts += conditions if len(conditions) == 1 else ()
    female = next((text for text in texts if FEMALE_ONLY.search(text) and not MALE_WORD.search(text)), "")
    male = next((text for text in texts if MALE_ONLY.search(text) and not female), "")
    sex = "F" if female else "M" if male else next((entry.sex for entry in form.draft.entries), "")
    if sex and form.draft.definitions and has_sex_field:
        form.draft.show_if = f'[SEX] = "{sex}"'
        form.draft.update_field(form.draft.definitions[0].field.name, help=(female or male)[:1000])


def find_named_visits(text: str, visits: Sequence[StudyEventDef]) -> set[str] | None:
    """The OIDs of those of `visits` that `text` names, or None if it names none or is open-ended."""
    if OPEN_ENDED.search(text) or has_negation(text):
        return None
    points: set[tuple[str, float]] = set()
    for mention in find_timepoints(text) if re.search(r"\d", text) else ():
        for value in mention.value:
            expanded = (value,) if isinstance(value, Timepoint) else value.expand_points()
            if expanded is None or any(point.cycle for point in expanded):
                return None
            points |= {(point.unit, point.number) for point in expanded if not point.anchor}
    words = {word.lower()[:6] for word in NAMED_VISIT.findall(text)}
    named = {visit.oid for visit in visits if _is_named(visit, words, points)}
    return named or None


def _is_named(visit: StudyEventDef, words: set[str], points: set[tuple[str, float]]) -> bool:
    printed = f"{visit.name} | {visit.label} | {visit.period}".lower()
    numbers = {(unit, float(n)) for unit, n in re.findall(r"\b(cycle|week|day|month|visit) (\d+)\b", printed)}
    numbers |= {("visit", float(n)) for n in re.findall(r"(?i)^(?:v|visit )?(\d+)$", visit.number)}
    return (
        any(word in printed for word in words)
        or (visit.is_day_zero and not words.isdisjoint({"baseli", "random"}))
        or not numbers.isdisjoint(points)
    )


def fit_field_visits(form: PlannedForm, visits: Sequence[MarkedVisit]) -> None:
    """Reads "height at screening only" in the name or the notes of a row that has other measurements too."""
    members = {definition.entry_key for definition in form.draft.definitions} - {""}
    if len(members) < 2 or form.draft.domain not in ("VS", "LB"):
        return
    marked = [each.visit for each in visits if any(row in form.rows for row, _ in each.marks)]
    notes = [note.text for row in form.rows for note in row.notes]
    notes += [note.text for row in form.rows for mark in row.marks for note in mark.notes]
    for text in dict.fromkeys([*(row.name for row in form.rows), *notes]):
        for clause in CLAUSE_END.split(text):
            is_limit = VISIT_LIMIT.search(clause)
            subjects = _list_subjects(clause, members) if is_limit else []
            if subjects and len(subjects) < len(members) and (named := find_named_visits(clause, marked)):
                for definition in form.draft.definitions:
                    if definition.entry_key in subjects:
                        form.field_visits[definition.field.name] = named


def _list_subjects(clause: str, members: set[str]) -> list[str]:
    """The measurements that `clause` is about. In "weight, height (screening only" it is the last one."""
    subject, bracket, limit = clause.rpartition("(")
    mentions = find_entry_mentions(clause)
    if bracket:
        mentions = find_entry_mentions(limit) or find_entry_mentions(subject)[-1:]
    entries = {mention.value for mention in mentions if mention.value.domain in ("VS", "LB")}
    return [entry.key for entry in entries] if all(entry.key in members for entry in entries) else []


def is_excluded_by_note(row: ScheduleActivity, mark: ScheduleMark, marked: MarkedVisit) -> bool:
    """Whether a mark in a column of several visits is limited to others of them: "at Cycles 3 and 5"."""
    if len(marked.column_visits) < 2:
        return False
    limits = [mark.text, mark.condition, *(note.text for note in mark.notes)]
    limits += [note.text for note in row.notes if "only" in note.text.lower()]
    for text in limits:
        is_about_row = len(split_sentences(text)) == 1 and all(
            mention.value in [m.value for m in find_entry_mentions(row.name)]
            for mention in find_entry_mentions(text)
        )
        is_limit = "only" in text.lower() or re.match(
            r"(?i)\W*x?\W*(?:(?:performed |done )?(?:at|on|in) )?(?:cycle|week|day|month|visit)s? \d", text
        )
        if is_about_row and is_limit and (named := find_named_visits(text, marked.column_visits)):
            return marked.visit.oid not in named
    return False
