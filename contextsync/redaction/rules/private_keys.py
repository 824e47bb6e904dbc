"""Private keys: whole, cut off at either end, escaped inside a string, or without their armour."""

import base64
import re
from collections.abc import Iterable

from contextsync.redaction.engine import WORD_START, Rule, Span, decode, group_if
from contextsync.redaction.shapes import is_hash_or_uuid, is_random

# An editor may have turned the hyphens into dashes.
_DASHES = "(?:-{2,5}|(?:—|–){1,3}-?)"
_SPACE = "(?:[ _+]|%20)"
_LABEL = rf"{_SPACE}?(?:[A-Z0-9]+{_SPACE})*(?:PRIVATE|SECRET|Static){_SPACE}(?:KEY|key)(?: BLOCK| V1)? ?{_DASHES}"
# What may lie between two lines of a key: line breaks as written or escaped, and the quoting of code or mail.
_GAP = r"""(?:\\+[nrt]|%0[AD]|<br ?/?>|&#1[03];|[\s"'`,;>#*|\\]|[+.]\s|// ?)"""
_LETTER = r"(?:[A-Za-z0-9+/=]|\\{1,4}[/+]|%2[BF]|%3D)"
_ARMOUR_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment|Charset): [^\n\\]{1,120}+"

_BODY = re.compile(
    (
        rf"(?:{_GAP}{{0,80}}+{_ARMOUR_HEADER}){{0,8}}+{_GAP}{{0,80}}+(?P<first>{_LETTER}{{8,}}+)"
        rf"(?:{_GAP}{{1,80}}+{_LETTER}{{24,}}+)*+"
        # A key's last line is short. So is the next word of prose, but that has a space after it.
        rf"""(?:{_GAP}{{1,80}}+(?![A-Z]?[a-z]+\b[ ,:?!]){_LETTER}++(?=\.\.\.|…|[\r\n\\"']|$))?"""
    ).encode()
)
_UP_TO_END = re.compile(rf"(?s:(?!BEGIN).){{0,16000}}?{_DASHES} ?END{_LABEL}".encode())

# A log, a diff, a numbered listing or a program puts text of its own around each line. No list of such texts
# would be complete, so a line is known by its letters, and by lying within reach of the last one.
_LINE = re.compile(rf"(?<!\\){_LETTER}{{20,}}".encode())
_ARMOUR = re.compile(rb"(?:BEGIN|END)[ _+%]")
_REACH = 400
_FULL_LINE = 56


def _after_opening(match: re.Match[bytes]) -> Iterable[Span]:
    """Without key material after it, the opening line is only being talked about."""
    text = match.string
    end = _body_end(text, match.end())
    if end == match.end():
        return ()
    rest = _UP_TO_END.match(text, end)
    return [(match.start(), rest.end() if rest else end)]


def _body_end(text: bytes, start: int) -> int:
    body = _BODY.match(text, start)
    end = body.end() if body and _is_key_material(body["first"]) else start
    while line := next(
        (
            line
            for line in _LINE.finditer(text, end, end + _REACH)
            # Headers may come before the first line.
            if _continues(line[0], text[end : line.start()], most_breaks=5 if end == start else 2)
            and (end > start or len(line[0]) >= _FULL_LINE)
        ),
        None,
    ):
        end = line.end()
    return end


def _before_closing(match: re.Match[bytes]) -> Iterable[Span]:
    text = match.string
    start = match.start()
    while line := next(
        (
            line
            for line in reversed([*_LINE.finditer(text, max(start - _REACH, 0), start)])
            # A short last line, and a checksum, may come after the last full one.
            if _continues(line[0], text[line.end() : start], most_breaks=3 if start == match.start() else 2)
        ),
        None,
    ):
        start = line.start()
    return [(start, match.end())] if start < match.start() else ()


def _continues(line: bytes, between: bytes, *, most_breaks: int) -> bool:
    is_near = between.count(b"\n") <= (most_breaks if len(line) >= _FULL_LINE else 1)
    return is_near and not _ARMOUR.search(between) and _is_key_material(line)


def _is_key_material(line: bytes) -> bool:
    letters = re.sub(r"[\\/]", "", decode(line[:200]))
    return letters.startswith(("MI", "MH", "MC4", "b3Bl")) or (is_random(letters) and not _is_digest(letters))


def _is_digest(letters: str) -> bool:
    # OpenVPN writes its keys as lines of 32 hexadecimal digits.
    return len(letters) != 32 and is_hash_or_uuid(letters)


def _bare(match: re.Match[bytes]) -> Iterable[Span]:
    return [(match.start(1), _body_end(match.string, match.start(1)))]


def _encoded(match: re.Match[bytes]) -> Iterable[Span]:
    return _bare(match) if b"PRIVATE KEY" in base64.b64decode(match[1]) else ()


RULES = [
    Rule("private-key", rf"{_DASHES} ?BEGIN{_LABEL}", _after_opening),
    Rule("private-key", rf"{_DASHES} ?END{_LABEL}", _before_closing),
    # How PKCS #1, PKCS #8, SEC 1, Ed25519 and OpenSSH keys begin.
    Rule(
        "private-key",
        WORD_START + r"(MII[A-Za-z0-9+/]{3}IBA(?:AK|DAN)|MIG[A-Za-z]AgE[AB][MB]|MHcCAQEE|MC4CAQAw|b3BlbnNzaC1rZXkt)"
        r"[A-Za-z0-9+/]{24}",
        _bare,
    ),
    Rule("private-key", r"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{50})", _encoded),
    Rule("private-key", rf"Private-Lines: \d+{_GAP}+([A-Za-z0-9+/]{{16}})", _bare),
    Rule(
        "private-key",
        r'"(?:d|p|q|dp|dq|qi|k)\\?" ?: ?\\?"([A-Za-z0-9_-]{40,})',
        group_if(lambda value: is_random(value) and not is_hash_or_uuid(value)),
    ),
]
