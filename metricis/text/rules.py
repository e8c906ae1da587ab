"""The rule dispatcher: regular expressions, each with a handler, tried in order."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any


class NoMatchError(Exception):
    """Raised by a handler to decline a match, so that the next rule is tried."""


@dataclass(frozen=True)
class PatternRule[T]:
    """`pattern` is compiled on first use, which keeps imports fast."""

    pattern: str
    handler: Callable[..., T]
    flags: int = re.IGNORECASE
    is_fallback: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self.flags)


class RuleSet[T]:
    """Rules in order of registration, after those of `included`. Fallback rules come last."""

    def __init__(self, *included: RuleSet[T], flags: int = re.IGNORECASE) -> None:
        self.flags = flags
        rules = (rule for rule_set in included for rule in rule_set.rules)
        self.rules: list[PatternRule[T]] = sorted(rules, key=lambda rule: rule.is_fallback)

    def register(
        self, *patterns: str, fallback: bool = False
    ) -> Callable[[Callable[..., T]], Callable[..., T]]:
        def add_rules(handler: Callable[..., T]) -> Callable[..., T]:
            self.rules += [PatternRule(pattern, handler, self.flags, fallback) for pattern in patterns]
            self.rules.sort(key=lambda rule: rule.is_fallback)
            return handler

        return add_rules

    def iter_matches(self, text: str) -> Iterator[tuple[Callable[..., T], re.Match[str]]]:
        """Yield the handler and match of each rule that matches the whole of `text`."""
        return ((rule.handler, match) for rule in self.rules if (match := rule.regex.fullmatch(text)))

    def dispatch(self, text: str, *args: Any) -> T:
        """Return the result of the first handler that accepts the whole of `text`, or raise `NoMatchError`.

        The handler receives `args`, then each non-empty named group as a keyword argument.
        """
        for handler, match in self.iter_matches(text):
            try:
                return handler(*args, **get_named_groups(match))
            except NoMatchError:
                continue
        raise NoMatchError(f"No rule accepts {text!r}.")

    def dispatch_at(self, text: str, position: int, *args: Any) -> re.Match[str] | None:
        """Return the first match at `position` for which `handler(*args, match)` is true."""
        for rule in self.rules:
            if (match := rule.regex.match(text, position)) and rule.handler(*args, match):
                return match
        return None


def get_named_groups(match: re.Match[str]) -> dict[str, str]:
    return {name: text for name, text in match.groupdict().items() if text}
