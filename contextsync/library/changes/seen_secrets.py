"""Keep a secret hidden across the imports of its conversation, by its fingerprint."""

from collections.abc import Collection, Iterator

from contextsync.library.changes import outbox
from contextsync.library.changes.writer import Writer
from contextsync.library.device import origins
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import LOCAL_ONLY, copies_where, find_conversation
from contextsync.redaction.fields import redacted_again
from contextsync.redaction.repeats import Fingerprint, Hiding, fingerprint, recognised


def remember(writer: Writer, digest: str, values: Collection[str]) -> None:
    """A new one is also hidden in what is stored, which may have said it before anything showed it to be secret."""
    db, insert = writer.db, "INSERT OR IGNORE INTO seen_secrets VALUES (?, ?, ?)"
    new = [value for value in values if db.execute(insert, (digest, *fingerprint(value, digest))).rowcount]
    holders = (digest, *origins.descendants(db, digest)) if new else ()
    for copy in [
        copy for name in holders for copy in copies_where(db, "conversation = ?", find_conversation(db, name))
    ]:
        for put in list(outbox.puts_of(db, copy)):
            if changed := redacted_again(put, Hiding(new))[1]:
                writer.merge(changed, LOCAL_ONLY if copy.marks == LOCAL_ONLY else writer.unpublished)


def repeated_in(db: Library, digest: str, texts: Collection[str], hidden: Collection[str]) -> set[str]:
    """Find the secrets that a conversation or its origins have shown, apart from those already `hidden`."""
    found = set[str]()
    for earlier, known in known_to(db, digest):
        found.update(recognised(texts, known - {fingerprint(value, earlier) for value in hidden}, earlier))
    return found


def known_to(db: Library, digest: str) -> Iterator[tuple[str, set[Fingerprint]]]:
    """Yield a conversation and its origins, each with the fingerprints of the secrets that it has shown."""
    for earlier in (digest, *origins.ancestors(db, digest)):
        if known := set(db.execute("SELECT length, hash FROM seen_secrets WHERE conversation = ?", (earlier,))):
            yield earlier, known
