"""Reads and updates a study's oversight settings, which the `Charter` model stores."""

from collections.abc import Mapping
from typing import Any

import pydantic
from django.contrib.auth.models import User

from ai_assistant.oversight import triggers
from ai_assistant.oversight.agents.base import format_term
from ai_assistant.oversight.agents.exposure import list_recorded_terms
from ai_assistant.oversight.models import Charter
from ai_assistant.oversight.registry import DSMB, SUPERVISION, SUSAR, AgentDefinition
from ai_assistant.oversight.rules.settings_schemas import (
    BaseOversightSettings,
    ConductSettings,
    SafetySettings,
)
from ai_assistant.oversight.rules.signals import describe_unmatched_term
from ai_assistant.oversight.rules.terms import find_misspelled_term, find_same_term
from metricis.audit.trail import log_event
from metricis.core.errors import InvalidInputError, format_validation_error
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Study

# Each section's schema, and the agents that use it. Editing it requires those agents' permission.
SETTINGS_SECTIONS: dict[str, tuple[type[BaseOversightSettings], tuple[AgentDefinition, ...]]] = {
    "safety": (SafetySettings, (SUSAR, DSMB)),
    "conduct": (ConductSettings, (SUPERVISION,)),
}


def _get_charter(study: Study) -> Charter:
    return Charter.objects.filter(study=study).first() or Charter(study=study)


def get_safety_settings(study: Study) -> SafetySettings:
    return SafetySettings.model_validate(_get_charter(study).safety)


def get_conduct_settings(study: Study) -> ConductSettings:
    return ConductSettings.model_validate(_get_charter(study).conduct)


def _match_rule_terms(
    study: Study, old_rules: list[dict[str, Any]], rules: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Give each new term the data's spelling. Refuse one that is a typo for a recorded term."""
    recorded_terms, old_terms = list_recorded_terms(study), {rule["term"] for rule in old_rules}
    for rule in rules:
        if not (term := rule["term"]) or term in old_terms:
            continue
        if same_term := find_same_term(term, recorded_terms):
            rule["term"] = term if same_term.casefold() == term.casefold() else format_term(same_term)[:200]
        elif suggestion := find_misspelled_term(term, recorded_terms):
            raise InvalidInputError(f"No event is recorded as “{term}”. Did you mean “{suggestion}”?")
    return rules


def list_rule_warnings(study: Study) -> list[str]:
    """A message for each stopping rule whose term matches no recorded event."""
    terms = dict.fromkeys(rule.term for rule in get_safety_settings(study).stopping_rules if rule.term)
    recorded_terms = list_recorded_terms(study) if terms else set()
    return [
        describe_unmatched_term(t, recorded_terms) for t in terms if not find_same_term(t, recorded_terms)
    ]


def update_oversight_settings(
    *, study: Study, actor: User, part: str, values: Mapping[str, Any]
) -> BaseOversightSettings:
    """Update the settings in `values`, leaving the others unchanged, and request new runs of the affected
    agents.
    """
    schema, agent_definitions = SETTINGS_SECTIONS[part]
    with lock_and_authorize(study.pk, actor, agent_definitions[0].permission):
        charter = _get_charter(study)
        before = schema.model_validate(getattr(charter, part)).model_dump(mode="json")
        try:
            settings = schema.model_validate(before | dict(values))
        except pydantic.ValidationError as error:
            raise InvalidInputError(format_validation_error(error)) from error
        after = settings.model_dump(mode="json")
        if "stopping_rules" in values:
            after["stopping_rules"] = _match_rule_terms(
                study, before["stopping_rules"], after["stopping_rules"]
            )
            settings = schema.model_validate(after)
        if changed := [name for name in after if after[name] != before[name]]:
            setattr(charter, part, after)
            charter.save()
            audit_diff = {"before": {n: before[n] for n in changed}, "after": {n: after[n] for n in changed}}
            log_event(study.pk, actor, "oversight_settings_update", charter, **audit_diff)
            triggers.request_agent_runs(study, *agent_definitions)
        return settings
