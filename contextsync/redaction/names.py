"""What a name says about the value that it is given."""

import re
import string
from enum import Enum, auto
from functools import lru_cache

from contextsync.redaction.engine import decode
from contextsync.redaction.shapes import words


class Sensitivity(Enum):
    """The more sensitive a name is, the less its value has to look like one."""

    PASSWORD = auto()
    """Any value may be a password."""
    PERHAPS_PASSWORD = auto()
    """Only a value that looks like a chosen password."""
    SECRET = auto()
    """Any value except a short word."""
    TOKEN = auto()
    """Any value except ordinary words."""
    KEY = auto()
    """Only a value that looks randomly generated."""
    HINT = auto()
    """Only a value that looks randomly generated, and is not a hash or UUID."""


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SECRET_WORDS = _set("password passwd pass pwd pw passphrase secret token key apikey credential credentials auth")

PASSWORD_IN_OTHER_LANGUAGES = (
    "密码|密碼|口令|パスワード|비밀번호|암호|[Пп]арол[ьяем]|ПАРОЛЬ|[Cc]ontraseña|[Ss]enha|[Mm]ot de passe|[Kk]ennwort"
    "|[Ww]achtwoord|[Hh]asło|[Şş]ifre|[Mm]ật khẩu|รหัสผ่าน|كلمة (?:المرور|السر)|رمز عبور|סיסמה|पासवर्ड"
)
KEY_IN_OTHER_LANGUAGES = "密钥|密鑰|秘钥|金鑰|令牌|トークン|キー|토큰|API ?키|[Тт]окен|[Кк]люч(?: API)?|مفتاح(?: API)?"

_SUFFIXES = _set(
    "prod production dev development staging live test local old new value val base b hex str string plain"
    " v primary secondary confirmation"
)
SUFFIX = f"(?:[_-]?(?:[0-9]+|{'|'.join(sorted(_SUFFIXES))}))*"
"""A pattern for what may follow a name's keyword (such as "token") without changing its meaning."""
_NAME_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_ESCAPE = re.compile(rb"\\[nrt]|%[0-9A-F]{2}|[\[;][0-9]*m")
_KINDS_OF_KEY = ("api", "secret", "access", "private", "license")
_LONGEST_NAME = 64

_PASSWORD = re.compile(
    r"pass(?:word|wd|phrase|code|wort)$|^masterauth$"
    r"|^(?:require|ssh|store|key|db|sql|mysql|pg|root|admin|user|bind|smtp|mail|ftp|wifi)(?:pass|pwd?)$"
)
_GLUED_SECRET = re.compile(r"secret$|(?:api|secret|access|private|app|auth|master|account)key$")
_SECRET_KEYS = _set(
    "api secret access private priv signing sign encryption encrypt master auth license licence account"
    " subscription service admin shared hmac aes jwt consumer app application client webhook deploy role"
)
_DATA_KEYS = _set(
    "primary sort cache foreign partition hash range row unique composite idempotency public pub publishable"
    " object s file storage routing lookup index group dedup dedupe query map dict state translation shard"
    " record item entity project issue message lock parent search order natural surrogate redis bucket"
    " restore site host gpg cluster business column field join meta node config tag event task job sha"
)
_DATA_TOKENS = _set(
    "page next continuation pagination cursor cancel cancellation sync resume pad eos bos unk sep cls mask"
    " start end stop last prev previous current first idempotency design color lock"
)
_OTHER_PASSES = _set("first second third last single multi one two render shadow by low high band all must")
_OTHER_PASSES |= _set("forward backward test tests should function module debug day")
_HINTS = _set("auth sig signature salt pepper session sid pat sk")
_GENERATED = _set("sessionid phpsessid jsessionid bearer cookie")
_PROPERTIES = _set(
    "id ids name names file path dir url uri endpoint arn ref env var hash hashed hasher hashers digest sha md"
    " checksum fingerprint type kind format algorithm algo alg method mode encoding version length len size min max"
    " count limit regex re pattern policy field header param prefix label hint prompt text message msg error"
    " expiry expires timeout ttl age at date time reset address addr contract mint program pub public code chars"
)


def name_in(match: re.Match[bytes], group: int = 1) -> str:
    """Return the whole name, given a match in which that group is the name's final keyword."""
    lead = match.string[max(match.start(group) - _LONGEST_NAME, 0) : match.start(group)]
    lead = lead.replace(b"\\_", b"_")  # Markdown escapes underscores.
    start = len(lead.rstrip(_NAME_BYTES))
    if escape := _ESCAPE.match(lead, max(start - 1, 0)):
        start = escape.end()
    name = decode(lead[start:] + match[group][:_LONGEST_NAME])
    if lead.endswith(b" "):
        word = decode(lead[len(lead[:-1].rstrip(_NAME_BYTES)) : -1])
        if word and (name.lower() == "key" or word.lower() in _KINDS_OF_KEY):
            return f"{word} {name}"
    return name


@lru_cache(maxsize=4096)
def sensitivity_of(name: str) -> Sensitivity | None:
    parts = words(name)
    while len(parts) > 1 and (parts[-1] in _SUFFIXES or parts[-1].isdigit()):
        parts.pop()
    if not parts:
        return None
    last, before = parts[-1], next((part for part in reversed(parts[:-1]) if not part.isdigit()), "")
    if before in ("has", "is", "use", "no", "show", "require", "forgot", "reset", "existing", "pull"):
        if _PASSWORD.search(last):
            return Sensitivity.PERHAPS_PASSWORD
        return Sensitivity.KEY if last in SECRET_WORDS else None
    if _PASSWORD.search(last):
        return Sensitivity.PASSWORD
    if last in ("pass", "pwd", "pw", "psk"):
        if before in _OTHER_PASSES:
            return None
        return Sensitivity.PASSWORD if before or name in ("Pwd", "pwd", "PWD", "PASS") else Sensitivity.PERHAPS_PASSWORD
    if _GLUED_SECRET.search(last) or (before == "secret" and last in ("data", "text", "binary")):
        return Sensitivity.SECRET
    if last == "key":
        return _spoken_key_sensitivity(name.split()[-2]) if name.lower().endswith(" key") else _key_sensitivity(before)
    if last.endswith("token") or last in ("credential", "credentials"):
        return None if before in _DATA_TOKENS else Sensitivity.TOKEN
    if last in _GENERATED or (before, last) in (("key", "data"), ("amz", "signature"), ("goog", "signature")):
        return Sensitivity.KEY
    if last in _HINTS:
        return Sensitivity.KEY if before and last in ("auth", "pat", "salt", "sk") else Sensitivity.HINT
    return _qualified_sensitivity(parts)


def _qualified_sensitivity(parts: list[str]) -> Sensitivity | None:
    """`API_KEY_OPENAI` and `api_keys` hold secrets, while `API_KEY_ID` holds something about one."""
    singular = [part.removesuffix("s") for part in parts]
    place = max((n for n, part in enumerate(singular) if part in ("password", "secret", "token", "key")), default=-1)
    if place < 0 or not _PROPERTIES.isdisjoint(parts[place + 1 :]):
        return None
    sensitivity = sensitivity_of("_".join(singular[: place + 1]))
    if sensitivity is Sensitivity.PASSWORD:
        return Sensitivity.PERHAPS_PASSWORD
    return Sensitivity.KEY if sensitivity in (Sensitivity.SECRET, Sensitivity.TOKEN) else None


def _spoken_key_sensitivity(word: str) -> Sensitivity | None:
    """The word before "key" may be its owner, as in "OpenAI key", or just part of the sentence."""
    if word.lower() in _KINDS_OF_KEY:
        return Sensitivity.SECRET
    if word.lower() in _DATA_KEYS:
        return None
    is_owner = (
        word.lower() in _SECRET_KEYS or word.lower() == "my" or word[1:] not in (word[1:].lower(), word[1:].upper())
    )
    return Sensitivity.KEY if is_owner else Sensitivity.HINT


def _key_sensitivity(qualifier: str) -> Sensitivity | None:
    if qualifier in _DATA_KEYS:
        return None
    if qualifier in _SECRET_KEYS:
        return Sensitivity.SECRET
    return Sensitivity.KEY if qualifier else Sensitivity.HINT
