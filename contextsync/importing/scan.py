"""List an agent's stores, and tell which have changed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from contextsync.errors import SourceError, UsageError
from contextsync.library.device import approvals, cursors
from contextsync.library.device.approvals import USUAL_ROOTS
from contextsync.library.device.cursors import Seen
from contextsync.library.storage.database import Library
from contextsync.sources import agents
from contextsync.sources.agent import Agent
from contextsync.sources.logs import unreadable


class Store(NamedTuple):
    agent: Agent
    path: Path
    name: str
    """The key of the store's cursor: a hash, since the path holds a user name."""
    stamp: str


def stores_in(agent: Agent, roots: Iterable[Path], failures: list[str]) -> list[Store]:
    paths: dict[Path, None] = {}
    for root in dict.fromkeys(roots):
        try:
            paths |= dict.fromkeys(agent.stores(root))
        except SourceError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(str(unreadable(root, error)))
    stores = []
    for path in paths:
        try:
            stores.append(Store(agent, path, store_name(agent, path), f"{reader_mark(agent)}{agent.stamp(path)}"))
        except OSError as error:
            if os.path.lexists(path):  # A file that is missing has just been deleted by its agent.
                failures.append(str(unreadable(path, error)))
    return stores


def watched_stores(db: Library, failures: list[str], warnings: list[str]) -> tuple[list[Store], list[Path]]:
    """Return the stores of every source that has been imported, and the roots that hold them."""
    stores, all_roots = [], []
    for provider, remembered in approvals.watched(db).items():
        try:
            agent = agents.agent(provider)
        except (UsageError, SourceError):
            warnings.append(f"The plug-in that reads {provider} is missing or broken. Reinstall it.")
            continue
        roots = roots_from(agent, remembered)
        stores += stores_in(agent, roots, failures)
        all_roots += roots
    return stores, all_roots


def seen_before(db: Library, stores: Iterable[Store]) -> dict[str, Seen]:
    providers = {store.agent.name for store in stores}
    return {name: seen for provider in providers for name, seen in cursors.stamps(db, provider).items()}


def changed_stores(db: Library) -> list[Store]:
    """List the stores that an import would read, apart from those that it would only hold back again."""
    stores, _ = watched_stores(db, [], [])
    seen = seen_before(db, stores)
    return [s for s in stores if not (before := seen.get(s.name)) or (before.stamp != s.stamp and not before.held_back)]


def reader_mark(agent: Agent) -> str:
    """Return the prefix of a stamp. A cursor is valid only for the reader version that wrote it."""
    return f"v{agent.version} "


def store_name(agent: Agent, path: Path) -> str:
    return hashlib.sha256(agent.name.encode() + b"\0" + os.fsencode(path)).hexdigest()[:32]


def remembered_form(root: Path) -> str:
    """Roots are stored, without the user name, since a client may start us without the agent's variable."""
    path = f"~/{root.relative_to(Path.home()).as_posix()}" if root.is_relative_to(Path.home()) else str(root)
    return os.fsencode(path).decode(errors="replace")


def roots_from(agent: Agent, remembered: Iterable[str]) -> list[Path]:
    roots: list[Path] = []
    for root in remembered:
        roots += agent.roots() if root == USUAL_ROOTS else filter(os.path.exists, [Path(root).expanduser()])
    return roots
