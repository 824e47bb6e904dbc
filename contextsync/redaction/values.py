"""Find where a value ends, and judge whether it is a secret or code that only handles one."""

import re
from typing import NamedTuple

from contextsync.redaction.engine import Span, decode
from contextsync.redaction.names import SECRET_WORDS, Promise
from contextsync.redaction.shapes import is_hash_or_uuid, is_placeholder, is_random, is_wordy, words

_JUDGED_BYTES = 300
"""Only a value that is then redacted is read further, which keeps the time linear."""

_OPENING = re.compile(rb"""[bfru@$]?(\\{0,3}"|"|'|`|\xe2\x80[\x9c\x98]|\xe3\x80\x8c)""")
_CLOSING = {"“".encode(): "”".encode(), "‘".encode(): "’".encode(), "「".encode(): "」".encode()}
_QUOTED = {quote: re.compile(rb"(?:[^\n\\%b]|\\.)*+" % quote) for quote in (b'"', b"'", b"`")}
_LINE = re.compile(rb"[^\n]*")
# Alphabets continue a bare value. Scripts without spaces, and their punctuation, end it.
_BARE = re.compile(
    rb"(?:(?![;&,][\w.-]{1,40}[=:]|;[\w ]{1,30}=|\\[nrt\"]|</|&&|&amp;)[\x1a!#-&(-_a-~]"
    rb"|['\"](?=\w{2})|[\xc3-\xdf][\x80-\xbf])*+"
)
_END_OF_LINE = re.compile(rb"[ \t]{0,40}(?:[\r\n#`]|\\n|\Z)")
_TRAILING = b".,;:)]}>\\"

_EXPRESSION = re.compile(
    r"[!&*@$(\[{]*[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*(?:[(\[<].*|!\(.*)"  # a call, an index, a type
    r"|[!&*@$]*[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+!?"  # an attribute
    r"|[&*!][A-Za-z_-]+|[(\[{].{0,2}|[(\[{]['\"$].*|\?.*"
)
_JUMBLE_IN_BRACKETS = re.compile(r"[(\[<][A-Za-z0-9]*(?:[0-9][A-Za-z]|[a-z][A-Z][0-9!@#$%^&*])")
_LOCATION = re.compile(
    r"(?:~|\.{1,2})?/[\w.-]+(?:/[\w./\x1a-]*)?|[A-Za-z]:[\\/].*|https?://.*|[\w/.-]+\.(?:pem|key|json|txt)"
)
_IDENTIFIER = re.compile(r"[^\W\d]+")
_NOT_A_VALUE = frozenset(
    """none null nil undefined true false yes no on off str string bytes int bool boolean any text varchar char
    optional required hidden empty unset missing invalid incorrect wrong correct expired await new not if is the
    a an and or self this value val data input args arg result request default object unknown function lambda
    secretstr see same enabled disabled ok error failed set read write include omit n/a use must should
    cannot that which when what always never env prompt""".split()  # noqa: SIM905
)


class Value(NamedTuple):
    start: int
    text: str
    """Its beginning, if it is long."""
    quote: bytes
    end: int
    is_cut: bool


def value_at(data: bytes, start: int) -> Value:
    opening = _OPENING.match(data, start)
    quote = opening[1] if opening else b""
    start = opening.end() if opening else start
    end = _end(data, start, quote, start + _JUDGED_BYTES)
    return Value(start, decode(data[start:end]), quote, end, end >= start + _JUDGED_BYTES - 8)


def span_of(data: bytes, value: Value) -> Span:
    return value.start, _end(data, value.start, value.quote, len(data)) if value.is_cut else value.end


def ends_line(data: bytes, value: Value) -> bool:
    return _END_OF_LINE.match(data, value.end) is not None


def _end(data: bytes, start: int, quote: bytes, limit: int) -> int:
    if quote in _QUOTED:
        return _match_end(_QUOTED[quote], data, start, limit)
    if quote:
        closing = data.find(_CLOSING.get(quote, quote), start, limit)
        return _match_end(_LINE, data, start, limit if closing < 0 else closing)
    bare = data[start : _match_end(_BARE, data, start, limit)]
    return start + len(bare if bare.endswith(b"...") else bare.rstrip(_TRAILING))


def _match_end(pattern: re.Pattern[bytes], data: bytes, start: int, limit: int) -> int:
    match = pattern.match(data, start, limit)
    return match.end() if match else start


def is_secret(value: Value, name: str, promise: Promise, *, is_literal: bool) -> bool:
    """`is_literal` says that a bare word in this place is data, as in a .env file, and not a variable."""
    text = value.text
    if len(text) < 3 or text.lower() in _NOT_A_VALUE or _stands_in(value) or _names_a_secret(text, name):
        return False
    if _LOCATION.fullmatch(text) and not is_random(text.replace("/", "") if text[0] == "/" else ""):
        return False
    if not value.quote and _is_code(text, is_literal=is_literal):
        return False
    if " " in text and not _is_passphrase(text, promise):
        return False
    match promise:
        case Promise.PASSWORD:
            return not text.isdigit() or len(text) >= 4
        case Promise.SECRET:
            return len(text) >= 6
        case Promise.TOKEN:
            has_digits = any(character.isdigit() for character in text)
            return len(text) >= 8 and text.isascii() and (has_digits or not is_wordy(text) or name.isupper())
        case Promise.KEY:
            return is_random(text) or (len(text) >= 32 and name.isupper() and is_hash_or_uuid(text))
        case Promise.HINT:
            return is_random(text) and len(text) >= 20 and not is_hash_or_uuid(text)


def _stands_in(value: Value) -> bool:
    # A bare value has lost its closing brackets.
    endings = ("",) if value.quote else ("", "}", ">", "]", ")", ")s")
    return any(is_placeholder(value.text + ending) for ending in endings)


def _names_a_secret(text: str, name: str) -> bool:
    """As in `password_field = "password"`, or `api_key = "OPENAI_API_KEY"`."""
    parts = words(text)
    if not parts or parts[-1] not in SECRET_WORDS or not re.fullmatch(r"[A-Za-z_ .:-]+", text):
        return False
    return set(parts) <= {*words(name), "x"} or (text.isupper() and "_" in text)


def _is_code(text: str, *, is_literal: bool) -> bool:
    if _EXPRESSION.fullmatch(text) and not (is_literal and _JUMBLE_IN_BRACKETS.search(text)):
        name = re.split(r"[(\[<]", text.lstrip("(["))[0]
        return len(name) < 3 or is_wordy(name) or not any(map(str.isdigit, name)) or name.islower()
    is_variable = _IDENTIFIER.fullmatch(text) and (len(text) < 12 or is_wordy(text) or not text.isascii())
    names_a_secret = re.fullmatch(r"[A-Za-z_]+_\w?[A-Za-z_]*", text) and not SECRET_WORDS.isdisjoint(words(text))
    return not is_literal and bool(is_variable or names_a_secret)


def _is_passphrase(text: str, promise: Promise) -> bool:
    """Labels and messages are filed under such names too, and strings are joined around them."""
    is_sentence = text[0].isupper() and text.split()[1:2] != [] and is_wordy(text) and text[1:].islower()
    return (
        promise in (Promise.PASSWORD, Promise.SECRET)
        and text[0] not in " ,)+.;"
        and not is_sentence
        and not {"password", "secret", "key"} & set(words(text))
    )
