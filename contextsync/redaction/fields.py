"""Redact every field of a record that holds text."""

import re

from msgspec.structs import replace

from contextsync.base.diffs import with_sides_changed
from contextsync.base.kinds import ASSET, COMMAND, DIFF, ERROR, FAILURE, OUTCOME, REFUSAL, SUCCESS, UNKNOWN, USAGE
from contextsync.base.media import UNKNOWN_TYPE, media_type
from contextsync.base.text import decode_any
from contextsync.redaction import RULES_VERSION, Redactor
from contextsync.redaction.own_commands import NOT_KEPT, runs_contextsync, without_own_arguments
from contextsync.redaction.secret_places import WITHHELD, without_stored_secrets
from sync_protocol.records import Header, Message, Put

_LONGEST_LABEL = 2000
_COUNTS = re.compile(r"(?:[0-9a-f]{12}(?: \d{1,12}){5}(?:\n|\Z))+")
_OUR_DETAILS = {(OUTCOME, outcome) for outcome in (SUCCESS, FAILURE, REFUSAL, UNKNOWN)}


def up_to_date(put: Put) -> Put:
    """Pass an older release's put through the built-in rules, which every device applies alike."""
    if put.rules >= RULES_VERSION:
        return put
    redactor = Redactor()
    our_errors = {f"{m.key}/{ERROR}" for m in put.messages if m.kind == COMMAND and runs_contextsync(m.text)}
    messages = tuple(
        replace(message, text=NOT_KEPT) if message.key in our_errors else redacted_message(message, redactor)
        for message in put.messages
    )
    return replace(put, rules=RULES_VERSION, header=redacted_header(put.header, redactor), messages=messages)


def redacted_again(put: Put, redactor: Redactor) -> tuple[Put, Put | None]:
    """Split a put in two: what the user's patterns leave unchanged, and redacted new revisions of the rest."""
    header = redacted_header(put.header, redactor)
    pairs = [(message, redacted_message(message, redactor)) for message in put.messages]
    changed = tuple(replace(new, revision=old.revision + 1) for old, new in pairs if new != old)
    if header == put.header and not changed:
        return put, None
    if header != put.header:
        header = replace(header, revision=header.revision + 1)
    same = tuple(old for old, new in pairs if new == old)
    return replace(put, header=header if header == put.header else Header(revision=-1), messages=same), replace(
        put, header=header, messages=changed
    )


def redacted_header(header: Header, redactor: Redactor) -> Header:
    labels = {
        name: redactor.redact(label)[:_LONGEST_LABEL]
        for name in ("title", "project", "branch", "model", "url")
        if (label := getattr(header, name))
    }
    return replace(header, **labels, details=_details(header.details, redactor))


def redacted_message(message: Message, redactor: Redactor) -> Message:
    kind, text, details = message.kind, message.text, message.details
    if kind == COMMAND:
        text = without_stored_secrets(without_own_arguments(text))
    elif kind == DIFF:
        text = with_sides_changed(text, redactor.redact) or text.partition("\n")[0] + f"\n {WITHHELD}"
    # A pattern for digits must not spoil counts of tokens, which hold nothing else.
    if not (kind == USAGE and _COUNTS.fullmatch(text)):
        text = redactor.redact(text)
    if details:
        details = _details(details, redactor)
    return (
        message if text is message.text and details is message.details else replace(message, text=text, details=details)
    )


def all_text_of(message: Message) -> str:
    details = message.details
    return " ".join([message.text, *details, *details.values()]) if details else message.text


def redacted_upload(data: bytes, redactor: Redactor) -> bytes:
    """An upload may be a .env file, so text is redacted and kept as UTF-8. Other files are kept as they are."""
    if media_type(data) not in (UNKNOWN_TYPE, "text/plain"):
        return data
    text = decode_any(data)
    redacted = redactor.redact(text)
    # A log that was cut short holds NULs too, but unlike a picture it may hold a token.
    return data if "\0" in text and redacted == text else redacted.encode()


def _details(details: dict[str, str], redactor: Redactor) -> dict[str, str]:
    if details.items() <= _OUR_DETAILS or details == redactor.clean_details:
        return details
    redacted = dict(_detail(name, value, redactor) for name, value in details.items())
    if redacted == details:
        redactor.clean_details = redacted
    return redacted


def _detail(name: str, value: str, redactor: Redactor) -> tuple[str, str]:
    """Redact a detail as an assignment, since an imported name such as "password" marks its value as secret."""
    if not name.startswith(ASSET):  # An asset's detail name holds its id, which must not change.
        name = redactor.redact(name)
        lead = f'{name}: "'
        if (assignment := redactor.redact(f'{lead}{value}"')).startswith(lead):
            value = assignment.removeprefix(lead).removesuffix('"')
    return name, redactor.redact(value)[:_LONGEST_LABEL]
