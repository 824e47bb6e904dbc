"""Secrets that follow their name in no fixed syntax: in prose, markup and tables, in many languages.

Such a place proves less than an assignment does, so the value must itself look like a secret.
"""

import re
from collections.abc import Iterable
from functools import partial

from contextsync.redaction.engine import Rule, Span
from contextsync.redaction.names import (
    KEY_IN_OTHER_LANGUAGES,
    PASSWORD_IN_OTHER_LANGUAGES,
    Sensitivity,
    name_in,
    sensitivity_of,
)
from contextsync.redaction.secret_values import Value, ends_line, is_secret, span_of, value_at
from contextsync.redaction.shapes import is_jumble, is_made_up, is_name, is_random

_PASSWORD = "pass(?:word|wd|phrase|code|wort)|pwd?|psk"
_KEY = "secret|token|key|bearer|credential"
# As in `api_keys` and `PASSWORD_ADMIN`.
_REST_OF_NAME = r"s?(?:_[a-z0-9]+){0,3}"
_PASSWORD_START = r"(?P<ahead>(?:[\w+/][!-~]{0,14})?[0-9!@#$%^&]|[\w+/][\w+/-]{15})"
_KEY_START = r"(?P<ahead>[\w+/][\w+/.~-]{15})"

# Spaces, quotes, markup, terminal colours, and the marks that steer right-to-left text.
_FILLER = (
    r"""(?:[ \t*`|:=>"'“”‘„«「『【（：＝→\xa0\x{3000}\x{200b}-\x{200f}\x{202a}-\x{202e}]"""
    r"""|\\["']|\s[-–—+]>?\s|\r?\n|[ :=]\[|</?[a-z]+>|&quot;|\x1b\[[0-9;]*m)"""
)
_VERB = (
    r"(?:'s|\s(?:is(?: now| set to)?|was|to|(?:will|should) be|ist|lautet|est?|é|è|это|هي|هو|value))[\s:]"
    r"|是|为|為|改成|改为|设置?[为成]|は|는|은"
)
_ASIDE = r" [(\[][\w ]+[)\]]|(?: (?:for|of|от|для|für|de) \S+(?: \S+){0,2}?)(?::|\sis\s)| \w+=\S+>"
_LINK = f"((?:{_ASIDE})?{_FILLER}*(?:(?:{_VERB}){_FILLER}*)?)"

_GENERATED = "[A-Za-z][0-9]+[A-Za-z]|[a-z][A-Z]{2}[a-z]+[A-Z]"
"""Nearly every generated key holds this, and little else does."""
_CODE = re.compile(r"0x[0-9a-fA-F]{1,16}U?L?|[A-Z]{3,}_\w+(?:,.*)?|.*[\[\]()|].*")
_QUOTE_BEFORE = re.compile(r"""(?:\\?["'`]|“|‘|„|«|「|『|【|（|&quot;)\Z""".encode())
_ITEM = re.compile(rb"""["',\s]{0,40}(?:- ["']?)?([\w+/.~-]{16,300}={0,2})([(\[]?)""")
_PUBLIC_KEY = ("AAAAB3", "AAAAC3", "AAAAE2", "MIIBIjAN", "MFkwEw", "pk_")


def _after_name(match: re.Match[bytes]) -> Iterable[Span]:
    link = match[2]
    if not link or link.startswith(b"::") or match.string.endswith(b"/etc/", 0, match.start()):
        return ()
    name = name_in(match)
    sensitivity = sensitivity_of(name)
    if sensitivity is None:
        return ()
    if sensitivity is Sensitivity.KEY and match[1].lower().endswith(b"s"):
        return _items(match.string, match.end(2))
    return _after_link(name, sensitivity, match)


def _items(text: bytes, position: int) -> Iterable[Span]:
    while (item := _ITEM.match(text, position)) and _is_generated(item[1].decode()) and not item[2]:
        position = item.end()
        yield item.span(1)


def _after_link(name: str, sensitivity: Sensitivity, match: re.Match[bytes]) -> Iterable[Span]:
    text, link = match.string, match[2]
    quote = _QUOTE_BEFORE.search(link[-6:])
    value = value_at(text, match.end(2) - (len(quote[0]) if quote else 0))
    # After a label at the end of a line, only what stands alone is its value.
    if b"\n" in link and not (value.quote or ends_line(text, value) or text.startswith(b"</", value.end)):
        return ()
    is_attribute = re.match(r"""\w+=["']""", value.text)
    if is_attribute or not _looks_secret(value, name, sensitivity):
        return ()
    return [span_of(text, value)]


def _looks_secret(value: Value, name: str, sensitivity: Sensitivity) -> bool:
    if sensitivity in (Sensitivity.PASSWORD, Sensitivity.PERHAPS_PASSWORD):
        looks_right = is_made_up(value.text) and (is_jumble(value.text) or not _CODE.fullmatch(value.text))
    else:
        looks_right = _is_generated(value.text)
    return looks_right and is_secret(value, name, sensitivity, is_literal=is_jumble(value.text))


def _is_generated(text: str) -> bool:
    is_mixed = re.search(_GENERATED, text) is not None and (is_jumble(text) or not is_name(text))
    return is_mixed and is_random(text) and not text.startswith(_PUBLIC_KEY)


def _after_colon(match: re.Match[bytes]) -> Iterable[Span]:
    value = value_at(match.string, match.end())
    is_password = is_secret(value, "password", Sensitivity.PASSWORD, is_literal=False)
    return [span_of(match.string, value)] if is_password and (value.quote or value.text.isdigit()) else ()


_CELL = {b"|": re.compile(rb"[^|]*(?:\||\Z)"), b",": re.compile(rb"[^,]*(?:,|\Z)")}
_ROW = re.compile(rb"\n([^\n]{1,2000})")
_PADDING = b' \t\r*`"|,'


def _columns(match: re.Match[bytes]) -> Iterable[Span]:
    """Find the cells under a heading such as "password", in a Markdown or terminal table or in CSV."""
    text = match.string
    separator = b"|" if match[1] else b","
    line_end = text.index(b"\n", match.start())
    heading = text[max(match.start() - 400, 0) : line_end].rpartition(b"\n")[2]
    names = [cell.strip(_PADDING).decode(errors="replace")[:64] for cell in heading.split(separator)]
    sensitivities = [sensitivity_of(name) if name.count(" ") < 3 else None for name in names]
    position = line_end
    while (row := _ROW.match(text, position)) and (separator in row[1] or row[1].startswith((b"+-", b"--"))):
        position = row.end()
        for name, sensitivity, cell in zip(
            names, sensitivities, _CELL[separator].finditer(text, *row.span(1)), strict=False
        ):
            content = cell[0].strip(_PADDING)
            start = cell.start() + cell[0].find(content)
            value = Value(start, content.decode(errors="replace")[:300], b"", start + len(content), is_cut=False)
            if sensitivity and content.isascii() and _looks_secret(value, name, sensitivity):
                yield value.start, value.end
    yield position, position


_HEADING = "(?i:password|secret|token|api.key)"

# The hints omit the words between name and value (_LINK), which would blow up the prefilter's automaton.
RULES = [
    Rule(
        "password",
        f"((?i:(?:{_PASSWORD}){_REST_OF_NAME})){_LINK}{_PASSWORD_START}",
        _after_name,
        hint=f"(?i:{_PASSWORD})",
    ),
    # "pass" is a verb too.
    Rule(
        "password",
        rf"((?i:pass))( is:? [\"'`]?|[ *`]*\|[ *`]*){_PASSWORD_START}",
        _after_name,
        hint=r"(?i:pass)(?: is|[ *`]*\|)",
    ),
    Rule("secret", f"((?i:(?:{_KEY}){_REST_OF_NAME})){_LINK}{_KEY_START}", _after_name, hint=_GENERATED),
    Rule(
        "password",
        f"({PASSWORD_IN_OTHER_LANGUAGES}){_LINK}{_PASSWORD_START}",
        partial(_after_link, "password", Sensitivity.PASSWORD),
        hint=PASSWORD_IN_OTHER_LANGUAGES,
    ),
    Rule(
        "password",
        f"(?:{PASSWORD_IN_OTHER_LANGUAGES}) ?(?:[:=：]|是|为|為|は|는)[:：]? *",
        _after_colon,
        hint=PASSWORD_IN_OTHER_LANGUAGES,
    ),
    Rule(
        "secret",
        f"({KEY_IN_OTHER_LANGUAGES}){_LINK}{_KEY_START}",
        partial(_after_link, "key", Sensitivity.KEY),
        hint=KEY_IN_OTHER_LANGUAGES,
    ),
    Rule(
        "secret",
        rf"""{_HEADING}(?:([ *`]*(?:\|[^\n]{{0,200}})?\r?\n[ |+:]*---)|"?(?:,[\w",]{{0,200}})?\r?\n[^\s,]+,)""",
        _columns,
        hint=rf"""{_HEADING}[ *`"]*(?:\||,\S|\r?\n(?:[ +]*---|[^\s,]+,))""",
    ),
]
