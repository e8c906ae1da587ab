"""Matching the EDC's visits to the design's."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.design import Design
from metricis.text.names import ABBREVIATIONS_BEFORE_NUMBER, split_words

# Two visits with one number are the same only if their planned days are also this close.
NUMBER_TOLERANCE_DAYS = 7
ABBREVIATIONS = ABBREVIATIONS_BEFORE_NUMBER | {"wk": "week"}
UNITS = ("week", "day", "month", "cycle")


@dataclass
class SourceVisit:
    """A visit as the EDC names it. `event_oid` is blank until it is matched, and `how` says by what."""

    name: str
    number: str = ""
    planned_day: float | None = None
    rows: int = 0
    event_oid: str = ""
    how: str = ""

    @property
    def offsets(self) -> set[float]:
        """SDTM has no day 0, so its day 15 is offset 14. Many EDCs write 14 for it all the same."""
        day = self.planned_day
        return set() if day is None else {day, day - 1 if day > 0 else day}


@lru_cache(maxsize=8192)
def tokenize_visit_name(name: str) -> tuple[str, ...]:
    """ "Wk 02" and "WEEK2" are alike, but "Day -1" and "Day 1" are not."""
    words = (word for word in split_words(name) if word not in "<>≤≥+")
    return tuple(ABBREVIATIONS.get(word) or re.sub(r"^(-?)0+(?=\d)", r"\1", word) for word in words)


def _parse_timing(name: str) -> dict[str, str]:
    found = tokenize_visit_name(name)
    return {unit: found[found.index(unit) + 1] for unit in UNITS if unit in found[:-1]}


def _has_conflicting_timing(source: SourceVisit, visit: StudyEventDef) -> bool:
    source_timing, design_timing = (
        _parse_timing(source.name),
        _parse_timing(visit.label) | _parse_timing(visit.name),
    )
    if "unscheduled" in tokenize_visit_name(source.name) or any(
        source_timing[u] != design_timing[u] for u in source_timing.keys() & design_timing.keys()
    ):
        return True
    if source.planned_day is None or visit.target_day is None:
        return False
    return abs(source.planned_day - visit.target_day) > NUMBER_TOLERANCE_DAYS


def _matches_name(source: SourceVisit, visit: StudyEventDef) -> bool:
    return tokenize_visit_name(source.name) == tokenize_visit_name(visit.name)


def _matches_label(source: SourceVisit, visit: StudyEventDef) -> bool:
    number = f"visit {visit.number}" if visit.number[:1].isdigit() else visit.number
    spellings = (visit.label, number, f"{number} {visit.label}", f"{visit.name} {visit.label}", visit.oid)
    return tokenize_visit_name(source.name) in map(tokenize_visit_name, filter(None, spellings))


def _matches_number(source: SourceVisit, visit: StudyEventDef) -> bool:
    printed = tuple(word for word in tokenize_visit_name(visit.number) if word != "visit")
    # A number alone is weak evidence, as an EDC may count its visits otherwise than the protocol does.
    supported = bool(source.offsets and visit.target_day is not None) or source.name == source.number
    supported = supported or bool(
        set(tokenize_visit_name(source.name)) & set(tokenize_visit_name(visit.name)) - {"visit", *UNITS}
    )
    return printed == (source.number,) and supported and not _has_conflicting_timing(source, visit)


def _matches_day(source: SourceVisit, visit: StudyEventDef) -> bool:
    return visit.target_day in source.offsets and not _has_conflicting_timing(source, visit)


def sort_source_visits(sources: Sequence[SourceVisit], oids: Sequence[str]) -> list[SourceVisit]:
    """By the EDC's numbers or, without them, as the design has the visits. The unmatched then come last."""
    index_by_oid = {oid: index for index, oid in enumerate(oids)}

    def get_sort_key(source: SourceVisit) -> tuple[float, int, list[str]]:
        number = float(source.number) if source.number.replace(".", "", 1).isdecimal() else 0
        return (
            number,
            index_by_oid.get(source.event_oid, len(index_by_oid)),
            [w.zfill(9) for w in tokenize_visit_name(source.name)],
        )

    return sorted(sources, key=get_sort_key)


VisitMatchRule = Callable[[SourceVisit, StudyEventDef], bool]


def match_visits(
    sources: Sequence[SourceVisit],
    designs: Sequence[Design],
    chosen: Mapping[str, str],
    stored: Mapping[str, str] | None = None,
) -> None:
    """Fills in each source's match. `chosen` is what a person mapped, by name; a blank OID is "no match".

    `stored` is what visits of each name are matched to already, which a thinner export must not undo.
    Names are sought in every version. Numbers and days are sought only in the first, as amendments
    reuse them, and only among visits that nothing else has claimed. A tie matches nothing.
    """
    known = {visit.oid: visit for design in designs for visit in design.visits}
    combined_design = Design(known.values())
    for source in sources:
        if (oid := chosen.get(source.name)) is not None and (not oid or oid in known):
            source.event_oid, source.how = oid, "chosen"
    passes: list[tuple[str, VisitMatchRule, Design]] = [
        ("name", _matches_name, design) for design in reversed(designs)
    ]
    passes += [("name", _matches_label, design) for design in designs]
    passes += [("earlier import", lambda s, v: (stored or {}).get(s.name) == v.oid, combined_design)]
    passes += [("number", _matches_number, designs[0]), ("day", _matches_day, designs[0])]
    for how, rule, design in passes:
        is_shared = how not in ("number", "day")
        taken = set() if is_shared else {source.event_oid for source in sources}
        unclaimed = [visit for visit in design.visits if visit.oid not in taken]
        found = [(s, [visit.oid for visit in unclaimed if rule(s, visit)]) for s in sources if not s.how]
        claims = [oid for _, oids in found for oid in oids]
        for source, oids in found:
            if len(oids) == 1 and (is_shared or claims.count(oids[0]) == 1):
                source.event_oid, source.how = oids[0], how
