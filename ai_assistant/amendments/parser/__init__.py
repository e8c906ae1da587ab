"""Parses an amendment's text into proposals. Does not import Django.

`sentences` splits the text and removes section prefixes and rationale. `mentions` links the words to the
design and to typed values, and `clauses` gives each mention its role. `interpretation` turns a clause into
`ChangeRequest`s, which users can correct and `operations` applies to a copy of the `state`. A clause with
an unexplained word is not applied.
"""

from ai_assistant.amendments.parser.parsing import ParsedAmendment, UnparsedClause, parse_amendment

__all__ = ["ParsedAmendment", "UnparsedClause", "parse_amendment"]
