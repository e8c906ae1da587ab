"""Chooses the library entries that an activity's name calls for. A wrong form is worse than none."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from metricis.design.library.entries import LibraryEntry, find_terminology_test, load_entries
from metricis.text.grammar import Mention
from metricis.text.phrase_index import PhraseIndex, expand_alternatives

ContextTest = Callable[[str], bool]
"""Whether the protocol uses one of the phrases in an entry's `context`."""
EntryMention = Mention[LibraryEntry]

MAX_NAME_LENGTH = 300
BRACKETS = re.compile(r"[(\[][^()\[\]]*(?:[)\]]|$)")
SEPARATOR = re.compile(r"(?i)[,/&+;:]|\.\s|\b(?:and|or|including|incl|plus)\b")
CONDITION = re.compile(r"(?i)\b(?:if|as|when|where|only if|only for|to be|prior to|following)\b [^()]*")
# Words that say how, where or for whom something is done, without changing what is recorded.
QUALIFIERS = re.compile(
    r"(?i)\b(?:for|at|in|by|per|during|on|via)\b.*|\b(?:first morning void|spot|urine|allowed|open.label"
    r"|review(ed)?|record(ing)?|collect(ion)?|obtain(ed)?|sign(ed)?"
    r"|written|confirm(ation)?|check|verify|assess|assign|measure|perform|conduct|document|update|screen|draw"
    r"|(assessment|evaluation|measurement|test|sample|level|panel|parameter|value|specimen|result|lab)s?"
    r"|testing|sampling|monitoring|reporting|profile|information|data|characteristics|follow.up|calculation"
    r"|of|the|to|a|an|w|with|other|only|optional|mandatory|local|central|clinical|safety|routine|standard"
    r"|general|full|complete|comprehensive|brief|initial|main|targeted|directed|limited|abbreviated|focused"
    r"|relevant|past|detailed|baseline|screening|(pre|post)\W?\w*|prior|previous|supine|sitting|seated|resting"
    r"|standing|orthostatic|single|triplicate|qualitative|quantitative|fasting|serum|plasma|blood|total|oral"
    r"|tympanic|axillary|patient|participant|subject|study|laboratory|use|status|unique|\d+|[a-z])\b"
)
DRUG_NAME = re.compile(
    r"\b(?:(?i:(?:[a-z]{3,}gene )?[a-z]{2,}(?:mab|nib|ciclib|parib|lisib|sertib|rasib|clax|zomib|platin"
    r"|taxel|rubicin|tecan|poside"
    r"|mustine|arabine|citabine|uracil|trexate|trexed|phosphamide|cristine|estrant|trozole|lutamide|relin|domide"
    r"|leucel|leukin|cept|glutide|patide|gliflozin|gliptin|formin|sartan|pril|olol|statin|xaban|parin|vir"
    r"|cillin|mycin|floxacin|conazole|methasone|nisolone|nisone|ketamine|oxetine|azepam|apine|limod|limus"
    r"|gepant|siran|rsen|vedotin|caftor))|[A-Z]{2,5}[- ]?[0-9]{3,}[A-Z]?)\b"
)
DRUG_WORD = re.compile(
    rf"{DRUG_NAME.pattern}|(?i:\b(?:drug|medication|imp|ip|intervention|product|placebo|treatment)|\d ?mg\b)"
)
URINE_ANALYTES = ("ALBCREAT", "PROTCRT", "ETHANOL", "COTININE", "MPROT")
DRUG_ENTRY_KEYS = ("dosing", "drug_accountability")


@dataclass(frozen=True)
class EntrySelection:
    """The entries to record, and the parts of the name that none of them covers."""

    entries: tuple[LibraryEntry, ...] = ()
    uncovered: tuple[str, ...] = ()


@cache
def _build_index(attribute: str) -> PhraseIndex[tuple[LibraryEntry, bool]]:
    """Each value is an entry, and whether this name of it is ambiguous without the entry's context."""
    index: PhraseIndex[tuple[LibraryEntry, bool]] = PhraseIndex()
    for entry in load_entries().values():
        for pattern in getattr(entry, attribute).split("; ") if not entry.part else ():
            for phrase in expand_alternatives(pattern.removeprefix("?")):
                index.add_phrase(phrase, (entry, pattern.startswith("?")))
    return index


def find_entry_mentions(text: str, has_context: ContextTest | None = None) -> list[EntryMention]:
    mentions = []
    for mention in _build_index("names").find_mentions(text):
        in_context = (
            e for e, ambiguous in mention.value if ambiguous and has_context and has_context(e.context)
        )
        unambiguous = (entry for entry, ambiguous in mention.value if not ambiguous)
        if entry := next(in_context, None) or next(unambiguous, None):
            mentions.append(Mention(entry, mention.start, mention.end, mention.text))
    return mentions


def find_measuring_entries(text: str) -> list[LibraryEntry]:
    """The entries whose forms measure an outcome that `text` names, such as progression-free survival."""
    return [entry for mention in _build_index("measures").find_mentions(text) for entry, _ in mention.value]


def select_entries(activity_name: str, has_context: ContextTest | None = None) -> EntrySelection:
    text = " ".join(activity_name[:MAX_NAME_LENGTH].translate(_SUPERSCRIPTS).split())
    text = CONDITION.sub(lambda match: match[0] if match.start() == 0 else " ", text)
    if "vital" in text.lower():
        text = re.sub(r"\b(T|PR?)\b", lambda match: "temperature" if match[0] == "T" else "pulse", text)
    mentions = [m for m in find_entry_mentions(text, has_context) if _is_applicable(m.value, text.lower())]
    head = BRACKETS.sub(lambda match: " " * len(match[0]), text)
    outside = [mention for mention in mentions if head[mention.start] != " "]
    analyte_count = sum(mention.value.is_laboratory_test for mention in mentions)
    chosen: list[tuple[LibraryEntry, str]] = []
    uncovered = []
    for start, end in _iter_segments(head, outside):
        inside = [mention for mention in outside if start <= mention.start < end]
        entries = _select_in_segment(head, start, end, inside, analyte_count)
        if not entries and QUALIFIERS.sub("", head[start:end]).strip(" -–*."):
            entries = _complete_segment(head[start:end], head[end:], has_context)
            uncovered += [" ".join(head[start:end].split())] * (not entries)
        chosen += [(entry, head[start:end]) for entry in entries]
    entries = _add_bracketed(_drop_subordinate(chosen), [m.value for m in mentions if m not in outside], text)
    if (
        not entries
        and DRUG_WORD.search(head)
        and re.search(rf"{DRUG_NAME.pattern}|\d ?mg\b|[Pp]lacebo", head)
    ):
        return EntrySelection((load_entries()["dosing"],))
    if (
        not entries
        and "urin" not in text.lower()
        and (analyte := find_terminology_test(QUALIFIERS.sub("", head)))
    ):
        return EntrySelection((analyte,))
    # Beside one instrument's name, other words are its version or its long name.
    is_list = all(entry.domain == "VS" or entry.log for entry in entries) or (
        len(entries) > 1 and all(entry.domain == "QS" for entry in entries)
    )
    return EntrySelection(tuple(dict.fromkeys(entries)), tuple(uncovered) if is_list else ())


_SUPERSCRIPTS = dict.fromkeys(map(ord, "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ¹²³⁴⁵⁶⁷⁸⁹⁰"), " ")


def _is_applicable(entry: LibraryEntry, text: str) -> bool:
    if entry.kind == "analyte":
        is_urine_test = entry.panel == "drug_screen" or entry.key in URINE_ANALYTES
        return entry.panel != "urinalysis" and (
            is_urine_test or not re.search(r"\burin(e|ary)\b|fa?ec[ea]s", text)
        )
    return not (entry.excludes and re.search(entry.excludes, text)) and bool(re.search(entry.requires, text))


def _mask_mentions(text: str, mentions: list[EntryMention], filler: str) -> str:
    for mention in mentions:
        text = text[: mention.start] + filler * (mention.end - mention.start) + text[mention.end :]
    return text


def _iter_segments(head: str, mentions: list[EntryMention]) -> Iterator[tuple[int, int]]:
    start = 0
    for separator in SEPARATOR.finditer(_mask_mentions(head, mentions, "_")):
        yield start, separator.start()
        start = separator.end()
    yield start, len(head)


def _select_in_segment(
    head: str, start: int, end: int, mentions: list[EntryMention], analyte_count: int
) -> list[LibraryEntry]:
    """The entries of the highest priority. Most need the segment to hold nothing else of substance."""
    masked = _mask_mentions(head, [m for m in mentions if m.value.key != "dosing"], " ")[start:end]
    has_other_words = bool(re.search(r"\w", QUALIFIERS.sub("", masked)))
    entries = [
        entry
        for entry in (mention.value for mention in mentions)
        if entry.allows_other_words
        or (entry.general and not entry.fallback)
        or not has_other_words
        or (entry.kind == "analyte" and analyte_count > 1)
    ]

    def get_rank(entry: LibraryEntry) -> float:
        return entry.priority or (-0.5 if entry.fallback else 0)

    return [entry for entry in entries if get_rank(entry) == max(map(get_rank, entries))]


def _complete_segment(segment: str, following: str, has_context: ContextTest | None) -> list[LibraryEntry]:
    """Gives "Medical" the noun that it shares in "Medical and cancer history"."""
    for noun in re.findall(
        r"(?i)\b(?:history|histories|examination|therapy|therapies|medications?)\b", following
    ):
        phrase = f"{segment.strip()} {noun}"
        for mention in find_entry_mentions(phrase, has_context)[-1:]:
            if mention.end == len(phrase) and mention.text != noun:
                return [mention.value]
    return []


def _drop_subordinate(chosen: list[tuple[LibraryEntry, str]]) -> list[LibraryEntry]:
    """Removes the entries that only stand for a row when nothing more specific does."""
    specific = [e for e, _ in chosen if e.key not in DRUG_ENTRY_KEYS and not e.fallback]
    has_form = any(entry.kind in ("form", "analyte") for entry in specific)
    entries = [
        entry
        for entry, segment in chosen
        if entry.key not in DRUG_ENTRY_KEYS
        or DRUG_WORD.search(segment)
        or not (has_form or (specific and "complian" not in segment.lower()))
    ]
    forms = [entry for entry in entries if entry.kind in ("form", "analyte") and not entry.fallback]
    if forms:
        # "Sample for DNA and RNA" is one sample.
        samples = [entry for entry in forms if entry.domain == "BE" and entry.priority == 1]
        return [entry for entry in forms if entry not in samples[1:]]
    order = list(load_entries().values())
    reminders = [entry for entry in entries if not entry.fallback]
    return reminders[:1] or sorted(entries, key=lambda e: (e.key == "sample", order.index(e)))[:1]


def _add_bracketed(
    entries: list[LibraryEntry], bracketed: list[LibraryEntry], text: str
) -> list[LibraryEntry]:
    """Brackets narrow a group, as in "Vital signs (BP, pulse)", or name what the words outside do not."""
    specific = [entry for entry in bracketed if entry.kind in ("form", "analyte") and not entry.fallback]
    specific = [entry for entry in specific if entry.key not in DRUG_ENTRY_KEYS]
    if not entries and not specific:
        return [entry for entry in bracketed if entry.kind == "reminder"][:1]
    if all(entry.fallback and not entry.priority for entry in entries):
        return _drop_subordinate([(entry, text) for entry in specific]) or entries
    result, is_addition = [], re.search(r"(?i)\bincl|\bplus\b|\bwith\b", text)
    for entry in entries:
        members = [one for one in specific if entry.general and one.domain == entry.domain]
        result += members if members and entry.domain == "VS" and not is_addition else [entry, *members]
        if is_addition and entry.domain in ("VS", "PE"):
            result += [one for one in specific if one.domain == "VS"]
    return result
