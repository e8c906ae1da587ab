"""The words that qualify one record: its seriousness, severity, causality, outcome and onset."""

import re
from typing import Any

from ai_assistant.plans.parser.patterns import (
    CAUSALITY,
    CAUSED,
    COUNTED,
    FIRST_DOSE,
    FLAG,
    FLAGGED,
    HOSPITALISATION,
    IS_YES,
    MEETING,
    NUMBER,
    OR,
    RELATED,
    RELATED_LEVELS,
    SEVERITIES,
    SEVERITY,
    STARTING,
    STUDY,
    TO_DRUG,
)
from metricis.text.numbers import parse_number


def _read_number(text: str) -> int:
    match = re.search(rf"(?i)(?<![a-z\d]){NUMBER}(?![a-z\d])", text)
    return int(parse_number(match[0]) or 1) if match else 1


def _read_severity(text: str) -> dict[str, Any]:
    levels = re.findall("|".join(SEVERITIES), text.upper())
    if re.search(r"(?i)at least|or (worse|higher|greater|above)", text):
        levels = SEVERITIES[SEVERITIES.index(levels[0]) :]
    elif re.search(r"(?i)\bto\b", text):
        levels = SEVERITIES[SEVERITIES.index(levels[0]) : SEVERITIES.index(levels[-1]) + 1] or levels
    return {"values": levels}


def _read_causality(text: str) -> dict[str, Any]:
    names = {"poss": "possible", "prob": "probable", "defi": "definite", "remo": "remote", "unli": "unlikely"}
    levels = [names[word[:4]] for word in re.findall(CAUSALITY, text.lower())] + ["none"] * (
        "none" in text.lower()
    )
    if "at least" in text.lower():
        levels = RELATED_LEVELS[RELATED_LEVELS.index(levels[0]) :]
    return {"causality": levels}


def _read_grades(text: str) -> dict[str, Any]:
    grades = [int(digit) for digit in re.findall(r"\d", text)]
    if re.search(r"(?i)\+|≥|>=|or [a-z]", text):
        return {"grades": list(range(grades[0], 6))}
    return {"grades": list(range(min(grades), max(grades) + 1)) if re.search("-|to", text) else grades}


def _read_first_days(text: str) -> dict[str, Any]:
    return {"from_day": 1, "to_day": _read_number(text) * (7 if "week" in text.lower() else 1)}


def _read_study_day(text: str) -> dict[str, Any]:
    day, words = _read_number(text), text.lower()
    if "after" in words:
        return {"from_day": day + ("on or" not in words)}
    if "before" in words:
        return {"to_day": day - ("on or" not in words)}
    return {"to_day": day} if "by " in words else {"from_day": day, "to_day": day}


QUALIFIERS: list[tuple[Any, str]] = [
    ({"serious": True}, r"serious"),
    (
        {"seriousness": ["hospitalisation"]},
        rf"(?:{MEETING} )?(?:the )?hospitali[sz]ation (?:seriousness |serious )?criteri(?:on|a)",
    ),
    (
        {"seriousness": ["life_threatening"]},
        rf"(?:{MEETING} )?(?:the )?life[ -]?threatening (?:seriousness )?criteri(?:on|a)",
    ),
    (
        {"outcome": ["resolved"]},
        r"(?:from which )?they (?:fully )?recovered(?: from)?|got better|"
        r"(?:since|later|eventually|fully) resolved",
    ),
    (
        {"outcome": ["unresolved"]},
        r"(?:never|not) (?:g[eo]t better|clear(?:ed)? up|go away|went away)|yet to resolve|still going",
    ),
    ({"seriousness": ["death"]}, r"killed them|proved fatal|they died (?:of|from)"),
    ({"seriousness": ["hospitalisation"]}, r"hospitali[sz]ation was (?:required|needed)"),
    ({"non_serious": True}, r"non[ -]?serious|not serious"),
    (
        {"seriousness": ["flagged"]},
        rf"{FLAGGED} (?:serious|an sae)|serious[ -]flagged|"
        r"(?:the )?serious(?:ness)? flag(?: set)?(?: (?:to|=|of) y(?:es)?)?"
        r"|(?:aeser|serious) ?= ?['\"]?y(?:es)?['\"]?",
    ),
    (
        {"seriousness": ["flagged"]},
        r"(?:per|by|according to|based on|using) (?:the )?(?:aeser(?: flag)?|serious flag)",
    ),
    ({"seriousness": ["life_threatening"]}, rf"life[ -]?threatening(?: {FLAG})?|aeslife{IS_YES}"),
    ({"seriousness": ["hospitalisation"]}, rf"hospitali[sz]ation {FLAG}|aeshosp{IS_YES}"),
    ({"seriousness": ["death"]}, rf"aesdth{IS_YES}|aeout ?= ?fatal"),
    (
        {"seriousness": ["hospitalisation"]},
        rf"{CAUSED} {HOSPITALISATION}|(?:put|landed|sent) them (?:in|to) (?:the )?hospital",
    ),
    (
        {"seriousness": ["disability"]},
        rf"disabling|{CAUSED} (?:an? )?(?:persistent |significant |or )*(?:disability(?:{OR}incapacity)?|"
        r"incapacity)",
    ),
    ({"seriousness": ["congenital_anomaly"]}, rf"{CAUSED} (?:an? )?(?:congenital anomaly|birth defect)"),
    ({"seriousness": ["medically_important"]}, r"medically (?:important|significant)"),
    ({"seriousness": ["cancer"]}, r"involv(?:ed|ing) cancer"),
    (
        {"seriousness": ["death"]},
        rf"fatal(?: outcome)?|{CAUSED} death|outcome(?: of| was| is| ?=)? ?(?:fatal|death)",
    ),
    (
        _read_severity,
        rf"(?:(?:severity|intensity|aesev)(?: of| was| is| ?=)? ?)?{SEVERITY}(?:(?:{OR}|"
        rf"[ -]to[ -]){SEVERITY})*"
        rf"(?: or (?:worse|higher|greater|above))?(?: (?:in )?(?:severity|intensity))?|at least {SEVERITY}",
    ),
    (
        _read_grades,
        r"grade ?(?:≥|>=)? ?[1-5](?:(?: ?[-/] ?| or | to )[1-5])*(?:\+| or (?:higher|above|worse))?",
    ),
    (
        _read_causality,
        rf"{CAUSALITY}(?:(?:[ -]related)?{OR}{CAUSALITY})*(?:[ -](?:to be )?{RELATED}| (?:causality|"
        rf"relationship{TO_DRUG}))"
        rf"|(?:causality|relationship{TO_DRUG}|relatedness|aerel)(?: of| was| is| assessed as| ?=)? ?"
        rf"(?:{CAUSALITY}|none)(?:{OR}{CAUSALITY})*|at least (?:possibly|probably) {RELATED}",
    ),
    ({"causality": RELATED_LEVELS}, RELATED),
    ({"causality": ["none"], "is_unrelated": True}, rf"(?:un|not |non-?){RELATED}"),
    (
        {"outcome": ["resolved"]},
        r"(?:outcome(?: of| was| is| ?=)? ?)?(?:resolved|recovered)(?: ?/ ?(?:resolved|"
        r"recovered))?(?: outcome)?"
        r"|cleared up|went away",
    ),
    (
        {"outcome": ["unresolved"]},
        r"(?:outcome(?: of| was| is| ?=)? ?)?(?:still )?(?:unresolved|ongoing|(?:not(?: yet)?|never) "
        r"(?:resolved?|recover(?:ed)?)(?: ?/ ?not (?:resolved|recovered))?)(?: outcome)?",
    ),
    ({"outcome": ["resolving"]}, r"resolving|recovering(?:/resolving)?"),
    (
        {"onset": "treatment_emergent"},
        rf"treatment[ -]emergent|{STARTING}(?:on or )?after {FIRST_DOSE}",
    ),
    ({"onset": "pre_treatment"}, rf"pre[ -]?(?:treatment|dose)|{STARTING}(?:before|prior to) {FIRST_DOSE}"),
    (
        _read_first_days,
        rf"{STARTING}(?:in|within|during) (?:the |their )?first (?:{NUMBER} )?(?:day|week)s?"
        rf"(?: (?:of|on) (?:treatment|dosing|{STUDY}))?"
        rf"|{STARTING}within {NUMBER} (?:day|week)s? (?:of|after) {FIRST_DOSE}",
    ),
    (_read_study_day, rf"{STARTING}(?:on|by|(?:on or )?(?:before|after)) (?:study )?day {NUMBER}"),
    (
        lambda text: {"min_records": _read_number(text)},
        rf"(?:at least |>= ?|≥ ?){NUMBER}{COUNTED}|{NUMBER}(?:\+| or more){COUNTED}",
    ),
    (lambda text: {"min_records": _read_number(text) + 1}, rf"(?:more than |> ?){NUMBER}{COUNTED}"),
    ({"min_records": 2}, rf"multiple{COUNTED}"),
]
"""What may be said of one record. A callable computes the limits from the matched text."""
