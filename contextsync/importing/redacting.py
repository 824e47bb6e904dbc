"""Redact everything in a conversation that holds text."""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from contextsync.base.kinds import REPLACED, WORK
from contextsync.base.sightings import Lineage, Sightings
from contextsync.importing.trimming import kept_of
from contextsync.privacy.placing import evidence_of, without_folder
from contextsync.privacy.verdict import Evidence, Place
from contextsync.redaction import Redactor
from contextsync.redaction.fields import all_text_of, redacted_header, redacted_message
from contextsync.redaction.repeats import Hiding, KnownValues, Noting, SecretCandidates
from contextsync.sources.model import Conversation, Tally
from sync_protocol.records import ConversationKey, Header, Message
from sync_protocol.shards import MAX_MESSAGE_BYTES

_TEXTS_AT_ONCE = 50


class Picture(msgspec.Struct, array_like=True):
    message: str
    id: str
    data: bytes


class Redacted(msgspec.Struct, array_like=True, tag=True):
    """A conversation that may be stored."""

    key: ConversationKey
    header: Header
    messages: tuple[Message, ...]
    evidence: Evidence
    lineage: Lineage
    secrets: set[str]
    """The values that were hidden, to look for in the turns stored earlier. They are never stored."""
    is_partial: bool = False
    bare_secrets: frozenset[str] = frozenset()
    """Those of them to hide in the whole library."""
    is_placed_by_guess: bool = False
    """Whether the working folder is gone. The project name from an earlier import is then more reliable."""
    reworded: frozenset[str] = frozenset()
    is_log: bool = False
    """Whether an agent wrote it. Unlike an older export, an older log holds no turn that a newer one lacks."""
    pictures: tuple[Picture, ...] = ()
    repeats: frozenset[str] = frozenset()
    """Secrets that it still holds, which other conversations of this import have shown. Storing hides them."""


def bare_secrets_of(value: object) -> frozenset[str]:
    return value.bare_secrets if isinstance(value, Redacted) else frozenset()


def redacted(
    conversation: Conversation,
    redactor: Redactor,
    tally: Tally,
    homes: Iterable[Place] = (),
    touched: Mapping[Place, int] | None = None,
) -> Redacted:
    noting = Noting(redactor)
    noting.take(_secret_candidates(conversation.sightings))
    cleaned = [_cleaned(message, noting) for message in conversation.messages]
    header = redacted_header(conversation.header, noting)
    # A database's password is often the project's own name.
    if secrets := {
        value for value in noting.values() if value not in f"{header.project} {conversation.folder}".lower()
    }:
        hiding = Hiding(secrets, redactor)
        pairs = zip(conversation.messages, cleaned, strict=True)
        cleaned = [
            _cleaned(whole, hiding) if hiding.occurs_in(whole.text + whole.details.get(REPLACED, "")) else clean
            for whole, clean in pairs
        ]
        header = redacted_header(header, hiding)
    kept = [message for records in cleaned for message in records if message.text or message.kind not in WORK]
    messages = tuple(kept if _fits_a_shard(kept) else filter(_fits_a_shard, kept))
    if len(messages) < len(kept):
        tally.skipped[f"message over {MAX_MESSAGE_BYTES >> 20} MiB"] += len(kept) - len(messages)
    homes = homes or [without_folder(conversation.header.project, header.project)]
    evidence = evidence_of(conversation.key.provider, homes, touched or {})
    return Redacted(
        conversation.key,
        header,
        messages,
        evidence,
        conversation.lineage,
        secrets,
        conversation.is_partial,
        frozenset(noting.bare_values() & secrets),
        reworded=conversation.reworded,
    )


def with_repeats_found(safe: Redacted, secrets: KnownValues) -> Redacted:
    if not secrets.values:
        return safe
    header = safe.header
    labels = header.title, header.project, header.branch, header.model, header.url, *header.details.values()
    whole = "\n".join([*labels, *header.details, *map(all_text_of, safe.messages)])
    return replace(safe, repeats=frozenset(secrets.present_in(whole)))


def _secret_candidates(sightings: Sightings) -> SecretCandidates:
    candidates = SecretCandidates(list(sightings.secret_texts))
    for start in range(0, len(sightings.texts), _TEXTS_AT_ONCE):
        candidates.add_likely_lines("\n".join(sightings.texts[start : start + _TEXTS_AT_ONCE]))
    for command in sightings.secret_writes:
        candidates.add_writing_command(command)
    return candidates


def _cleaned(message: Message, redactor: Redactor) -> list[Message]:
    return kept_of(message, redactor) if message.kind in WORK else [redacted_message(message, redactor)]


def _fits_a_shard(value: Message | list[Message]) -> bool:
    return len(msgspec.json.encode(value)) <= MAX_MESSAGE_BYTES
