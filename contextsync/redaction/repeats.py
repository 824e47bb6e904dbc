"""Hide a secret wherever its conversation says it again, where no pattern could know it.

Between imports only a fingerprint is remembered: the length, and 32 bits of a hash keyed by the conversation.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from contextsync.redaction import Redactor, forgotten
from contextsync.redaction.secret_places import quotes_secret_file, writes_secrets

MARKER = "[REDACTED:repeated]"
_NOT_SECRETS = (b"[REDACTED:user]", forgotten.MARKER.encode())
_SHORTEST, _LONGEST = 6, 300
_ANY_MARKER = r"\[REDACTED:[a-z-]{1,32}\]"
# Stock passwords and settings. To hide one throughout would cost a common word, and protect nothing.
_ORDINARY = re.compile(
    r"(?i)(?:my|test|dev|db)?[_-]?(?:pass(?:word|wd)?|secret|token|postgres(?:ql)?|mysql|mariadb|redis|mongo(?:db)?"
    r"|rabbitmq|minio(?:admin)?|elastic|grafana|wordpress|django|keycloak|airflow|docker|ubuntu|vagrant|admin(?:istrator)?|testing|default"
    r"|localhost|development|production|staging|hashed|string|bearer|credentials?)|\d{1,7}"
)
_SETTING = re.compile(
    r"""(?m)(?:^|[\s→:{,])["']?[A-Za-z_][\w.-]*["']?[ \t]*[=:][ \t]*["']?([^\s"']+)["']?,?\s*(?:#.*)?$"""
)
_NAME_SETTING = re.compile(r"(?i:user|name|db|database|image|host)[\"']?[=:] ?[\"']?([a-z]+)\b")
_LONE_WORD = re.compile(r"(?m)\A\s*(?:\d+[\t→])?(\S+)\s*\Z")
_NOT_A_SECRET = re.compile(
    r"[a-z+]+://.*|[~./$].*|[\d.:-]+|[\w.+-]+@?[\w-]*\.[a-z]{2,}(?::\d+)?|\w+/\w+|[(<{\[].*|.*\$[({].*|[A-Za-z_.]+[(\[].*"
)
# Letters with digits or signs in one long stretch. A model's name or a locale has none.
_GENERATED = re.compile(r"(?<![^-_./:])(?=[^-_./:]*[A-Za-z])(?=[^-_./:]*[^-_./:A-Za-z])[^-_./:]{7}")

_DISTINCTIVE = re.compile(r"(?=.*\d)[^\s\"'`=:,;()<>\[\]{}]{8,300}")
_CODE = re.compile(r"[a-z0-9]+(?:[_+-][a-z0-9]+)+")
_NUMBER = re.compile(r"0x[0-9a-fA-F]{1,16}")
_PIECE = re.compile(r"[^\"'`=:,;()<>\[\]{}]{8,300}")
_DIGIT = re.compile(r"\d")

_ASKS_FOR_A_SECRET = re.compile(r"(?i)\b(?:pass(?:word|phrase|code)|credential|secret|token|key)s?\b")

Fingerprint = tuple[int, bytes]
EVERYWHERE = "*"
"""Stands for the conversation of a secret that is hidden in the whole library."""
_VALUES_IN_A_SEARCH = 500
_LONGEST_LINE = 1000
_SHELL_BREAK = re.compile(r"\\n|[>|;&]+|/[gI]?['\"]")
# Whole files are too much to redact, so RE2 first picks the lines that assign something like a secret.
_LIKELY = (
    r"""(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|[_-])key)["']?[ \t]*[:=][ \t]*["']?[^\s"'(]{6}"""
    r"|://[^/\s:@]{1,40}:[^/\s@]{6,80}@|\.env[\w.]{0,20}[:-]"
)


class Noting(Redactor):
    """Redacts as another redactor does, and notes each value that it hides."""

    def __init__(self, redactor: Redactor) -> None:
        super().__init__()
        self._redactor, self._values = redactor, set[str]()

    def redact(self, text: str, *, found: dict[bytes, bytes] | None = None) -> str:
        found = {}
        redacted = self._redactor.redact(text, found=found)
        if not found:
            return redacted
        values = (value.decode(errors="replace") for value, marker in found.items() if marker not in _NOT_SECRETS)
        # Sample settings use one word for the service, its user and its password.
        self._values.update(set(values).difference(_NAME_SETTING.findall(redacted)))
        return redacted

    def take(self, candidates: "SecretCandidates") -> None:
        """Outside a place for secrets, or under an ordinary name, only a value that looks generated counts."""
        elsewhere = Noting(self._redactor)
        elsewhere.redact("\n".join(candidates.other))
        self._values.update(filter(_looks_generated, elsewhere._values))
        for text in candidates.secret:
            self.redact(text)
            values = [value for value in _SETTING.findall(text) if _looks_generated(value)]
            values += [
                word
                for word in _LONE_WORD.findall(text)
                if _looks_generated(word) or (word.isalpha() and len(word) >= 16)
            ]
            self._values.update(value for value in values if not _NOT_A_SECRET.fullmatch(value[:_LONGEST]))

    def bare_values(self) -> set[str]:
        """Return those that no pattern knows by themselves, and that are unlike enough to a word to hide anywhere."""
        distinctive = (value for value in self._values if _DISTINCTIVE.fullmatch(value) and is_distinctive(value))
        return {value.lower() for value in distinctive if self._redactor.redact(value) == value} & self.values()

    def values(self) -> set[str]:
        """In lower case, since a title may change a word's case."""
        return {v.lower() for v in self._values if _SHORTEST <= len(v) <= _LONGEST and not _ORDINARY.fullmatch(v)}


class Hiding(Redactor):
    """Hides the given lower-case values in any letter case, after another redactor has run."""

    def __init__(self, values: Iterable[str], first: Redactor | None = None) -> None:
        super().__init__()
        self._first, self._values = first, sorted(values, key=len, reverse=True)

    def occurs_in(self, text: str) -> bool:
        return bool(self._present(text))

    def redact(self, text: str, *, found: dict[bytes, bytes] | None = None) -> str:
        text = self._first.redact(text) if self._first else text
        if not (present := self._present(text)):
            return text
        return re.sub(f"({_ANY_MARKER})|(?i:{'|'.join(map(_pattern, present))})", lambda m: m[1] or MARKER, text)

    def _present(self, text: str) -> list[str]:
        lower = text.lower()
        return [value for value in self._values if value in lower]


class KnownValues:
    """Many lower-case values, all looked for in one pass over a text."""

    def __init__(self) -> None:
        self.fingerprints: set[Fingerprint] = set()
        """Each value's, as a library-wide secret."""
        self.values: set[str] = set()

    def add(self, values: Set[str]) -> None:
        if new := values - self.values:
            self.values |= new
            self.fingerprints.update(fingerprint(value, EVERYWHERE) for value in new)
            vars(self).pop("_searches", None)

    def present_in(self, text: str) -> list[str]:
        data = text.lower().encode(errors="replace")
        return [values[n] for search, values in self._searches for n in search.Match(data) or ()]

    @cached_property
    def _searches(self) -> list[tuple[Any, list[str]]]:
        from contextsync.redaction.engine import literal_set

        values = sorted(self.values)
        groups = (values[start : start + _VALUES_IN_A_SEARCH] for start in range(0, len(values), _VALUES_IN_A_SEARCH))
        return [(literal_set(group), group) for group in groups]


def _looks_generated(value: str) -> bool:
    from contextsync.redaction.shapes import is_made_up, is_random

    return len(value) <= _LONGEST and (is_random(value) or bool(_GENERATED.search(value) and is_made_up(value)))


def _pattern(value: str) -> str:
    """A password that is a plain word is not hidden inside longer ones, except after mysql's -p."""
    return f"(?:(?<![a-z])|(?<=-p)){value}(?![a-z])" if value.isalpha() and len(value) < 12 else re.escape(value)


def is_secret_answer(question: str, answer: str) -> bool:
    if not _ASKS_FOR_A_SECRET.search(question[-300:]) or _NOT_A_SECRET.fullmatch(answer):
        return False
    from contextsync.redaction.shapes import is_made_up, is_placeholder

    return is_made_up(answer) and not is_placeholder(answer)


def is_distinctive(value: str) -> bool:
    """A name or a number in code is often assigned to `token`, and other conversations need it."""
    from contextsync.redaction.rules.cues import looks_generated
    from contextsync.redaction.shapes import words

    is_name = _CODE.fullmatch(value) and len(words(value)) <= len(re.split("[_+-]", value)) + 1
    return not (is_name or _NUMBER.fullmatch(value)) and (looks_generated(value) or _looks_generated(value))


def pieces_of(texts: Iterable[str]) -> set[str]:
    """List, in lower case, the stretches of these texts that could be a distinctive value."""
    words = [word for word in set(" ".join(texts).lower().split()) if len(word) >= 8 and _DIGIT.search(word)]
    pieces = {piece for word in words for piece in _PIECE.findall(word)}
    return pieces | {
        part for piece in pieces for part in (piece.strip(".*!?"), piece.rstrip("."), piece.rpartition("@")[0])
    }


def fingerprint(value: str, conversation: str) -> Fingerprint:
    keyed = hashlib.blake2s(value.encode(errors="replace"), digest_size=4, key=conversation.encode()[:32])
    # A negative length marks a value with spaces, for which every position has to be tried.
    return len(value) if value.split() == [value] else -len(value), keyed.digest()


def recognised(texts: Iterable[str], fingerprints: Iterable[Fingerprint], conversation: str) -> Iterator[str]:
    """Yield the values in these texts that have one of a conversation's fingerprints."""
    by_length = defaultdict(set)
    for length, digest in fingerprints:
        by_length[length].add(digest)
    whole = {text.lower() for text in texts} if by_length else set()
    words = {word for text in whole for word in text.split() if len(word) >= _SHORTEST}
    for length, digests in by_length.items():
        size, stretches = abs(length), words if length > 0 else whole
        windows = {text[start : start + size] for text in stretches for start in range(len(text) - size + 1)}
        yield from (window for window in windows if fingerprint(window, conversation)[1] in digests)


@dataclass
class SecretCandidates:
    """Text that an agent saw or wrote and that is not kept. It is searched for secrets that the talk may repeat."""

    secret: list[str]
    """From places for secrets, where a value under any name may be a secret."""
    other: list[str] = field(default_factory=list)

    def add_likely_lines(self, text: str) -> None:
        if ":" in text or "=" in text:
            data, end = text.encode(errors="replace"), 0
            while found := _likely().search(data, end):
                start = max(data.rfind(b"\n", end, found.start()) + 1, end, found.start() - _LONGEST_LINE)
                end = found.end() + len(data[found.end() : found.end() + _LONGEST_LINE].partition(b"\n")[0])
                line = data[start:end].decode(errors="replace")
                (self.secret if quotes_secret_file(line) else self.other).append(line)

    def add_writing_command(self, command: str) -> None:
        steps = [command] if "\n" in command else [step for step in re.split("&&|;", command) if writes_secrets(step)]
        self.add_likely_lines(command)
        for step in steps or [command]:
            self.secret += [step, _SHELL_BREAK.sub("\n", step)]


@cache
def _likely() -> Any:
    from contextsync.redaction.engine import compile_pattern

    return compile_pattern(_LIKELY)
