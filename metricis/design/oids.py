"""Readable, stable OIDs."""

import re
from collections.abc import Iterable
from itertools import count

from metricis.design.artifacts import Artifact
from metricis.text.normalization import strip_accents

STEM_LENGTH = 40


class OidGenerator:
    """Generates unique OIDs such as `SE.WEEK_4` from names."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def generate(self, model: type[Artifact], name: str) -> str:
        signed = re.sub(r"(?<![\w)])[-−–](?=\d)", "M", name)  # Day -1 must differ from Day 1
        words = re.findall(r"[A-Z0-9]+", strip_accents(signed).upper())
        base = f"{model.oid_prefix}.{'_'.join(words)[:STEM_LENGTH].rstrip('_') or 'ITEM'}"
        oid = next(o for n in count(1) if (o := base if n == 1 else f"{base}_{n}") not in self.taken)
        self.taken.add(oid)
        return oid
