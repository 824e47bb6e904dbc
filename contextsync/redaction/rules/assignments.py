"""Secrets that a name gives away: in env files, JSON, YAML, XML, code, queries, flags and prose."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import partial

from contextsync.redaction.engine import Rule, Span, decode
from contextsync.redaction.names import SECRET_WORDS, SUFFIXES, promise_of
from contextsync.redaction.shapes import words
from contextsync.redaction.values import Value, ends_line, is_secret, span_of, value_at

_NAME = "<name>"
_ENDINGS = {
    "password": "pass(?:word|wd|phrase|code|wort)?|pwd?|psk|masterauth",
    "secret": "secret|token|key(?:[_ -]?data)?|credentials?|auth|sig(?:nature)?|salt|pepper|sess(?:ion_?)?id"
    "|session(?:_?cookie)?|sid|pat|bearer",
}
_SUFFIX = f"(?:[_-]?(?:[0-9]+|{'|'.join(sorted(SUFFIXES))}))*"
# Asking for the least that a value needs spares the slow judgement for most of a program's variables.
_VALUE_START = {"password": r"""\S?["'`]|[^\s(]{3}""", "secret": r"""\S{0,3}["'`]\S{2}|[^\s(]{6}"""}
_CLOSE = r"""(?:\\*["']\]?|\*\*|`)?"""
_QUOTE = r"""\\*["']"""
_NAME_START = re.compile(rb"(?:\\[nrt]|%[0-9A-F]{2})?((?:\b(?i:api|secret|access|private|license) )?[\w-]*)\Z")
_LONGEST_NAME = 64
_MADE_UP = re.compile(r"[0-9].*[A-Za-z]|[A-Za-z].*[0-9!@#$%^&*]|^[0-9]{6,}$")


class _Place(Enum):
    """What a form's syntax says about the thing that follows it."""

    DATA = auto()
    """Even a bare word is a value."""
    CODE = auto()
    """A bare word is a variable."""
    OTHER = auto()
    """It is no value at all."""


_Judge = Callable[[re.Match[bytes], str, Value], _Place]


def _locate(judge: _Judge, match: re.Match[bytes]) -> Iterable[Span]:
    name = _name(match)
    promise = promise_of(name)
    if promise is None:
        return ()
    value = value_at(match.string, match.start(match.re.groups))
    place = judge(match, name, value)
    if place is not _Place.OTHER and is_secret(value, name, promise, is_literal=place is _Place.DATA):
        return [span_of(match.string, value)]
    return ()


def _name(match: re.Match[bytes]) -> str:
    """A pattern matches only the telling end of a name."""
    before = _NAME_START.search(match.string[max(match.start(1) - _LONGEST_NAME, 0) : match.start(1)])
    return decode((before[1] if before else b"") + match[1][:_LONGEST_NAME])


def _assignment(match: re.Match[bytes], name: str, value: Value) -> _Place:
    """Tell `password: swordfish` and `PASSWORD=swordfish` from `login(password=typed)`."""
    data, separator = match.string, match[2]
    if data.startswith((b",", b")"), value.end) or separator.strip(b" \t*") not in (b"=", b":", b":-"):
        return _Place.CODE
    parts = words(value.text)
    is_unrelated = SECRET_WORDS.isdisjoint(parts)
    if separator in (b"=", b":-"):
        is_data = name.isupper() or is_unrelated
    elif b":" in separator:
        is_data = (name.isupper() or is_unrelated) and ends_line(data, value)
    else:
        is_data = is_unrelated and len(parts) == 1 and ends_line(data, value)
    return _Place.DATA if is_data else _Place.CODE


def _data(*_: object) -> _Place:
    return _Place.DATA


def _code(*_: object) -> _Place:
    return _Place.CODE


def _element(match: re.Match[bytes], _: str, value: Value) -> _Place:
    return _Place.DATA if match.string.startswith((b"</", b"]]>"), value.end) else _Place.OTHER


def _argument(match: re.Match[bytes], _: str, value: Value) -> _Place:
    """Prose goes on after a flag's name, as in "give --password to log in"."""
    if value.text.startswith(("-", "=")) or (value.text.isupper() and value.text.isalpha()):
        return _Place.OTHER
    is_last = match.string.startswith((b" -", b" \\"), value.end) or ends_line(match.string, value)
    return _Place.DATA if is_last else _Place.CODE


def _mention(_match: re.Match[bytes], _name: str, value: Value) -> _Place:
    """In prose and in lists of strings, quotes prove nothing."""
    return _Place.CODE if " " not in value.text and _MADE_UP.search(value.text[:80]) else _Place.OTHER


def _call(match: re.Match[bytes], name: str, value: Value) -> _Place:
    return _mention(match, name, value) if value.quote else _Place.OTHER


_STRING_TYPE = r"&?(?i:str|string|bytes|secretstr|final|optional\[str\]|str \| none)\??"
_FORMS: dict[str, _Judge] = {
    rf"{_NAME}{_CLOSE}([ \t]*(?:===?|!==?|=>|:=|\?=|:-|=|:(?:\*\*)?|：|%3[Dd])[ \t]*)": _assignment,
    rf"{_NAME}[: ] ?{_STRING_TYPE} ?= ?": _code,
    rf"{_NAME}{_CLOSE}: *[|>]-?\r?\n[ \t]+": _data,
    rf"{_NAME}>(?:<!\[CDATA\[)?": _element,
    # Kubernetes, ECS and .NET put the name and the value in fields of their own.
    rf"{_NAME}{_CLOSE}(?:,\s*|\s+){_CLOSE}(?i:value){_CLOSE} ?[:=] *": _data,
    rf"""(?:^|[\s"'`])--?[A-Za-z_.-]*?{_NAME}[ \t]+""": _argument,
    rf"(?:\bENV|\bsetx|\bsetenv|(?:config|configure) set|set -g?x|login \S+)\s+[\w/:.@-]*?{_NAME} +": _argument,
    rf"{_NAME}(?:{_QUOTE}(?:, ?|\)? (?:or|\|\||\?\?) )|\(| (?:\|\||\?\?) )": _call,
    rf"{_NAME}{_CLOSE} (?:is set to|is now|is|was|to|for \S+ is):? ": _mention,
}

RULES = [
    Rule(
        kind,
        form.replace(_NAME, f"((?i:(?:{ending}){_SUFFIX}))") + f"({_VALUE_START[kind]})",
        partial(_locate, judge),
    )
    for form, judge in _FORMS.items()
    for kind, ending in _ENDINGS.items()
]
