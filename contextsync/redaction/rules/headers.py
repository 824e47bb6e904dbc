"""Credentials in HTTP headers, however a log, a command or code spells them."""

import base64
import re
from collections.abc import Iterable

from contextsync.redaction.engine import Rule, Span, decode, group_if
from contextsync.redaction.shapes import is_placeholder, is_random, is_wordy

# A browser's developer tools put the value on the next line.
_THEN = r"""(?:(?:\\?["']\]?|\*\*|`)? ?(?:[:=]|=>|：)(?:\*\*)?|\\?["'],|:?\r?\n)[ \t]*(?:\[\s*)?[fb]?\\?["'`]?"""
_SCHEMES = b"bearer basic token bot apikey api-key key negotiate ntlm ssws oauth splunk sharedkey".split()
_CREDENTIAL = r"([\w.~+/=:|%-]{4,})([(\[]?)"
_COOKIE = re.compile(
    rb"""[; ]{0,3}(?P<name>[\w.%$\[\]:@|-]{1,80})(?:=(?P<quote>\\?"(?=\w))?"""
    rb"""(?P<value>\{[^\s;]{0,400}\}|[\x1a!#-&(-:<-\[\]-_a-~]*)(?(quote)(?P=quote)?))?"""
)
_ATTRIBUTES = {b"path", b"domain", b"expires", b"max-age", b"samesite", b"priority"}
_REFERENCE = re.compile(r"[A-Za-z_]+(?:[.-][A-Za-z_]+)*[.:]?")


def _authorization(match: re.Match[bytes]) -> Iterable[Span]:
    scheme, value, call = match[1], decode(match[2][:200]), match[3]
    if call or is_placeholder(value):
        return ()
    if not scheme or scheme.strip().lower() not in _SCHEMES:
        return [match.span(2)] if is_random(value) else ()
    is_words = _REFERENCE.fullmatch(value) and (is_wordy(value) or len(value) < 8)
    return [match.span(2)] if _is_basic(value) or not is_words else ()


def _is_basic(value: str) -> bool:
    try:
        login = base64.b64decode(value.rstrip("=") + "==").decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _cookies(match: re.Match[bytes]) -> Iterable[Span]:
    """Take every value but the plainly harmless, since any name can hold a session."""
    position = match.start(1)
    while cookie := _COOKIE.match(match.string, position):
        position = cookie.end()
        value = decode((cookie["value"] or b"")[:200])
        is_preference = len(value) < 6 or (len(value) < 9 and value.isalpha())
        if cookie["name"].lower() not in _ATTRIBUTES and not is_preference and not is_placeholder(value):
            yield cookie.span("value")
        if match.string[position : position + 1] != b";":
            break
    yield position, position


RULES = [
    Rule(
        "authorization",
        rf"(?i:authorization){_THEN}([A-Za-z][A-Za-z0-9-]{{1,20}} +)?{_CREDENTIAL}",
        _authorization,
    ),
    Rule("authorization", r"\b(?i:bearer)(?: |%20)+([\w.~+/=|-]{16,})", group_if(is_random)),
    Rule("authorization", r"\bBasic +([A-Za-z0-9+/]{12,}=*)", group_if(_is_basic)),
    Rule("authorization", r'\b(?:response|oauth_signature)=\\?"([\w%+/=]{24,})', group_if(is_random)),
    Rule("cookie", rf"""(?:(?i:cookies?){_THEN}|(?:--cookie| -b) +\$?["']?)((?:\w+; )?[\w.%$-]+=)""", _cookies),
]
