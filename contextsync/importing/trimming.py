"""Cut work down to what is kept of it. Only redacted text may be cut, since half a secret is not recognised."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from contextsync.base.error_lines import error_lines
from contextsync.base.kinds import DELEGATED, EDIT, ERROR, REPLACED, SUCCEEDED, WORK
from contextsync.base.text import both_ends, utf8_prefix
from contextsync.redaction import Redactor
from contextsync.redaction.fields import redacted_message
from sync_protocol.records import TURN, Message

_ERROR_BYTES = 4096
_OTHER_BYTES = 32 << 10
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")


def kept_of(work: Message, redactor: Redactor) -> Message:
    details = dict(work.details)
    replaced = details.pop(REPLACED, "")
    # Strip colour codes first, since one can split a secret.
    work = redacted_message(replace(work, text=_TERMINAL_CODE.sub("", work.text), details=details), redactor)
    if work.kind == ERROR:
        text = "\n".join(error_lines(work.text)) if SUCCEEDED in details else work.text
        return replace(work, text=both_ends(text, _ERROR_BYTES, "\n[…]\n"))
    if work.kind == EDIT and replaced:
        path, *lines = work.text.split("\n")
        work = replace(work, text="\n".join([path, *_added(replaced.splitlines(), lines)]))
    return replace(work, text=utf8_prefix(work.text, _OTHER_BYTES).rstrip("\n"))


def _added(old: list[str], new: list[str]) -> Iterator[str]:
    """Return the lines that an edit added, leaving out the unchanged lines that it repeats as context."""
    left = Counter(old)
    for line in new:
        left[line] -= 1
        if left[line] < 0:
            yield line


def talk_only(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Leave the turns, with the paths and commands of the main agent."""
    kept = (message for message in messages if message.kind not in WORK and DELEGATED not in message.details)
    return tuple(message if message.kind == TURN else replace(message, details={}) for message in kept)
