"""The check for unfinished forms. It runs on a version, since stubs are expected in a ChangeSet."""

from metricis.design.checks.finding import DesignFinding, register_warning
from metricis.design.design import Design

FORM_STUB = register_warning("form_is_stub", "Design its fields, or remove the form, before it is signed.")


def check_stubs(design: Design) -> list[DesignFinding]:
    return [
        FORM_STUB.build_finding(form, f"{form.name} is still a stub, so sites have nothing to enter on it.")
        for form in design.forms
        if form.stub
    ]
