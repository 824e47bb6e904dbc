"""Pack a snapshot's objects into parts, reusing those that have been sent."""

from collections.abc import Mapping
from typing import NamedTuple

from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.ledger import Workplace
from contextsync.snapshots.store import Store
from sync_protocol.records import new_id
from sync_protocol.sealing import compress
from sync_protocol.snapshots import encode_part

_MOST_REUSED, _SMALL_PART_BYTES = 15, 64 << 10


class Packed(NamedTuple):
    size: int
    path: str


Listing = dict[str, Packed]
"""The objects in a part, by id."""


def of_latest(store: Store, place: Workplace) -> dict[str, Listing]:
    """Only a snapshot that is still kept is known to have passed the present policy."""
    kept = (found for name in reversed(place.history) if name in store.ledger.kept for found in store.described(name))
    parts = next((snapshot.parts for snapshot in kept if not snapshot.is_empty), ())
    return {part: listing for part in parts if store.has(part) and (listing := store.noted(f"{part}.objects", Listing))}


def holding(
    store: Store, checkout: Checkout, objects: Mapping[str, str], earlier: dict[str, Listing]
) -> tuple[str, ...]:
    """Reuse the largest earlier parts that are still mostly needed, and put the rest into one new part."""
    paths = {"", *objects.values()}
    needed = {
        part: sum(packed.size + 1 for name, packed in listing.items() if name in objects)
        for part, listing in earlier.items()
        # A file that has since been deleted or ignored must leave the vault with its last snapshot.
        if all(packed.path in paths for packed in listing.values())
    }
    totals = {part: sum(packed.size for packed in earlier[part].values()) for part in needed}
    worthwhile = (part for part, size in needed.items() if size and totals[part] < 2 * size + _SMALL_PART_BYTES)
    reused = sorted(worthwhile, key=needed.__getitem__, reverse=True)[:_MOST_REUSED]
    present = {name for part in reused for name in earlier[part]}
    new = list(trees.read(checkout, {name: path for name, path in objects.items() if name not in present}))
    if not new:
        return tuple(reused)
    store.write(part := new_id(), compress(encode_part(new)))
    store.note(f"{part}.objects", {found.id: Packed(len(found.data), found.path) for found in new})
    return (*reused, part)
