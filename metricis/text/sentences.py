"""Sentence splitting."""

import re

_ABBREVIATIONS = ("e.g", "i.e", "eg", "ie", "vs", "dr", "prof", "incl", "approx", "fig", "cf", "et al")
_NOT_ABBREVIATION = "".join(rf"(?<!\b{re.escape(word)})" for word in _ABBREVIATIONS)
# A full stop does not end a sentence in "No. 3", or after the number of a list item.
_TERMINATOR = rf"(?:(?i:{_NOT_ABBREVIATION}(?!(?<=\bno)\. ?[0-9]))(?<!^[0-9])(?<!^[0-9]{{2}})\.|[!?])[”\"')]?"


def find_sentence_spans(text: str, *, informal: bool = False) -> list[tuple[int, int]]:
    """Return the span of each sentence, with its closing punctuation and without surrounding whitespace.

    A sentence ends at a bullet, or at a terminator that no lower-case letter follows. With `informal`, for
    typed requests, it ends at any terminator before a space, at a semicolon and at a line break.
    """
    ending = rf"{_TERMINATOR}(?=\s)|[;\n]" if informal else rf"{_TERMINATOR}(?=\s+[^\sa-z])"
    spans, start = [], 0
    for boundary in re.finditer(rf"(?m){ending}|(?P<bullet>[•\uf0b7])|\Z", text):
        sentence = text[start : boundary.start() if boundary["bullet"] else boundary.end()]
        if sentence.strip():
            spans.append((start + len(sentence) - len(sentence.lstrip()), start + len(sentence.rstrip())))
        start = boundary.end()
    return spans


def split_sentences(text: str, *, informal: bool = False) -> list[str]:
    return [text[start:end] for start, end in find_sentence_spans(text, informal=informal)]
