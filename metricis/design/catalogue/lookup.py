"""The in-memory module catalogue, and lookup of instruments by name. Does not import Django."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from metricis.design.artifacts.batteries import BatteryModule

WORD = re.compile(r"[^\W_]+")


def build_phrase_pattern(phrase: str) -> str:
    """Returns a regex that matches `phrase` with any spacing or hyphenation: "go/no-go" matches
    "Go No-Go".
    """
    return r"[\s\-‐‑–/'’]{0,3}".join(map(re.escape, WORD.findall(phrase)))


class ModuleCatalogue:
    """Modules by code, in preferred order of administration. A module's first domain is its
    primary domain.
    """

    def __init__(self, modules: Iterable[BatteryModule], aliases: Iterable[tuple[str, str]] = ()) -> None:
        self.modules = {module.code: module for module in modules}
        self._aliases = [*((m.code, m.name) for m in self.modules.values()), *aliases]

    def __iter__(self) -> Iterator[BatteryModule]:
        return iter(self.modules.values())

    @cached_property
    def domains(self) -> list[str]:
        return sorted({domain for module in self for domain in module.domains})

    @cached_property
    def _name_pattern_and_codes(self) -> tuple[re.Pattern[str], list[str]]:
        # Longest first, so that "Symbol Digit Modalities Test" does not match as "symbol-digit".
        names = sorted((a for a in self._aliases if WORD.search(a[1])), key=lambda alias: -len(alias[1]))
        choices = "|".join(f"({build_phrase_pattern(name)})" for _, name in names) or "(?!)"
        return re.compile(rf"(?i)\b(?:{choices})(?:s|-?\d{{1,2}})?\b"), [code for code, _ in names]

    def iter_mentions(self, text: str) -> Iterator[tuple[BatteryModule, tuple[int, int]]]:
        """Yields each module named in `text`, with the span of the match."""
        pattern, codes = self._name_pattern_and_codes
        for match in pattern.finditer(text):
            yield self.modules[codes[(match.lastindex or 1) - 1]], match.span()

    def find_module_codes(self, text: str) -> list[str]:
        return list(dict.fromkeys(module.code for module, _ in self.iter_mentions(text)))
