"""Hide a forgotten text wherever it appears, in any letter case, knowing only its fingerprint.

A fingerprint has the text's length, two of its characters with their offset, and a keyed hash. The two characters
let a search skip nearly every position.
"""

import hmac
import re
import secrets

MARKER = "[REDACTED:forgotten]"
_RAREST_FIRST = "zqjxkvbywgpfmucdlhrsnioate "
_ANY_MARKER = re.compile(r"\[REDACTED:[a-z-]{1,32}\]")
_PREFIX = "\0forgotten "
"""No pattern in the settings begins so."""


def fingerprint(text: str) -> str:
    text, salt = _folded(text), secrets.token_hex(8)
    offset = min(range(len(text) - 1), key=lambda at: sum(map(_RAREST_FIRST.find, text[at : at + 2])))
    return f"{_PREFIX}{salt} {_hash(salt, text)} {len(text)} {offset} {text[offset : offset + 2]}"


def is_fingerprint(pattern: str) -> bool:
    return pattern.startswith(_PREFIX)


def hidden(text: str, fingerprints: list[str], found: dict[bytes, bytes] | None) -> str:
    folded, spans = _folded(text), []
    for mark in fingerprints:
        salt, digest, length, offset, pair = mark.removeprefix(_PREFIX).split(" ", 4)
        at = int(offset) - 1
        while (at := folded.find(pair, at + 1)) >= 0:
            start = at - int(offset)
            if _hash(salt, folded[start : start + int(length)]) == digest:
                spans.append((start, start + int(length)))
    if not spans:
        return text
    markers = [marker.span() for marker in _ANY_MARKER.finditer(text)]
    pieces, done = [], 0
    for start, end in sorted(spans):
        if end > done and not any(first <= start and end <= last for first, last in markers):
            pieces += [text[done:start], MARKER] if start >= done else []
            done = end
            if found is not None:
                found[text[start:end].encode(errors="replace")] = MARKER.encode()
    return "".join([*pieces, text[done:]]) if pieces else text


def _folded(text: str) -> str:
    """Only the dotted capital I changes its length in lower case, and only sigma depends on its neighbours."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower().replace("ς", "σ")


def _hash(salt: str, text: str) -> str:
    return hmac.digest(salt.encode(), text.encode(errors="replace"), "sha256").hex()[:16]
