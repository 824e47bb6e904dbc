"""Private keys: whole, cut off at either end, escaped inside a string, or without their armour."""

import base64
import re
from collections.abc import Iterable

from contextsync.redaction.engine import WORD_START, Rule, Span, decode, group_if
from contextsync.redaction.shapes import is_hash_or_uuid, is_random

_LABEL = r"[ _+]?(?:[A-Z0-9]+[ _+])*(?:PRIVATE|SECRET|Static)[ _+](?:KEY|key)(?: BLOCK| V1)? ?-{2,5}"
# What may lie between two lines of a key: line breaks as written or escaped, and the quoting of code or mail.
_GAP = r"""(?:\\+[nrt]|%0[AD]|<br ?/?>|&#1[03];|[\s"'`,;>#*|\\]|[+.]\s|// ?)"""
_LETTER = r"(?:[A-Za-z0-9+/=]|\\+/|%2[BF]|%3D)"
_ARMOUR_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment|Charset): [^\n\\]{1,120}+"

_BODY = re.compile(
    (
        rf"(?:{_GAP}{{0,80}}+{_ARMOUR_HEADER})*+{_GAP}{{0,80}}+(?P<first>{_LETTER}{{8,}}+)"
        rf"(?:{_GAP}{{1,80}}+{_LETTER}{{24,}}+)*+"
        # A key's last line is short. So is the next word of prose, but that has a space after it.
        rf"""(?:{_GAP}{{1,80}}+(?![A-Z]?[a-z]+\b[ ,:?!]){_LETTER}++(?=\.\.\.|\xe2\x80\xa6|[\r\n\\"']|$))?"""
    ).encode()
)
_UP_TO_END = re.compile(rf"(?s:(?!-BEGIN|- BEGIN).){{0,16000}}?-{{2,5}} ?END{_LABEL}".encode())


def _armoured(match: re.Match[bytes]) -> Iterable[Span]:
    """Without key material after it, the opening line is only being talked about."""
    body = _BODY.match(match.string, match.end())
    if not body or not _is_key_material(decode(body["first"][:200])):
        return ()
    rest = _UP_TO_END.match(match.string, body.end())
    return [(match.start(), rest.end() if rest else body.end())]


def _is_key_material(line: str) -> bool:
    return line.startswith(("MI", "MH", "MC4", "b3Bl")) or is_random(re.sub(r"[\\/]", "", line))


def _bare(match: re.Match[bytes]) -> Iterable[Span]:
    body = _BODY.match(match.string, match.start(1))
    return [(match.start(1), body.end())] if body else ()


def _hides_armour(encoded: str) -> bool:
    return b"PRIVATE KEY" in base64.b64decode(encoded[:64])


RULES = [
    Rule("private-key", rf"-{{2,5}} ?BEGIN{_LABEL}", _armoured),
    Rule(
        "private-key",
        rf"((?:[A-Za-z0-9+/=]{{16,}}{_GAP}*)+(?:[A-Za-z0-9+/=]+{_GAP}*){{0,2}}-{{2,5}} ?END{_LABEL})",
        group_if(lambda text: is_random(re.split(r"[^A-Za-z0-9+/]", text[:200])[0].replace("/", ""))),
        hint="-- ?END",
    ),
    # How PKCS #1, PKCS #8, SEC 1, Ed25519 and OpenSSH keys begin.
    Rule(
        "private-key",
        WORD_START + r"(MII[A-Za-z0-9+/]{3}IBA(?:AK|DAN)|MIG[A-Za-z]AgE[AB][MB]|MHcCAQEE|MC4CAQAw|b3BlbnNzaC1rZXkt)"
        r"[A-Za-z0-9+/]{24}",
        _bare,
    ),
    Rule("private-key", r"(LS0tLS1CRUdJTi[A-Za-z0-9+/]{50,}=*)", group_if(_hides_armour)),
    Rule("private-key", rf"Private-Lines: \d+{_GAP}+([A-Za-z0-9+/]{{16}})", _bare),
    Rule(
        "private-key",
        r'"(?:d|p|q|dp|dq|qi|k)\\?" ?: ?\\?"([A-Za-z0-9_-]{40,})',
        group_if(lambda value: is_random(value) and not is_hash_or_uuid(value)),
    ),
]
