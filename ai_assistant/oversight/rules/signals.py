"""Detects safety signals by term, arm and site.

Every rate is participants with an event over participants exposed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from ai_assistant.oversight.rules import statistics
from ai_assistant.oversight.rules.settings_schemas import EVENT_KIND_LABELS, SafetySettings, StoppingRule
from ai_assistant.oversight.rules.sites import SiteRate, compare_sites
from ai_assistant.oversight.rules.statistics import Proportion
from ai_assistant.oversight.rules.susar import normalize_text
from ai_assistant.oversight.rules.terms import build_term_key, find_misspelled_term, list_narrower_terms

ANY_EVENT, ALL_EXPOSED, OTHER_ARMS = "Any adverse event", "All exposed", "the other arms"
MIN_CLUSTER_SIZE = 3
MAX_TERMS_NAMED = 3


class ExposedParticipant(NamedTuple):
    arm: str
    site: str
    died: bool = False


class SafetyEvent(NamedTuple):
    person: Hashable
    term: str
    body_system: str = ""
    serious: bool = False
    fatal: bool = False
    grade: int | None = None
    coded: bool = True
    is_emergent: bool = True


@dataclass(frozen=True)
class ArmContrast:
    """One arm against its comparator. `q` is None when the term is too rare to test."""

    arm: str
    share: Proportion
    against: str
    other: Proportion
    interval: tuple[float, float]
    p: float
    q: float | None
    signal: bool

    @property
    def difference(self) -> float:
        return self.share.rate - self.other.rate


@dataclass
class TermIncidence:
    """A term or, with `overall`, a kind of event such as any serious one."""

    term: str
    overall: bool
    coded: bool
    total: Proportion
    by_arm: dict[str, Proportion]
    contrasts: list[ArmContrast] = field(default_factory=list)


@dataclass(frozen=True)
class StoppingBoundary:
    rule: StoppingRule
    arm: str
    share: Proportion
    chance: float
    is_matched: bool = True

    @property
    def met(self) -> bool | None:
        """None if the rule's term matches no recorded event, which is no evidence that it is not met."""
        if not self.is_matched:
            return None
        enough = self.share.hits > 0 and self.share.total >= self.rule.min_participants
        return enough and self.chance >= self.rule.probability


@dataclass(frozen=True)
class SiteCluster:
    """A term whose incidence at one site is far higher than at the others."""

    term: str
    site: str
    share: Proportion
    others: Proportion
    corrected_p: float


@dataclass
class SafetyAnalysis:
    """`gaps` names the data that was needed and is missing."""

    exposed: int
    events: int
    arms: dict[str, int]
    control: str
    pre_dose_event_count: int = 0
    rows: list[TermIncidence] = field(default_factory=list)
    boundaries: list[StoppingBoundary] = field(default_factory=list)
    sites: dict[str, list[SiteRate]] = field(default_factory=dict)
    clusters: list[SiteCluster] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


class EventIndex:
    """The sets of participants with each term, body system and kind of event."""

    def __init__(
        self, participants: Mapping[Hashable, ExposedParticipant], events: Iterable[SafetyEvent]
    ) -> None:
        self.terms: dict[str, set[Hashable]] = defaultdict(set)
        self.systems: dict[str, set[Hashable]] = defaultdict(set)
        self.kinds: dict[str, set[Hashable]] = {
            kind: set() for kind in ("any", "serious", "death", "grade_3")
        }
        self.events = self.unexposed_event_count = self.pre_dose_event_count = self.ungraded = 0
        self.recorded_terms: set[str] = set()
        spellings = set()
        for person, term, system, serious, fatal, grade, coded, is_emergent in events:
            self.recorded_terms.update((term, system))
            if person not in participants:
                self.unexposed_event_count += 1
                continue
            if not (is_emergent or fatal):
                self.pre_dose_event_count += 1
                continue
            self.events += 1
            self.ungraded += grade is None
            spellings.add((term, coded))
            self.terms[build_term_key(term)].add(person)
            self.systems[build_term_key(system)].add(person)
            if serious or fatal:
                self.kinds["serious"].add(person)
            if fatal:
                self.kinds["death"].add(person)
            if grade and grade >= 3:
                self.kinds["grade_3"].add(person)
        self.kinds["any"].update(*self.terms.values())
        dead = {key for key, person in participants.items() if person.died}
        self.deaths_without_event_count = len(dead - self.kinds["death"])
        self.kinds["death"] |= dead
        self.recorded_keys = set(map(build_term_key, self.recorded_terms))
        self.names = {build_term_key(term): term for term, _ in sorted(spellings, reverse=True)}
        self.coded = {build_term_key(term) for term, coded in spellings if coded}

    def get_participants_for_rule(self, rule: StoppingRule) -> Set[Hashable]:
        if rule.counts != "term":
            return self.kinds[rule.counts]
        key = build_term_key(rule.term)
        return self.terms.get(key, set()) | self.systems.get(key, set())

    def is_matched(self, rule: StoppingRule) -> bool:
        return rule.counts != "term" or build_term_key(rule.term) in self.recorded_keys


def analyze_safety_signals(
    participants: Mapping[Hashable, ExposedParticipant],
    events: Iterable[SafetyEvent],
    settings: SafetySettings,
) -> SafetyAnalysis:
    event_index = EventIndex(participants, events)
    arms = dict(sorted(Counter(person.arm for person in participants.values() if person.arm).items()))
    analysis = SafetyAnalysis(
        len(participants), event_index.events, arms, _find_control_arm(arms, settings.control_arm)
    )
    analysis.pre_dose_event_count = event_index.pre_dose_event_count
    analysis.gaps = _list_data_gaps(analysis, event_index, settings)
    if not participants:
        return analysis

    members = {arm: {key for key, person in participants.items() if person.arm == arm} for arm in arms}

    def compute_shares_by_arm(affected: Set[Hashable]) -> dict[str, Proportion]:
        return {arm: Proportion(len(affected & members[arm]), size) for arm, size in arms.items()}

    kinds = {ANY_EVENT: "any", EVENT_KIND_LABELS["serious"]: "serious", EVENT_KIND_LABELS["death"]: "death"}
    groups = [(name, True, True, event_index.kinds[kind]) for name, kind in kinds.items()]
    terms = sorted(event_index.terms.items(), key=lambda item: (-len(item[1]), item[0]))
    groups += [(event_index.names[key], False, key in event_index.coded, affected) for key, affected in terms]
    analysis.rows = [
        TermIncidence(
            name,
            overall,
            coded,
            Proportion(len(affected), len(participants)),
            compute_shares_by_arm(affected),
        )
        for name, overall, coded, affected in groups
    ]
    _add_arm_contrasts(analysis, settings.false_discovery_rate)

    for rule in settings.stopping_rules:
        affected = event_index.get_participants_for_rule(rule)
        shares = (compute_shares_by_arm(affected) if len(arms) > 1 else {}) | {
            ALL_EXPOSED: Proportion(len(affected), len(participants))
        }
        analysis.boundaries += [
            StoppingBoundary(
                rule,
                arm,
                share,
                statistics.compute_posterior_exceedance(share, rule.rate),
                event_index.is_matched(rule),
            )
            for arm, share in shares.items()
        ]

    sizes = Counter(person.site for person in participants.values())
    for name in (ANY_EVENT, EVENT_KIND_LABELS["serious"]):
        counts = Counter(participants[person].site for person in event_index.kinds[kinds[name]])
        analysis.sites[name] = compare_sites(
            {site: Proportion(counts[site], size) for site, size in sizes.items()}
        )
    analysis.clusters = _find_site_clusters(participants, event_index, sizes, settings.false_discovery_rate)
    return analysis


def _find_control_arm(arms: Iterable[str], configured_name: str) -> str:
    """Return the arm matching `configured_name` or, if that is empty, the only arm with a usual
    control name.
    """
    if configured_name:
        return next((arm for arm in arms if normalize_text(arm) == normalize_text(configured_name)), "")
    control_pattern = (
        r"(matching |matched )?(placebo|pbo|control|sham|vehicle|(standard( of)?|usual) care)( arm| group)?"
    )
    named = [arm for arm in arms if re.fullmatch(control_pattern, normalize_text(arm))]
    return named[0] if len(named) == 1 else ""


def _list_data_gaps(analysis: SafetyAnalysis, event_index: EventIndex, settings: SafetySettings) -> list[str]:
    gaps = []
    if not analysis.exposed:
        gaps.append("Nobody is recorded as exposed, so no rate can be worked out.")
    elif not event_index.events:
        gaps.append("No treatment-emergent event is recorded. Check that the events are loaded.")
    if unassigned := analysis.exposed - sum(analysis.arms.values()):
        gaps.append(f"Exposed participants with no arm, and so in no comparison: {unassigned:,}.")
    if event_index.unexposed_event_count:
        gaps.append(
            "Events left out because the participant is not recorded as exposed: "
            f"{event_index.unexposed_event_count:,}."
        )
    if settings.control_arm and analysis.arms and not analysis.control:
        gaps.append(
            "Nobody is in the control arm that the settings name. Each arm is compared with the rest."
        )
    if event_index.ungraded and any(rule.counts == "grade_3" for rule in settings.stopping_rules):
        gaps.append(f"Events with no grade, which a stopping rule needs: {event_index.ungraded:,}.")
    if event_index.deaths_without_event_count:
        gaps.append(
            f"Deaths counted that have no fatal adverse event: {event_index.deaths_without_event_count:,}."
        )
    for rule in settings.stopping_rules:
        if not event_index.is_matched(rule):
            gaps.append(describe_unmatched_term(rule.term, event_index.recorded_terms))
    return gaps


def describe_unmatched_term(term: str, recorded_terms: Set[str]) -> str:
    misspelled = find_misspelled_term(term, recorded_terms)
    similar = [misspelled] if misspelled else list_narrower_terms(term, recorded_terms)[:MAX_TERMS_NAMED]
    advice = (
        f"the events have {', '.join(f'“{name}”' for name in similar)}"
        if similar
        else "check that it is the preferred term or body system as the study codes it"
    )
    return f"The stopping rule for “{term}” matches no recorded event: {advice}."


def _add_arm_contrasts(analysis: SafetyAnalysis, level: float) -> None:
    """With no control, each arm is compared with the others together."""
    tests = []
    for row in analysis.rows if len(analysis.arms) > 1 else []:
        everyone = statistics.sum_proportions(list(row.by_arm.values()))
        for arm, share in row.by_arm.items():
            if arm != analysis.control:
                tests.append((row, arm, share, row.by_arm.get(analysis.control) or everyone.exclude(share)))
    if not tests:
        return
    pairs = [(share, other) for _, _, share, other in tests]
    p_values = [statistics.compute_fisher_p_value(*pair) for pair in pairs]
    results = zip(
        statistics.compute_newcombe_intervals(pairs),
        p_values,
        statistics.compute_q_values(pairs, p_values, level),
        strict=True,
    )
    for (row, arm, share, other), (interval, p, q) in zip(tests, results, strict=True):
        rest = [name for name in analysis.arms if name != arm]
        against = analysis.control or (rest[0] if len(rest) == 1 else OTHER_ARMS)
        signal = q is not None and q <= level and share.rate > other.rate
        row.contrasts.append(ArmContrast(arm, share, against, other, interval, p, q, signal))


def _find_site_clusters(
    participants: Mapping[Hashable, ExposedParticipant],
    event_index: EventIndex,
    sizes: Counter[str],
    level: float,
) -> list[SiteCluster]:
    """Bonferroni-corrected over every term and site, since the pairs worth testing are picked by the data."""
    common = {
        key: affected for key, affected in event_index.terms.items() if len(affected) >= MIN_CLUSTER_SIZE
    }
    tests = []
    for key, affected in sorted(common.items()):
        for site, count in sorted(Counter(participants[person].site for person in affected).items()):
            share = Proportion(count, sizes[site])
            others = Proportion(len(affected), len(participants)).exclude(share)
            if count >= MIN_CLUSTER_SIZE and others.total and share.rate >= 2 * others.rate:
                tests.append((event_index.names[key], site, share, others))
    if not tests:
        return []
    corrected = [
        p * len(common) * len(sizes)
        for p in statistics.compute_one_sided_p_values([test[2:] for test in tests])
    ]
    return [SiteCluster(*test, p) for test, p in zip(tests, corrected, strict=True) if p <= level]
