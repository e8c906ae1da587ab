"""Generates and parses the edit form of any artifact from its Pydantic model.

An input's name is its path: `a.fields.3.label`. A list's own name holds its entries' tokens, in order. An
entry is rendered collapsed, as a summary and a hidden state, until it is expanded. This keeps a form of 300
fields small, and collapsed entries round-trip unchanged.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pydantic
from django.http import QueryDict

from changesets.input_specs import InputSpec, get_input_specs
from metricis.core.errors import InvalidInputError, format_input_error
from metricis.core.template_tags import humanize_code
from metricis.design.artifacts import ARTIFACT_TYPES, Artifact
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.design import Design
from metricis.design.formatting import (
    format_entry_name,
    format_value,
    summarize_entry,
)

INPUT_PREFIX = (
    "a."  # keeps an artifact's inputs apart from the rest of its form, whatever its fields are called
)
CORRUPT_FORM_MESSAGE = "The form was damaged on its way. Reload the page."
MAX_INLINE_FIELDS = 2  # an entry with no more fields than this is one row, always open


def parse_form_data(model: type[ArtifactPart], data: QueryDict, prefix: str = INPUT_PREFIX) -> dict[str, Any]:
    """The state that a submitted form holds, not yet validated."""
    state: dict[str, Any] = {}
    for input_spec in get_input_specs(model):
        name = prefix + input_spec.spec.name
        texts = [text.replace("\r\n", "\n") for text in data.getlist(name)]
        value: Any
        if input_spec.part:
            entries = [_parse_entry(input_spec.part, data, f"{name}.{token}") for token in texts]
            value = entries if input_spec.many else next(iter(entries), None)
        elif input_spec.kind == "other":
            value = parse_json(texts[0]) if texts else input_spec.default
        elif input_spec.kind == "check":
            value = bool(texts)
        elif input_spec.many:
            value = [_parse_choice(input_spec, text) for text in texts if text.strip()]
        elif texts and texts[0]:
            value = _parse_choice(input_spec, texts[0])
        elif input_spec.nullable or input_spec.kind in ("line", "text"):
            value = None if input_spec.nullable else ""
        else:
            continue  # takes its default, or is reported as missing
        state[input_spec.spec.name] = value
    return state


def _parse_choice(input_spec: InputSpec, text: str) -> Any:
    return next((choice for choice in input_spec.choices if str(choice) == text), text)


def _parse_entry(model: type[ArtifactPart], data: QueryDict, name: str) -> Any:
    return (
        parse_collapsed_entry(model, str(data[name]))
        if name in data
        else parse_form_data(model, data, f"{name}.")
    )


def parse_collapsed_entry(model: type[ArtifactPart], text: str) -> dict[str, Any]:
    """Parses a collapsed entry's hidden state. Only valid entries are rendered collapsed."""
    try:
        return model.model_validate_json(text).model_dump(mode="json")
    except pydantic.ValidationError as error:
        raise InvalidInputError(CORRUPT_FORM_MESSAGE) from error


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(CORRUPT_FORM_MESSAGE) from error


def parse_state(text: str) -> dict[str, Any]:
    if not isinstance(state := parse_json(text), dict):
        raise InvalidInputError(CORRUPT_FORM_MESSAGE)
    return state


def parse_initial_values(model: type[ArtifactPart], query: QueryDict) -> dict[str, Any]:
    """Reads initial values from `query`. For a list of parts, each value sets a new entry's first field."""
    values: dict[str, Any] = {}
    for input_spec in (input_spec for input_spec in get_input_specs(model) if input_spec.spec.name in query):
        name, texts = input_spec.spec.name, query.getlist(input_spec.spec.name)
        if input_spec.part and input_spec.many:
            values[name] = [{get_input_specs(input_spec.part)[0].spec.name: text} for text in texts if text]
        elif input_spec.kind == "check":
            values[name] = texts[0].lower() in ("1", "true", "on", "yes")
        elif not input_spec.part and input_spec.kind != "other":
            values[name] = texts if input_spec.many else texts[0]
    return values


def _is_valid_state(model: type[ArtifactPart], state: Mapping[str, Any]) -> bool:
    try:
        model.model_validate(state)
    except pydantic.ValidationError:
        return False
    return True


def map_errors_to_inputs(error: pydantic.ValidationError) -> dict[str, str]:
    """Returns each validation error's message, keyed by input name."""
    return {
        INPUT_PREFIX + ".".join(map(str, detail["loc"])): format_input_error(detail)
        for detail in error.errors()
    }


def find_list_spec(model: type[ArtifactPart], name: str) -> InputSpec:
    """Returns the spec of the list field that the input `name` refers to."""
    input_spec, inner = None, model
    for step in name.removeprefix(INPUT_PREFIX).split(".")[::2]:
        input_spec = next((s for s in get_input_specs(inner) if s.spec.name == step), None)
        if input_spec is None:
            break
        inner = input_spec.part or ArtifactPart
    if input_spec is None or not (input_spec.part or input_spec.many):
        raise InvalidInputError("The form has no such list.")
    return input_spec


@dataclass
class FormListEntry:
    """One entry of a list of parts. A collapsed entry has `state` instead of `inputs`."""

    list_name: str
    token: str
    title: str = ""
    detail: str = ""
    state: str = ""
    inputs: list[ArtifactInput] = field(default_factory=list)
    inline: bool = False


@dataclass
class ArtifactInput:
    shape: InputSpec
    name: str
    kind: str
    value: Any
    error: str = ""
    proposed: str | None = None
    locked: bool = False
    hint: str = ""
    options: list[tuple[str, str, bool]] = field(default_factory=list)
    entries: list[FormListEntry] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.shape.spec.title


@dataclass
class ArtifactFormBuilder:
    """Builds the inputs for a state. `design` supplies the options of reference fields."""

    design: Design
    errors: Mapping[str, str] = field(default_factory=dict)

    def build_inputs(
        self,
        model: type[ArtifactPart],
        state: Mapping[str, Any],
        prefix: str = INPUT_PREFIX,
        beside: Artifact | None = None,
    ) -> list[ArtifactInput]:
        """`beside` is the proposal, whose values are shown next to the inputs."""
        proposed = beside.dump_state() if beside else None
        form_inputs = [
            self.build_input(s, prefix + s.spec.name, state.get(s.spec.name, s.default))
            for s in get_input_specs(model)
        ]
        for form_input in form_inputs if proposed else []:
            form_input.proposed = self._format_proposed_value(
                form_input.shape, (proposed or {})[form_input.shape.spec.name]
            )
        return form_inputs

    def _format_proposed_value(self, input_spec: InputSpec, value: Any) -> str:
        if input_spec.part and input_spec.many:
            return "; ".join(
                format_entry_name(input_spec.part, entry, self.design.get_name) for entry in value
            )
        return format_value(input_spec.spec, value, self.design.get_name)

    def build_input(self, input_spec: InputSpec, name: str, value: Any) -> ArtifactInput:
        form_input = ArtifactInput(input_spec, name, input_spec.kind, value, self.errors.get(name, ""))
        values = (value or []) if input_spec.many else [] if value is None else [value]
        if input_spec.part:
            form_input.entries = [
                self.build_entry(input_spec.part, name, str(n), entry) for n, entry in enumerate(values)
            ]
        elif input_spec.kind == "other":
            form_input.value = json.dumps(value)
        elif input_spec.kind == "select":
            form_input.options = list(self._iter_options(input_spec, [str(v) for v in values]))
        elif input_spec.kind != "check":
            texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values]
            form_input.value = texts if input_spec.many else "".join(texts)
            form_input.error = form_input.error or next(
                (m for n, m in self.errors.items() if n.startswith(f"{name}.")), ""
            )
            if any("\n" in text for text in texts):  # a one-line input would drop the breaks
                form_input.kind = "text"
        return form_input

    def build_entry(
        self,
        model: type[ArtifactPart],
        list_name: str,
        token: str,
        state: Mapping[str, Any],
        opened: bool = False,
    ) -> FormListEntry:
        entry, name = FormListEntry(list_name, token), f"{list_name}.{token}"
        entry.inline = len(get_input_specs(model)) <= MAX_INLINE_FIELDS
        entry.title = format_entry_name(model, state, self.design.get_name)
        if opened or entry.inline or not _is_valid_state(model, state):
            entry.inputs = self.build_inputs(model, state, f"{name}.")
        else:
            entry.state = json.dumps(state)
            entry.detail = summarize_entry(model, state, self.design.get_name).removeprefix(entry.title)[
                2:-1
            ][:200]
        return entry

    def _iter_options(self, input_spec: InputSpec, chosen: list[str]) -> Iterator[tuple[str, str, bool]]:
        target = input_spec.spec.refers_to
        if target:
            artifacts = (
                self.design.visits if target == "study_event_def" else self.design.all(ARTIFACT_TYPES[target])
            )
            names = [artifact.name for artifact in artifacts]
            repeated = len(set(names)) < len(names)
            labels = {a.oid: f"{a.name} ({a.oid})" if repeated else a.name for a in artifacts}
        else:
            labels = {
                str(c): humanize_code(format_value(input_spec.spec, c, self.design.get_name))
                for c in input_spec.choices
            }
        if not input_spec.many and (input_spec.nullable or not chosen):
            yield "", "None" if input_spec.nullable else "Choose…", not chosen
        # Keeps a value that is not among the options; otherwise submitting the unedited form would change it.
        labels |= {value: f"{value} (missing)" for value in chosen if value not in labels}
        order = [*chosen, *(value for value in labels if value not in chosen)] if input_spec.many else labels
        yield from ((value, labels[value], value in chosen) for value in order)
