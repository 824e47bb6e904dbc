"""Redact every field of a record that holds text."""

from msgspec.structs import replace

from contextsync.base.text import decode_any
from contextsync.redaction import RULES_VERSION, Redactor
from sync_protocol.records import Header, Message, Put

_LONGEST_LABEL = 2000


def up_to_date(put: Put) -> Put:
    """Pass an older release's put through the built-in rules, which every device applies alike."""
    if put.rules >= RULES_VERSION:
        return put
    redactor = Redactor()
    messages = tuple(redacted_message(message, redactor) for message in put.messages)
    return replace(put, rules=RULES_VERSION, header=redacted_header(put.header, redactor), messages=messages)


def redacted_header(header: Header, redactor: Redactor) -> Header:
    labels = {
        name: redactor.redact(label)[:_LONGEST_LABEL]
        for name in ("title", "project", "branch", "model", "url")
        if (label := getattr(header, name))
    }
    return replace(header, **labels, details=_details(header.details, redactor))


def redacted_message(message: Message, redactor: Redactor) -> Message:
    text = redactor.redact(message.text)
    if text is message.text and not message.details:
        return message
    return replace(message, text=text, details=_details(message.details, redactor))


def redacted_upload(data: bytes, redactor: Redactor) -> bytes:
    """An upload may be a .env file, so text is redacted and kept as UTF-8. Other files are kept as they are."""
    text = decode_any(data)
    return data if "\0" in text or data.startswith(b"%PDF") else redactor.redact(text).encode()


def _details(details: dict[str, str], redactor: Redactor) -> dict[str, str]:
    return {name: redactor.redact(value)[:_LONGEST_LABEL] for name, value in details.items()}
