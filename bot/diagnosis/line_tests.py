"""What the playbooks can tell about a line of a log from its words."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import re2

from bot.diagnosis.playbook.catalogue import Catalogue
from bot.diagnosis.playbook.checks import FieldCheck, Matcher
from bot.diagnosis.playbook.terms import OPTIONS


class PlaybookLineTests:
    """Nothing is compiled until a long log comes."""

    def __init__(self, playbooks: Catalogue) -> None:
        self._playbooks = playbooks

    def passed_by(self, message: str) -> Hashable:
        if message in self._literals:
            return message
        return frozenset(found) if self._filter and (found := self._filter.Match(message)) else None

    @cached_property
    def most_counted(self) -> int:
        return max((matcher.times for matcher in self._matchers), default=1)

    @cached_property
    def _matchers(self) -> list[Matcher]:
        matchers = (one for rule in self._playbooks for condition in rule.conditions for one in condition.matchers)
        return [matcher for matcher in matchers if "log" in matcher.pasted_kinds]

    @cached_property
    def _checks(self) -> list[FieldCheck]:
        return [check for matcher in self._matchers for check in matcher.checks if check.field == "message"]

    @cached_property
    def patterns(self) -> list[str]:
        """`passed_by` names them by their place here."""
        return sorted({regex.pattern for check in self._checks for regex in (check.regex, check.not_regex) if regex})

    @cached_property
    def _filter(self) -> Any:
        """It runs only the patterns whose fixed words a line holds. One automaton for all takes longer to build."""
        if not self.patterns:
            return None
        found = re2.Filter()
        for pattern in self.patterns:
            found.Add(pattern, OPTIONS)
        found.Compile()
        return found

    @cached_property
    def _literals(self) -> set[object]:
        return {value for check in self._checks for value in (*(check.one_of or ()), *check.none_of)}
