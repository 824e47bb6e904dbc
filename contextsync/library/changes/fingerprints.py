"""Recognise a forgotten turn whose key says only where it stood, and so may change.

The forget's id is then `salt-length-digest`, the digest being keyed by the salt. Ids are opaque to the protocol.
"""

import hmac
import secrets

from contextsync.base.kinds import PROMPT_KEY, QUEUED_KEY
from sync_protocol.records import TURN, Message, new_id


def has_unstable_key(message: Message) -> bool:
    return message.kind == TURN and message.key.startswith(("#", PROMPT_KEY, QUEUED_KEY))


def forget_id(message: Message) -> str:
    if not has_unstable_key(message):
        return new_id()
    salt, text = secrets.token_hex(8), _normalised(message)
    return f"{salt}-{len(text)}-{_digest(salt, text)}"


def is_fingerprint(forget: str) -> bool:
    return forget.count("-") == 2 and forget.split("-")[1].isdecimal()


def matches(forget: str, message: Message, *, or_grown: bool = False) -> bool:
    """With `or_grown`, also a turn that only begins with the forgotten text, as a streamed reply does."""
    (salt, length, digest), text = forget.split("-"), _normalised(message)
    return (or_grown or len(text) == int(length)) and _digest(salt, text[: int(length)]) == digest


def _normalised(message: Message) -> str:
    return " ".join([message.role, *message.text.split()])


def _digest(salt: str, text: str) -> str:
    return hmac.digest(salt.encode(), text.encode(), "sha256").hex()[:16]
