"""Sync, as History offers it."""

import dataclasses
import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.base import times
from contextsync.base.urls import without_credentials
from contextsync.errors import ContextSyncError, NotFoundError, PassphraseError, UsageError
from contextsync.library.changes import removal_records
from contextsync.library.changes.writer import writing
from contextsync.library.lookup.filters import Filters
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.sync import exposure, guest_push, keystore, notices, pictures, reports, rewrite, unlocking, vault_state
from contextsync.sync.dotfile_sync import DotfileSync
from contextsync.sync.enrolment import Enrolment
from contextsync.sync.git import address
from contextsync.sync.guest_intake import Intake
from contextsync.sync.passphrases import CURRENT_VARIABLE, NEW_VARIABLE, Ask, Passphrases
from contextsync.sync.pull import pull
from contextsync.sync.push import Pushed, push
from contextsync.sync.reports import Device, Invited, Joined, SyncReport, SyncStatus, Verified
from contextsync.sync.runner import Runner
from contextsync.sync.session import Session
from contextsync.sync.shard_chains import Generation
from contextsync.sync.side_sync import SideSync
from contextsync.sync.snapshot_sync import SnapshotSync
from contextsync.sync.vault_state import LogPosition
from sync_protocol import guests
from sync_protocol.guests import Invitation
from sync_protocol.manifest import Guest
from sync_protocol.records import new_id

_NO_SNAPSHOTS, _NO_DOTFILES = "Snapshots were not synced.", "Dotfiles were not synced."
_COMPACTION_TRIED = "compaction-tried"
_SHORTEST_ID_PREFIX, _LONGEST_INVITATION_DAYS = 6, 3650


class Shared(NamedTuple):
    snapshots: int
    dotfiles: bool
    failures: tuple[str, ...]


class Sync:
    """Failures raise PassphraseError, RemoteError or IntegrityError, and never cost the library anything."""

    def __init__(
        self,
        profile: Profile,
        ask_passphrase: Ask | None,
        after_pull: Callable[[], None] = lambda: None,
        before_files: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_files` is called before code or dotfiles are looked at."""
        self._runner, self._after_pull = Runner(profile, Passphrases(ask_passphrase)), after_pull
        self._snapshots, self._dotfiles = SnapshotSync(self._runner), DotfileSync(self._runner)
        self._sides, self._before_files = (self._snapshots, self._dotfiles), before_files

    def init(
        self,
        repo: str,
        *,
        passphrase: str | None = None,
        device: str | None = None,
        branch: str | None = None,
        key_store: str | None = None,
        confirm_switch: Callable[[], bool] = lambda: False,
        allow_public: bool = False,
    ) -> Joined:
        """Create the vault, or join it. `key_store` is "keychain", "file" or "none"."""
        with self._runner.exclusive() as db:
            url = self._runner.url_of(repo)
            return Enrolment(self._runner, db, passphrase).init(
                url, branch, device, key_store, confirm_switch, allow_public=allow_public
            )

    def pull(self) -> SyncReport:

        def pull_with_guests(session: Session) -> None:
            pull(session)
            self._intake(session).take_in()

        report = self._reported(pull_with_guests)
        failures: list[str] = []
        with _only_warning(_NO_SNAPSHOTS, failures):
            self._snapshots.receive(may_wait=False)
        with _only_warning(_NO_DOTFILES, failures):
            self._dotfiles.receive_and_follow()
        return dataclasses.replace(report, failures=tuple(failures))

    def push(self) -> SyncReport:
        """Pull, and then publish what is new: first the conversations, and then any snapshots and dotfiles."""
        return dataclasses.replace(self.push_talk(), **self.share_files()._asdict())

    def share_files(self) -> Shared:
        """Receive, take and send snapshots, dotfiles and pictures, after `push_talk`. One may fail alone."""
        snapshots, dotfiles, failures = 0, False, list[str]()
        if not self._runner.is_guest():
            self._before_files()
            with _only_warning(_NO_SNAPSHOTS, failures):
                snapshots = self._snapshots.share()
            with _only_warning(_NO_DOTFILES, failures):
                dotfiles = self._dotfiles.share()
            self._settle_pictures(failures)
        return Shared(snapshots, dotfiles, tuple(failures))

    def fetch_pictures(self, asset_ids: Collection[str]) -> None:
        """Fetch those that only the vault has. Offline, only warn."""
        with self._runner.profile.searching() as db:
            wanted = pictures.lacking(db, asset_ids) if asset_ids and state.has_vault(db) else []
        if wanted:
            with _only_warning("A picture could not be fetched."):
                self._runner.run(lambda session: _fetch_pictures(session, wanted), is_routine=False)

    def push_talk(self) -> SyncReport:
        def push_with_guests(session: Session) -> Pushed:
            own, intake = push(session), self._intake(session)
            intake.take_in()
            theirs = intake.publish()
            return Pushed(own.conversations + theirs.conversations, own.committed or theirs.committed)

        if self._runner.is_guest():
            sent = self._runner.push_as_guest()
            return SyncReport(pulled=0, pushed=sent, committed=bool(sent), version=0)
        return self._reported(push_with_guests)

    def invite(self, name: str, *, days: float = 30, repo: str | None = None) -> Invited:
        """Let machines add their sessions under this name, through the vault's repository or another."""
        if not guests.NAME.fullmatch(name):
            raise UsageError(f"{name!r} cannot name a guest. Use up to 64 letters, digits, '.', '-' or '_'.")
        if not 0 <= days <= _LONGEST_INVITATION_DAYS:
            raise UsageError(f"An invitation lasts up to {_LONGEST_INVITATION_DAYS} days. Give fewer.")
        url = address.checked_url(repo) if repo else ""

        def invite(session: Session) -> Invited:
            pull(session)
            if any(not d.guest and d.name.casefold() == name.casefold() for d in reports.devices(session.db)):
                raise UsageError(f"One of your devices is called {name}. Choose another name for the guest.")
            if url:
                # As every device will reach it: with its own credentials.
                remote = self._runner.remote(without_credentials(url), session.known.branch)
                remote.side_refs(guest_push.KIND).listed(afresh=True)
            is_separate = without_credentials(url) not in ("", without_credentials(session.known.url))
            expires = max(times.now(), 0) + round(days * times.DAY)
            guest = Guest(name, expires, without_credentials(url) if is_separate else "")
            guest_id = new_id()
            push(session, lambda manifest: replace(manifest, guests=manifest.guests | {guest_id: guest}))
            # This device's own credentials are never handed on.
            target, key = url or without_credentials(session.known.url), session.key.for_guest(guest_id, expires)
            return Invited(
                invitation=Invitation(guest_id, name, expires, target, session.known.branch, key).encode(),
                name=name,
                expires=times.to_datetime(expires),
                repo=without_credentials(target),
            )

        return self._runner.run(invite, is_routine=False)

    def status(self) -> SyncStatus:
        with self._runner.profile.searching() as db:
            found = *notices.current(db, self._runner.profile.settings().notices), *notices.swollen(db)
            return reports.status(db, tuple(problem.for_person for problem in found))

    def verify(self) -> Verified:
        """Pull, and then decrypt and decode every shard and every snapshot."""

        def check(session: Session) -> Verified:
            commit = pull(session, read_everything=True)
            manifest = session.known.manifest
            generation = Generation(session.remote, commit, session.key, manifest.generation)
            for device, log in manifest.devices.items():
                for shard, _ in generation.follow(device, LogPosition(), log):
                    shard.records()
            self._follow(session)
            return Verified(shards=sum(log.shards for log in manifest.devices.values()), version=manifest.version)

        verified = self._runner.run(check)
        for side in self._sides:
            side.verify()
        return verified

    def unlock(self, passphrase: str | None = None) -> None:
        """Follow a rotation made on another device."""
        with self._runner.exclusive() as db:
            Enrolment(self._runner, db, passphrase).unlock()

    def rotate(self, new_passphrase: str | None = None, *, force: bool = False) -> SyncReport:
        """Rewrite the vault under a new passphrase and a new data key."""

        def turn(session: Session) -> None:
            nonlocal new_passphrase
            new_passphrase = self._runner.passphrases.new(new_passphrase, NEW_VARIABLE)
            if unlocking.was_used(session.known, new_passphrase):
                raise PassphraseError(
                    "That is the current passphrase or an earlier one, so nothing was changed. "
                    "Run `contextsync sync rotate` with a different one."
                )
            if force:
                session.remote.fetch()
            else:
                pull(session)
                self._intake(session).end(lambda _: True)
            for side in self._sides:
                side.save_all(session.remote, session.key, session.known, reseal=not force)
            _fetch_pictures(session, pictures.lacking(session.db), pulls=False)
            paths, store = self._runner.profile.paths, session.known.key_store
            rewrite.rotate(
                session,
                new_passphrase,
                lambda key: keystore.save(paths, store, key),
                force=force,
                other_passphrase=self._other_passphrase() if force else None,
            )
            with _only_warning("The guests have yet to be told."):
                self._intake(session).publish()

        return self._with_sides_published(self._reported(turn, rewrites=True), {})

    def compact(self) -> SyncReport:
        """Rewrite the vault without what has been removed or replaced."""
        return self._reported(rewrite.compact, rewrites=True)

    def compact_if_due(self) -> bool:
        """Compact a vault that small pushes have doubled, if sync is in order. A refusal is tried again after a day."""
        tried = self._runner.profile.paths.folder / _COMPACTION_TRIED
        with self._runner.profile.searching() as db:
            if not any(notices.swollen(db)) or state.read(db).sync_failure or state.has_unpublished(db):
                return False
            if vault_state.was_copied(db) or any(d.must_upgrade or d.must_unlock for d in reports.devices(db)):
                return False
        if tried.exists() and abs(times.now() - tried.stat().st_mtime * 1000) < times.DAY:
            return False
        tried.touch()
        self.compact()
        tried.unlink()
        return True

    def repair(self) -> SyncReport:
        """Rewrite a damaged or rolled-back vault from this library and every shard that verifies."""
        return self._reported(rewrite.repair, rewrites=True)

    def move(self, repo: str, *, allow_public: bool = False) -> SyncReport:
        """Rewrite the vault into another repository, and leave a marker in the old one that says so."""
        url, clean_ups = self._runner.url_of(repo), dict[SideSync, Callable[[], None]]()

        def move(session: Session) -> None:
            pull(session)
            if not allow_public and (fault := exposure.fault_of(session.db, url)):
                raise exposure.refusal(fault)
            self._intake(session).end(lambda guest: not guest.repo)
            for side in self._sides:
                clean_ups[side] = side.save_all(session.remote, session.key, session.known, reseal=True)
            _fetch_pictures(session, pictures.lacking(session.db), pulls=False)
            rewrite.move(session, self._runner.remote(url, session.known.branch), url)

        return self._with_sides_published(self._reported(move, rewrites=True), clean_ups)

    def retire(self, name: str, *, withdraw: bool = False) -> Device:
        """Stop waiting for another device, or end a guest's invitations. With `withdraw`, also drop what it sent."""

        def retire(session: Session) -> Device:
            pull(session)
            devices = [device.id for device in _devices_named(session, name)]
            if withdraw:
                with writing(session.db) as writer:
                    for copy in removal_records.copies_of(session.db, devices, Filters()):
                        removal_records.drop(writer, copy)
            push(session, lambda manifest: manifest.with_retired(devices, withdrawn=withdraw))
            self._intake(session).publish()
            self._follow(session)
            return _devices_named(session, devices[0])[0]

        retired = self._runner.run(retire, is_routine=False)
        if withdraw and not retired.guest:
            for side in self._sides:
                side.withdraw(retired.id)
        return retired

    def _reported(self, operation: Callable[[Session], object], *, rewrites: bool = False) -> SyncReport:
        def report(session: Session) -> SyncReport:
            outcome = operation(session)
            self._follow(session)
            pushed = outcome if isinstance(outcome, Pushed) else Pushed(0, committed=rewrites)
            return SyncReport(
                pulled=session.received,
                pushed=pushed.conversations,
                committed=pushed.committed,
                version=session.known.manifest.version,
            )

        try:
            done = self._runner.run(report, is_routine=not rewrites)
        except ContextSyncError:
            self._after_pull()  # The pull may have landed although the push failed.
            raise
        self._after_pull()
        return done

    def _with_sides_published(self, report: SyncReport, clean_ups: Mapping[SideSync, Callable[[], None]]) -> SyncReport:
        """After a change of key or address. A side is cleaned up only once it has been published."""
        failures: list[str] = []
        for side in self._sides:
            with _only_warning(f"The {side.kind} were not synced.", failures):
                side.publish()
                if side in clean_ups:
                    clean_ups[side]()
        self._settle_pictures(failures)
        return dataclasses.replace(report, failures=tuple(failures))

    def _settle_pictures(self, failures: list[str]) -> None:
        with _only_warning("Pictures were not synced.", failures), self._runner.profile.library() as db:
            session = self._snapshots.session()
            pictures.settle(db, session.remote.side_refs(pictures.KIND), session.key)

    def _follow(self, session: Session) -> None:
        for side in self._sides:
            side.follow(session)

    def _intake(self, session: Session) -> Intake:
        branch = session.known.branch
        return Intake(session, lambda url: self._runner.remote(url, branch), self._runner.profile.redactor())

    def _other_passphrase(self) -> str | None:
        ask = self._runner.passphrases.ask
        return os.environ.get(CURRENT_VARIABLE) or (ask(False) if ask else None)


def _fetch_pictures(session: Session, asset_ids: Collection[str], *, pulls: bool = True) -> None:
    if pulls:
        pull(session)
    for damaged in pictures.fetch(session.db, session.remote.side_refs(pictures.KIND), session.key, asset_ids):
        logging.getLogger("contextsync").warning("The picture %s was changed in the vault, and is left out.", damaged)


@contextmanager
def _only_warning(what: str, failures: list[str] | None = None) -> Iterator[None]:
    """The conversations are through by now, and `sync status` goes on saying what is not."""
    try:
        yield
    except ContextSyncError as error:
        logging.getLogger("contextsync").warning("%s %s", what, error)
        if failures is not None:
            failures.append(f"{what} {error}")


def _devices_named(session: Session, name: str) -> list[Device]:
    """Find a device, or all of a guest's invitations. Names can repeat, since reinstalling makes a new device."""
    named = [
        device
        for device in reports.devices(session.db)
        if device.name.casefold() == name.casefold()
        or (len(name) >= _SHORTEST_ID_PREFIX and device.id.startswith(name))
    ]
    others = [device for device in named if device.id != state.read(session.db).device]
    if not named:
        raise NotFoundError(f"The vault has no device {name!r}. See `contextsync sync devices`.")
    if not others:
        raise UsageError("A device cannot retire itself. Run the command on another one.")
    if len(others) > 1 and not all(device.guest for device in others):
        raise UsageError(f"Several devices are named {name!r}. Give one id: {', '.join(d.id[:8] for d in others)}.")
    return others
