"""The numbers and bullets that Word puts before paragraphs. The file stores only how to count them."""

import re
from dataclasses import dataclass

from lxml.etree import _Element as Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
LEVELS = 9
MAX_STYLE_DEPTH = 20
# Each level gets its own sign, so that sub-items can be told from items once indents are gone.
BULLETS = "•–▪"
# Letters and Roman numerals grow with the number itself.
MAX_NON_DECIMAL_NUMBER = 200

_ROMAN = [(100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")]


def get_xml_attribute(element: Element | None, path: str, attribute: str = "val") -> str | None:
    """An attribute of the descendant at a path such as "pPr/numPr/numId"."""
    found = None if element is None else element.find(W + path.replace("/", f"/{W}"))
    return None if found is None else found.get(W + attribute, "")


class WordStyles:
    def __init__(self, root: Element | None) -> None:
        self.by_id = (
            {} if root is None else {style.get(W + "styleId"): style for style in root.iter(W + "style")}
        )
        self.cache: dict[tuple[str | None, str], str | None] = {}

    def resolve_style_property(self, name: str | None, path: str) -> str | None:
        """A property of this style, or else of those that it is based on."""
        if (name, path) not in self.cache:
            style, found = self.by_id.get(name), None
            for _ in range(MAX_STYLE_DEPTH):
                if style is None or (found := get_xml_attribute(style, path)) is not None:
                    break
                style = self.by_id.get(get_xml_attribute(style, "basedOn"))
            self.cache[name, path] = found
        return self.cache[name, path]

    def resolve_paragraph_property(self, paragraph: Element, path: str) -> str | None:
        own = get_xml_attribute(paragraph, path)
        return (
            self.resolve_style_property(get_xml_attribute(paragraph, "pPr/pStyle"), path)
            if own is None
            else own
        )


@dataclass(slots=True)
class _WordList:
    """Lists made from one definition share its `counts`. `restarts` apply when a level is first used."""

    levels: dict[int, Element]
    counts: dict[int, int]
    restarts: dict[int, int]


class WordNumbering:
    def __init__(self, root: Element | None, styles: WordStyles) -> None:
        self.styles = styles
        self.lists: dict[str | None, _WordList] = {}
        if root is None:
            return
        definitions = {each.get(W + "abstractNumId"): each for each in root.iterchildren(W + "abstractNum")}
        linked = {
            get_xml_attribute(each, "styleLink"): each
            for each in definitions.values()
            if get_xml_attribute(each, "styleLink")
        }
        counts: dict[Element, dict[int, int]] = {}
        for instance in root.iterchildren(W + "num"):
            if (definition := definitions.get(get_xml_attribute(instance, "abstractNumId"))) is None:
                continue
            definition = linked.get(get_xml_attribute(definition, "numStyleLink"), definition)
            levels = {
                int(level.get(W + "ilvl", "0")): level
                for level in (*definition.iter(W + "lvl"), *instance.iter(W + "lvl"))
            }
            restarts = {
                int(override.get(W + "ilvl", "0")): int(start)
                for override in instance.iterchildren(W + "lvlOverride")
                if (start := get_xml_attribute(override, "startOverride"))
            }
            self.lists[instance.get(W + "numId")] = _WordList(
                levels, counts.setdefault(definition, {}), restarts
            )

    def generate_label(self, paragraph: Element) -> str:
        """Advances the list counters, so it must be called once for each paragraph, in document order."""
        listed = self.lists.get(self.styles.resolve_paragraph_property(paragraph, "pPr/numPr/numId"))
        if not listed:
            return ""
        depth = self._resolve_depth(paragraph, listed)
        if (level := listed.levels.get(depth)) is None:
            return ""
        if get_xml_attribute(level, "numFmt") == "bullet":
            return BULLETS[min(depth, len(BULLETS) - 1)]
        counts = listed.counts
        for above in range(depth):
            counts.setdefault(above, _get_start_number(listed.levels.get(above)))
        counts[depth] = listed.restarts.pop(
            depth, counts[depth] + 1 if depth in counts else _get_start_number(level)
        )
        for below in range(depth + 1, LEVELS):
            if get_xml_attribute(listed.levels.get(below), "lvlRestart") != "0":
                counts.pop(below, None)

        def format_placeholder(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            style = (
                "decimal"
                if get_xml_attribute(level, "isLgl") is not None
                else get_xml_attribute(listed.levels.get(at), "numFmt")
            )
            return _format_number(counts.get(at, 1), style or "decimal")

        return re.sub(r"%([1-9])", format_placeholder, (get_xml_attribute(level, "lvlText") or "")[:100])

    def _resolve_depth(self, paragraph: Element, listed: _WordList) -> int:
        if own := get_xml_attribute(paragraph, "pPr/numPr/ilvl"):
            return min(int(own), LEVELS)
        style = get_xml_attribute(paragraph, "pPr/pStyle")
        tied = (
            depth
            for depth, level in listed.levels.items()
            if style and get_xml_attribute(level, "pStyle") == style
        )
        return min(next(tied, int(self.styles.resolve_style_property(style, "pPr/numPr/ilvl") or 0)), LEVELS)


def _get_start_number(level: Element | None) -> int:
    return int(get_xml_attribute(level, "start") or 0)


def _format_number(number: int, style: str) -> str:
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if not 0 < number <= MAX_NON_DECIMAL_NUMBER or not style.endswith(("Letter", "Roman")):
        return str(number)
    text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    if style.endswith("Roman"):
        text = ""
        for numeral_value, letters in _ROMAN:
            times, number = divmod(number, numeral_value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
