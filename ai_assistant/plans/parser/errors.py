import re
from collections.abc import Mapping

from metricis.core.errors import InvalidInputError


class AmbiguousInputError(InvalidInputError):
    """A question for the person. `choices` maps each answer's label to what would replace `words`."""

    def __init__(self, question: str, words: str = "", choices: Mapping[str, str] | None = None) -> None:
        super().__init__(question)
        self.words, self.choices = words, choices or {}

    def build_choice_requests(self, request: str) -> list[dict[str, str]]:
        """Each choice as a whole request. With no `words`, a choice is already one."""
        before = after = ""
        if self.words:
            found = list(re.finditer(rf'(?<!\w)"?{re.escape(self.words)}"?(?!\w)', request))
            if len(found) != 1:
                return []
            before, after = request[: found[0].start()], request[found[0].end() :]
        return [{"label": label, "request": f"{before}{new}{after}"} for label, new in self.choices.items()]
