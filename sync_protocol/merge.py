"""What a set of records means. These functions see neither order nor a clock, so all devices agree."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from sync_protocol.records import LABEL_KEYS, TITLE_KEY, Drop, Forget, Header, Message, Removal, record_id

REDACTION_MARKER = "[REDACTED:"

Rank = tuple[int | bytes, ...]


def message_rank(message: Message, rules: int) -> Rank:
    """Of two variants of a message, the higher rank wins.

    Before the hash decides, prefer the variant that a user's own pattern has redacted, and then the one
    read from the more complete transcript.
    """
    return (message.revision, rules, message.text.count(REDACTION_MARKER), message.position, _hash(message))


def header_rank(header: Header, rules: int) -> Rank:
    # The title comes last, so that forgetting it cannot change which header wins.
    markers = header.title.count(REDACTION_MARKER)
    return (header.revision, rules, _hash(untitled(header)), markers, _hash(header))


def untitled(header: Header) -> Header:
    return replace(header, title="", details={})


def _hash(value: Header | Message) -> bytes:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).digest()


@dataclass(frozen=True)
class Bans:
    """What drops and forgets take from the puts of one copy."""

    conversation: bool
    header: bool
    title: bool
    messages: frozenset[str]
    labels: frozenset[str] = frozenset()

    @classmethod
    def of(cls, digest: str, copy: str, cleared: Iterable[str], removals: Iterable[Removal]) -> "Bans":
        """A forget binds every put that does not list it, whether or not it has since been cleared."""
        lifted = set(cleared)
        targets: set[str | None] = set()
        dropped = False
        for removal in removals:
            if isinstance(removal, Forget) and removal.conversation == digest and removal.id not in lifted:
                targets.add(removal.message)
            elif isinstance(removal, Drop) and removal.copy == copy:
                targets.update(removal.messages)
                dropped = True
        whole = None in targets
        title = record_id(digest, TITLE_KEY) in targets
        labels = (name for name, key in LABEL_KEYS.items() if targets and record_id(digest, key) in targets)
        return cls(whole, whole or dropped, title, frozenset(filter(None, targets)), frozenset(labels))

    def allows(self, message_record_id: str) -> bool:
        return not self.conversation and message_record_id not in self.messages

    def surviving(self, header: Header) -> Header | None:
        if self.header:
            return None
        if self.labels:
            keys = () if "project" in self.labels else header.project_keys
            header = replace(header, **dict.fromkeys(self.labels, ""), project_keys=keys)
        return untitled(header) if self.title else header
