"""The user's own patterns."""

from collections.abc import Iterable
from functools import partial
from re import Match

from contextsync.errors import ContextSyncError
from contextsync.redaction.engine import MASK, PatternError, Rule, Span, compile_pattern, decode

# A pattern such as `\b` matches the empty string only beside some text.
_PROBES = (b"", b"a b\n")


def custom_rule(number: int, pattern: str) -> Rule:
    """Errors name a pattern by its number alone, since it may be a literal secret."""
    try:
        regex = compile_pattern(pattern)
    except (PatternError, UnicodeError) as error:
        raise ContextSyncError(
            f"Redaction pattern {number} is not a valid regular expression: {_cause(error)}. "
            "Correct it under [redaction] patterns in settings.toml. The syntax is RE2's, without "
            "look-around or back-references; to replace part of a match, put it in (?P<secret>...)."
        ) from None
    if any(match.start() == match.end() for probe in _PROBES for match in regex.finditer(probe)):
        raise ContextSyncError(
            f"Redaction pattern {number} matches the empty string. Make it require at least one character "
            "(+ instead of *, say), under [redaction] patterns in settings.toml."
        )
    return Rule("custom", pattern, partial(_locate, regex.groupindex.get("secret", 0)))


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "invalid Unicode"
    # RE2 quotes the offending part after a colon.
    return decode(error.args[0]).partition(":")[0]


def _locate(group: int, match: Match[bytes]) -> Iterable[Span]:
    text = match.string
    # Of `ACME-\d+|pin (?P<secret>\d+)`, only one alternative has the group.
    group = 0 if match[group] is None else group
    start, end = match.span(group)
    secret = text[start:end]
    # `pin=(?P<secret>.{6})` matches again after replacement, and would eat into what follows the marker.
    if not secret.strip(MASK) or (group and MASK in (secret[:1], secret[-1:])):
        return ()
    # RE2's `\C` matches one byte, which may be part of a character.
    while _continues_character(text, start):
        start -= 1
    while _continues_character(text, end):
        end += 1
    return [(start, end)]


def _continues_character(text: bytes, position: int) -> bool:
    return position < len(text) and text[position] & 0xC0 == 0x80
