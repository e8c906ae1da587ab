"""Building ODM documents."""

from typing import Any

from lxml import etree

Element = Any


def add_element(parent: Element, tag: str, text: str | None = None, /, **attributes: object) -> Element:
    """A child in its parent's namespace. Attributes that are None are left out; booleans are Yes or No."""
    if not tag.startswith("{"):
        tag = parent.tag[: parent.tag.index("}") + 1] + tag
    values = {
        name: ("Yes" if value else "No") if isinstance(value, bool) else str(value)
        for name, value in attributes.items()
        if value is not None
    }
    element = etree.SubElement(parent, tag, values)
    element.text = text
    return element


def create_document(namespaces: dict[str | None, str], /, **attributes: str) -> Element:
    return etree.Element(f"{{{namespaces[None]}}}ODM", attributes, nsmap=namespaces)  # type: ignore[arg-type]


def serialize_document(root: Element) -> bytes:
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True)
