"""Where this device's conversations took place, as hashes, so that rules hold whatever redaction hides.

A place is never changed. A folder that gains a remote or another name adds a place, which shares keys with the first.
"""

import hashlib
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import encode


class Place(msgspec.Struct, frozen=True, array_like=True):
    labels: tuple[str, ...] = ()
    """The project's name and folder, redacted, for patterns to match and for people to read."""
    names: tuple[str, ...] = ()
    """Keys that surely mean this project."""
    hints: tuple[str, ...] = ()
    """Keys that may mean it. They can keep it here, but never let it out."""
    reach: tuple[str, ...] = ()
    """Once it is local-only, so is every place with one of these among its names or hints."""


def key(kind: str, value: str) -> str:
    return hashlib.sha256(f"{kind}\0{value.casefold()}".encode(errors="replace")).hexdigest()[:12]


def name_keys(kind: str, project: str) -> list[str]:
    """`github.com/acme/shop` also answers to `acme/shop` and `shop`."""
    parts = project.strip("/").split("/")
    return [key(kind, "/".join(parts[start:])) for start in range(len(parts)) if project]


def without_folder(project: str, label: str) -> Place:
    """For a note or an export, which has only a project's name."""
    return Place((label,) if label else (), (*name_keys("name", project), *name_keys("called", project)[:1]))


def add(db: Library, conversation: str | None, found: Iterable[Place]) -> list[Place]:
    """Return those that are new to the library."""
    fresh = []
    for place in found:
        text = encode(place)
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        if db.execute("INSERT OR IGNORE INTO places VALUES (?, ?)", (name, text)).rowcount:
            fresh.append(place)
        if conversation:
            db.execute("INSERT OR IGNORE INTO conversation_places VALUES (?, ?)", (conversation, name))
    return fresh


def everywhere(db: Library) -> dict[str, Place]:
    return {name: msgspec.json.decode(text, type=Place) for name, text in db.execute("SELECT id, place FROM places")}


def of_conversation(db: Library, digest: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT place FROM conversation_places WHERE conversation = ?", (digest,))]


def relabel(db: Library, clean: Callable[[str], str]) -> None:
    """Pass every project's name that is kept outside the records through a redaction."""
    for name, place in everywhere(db).items():
        if (labels := tuple(map(clean, place.labels))) != place.labels:
            db.execute("UPDATE places SET place = ? WHERE id = ?", (encode(replace(place, labels=labels)), name))
    for (project,) in db.execute("SELECT DISTINCT project FROM approvals").fetchall():
        db.execute("UPDATE approvals SET project = ? WHERE project = ?", (clean(project), project))
    db.execute("DELETE FROM cursors WHERE held_back IS NOT NULL")
