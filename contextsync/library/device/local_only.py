"""Which of this device's conversations stay out of the vault. In doubt, they stay."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from contextsync.library.device import places
from contextsync.library.device.places import Place, key
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import IS_LOCAL_ONLY
from sync_protocol.merge import REDACTION_MARKER

PROVIDER, PROJECT, EVERYTHING = "provider", "project", "everything"
SHARED = "shared "
"""Put before PROVIDER or PROJECT, for an exception to EVERYTHING."""


def rules(db: Library) -> list[tuple[str, str]]:
    """Return pairs of a field and its value."""
    return db.execute("SELECT field, value FROM local_only").fetchall()


def set_rule(db: Library, field: str, value: str, *, holds: bool) -> None:
    db.execute("DELETE FROM local_only WHERE field = ? AND value = ? COLLATE NOCASE", (field, value))
    if holds:
        db.execute("INSERT INTO local_only VALUES (?, ?)", (field, value))


def is_path(value: str) -> bool:
    return value.startswith(("~/", "~\\", "/", "\\")) or value[1:3] in (":/", ":\\")


def portable_path(path: str) -> str:
    """One spelling for a folder, on any system, without the user's name."""
    path, home = (text.replace("\\", "/").rstrip("/") for text in (path, str(Path.home())))
    return "~/" + path[len(home) + 1 :] if home and f"{path}/".startswith(f"{home}/") else path or "/"


def matches(value: str, place: Place, *, surely: bool = False) -> bool:
    """Whether a rule's name, path or pattern means this place."""
    known = place.names if surely else (*place.names, *place.hints)
    if (key("under", portable_path(value)) if is_path(value) else key("name", value.strip("/"))) in known:
        return True
    if not (wildcard := re.search(r"[*?\[]", value)):
        return False
    if is_path(value):
        # A label may be redacted, so the folders before the first wildcard are compared by their key.
        above = value[: wildcard.start()].replace("\\", "/").rpartition("/")[0]
        if key("under", above + "/" if above in ("", "~") else portable_path(above)) not in known:
            return False
        pattern, *labels = (_below(above, text) for text in (value, *place.labels[1:]))
    else:
        pattern, labels = f"*/{value.strip('/')}", [f"/{label}" for label in place.labels[: 1 if surely else None]]
    if not surely and any(f"{REDACTION_MARKER}custom" in label for label in labels):
        return True
    return any(fnmatchcase(f"{label}/".casefold(), f"{pattern}/*".casefold()) for label in labels)


def _below(folder: str, path: str) -> str:
    above, parts = (os.path.expanduser(text).replace("\\", "/").rstrip("/").split("/") for text in (folder, path))  # noqa: PTH111
    return "/".join(parts[len(above) :])


class Policy:
    """The rules, worked out for the places known when it was made."""

    def __init__(self, db: Library, only: list[tuple[str, str]] | None = None) -> None:
        self._db = db
        self._values: dict[str, list[str]] = {}
        for field, value in rules(db) if only is None else only:
            self._values.setdefault(field, []).append(value)
        self._places = places.everywhere(db) if self._values else {}
        self._reach: set[str] = set()
        waiting = set(self._places.values())
        while kept := set(filter(self._covers, waiting)):
            waiting -= kept
            self._reach.update(*(place.reach for place in kept))

    @property
    def is_empty(self) -> bool:
        return not self._values

    def keeps(self, digest: str, provider: str, project: str, continues: str | None = None) -> bool:
        if self.is_empty:
            return False
        known = [self._places[name] for name in places.of_conversation(self._db, digest) if name in self._places]
        known = known or [places.without_folder(project, project)]
        if provider in self._values.get(PROVIDER, ()) or any(map(self._covers, known)) or self._is_local(continues):
            return True
        is_shared = provider in self._values.get(SHARED + PROVIDER, ()) or any(
            place.names and matches(value, place, surely=True)
            for value in self._values.get(SHARED + PROJECT, ())
            for place in known
        )
        return EVERYTHING in self._values and not is_shared

    def _covers(self, place: Place) -> bool:
        is_reached = not self._reach.isdisjoint((*place.names, *place.hints))
        return is_reached or any(matches(value, place) for value in self._values.get(PROJECT, ()))

    def _is_local(self, digest: str | None) -> bool:
        """A continuation draws on what it was resumed from."""
        [is_local] = self._db.execute(
            f"SELECT min({IS_LOCAL_ONLY}) FROM copies"
            " WHERE conversation = (SELECT id FROM conversations WHERE digest = ?)",
            (digest,),
        ).fetchone()
        return bool(is_local)
