"""Writes the data validation plan and the acceptance tests as Excel workbooks."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from metricis.design.artifacts.forms import FormField
from metricis.design.design import Design
from metricis.design.expression_functions import as_datetime, as_text
from metricis.design.formatting import format_count
from metricis.exchange.documents.acceptance_cases import AcceptanceCase, find_cases
from metricis.exchange.documents.checks import DataCheck, FormChecks, count_checks, iter_form_checks
from metricis.exchange.types import ExportMetadata, ProgressCallback, WriterOutput
from metricis.exchange.workbook import Rows, WorkbookWriter

PLAN_HEADINGS = [
    "Check ID",
    "Form",
    "Variables",
    "Question or name",
    "Kind",
    "Logic",
    "Message",
    "Severity",
    "Visits",
    "Source",
]
PLAN_NOTES = [
    "An edit check states what must hold, and raises its message when that is false.",
    "A comparison with a blank field raises nothing. A hidden field counts as blank and is not required.",
    "Subtracting dates gives days, and subtracting times gives minutes.",
]
TESTER_HEADINGS = ["Actual result", "Pass or fail", "Tester", "Date", "Comments"]
TEST_HEADINGS = ["Test", "Check ID", "Form", "Visit", "Kind", "Enter", "Case", "Expected result"]
TEST_NOTES = [
    "For each test, open the form at the visit, enter the values, leave the other fields blank and save.",
    "Compare what happens with the expected result, and complete the last five columns.",
    "Ignore messages about other required fields. Any other message to expect is under Also expected.",
    "Every case was confirmed with the evaluator that the form preview uses.",
]
UNTESTED = "A check with no passing or no failing case"
YES_NO = {"1": "Yes", "0": "No"}


def write_validation_plan(
    design: Design, stamp: ExportMetadata, report_progress: ProgressCallback
) -> WriterOutput:
    forms, rows = list(iter_form_checks(design)), [PLAN_HEADINGS]
    for index, form_checks in enumerate(forms):
        report_progress(index, len(forms))
        form, visits = form_checks.form, _list_visits(design, form_checks)
        for check in form_checks.checks:
            if check.rule:
                source = stamp.citations.get(check.rule.key, "")
            else:
                source = (check.field and check.field.source) or stamp.citations.get(form.key, "")
            visit_names = _filter_visits(visits, check)
            rows.append(
                [
                    check.identifier,
                    form.name,
                    ", ".join(check.variables),
                    check.rule.name if check.rule else check.field.label if check.field else "",
                    check.kind,
                    check.logic,
                    check.message,
                    check.severity,
                    "Every visit" if len(visit_names) == len(design.visits) > 1 else "; ".join(visit_names),
                    source,
                ]
            )
    book = WorkbookWriter(stamp)
    book.add_sheet("Checks", rows, has_filter=True)
    totals = [f"{kind}: {count}" for kind, count in count_checks(forms).items()]
    book.add_sheet("About", [[line] for line in ("Data validation plan", *stamp.lines, *totals, *PLAN_NOTES)])
    return WriterOutput(book.save(), losses=book.losses.list_entries())


def write_acceptance_tests(
    design: Design, stamp: ExportMetadata, report_progress: ProgressCallback
) -> WriterOutput:
    book, today = WorkbookWriter(stamp), stamp.time.date()
    rows: Rows = [[*TEST_HEADINGS, "Also expected", *TESTER_HEADINGS]]
    untested: Rows = [["Check ID", "Form", "Logic", "Reason"]]
    for index, form_checks in enumerate(iter_form_checks(design)):
        report_progress(index, len(design.forms))
        form, visits = form_checks.form, _list_visits(design, form_checks)
        for check in form_checks.checks:
            cases = find_cases(form_checks, check, today)
            if reason := _describe_missing_cases(form_checks, check, cases):
                untested.append([check.identifier, form.name, check.logic, reason])
                book.losses.add(UNTESTED, f"{check.identifier}: {reason}")
            visit_name = next(iter(_filter_visits(visits, check)), "")
            for case in cases:
                rows.append(
                    [
                        *(len(rows), check.identifier, form.name, visit_name, check.kind),
                        "\n".join(_iter_entry_lines(form_checks, case, today)) or "Nothing",
                        *_describe_expectation(check, case),
                        "\n".join(_iter_other_messages(check, case)),
                        *[""] * len(TESTER_HEADINGS),
                    ]
                )
    book.add_sheet("Tests", rows, has_filter=True)
    if untested[1:]:
        book.add_sheet("Not tested", untested)
    total = format_count(len(rows) - 1, "test")
    book.add_sheet("About", [[line] for line in ("Acceptance tests", *stamp.lines, total, *TEST_NOTES)])
    return WriterOutput(book.save(), losses=book.losses.list_entries())


def _list_visits(design: Design, form_checks: FormChecks) -> list[tuple[str, set[str]]]:
    """Returns (visit name, variables not collected) for each visit that has the form."""
    oid = form_checks.form.oid
    return [
        (v.name, set(ref.omitted_fields)) for v in design.visits for ref in v.forms if ref.form_oid == oid
    ]


def _filter_visits(visits: list[tuple[str, set[str]]], check: DataCheck) -> list[str]:
    variables = check.variables
    return [name for name, omitted in visits if omitted.isdisjoint(variables)]


def _describe_missing_cases(form_checks: FormChecks, check: DataCheck, cases: list[AcceptanceCase]) -> str:
    outcomes = {case.passes for case in cases}
    if outcomes >= ({True} if check.kind == "Calculation" else {True, False}):
        return ""
    if error := form_checks.evaluator.errors.get(check.logic):
        return f"It cannot be evaluated. {error}"
    if check.kind == "Display condition":
        return f"No values were found that {'hide' if True in outcomes else 'show'} the field."
    return f"No values were found that make it {'fail' if True in outcomes else 'pass'}."


def _iter_entry_lines(form_checks: FormChecks, case: AcceptanceCase, today: date) -> Iterator[str]:
    evaluator = form_checks.evaluator
    for key, value in case.answers.items():
        field = evaluator.fields[key]
        text = _format_answer(field, value, today if case.depends_on_today else None)
        location = ", on another form or visit" if key in evaluator.external_fields else ""
        yield f"{field.label[:100]} ({key}{location}): {text}" if field.label else f"{key}{location}: {text}"


def _format_answer(field: FormField, value: Any, today: date | None) -> str:
    """A date is relative to `today` if that is given, so that the test holds on whichever day it is run."""
    if value in (None, "", []):
        return "leave blank"
    if today and (moment := as_datetime(value)):
        days = (moment.date() - today).days
        day = (
            f"{format_count(abs(days), 'day')} {'after' if days > 0 else 'before'} today" if days else "today"
        )
        return f"{day} at {moment:%H:%M}" if field.data_type == "datetime" else day
    labels = {c.code: c.label or c.code for c in field.choices} or (
        YES_NO if field.data_type == "boolean" else {}
    )
    if isinstance(value, list) or value in labels:
        return "; ".join(labels[code] for code in (value if isinstance(value, list) else [value]))
    text = as_text(value)
    return text.replace("T", " ") if field.data_type == "datetime" else f"{text} {field.unit}".strip()


def _describe_expectation(check: DataCheck, case: AcceptanceCase) -> tuple[str, str]:
    """Returns the Case and Expected result columns."""
    name = check.variables[0] if check.field else ""
    if check.kind == "Display condition":
        state = "shown" if case.passes else "hidden"
        return f"Must be {state}", f"{name} is {state}."
    calculated = ""
    if check.field and check.field.data_type == "calculated":
        value = case.result.values[name]
        calculated = f"{name} is {as_text(round(value, 6) if isinstance(value, float) else value)}. "
    if check.kind == "Calculation":
        return "Must calculate", calculated.strip()
    if case.passes:
        return "Must pass", f"{calculated}No message from this check."
    return "Must fail", f"{calculated}{check.severity}: {check.message}"


def _iter_other_messages(check: DataCheck, case: AcceptanceCase) -> Iterator[str]:
    for name, message in case.result.range_errors.items():
        if check.kind != "Range" or name not in check.variables:
            yield f"{name}: {message}"
    yield from (rule.message or rule.name for rule in case.result.failed_rules if rule is not check.rule)
