"""Send and receive snapshots of unfinished code."""

from contextlib import suppress

from contextsync.errors import ContextSyncError, IntegrityError
from contextsync.library.storage import state
from contextsync.snapshots import catalogue, fetching, taking
from contextsync.snapshots.catalogue import Known
from contextsync.snapshots.store import Store
from contextsync.sync import vault_state
from contextsync.sync.side_sync import SideSync
from sync_protocol.errors import ProtocolError


class SnapshotSync(SideSync):
    kind = "snapshots"

    def receive(self, *, may_wait: bool = True) -> None:
        super().receive(may_wait=may_wait)
        with self._profile.searching() as db:
            follows = state.read(db).follows_snapshots
        if follows:
            self._prepare_following(may_wait=may_wait)

    def _prepare_following(self, *, may_wait: bool) -> None:
        """A hook never waits for the network, so what it may apply is fetched now, with the commits that it needs."""
        store = Store(self._profile.paths)
        for wanted in catalogue.offered_anywhere(store, self.known(store, only_ends=True)):
            is_fetched = all(wanted.about.id in place.fetched_for for place in store.ledger.workplaces.values())
            if not (is_fetched and store.is_whole(wanted.about)):
                with (
                    suppress(ContextSyncError, ProtocolError),
                    self._exchanging(self.session(), may_wait=may_wait) as exchange,
                ):
                    exchange.download(wanted.device, wanted.about)
                    fetching.for_following(exchange.store, wanted.about)

    def share(self) -> int:
        """Receive, take and send. Return how many were sent."""
        self.receive()
        taking.take_all(self._profile)
        return self.publish()

    def known(self, store: Store, *, only_ends: bool = False) -> list[Known]:
        with self._profile.searching() as db:
            vault, own = vault_state.recall(db), state.read(db).device
        return catalogue.everything(store, own, vault.manifest.devices, only_ends=only_ends) if vault else []

    def download(self, wanted: Known) -> None:
        with self._exchanging(self.session()) as exchange:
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

    def _enforce_policy(self, store: Store) -> None:
        if store.ledger.own().snapshots:
            taking.enforced_policy(self._profile, store)

    def _after_exchange(self, store: Store) -> None:
        catalogue.note_waiting(store, self.known(store, only_ends=True))
