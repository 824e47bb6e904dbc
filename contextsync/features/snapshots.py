"""Snapshots of unfinished code, as History offers them."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from contextsync.base import times
from contextsync.base.projects import ProjectId, project_of
from contextsync.errors import IntegrityError, NotFoundError, RemoteError, UsageError
from contextsync.library.lookup.projects import Projects
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.snapshots import applying, catalogue, policy, taking
from contextsync.snapshots.catalogue import Known
from contextsync.snapshots.checkout import Checkout, opened, root_around
from contextsync.snapshots.planning import Plan, Planner
from contextsync.snapshots.store import Store, Workplace, changing, workplace_at
from contextsync.sync.passphrases import Ask, Passphrases
from contextsync.sync.runner import Runner
from contextsync.sync.snapshot_sync import SnapshotSync
from sync_protocol.errors import ProtocolError
from sync_protocol.snapshots import SYMBOLIC_LINK

Folder = str | os.PathLike[str]

_SHORTEST_ID = 4
_RUN_BY_TOOLS = re.compile(
    r"(?:^|/)(?:\.(?:claude|codex|gemini|opencode|pi|agents|cursor|vscode|devcontainer|husky|githooks|github/workflows)/"
    r"|(?:\.mcp\.json|opencode\.jsonc?|\.run(?:attributes|modules)|\.pre-commit-config\.ya?ml|\.?lefthook[\w.-]*"
    r"|(?:AGENTS|CLAUDE|GEMINI)[\w.]*\.md)$)",
    re.IGNORECASE,
)

log = logging.getLogger("contextsync")


@dataclass(frozen=True, kw_only=True)
class LeftBehind:
    path: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    id: str
    device: str
    project: str
    branch: str
    taken: datetime | None
    """By that device's clock."""
    commits: int
    files: list[str]
    left_behind: list[LeftBehind]
    this_device: bool
    caveat: str
    """Why it is applied only by its id."""
    project_keys: ProjectId


@dataclass(frozen=True, kw_only=True)
class Applied:
    """What an apply did, or would do."""

    applied: bool
    folder: str
    conflicts: list[str]
    snapshot: Snapshot
    files: list[str] = field(default_factory=list)
    """Those that change in the checkout."""
    flagged: list[str] = field(default_factory=list)
    """Those of them that an agent or Git would run or obey, and symbolic links."""
    branch: str = ""
    """The checkout's, afterwards."""
    unmerged_commit: str | None = None
    """The snapshot's last commit, if the branch had gone another way. Its changes are then uncommitted."""


@dataclass(frozen=True, kw_only=True)
class Undone:
    folder: str
    saved: str | None
    """A commit that holds the edits made to the restored files since the apply, if there were any."""


class Snapshots:
    def __init__(self, profile: Profile, ask_passphrase: Ask | None) -> None:
        self._profile, self._vault = profile, SnapshotSync(Runner(profile, Passphrases(ask_passphrase)))

    def are_on(self) -> bool:
        with self._profile.searching() as db:
            return policy.are_on(db)

    def turn(self, *, on: bool) -> None:
        """Choose whether this device takes them. Turning them off deletes its own, from the vault at the next push."""
        with self._profile.library() as db:
            policy.switch(db, on=on)
        if not on:
            taking.take_all(self._profile)

    def known(self, folder: Folder | None = ".") -> list[Snapshot]:
        """List those of the project around a folder, or of every project, the latest first, as of the last pull."""
        store = Store(self._profile.paths)
        for trouble in filter(None, (shelf.trouble for shelf in store.ledger.shelves.values())):
            log.warning("%s", trouble)
        return list(map(_shown, self._vault.known(store) if folder is None else self._of_project(store, Path(folder))))

    def waiting(self, folder: Folder | None = ".", *, branch: str | None = None) -> list[Snapshot]:
        """List other devices' latest of each project, or of that `branch` if it has one, unless it is applied here."""
        store = Store(self._profile.paths)
        known = self._vault.known(store) if folder is None else self._of_project(store, Path(folder))
        return list(map(_shown, catalogue.unapplied(store, known, branch)))

    def unmerged(self) -> list[Snapshot]:
        """List the latest of each branch, from every device, whose work has not reached the project's own remote."""
        current = [k for k in self._vault.known(Store(self._profile.paths)) if not k.caveat and k.about.files]
        return list(map(_shown, catalogue.unsuperseded(current)))

    def unsent(self) -> list[Snapshot]:
        """Take snapshots now, and list those that the next push would send."""
        taking.take_all(self._profile)
        store = Store(self._profile.paths)
        return [
            _shown(k)
            for k in self._vault.known(store)
            if k.is_own and k.about.id not in store.ledger.published.snapshots
        ]

    def apply(
        self,
        snapshot: str | None = None,
        *,
        folder: Folder = ".",
        worktree: bool = False,
        confirm: Callable[[Applied], bool] | None = None,
    ) -> Applied:
        """Bring a snapshot, by default another device's latest, into a checkout or into a new `worktree` beside it.

        `confirm` is shown what would change. On a conflict nothing does, and the result names the files.
        """
        root = _root_of(Path(folder))
        if snapshot is None or not any(k.about.id == snapshot for k in self._vault.known(Store(self._profile.paths))):
            self.pull()
        chosen = self._chosen(Store(self._profile.paths), root, snapshot)
        if not Store(self._profile.paths).is_whole(chosen.about):
            self._vault.download(chosen)
        if worktree:
            with self._working_in(root) as (store, _, checkout):
                root = applying.add_worktree(checkout, store, chosen.about)
        elif confirm:
            # Planned again afterwards, since the checkout may change while the person thinks.
            preview = self._attempt(root, chosen, is_preview=True)
            if preview.applied and not confirm(preview):
                return replace(preview, applied=False)
        return self._attempt(root, chosen, stays_on_branch=worktree)

    def undo(self, folder: Folder = ".") -> Undone:
        """Put the checkout back as it was before the last apply."""
        with self._working_in(root := _root_of(Path(folder))) as (store, place, checkout):
            return Undone(folder=str(root), saved=applying.take_back(checkout, store, place))

    def pull(self) -> None:
        """Look for new ones. Offline, only warn."""
        with self._profile.searching() as db:
            is_joined = state.has_vault(db)
        try:
            if is_joined:
                self._vault.receive()
        except RemoteError:
            log.warning("The vault could not be read just now, so the latest snapshots may be missing.")

    def _attempt(
        self, root: Path, chosen: Known, *, is_preview: bool = False, stays_on_branch: bool = False
    ) -> Applied:
        with self._working_in(root) as (store, place, checkout):
            applying.require_no_broken_apply(checkout, place)
            screen = taking.enforced_policy(self._profile, store).screen(root)
            planner = Planner(checkout, store, screen, chosen.about, store.described(*place.history))
            plan = planner.plan(stays_on_branch=stays_on_branch)
            is_needed = plan.changes_anything() and not plan.conflicts
            if is_needed and not is_preview:
                applying.apply(checkout, store, place, chosen.about, plan)
            elif not plan.changes_anything() and chosen.about.id not in place.history:
                applying.note_applied(place, chosen.about)
            return _outcome(checkout, chosen, plan, applied=is_needed or stays_on_branch)

    @contextmanager
    def _working_in(self, root: Path) -> Iterator[tuple[Store, Workplace, Checkout]]:
        with changing(self._profile.paths) as store, opened(root, store.scratch) as checkout:
            try:
                yield store, workplace_at(store.ledger, root, self._project_at(root)), checkout
            except ProtocolError as fault:
                raise IntegrityError(f"The snapshot cannot be trusted: {fault}. Nothing was changed.") from fault
            catalogue.note_waiting(store, self._vault.known(store))

    def _chosen(self, store: Store, root: Path, name: str | None) -> Known:
        known = self._of_project(store, root)
        if name:
            named = [
                k for k in self._vault.known(store) if len(name) >= _SHORTEST_ID and k.about.id.startswith(name.lower())
            ]
            if len(named) != 1:
                problem = UsageError if named else NotFoundError
                raise problem(f"{name!r} does not name one snapshot. Give an id from `contextsync snapshot list`.")
            if named[0] not in known:
                raise UsageError(f"That snapshot is of {named[0].about.project}. Give its checkout to --folder.")
            return named[0]
        # The latest may be among those that could not be read.
        if trouble := next(filter(None, (shelf.trouble for shelf in store.ledger.shelves.values())), None):
            raise IntegrityError(f"{trouble} Nothing was changed. To apply a snapshot all the same, give its id.")
        if offered := catalogue.offered(known):
            return offered[0]
        if other := next((k for k in known if not k.is_own), None):
            raise NotFoundError(
                f"The snapshot from {other.device_name} is applied only by its id, since {other.caveat}. "
                f"Run `contextsync snapshot apply {other.about.id[:8]}` if you want it."
            )
        raise NotFoundError(
            f"No other device has a snapshot of {self._project_at(root)}. If the work has been pushed, "
            "`git pull` brings it. If not, run `contextsync snapshot on` and `contextsync sync` there."
        )

    def _of_project(self, store: Store, folder: Path) -> list[Known]:
        with self._profile.searching() as db:
            here = Projects(db).around(str(folder.expanduser().absolute()))
        return [known for known in self._vault.known(store) if here.matches(catalogue.project_id(known.about))]

    def _project_at(self, folder: Path) -> str:
        return self._profile.redactor().redact(project_of(str(folder)).name)


def _root_of(folder: Path) -> Path:
    if root := root_around(folder.expanduser()):
        return root
    raise UsageError(f"{folder.absolute()} is not in a Git checkout. Clone the project, and give it to --folder.")


def _shown(known: Known) -> Snapshot:
    about = known.about
    return Snapshot(
        id=about.id,
        device=known.device_name,
        project=about.project,
        branch=about.branch,
        taken=times.to_datetime(about.taken),
        commits=about.commits,
        files=about.files,
        left_behind=[LeftBehind(path=file.path, reason=file.reason) for file in about.left_behind],
        this_device=known.is_own,
        caveat=known.caveat,
        project_keys=catalogue.project_id(about),
    )


def _outcome(checkout: Checkout, chosen: Known, plan: Plan, *, applied: bool) -> Applied:
    hooks = checkout.own_hooks_folder()
    return Applied(
        applied=applied,
        folder=str(checkout.folder),
        conflicts=plan.conflicts,
        snapshot=_shown(chosen),
        files=sorted(plan.writes),
        flagged=sorted(
            path
            for path, new in plan.writes.items()
            if _RUN_BY_TOOLS.search(path)
            or (checkout.folder / path).is_relative_to(hooks)
            or (new and new.mode == SYMBOLIC_LINK)
        ),
        branch=plan.before.branch if plan.conflicts else plan.after.branch,
        unmerged_commit=chosen.about.head if plan.has_diverged else None,
    )
