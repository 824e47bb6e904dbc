"""Pictures and files from exports. They stay on this device, and go when their message does."""

from collections.abc import Callable

from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS


def save(db: Library, record_id: str, asset_id: str, data: bytes) -> None:
    db.execute(
        "INSERT OR IGNORE INTO assets SELECT ?, ?, ? WHERE EXISTS (SELECT 1 FROM messages WHERE record_id = ?)",
        (record_id, asset_id, data, record_id),
    )


def size(db: Library, record_id: str, asset_id: str) -> int | None:
    row = db.execute("SELECT length(data) FROM assets WHERE record_id = ? AND id = ?", (record_id, asset_id)).fetchone()
    return int(row[0]) if row else None


def load(db: Library, record_id: str, asset_id: str) -> bytes:
    row = db.execute("SELECT data FROM assets WHERE record_id = ? AND id = ?", (record_id, asset_id)).fetchone()
    return bytes(row[0])


def rewrite(db: Library, change: Callable[[bytes], bytes]) -> bool:
    """Tell whether any asset changed."""
    changed = False
    for (row,) in db.execute("SELECT rowid FROM assets").fetchall():
        [old] = db.execute("SELECT data FROM assets WHERE rowid = ?", (row,)).fetchone()
        if (new := change(old)) != old:
            db.execute("UPDATE assets SET data = ? WHERE rowid = ?", (new, row))
            changed = True
    return changed


def of_conversation(db: Library, digest: str) -> list[tuple[str, str]]:
    """List record ids with asset ids. A record id begins like its conversation's digest."""
    return db.execute(
        "SELECT DISTINCT a.record_id, a.id FROM assets a JOIN messages m USING (record_id)"
        " WHERE a.record_id BETWEEN ? AND ?"
        f" AND m.id >> {SLOT_BITS} = (SELECT id FROM conversations WHERE digest = ?)",
        (digest[:8], f"{digest[:8]}~", digest),
    ).fetchall()
