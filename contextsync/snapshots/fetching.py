"""Get the commits that a snapshot builds on from the project's own remotes."""

from contextlib import suppress
from pathlib import Path

from contextsync.base.git import GitError
from contextsync.base.projects import ProjectId
from contextsync.errors import ContextSyncError
from contextsync.snapshots import trees
from contextsync.snapshots.catalogue import project_id
from contextsync.snapshots.checkout import Checkout, opened
from contextsync.snapshots.store import Store
from sync_protocol.snapshots import Description

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules")
_MOST_REMEMBERED = 100
_DEEPER = (100, 1000, 10_000)


def refresh(checkout: Checkout) -> None:
    """Learn of a force-push. Offline, the remote is taken to have what it last had."""
    for remote in checkout.text("remote").split():
        checkout.ask(*_FETCH, "--", remote)


def bring(checkout: Checkout, store: Store, snapshot: Description, local_head: str, *, may_fetch: bool = True) -> None:
    """Fetch a snapshot's base if the checkout lacks it, and put its own objects into quarantine."""
    ids = (snapshot.head, *(change.blob for change in snapshot.changes))
    if any(name and (len(name) == 64) != (checkout.hash_name == "sha256") for name in ids):
        raise GitError("One checkout uses SHA-1 and the other SHA-256. Clone the project again, into a new folder.")

    def missing() -> bool:
        return not all(map(checkout.having(GIT_NO_LAZY_FETCH="1").commit_at, snapshot.needs))

    def is_cut_off() -> bool:
        related = (checkout.merge_base(local_head, name) for name in snapshot.needs)
        return bool(local_head and checkout.shallow_commits()) and not all(related)

    complaint = ""
    if may_fetch and (missing() or is_cut_off()):
        for remote in checkout.text("remote").split():
            # Newer Git deepens only the history of what is asked for, and either side may be the one that is cut off.
            wants = ("--", remote), ("--", remote, *snapshot.needs)
            deeper = [(is_cut_off, (f"--deepen={n}", *wanted)) for n in _DEEPER for wanted in wants]
            for is_needed, arguments in (*((missing, wanted) for wanted in wants), *deeper):
                try:
                    if is_needed():
                        checkout.run(*_FETCH, *arguments)
                except GitError as error:
                    complaint = complaint or f" {error}"
    if missing():
        raise GitError(
            f"The snapshot builds on the commit {snapshot.needs[0][:12]}, which is not in {checkout.folder} and "
            f"could not be fetched, so nothing was changed. Fetch it, and try again.{complaint}"
        )
    if is_cut_off():
        raise GitError(f"{checkout.folder} is too shallow for this snapshot. Run `git fetch --unshallow` there.")
    trees.write(checkout.quarantined(), store.objects(*snapshot.parts))


def for_following(store: Store, snapshot: Description) -> None:
    """Fetch a snapshot's base into each checkout of its project, once."""
    for folder, place in store.ledger.workplaces.items():
        if snapshot.id not in place.fetched_for:
            place.fetched_for = [*place.fetched_for[-_MOST_REMEMBERED:], snapshot.id]
            if ProjectId.of_folder(folder).matches(project_id(snapshot)):
                with suppress(ContextSyncError, OSError), opened(Path(folder), store.scratch) as checkout:
                    bring(checkout, store, snapshot, checkout.commit_at("HEAD"))
