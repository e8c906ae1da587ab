"""From eligibility criteria to a checklist, and to warnings on the fields that they set limits for."""

import re
from collections.abc import Iterator, Sequence

from ai_assistant.tasks.ingestion.forms.plan import PlannedForm
from metricis.design.artifacts.forms import FormField
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.formatting import format_number
from metricis.design.library.field_notation import YES_NO, EditCheck, FieldDefinition
from metricis.design.library.selection import find_entry_mentions
from metricis.design.proposals import Proposal
from metricis.text.intervals import Interval, find_ages, find_intervals
from metricis.text.units import normalize_unit

# With one of these words, a limit applies only to some participants or is one of several ways to qualify.
QUALIFIED = re.compile(
    r"(?i)\b(?:if|unless|except|either|history|for (?:patients|subjects|participants|women|men|those)"
    r"|who have|in case"
    r"|however|previous|prior(?! to)|ever|change|increase|decrease|loss|gain|despite|ioni[sz]ed|men|women"
    r"|males?:"
    r"|females?:|and/or|not|no)\b"
)
AGE_OF_OTHERS = re.compile(
    r"(?i)(?<!and post)menopaus|childbearing|child-bearing|amenorrh|onset|diagnos\w+ (?:at|before)"
    r"|caregiver|partner"
    r"|\bif\b|cohort|\bpart [A-Z1-9]\b|japan|korea|taiwan"
)
# The words that may stand between a measurement and its limit.
LINK = re.compile(
    r"(?i)(?:[\s:,]|\([^()]{0,30}\)|\[[^\]]{0,30}\]|\b(?:of|is|must|be|an?|total|score|level|value|count|range|the|in|within"
    r"|from|at|screening|visit|interval|between|concentration|result|status)\b)*"
)
ECG_MEASUREMENT = re.compile(r"\bQTcF?\b")
ALTERNATIVE = re.compile(
    r"(?i)\bor\b(?! (?:equal|more|less|greater|higher|lower|above|below|older|younger|female|male|\d\b))"
)


def list_criteria(facts: Sequence[Proposal]) -> list[tuple[EligibilityCriterion, Proposal]]:
    return [(p.artifact, p) for p in facts if isinstance(p.artifact, EligibilityCriterion)]


def fit_checklist(form: PlannedForm, criteria: Sequence[EligibilityCriterion]) -> None:
    if not criteria:
        return
    definitions, conditions = [], []
    for criterion in criteria:
        name = re.sub(r"^IE\.(IN|EX)CLUSION", r"\1CL", criterion.oid)[:26]
        field = FormField(
            name=name,
            label=f"{criterion.name}: {criterion.text}",
            data_type="choice",
            choices=[*YES_NO, YES_NO[0].model_copy(update={"code": "NA", "label": "Not applicable"})],
            code_list="NY",
            required=True,
            section=f"{criterion.kind.capitalize()} criteria",
            sdtm_target="IEORRES",
            source=f"Protocol: {criterion.name}",
        )
        definitions.append(FieldDefinition(field))
        conditions.append(f'[{name}] <> "{"N" if criterion.kind == "inclusion" else "Y"}"')
    date, *conclusion = form.draft.definitions
    form.draft.definitions = [
        date,
        *definitions,
        *(each.copy_with(section="Conclusion") for each in conclusion),
    ]
    form.draft.checks.append(
        EditCheck(
            "criteria",
            "Eligibility agrees with the criteria",
            f'[IEYN] <> "Y" or ({" and ".join(conditions)})',
            "The participant is marked as eligible, but an inclusion criterion is answered No or an "
            "exclusion "
            "criterion Yes. Correct the answer, or mark the participant as not eligible.",
        )
    )


def find_age_limits(criteria: Sequence[EligibilityCriterion]) -> tuple[Interval, EligibilityCriterion] | None:
    """The ages of the first inclusion criterion that states one range for every participant."""
    for criterion in criteria:
        if criterion.kind == "inclusion" and re.search(r"(?i)\bage[ds]?\b|\bold", criterion.text[:300]):
            ages = find_ages(criterion.text[:400])
            if ages and not AGE_OF_OTHERS.search(criterion.text[: ages[0].end + 15]):
                is_single = len({age.value for age in ages}) == 1 or AGE_OF_OTHERS.search(
                    criterion.text[ages[0].end : ages[1].end + 40]
                )
                return (ages[0].value, criterion) if is_single else None
    return None


def add_criterion_warnings(
    forms: Sequence[PlannedForm], facts: Sequence[Proposal], screening_visits: dict[str, str]
) -> None:
    """`screening_visits` maps a form's OID to that of the screening visit that collects it."""
    criteria = list_criteria(facts)
    sources = {criterion.oid: proposal.sources for criterion, proposal in criteria}
    demographics = next((form for form in forms if "demographics" in form.entry_keys), None)
    if (
        demographics
        and demographics.draft.get_field("AGE")
        and (ages := find_age_limits([c for c, _ in criteria]))
    ):
        years = Interval(*ages[0].completed_years)
        expression = f'[AGEU] <> "YEARS" or ({_format_limits("[AGE]", years)})'
        demographics.cited_checks.append(
            (_build_warning("AGE", "Age", expression, ages[1]), sources[ages[1].oid])
        )
    for criterion, _ in criteria:
        for entry_key, field_name, interval in _iter_limits(criterion):
            for form in (form for form in forms if form.oid in screening_visits):
                results = [
                    d.field
                    for d in form.draft.definitions
                    if d.entry_key == entry_key
                    and d.field.name.endswith("ORRES")
                    and d.field.name.startswith(field_name)
                ]
                if len(results) == 1 and (
                    expression := _build_expression(
                        form, results[0], interval, criterion, screening_visits[form.oid]
                    )
                ):
                    check = _build_warning(results[0].name, results[0].label, expression, criterion)
                    if all(check.key != other.key for other, _ in form.cited_checks):
                        form.cited_checks.append((check, sources[criterion.oid]))
                    break


def _iter_limits(criterion: EligibilityCriterion) -> Iterator[tuple[str, str, Interval]]:
    """Yields an entry's key, the start of its field's name, and the interval printed right after its name."""
    for clause in re.split(r"[;•\n]|\.\s+(?=[A-Z])| [a-z][.)] ", criterion.text[:3000]):
        if not re.search(r"\d", clause) or QUALIFIED.search(
            re.sub(r"(?i)\bnot? (?:more|less|greater) than", "", clause)
        ):
            continue
        is_inclusion = criterion.kind == "inclusion"
        # One of several alternatives need not hold, and one of several joint conditions does not exclude.
        if re.search(r"(?i)\b(?:one|any|either) of the following", criterion.text) and is_inclusion:
            return
        outside_brackets = re.sub(r"\([^()]*\)", "", clause)
        if (
            ALTERNATIVE.search(outside_brackets)
            if is_inclusion
            else re.search(r"(?i)\b(?:and|with)\b", outside_brackets)
        ):
            continue
        subjects = [(m.value.key, "", m.end) for m in find_entry_mentions(clause) if m.value.domain]
        subjects = [(key, "LVEF" if key == "echocardiogram" else "", end) for key, _, end in subjects]
        subjects += [("ecg", "QTCF", match.end()) for match in ECG_MEASUREMENT.finditer(clause)]
        for mention in find_intervals(clause) if subjects else ():
            linked = [
                s for s in subjects if s[2] <= mention.start and LINK.fullmatch(clause, s[2], mention.start)
            ]
            if linked and not re.match(r"\s*(?:[x×*]|times|ULN|LLN|%? ?of )", clause[mention.end :]):
                yield linked[-1][0], linked[-1][1], mention.value


def _build_expression(
    form: PlannedForm, field: FormField, interval: Interval, criterion: EligibilityCriterion, visit_oid: str
) -> str:
    """Returns "" unless the field is numeric and can be in the interval's unit. Nothing is converted."""
    reference, unit_field = f"[{visit_oid}][{field.name}]", form.draft.get_field(f"{field.name}U")
    if field.data_type not in ("integer", "float"):
        return ""
    limits = _format_limits(reference, interval)
    condition = limits if criterion.kind == "inclusion" else f"not ({limits})"
    if unit_field is None:
        return (
            condition
            if normalize_unit(field.unit) == interval.unit
            or (not interval.unit and field.unit in ("mmHg", "ms", "kg/m2"))
            else ""
        )
    unit = next((c.code for c in unit_field.choices if normalize_unit(c.code) == interval.unit), None)
    return f'[{visit_oid}][{unit_field.name}] <> "{unit}" or ({condition})' if unit else ""


def _format_limits(reference: str, interval: Interval) -> str:
    bounds = (
        (interval.low, ">=" if interval.low_inclusive else ">"),
        (interval.high, "<=" if interval.high_inclusive else "<"),
    )
    return " and ".join(
        f"{reference} {sign} {format_number(bound)}" for bound, sign in bounds if bound is not None
    )


def _build_warning(variable: str, label: str, expression: str, criterion: EligibilityCriterion) -> EditCheck:
    quote = criterion.text if len(criterion.text) <= 200 else f"{criterion.text[:200]}…"
    return EditCheck(
        f"{variable} {criterion.name}",
        f"{label} agrees with {criterion.name}",
        expression,
        f"{label} makes the participant ineligible under {criterion.name}: “{quote}” Confirm the value "
        f"and eligibility.",
        "warning",
    )
