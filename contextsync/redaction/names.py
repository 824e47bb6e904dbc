"""What a name says about the value that it is given."""

import re
from enum import Enum, auto
from functools import lru_cache

from contextsync.redaction.shapes import words


class Promise(Enum):
    """The more a name promises a secret, the less its value has to look like one."""

    PASSWORD = auto()
    """Anything may be one."""
    SECRET = auto()
    """Anything but a short word."""
    TOKEN = auto()
    """Anything but words."""
    KEY = auto()
    """Only what looks generated."""
    HINT = auto()
    """Only what looks generated, and is no hash or UUID."""


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SECRET_WORDS = _set("password passwd pass pwd pw passphrase secret token key apikey credential credentials auth")

SUFFIXES = _set(
    "prod production dev development staging live test local old new value val base b hex str string plain"
    " v primary secondary confirmation"
)
_PASSWORD = re.compile(r"pass(?:word|wd|phrase|code|wort)$|^(?:requirepass|masterauth|sshpass|storepass|keypass)$")
_GLUED_SECRET = re.compile(r"secret$|(?:api|secret|access|private|app|auth|master|account)key$")
_SECRET_KEYS = _set(
    "api secret access private priv signing sign encryption encrypt master auth license licence account"
    " subscription service admin shared hmac aes jwt consumer app application client webhook deploy role"
)
_DATA_KEYS = _set(
    "primary sort cache foreign partition hash range row unique composite idempotency public pub publishable"
    " object s file storage routing lookup index group dedup dedupe query map dict state translation shard"
    " record item entity project issue message lock parent search order natural surrogate redis bucket"
    " restore site host gpg cluster business column field join meta node config tag event task job"
)
_DATA_TOKENS = _set(
    "page next continuation pagination cursor cancel cancellation sync resume pad eos bos unk sep cls mask"
    " start end stop last prev previous current first idempotency design color lock"
)
_OTHER_PASSES = _set("first second third last single multi one two render shadow by low high band all must")
_HINTS = _set("auth sig signature salt pepper session sessionid sid phpsessid jsessionid pat bearer")


@lru_cache(maxsize=4096)
def promise_of(name: str) -> Promise | None:
    parts = words(name)
    while len(parts) > 1 and (parts[-1] in SUFFIXES or parts[-1].isdigit()):
        parts.pop()
    if not parts:
        return None
    last, before = parts[-1], next((part for part in reversed(parts[:-1]) if not part.isdigit()), "")
    if before in ("has", "is", "use", "no", "show", "require", "forgot", "reset", "existing"):
        return Promise.KEY if last in SECRET_WORDS else None
    if _PASSWORD.search(last):
        return Promise.PASSWORD
    if last in ("pass", "pwd", "pw", "psk"):
        if before in _OTHER_PASSES:
            return None
        return Promise.PASSWORD if before or name in ("Pwd", "pwd", "PWD") else Promise.TOKEN
    if _GLUED_SECRET.search(last):
        return Promise.SECRET
    if last == "key":
        return _key_promise(before)
    if last.endswith("token") or last in ("credential", "credentials"):
        return None if before in _DATA_TOKENS else Promise.TOKEN
    if (before, last) in (
        ("key", "data"),
        ("amz", "signature"),
        ("goog", "signature"),
        ("session", "cookie"),
    ):
        return Promise.KEY
    if last in _HINTS:
        return Promise.KEY if before and last in ("auth", "pat", "salt") else Promise.HINT
    return None


def _key_promise(qualifier: str) -> Promise | None:
    if qualifier in _DATA_KEYS:
        return None
    if qualifier in _SECRET_KEYS:
        return Promise.SECRET
    return Promise.KEY if qualifier else Promise.HINT
