"""Secrets recognised by the name they are assigned to: in env files, JSON, YAML, XML, code, queries and flags."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import partial

from contextsync.redaction.engine import Rule, Span
from contextsync.redaction.names import SECRET_WORDS, SUFFIX, Sensitivity, name_in, sensitivity_of
from contextsync.redaction.secret_values import Value, ends_line, is_secret, span_of, value_at, whole_line
from contextsync.redaction.shapes import is_made_up, words

_NAME = "<name>"
_ENDINGS = {
    "password": "pass(?:word|wd|phrase|code|wort)?|pwd?|psk|masterauth",
    "secret": "secret(?:[_-]?(?:data|text|binary))?|token|key(?:[_ -]?data)?|credentials?|auth|sig(?:nature)?|salt"
    "|pepper|sess(?:ion_?)?id|session|cookie|sid|pat|bearer|_sk",
}
# A minimal pattern for the value rules out most program variables before the slow checks.
_VALUE_START = {"password": r"""\S?["'`]|[^\s(]{3}|\S{16}""", "secret": r"""\S{0,3}["'`]\S{2}|[^\s(]{6}|\S{20}"""}
_CLOSE = r"""(?:\\*["']\]?|\]|%5D|\*\*|`)?"""
_QUOTE = r"""\\*["']"""
_LONG_VALUE = re.compile(rb"\S{14}")
_LINE_START = re.compile(rb"(?:\A|\n)[ \t]*(?:export |- )?[\w.-]*\Z")
# Signs of a program variable: an attribute, a list of names, deep indentation or a declaration.
_VARIABLE_START = re.compile(rb"(?:\b(?:self|cls|this)\.|\w, |\n {4,}|\b(?:const|let|var) )\w*\Z")


class _Place(Enum):
    """What the surrounding syntax says about the text after the name."""

    DATA = auto()
    """Even a bare word is a value."""
    CODE = auto()
    """A bare word is a variable."""
    OTHER = auto()
    """It is no value at all."""


_Judge = Callable[[re.Match[bytes], str, Value], _Place]


def _locate(judge: _Judge, match: re.Match[bytes]) -> Iterable[Span]:
    name = name_in(match)
    sensitivity = sensitivity_of(name)
    start = match.start(match.re.groups)
    # Most candidates are a program's `key=name`, which need not be judged any further.
    if sensitivity is None or (
        sensitivity in (Sensitivity.KEY, Sensitivity.HINT) and not _LONG_VALUE.match(match.string, start)
    ):
        return ()
    value = value_at(match.string, start)
    if judge is _assignment and (name.isupper() or match[2] == b": ") and _LINE_START.search(_lead(match)):
        value = whole_line(match.string, value)
    place = judge(match, name, value)
    if place is not _Place.OTHER and is_secret(value, name, sensitivity, is_literal=place is _Place.DATA):
        return [span_of(match.string, value)]
    return ()


def _lead(match: re.Match[bytes]) -> bytes:
    return match.string[max(match.start() - 80, 0) : match.start()]


def _assignment(match: re.Match[bytes], name: str, value: Value) -> _Place:
    """Tell `password: swordfish` and `PASSWORD=swordfish` from `login(password=typed)`."""
    data, separator = match.string, match[2]
    is_scope_or_file = data.startswith(b"::", match.end(1)) or data.endswith(b"/etc/", 0, match.start())
    # A list of cookies has a rule of its own.
    if is_scope_or_file or (match[1].lower() == b"cookie" and "=" in value.text.rstrip("=")):
        return _Place.OTHER
    if data.startswith((b",", b")"), value.end) or separator.strip(b" \t*") not in (b"=", b":", b":-"):
        return _Place.CODE
    parts = words(value.text)
    is_unrelated = SECRET_WORDS.isdisjoint(parts) or (parts[-1].isdigit() and ends_line(data, value))
    if separator in (b"=", b":-"):
        is_data = name.isupper() or is_unrelated
    elif b":" in separator:
        is_data = (name.isupper() or is_unrelated) and ends_line(data, value)
    else:
        is_data = is_unrelated and len(parts) == 1 and ends_line(data, value)
        is_data = is_data and not _VARIABLE_START.search(_lead(match))
    return _Place.DATA if is_data else _Place.CODE


def _data(*_: object) -> _Place:
    return _Place.DATA


def _code(*_: object) -> _Place:
    return _Place.CODE


def _string(_match: re.Match[bytes], _name: str, value: Value) -> _Place:
    return _Place.DATA if value.quote else _Place.OTHER


def _listed_argument(match: re.Match[bytes], name: str, value: Value) -> _Place:
    """In `add_argument("--password", "-p")` the next string is another flag."""
    return _Place.OTHER if value.text.startswith("-") else _string(match, name, value)


def _element(match: re.Match[bytes], _: str, value: Value) -> _Place:
    return _Place.DATA if match.string.startswith((b"</", b"]]>"), value.end) else _Place.OTHER


def _argument(match: re.Match[bytes], _: str, value: Value) -> _Place:
    """Judge a flag's value. In prose, such as "give --password to log in", the next word is not one."""
    if value.text.startswith(("-", "=")) or (value.text.isupper() and value.text.isalpha()):
        return _Place.OTHER
    is_last = match.string.startswith((b" -", b" \\"), value.end) or ends_line(match.string, value)
    return _Place.DATA if is_last else _Place.CODE


def _call(_match: re.Match[bytes], _name: str, value: Value) -> _Place:
    """Judge a call's next argument. Every string is quoted there, so the value must itself look like a password."""
    return (
        _Place.CODE
        if value.quote and is_made_up(value.text) and not (value.text.isupper() and value.text.isalpha())
        else _Place.OTHER
    )


_STRING_TYPE = r"(?:&|&'static )?(?i:str|string|bytes|secretstr|final|optional\[str\]|str \| none)\??"
_WRAPPER = r"(?:(?:new )?(?:String(?:::from)?|Secret\w*|Field|\[\]byte)\((?:default=)?|\(\s+)"
_FORMS: dict[str, _Judge] = {
    rf"{_NAME}{_CLOSE}([ \t]*(?:===?|!==?|=>|<-|:=|\?=|:-|=|:(?: ?\*\*)?|：|%3[Dd])[ \t]*)": _assignment,
    rf"{_NAME}(?:(?::| As)? ?{_STRING_TYPE}|\[\w*\]) ?= ?": _code,
    rf"{_NAME}(?:: {_STRING_TYPE})? ?:?= ?{_WRAPPER}": _call,
    # The default of an option, or of a Terraform variable.
    rf"{_NAME}{_QUOTE}(?:,\s*(?:\w+=\w+,\s*)?| \{{\s+(?:(?:type|description|sensitive) [^\n]*\s+)*)default *= *": _code,
    rf"{_NAME}{_CLOSE}: *(?:[|>][+-]?\r?\n|!!str|&[\w-]+)[ \t]+": _data,
    rf"{_NAME}>(?:<!\[CDATA\[)?": _element,
    # Kubernetes, ECS and .NET put the name and the value in fields of their own.
    rf"{_NAME}{_CLOSE}(?:,\s*|\s+){_CLOSE}(?i:(?:parameter)?value){_CLOSE} ?[:=] *": _data,
    rf"""(?:^|[\s"'`])--?[A-Za-z_.-]*?{_NAME}[ \t]+""": _argument,
    rf"(?:\bENV|\bsetx|\bsetenv|(?:config|configure) set|set -g?x|login \S+)\s+[\w/:.@-]*?{_NAME} +": _argument,
    rf"{_NAME}(?:{_QUOTE}(?:,\s*|[)\]]?\s+(?:or|\|\||\?[?:])\s+)|\(| (?:\|\||\?\?) )": _call,
    # A fallback in Ruby, Rust or Java.
    rf"{_NAME}{_QUOTE}\)\)?\s*(?:\{{\s*|\.(?:unwrap_or|orElse|getOrElse)\w*\((?:\|_\| )?)": _string,
    rf"""["']--[A-Za-z_.-]*?{_NAME}{_QUOTE},\s*""": _listed_argument,
    # The new value in a Terraform plan.
    rf"""{_NAME}{_CLOSE} *[=:] *(?:"[^"\n]*"|null|\(sensitive value\)) +[-=]> +""": _string,
    rf"secret set \w*?{_NAME} +(?:-b|--body) +": _data,
}

_NAMED_RULES = [
    Rule(
        kind,
        form.replace(_NAME, f"((?i:(?:{ending}){SUFFIX}))") + f"(?P<ahead>{_VALUE_START[kind]})",
        partial(_locate, judge),
        hint=form.replace(_NAME, f"(?i:(?:{ending}){SUFFIX})"),
    )
    for form, judge in _FORMS.items()
    for kind, ending in _ENDINGS.items()
]

_ANY_ENDING = "|".join(_ENDINGS.values())
# The fields of a pair may come in either order.
_NAME_FIELD = rf"""[\s,]+["']?(?i:name|key)["']? ?[:=] *["']?[\w.:-]*?((?i:(?:{_ANY_ENDING}){SUFFIX}))\b"""
_VALUE_FIRST = rf"""(?:- |\{{\s*["']?|<\w+ )(?i:value)["']? ?[:=] *("[^"\n]*"|'[^'\n]*'|[^\s"']+){_NAME_FIELD}"""


def _value_before_name(match: re.Match[bytes]) -> Iterable[Span]:
    name, value = name_in(match, group=2), value_at(match.string, match.start(1))
    sensitivity = sensitivity_of(name)
    is_found = sensitivity and is_secret(value, name, sensitivity, is_literal=True)
    return [span_of(match.string, value)] if is_found else ()


RULES = [*_NAMED_RULES, Rule("secret", _VALUE_FIRST, _value_before_name, hint=r"""(?i:value)["']? ?[:=]""")]
