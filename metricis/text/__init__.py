"""Parsers for the English of protocols and requests. Import the submodule: this one imports nothing.

A `parse_*` function reads a whole phrase and returns None if any of it is not understood. A `find_*` function
returns each `Mention` in a sentence, with offsets into the string that it was given. Neither takes a value
from a fragment of an expression: "4-6 weeks" holds no duration of 6 weeks.
"""
