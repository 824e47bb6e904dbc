"""Every snapshot that this device knows of, and which of them a checkout is offered."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from contextsync.base import times
from contextsync.base.files import write_file
from contextsync.base.projects import ProjectId
from contextsync.library.lookup.problems import WAITING_SNAPSHOTS
from contextsync.snapshots.ledger import Shelf, Workplace
from contextsync.snapshots.store import Store, latest_of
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
    is_end: bool
    is_checked_out: bool


def everything(store: Store, own: str, devices: Mapping[str, Log], *, only_ends: bool = False) -> list[Known]:
    """List each snapshot before those that it descends from. Clocks order only the rest, for display."""
    ledger, found, ends = store.ledger, [], store.ends()
    end_ids, open_lines = {end.id for end in ends}, {end.line for end in ends if not end.is_empty}
    for device, shelf in (ledger.shelves | {own: Shelf(index=ledger.own())}).items():
        for about in store.unbanned(shelf.index.snapshots if device in devices else ()):
            caveats = {
                "its device is retired": devices[device].retired,
                "it is sealed under a key that had been replaced": about.id in shelf.doubtful,
                "its line has ended": not about.is_empty and about.line not in open_lines,
            }
            if store.is_whole(about) or not (shelf.is_saved or shelf.to_reseal):
                caveat = next((text for text, applies in caveats.items() if applies), "")
                flags = about.id in end_ids, about.id in shelf.index.checked_out
                found.append(Known(about, device, devices[device].name, device == own, caveat, *flags))
    taken = {known.about.name: known.about.taken for known in found}

    def rank(known: Known) -> tuple[int, int, int]:
        ancestors = [taken[name] for name in taken.keys() & known.about.ancestors.split()]
        return max([known.about.taken, *ancestors]), len(ancestors), known.about.taken

    return sorted((known for known in found if known.is_end or not only_ends), key=rank, reverse=True)


def project_id(snapshot: Description) -> ProjectId:
    return ProjectId(snapshot.project_keys) or ProjectId.named(snapshot.project)


def offered(
    store: Store, known: Iterable[Known], place: Workplace | None, current: str, wanted: str | None = None
) -> list[Known]:
    """List the ends of lines that a checkout lacks: first the `wanted` branch's, then those that are checked out there.

    An empty snapshot is offered only while the checkout holds a draft of its line, on the `current` branch.
    """
    places = _existing(store)
    related = [other for other in places if place and other.repository == place.repository] if place else []

    def is_offered(found: Known) -> bool:
        if is_held(found.about, places if found.is_own else related):
            return False
        if found.about.is_empty:
            return bool(place and found.about.branch == current and _holds_draft(store, place, found.about))
        return True

    def order(found: Known) -> tuple[bool, ...]:
        about = found.about
        is_wanted, is_current = (
            about.branch == wanted and not about.is_empty,
            found.is_checked_out and not about.is_empty,
        )
        return not is_wanted, not is_current, about.branch != current

    return sorted((found for found in known if found.is_end and not found.caveat and is_offered(found)), key=order)


def unapplied(store: Store, known: Iterable[Known]) -> list[Known]:
    """List the unfinished work that no checkout on this device holds."""
    places = _existing(store)
    return [found for found in offered(store, known, None, "") if not is_held(found.about, places)]


def is_held(snapshot: Description, places: Iterable[Workplace]) -> bool:
    return any(record.holds(snapshot) for place in places for record in place.branches.values())


def shared(
    candidates: Iterable[Description], place: Workplace, branch: str, incoming: Description
) -> list[Description]:
    """Return the latest snapshots from which both a checkout's branch and the incoming snapshot descend."""
    record = place.branch(branch)
    return latest_of([s for s in candidates if record.holds(s) and (s == incoming or incoming.descends_from(s))])


def offered_anywhere(store: Store, known: Sequence[Known]) -> list[Known]:
    offers = (found for place in _existing(store) for found in offered(store, known, place, place.checked_out or ""))
    return [*unapplied(store, known), *(found for found in offers if found.about.is_empty)]


def note_waiting(store: Store, known: Sequence[Known]) -> None:
    """Leave hooks a summary that they can read without loading any of this."""
    rows = []
    for about, _, device, *_ in offered_anywhere(store, known):
        is_worth_a_notice = not about.is_empty and times.now() - about.taken < _WORTH_A_NOTICE
        rows.append((project_id(about), is_worth_a_notice, device, about.branch, about.taken))
    file, data = store.folder.parent / WAITING_SNAPSHOTS, msgspec.json.encode(rows)
    if data != (file.read_bytes() if file.exists() else b"[]"):
        write_file(file, data)


def _existing(store: Store) -> list[Workplace]:
    return [place for folder, place in store.ledger.workplaces.items() if os.path.isdir(folder)]  # noqa: PTH112


def _holds_draft(store: Store, place: Workplace, ending: Description) -> bool:
    latest = store.described(*place.branch(ending.branch).latest)
    bases = shared(store.described(*place.history), place, ending.branch, ending)
    return bool(ending.head) and all(any(not found.is_empty for found in group) for group in (latest, bases))
