"""Builds the rows of TA, TE, TI, TS and TV. A value that the design lacks is left blank and listed."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from textwrap import shorten, wrap
from typing import Any

from metricis.design.artifacts.objectives import Endpoint, Objective
from metricis.design.artifacts.schedule import Arm, EligibilityCriterion, StudyEventDef
from metricis.design.design import Design
from metricis.design.formatting import format_count
from metricis.exchange.epochs import find_epoch_term, group_visits_by_epoch, has_stated_periods
from metricis.exchange.identifiers import NameAllocator, make_identifier
from metricis.exchange.sdtm.transport import MAX_VALUE_LENGTH, to_ascii
from metricis.exchange.study_facts import find_blinding_schema, find_intervention_model, get_study_info
from metricis.exchange.timing import list_occurrence_days
from metricis.exchange.types import MAX_DOCUMENT_EXAMPLES, LossCollector
from metricis.exchange.usdm.terms import PHASES

Row = dict[str, Any]

BLANK_VALUE = "Left blank, as the design does not give it"
LEVEL_SUFFIXES = {"primary": ("PRIM", "PRI"), "secondary": ("SEC", "SEC"), "exploratory": ("EXP", "EXP")}
SEXES = {"both": "BOTH", "female": "F", "male": "M"}
PARAMETER_NAMES = {
    "ADAPT": "Adaptive Design",
    "ADDON": "Added on to Existing Treatments",
    "AGEMAX": "Planned Maximum Age of Subjects",
    "AGEMIN": "Planned Minimum Age of Subjects",
    "DOSE": "Dose per Administration",
    "DOSFRQ": "Dosing Frequency",
    "DOSU": "Dose Units",
    "FCNTRY": "Planned Country of Investigational Sites",
    "HLTSUBJI": "Healthy Subject Indicator",
    "INDIC": "Trial Disease/Condition Indication",
    "INTMODEL": "Intervention Model",
    "LENGTH": "Trial Length",
    "NARMS": "Planned Number of Arms",
    "OBJEXP": "Trial Exploratory Objective",
    "OBJPRIM": "Trial Primary Objective",
    "OBJSEC": "Trial Secondary Objective",
    "OUTMSEXP": "Exploratory Outcome Measure",
    "OUTMSPRI": "Primary Outcome Measure",
    "OUTMSSEC": "Secondary Outcome Measure",
    "PLANSUB": "Planned Number of Subjects",
    "RANDOM": "Trial is Randomized",
    "REGID": "Registry Identifier",
    "ROUTE": "Route of Administration",
    "SEXPOP": "Sex of Participants",
    "SPONSOR": "Clinical Study Sponsor",
    "STOPRULE": "Study Stop Rules",
    "TBLIND": "Trial Blinding Schema",
    "TCNTRL": "Control Type",
    "TDIGRP": "Diagnosis Group",
    "TINDTP": "Trial Intent Type",
    "TITLE": "Trial Title",
    "TPHASE": "Trial Phase Classification",
    "TRT": "Investigational Therapy or Treatment",
    "TTYPE": "Trial Type",
}
OPTIONAL_PARAMETERS = ("OBJEXP", "OBJSEC", "OUTMSEXP", "OUTMSSEC")
DOSE_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?([A-Za-zµμ]+(?:/[A-Za-z0-9]+)*)")


class TrialDesign:
    """`datasets` holds each domain's rows, without STUDYID and DOMAIN."""

    def __init__(self, design: Design) -> None:
        self.design, self.gaps = design, LossCollector(MAX_DOCUMENT_EXAMPLES)
        codes = NameAllocator(limit=20)
        self.arms = {
            arm.oid: {
                "ARMCD": codes.allocate(
                    make_identifier(arm.oid.removeprefix("ARM."), "ARM").upper()[:20].rstrip("_")
                ),
                "ARM": arm.name,
            }
            for arm in design.all(Arm)
        }
        self.datasets: dict[str, list[Row]] = {"TA": [], "TE": []}
        self._add_arms_and_elements()
        self.datasets |= {
            "TI": list(self._iter_criteria()),
            "TS": list(self._iter_summary()),
            "TV": self._build_visits(),
        }
        for domain, rows in self.datasets.items():
            if not rows:
                self.gaps.add("A dataset with no rows", domain)
            for row in rows:
                self._fit_values(domain, row)

    def _fit_values(self, domain: str, row: Row) -> None:
        for name, value in row.items():
            if not isinstance(value, str):
                continue
            text = row[name] = to_ascii(value)
            if text.count("?") > value.count("?"):
                self.gaps.add("Characters outside ASCII, written as ?", f"{domain}.{name}: {value[:60]}")
            if len(text) > MAX_VALUE_LENGTH:
                row[name] = shorten(text, MAX_VALUE_LENGTH, placeholder="...")
                self.gaps.add(
                    f"{name} cut to {MAX_VALUE_LENGTH} characters", row.get("IETESTCD") or text[:60]
                )

    def _add_arms_and_elements(self) -> None:
        """An element is an epoch. A treatment epoch has one element for each arm."""
        epochs = {
            period: scheduled
            for period, visits in group_visits_by_epoch(self.design).items()
            if (scheduled := [visit for visit in visits if visit.type == "scheduled"])
        }
        if epochs and not has_stated_periods(self.design):
            self.gaps.add("Epochs derived from the visit days, as no visit has a period", ", ".join(epochs))
        terms = {period: find_epoch_term(period) for period in epochs}
        term_counts, codes = Counter(terms.values()), NameAllocator(limit=8)
        elements: dict[str, Row] = {}
        for arm_oid, arm in (self.arms or {"": {"ARMCD": "", "ARM": ""}}).items():
            in_arm = (
                (p, [v for v in visits if not v.arms or arm_oid in v.arms]) for p, visits in epochs.items()
            )
            path = [(period, visits) for period, visits in in_arm if visits]
            for order, ((period, visits), following) in enumerate(zip_longest(path, path[1:]), 1):
                term = terms[period]
                is_per_arm = len(self.arms) > 1 and (term is None or "TREATMENT" in term[2])
                name = f"{period}: {arm['ARM']}" if is_per_arm else period
                if name not in elements:
                    stem = make_identifier(period, "E").upper().replace("_", "")
                    code = f"{stem[:5]}{list(self.arms).index(arm_oid) + 1}" if is_per_arm else stem[:8]
                    timing = _build_element_timing(visits, following[1][0] if following else None)
                    elements[name] = {"ETCD": codes.allocate(code), "ELEMENT": name, **timing}
                epoch = term[2] if term and term_counts[term] == 1 else period.upper()
                element = {"ETCD": elements[name]["ETCD"], "ELEMENT": name, "EPOCH": epoch}
                self.datasets["TA"].append(arm | {"TAETORD": order} | element)
        self.datasets["TE"] = list(elements.values())
        if elements:
            self.gaps.add(f"{BLANK_VALUE}: TA.TABRANCH and TA.TATRANS", "Every row")
        if elements and not self.arms:
            self.gaps.add(f"{BLANK_VALUE}: TA.ARMCD and TA.ARM", "The design has no arms")

    def _iter_criteria(self) -> Iterator[Row]:
        codes, counts = NameAllocator(limit=8), Counter[str]()
        for criterion in sorted(self.design.all(EligibilityCriterion), key=lambda c: c.kind != "inclusion"):
            counts[criterion.kind] += 1
            match = re.fullmatch(r"\W*(\d{1,3})([A-Za-z]?)\W*", criterion.number, re.ASCII)
            number = f"{int(match[1]):02}{match[2].upper()}" if match else f"{counts[criterion.kind]:02}"
            yield {
                "IETESTCD": codes.allocate(f"{criterion.kind[:4].upper()}{number}"),
                "IETEST": criterion.text,
                "IECAT": criterion.kind.upper(),
            }

    def _iter_summary(self) -> Iterator[Row]:
        values = self._collect_parameter_values()
        for code, name in PARAMETER_NAMES.items():
            texts = list(dict.fromkeys(str(value) for value in values.get(code, []) if value))
            if not texts and code not in OPTIONAL_PARAMETERS:
                self.gaps.add(f"{BLANK_VALUE}: TS parameters", f"{code}, {name}")
                texts = [""]
            for sequence, text in enumerate(texts, 1):
                parts = wrap(to_ascii(text), MAX_VALUE_LENGTH, break_on_hyphens=False) or [""]
                columns = {f"TSVAL{index or ''}": part for index, part in enumerate(parts)}
                yield {
                    "TSSEQ": sequence,
                    "TSPARMCD": code,
                    "TSPARM": name,
                    "TSVALNF": "" if text else "NI",
                } | columns

    def _collect_parameter_values(self) -> dict[str, list[Any]]:
        design, info = self.design, get_study_info(self.design)
        model, blinding, phase = (
            find_intervention_model(design),
            find_blinding_schema(info),
            PHASES.get(info.phase),
        )
        doses = [match for drug in info.drugs for match in DOSE_AMOUNT.finditer(drug.dose)]
        is_randomized = re.search(r"(?<![\w-])(?<!non )randomi[sz]ed", info.name, re.IGNORECASE)
        scheduled = [visit for visit in design.visits if visit.type == "scheduled"]
        # A study with an undated or open-ended visit after screening has no fixed length.
        days = [list_occurrence_days(v) for v in scheduled if "screen" not in f"{v.name} {v.period}".lower()]
        length = max(day[-1] for day in days) if days and all(days) else 0
        values: dict[str, list[Any]] = {
            "AGEMIN": [info.minimum_age is not None and f"P{info.minimum_age}Y"],
            "AGEMAX": [info.maximum_age is not None and f"P{info.maximum_age}Y"],
            "DOSE": [match[1] for match in doses],
            "DOSU": [match[2] for match in doses],
            "DOSFRQ": [drug.frequency for drug in info.drugs],
            "FCNTRY": list(info.countries),
            "INTMODEL": [model and model[2]],
            "LENGTH": [length > 0 and (f"P{length}D" if length % 7 else f"P{length // 7}W")],
            "NARMS": [len(self.arms)],
            "PLANSUB": [info.estimated_enrollment],
            "RANDOM": [is_randomized and "Y"],
            "ROUTE": [drug.route for drug in info.drugs],
            "SEXPOP": [SEXES.get(info.sex)],
            "SPONSOR": [info.sponsor],
            "TBLIND": [blinding and blinding[2]],
            "TITLE": [info.name],
            "TPHASE": [phase[1].upper() if phase else info.phase],
            "TRT": [drug.name for drug in info.drugs if drug.name.lower() != "placebo"],
        }
        for level, (objective_suffix, endpoint_suffix) in LEVEL_SUFFIXES.items():
            values[f"OBJ{objective_suffix}"] = [o.text for o in design.all(Objective) if o.level == level]
            values[f"OUTMS{endpoint_suffix}"] = [e.text for e in design.all(Endpoint) if e.level == level]
        return values

    def _build_visits(self) -> list[Row]:
        visits = [visit for visit in self.design.visits if visit.type != "common"]
        numbers, names, rows = _assign_visit_numbers(visits), NameAllocator(), []
        for visit, number in zip(visits, numbers, strict=True):
            days: list[int | None] = [*list_occurrence_days(visit)] or [visit.target_day]
            rule = self._describe_start_rule(visit)
            if not rule:
                self.gaps.add(f"{BLANK_VALUE}: TV.TVSTRL", visit.name)
            for index, day in enumerate(days):
                name = visit.name.upper() + (f" ({index + 1} OF {len(days)})" if len(days) > 1 else "")
                row = {
                    "VISITNUM": round(number + index / 1000, 3),
                    "VISIT": names.allocate(name),
                    "VISITDY": None if day is None else day + (day >= 0),  # SDTM has no day 0
                    "TVSTRL": f"{format_count(visit.repeat_every_days or 0, 'day')} after the previous one"
                    if index
                    else rule,
                }
                rows += [row | self.arms.get(arm_oid, {}) for arm_oid in visit.arms or [""]]
        if rows:
            self.gaps.add(f"{BLANK_VALUE}: TV.TVENRL", "Every row")
        return rows

    def _describe_start_rule(self, visit: StudyEventDef) -> str:
        anchor = self.design.get(StudyEventDef, visit.anchor_event_oid)
        origin, days = anchor.name if anchor else visit.anchor, visit.anchor_offset_days
        if not origin and visit.target_day is not None:
            origin, days = "study day 1", visit.target_day
        if not origin:
            return ""
        rule = (
            f"{format_count(abs(days), 'day')} {'after' if days > 0 else 'before'} {origin}"
            if days
            else f"At {origin}"
        )
        limits = [
            f"{s}{n}" for s, n in (("-", visit.window_before), ("+", visit.window_after)) if n is not None
        ]
        rule += f" ({'/'.join(limits)} days)" if limits else ""
        if visit.repeat_every_days and not list_occurrence_days(visit):
            rule += f", then every {format_count(visit.repeat_every_days, 'day')}"
        return rule


def _build_element_timing(visits: list[StudyEventDef], following: StudyEventDef | None) -> Row:
    """`following` is the first visit of the next element, if there is one."""
    last_days = list_occurrence_days(visits[-1])
    start, end = (
        visits[0].target_day,
        following.target_day if following else last_days[-1] if last_days else None,
    )
    is_timed = start is not None and end is not None and end > start
    return {
        "TESTRL": f"Start of visit {visits[0].name}",
        "TEENRL": f"Start of visit {following.name}" if following else f"End of visit {visits[-1].name}",
        "TEDUR": f"P{(end or 0) - (start or 0)}D" if is_timed else "",
    }


def _assign_visit_numbers(visits: list[StudyEventDef]) -> list[float]:
    """Uses the printed numbers if the scheduled visits all have one and they ascend, and otherwise counts."""
    printed = [
        re.fullmatch(r"(?:V|Visit )?(\d{1,6}(?:\.\d)?)", v.number) for v in visits if v.type == "scheduled"
    ]
    numbers = [float(match[1]) for match in printed if match]
    if not numbers or len(numbers) < len(printed) or numbers != sorted(set(numbers)):
        numbers = [float(number) for number in range(1, len(printed) + 1)]
    scheduled = iter(numbers)
    unscheduled = iter(range(int(max(numbers, default=0)) // 100 * 100 + 101, 10**7))
    return [next(scheduled) if visit.type == "scheduled" else next(unscheduled) for visit in visits]
