"""A common tree for XML, JSON and CSV rows, which tracks the values that a reader consumes.

Every unconsumed value is reported as a loss, so the loss list needs no maintenance.
"""

import json
from collections.abc import Iterator
from typing import Any

from lxml import etree

from metricis.exchange.types import ExchangeError, LossCollector

MAX_DEPTH = 64
MAX_NODES = 1_000_000
QUOTE_LENGTH = 200

ODM1 = "http://www.cdisc.org/ns/odm/v1.3"
ODM2 = "http://www.cdisc.org/ns/odm/v2.0"
REDCAP = "https://projectredcap.org"
XML = "http://www.w3.org/XML/1998/namespace"

# Maps namespace URI prefixes to the prefixes that readers use, whatever the file declares.
PREFIXES = {
    "http://www.cdisc.org/ns/odm/": "",
    XML: "",
    REDCAP: "redcap:",
    "http://www.cdisc.org/ns/studydesign/": "sdm:",
    "http://www.openclinica.org/ns/odm_ext": "OpenClinica:",
    "http://www.mdsol.com/ns/odm/metadata": "mdsol:",
}

# These hold participants' or users' records. Their content never enters the tree.
RECORD_TAGS = ("ClinicalData", "ReferenceData", "AdminData", "Association")


class SourceNode:
    """An XML element, JSON object or CSV row. `get` marks a value as consumed; reading `attrs` does not."""

    __slots__ = ("attrs", "children", "consumed", "location", "tag")

    def __init__(self, tag: str, attrs: dict[str, Any], location: str = "") -> None:
        self.tag, self.attrs, self.location = tag, attrs, location
        self.children: list[SourceNode] = []
        self.consumed: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.tag)

    def get(self, name: str) -> str:
        self.consumed.add(name)
        value = self.attrs.get(name)
        return "" if value is None else str(value)

    def get_list(self, name: str) -> list[str]:
        """A JSON list of plain values."""
        self.consumed.add(name)
        value = self.attrs.get(name)
        return [str(entry) for entry in value] if isinstance(value, list) else []

    def consume_if_equal(self, name: str, *values: str) -> None:
        """Consumes attribute `name` only if it is one of `values`, which carry no design information."""
        if self.attrs.get(name) in values:
            self.consumed.add(name)

    def consume_all(self) -> None:
        for node in self.walk():
            node.consumed.update(node.attrs, [""])

    @property
    def text(self) -> str:
        return self.get("").strip()

    def find_children(self, *tags: str) -> list[SourceNode]:
        return [child for child in self.children if child.tag in tags]

    def find_child(self, *path: str) -> SourceNode:
        """Returns the first descendant at the tag `path`, or an empty node."""
        node = self
        for tag in path:
            node = next((child for child in node.children if child.tag == tag), None) or SourceNode("", {})
        return node

    def walk(self) -> Iterator[SourceNode]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.children)

    def find_descendants(self, *tags: str) -> list[SourceNode]:
        return [node for node in self.walk() if node.tag in tags]

    @property
    def quote(self) -> str:
        pairs = (f'{name}="{value}"' for name, value in self.attrs.items() if name and value and value != [])
        return f"{self.tag} {' '.join(pairs)}"[:QUOTE_LENGTH]


def report_unconsumed(root: SourceNode, losses: LossCollector, ignored_attributes: frozenset[str]) -> None:
    """Adds each unconsumed value under `root` to `losses`, except attributes named
    in `ignored_attributes`.
    """

    def collect_unconsumed(node: SourceNode) -> tuple[bool, list[tuple[str, SourceNode]]]:
        touched = bool(node.consumed)
        unconsumed = [
            (f"{node.tag}/@{name}" if name else node.tag, node)
            for name, value in node.attrs.items()
            if name not in node.consumed and name not in ignored_attributes and value not in (None, "", [])
        ]
        for child in node.children:
            child_touched, child_unconsumed = collect_unconsumed(child)
            touched |= child_touched
            unconsumed += (
                child_unconsumed
                if child_touched or not child_unconsumed
                else [(f"{node.tag}/{child.tag}", child)]
            )
        return touched, unconsumed

    for label, node in collect_unconsumed(root)[1]:
        losses.add(label, node.location)


class _TreeSizeGuard:
    def __init__(self) -> None:
        self.nodes = 0

    def check(self, depth: int) -> None:
        self.nodes += 1
        if depth > MAX_DEPTH:
            raise ExchangeError(f"The file is nested more than {MAX_DEPTH} levels deep.")
        if self.nodes > MAX_NODES:
            raise ExchangeError(f"The file has more than {MAX_NODES:,} elements.")


def parse_xml(content: bytes) -> SourceNode:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise ExchangeError(f"The file is nested more than {MAX_DEPTH} levels deep.") from error
        # The parser's own message can quote the file, which may hold participants' data.
        raise ExchangeError(f"The XML is damaged or cut short at line {error.lineno}.") from error
    if root.getroottree().docinfo.internalDTD is not None:
        raise ExchangeError("The XML has a DOCTYPE, which design files do not use. Remove it and try again.")
    limits = _TreeSizeGuard()
    names: dict[str, str] = {}

    def to_prefixed_name(name: str, element: Any) -> str:
        if name not in names:
            space, _, local = name.lstrip("{").rpartition("}")
            known = (prefix for start, prefix in PREFIXES.items() if space.startswith(start))
            declared = (f"{prefix}:" for prefix, uri in element.nsmap.items() if prefix and uri == space)
            names[name] = next(known, next(declared, "")) + local
        return names[name]

    def convert_element(element: Any, depth: int) -> SourceNode:
        limits.check(depth)
        node = SourceNode(to_prefixed_name(element.tag, element), {}, f"line {element.sourceline}")
        if node.tag in RECORD_TAGS:
            node.attrs["records"] = len(element) or None
            return node
        node.attrs = {to_prefixed_name(name, element): value for name, value in element.items()}
        for name in node.attrs:
            if name.endswith("OID"):
                node.attrs[name] = " ".join(node.attrs[name].split())
        if node.tag == "TranslatedText":  # ODM 2.0 allows XHTML here
            node.attrs[""] = "".join(element.itertext()).strip() if len(element) else element.text
            return node
        if element.text and not element.text.isspace():
            node.attrs[""] = element.text
        node.children = [convert_element(child, depth + 1) for child in element]
        return node

    return convert_element(root, 1)


def parse_json(content: bytes) -> SourceNode:
    """An object becomes a node, named by the key that holds it."""
    try:
        data = json.loads(content)
    except RecursionError as error:
        raise ExchangeError(f"The file is nested more than {MAX_DEPTH} levels deep.") from error
    except ValueError as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise ExchangeError(f"The JSON is damaged or cut short{where}.") from error
    limits = _TreeSizeGuard()

    def convert_object(tag: str, entries: dict[str, Any], location: str, depth: int) -> SourceNode:
        limits.check(depth)
        node = SourceNode(tag, {}, location)
        for name, value in entries.items():
            if isinstance(value, dict):
                node.children.append(convert_object(name, value, f"{location}/{name}", depth + 1))
            elif value and isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
                node.children += [
                    convert_object(name, e, f"{location}/{name}/{n}", depth + 1) for n, e in enumerate(value)
                ]
            else:
                node.attrs[name] = value
        return node

    return convert_object("file", data if isinstance(data, dict) else {}, "", 1)
