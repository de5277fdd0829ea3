"""A playbook's regular expressions, and the terms that stand for parts of them."""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import re2

from bot.diagnosis.playbook.errors import PlaybookError, suggest
from bot.model.regex.lazy import LazyRegex

OPTIONS = re2.Options()
OPTIONS.log_errors = False
_TERM = re.compile(r"\\.|\(\?&([^()]*)\)")  # An escaped bracket starts no term.
_LONGEST_PATTERN = 20_000


class Terms:
    def __init__(self, written: Mapping[str, str], shared: Mapping[str, str], *, lazy: bool = False) -> None:
        """A term may refer only to shared ones and those above it, which rules out cycles.

        If `lazy`, a pattern is compiled at its first search, and only then refused if it is bad.
        """
        self._lazy = lazy
        self.expanded = dict(shared)
        for name, pattern in written.items():
            self.expanded[name] = self.regex(pattern, f"terms.{name}").pattern

    def regex(self, pattern: str | None, key: str) -> Any:
        if pattern is None:
            return None
        if "\b" in pattern:
            raise PlaybookError(key, "in \"double quotes\", \\b is a backspace. Put the pattern in 'single quotes'.")
        full = self._in_full(pattern, key)
        return LazyRegex(full, partial(_checked, full, key)) if self._lazy else _checked(full, key)

    def _in_full(self, pattern: str, key: str) -> str:
        def term(found: re.Match[str]) -> str:
            if (name := found[1]) is None:
                return found[0]
            if name not in self.expanded:
                hint = suggest(name, self.expanded) if self.expanded else "Define it under [terms]."
                place = " above this one" * key.startswith("terms.")
                raise PlaybookError(key, f'there is no term "{name}"{place}. {hint}')
            return f"(?:{self.expanded[name]})"

        full = _TERM.sub(term, pattern) if "(?&" in pattern else pattern
        if len(full) > _LONGEST_PATTERN:
            raise PlaybookError(
                key, f"is longer than {_LONGEST_PATTERN:,} characters with its terms written out. Split it."
            )
        return full


@lru_cache(maxsize=512)  # Clauses repeat a pattern, and re2's own cache is too small to notice.
def compiled(pattern: str) -> Any:
    return re2.compile(pattern, OPTIONS)


def _checked(pattern: str, key: str) -> Any:
    try:
        return compiled(pattern)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise PlaybookError(
            key, f"{reason}. Patterns use RE2 syntax, which has no lookaround or backreference."
        ) from error
