"""Hide a secret wherever its conversation says it again, where no pattern could know it.

Between imports only a fingerprint is remembered: the length, and 32 bits of a hash keyed by the conversation.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from contextsync.redaction import Redactor

MARKER = "[REDACTED:repeated]"
_SHORTEST, _LONGEST = 6, 300
_ANY_MARKER = r"\[REDACTED:[a-z-]{1,32}\]"
# Stock passwords and settings. To hide one throughout would cost a common word, and protect nothing.
_ORDINARY = re.compile(
    r"(?i)(?:my|test|dev|db)?[_-]?(?:pass(?:word|wd)?|secret|token|postgres(?:ql)?|mysql|mariadb|redis|mongo(?:db)?"
    r"|rabbitmq|minio(?:admin)?|elastic|grafana|airflow|docker|ubuntu|vagrant|admin(?:istrator)?|testing|default"
    r"|localhost|development|production|staging|hashed|string|bearer|credentials?)|\d{1,7}"
)
_SETTING = re.compile(
    r"""(?m)(?:^|[\s→:{,])["']?[A-Za-z_][\w.-]*["']?[ \t]*[=:][ \t]*["']?([^\s"']+)["']?,?\s*(?:#.*)?$"""
)
_LONE_WORD = re.compile(r"(?m)\A\s*(?:\d+[\t→])?(\S+)\s*\Z")
_NOT_A_SECRET = re.compile(r"[a-z+]+://.*|[~./$].*|[\d.:-]+|[\w.+-]+@?[\w-]*\.[a-z]{2,}(?::\d+)?|\w+/\w+|.*[(<{\[].*")

Fingerprint = tuple[int, bytes]


class Noting(Redactor):
    """Redacts as another redactor does, and notes each value that it hides."""

    def __init__(self, redactor: Redactor) -> None:
        super().__init__()
        self._redactor, self._found = redactor, dict[bytes, bytes]()

    def redact(self, text: str, *, found: dict[bytes, bytes] | None = None) -> str:
        return self._redactor.redact(text, found=self._found)

    def note_secret_place(self, text: str) -> None:
        """In a place for secrets, any value may be one, whatever its name."""
        from contextsync.redaction.shapes import is_made_up, is_wordy, words

        self.redact(text)
        for value in (*_SETTING.findall(text), *_LONE_WORD.findall(text)):
            # Not a setting such as us-east-1 or gpt-4o-mini.
            is_label = value.islower() and max(map(len, re.split(r"[-_.]", value))) < 8 and len(words(value)) > 1
            if not (is_label or _NOT_A_SECRET.fullmatch(value)) and (
                is_made_up(value) or len(value) >= 12 or not is_wordy(value)
            ):
                self._found.setdefault(value.encode(errors="replace"), b"")

    def values(self) -> set[str]:
        texts = (
            value.decode(errors="replace") for value, marker in self._found.items() if marker != b"[REDACTED:user]"
        )
        return {text for text in texts if _SHORTEST <= len(text) <= _LONGEST and not _ORDINARY.fullmatch(text)}


class Hiding(Redactor):
    """Hides the given values, after whatever another redactor hides."""

    def __init__(self, values: Iterable[str], first: Redactor | None = None) -> None:
        super().__init__()
        self._first, self._values = first, sorted(values, key=len, reverse=True)

    def occurs_in(self, text: str) -> bool:
        return any(value in text for value in self._values)

    def redact(self, text: str, *, found: dict[bytes, bytes] | None = None) -> str:
        text = self._first.redact(text) if self._first else text
        if not (present := [re.escape(value) for value in self._values if value in text]):
            return text
        return re.sub(f"({_ANY_MARKER})|{'|'.join(present)}", lambda match: match[1] or MARKER, text)


def fingerprint(value: str, conversation: str) -> Fingerprint:
    keyed = hashlib.blake2s(value.encode(errors="replace"), digest_size=4, key=conversation.encode()[:32])
    # A negative length marks a value with spaces, for which every position has to be tried.
    return len(value) if value.split() == [value] else -len(value), keyed.digest()


def recognised(texts: Iterable[str], fingerprints: Iterable[Fingerprint], conversation: str) -> Iterator[str]:
    """Yield the values in these texts that have one of a conversation's fingerprints."""
    by_length = defaultdict(set)
    for length, digest in fingerprints:
        by_length[length].add(digest)
    whole = set(texts) if by_length else set()
    words = {word for text in whole for word in text.split() if len(word) >= _SHORTEST}
    for length, digests in by_length.items():
        size, stretches = abs(length), words if length > 0 else whole
        windows = {text[start : start + size] for text in stretches for start in range(len(text) - size + 1)}
        yield from (window for window in windows if fingerprint(window, conversation)[1] in digests)
