"""What has not left this device. Hooks call this, so it imports only what loads at once."""

from __future__ import annotations

import json
import sqlite3

from contextsync.library.storage.schema import MARKED_TABLES

WAITING = "waiting"
WAITING_SNAPSHOTS = "snapshots/waiting.json"
"""In a profile's folder: the project, id, device, branch and time of each snapshot that has not been applied."""
LINK, KEY, REFUSED, ROTATED, ENDED, FAULT = "link", "key", "refused", "rotated", "ended", "fault"
CAUSES = {
    LINK: ("the vault cannot be reached", "Check the connection, then run `contextsync sync`."),
    KEY: ("the key is locked", "Unlock the keychain, or run `contextsync sync` in a terminal."),
    REFUSED: ("the host refused the push", "Run `contextsync sync`, and do as it says."),
    ROTATED: ("the passphrase was changed on another device", "Run `contextsync sync unlock`."),
    ENDED: ("this guest's invitation has ended", "Run `contextsync sync invite` on one of your devices."),
    FAULT: ("sync failed", "Run `contextsync sync`, and do as it says."),
}
"""Why the last sync failed, and the remedy. They reach assistants, so they hold no address and no path."""


def waiting(db: sqlite3.Connection) -> dict[str, int]:
    """Map each project that waits for approval, as `provider: name`, to when that was first seen."""
    row = db.execute("SELECT value FROM state WHERE name = ?", (WAITING,)).fetchone()
    return dict(json.loads(row[0])) if row else {}


def failure(db: sqlite3.Connection) -> str | None:
    """Return the cause, if the last sync failed."""
    row = db.execute("SELECT value FROM state WHERE name = 'health'").fetchone()
    health = json.loads(row[0]) if row else {}
    return ROTATED if health.get("locked_out") else (health.get("cause") or FAULT) if health.get("error") else None


def has_unpublished(db: sqlite3.Connection) -> bool:
    return any(db.execute(f"SELECT 1 FROM {table} WHERE pending IS NOT NULL").fetchone() for table in MARKED_TABLES)


def unpublished_since(db: sqlite3.Connection) -> int | None:
    """Return the time of the oldest message that is not pushed, or else of the last sync. A removal has no time."""
    since: int | None = db.execute(
        "SELECT ifnull((SELECT min(time) FROM holdings h CROSS JOIN messages m ON m.id = h.message"
        " WHERE h.pending IS NOT NULL), (SELECT json_extract(value, '$.succeeded_at') FROM state"
        " WHERE name = 'health'))"
    ).fetchone()[0]
    return since
