"""A value that looks generated, with a word for a credential near it on either side."""

import re
from collections.abc import Iterable

from contextsync.redaction.engine import Rule, Span
from contextsync.redaction.shapes import is_hash_or_uuid, is_jumble, is_made_up, is_name, is_placeholder

CUE = r"pass(?:word|wd|phrase|code)s?|credentials?|(?:api|secret|access|signing) (?:key|token)|log ?in (?:with|as)"
_NEAR = 60
_WORD = re.compile(rb"(?<![^\s\"'`(*])[!#-&*+\-.0-9?-Z^_a-z~]{7,100}[!#-&0-9?-Z^a-z~](?=[.,;]?(?:[\s\"'`)]|\Z))")
_ID = re.compile(r"[a-z]{2,6}_[\w-]+|.*\.[a-z]{1,5}|.*\d\.\d.*|[\w.-]+@[\w-]+\.[a-z.]+|[#@&*$%-].*")
_WITH_A_SIGN = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z]).*[!#$%&*?@^].*")


def looks_generated(text: str) -> bool:
    is_mixed = is_jumble(text) and re.search(r"\d", text) and not is_name(text)
    return bool(is_mixed or _WITH_A_SIGN.fullmatch(text)) and not (
        _ID.fullmatch(text) or is_hash_or_uuid(text) or is_placeholder(text)
    )


def _near(match: re.Match[bytes]) -> Iterable[Span]:
    """Look in the cue's own line."""
    text = match.string
    start = max(text.rfind(b"\n", max(match.start() - _NEAR * 2, 0), match.start()) + 1, match.start() - _NEAR * 2)
    line = text[start : match.end() + _NEAR * 2].split(b"\n")[0]
    for word in _WORD.finditer(line):
        first, last = start + word.start(), start + word.end()
        if match.start() - _NEAR <= last and first <= match.end() + _NEAR and looks_generated(word[0].decode()):
            yield first, last


def _made_up(match: re.Match[bytes]) -> Iterable[Span]:
    value = match[1].decode()
    if is_made_up(value) and not is_placeholder(value):
        yield match.span(1)


def _words(match: re.Match[bytes]) -> Iterable[Span]:
    """A sentence about a passphrase has small words, and a passphrase of words has none."""
    value = (match[1] or match[2]).decode()
    if not (is_placeholder(value) or (match[2] and _SMALL_WORD.search(value))):
        yield match.span(1 if match[1] else 2)


def _kubernetes_data(match: re.Match[bytes]) -> Iterable[Span]:
    start = max(match.start() - _LONGEST_MANIFEST, 0)
    for data in _DATA.finditer(match.string, start, match.end() + _LONGEST_MANIFEST):
        for value in _JSON_VALUE.finditer(match.string, *data.span(1)):
            if not is_placeholder(value[1].decode(errors="replace")):
                yield value.span(1)


_SMALL_WORD = re.compile(
    r"\b(?:the|an?|is|are|to|of|in|on|for|and|or|not|it|you|your|by|with|from|that|this|when|if|at|as|be|no|too|only"
    r"|\w+(?:ed|ly))\b"
)
_DATA = re.compile(rb'"(?:data|stringData)": ?\{([^{}]*)\}')
_JSON_VALUE = re.compile(rb': ?"([^"]{4,})"')
_LONGEST_MANIFEST = 4000

RULES = [
    Rule("password", rf"(?i:\b(?:{CUE})\b)", _near, hint=f"(?i:{CUE})"),
    Rule(
        "password",
        r"""(?i:log ?in|sign ?in|credentials?|creds)\b[^\n/]{0,40}\w[`"']? / [`"']?([!#-&(-_a-~]{5,80}[\w!#$%&*?@^])""",
        _made_up,
        hint=r"""\w[`"']? / [`"']?[!-~]{6}""",
    ),
    Rule(
        "password",
        r"""(?m)(?i:pass ?phrase)(?: is:?|:) (?:["'`]([a-z]+(?:[ -][a-z]+){3,11})["'`]"""
        r"""|([a-z]{3,}(?:[ -][a-z]{3,}){3,11})\.?\r?$)""",
        _words,
        hint="(?i:pass ?phrase)",
    ),
    Rule(
        "secret",
        r"""jwt\.(?:sign|verify|encode|decode)\([^\n]{1,200}?, ?["']([!#-&(-~]{8,200})["']""",
        _made_up,
        hint=r"jwt\.",
    ),
    Rule(
        "secret",
        r"""\bcurl\b[^|;&]{0,300}?\s(?:-u|--user) ?["']?([\w-]{16,200}):["']?(?:\s|$)""",
        _made_up,
        hint="curl",
    ),
    Rule("secret", r'"kind": ?"Secret"', _kubernetes_data),
]
