"""Single values that the library remembers, and the names of devices."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from contextsync.library.storage.database import Library

T = TypeVar("T")


def load(db: Library, name: str, kind: type[T]) -> T | None:
    row = db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
    return msgspec.json.decode(row[0], type=kind) if row else None


def has(db: Library, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM state WHERE name = ?", (name,)).fetchone())


def save(db: Library, name: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, msgspec.json.encode(value).decode()))


def erase(db: Library, name: str) -> None:
    db.execute("DELETE FROM state WHERE name = ?", (name,))


def count_up(db: Library, name: str) -> int:
    number = (load(db, name, int) or 0) + 1
    save(db, name, number)
    return number


def this_device(db: Library) -> str:
    """Return this device's id, making one the first time. Call it in a transaction."""
    if device := load(db, "device", str):
        return device
    import platform

    from sync_protocol.records import new_id

    device = new_id()
    save(db, "device", device)
    name_devices(db, {device: platform.node().partition(".")[0] or "this-device"})
    return device


def device_names(db: Library) -> dict[str, str]:
    return dict(db.execute("SELECT id, name FROM devices"))


def name_devices(db: Library, names: Mapping[str, str]) -> None:
    db.executemany("INSERT OR REPLACE INTO devices VALUES (?, ?)", names.items())


def become_device(db: Library, device: str) -> None:
    """Take a new device id. Unpublished copies move to it, and the agents' files are read again."""
    db.execute("UPDATE copies SET device = ? WHERE device = ? AND generation IS NULL", (device, this_device(db)))
    db.execute("DELETE FROM cursors")
    save(db, "device", device)
