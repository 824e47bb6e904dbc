"""Sync, as History offers it."""

import os
from collections.abc import Callable

from msgspec.structs import replace

from contextsync import notices
from contextsync.errors import NotFoundError, PassphraseError, UsageError
from contextsync.library import removing, state
from contextsync.library.filters import Filters
from contextsync.library.writer import writing
from contextsync.profile import Profile
from contextsync.sync import address, joining, keys, reports, rewrite
from contextsync.sync.link import Link
from contextsync.sync.logs import Generation
from contextsync.sync.memory import Cursor
from contextsync.sync.passphrases import CURRENT_VARIABLE, NEW_VARIABLE, Ask, Passphrases
from contextsync.sync.pull import pull
from contextsync.sync.push import Pushed, push
from contextsync.sync.reports import Device, Joined, SyncReport, SyncStatus, Verified
from contextsync.sync.session import Session
from contextsync.sync.setup import Setup
from sync_protocol.manifest import Manifest

_SHORTEST_ID_PREFIX = 6


class Sync:
    """Failures raise PassphraseError, RemoteError or IntegrityError, and never cost the library anything."""

    def __init__(self, profile: Profile, ask_passphrase: Ask | None) -> None:
        self._session = Session(profile, Passphrases(ask_passphrase))

    def init(
        self,
        repo: str,
        *,
        passphrase: str | None = None,
        device: str | None = None,
        branch: str | None = None,
        key_store: str | None = None,
        confirm_switch: Callable[[], bool] = lambda: False,
    ) -> Joined:
        """Create the vault, or join it. `key_store` is "keychain", "file" or "none"."""
        url = address.checked_url(repo)
        with self._session.exclusive() as db:
            return Setup(self._session, db, passphrase).init(url, branch, device, key_store, confirm_switch)

    def pull(self) -> SyncReport:
        return self._reported(_pull)

    def push(self) -> SyncReport:
        """Pull, and then publish what is new."""
        return self._reported(push)

    def status(self) -> SyncStatus:
        with self._session.profile.library() as db:
            return reports.status(db, notices.current(db, self._session.profile.settings().notices))

    def verify(self) -> Verified:
        """Pull, and then decrypt and decode every shard."""

        def check(link: Link) -> Verified:
            commit = pull(link, read_everything=True)
            manifest = link.memory.manifest
            generation = Generation(link.remote, commit, link.key, manifest.generation)
            for device, log in manifest.devices.items():
                for shard, _ in generation.follow(device, Cursor(), log):
                    shard.records()
            return Verified(shards=sum(log.shards for log in manifest.devices.values()), version=manifest.version)

        return self._session.run(check)

    def unlock(self, passphrase: str | None = None) -> None:
        """Follow a rotation made on another device."""
        with self._session.exclusive() as db:
            Setup(self._session, db, passphrase).unlock()

    def rotate(self, new_passphrase: str | None = None, *, force: bool = False) -> SyncReport:
        """Rewrite the vault under a new passphrase and a new data key."""

        def turn(link: Link) -> None:
            nonlocal new_passphrase
            new_passphrase = self._session.passphrases.new(new_passphrase, NEW_VARIABLE)
            if joining.was_used(link.memory, new_passphrase):
                raise PassphraseError(
                    "That is the current passphrase or an earlier one, so nothing was changed. "
                    "Run `contextsync sync rotate` with a different one."
                )
            paths, store = self._session.profile.paths, link.memory.key_store
            rewrite.rotate(
                link,
                new_passphrase,
                lambda key: keys.save(paths, store, key),
                force=force,
                other_passphrase=self._other_passphrase() if force else None,
            )

        return self._reported(turn, rewrites=True)

    def compact(self) -> SyncReport:
        """Rewrite the vault without what has been removed or replaced."""
        return self._reported(rewrite.compact, rewrites=True)

    def repair(self) -> SyncReport:
        """Rewrite a damaged or rolled-back vault from this library and every shard that verifies."""
        return self._reported(rewrite.repair, rewrites=True)

    def move(self, repo: str) -> SyncReport:
        """Rewrite the vault into another repository, and leave word of that in the old one."""
        url = address.checked_url(repo)
        return self._reported(
            lambda link: rewrite.move(link, self._session.remote(url, link.memory.branch), url), rewrites=True
        )

    def retire(self, name: str, *, withdraw: bool = False) -> Device:
        """Stop waiting for another device. With `withdraw`, also drop its copies everywhere."""

        def retire(link: Link) -> Device:
            pull(link)
            device = _device_named(link, name).id
            if withdraw:
                with writing(link.db) as writer:
                    for copy in removing.copies_of(link.db, [device], Filters()):
                        removing.drop(writer, copy)
            push(link, lambda manifest: _with_retired(manifest, device))
            return _device_named(link, device)

        return self._session.run(retire, is_routine=False)

    def _reported(self, operation: Callable[[Link], Pushed | None], *, rewrites: bool = False) -> SyncReport:
        def report(link: Link) -> SyncReport:
            pushed = operation(link) or Pushed(0, committed=rewrites)
            return SyncReport(
                pulled=link.received,
                pushed=pushed.conversations,
                committed=pushed.committed,
                version=link.memory.manifest.version,
            )

        return self._session.run(report, is_routine=not rewrites)

    def _other_passphrase(self) -> str | None:
        ask = self._session.passphrases.ask
        return os.environ.get(CURRENT_VARIABLE) or (ask(False) if ask else None)


def _pull(link: Link) -> None:
    pull(link)


def _device_named(link: Link, name: str) -> Device:
    """Reinstalling makes a new device, often under the old one's name."""
    named = [
        device
        for device in reports.devices(link.db)
        if device.name.casefold() == name.casefold()
        or (len(name) >= _SHORTEST_ID_PREFIX and device.id.startswith(name))
    ]
    others = [device for device in named if device.id != state.load(link.db, "device", str)]
    if not named:
        raise NotFoundError(f"The vault has no device {name!r}. See `contextsync sync devices`.")
    if not others:
        raise UsageError("A device cannot retire itself. Run the command on another one.")
    if len(others) > 1:
        raise UsageError(f"Several devices are named {name!r}. Give one id: {', '.join(d.id[:8] for d in others)}.")
    return others[0]


def _with_retired(manifest: Manifest, device: str) -> Manifest:
    retired = {name: replace(log, retired=True) for name, log in manifest.devices.items() if name == device}
    return replace(manifest, devices=manifest.devices | retired)
