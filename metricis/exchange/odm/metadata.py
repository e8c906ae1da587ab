"""Locates the MetaDataVersion in an ODM file, with helpers for common ODM elements."""

from collections import defaultdict

from metricis.design.artifacts.forms import Translation
from metricis.exchange.odm.terms import NOTE_CONTEXT, NOTE_SEPARATOR, UNLESS_PREFIX
from metricis.exchange.parsed_file import ParsedDesignFile, to_number
from metricis.exchange.tree import SourceNode
from metricis.exchange.types import ExchangeError

# Structural and file-level attributes, which hold no study data and are not reported as losses.
STRUCTURAL_ATTRIBUTES = frozenset(
    """OID OrderNumber xsi:schemaLocation ODMVersion FileOID FileType Granularity CreationDateTime
    AsOfDateTime SourceSystem SourceSystemVersion Originator""".split()  # noqa: SIM905
)


class OdmMetadata:
    """The latest MetaDataVersion of the file's main study, merged over the versions that it includes."""

    def __init__(self, root: SourceNode, reading: ParsedDesignFile) -> None:
        self.reading = reading
        studies = root.find_children("Study") or [root]
        versions = {
            (study.attrs.get("OID"), version.attrs.get("OID")): (study, version)
            for study in studies
            for version in (
                [study] if study.tag == "MetaDataVersion" else study.find_children("MetaDataVersion")
            )
        }
        if not versions:
            raise ExchangeError("The ODM file holds no study design. Export it again with its metadata.")
        main = next(iter(versions))[0]
        self.study, self.version = [found for key, found in versions.items() if key[0] == main][-1]
        self.chain = [self.version]
        while include := self.chain[0].find_child("Include"):
            found = versions.get((include.get("StudyOID"), include.get("MetaDataVersionOID")))
            if not found or found[1] in self.chain:
                reading.add_flag("include_missing", "The design builds on another that is not in the file.")
                break
            self.chain.insert(0, found[1])
        if others := len(versions) - len(self.chain):
            reading.add_flag(
                "other_versions",
                f"Only {self.version.attrs.get('Name')} was read. The file's {others} other metadata "
                "versions are earlier ones, or those of other studies or sites.",
                info=True,
            )
        self.version.get("Name")
        self.protocol = next(
            (p for v in reversed(self.chain) if (p := v.find_child("Protocol"))), SourceNode("", {})
        )
        self.nodes: dict[str, list[SourceNode]] = defaultdict(list)
        later: set[tuple[str, object]] = set()
        for parent in (*reversed(self.chain), self.study.find_child("BasicDefinitions")):
            for node in parent.children:
                if (node.tag, _get_oid(node)) not in later:
                    self.nodes[node.tag].append(node)
            later |= {(node.tag, _get_oid(node)) for node in parent.children}
        self.index = {(n.tag, _get_oid(n)): n for nodes in self.nodes.values() for n in reversed(nodes)}

    def resolve_reference(self, ref: SourceNode, attribute: str, tag: str) -> SourceNode:
        """Returns the `tag` element whose OID is in `ref`'s `attribute`, or an empty node."""
        oid = ref.get(attribute)
        found = self.index.get((tag, oid)) if oid else None
        if oid and not found:
            self.reading.repairs.add("A reference to something the file does not define was left out", oid)
        return found or SourceNode("", {})

    def read_collection_exception(self, ref: SourceNode) -> tuple[str, str]:
        """Returns `ref`'s collection exception condition as (collect only if, skip if); at most one is
        non-empty.
        """
        condition = self.resolve_reference(ref, "CollectionExceptionConditionOID", "ConditionDef")
        text = read_text(condition.find_child("Description"))
        name = condition.get("Name")
        if text.startswith(UNLESS_PREFIX):
            condition.consume_all()
            return text.removeprefix(UNLESS_PREFIX), ""
        formula = read_expression(condition.find_child("FormalExpression"))
        described = text if text != name or not formula else ""
        return "", f"{described} ({formula})" if described and formula else described or formula or name


def _get_oid(node: SourceNode) -> object:
    return node.attrs.get("OID") or node.attrs.get("ID")


def sort_by_order_number(refs: list[SourceNode]) -> list[SourceNode]:
    orders = [to_number(ref.attrs.get("OrderNumber", "")) for ref in refs]
    return refs if None in orders else sorted(refs, key=lambda ref: float(ref.attrs["OrderNumber"]))


def _select_main_text(texts: list[SourceNode]) -> SourceNode:
    """The text with no language, or else the English one, or else the first."""
    if len(texts) < 2:
        return texts[0] if texts else SourceNode("", {})
    return min(texts, key=lambda t: ("lang" in t.attrs, not t.attrs.get("lang", "").startswith("en")))


def read_text(node: SourceNode) -> str:
    main = _select_main_text(node.children)
    main.consumed.update(("lang", "Type"))
    return main.text


def read_translations(node: SourceNode, reading: ParsedDesignFile) -> list[Translation]:
    main = _select_main_text(node.children)
    others = [text for text in node.children if text is not main and text.attrs.get("lang")]
    for text in others:
        text.get("Type")
    return [reading.build_part(Translation, text, code=text.get("lang"), text=text.text) for text in others]


def read_notes(node: SourceNode) -> list[str]:
    alias = next((a for a in node.find_children("Alias") if a.attrs.get("Context") == NOTE_CONTEXT), None)
    text = alias.get("Name") if alias and alias.get("Context") else read_text(node.find_child("Description"))
    return text.split(NOTE_SEPARATOR) if text and text != node.attrs.get("Name") else []


def read_expression(node: SourceNode) -> str:
    node.get("Context")
    return node.find_child("Code").text or node.text
