"""Find where a value ends, and judge whether it is a secret or code that only handles one."""

import re
from typing import NamedTuple

from contextsync.redaction.engine import Span, decode
from contextsync.redaction.names import PASSWORD_IN_OTHER_LANGUAGES, SECRET_WORDS, Sensitivity
from contextsync.redaction.shapes import (
    is_crossed_out,
    is_hash_or_uuid,
    is_jumble,
    is_made_up,
    is_name,
    is_placeholder,
    is_random,
    is_wordy,
    words,
)

_JUDGED_BYTES = 300
"""How much of a value is examined. Only one that is then redacted is read further, which keeps the time linear."""

_CLOSING = {pair[0].encode(): pair[1].encode() for pair in ("“”", "‘’", "„“", "«»", "「」", "『』", "【】", "（）")}
_OPENING = re.compile(rb"""[bfruLN@$]?("{3}(?=\S)|'{3}(?=\S)|\\{0,3}"|'|`|&quot;|%b)""" % b"|".join(_CLOSING))
_QUOTED = {quote: re.compile(rb"(?:[^\n\\%b]|\\.)*+" % quote) for quote in (b'"', b"'", b"`")}
_LINE = re.compile(rb"[^\n]*")
# Alphabets continue a bare value. Scripts without spaces, and their punctuation, end it.
_BARE = re.compile(
    rb"(?:(?![;&,][\w.-]{1,40}[=:]|;[\w ]{1,30}=|\\[nrt\"]|</|&&|&amp;|&quot;)[\x1a!#-&(-_a-~]"
    rb"|['\"](?=\w{2})|(?!\xd8[\x8c\x9b\x9f])[\xc3-\xdf][\x80-\xbf])*+"
)
_REST_OF_LINE = re.compile(rb"(?:(?!;[A-Za-z ]{3,30}=|\\n)[!#-&(-_a-~]){1,200}+(?=[ \t]{0,40}(?:[\r\n]|\Z))")
_END_OF_LINE = re.compile(rb"[ \t]{0,40}(?:[\r\n#`]|\\n|\Z)")
_TRAILING = b".,;:)]}>\\"

_OWN_BRACKETS = re.compile(rb"\w+(?:\(\w+\)|\[\w+\])")
_EXPRESSION = re.compile(
    r"[!&*@$(\[{]*[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*(?:[(\[<].*|!\(.*)"  # a call, an index, a type
    r"|[!&*@$]*[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+!?"  # an attribute
    r"|[&*!]!?[A-Za-z_-]+|\[[A-Za-z.]+\]::.*|[(\[{].{0,2}|[(\[{]['\"$].*|\?.*|\((?:\?|\)|_).*"
)
_UNLIKE_CODE = re.compile(
    r"[(\[<][A-Za-z0-9]*(?:[0-9][A-Za-z]|[a-z][A-Z][0-9!@#$%^&*])|^[A-Z][a-z]+\.[A-Za-z]+[0-9]+$|^[a-z]+\.[a-z]+[0-9]{3}"
)
_LOCATION = re.compile(
    r"(?:~|\.{1,2})?/[\w.-]+(?:/[\w./\x1a-]*)?|[A-Za-z]:[\\/].*|https?://.*|[\w/.-]+\.(?:pem|key|json|txt)"
)
_LOOKUP = re.compile(
    r"(?:os|process|env|ENV|System|settings|config|conf|cfg|secrets|self|this|args|opts|options|var|vars|params|req|request)"
    r"(?:\.[A-Za-z_]|\[|\()|(?:get|read|load|fetch|input|prompt|require)[A-Za-z_.]*\((?![0-9])|[a-z_.]+\($"
)
_MERELY_LIKE_A_STAND_IN = re.compile(
    r"[A-Za-z0-9]+<\w*>[A-Za-z0-9]+|(?!.*\b(?i:your|paste|insert|enter|goes)\b)(?:\w+ ){3,}here"
)
_IDENTIFIER = re.compile(r"[^\W\d]+")
_MINIFIED = re.compile(r"(?:null|!?[01]|[a-z]{1,2})\)?[,)][\w$]{1,2}\.[a-z]{2}|(?:null|![01]|[a-z])\)[,}]")
_FOREIGN_LABEL = re.compile(rf"\D*(?:{PASSWORD_IN_OTHER_LANGUAGES}|Passwort)\D*|[^\x00-\u2e7f]+")
_LABEL_WORDS = frozenset("password secret key must least required enter invalid please characters".split())  # noqa: SIM905
_COIN_OR_PATTERN = re.compile(r"0x[0-9a-fA-F]{40}|.*\[(?:\^|.*(?:a-z|A-Z|0-9)).*|/\^.*")
_NOT_A_VALUE = frozenset(
    """none null nil undefined true false yes no on off str string bytes int bool boolean any text varchar char
    optional required hidden empty unset missing invalid incorrect wrong correct expired await new not if is the
    a an and or self this value val data input args arg result request default object unknown function lambda
    secretstr see same enabled disabled ok error failed set read write include omit n/a use must should
    cannot that which when what always never env prompt confirm options requires &'static""".split()  # noqa: SIM905
)


_ARRAY_TYPE = re.compile(r"(?:Big)?(?:Uint|Int|Float)\d{1,2}(?:Clamped)?Array\b")


class Value(NamedTuple):
    start: int
    text: str
    """The value, or its first _JUDGED_BYTES."""
    quote: bytes
    end: int
    is_cut: bool


def value_at(data: bytes, start: int) -> Value:
    opening = _OPENING.match(data, start)
    quote = opening[1] if opening else b""
    start = opening.end() if opening else start
    end = _end(data, start, quote, start + _JUDGED_BYTES)
    return Value(start, decode(data[start:end]), quote, end, end >= start + _JUDGED_BYTES - 8)


def whole_line(data: bytes, value: Value) -> Value:
    """In an env or YAML file, `&` and `;` do not end a value."""
    rest = None if value.quote else _REST_OF_LINE.match(data, value.start)
    if rest and re.search(rb"[;&,<].", data[value.end : rest.end()]):
        return value._replace(text=decode(rest[0]), end=rest.end())
    return value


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
    if data.endswith(b"**", 0, start):
        bare = bare.partition(b"**")[0]
    end = len(bare if bare.endswith(b"...") else bare.rstrip(_TRAILING))
    closes_own_bracket = _OWN_BRACKETS.fullmatch(bare[: end + 1]) is not None
    return start + end + (closes_own_bracket and end < len(bare))


def _match_end(pattern: re.Pattern[bytes], data: bytes, start: int, limit: int) -> int:
    match = pattern.match(data, start, limit)
    return match.end() if match else start


def is_secret(value: Value, name: str, sensitivity: Sensitivity, *, is_literal: bool) -> bool:
    """`is_literal` says that a bare word in this place is data, as in a .env file, and not a variable."""
    text = value.text
    if "\x1a" in text or _ARRAY_TYPE.match(text) or not _keeps(sensitivity, text, name) or is_crossed_out(text):
        return False
    if (is_literal or value.quote) and sensitivity is Sensitivity.PASSWORD and _is_setting(name):
        return not _is_reference(value, name)
    is_generated = (is_literal or bool(value.quote)) and is_jumble(text) and not text.startswith(("${", "http"))
    return is_generated or _is_data(value, name, sensitivity, is_literal=is_literal)


def _is_setting(name: str) -> bool:
    """A variable or a flag, whose value is data however much it looks like code or prose."""
    return name.isupper() or name.startswith("-")


def _is_reference(value: Value, name: str) -> bool:
    """Whether a setting's value only says where the password is, or that there is none."""
    text = value.text
    if len(text) < 3 or text.lower().rstrip("!?") in _NOT_A_VALUE or _names_a_secret(text, name):
        return True
    if (
        text[0] in " ,)+.;"
        or _LOOKUP.match(text)
        or (name == "PASS" and not _is_data(value, name, Sensitivity.PASSWORD, is_literal=True))
    ):
        return True
    stands_in = _stands_in(value) and not _MERELY_LIKE_A_STAND_IN.fullmatch(text)
    return stands_in or bool(_LOCATION.fullmatch(text) and not (text[0] == "/" and _is_base64(text)))


def _keeps(sensitivity: Sensitivity, text: str, name: str) -> bool:
    match sensitivity:
        case Sensitivity.PASSWORD:
            return not text.isdigit() or len(text) >= 4
        case Sensitivity.PERHAPS_PASSWORD:
            return is_made_up(text)
        case Sensitivity.SECRET:
            return len(text) >= 6
        case Sensitivity.TOKEN:
            has_digits = any(character.isdigit() for character in text)
            is_token = len(text) >= 8 and text.isascii() and not _COIN_OR_PATTERN.fullmatch(text)
            return is_token and (has_digits or not is_wordy(text) or name.isupper())
        case Sensitivity.KEY:
            is_other_key = name.isupper() and (is_jumble(text) or (len(text) >= 32 and is_hash_or_uuid(text)))
            return is_other_key or is_random(text)
        case Sensitivity.HINT:
            return is_random(text) and len(text) >= 20 and not is_hash_or_uuid(text)


def _is_data(value: Value, name: str, sensitivity: Sensitivity, *, is_literal: bool) -> bool:
    """Whether the value is real data, and not a placeholder, a label, a reference to a secret, or code."""
    text = value.text
    if not value.quote and _is_code(text, is_literal=is_literal):
        return False
    if len(text) < 3 or text.lower().rstrip("!?") in _NOT_A_VALUE or _stands_in(value) or _names_a_secret(text, name):
        return False
    if name == "PASS" and text.lower().startswith("test"):  # A test runner's verdict.
        return False
    if _LOCATION.fullmatch(text) and not (text[0] == "/" and _is_base64(text)):
        return False
    return not _FOREIGN_LABEL.fullmatch(text) and (" " not in text or _is_passphrase(text, sensitivity))


def _is_base64(path: str) -> bool:
    return "." not in path and not path.islower() and is_random(path.replace("/", ""))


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
    if _MINIFIED.match(text):
        return True
    if _EXPRESSION.fullmatch(text) and not (is_literal and _UNLIKE_CODE.search(text)):
        name = re.split(r"[(\[<]", text.lstrip("(["))[0]
        return len(name) < 3 or is_name(name) or not any(map(str.isdigit, name)) or name.islower()
    is_variable = bool(_IDENTIFIER.fullmatch(text)) and (len(text) < 12 or is_wordy(text) or not text.isascii())
    names_a_secret = re.fullmatch(r"[A-Za-z_]\w*[A-Za-z]|[a-z_]\w*[a-z]_?\d", text) and not SECRET_WORDS.isdisjoint(
        words(text)
    )
    parts = words(text)
    is_variable = is_variable or (text.isalpha() and parts[-1] in SECRET_WORDS and min(map(len, parts)) > 1)
    return not is_literal and bool(is_variable or (names_a_secret and (is_name(text) or "_" in text[:12])))


def _is_passphrase(text: str, sensitivity: Sensitivity) -> bool:
    """Whether several words are a passphrase, and not a label, a message or part of a string concatenation."""
    is_sentence = text[0].isupper() and text.split()[1:2] != [] and is_wordy(text) and text[1:].islower()
    return (
        sensitivity in (Sensitivity.PASSWORD, Sensitivity.SECRET)
        and text[0] not in " ,)+.;"
        and not is_sentence
        and _LABEL_WORDS.isdisjoint(words(text))
    )
