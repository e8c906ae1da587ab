"""Creates USDM objects with unique ids and names."""

from collections import Counter
from html import escape
from itertools import pairwise
from typing import Any

from metricis.design.artifacts import Artifact, Key
from metricis.exchange.identifiers import NameAllocator
from metricis.exchange.usdm import terms

UsdmObject = dict[str, Any]


class UsdmBuilder:
    def __init__(self, version_number: int) -> None:
        self.version_number = version_number
        self.counts: Counter[str] = Counter()
        self.ids = NameAllocator()
        self.names: dict[str, NameAllocator] = {}
        self.oids: dict[Key, str] = {}
        self.holders: dict[Key, UsdmObject] = {}

    def allocate_name(self, kind: str, preferred_name: str) -> str:
        """Names must differ within a class. Labels need not."""
        return self.names.setdefault(kind, NameAllocator()).allocate(preferred_name.strip() or kind)

    def create_object(self, kind: str, /, **values: Any) -> UsdmObject:
        self.counts[kind] += 1
        given = {name: value for name, value in values.items() if value is not None}
        return {"id": f"{kind}_{self.counts[kind]}", **given, "instanceType": kind}

    def create_named_object(self, kind: str, label: str, /, **values: Any) -> UsdmObject:
        name = self.allocate_name(kind, label)
        return self.create_object(kind, name=name, label=label, **values)

    def create_artifact_object(self, artifact: Artifact, kind: str, /, **values: Any) -> UsdmObject:
        """The object's id is the artifact's OID, with its type's prefix."""
        prefix = f"{artifact.oid_prefix}."
        oid = self.oids[artifact.key] = self.ids.allocate(prefix + artifact.oid.removeprefix(prefix))
        self.holders[artifact.key[0], oid] = created = self.create_named_object(
            kind, artifact.name, **values
        ) | {"id": oid}
        return created

    def build_code(self, term: tuple[str, ...]) -> UsdmObject:
        system = {"codeSystem": terms.CODE_SYSTEM, "codeSystemVersion": terms.CODE_SYSTEM_VERSION}
        return self.create_object("Code", code=term[0], decode=term[1], **system)

    def build_sponsor_code(self, code: str, decode: str) -> UsdmObject:
        return self.create_object(
            "Code", code=code, decode=decode, codeSystem="SPONSOR", codeSystemVersion=str(self.version_number)
        )

    def build_notes(self, texts: list[str]) -> list[UsdmObject]:
        return [self.create_object("CommentAnnotation", text=text) for text in texts]

    def build_alias_code(self, term: tuple[str, ...]) -> UsdmObject:
        return self.create_object("AliasCode", standardCode=self.build_code(term))


def link_objects(objects: list[UsdmObject]) -> list[UsdmObject]:
    for first, second in pairwise(objects):
        first["nextId"], second["previousId"] = second["id"], first["id"]
    return objects


def to_xhtml(text: str) -> str:
    return "".join(f"<p>{escape(line, quote=False)}</p>" for line in text.split("\n"))
