"""The operations that a `ChangeRequest` can name. A function's parameters are its form's fields."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import pydantic

from ai_assistant.amendments.parser import activities, consent, criteria, fields, population, visits, windows
from ai_assistant.amendments.parser.state import (
    AmendmentParseState,
    ChangeRequest,
    ClauseParseError,
    mask_quotations,
)
from metricis.design.formatting import format_list

ARGUMENT_LABELS = {
    "amount": "By",
    "arms": "Arms",
    "between": "Between visits",
    "consent": "Consent",
    "count": "Number of visits",
    "criterion": "Criterion",
    "direction": "Direction",
    "early": "Or only days early",
    "enrolment": "Participants",
    "every": "Repeats every",
    "fields": "Fields",
    "form": "Form",
    "forms": "Forms or batteries",
    "kind": "Kind",
    "late": "Or only days late",
    "like": "Same forms as",
    "limit": "Upper or lower limit",
    "name": "Name",
    "new_form": "Replacement",
    "number": "Printed number",
    "old_enrolment": "Previously",
    "old_text": "Old text",
    "old_time": "Previous time",
    "old_visits": "Previously at",
    "old_window": "Previous window",
    "requirement": "Optional or mandatory",
    "scope": "Among visits",
    "subject": "Visit, form or arm",
    "text": "Text",
    "time": "Time",
    "topic": "Topic",
    "until": "Repeats until",
    "visits": "Visits",
    "window": "Window",
}


class Operation(NamedTuple):
    label: str
    function: Callable[..., None]

    @property
    def parameters(self) -> dict[str, bool]:
        """Maps each argument's name to whether it is required."""
        _, *parameters = inspect.signature(self.function).parameters.values()
        return {parameter.name: parameter.default is parameter.empty for parameter in parameters}


def _record_no_change(state: AmendmentParseState, topic: str = "") -> None:
    state.is_restatement = True


def _record_risk_change(state: AmendmentParseState) -> None:
    state.is_restatement = True
    state.risk_clauses += (state.clause,)


OPERATIONS = {
    "add_visit": Operation("Add a visit", visits.add_visits),
    "remove_visit": Operation("Remove a visit", visits.remove_visits),
    "move_visit": Operation("Move a visit to a time", visits.move_visit),
    "shift_visit": Operation("Move a visit earlier or later", visits.shift_visits),
    "restrict_visit": Operation("Limit a visit to some arms", visits.restrict_visits_to_arms),
    "set_window": Operation("Set a window", windows.set_window),
    "adjust_window": Operation("Widen or narrow a window", windows.adjust_window),
    "add_form": Operation("Add a form to visits", activities.add_activities),
    "remove_form": Operation("Remove a form from visits", activities.remove_activities),
    "copy_forms": Operation("Give a new visit another's forms", activities.copy_activities),
    "move_form": Operation("Move a form to other visits", activities.move_activities),
    "restrict_form": Operation("Keep a form only at some visits", activities.restrict_activities),
    "replace_form": Operation("Replace a form or battery", activities.replace_activity),
    "set_requirement": Operation("Make optional or mandatory", activities.set_requirement),
    "add_field": Operation("Add a field", fields.add_fields),
    "remove_field": Operation("Remove a field", fields.remove_fields),
    "add_criterion": Operation("Add a criterion", criteria.add_criterion),
    "remove_criterion": Operation("Remove a criterion", criteria.remove_criteria),
    "reword_criterion": Operation("Reword a criterion", criteria.reword_criterion),
    "replace_criterion_text": Operation("Replace text in a criterion", criteria.replace_criterion_text),
    "add_criterion_text": Operation("Add text to a criterion", criteria.add_criterion_text),
    "remove_criterion_text": Operation("Remove text from a criterion", criteria.remove_criterion_text),
    "add_arm": Operation("Add an arm", population.add_arm),
    "remove_arm": Operation("Remove an arm", population.remove_arm),
    "rename": Operation("Rename", population.rename_artifact),
    "set_enrolment": Operation("Change the planned enrolment", population.set_enrolment),
    "correct_consent": Operation("Correct a consent's wording", consent.correct_consent_wording),
    "update_consent": Operation("Revise a consent", consent.update_consent),
    "require_reconsent": Operation("Require re-consent", consent.require_reconsent),
    "waive_reconsent": Operation("Rule out re-consent", consent.disable_reconsent),
    "notify": Operation("Notify participants", consent.notify_participants),
    "dose_or_risk": Operation("Dose or risk: no design change, re-consent", _record_risk_change),
    "no_change": Operation("No design change", _record_no_change),
}


def apply_request(state: AmendmentParseState, request: ChangeRequest) -> None:
    """Edits `state`, or raises `ClauseParseError`, after which `state` must be discarded."""
    if not (operation := OPERATIONS.get(request.operation)):
        raise ClauseParseError("Choose the kind of change.")
    arguments = {name: request.arguments.get(name, "").strip() for name in operation.parameters}
    if missing := [
        name for name, is_required in operation.parameters.items() if is_required and not arguments[name]
    ]:
        labels = format_list([ARGUMENT_LABELS[name].lower() for name in missing])
        raise ClauseParseError(f"It is read as “{operation.label}”, but does not give the {labels}.")
    before = state.design
    try:
        operation.function(
            state, **{name: mask_quotations(text, state.quotes) for name, text in arguments.items() if text}
        )
    except pydantic.ValidationError as error:
        raise ClauseParseError("A name or a number in it is too large.") from error
    if state.design.by_key == before.by_key and state.reconsent is None and not state.is_restatement:
        raise ClauseParseError("The design is already so.")
