"""Locates the study design in a USDM file, with helpers for common USDM objects."""

import re
from html import unescape
from typing import Any

from metricis.design.artifacts import Artifact, Key
from metricis.exchange.extension import EXTENSION_PREFIX, read_extension_entry
from metricis.exchange.parsed_file import ParsedDesignFile
from metricis.exchange.tree import SourceNode
from metricis.exchange.types import ExchangeError
from metricis.exchange.usdm import terms

TAG = re.compile(r"""<usdm:tag\s+name=["']([^"'<>]*)["']\s*/?>""")
REFERENCE = re.compile(r"<usdm:ref\s([^<>]*)>")
ATTRIBUTE = re.compile(r"""\b(id|attribute)=["']([^"']*)["']""")
BREAK = re.compile(r"</(?:p|li|div|tr)>|<br\s*/?>")
MARKUP = re.compile(r"</?[A-Za-z][^<>]*>")


class UsdmDocument:
    """The first design of the file's last version."""

    def __init__(self, root: SourceNode, reading: ParsedDesignFile) -> None:
        self.reading = reading
        self.version = (root.find_child("study").find_children("versions") or [SourceNode("", {})])[-1]
        self.design = self.version.find_child("studyDesigns")
        if not self.design:
            raise ExchangeError("The USDM file holds no study design.")
        self.index = {
            node.attrs["id"]: node for node in self.version.walk() if isinstance(node.attrs.get("id"), str)
        }

    def find_by_id(self, identifier: str) -> SourceNode:
        if identifier and identifier not in self.index:
            self.reading.repairs.add(
                "A reference to something the file does not define was left out", identifier
            )
        return self.index.get(identifier) or SourceNode("", {})

    def add_artifact[A: Artifact](self, model: type[A], node: SourceNode, /, **values: Any) -> A:
        """Ids such as Encounter_4 change when a study is amended, so OIDs are made from names instead."""
        name, identifier = read_label(node), node.get("id")
        is_metricis_oid = identifier.startswith(f"{model.oid_prefix}.")
        oid = identifier if is_metricis_oid else self.reading.oid_from(model, name)
        artifact = self.reading.add_artifact(model, node, oid, name=name, **values)
        self.read_extension(node, artifact.key)
        return artifact

    def read_extension(self, node: SourceNode, key: Key | None) -> None:
        for entry in node.find_children("extensionAttributes"):
            if str(entry.attrs.get("url")).startswith(terms.EXTENSION_URL_PREFIX + EXTENSION_PREFIX):
                read_extension_entry(
                    self.reading,
                    key,
                    entry.get("url").removeprefix(terms.EXTENSION_URL_PREFIX),
                    entry.get("valueString"),
                    entry,
                )

    def read_text(self, node: SourceNode) -> str:
        """XHTML as plain text, with its tags and references filled in."""
        maps = self.find_by_id(node.get("dictionaryId")).find_children("parameterMaps")
        references = {entry.get("tag"): entry.get("reference") for entry in maps}

        def resolve_reference(match: re.Match[str]) -> str:
            attributes = dict(ATTRIBUTE.findall(match[1]))
            value = self.find_by_id(attributes.get("id", "")).get(attributes.get("attribute", "name"))
            self.reading.count_parts(len(value))
            return re.sub(r"^(\d+)\.0$", r"\1", value)

        def resolve_tag(match: re.Match[str]) -> str:
            self.reading.count_parts(len(references.get(match[1], "")))
            return references.get(match[1], f"[{match[1]}]")

        html = REFERENCE.sub(resolve_reference, TAG.sub(resolve_tag, node.get("text"))).replace("<sup>", "^")
        lines = (" ".join(unescape(MARKUP.sub("", part)).split()) for part in BREAK.split(html))
        return "\n".join(filter(None, lines))


def read_label(node: SourceNode) -> str:
    name = node.get("name")
    return node.get("label").strip() or name


def read_code(node: SourceNode, name: str) -> str:
    term = node.find_child(name)
    term.consume_all()
    return (term.find_child("standardCode") or term).get("code")


def read_notes(node: SourceNode) -> list[str]:
    description = node.get("description").strip()
    described = [description] if description and description != read_label(node) else []
    return described + [note.get("text") for note in node.find_children("notes")]
