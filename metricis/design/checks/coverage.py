"""Design checks that the forms collect what the endpoints need, and what the visits say they do."""

from collections.abc import Iterator

from metricis.design.artifacts.objectives import Endpoint
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.context import CheckContext, get_window_days
from metricis.design.checks.finding import DesignFinding, register_warning
from metricis.design.formatting import format_list

ENDPOINT_UNMEASURED = register_warning(
    "endpoint_without_form", "Choose the forms that measure it, or add a form that does."
)
ENDPOINT_UNSCHEDULED = register_warning(
    "endpoint_not_scheduled", "Add the form to a visit on that day, or correct the endpoint's day."
)
VISIT_FIELD_MISSING = register_warning(
    "visit_field_missing", "Use the form's own variable names and time points, or remove them from the visit."
)
# Week n is day 7n or day 7n - 1 from day 0, depending on whether the protocol has a Day 0.
DAY_TOLERANCE = 1


def check_endpoints(context: CheckContext) -> Iterator[DesignFinding]:
    design = context.design
    for endpoint in context.all(Endpoint) if design.forms else ():
        if endpoint.level == "exploratory":
            continue
        subject = f"{endpoint.name} (“{endpoint.text[:80]}”)"
        visits = [
            visit for visit in design.visits if any(ref.form_oid in endpoint.forms for ref in visit.forms)
        ]
        names = format_list([design.get_name(("form_def", oid)) for oid in endpoint.forms], 3)
        if not endpoint.forms:
            yield ENDPOINT_UNMEASURED.build_finding(endpoint, f"No form measures {subject}.")
        elif not visits and design.visits:
            yield ENDPOINT_UNSCHEDULED.build_finding(endpoint, f"No visit has {names} for {subject}.")
        elif (day := endpoint.target_day) is not None and not any(_may_fall_on(v, day) for v in visits):
            yield ENDPOINT_UNSCHEDULED.build_finding(
                endpoint, f"No visit on day {day} has {names} for {subject}."
            )


def _may_fall_on(visit: StudyEventDef, day: int) -> bool:
    if visit.target_day is None:
        return visit.type == "common"
    first, last = get_window_days(visit)
    period, until = visit.repeat_every_days, visit.repeat_until_day
    if period and period > 0 and last < day and (until is None or day <= until + DAY_TOLERANCE):
        day -= round((day - visit.target_day) / period) * period
    return first - DAY_TOLERANCE <= day <= last + DAY_TOLERANCE


def check_visit_fields(context: CheckContext) -> Iterator[DesignFinding]:
    forms = {form.oid: form for form in context.design.forms}
    for visit in context.design.visits:
        for ref in visit.forms:
            if (ref.omitted_fields or ref.time_points) and (form := forms.get(ref.form_oid)):
                unknown = set(ref.omitted_fields).difference(field.name for field in form.fields)
                unknown |= set(ref.time_points).difference(point.label for point in form.time_points)
                if unknown:
                    message = (
                        f"{visit.name} names {format_list(sorted(unknown))}, which {form.name} does not have."
                    )
                    yield VISIT_FIELD_MISSING.build_finding(visit, message)
