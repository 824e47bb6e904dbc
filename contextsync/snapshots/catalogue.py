"""Every snapshot that this device knows of, and which of them is the one to apply."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from contextsync.base import times
from contextsync.base.files import write_file
from contextsync.base.projects import ProjectId
from contextsync.library.lookup.problems import WAITING_SNAPSHOTS
from contextsync.snapshots.store import Shelf, Store
from sync_protocol.manifest import Log
from sync_protocol.snapshots import Description

_WORTH_A_NOTICE = 14 * times.DAY


class Known(NamedTuple):
    about: Description
    device: str
    device_name: str
    is_own: bool
    caveat: str
    """Why it is applied only by its id."""


def everything(store: Store, own: str, devices: Mapping[str, Log]) -> list[Known]:
    """List the latest first. Clocks give the order, except where one snapshot is known to have grown from another."""
    ledger, found = store.ledger, []
    banned = ledger.all_banned()
    shelves = ledger.shelves | {own: Shelf(index=ledger.own())}
    set_aside = {name for shelf in shelves.values() for name in shelf.index.set_aside}
    for device, shelf in shelves.items():
        if device in devices:
            for about in store.described(*shelf.index.snapshots):
                caveats = {
                    "its device is retired": devices[device].retired,
                    "it is sealed under a key that had been replaced": about.id in shelf.doubtful,
                    "that checkout has moved on": about.id in set_aside,
                }
                is_lost = (shelf.is_saved or shelf.to_reseal) and not store.is_whole(about)
                if banned.isdisjoint((about.id, *about.parts)) and not is_lost:
                    caveat = next((text for text, applies in caveats.items() if applies), "")
                    found.append(Known(about, device, devices[device].name, device == own, caveat))

    def rank(known: Known) -> tuple[int, int, int]:
        ancestors = [other.about.taken for other in found if known.about.includes(other.about)]
        return max(ancestors), len(ancestors), known.about.taken

    return sorted(found, key=rank, reverse=True)


def project_id(snapshot: Description) -> ProjectId:
    return ProjectId(snapshot.project_keys) or ProjectId.named(snapshot.project)


def unsuperseded(known: list[Known]) -> list[Known]:
    return [k for k in known if not any(o is not k and o.about.includes(k.about) for o in known)]


def offered(known: Iterable[Known]) -> list[Known]:
    """Keep other devices' snapshots that no other has superseded."""
    latest = unsuperseded([found for found in known if not (found.is_own or found.caveat)])
    return sorted(latest, key=lambda found: not (found.about.commits or found.about.files))


def unapplied(store: Store, known: Iterable[Known], branch: str | None = None) -> list[Known]:
    """List each project's latest, or its latest on that branch if it has one, unless it has been applied here."""
    latest: dict[str, Known] = {}
    for found in sorted((k for k in offered(known) if k.about.files), key=lambda k: k.about.branch != branch):
        latest.setdefault(found.about.project, found)
    here = store.described(*(name for place in store.ledger.workplaces.values() for name in place.history))
    return [found for found in latest.values() if not any(applied.includes(found.about) for applied in here)]


def note_waiting(store: Store, known: Iterable[Known]) -> None:
    """Leave hooks a summary that they can read without loading any of this."""
    recent = (k for k in unapplied(store, known) if times.now() - k.about.taken < _WORTH_A_NOTICE)
    rows = [(project_id(k.about), k.about.id, k.device_name, k.about.branch, k.about.taken) for k in recent]
    file, data = store.folder.parent / WAITING_SNAPSHOTS, msgspec.json.encode(rows)
    if data != (file.read_bytes() if file.exists() else b"[]"):
        write_file(file, data)
