"""Where a project was left. Hooks call this at every new session, so it imports only what loads at once."""

from __future__ import annotations

import sqlite3
from collections import namedtuple
from collections.abc import Iterator

from contextsync.library.storage.schema import rows_of
from sync_protocol.branches import Turn, path_to

Left = namedtuple("Left", "row digest conversation_id provider title branch updated_at devices")


def latest(db: sqlite3.Connection, project: str, limit: int, *, exclude: str = "") -> list[Left]:
    """List a project's latest conversations. One that was resumed is represented by its continuation."""
    rows = db.execute(
        "SELECT id, digest, provider_id, provider, title, branch, updated_at, (SELECT group_concat(DISTINCT name)"
        " FROM copies JOIN devices ON devices.id = device WHERE conversation = c.id) FROM conversations c"
        " WHERE project = ? AND turns AND provider_id != ? AND provider != 'shell' AND NOT EXISTS"
        " (SELECT 1 FROM conversations WHERE continues = c.digest AND updated_at > c.updated_at)"
        " ORDER BY updated_at DESC LIMIT ?",
        (project, exclude, limit),
    )
    return list(map(Left._make, rows))


def last_turn(db: sqlite3.Connection, conversation: int, role: str) -> str:
    [leaf] = db.execute("SELECT leaf FROM conversations WHERE id = ?", (conversation,)).fetchone()
    return next((text for speaker, text in turns_up_to(db, conversation, leaf or "") if speaker == role), "")


def turns_up_to(db: sqlite3.Connection, conversation: int, key: str | None) -> Iterator[tuple[str, str]]:
    """Yield the role and text of a turn and of those before it, the latest first, without any that were rewound."""
    rows = db.execute(
        "SELECT position, ifnull(time, 0), key, parent, id FROM messages"
        " WHERE id BETWEEN ? AND ? AND shown AND kind = 'turn'",
        rows_of(conversation),
    ).fetchall()
    places = {row[2]: row[4] for row in rows}
    for name in reversed(path_to([Turn(*row[:4]) for row in rows], key)) if key is not None else ():
        yield db.execute("SELECT role, text FROM messages WHERE id = ?", (places[name],)).fetchone()


def refused_lately(db: sqlite3.Connection, conversation: int) -> list[str]:
    """List the last few commands that the person refused."""
    rows = db.execute(
        "SELECT substr(text, 1, 300) FROM messages WHERE id BETWEEN ? AND ? AND shown AND kind = 'command'"
        " AND json_extract(details, '$.outcome') = 'refused' ORDER BY time DESC LIMIT 2",
        rows_of(conversation),
    )
    return [text for (text,) in rows]


def ancestry(db: sqlite3.Connection, conversation: int) -> list[int]:
    """List the conversations that this one continues, oldest first, ending with itself."""
    chain = [conversation]
    while True:
        earlier = db.execute(
            "SELECT id FROM conversations WHERE digest = (SELECT continues FROM conversations WHERE id = ?)",
            (chain[0],),
        ).fetchone()
        if earlier is None or earlier[0] in chain:
            return chain
        chain.insert(0, earlier[0])


def descendants(db: sqlite3.Connection, conversation: int) -> list[int]:
    """List a conversation and all that continue it, the most recently active first."""
    rows = db.execute(
        "WITH RECURSIVE thread (id, digest, updated_at) AS (SELECT id, digest, updated_at FROM conversations"
        " WHERE id = ? UNION SELECT c.id, c.digest, c.updated_at FROM conversations c JOIN thread"
        " ON c.continues = thread.digest AND c.turns) SELECT id FROM thread ORDER BY updated_at DESC, id DESC",
        (conversation,),
    )
    return [row for (row,) in rows]
