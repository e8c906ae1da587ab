"""The token type of a description of participants."""

import re
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class PopulationToken:
    """A word or phrase. For a record, `limits` are its qualifiers, and `domain` and `level` say where its
    term is to be found, if the wording does.
    """

    part: str
    value: Any
    start: int
    end: int
    text: str
    limits: dict[str, Any] = field(default_factory=dict)
    domain: str = ""
    level: str = ""

    @property
    def kind(self) -> str:
        """What a criterion is about. Any other word has only its part."""
        if self.part == "trait":
            return self.value["kind"]
        return "record" if self.part in ("term", "any") else self.part

    @property
    def names_people(self) -> bool:
        """Whether it is a noun for people, as "women" and "users" are but "female" is not."""
        if self.kind in ("sex", "race", "ethnicity", "status", "died"):
            return bool(re.search(r"(?i)(s|men)$", self.text))
        return self.part == "noun"
