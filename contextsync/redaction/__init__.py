"""Replace the secrets in a text with `[REDACTED:<kind>]`, and nothing else."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from contextsync.redaction import forgotten

if TYPE_CHECKING:
    from contextsync.redaction.scanner import Scanner

__all__ = ["RULES_VERSION", "Redactor"]

# Raise this whenever a released rule changes: stored text is then redacted again.
RULES_VERSION: int = 4
_SHORT, _MOST_REMEMBERED = 100, 20_000


class Redactor:
    """The built-in rules, plus the user's own regular expressions and the fingerprints of forgotten texts.

    A pattern's whole match is replaced, or only its group named `secret` if it has one.
    An invalid pattern, or one that matches the empty string, raises ContextSyncError.
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._clean: set[str] = set()
        """Short texts that held no secret. Paths and labels repeat all the time."""
        self.clean_details: dict[str, str] = {}
        """The last details that held no secret. The next record nearly always has the same."""
        self._own_rules = []
        self._forgotten = list(filter(forgotten.is_fingerprint, patterns))
        if patterns := [pattern for pattern in patterns if pattern not in self._forgotten]:
            from contextsync.redaction.rules.custom import custom_rule

            self._own_rules = [custom_rule(number, pattern) for number, pattern in enumerate(patterns, 1)]

    def redact(self, text: str, *, found: dict[bytes, bytes] | None = None) -> str:
        """Return the text without its secrets. Thread-safe, deterministic and idempotent.

        Each value that is replaced is added to `found`, with its marker.
        """
        is_short = len(text) <= _SHORT
        if is_short and text in self._clean:
            return text
        redacted = self._scanner.redact(text, found)
        if self._forgotten:
            redacted = forgotten.hidden(redacted, self._forgotten, found)
        if is_short and redacted is text and len(self._clean) < _MOST_REMEMBERED:
            self._clean.add(text)
        return redacted

    @cached_property
    def _scanner(self) -> "Scanner":
        # Loaded late, so that commands which never redact do not pay for the rules.
        from contextsync.redaction.rules.built_in import built_in_prefilter
        from contextsync.redaction.scanner import Scanner

        prefilter = built_in_prefilter()
        if not self._own_rules:
            return Scanner(prefilter.select)
        return Scanner(lambda text: [*prefilter.select(text), *self._own_rules])
