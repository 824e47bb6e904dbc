"""Keep a secret hidden across imports, by its fingerprint: in its conversation or, if it is distinctive, in all."""

import re
from collections.abc import Collection, Iterable, Iterator, Set

from msgspec.structs import replace

from contextsync.library.changes import outbox
from contextsync.library.changes.writer import Writer
from contextsync.library.device import origins
from contextsync.library.fulltext.index import TABLES
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import LOCAL_ONLY, copies_where, find_conversation
from contextsync.library.storage.schema import SLOT_BITS
from contextsync.redaction.fields import all_text_of, redacted_again
from contextsync.redaction.repeats import EVERYWHERE, Fingerprint, Hiding, fingerprint, pieces_of, recognised


def remember(writer: Writer, digest: str, values: Collection[str]) -> None:
    """A new one is also hidden in what is stored, which may have said it before anything showed it to be secret."""
    db, insert = writer.db, "INSERT OR IGNORE INTO seen_secrets VALUES (?, ?, ?)"
    new = [value for value in values if db.execute(insert, (digest, *fingerprint(value, digest))).rowcount]
    holders = (digest, *origins.descendants(db, digest)) if new else ()
    _hide(writer, new, [find_conversation(db, name) for name in holders])


def remember_everywhere(writer: Writer, values: Collection[str]) -> None:
    db, insert = writer.db, "INSERT OR IGNORE INTO seen_secrets VALUES (?, ?, ?)"
    if new := [value for value in values if db.execute(insert, (EVERYWHERE, *_library_wide(value))).rowcount]:
        writer.index.flush()
        queries = [f"SELECT rowid >> {SLOT_BITS} FROM {table} WHERE {table} MATCH ?" for table in TABLES]
        phrases = ['"' + " ".join(re.findall(r"[^\W_]+", value)) + '"' for value in new]
        _hide(writer, new, {row for query in queries for phrase in phrases for (row,) in db.execute(query, (phrase,))})


def seen_anywhere(db: Library, texts: Iterable[str], searched: Set[Fingerprint] = frozenset()) -> set[str]:
    """Find the library-wide secrets in these texts, apart from those that were `searched` for by value."""
    known = set(db.execute("SELECT length, hash FROM seen_secrets WHERE conversation = ?", (EVERYWHERE,))) - searched
    lengths = {length for length, _ in known}
    return {
        piece
        for piece in (pieces_of(texts) if known else ())
        if len(piece) in lengths and _library_wide(piece) in known
    }


def _library_wide(value: str) -> Fingerprint:
    return fingerprint(value, EVERYWHERE)


def _hide(writer: Writer, new: Collection[str], conversations: Iterable[int | None]) -> None:
    db, hiding = writer.db, Hiding(new)
    for copy in [copy for row in conversations for copy in copies_where(db, "conversation = ?", row)]:
        for put in list(outbox.puts_of(db, copy)):
            holding = (m for m in put.messages if hiding.occurs_in(all_text_of(m)))
            if changed := redacted_again(replace(put, messages=tuple(holding)), hiding)[1]:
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
