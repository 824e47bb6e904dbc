"""The worker's loop and its jobs. It has one thread, one connection, and exits when nothing is due."""

import json
import logging
import os
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import cached_property
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from contextsync import worker
from contextsync.base.locks import is_locked
from contextsync.base.paths import locate
from contextsync.base.processes import lower_priority
from contextsync.errors import ContextSyncError
from contextsync.features import pickers
from contextsync.library.device import invitation
from contextsync.library.lookup import problems
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.sync import keystore, pacing, vault_state
from contextsync.sync.git.transfer import while_waiting
from contextsync.sync.passphrases import CURRENT_VARIABLE
from contextsync.sync.service import Sync
from contextsync.worker import FAILED, NEW, TAKEN, leases
from contextsync.worker.schedule import FIRST_LOOK_SECONDS, LATE_LOOK_SECONDS, Clock, Job, Schedule
from contextsync.worker.watching import Checkouts, Inbox, Sources, Transcript

if TYPE_CHECKING:
    from contextsync.importing.service import Imports

log = logging.getLogger("contextsync")
_TICK_SECONDS, _WATCH_SECONDS, _BUSY_SECONDS = 0.05, 1, 0.25
_IDLE_TICK_SECONDS, _EMBEDDING_SECONDS = 0.2, 1
_SHORTEST_LIVE_MINUTES = 15
_TOLD_SECONDS = 30 * 86_400


class Request(NamedTuple):
    """What `worker.leave_request` writes."""

    reason: str
    release: str
    environment: int
    """A checksum of the requesting process's environment."""
    session: str = ""
    transcript: str = ""
    size: int = 0
    """The transcript's, when the turn began."""


class _Ended(BaseException):
    """Passes every handler of errors, so that a transfer ends too."""


def work(folder: Path, request: Path) -> None:
    handler = RotatingFileHandler(folder / leases.LOG, maxBytes=1 << 20, backupCount=1, encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    profile = Profile(locate(folder.name, folder.parents[1]))
    try:
        Worker(profile, Clock()).run(request)
    except ContextSyncError as error:
        log.warning("%s", error)
        request.unlink(missing_ok=True)


class Worker:
    def __init__(self, profile: Profile, clock: Clock) -> None:
        self._profile, self._clock, self._schedule = profile, clock, Schedule(clock)
        self._folder = profile.paths.folder / worker.FOLDER
        self._sync = Sync(profile, None, before_files=lambda: self._imports.refresh_if_private())
        self._sources, self._inbox = Sources(), Inbox(profile.paths.inbox)
        self._checkouts = Checkouts(profile)
        self._waiting: dict[Job, dict[Path, Request]] = defaultdict(dict)
        """The requests, by the job that each needs next."""
        self._turns: dict[str, tuple[Path, Transcript]] = {}
        """By session: the request and the transcript of a turn that is under way."""
        self._running: list[Job] = []
        self._has_synced = False
        self._live_read_at = self._data_version = 0.0
        self._complaints: dict[Job, str] = {}

    @cached_property
    def _imports(self) -> "Imports":
        """Loaded late, since `resume` waits for a worker that only pulls."""
        from contextsync.importing.service import Imports

        return Imports(self._profile)

    def run(self, first: Path) -> None:
        """Call it with the worker's lock."""
        self._own = _read(first)._replace(release=worker.release())
        (self._folder / "running").touch()
        with ExitStack() as stack, suppress(_Ended):
            stack.callback(while_waiting.reset, while_waiting.set(self._step))
            stack.enter_context(self._profile.one_connection())
            self._db = stack.enter_context(self._profile.searching())
            self._library_inode = self._db.path.stat().st_ino
            for path in sorted((*self._folder.glob(f"*{TAKEN}"), *self._folder.glob(f"*{NEW}"))):
                self._accept(path, _read(path))
            self._pushed_at = state.read(self._db).sync_attempted_at / 1000
            self._schedule.add(Job.WATCH)
            if self._own.reason != worker.WATCH and state.read(self._db).sync_failure:
                self._retry()  # The worker before this one may have been retrying.
            while self._schedule.due:
                if not self._step():
                    is_idle = set(self._schedule.due) == {Job.CHECKOUTS}
                    self._clock.sleep(_IDLE_TICK_SECONDS if is_idle else _TICK_SECONDS)

    def _step(self) -> bool:
        """Take new requests, and run the most urgent job that is due. Return whether there was one."""
        self._listen()
        job = self._schedule.take(self._running[-1] if self._running else None)
        if job:
            self._running.append(job)
            try:
                self._attempt(job)
            finally:
                self._running.pop()
        return job is not None

    def _listen(self) -> None:
        try:
            names = os.listdir(self._folder)  # noqa: PTH208 - pathlib is slower, and this runs at every tick.
            is_same_library = self._profile.paths.library.stat().st_ino == self._library_inode
        except OSError:
            raise _Ended from None
        if "running" not in names or not is_same_library:
            raise _Ended
        for path in (self._folder / name for name in sorted(names) if name.endswith(NEW)):
            request = _read(path)
            if not self._gives_way_to(request):
                self._accept(path, request)
            elif not self._running:
                raise _Ended

    def _gives_way_to(self, request: Request) -> bool:
        """Another release replaces this one. So do other variables, until sync has worked with these."""
        is_unproven = not self._has_synced and self._has_remote()
        return request.release != self._own.release or (is_unproven and request.environment != self._own.environment)

    def _accept(self, path: Path, request: Request) -> None:
        with suppress(OSError):
            path = path.replace(path.with_suffix(TAKEN))
        if request.session in self._turns:
            self._turns.pop(request.session)[0].unlink(missing_ok=True)
        if request.reason in (worker.TURN, worker.PUSH):
            self._waiting[Job.IMPORT][path] = request
            self._schedule.add(Job.IMPORT, FIRST_LOOK_SECONDS)
            self._schedule.due[Job.LATE_LOOK] = self._clock.now() + LATE_LOOK_SECONDS
        elif request.reason == worker.PULL:
            self._waiting[Job.PULL][path] = request
            self._schedule.add(Job.PULL)
        else:
            self._schedule.add(Job.WATCH)
            if request.reason == worker.PROMPT:
                self._schedule.add(Job.PULL)
            if request.transcript:
                self._turns[request.session] = path, Transcript(request.transcript, request.size, self._clock.now())
            else:
                path.unlink(missing_ok=True)

    def _attempt(self, job: Job) -> None:
        if job in (Job.PUSH, Job.PULL, Job.COMPACT) and (delay := self._delay_of(job)):
            self._schedule.add(job, delay)
            return
        requests, succeeded = self._waiting.pop(job, {}), True
        is_awaited = any(request.reason in (worker.PULL, worker.PUSH) for request in requests.values())
        try:
            self._do(job, is_awaited=is_awaited)
        except Exception as error:  # noqa: BLE001 - one failing job must not end the others.
            succeeded = False
            complaint = str(error) if isinstance(error, ContextSyncError | OSError) else type(error).__name__
            if self._complaints.get(job) != complaint:
                log.warning("%s", complaint)
            self._complaints[job] = complaint
        if job == Job.IMPORT:
            self._waiting[Job.PUSH] |= requests
            return
        if job == Job.PUSH and Job.SNAPSHOTS in self._schedule.due and not is_awaited:
            self._waiting[Job.SNAPSHOTS] |= requests
            return
        for path in requests:
            with suppress(OSError):
                if succeeded or requests[path].reason == worker.TURN:
                    path.unlink()
                else:
                    path.replace(path.with_suffix(FAILED))

    def _do(self, job: Job, *, is_awaited: bool) -> None:
        match job:
            case Job.WATCH:
                self._watch()
            case Job.IMPORT:
                self._import()
            case Job.LATE_LOOK:
                self._look_again()
            case Job.PUSH if is_awaited or self._syncs():
                self._push(is_awaited=is_awaited)
            case Job.PULL if is_awaited or self._syncs():
                self._pull()
            case Job.SNAPSHOTS:
                self._share_snapshots()
            case Job.CHECKOUTS if self._syncs() and state.read(self._db).takes_snapshots:
                self._look_at_checkouts()
            case Job.TIDY:
                self._tidy()
            case Job.EMBED:
                self._embed()
            case Job.COMPACT if self._syncs():
                self._sync.compact_if_due()

    def _delay_of(self, job: Job) -> float:
        """Waiting for the sync lock or for a gap must not hold up an import."""
        if is_locked(self._profile.paths.sync_lock):
            return _BUSY_SECONDS
        is_awaited = any(request.reason == worker.PUSH for request in self._waiting[job].values())
        if job != Job.PUSH or is_awaited:
            return 0
        return pacing.seconds_to_wait(self._profile.paths.folder, self._clock.now())

    def _import(self) -> None:
        self._schedule.add(Job.PUSH)
        self._schedule.add(Job.TIDY)
        self._imports.refresh()

    def _look_again(self) -> None:
        from contextsync.importing.scan import changed_stores

        if changed_stores(self._db):
            self._schedule.add(Job.IMPORT)

    def _pull(self) -> None:
        self._schedule.add(Job.TIDY)
        if not invitation.is_guest(self._db):
            self._after_pull(self._sync.pull().pulled)

    def _push(self, *, is_awaited: bool) -> None:
        self._pushed_at = self._clock.now()
        self._schedule.add(Job.TIDY)
        try:
            report = self._sync.push_talk()
            # A guest may vanish next, and its agent may have written the last turn late.
            while is_awaited and self._imports.refresh() and state.has_unpublished(self._db):
                self._sync.push_talk()
        except Exception:
            self._schedule.record(succeeded=False)
            self._retry()
            raise
        self._after_pull(report.pulled)
        self._schedule.add(Job.SNAPSHOTS)

    def _after_pull(self, pulled: int) -> None:
        self._has_synced = True
        if pulled and state.pairs(self._db, "waiting_projects"):  # Another device may turn out to sync them.
            self._schedule.add(Job.IMPORT)

    def _share_snapshots(self) -> None:
        if state.read(self._db).takes_snapshots:
            self._schedule.add(Job.CHECKOUTS, Checkouts.SHORTEST_GAP_SECONDS)
        is_behind = bool(self._sync.share_files().failures)
        self._schedule.record(succeeded=not is_behind)
        if is_behind:
            self._schedule.retry_push(passes_by_itself=False)
        else:
            self._schedule.add(Job.COMPACT)

    def _look_at_checkouts(self) -> None:
        has_changed, gap = self._checkouts.look(self._clock.now())
        if has_changed:
            self._schedule.add(Job.IMPORT)
        if gap:
            self._schedule.add(Job.CHECKOUTS, gap)

    def _retry(self) -> None:
        now, vault = state.read(self._db), vault_state.recall(self._db)
        has_keychain = vault is not None and vault.key_store == keystore.KEYCHAIN
        passes = now.sync_failure == problems.LINK or (now.sync_failure == problems.KEY and has_keychain)
        may_pass = passes or now.sync_failure not in (problems.KEY, problems.ROTATED, problems.ENDED)
        # Code may have changed without any talk, and is not looked at until the vault can be reached.
        if may_pass and (state.has_unpublished(self._db) or now.takes_snapshots or now.carries_dotfiles):
            self._schedule.retry_push(passes_by_itself=passes)

    def _embed(self) -> None:
        from contextsync.search.semantic.choice import catch_up

        if catch_up(self._profile, _EMBEDDING_SECONDS):
            lower_priority()
            self._schedule.add(Job.EMBED)

    def _tidy(self) -> None:
        pickers.update(self._profile)
        self._schedule.add(Job.EMBED)
        for marker in (*self._profile.paths.folder.glob(f"{worker.TOLD_FOLDER}/*"), *self._folder.glob(f"*{FAILED}")):
            with suppress(OSError):
                if self._clock.now() - marker.stat().st_mtime > _TOLD_SECONDS:
                    marker.unlink()

    def _watch(self) -> None:
        now, holders = self._clock.now(), leases.held(self._folder)
        if worker.release() != self._own.release:
            raise _Ended
        for session, (path, transcript) in list(self._turns.items()):
            if transcript.needs_import(now):
                self._schedule.add(Job.IMPORT)
            elif transcript.is_abandoned(now):
                del self._turns[session]
                path.unlink(missing_ok=True)
        if self._turns or holders:
            self._schedule.add(Job.WATCH, _WATCH_SECONDS)
        if holders:
            self._watch_for_holders(now, holders)

    def _watch_for_holders(self, now: float, holders: set[str]) -> None:
        """Do what the daemon and the MCP servers keep the worker for."""
        settings, before = self._profile.settings(), state.read(self._db)
        if self._data_version != (version := self._db.execute("PRAGMA data_version").fetchone()[0]):
            self._data_version = version  # Another process has written, and may have added turns to embed.
            self._schedule.add(Job.TIDY)
        may_sync = holders != {leases.WITHOUT_SYNC} and self._syncs() and self._has_key()
        if self._sources.have_news(self._db):
            self._imports.refresh()
        self._inbox.empty(self._imports)
        minutes = settings.chatgpt_live.daemon_minutes
        if (
            leases.DAEMON in holders
            and minutes
            and now - self._live_read_at >= max(minutes, _SHORTEST_LIVE_MINUTES) * 60
        ):
            self._live_read_at = now
            self._imports.chatgpt_live()
        if state.read(self._db).changes != before.changes:
            self._schedule.changed_at = now
            self._schedule.add(Job.TIDY)
        if may_sync and self._schedule.is_sync_due(self._pushed_at, settings.background.sync_interval):
            self._schedule.add(Job.PUSH)

    def _has_remote(self) -> bool:
        return state.has_vault(self._db) or invitation.is_guest(self._db)

    def _syncs(self) -> bool:
        return self._has_remote() and self._profile.settings().background.sync

    def _has_key(self) -> bool:
        vault = vault_state.recall(self._db)
        return not vault or vault.key_store != keystore.NOWHERE or CURRENT_VARIABLE in os.environ


def _read(path: Path) -> Request:
    """A request that another release wrote differently, or that has gone, counts as that release's end of a turn."""
    with suppress(OSError, ValueError, TypeError):
        return Request(*json.loads(path.read_bytes()))
    return Request(worker.TURN, "", 0)
