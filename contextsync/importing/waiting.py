"""Remember which projects wait for approval, and since when, so that anything can say so without an import."""

from collections.abc import Iterable

import msgspec

from contextsync.base import times
from contextsync.library.device import cursors
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction


def record(db: Library, waiting: Iterable[str], *, is_complete: bool) -> None:
    """An import that is not complete has read only some stores, and the others' projects may still wait."""
    before, names = state.pairs(db, "waiting_projects"), set(waiting)
    if before and not is_complete:
        for provider, held_back in cursors.held_back(db):
            names |= before.keys() & {f"{provider}: {name}" for name, waits in _decoded(held_back).items() if waits}
    if names != before.keys():
        with transaction(db):
            state.set_pairs(db, "waiting_projects", {name: before.get(name, times.now()) for name in sorted(names)})


def _decoded(held_back: str) -> dict[str, bool | str]:
    return msgspec.json.decode(held_back, type=dict[str, bool | str])
