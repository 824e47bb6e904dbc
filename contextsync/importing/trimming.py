"""Cut work down to what is kept of it. Only redacted text may be cut, since half a secret is not recognised."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from contextsync.base.error_lines import error_lines
from contextsync.base.kinds import ATTEMPT, DELEGATED, EDIT, ERROR, REMOVED, REPLACED, SUCCEEDED, WORK
from contextsync.base.text import both_ends, utf8_prefix
from contextsync.redaction import Redactor
from contextsync.redaction.fields import redacted_message
from sync_protocol.merge import REDACTION_MARKER
from sync_protocol.records import Message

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
    if work.kind in (EDIT, ATTEMPT, REMOVED) and replaced:
        path, *lines = work.text.split("\n")
        other = redactor.redact(replaced) if REDACTION_MARKER in work.text else replaced
        changed = list(_missing_from(other.splitlines(), lines))
        work = replace(work, text="\n".join([path, *changed]) if any(changed) or work.kind != REMOVED else "")
    return replace(work, text=utf8_prefix(work.text, _OTHER_BYTES).rstrip("\n"))


def _missing_from(other_side: list[str], lines: list[str]) -> Iterator[str]:
    """Leave out the unchanged lines that an edit repeats as context."""
    left = Counter(other_side)
    for line in lines:
        left[line] -= 1
        if left[line] < 0:
            yield line


def talk_only(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Leave the turns, with the paths and commands of the main agent."""
    return tuple(message for message in messages if message.kind not in WORK and DELEGATED not in message.details)
