"""What a rule is, and how RE2 runs it.

Rules see UTF-8 bytes, in which each marker has shrunk to the single byte MASK. RE2's `\\b`, `\\w` and `\\s`
are ASCII, so a secret has a boundary where it touches a letter of another script.

RE2 searches in linear time. A rule's `locate` function must keep that promise: it may read a bounded
stretch, or up to where the rule would next match, or any amount that it then reports. An empty span
reports that it has read so far.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from re import Match
from typing import Any

import re2  # type: ignore[import-untyped]

MASK = b"\x1a"

# Where a word may start: also after `_`, a literal `\n`, a percent escape or a terminal colour.
WORD_START = r"(?:\b|_|\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*m)"

Span = tuple[int, int]
Locate = Callable[[Match[bytes]], Iterable[Span]]
PatternError: type[Exception] = re2.error


class Rule:
    """An RE2 pattern that finds candidates, and a function that says where a candidate's secrets lie.

    The hint is a shorter pattern that every candidate contains. A pattern needs one if its beginning matches
    ordinary text, because the prefilter's automaton grows with everything that it has to keep in mind.

    RE2 has no look-ahead, so a final group named `ahead` stands in: the next candidate may begin inside it.
    """

    def __init__(self, kind: str, pattern: str, locate: Locate, *, hint: str = "") -> None:
        self.hint = hint or pattern
        self.marker = f"[REDACTED:{kind}]".encode()
        self.pattern = pattern
        self._locate = locate
        self._looks_ahead = "(?P<ahead>" in pattern

    @cached_property
    def _regex(self) -> Any:
        return compile_pattern(self.pattern)

    def find(self, text: bytes) -> list[Span]:
        spans = []
        covered = 0
        for match in self._candidates(text):
            # Skip candidates inside the last secret, or its tail would be scanned again for each.
            if match.end() > covered:
                for start, covered in self._locate(match):
                    if start < covered:
                        spans.append((start, covered))
        return spans

    def _candidates(self, text: bytes) -> Iterator[Match[bytes]]:
        if not self._looks_ahead:
            yield from self._regex.finditer(text)
            return
        position = 0
        while match := self._regex.search(text, position):
            yield match
            position = max(match.start(match.re.groups), position + 1)


class Prefilter:
    """Picks the rules worth running, with one pass for each group of an automaton built from its hints.

    RE2 builds an automaton's states as it meets them, at a price that grows with the number of hints, and
    that is most of what redaction costs. Hints that lead to many states are best kept apart from the rest.
    """

    def __init__(self, groups: Sequence[Sequence[Rule]]) -> None:
        self._groups = [(_search_set(rule.hint for rule in rules), rules) for rules in groups]

    def select(self, text: bytes) -> Sequence[Rule]:
        selected: list[Rule] = []
        for hints, rules in self._groups:
            if matching := hints.Match(text):
                selected += [rules[index] for index in sorted(matching)]
        return selected


def literal_set(texts: Iterable[str]) -> Any:
    """Its `Match` lists the numbers of the texts that occur in some UTF-8."""
    return _search_set(map(re2.escape, texts))


def _search_set(patterns: Iterable[str]) -> Any:
    found = re2.Set.SearchSet(_options(max_memory=32 << 20))
    for pattern in patterns:
        found.Add(pattern)
    found.Compile()
    return found


def compile_pattern(pattern: str) -> Any:
    return re2.compile(pattern, _options(max_memory=8 << 20))


def group_if(is_secret: Callable[[str], object]) -> Locate:
    """Locate the secret at the pattern's first group, if it passes a check."""

    def locate(match: Match[bytes]) -> Iterable[Span]:
        return [match.span(1)] if is_secret(decode(match[1])) else ()

    return locate


def decode(piece: bytes) -> str:
    """Make a slice readable for a check, even one cut in the middle of a character."""
    return piece.decode(errors="replace")


def _options(*, max_memory: int) -> Any:
    options = re2.Options()
    options.max_mem = max_memory
    # RE2 would print a faulty pattern, which may be a literal secret.
    options.log_errors = False
    return options
