"""What a string looks like, whatever surrounds it: words, a placeholder, a hash or something random."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]+")
_VOWEL = re.compile(r"[aeiouyAEIOUY]")
_HASH_OR_UUID = re.compile(
    r"(?:0x)?[0-9a-f]{7,}|(?:\d{4}-\d\d-\d\d-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:sha\d+|md5|h1)[-:=].+",
    re.IGNORECASE,
)
_ENCODED = re.compile(r"[\w+/=.~:|%-]+", re.ASCII)

_TEMPLATE = re.compile(
    r"""
      \$[{(].* | \$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_.>-]*\d?|\d)  # shell, PHP
    | \$[A-Z_]+(?:/|::).* | \$\d{1,4}(?:[.,]\d+)?(?:/[a-z]+)? | (?:%[sd]\W?)+
    | .*(?:\$\{\w|\{\{[ .$]|\{\{\w+\}\}|\#\{\w+|<%=).* | \{\{.* | \{%.*     # template languages
    | [\w -]*\{(?:[A-Za-z_.]*(?:\[.*|\(.*)?\d?|[A-Z_0-9]+)(?:![rs])?\}[\w -]*   # format strings
    | %[A-Za-z_]\w*% | %(?:\(\w+\))?[srdvq] | \\\(\w+\) | [:@][a-z_]+ | @Password | \?+ | __[A-Z_]+__ | @[A-Z_]+@
    | [\w-]*<[^<>]*>[\w-]* | <[A-Za-z_-]+ | \[[A-Za-z _:-]*\] | \([a-z ]*\)   # <your-token>, [hidden]
    | (?:op|vault|ssm|secret|keyring)://.* | arn:aws.* | (?:env|vault|ref|file):[\w/.-]+ | ENC[\[(].*
    | [\w-]{0,16}(?:\.\.\.|…)[\w-]{0,6}                                     # abbreviated
    | [\w-]{0,12}[*•●]{3,}\w{0,4} | [\W_]{0,5} | ([^1-9])\1*                  # masked or empty
    """,
    re.VERBOSE | re.DOTALL,
)
_CROSSED_OUT = re.compile(r"[xX]{4,}|0{16,}")
_PREFIX_AND_CROSSES = re.compile(r"[A-Za-z_-]{1,12}[_-][xX]{3}")
_MADE_UP = re.compile(r"[0-9].*[A-Za-z]|[A-Za-z].*[0-9!@#$%^&*]|^[0-9]+$")
_TERM = re.compile(
    r"""
      (?i:sha|md|aes|rsa|base|utf|argon|pbkdf|oauth|auth|ed|[ehr]s|pkcs|tls|fido|wpa|rfc|u?int|[vx])
      -?\d{1,5}(?:[a-z]{0,2}|[-/._][\w/.-]+)                   # SHA256, base64-encoded
    | [\d,.+-]+(?:-[a-z-]+|bits?|bytes?|chars?|st|nd|rd|th)    # 8-character
    | [\w.+-]+@[\w-]+(?:\.[a-z]{2,})+ | [a-z]+[!*]+ | 1[Pp]assword
    | (?:[a-z]+_)*(?:password|key|token|user|service)_?[0-9]   # a form's second field
    """,
    re.VERBOSE,
)
_TURN = re.compile(r"(?=[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][A-Za-z]|[A-Za-z0-9][!@#%^&*+~;?]|[!@#%^&*+~;?][A-Za-z0-9])")
_STAND_IN = re.compile(
    r"(?:^|[^a-z])(?:your|yours|placeholder|redacted|example|dummy|todo|tbd|fixme|insert|replace|paste)"
    r"(?:[^a-z]|$)|[^a-z]here$|^change[ _-]?(?:me|this|it)|^replaceme|^your(?:api|pass|secret|token|key)"
    r"|^(?:my|some|the)[ _-]?(?:(?:api|access)[ _-]?)?(?:key|token)$"
)


def words(text: str) -> list[str]:
    """Split snake_case, kebab-case and camelCase into lower-case words and numbers."""
    return [word.lower() for word in _WORD.findall(text)]


def is_wordy(text: str) -> bool:
    """Whether the text reads as words, as an identifier does and a generated secret does not."""
    pieces = _WORD.findall(text)
    letters = [piece for piece in pieces if not piece.isdigit()]
    numbers = [piece for piece in pieces if piece.isdigit()]
    spoken = sum(len(word) for word in letters if 2 < len(word) <= 16 and _VOWEL.search(word))
    total = sum(map(len, letters))
    return (
        len(numbers) <= 2
        and all(len(number) <= 4 for number in numbers)
        and spoken * 3 >= total * 2 > 0
        and total * 2 >= len(letters) * 7
        # Random letters fall into such pieces by chance, but are poorer in vowels than words are.
        and (total < 16 or len(_VOWEL.findall(text)) * 4 >= total)
    )


def is_random(text: str) -> bool:
    """Whether the text could be a generated key, judged without any help from its context."""
    return (
        len(text) >= 16
        and _ENCODED.fullmatch(text) is not None
        and any(len(piece) >= 10 for piece in re.split(r"[/.:|_-]", text))
        and not text.isdigit()
        and not is_wordy(text)
        and not is_placeholder(text)
    )


def is_name(text: str) -> bool:
    """Whether the text reads as words without its digits, as `Ed25519PrivateKey` does."""
    return is_wordy(re.sub(r"[0-9]+", "", text))


def is_jumble(text: str) -> bool:
    """Whether the text is a generator's mix of letters, digits and signs, which no template or code is."""
    return (
        len(text) >= 14
        and re.fullmatch(r"[!#-&(-~]+", text) is not None
        and len(_TURN.findall(text)) * 4 >= len(text)
        and sum(len(word) for word in words(text) if len(word) > 2 and _VOWEL.search(word)) * 2 < len(text)
    )


def is_made_up(text: str) -> bool:
    """Whether the text could be a password, but hardly the next word of a sentence."""
    return (
        len(text) >= 6
        and " " not in text
        and not _TERM.fullmatch(text)
        and (_MADE_UP.search(text[:80]) is not None or is_random(text))
    )


def is_hash_or_uuid(text: str) -> bool:
    return _HASH_OR_UUID.fullmatch(text) is not None


def is_crossed_out(text: str) -> bool:
    crossed = sum(map(len, _CROSSED_OUT.findall(text)))
    return _PREFIX_AND_CROSSES.fullmatch(text) is not None or crossed >= 12 or crossed * 5 >= len(text) * 2


def is_placeholder(text: str) -> bool:
    """Whether the text stands where a secret would, or did: a variable, a template, a mask or a marker."""
    text = text[:200]
    return (
        "\x1a" in text
        or _TEMPLATE.fullmatch(text) is not None
        or is_crossed_out(text)
        or (_STAND_IN.search("_".join(words(text))) is not None and is_wordy(text) and not re.search("[@$]", text))
    )
