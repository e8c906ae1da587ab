"""The Metricis extension: stores values that a standard cannot represent, so that export and import
round-trip exactly.

No fields are listed here. A file is written, parsed without the extension, and compared with the design; the
differences are added as patches, keyed by the file's own OIDs. A patch of None marks a placeholder for
another artifact, such as the form that represents a battery.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from metricis.design.artifacts import ARTIFACT_TYPES, Key, parse_artifact
from metricis.design.artifacts.base import ArtifactPart
from metricis.design.design import Design
from metricis.design.formatting import get_entry_identity, list_schema_fields
from metricis.design.proposals import SourceCitation
from metricis.exchange.identifiers import remove_artifacts, replace_oids
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.tree import SourceNode
from metricis.exchange.types import ExchangeError, Patches

EXTENSION_PREFIX = "metricis:"


def restore_original_oids(design: Design, read_back: Design, oids: Mapping[Key, str]) -> Design:
    """Returns the artifacts of `read_back` that correspond to those of `design`, under their
    original OIDs.
    """
    original_oids = {(key[0], oids.get(key, key[1])): key[1] for key in design.by_key}
    placeholder_keys = read_back.by_key.keys() - original_oids.keys()
    return Design(
        replace_oids(artifact, original_oids) for artifact in remove_artifacts(read_back, placeholder_keys)
    )


def make_patches(design: Design, read_back: Design, oids: Mapping[Key, str]) -> Patches:
    found = restore_original_oids(design, read_back, oids)
    patches: Patches = dict.fromkeys(read_back.by_key)
    for key, artifact in design.by_key.items():
        file_key = key[0], oids.get(key, key[1])
        if key not in found.by_key:
            patches[file_key] = artifact.model_dump(mode="json", exclude_defaults=True)
            continue
        patches[file_key] = _build_patch(found.by_key[key], artifact) | (
            {artifact.oid_field: artifact.oid} if file_key != key else {}
        )
    return {key: patch for key, patch in sorted(patches.items()) if patch != {}}


def _build_patch(actual: ArtifactPart, expected: ArtifactPart) -> dict[str, Any]:
    """A list of parts is patched entry by entry, so that entries another tool adds to the file survive."""
    patch: dict[str, Any] = {}
    for spec in list_schema_fields(type(expected)):
        old, new = getattr(actual, spec.name), getattr(expected, spec.name)
        if old == new:
            continue
        if not spec.part:
            patch[spec.name] = new
            continue
        names = [get_entry_identity(vars(entry)) for entry in new]
        if names == [get_entry_identity(vars(entry)) for entry in old] and len(set(names)) == len(names):
            patch[spec.name] = {
                n: _build_patch(a, b) for n, a, b in zip(names, old, new, strict=True) if a != b
            }
        else:
            patch[spec.name] = [entry.model_dump(mode="json", exclude_defaults=True) for entry in new]
    return patch


def _apply_patch(state: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    return state | {
        name: [_apply_patch(entry, value.get(get_entry_identity(entry), {})) for entry in state[name]]
        if isinstance(value, dict)
        else value
        for name, value in patch.items()
    }


def apply_patches(reading: ParsedDesignFile) -> None:
    patches = reading.patches
    original_oids = {
        key: str((patch or {}).get(ARTIFACT_TYPES[key[0]].oid_field, key[1]))
        for key, patch in patches.items()
    }
    placeholder_keys = {key for key, patch in patches.items() if patch is None}
    standard = {
        artifact.key: artifact for artifact in remove_artifacts(reading.artifacts.values(), placeholder_keys)
    }
    artifacts, sources = {}, {}
    for key in dict.fromkeys([*standard, *(key for key in patches if key not in placeholder_keys)]):
        artifact = replace_oids(standard[key], original_oids) if key in standard else None
        try:
            if patch := patches.get(key):
                artifact = parse_artifact(
                    key[0], _apply_patch(artifact.dump_state() if artifact else {}, patch)
                )
        except ValidationError, KeyError, TypeError, AttributeError:
            reading.losses.add("Extension values that no longer fit the file's content", key[1])
        if artifact:
            artifacts[artifact.key] = artifact
            sources[artifact.key] = reading.sources[key]
    reading.artifacts, reading.sources = artifacts, sources


def iter_extension_entries(
    patches: Patches, holders: Mapping[Key, Any], root: Any
) -> Iterator[tuple[Any, str, str]]:
    """Yields (holder, name, text): one entry per value on the artifact's own element, or else the whole patch
    on `root`.
    """
    for key, patch in patches.items():
        if patch and key in holders:
            for name, value in patch.items():
                yield holders[key], EXTENSION_PREFIX + name, _encode_value(value)
        else:
            yield root, f"{EXTENSION_PREFIX}{key[0]}/{key[1]}", _encode_value(patch)


def read_extension_entry(
    reading: ParsedDesignFile, holder: Key | None, name: str, text: str, node: SourceNode
) -> None:
    """The inverse of `iter_extension_entries` for one entry.

    An entry that this release does not recognize is reported as a loss.
    """
    name, value = name.removeprefix(EXTENSION_PREFIX), _decode_value(text)
    kind, _, oid = name.partition("/")
    if holder and name in ARTIFACT_TYPES[holder[0]].model_fields:
        reading.patches[holder] = (reading.patches.get(holder) or {}) | {name: value}
    elif kind in ARTIFACT_TYPES and isinstance(value, dict | None):
        reading.patches[kind, oid] = value
        reading.sources.setdefault(
            (kind, oid), SourceCitation(section=node.tag, quote=name, locator=node.location)
        )
    else:
        reading.losses.add("Extension values that this release does not know", name)


def _encode_value(value: Any) -> str:
    """Encodes `value` as JSON, except that a string which does not parse as JSON is left unquoted."""
    if isinstance(value, str) and value[:1].isalpha() and _decode_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _decode_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
    except RecursionError as error:
        raise ExchangeError("An extension value is nested too deeply.") from error
