"""Conversations that were resumed from one another."""

from contextsync.library.database import Library
from contextsync.library.rows import find_conversation


def ancestry(db: Library, conversation: int) -> list[int]:
    """List a conversation and those that it continues, the first first."""
    chain = [conversation]
    while True:
        [digest] = db.execute("SELECT continues FROM conversations WHERE id = ?", (chain[0],)).fetchone()
        if not digest or not (earlier := find_conversation(db, digest)) or earlier in chain:
            return chain
        chain.insert(0, earlier)


def descendants(db: Library, conversation: int) -> list[int]:
    """List a conversation and all that continue it, the most recently active first."""
    rows = db.execute(
        "WITH RECURSIVE thread (id, digest, updated_at) AS (SELECT id, digest, updated_at FROM conversations"
        " WHERE id = ? UNION SELECT c.id, c.digest, c.updated_at FROM conversations c JOIN thread"
        " ON c.continues = thread.digest AND c.turns) SELECT id FROM thread ORDER BY updated_at DESC, id DESC",
        (conversation,),
    )
    return [row for (row,) in rows]
