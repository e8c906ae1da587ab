"""Finds the protocol's own list of laboratory tests, and the panel that each belongs to."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from documents.reading.facts.passages import Excerpt, Passage
from metricis.design.library.entries import LibraryEntry, load_entries
from metricis.design.library.selection import EntryMention, find_entry_mentions

SAFETY_PANELS = ("haematology", "chemistry", "urinalysis", "coagulation", "lipids")
# A list of safety tests has some of these near it, so only the text around them is searched.
ANCHOR_WORDS: tuple[str, ...] = (
    "ematocrit",
    "emoglobin",
    "platelet",
    "sodium",
    "potassium",
    "creatinine",
    "albumin",
    "ketones",
)
ANCHOR_WORDS += ("specific gravity", "bilirubin", "triglyceride", "prothrombin", "phosphatase")
SEARCH_RADIUS = 900
# More characters than this between two tests end a list.
MAX_GAP = 130
MIN_LIST_LENGTH = 3
OTHER_PURPOSE = re.compile(
    r"(?i)hepatic|liver|criteria|clusion|discontinu|stopping|modification|toxicit|notable|analys[ie]s of"
    r"|statist"
    r"|background|introduction|risk|grading|end ?point|objective|management|rationale|abnormal"
)
THRESHOLD = re.compile(r"[<>≤≥=]|\bULN\b")
GLOSSARY = re.compile(r"(?i)abbreviations?\s*:|\b\w+ = \w|\b[A-Z]{2,5}, [a-z ]{8,};")
URINE_COUNTERPARTS = {"GLUC": "UGLUC", "BILI": "UBILI", "WBC": "UWBC", "RBC": "URBC"}
BLOOD_WORD = re.compile(r"(?i)total|serum|plasma|fasting|count|random|blood glucose")
# These words name a urine test only within a urinalysis list.
COMMON_WORD_KEYS = ("UOCCBLD", "UPROT", "UCOLOR", "UAPPEAR", "UBACT", "UMICRO", "UCASTS")
SHARED_BILIRUBIN = re.compile(r"(?i)total(?:,| and| &|/) ?(?=direct|indirect|conjugated)")
BRACKETED_BILIRUBIN = re.compile(r"(?i)\s*[(,]\s*(?:total|direct)[^)\n]{0,30}")
BRACKETED_NAME = re.compile(r" ?\([^()\n]{1,32}\)")
# These are reported with the chemistry panel when they are printed within it.
CHEMISTRY_NEIGHBOURS = ("other", "iron_studies")


@dataclass(frozen=True)
class ListedAnalyte:
    entry: LibraryEntry
    label: str
    panel: str
    excerpt: Excerpt


def find_listed_analytes(passages: Sequence[Passage]) -> list[ListedAnalyte]:
    """The longest list in `passages` and, for each panel that it lacks, a list headed by that panel."""
    lists = [each for passage in passages for each in _iter_lists(passage)]
    lists.sort(key=lambda each: -_score_list(each))
    chosen: dict[str, ListedAnalyte] = {}
    for rank, analytes in enumerate(lists):
        counts = Counter(analyte.panel for analyte in chosen.values())
        first = analytes[0].excerpt
        context = (
            first.passage.title
            + "; "
            + first.passage.text[max(first.start - 250, 0) : analytes[-1].excerpt.end]
        )
        headings = {mention.value.key for mention in find_entry_mentions(context)}
        is_main = not rank and _score_list(analytes) >= 2 * MIN_LIST_LENGTH
        sizes = Counter(analyte.panel for analyte in analytes)
        is_continuation = first.passage is lists[0][0].excerpt.passage and bool(chosen)
        for analyte in analytes:
            panel = analyte.panel
            is_headed = panel in headings and sizes[panel] >= MIN_LIST_LENGTH - (panel == "coagulation")
            is_lacking = counts[panel] < (MIN_LIST_LENGTH if panel in SAFETY_PANELS[:3] else 1)
            if is_main or (
                is_lacking and (is_headed or (is_continuation and sizes[panel] >= MIN_LIST_LENGTH))
            ):
                chosen.setdefault(analyte.entry.key, analyte)
    if "NEUT" in chosen:  # the differential is then its components
        chosen.pop("DIFF", None)
    return list(chosen.values())


def _score_list(analytes: list[ListedAnalyte]) -> float:
    title = analytes[0].excerpt.passage.title
    count = len({analyte.entry.key for analyte in analytes if analyte.panel in SAFETY_PANELS})
    return count * (1.3 if "laborator" in title.lower() else 1)


def _iter_lists(passage: Passage) -> Iterator[list[ListedAnalyte]]:
    if OTHER_PURPOSE.search(passage.title):
        return
    offsets = sorted(
        (match.start(), word)
        for word in ANCHOR_WORDS
        if word in passage.lower_text
        for match in re.finditer(word, passage.lower_text)
    )
    windows: list[list[tuple[int, str]]] = []
    for anchor in offsets:
        if not windows or anchor[0] - windows[-1][-1][0] > 2 * SEARCH_RADIUS:
            windows.append([])
        windows[-1].append(anchor)
    for window in windows:
        if len({word for _, word in window}) > 1 or re.search("(?i)laborator|note|urinalysis", passage.title):
            start = max(window[0][0] - SEARCH_RADIUS // 3, 0)
            yield from _iter_window_lists(passage, start, window[-1][0] + SEARCH_RADIUS)


def _iter_window_lists(passage: Passage, start: int, end: int) -> Iterator[list[ListedAnalyte]]:
    text = passage.text
    mentions = [
        replace(mention, start=mention.start + start, end=mention.end + start)
        for mention in find_entry_mentions(text[start:end])
        if mention.value.domain == "LB"
    ]
    runs: list[list[EntryMention]] = []
    for mention in mentions:
        previous_end = runs[-1][-1].end if runs else 0
        gap = text[previous_end : mention.start]
        if not runs or len(gap) > MAX_GAP or GLOSSARY.search(text, previous_end, mention.start + 1):
            runs.append([])
        runs[-1].append(mention)
    for run in runs:
        analytes = list(_iter_run_analytes(passage, run))
        threshold_count = len(THRESHOLD.findall(text, run[0].start, run[-1].end))
        if len(analytes) >= 2 and 3 * threshold_count < len(analytes):
            yield analytes


def _iter_run_analytes(passage: Passage, run: list[EntryMention]) -> Iterator[ListedAnalyte]:
    text, entries = passage.text, load_entries()
    mentions = [
        mention for mention in run if mention.value.kind == "analyte" and not _is_prose(mention, text)
    ]
    keys = [mention.value.key for mention in mentions]
    urine_indexes = [
        index
        for index, mention in enumerate(mentions)
        if mention.value.panel == "urinalysis" and mention.value.key not in COMMON_WORD_KEYS
    ]
    if not urine_indexes and (heading := next((m for m in run if m.value.key == "urinalysis"), None)):
        urine_indexes = [i for i, m in enumerate(mentions) if 0 < m.start - heading.end < 60][:1]
    urine_indexes += [
        index
        for index, key in enumerate(keys)
        if key in COMMON_WORD_KEYS and any(abs(index - other) <= 5 for other in urine_indexes)
    ]
    distances = [
        min((abs(i - other) for other in urine_indexes), default=len(keys) + 9) for i in range(len(keys))
    ]
    label_end = 0
    for index, mention in enumerate(mentions):
        entry = mention.value
        if entry.panel == "urinalysis" and index not in urine_indexes:
            if entry.key != "UPROT" or "ALB" not in keys or "PROT" in keys:
                continue
            entry = entries["PROT"]
        elif entry.key in URINE_COUNTERPARTS and not BLOOD_WORD.search(mention.text):
            others = [
                distances[i]
                for i, m in enumerate(mentions)
                if m.value is entry and abs(m.start - mention.start) > 25
            ]
            if distances[index] <= (4 if others else 1) and (not others or distances[index] <= max(others)):
                entry = entries[URINE_COUNTERPARTS[entry.key]]
        if mention.start < label_end and entry.key in (
            keys[index - 1],
            URINE_COUNTERPARTS.get(keys[index - 1]),
        ):
            continue
        if entry.key == "NEUTB" and text[mention.start - 3 : mention.start].strip().endswith("+"):
            continue  # "segmented + bands" is one count
        bracket = BRACKETED_NAME.match(text, mention.end)
        inside = [m.value for m in mentions[index + 1 : index + 4] if bracket and m.start < bracket.end()]
        is_alias = (
            bracket
            and all(other is mention.value for other in inside)
            and (inside or " " not in bracket[0].strip())
        )
        label_end = bracket.end() if bracket and is_alias else mention.end
        label = " ".join(text[mention.start : label_end].split())
        excerpt = Excerpt(passage, mention.start, label_end)
        neighbours = [m.value.panel for m in mentions[max(index - 2, 0) : index + 3]]
        is_within_chemistry = "chemistry" in neighbours[:2] and "chemistry" in neighbours[3:]
        panel = "chemistry" if entry.panel in CHEMISTRY_NEIGHBOURS and is_within_chemistry else entry.panel
        if entry.key in ("BILDIR", "BILIND") and SHARED_BILIRUBIN.search(
            text, max(mention.start - 30, 0), mention.end
        ):
            yield ListedAnalyte(entries["BILI"], entries["BILI"].title, panel, excerpt)
        yield ListedAnalyte(
            entry, label if label[1:2].isupper() else label[0].upper() + label[1:], panel, excerpt
        )
        if entry.key == "BILI" and (
            kinds := BRACKETED_BILIRUBIN.match(text, mention.end - len(mention.text) + 9)
        ):
            for key, pattern in (("BILDIR", r"\bdirect"), ("BILIND", "indirect")):
                if re.search(pattern, kinds[0], re.I):
                    yield ListedAnalyte(entries[key], entries[key].title, panel, excerpt)


def _is_prose(mention: EntryMention, text: str) -> bool:
    """ "Blood" in "blood samples" names no test."""
    return mention.value.key == "UOCCBLD" and bool(
        re.match(
            r"(?i) (?:sampl|test|draw|chem|will|cell|collect|vol|count|for|is|and urine)",
            text[mention.end :][:12],
        )
    )
