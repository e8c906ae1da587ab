"""The study drugs, with the dose, route and frequency that the protocol states for each."""

import re
from collections import Counter
from dataclasses import dataclass

from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from documents.reading.facts.passages import Excerpt, Passage, ProtocolText
from documents.reading.model import Reading
from metricis.design.artifacts.schedule import StudyDrug
from metricis.design.library.entries import load_entries
from metricis.design.library.field_notation import build_choices
from metricis.design.library.selection import DRUG_NAME, select_entries

_DOSE = r"(?<![\w.])\d+(?:\.\d+)?[ -]?(?:mg|mcg|[µμu]g|g|IU|units)\b(?:/(?:kg|m2|m²|day))?(?!/)"
DOSE = re.compile(_DOSE)
DOSE_AFTER = re.compile(rf"(?i)[\s,(:]*(?:(?:at|a|dose|of|s\.c\.|IV|SC|oral)\s+)*({_DOSE})")
DOSE_BEFORE = re.compile(rf"(?i)({_DOSE})\s+(?:of\s+)?$")
DOSED_NAME = re.compile(rf"\b([A-Za-z][a-z]{{5,}}) {_DOSE}")
ROUTES = {
    "ORAL": r"\boral|\bby mouth|\bPO\b|\btablet|\bcapsule",
    "INTRAVENOUS": r"intravenous|\bIV\b|\bi\.v\.",
    "SUBCUTANEOUS": r"subcutaneous|\bSC\b|\bs\.c\.",
    "INTRAMUSCULAR": r"intramuscular|\bIM\b",
    "INTRAVITREAL": r"intravitreal|\bIVT\b",
    "TRANSDERMAL": r"transdermal",
    "TOPICAL": r"\btopical",
    "NASAL": r"nasal",
    "RESPIRATORY (INHALATION)": r"\binhal",
}
ROUTE = re.compile("|".join(f"({pattern})" for pattern in ROUTES.values()))
FREQUENCY = re.compile(
    r"(?i)\b(?:(?:once|twice|three times)[ -](?:daily|weekly|a day)|every (?:\w+ )?(?:weeks?|days?)|QD"
    r"|BID|TID|Q\d?W)\b"
)
# Text about earlier studies and dose reductions states other doses than the study's.
DESIGN_TITLE = re.compile(
    r"(?i)synopsis|summary|design|treatment|intervention|dos(?:e|ing|age)|administ|product|drug|arms?\b"
)
OTHER_TITLE = re.compile(
    r"(?i)rationale|justif|background|modif|reduc|prior|concomitant|overdose|adjust|clinical (?:studies"
    r"|experience)|prohibit|rescue"
)
NOT_A_DRUG = re.compile(
    r"(?i)^(?:placebo|receive|matching|either|approximately|followed|tablets?|capsules?|weekly|single|starting|maximum|cohort|treatment|then)$"
    r"|.*(?:chloride|rate|[lf]ate|sodium)$"
)
STRENGTH = re.compile(r"(?i)tablets?\b|capsules?\b|vials?\b")
CONTEXT_LENGTH = 90
MAX_OCCURRENCES = 150
MAX_DRUGS = 12


@dataclass(frozen=True)
class StatedDrug:
    drug: StudyDrug
    excerpt: Excerpt | None


def find_study_drugs(reading: Reading, protocol: ProtocolText) -> list[StatedDrug]:
    """A study drug is named by an arm, a dosing row or, if those name none, the title."""
    rows = [row.name for schedule in reading.schedules for row in schedule.activities if row.marks]
    dosing_rows = [
        name
        for name in dict.fromkeys(rows)
        if DRUG_NAME.search(name)
        and {e.key for e in select_entries(name).entries} & {"dosing", "drug_accountability"}
    ]
    labels = [*(arm.text for arm in reading.facts.arms), *dosing_rows]
    names = [name for label in labels for name in (*DRUG_NAME.findall(label), *DOSED_NAME.findall(label))]
    if not names and reading.facts.title:
        title = reading.facts.title.text
        names = DRUG_NAME.findall(title)[:1]
        names = re.findall(rf"([A-Za-z]{{6,}}) \((?:{DRUG_NAME.pattern})\)", title)[:1] or names
    distinct = {name.lower(): name for name in reversed(names) if not NOT_A_DRUG.match(name)}
    passages = [
        p for p in protocol.passages if DESIGN_TITLE.search(p.title) and not OTHER_TITLE.search(p.title)
    ]
    return [
        _describe_drug(name, labels, protocol, passages) for name in list(distinct.values())[::-1][:MAX_DRUGS]
    ]


def _find_adjacent_dose(text: str, start: int, end: int) -> str:
    match = DOSE_AFTER.match(text, end) or DOSE_BEFORE.search(text, max(start - 25, 0), start)
    return re.sub(r"(?<=\d)[ -]?(?=[a-zA-Zµμ])", " ", match[1], count=1) if match else ""


def _describe_drug(
    name: str, labels: list[str], protocol: ProtocolText, passages: list[Passage]
) -> StatedDrug:
    """The doses are those beside its name in `labels`, or else the one beside it most often in `passages`."""
    doses = [
        _find_adjacent_dose(label, *match.span())
        for label in labels
        for match in re.finditer(re.escape(name), label, re.I)
    ]
    dose_counts: Counter[str] = Counter()
    routes: Counter[str] = Counter()
    frequencies: Counter[str] = Counter()
    offsets: dict[str, tuple[Passage, int]] = {}
    for passage, offset in list(protocol.iter_occurrences(name.lower(), passages))[:MAX_OCCURRENCES]:
        end = offset + len(name)
        # The context stops at the next drug's name, whose route may differ.
        after = re.split(rf"\.\s+[A-Z]|{DRUG_NAME.pattern}", passage.text[end : end + CONTEXT_LENGTH])[0]
        before = " ".join(passage.text[max(offset - 20, 0) : offset].split()[-1:])
        if route := ROUTE.search(f"{before} {after}".replace("Oral", "oral").replace("Intra", "intra")):
            routes[list(ROUTES)[(route.lastindex or 1) - 1]] += 1
            offsets.setdefault("", (passage, offset))
        dose = _find_adjacent_dose(passage.text, offset, end)
        if dose and not STRENGTH.search(passage.text, max(offset - 25, 0), end + 30):
            dose_counts[dose] += 1
            offsets.setdefault(dose, (passage, offset))
            frequencies.update(" ".join(each.split()) for each in FREQUENCY.findall(after)[:1])
    common = [dose for dose, count in dose_counts.most_common(3) if 2 * count > max(2, *dose_counts.values())]
    doses = list(dict.fromkeys(filter(None, doses))) or common
    drug = StudyDrug(
        name=name if not name.islower() else name.capitalize(),
        dose=" or ".join(doses),
        route=max(routes, key=routes.__getitem__, default=""),
        frequency=max(frequencies, key=frequencies.__getitem__, default=""),
    )
    cited = next((offsets[key] for key in (*doses, "") if key in offsets), None)
    return StatedDrug(drug, cited[0].find_sentence(cited[1]) if cited else None)


def fit_dosing(form: PlannedForm, drugs: list[StatedDrug], is_blinded: bool) -> None:
    """A row that names no drug is for all of them. A blinded study's form does not offer a choice of drug."""
    named = [each for each in drugs if each.drug.name.lower() in form.row_text.lower()]
    chosen, draft = named or drugs, form.draft
    row_routes = [code for code, pattern in ROUTES.items() if re.search(pattern, form.row_text, re.I)]
    routes = row_routes or [each.drug.route for each in chosen]
    sources = [form.cite_excerpt(each.drug.name, each.excerpt) for each in chosen if each.excerpt]
    source = next(iter(sources), "Protocol: Schedule")
    if chosen:
        planned = "; ".join(
            " ".join(filter(None, (d.name, d.dose, d.route.lower(), d.frequency)))
            for d in (each.drug for each in chosen)
        )
        draft.update_field("ECDSTXT", help=f"The protocol plans: {planned}.", source=source)
        names = [each.drug.name for each in chosen]
        if (
            named
            and len(named) == len(re.split(r"/|\+| and | or ", re.sub(r"\(.*", "", form.row_text)))
            and not is_blinded
        ):
            draft.update_field(
                "ECTRT", data_type="choice", choices=build_choices(names), length=None, source=source
            )
    if routes and all(routes) and (named or row_routes):
        choices = build_choices([route.capitalize() for route in dict.fromkeys(routes)])
        draft.update_field("ECROUTE", choices=choices, code_list="", source=source)
    if "INTRAVENOUS" in routes or "infusion" in form.row_text.lower():
        draft.add_entry(load_entries()["infusion"])
    if {"SUBCUTANEOUS", "INTRAMUSCULAR", "INTRAVITREAL"} & set(routes) or re.search(
        "(?i)inject|vaccin", form.row_text
    ):
        draft.add_entry(load_entries()["injection"])
