"""When snapshots are sent and received: always after a clean pull, and outside the lock that the talk needs."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from contextsync.base.locks import BusyError
from contextsync.errors import ContextSyncError, IntegrityError
from contextsync.library.storage import state
from contextsync.snapshots import catalogue, fetching, taking
from contextsync.snapshots.catalogue import Known
from contextsync.snapshots.store import Store, changing
from contextsync.sync import vault_state
from contextsync.sync.pull import pull
from contextsync.sync.remote import Remote
from contextsync.sync.runner import Runner
from contextsync.sync.session import Session
from contextsync.sync.snapshot_exchange import KIND, Exchange
from contextsync.sync.vault_state import VaultState
from sync_protocol.errors import ProtocolError
from sync_protocol.sealing import VaultKey

_FRESH_SECONDS = 15
"""After that the key may have been replaced, so nothing is sealed without another pull."""

log = logging.getLogger("contextsync")


class SnapshotSync:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._profile = runner, runner.profile
        self._latest: tuple[float, Session] | None = None

    def follow(self, session: Session) -> None:
        """Use a session that has just pulled."""
        self._latest = time.monotonic(), session

    def receive(self, *, may_wait: bool = True) -> None:
        """Read other devices' new descriptions."""
        session = self._session()
        if self._exchange_of(session, Store(self._profile.paths)).has_news():
            with suppress(BusyError), self._exchanging(session, may_wait=may_wait) as exchange:
                exchange.pull()
                for trouble in filter(None, (shelf.trouble for shelf in exchange.store.ledger.shelves.values())):
                    log.warning("%s", trouble)
        with self._profile.searching() as db:
            follows = state.read(db).follows_snapshots
        if follows:
            self._prepare_following(may_wait=may_wait)

    def _prepare_following(self, *, may_wait: bool) -> None:
        """A hook never waits for the network, so what it may apply is fetched now, with the commits that it needs."""
        store = Store(self._profile.paths)
        for wanted in catalogue.offered_anywhere(store, self.known(store)):
            is_fetched = all(wanted.about.id in place.fetched_for for place in store.ledger.workplaces.values())
            if not (is_fetched and store.is_whole(wanted.about)):
                with (
                    suppress(ContextSyncError, ProtocolError),
                    self._exchanging(self._session(), may_wait=may_wait) as exchange,
                ):
                    exchange.download(wanted.device, wanted.about)
                    fetching.for_following(exchange.store, wanted.about)

    def share(self) -> int:
        """Receive, take and send. Return how many were sent."""
        self.receive()
        taking.take_all(self._profile)
        return self.publish()

    def publish(self) -> int:
        if not self._profile.paths.snapshots.exists():
            return 0
        with self._exchanging(self._session()) as exchange:
            ledger = exchange.store.ledger
            try:
                if exchange.has_news():
                    exchange.pull()
                if ledger.own().snapshots:
                    taking.enforced_policy(self._profile, exchange.store)
                sent, ledger.trouble = exchange.publish() if exchange.has_work() else 0, ""
            except ContextSyncError as error:
                ledger.trouble = str(error)
                exchange.store.save()
                raise
        return sent

    def known(self, store: Store) -> list[Known]:
        with self._profile.searching() as db:
            vault, own = vault_state.recall(db), state.read(db).device
        return catalogue.everything(store, own, vault.manifest.devices) if vault else []

    def download(self, wanted: Known) -> None:
        with self._exchanging(self._session()) as exchange:
            try:
                exchange.download(wanted.device, wanted.about)
            except ProtocolError as fault:
                raise IntegrityError(
                    f"The snapshot {wanted.about.id[:8]} cannot be trusted: {fault}. Nothing was changed. Run "
                    f"`contextsync sync` on {wanted.device_name}, which sends it again, or apply an earlier one by id."
                ) from fault

    def download_all(self) -> None:
        self.receive()
        store = Store(self._profile.paths)
        for wanted in (known for known in self.known(store) if not store.is_whole(known.about)):
            self.download(wanted)

    def verify(self) -> None:
        self.receive()
        if not self._profile.paths.snapshots.exists():
            return
        with self._exchanging(self._session()) as exchange:
            try:
                exchange.verify()
            except ProtocolError as fault:
                raise IntegrityError(str(fault)) from fault

    def withdraw(self, device: str) -> None:
        with self._exchanging(self._session()) as exchange:
            exchange.withdraw(device)

    def save_all(self, remote: Remote, key: VaultKey, vault: VaultState, *, reseal: bool) -> Callable[[], None]:
        """Call it before the key or the address changes. Return what deletes the originals afterwards."""
        refs = remote.side_refs(KIND)
        if not (refs.listed() or self._profile.paths.snapshots.exists()):
            return lambda: None
        with changing(self._profile.paths) as store:
            exchange = Exchange(refs, key, vault.manifest, self._own_id(), store)
            exchange.save_all(reseal=reseal)
        return exchange.delete_saved

    def _session(self) -> Session:
        def pulled(session: Session) -> Session:
            pull(session)
            return session

        if not self._latest or time.monotonic() - self._latest[0] > _FRESH_SECONDS:
            self.follow(self._runner.run(pulled))
        assert self._latest
        return self._latest[1]

    @contextmanager
    def _exchanging(self, session: Session, *, may_wait: bool = True) -> Iterator[Exchange]:
        with changing(self._profile.paths) if may_wait else changing(self._profile.paths, wait=0) as store:
            yield self._exchange_of(session, store)
            catalogue.note_waiting(store, self.known(store))

    def _exchange_of(self, session: Session, store: Store) -> Exchange:
        return Exchange(session.remote.side_refs(KIND), session.key, session.known.manifest, self._own_id(), store)

    def _own_id(self) -> str:
        with self._profile.searching() as db:
            return state.read(db).device
