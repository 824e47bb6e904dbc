"""Take in what guests have uploaded, and tidy up after them. Nothing that a guest does can stop a pull."""

import logging
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from contextsync import __version__
from contextsync.base import times
from contextsync.errors import RemoteError
from contextsync.library.changes.writer import writing
from contextsync.library.storage.database import Library
from contextsync.redaction import Redactor
from contextsync.sync import guest_records
from contextsync.sync.git.link import RefusedError
from contextsync.sync.guest_push import KIND
from contextsync.sync.guest_state import Visits, load_visits, save_visits
from contextsync.sync.push import Pushed, push
from contextsync.sync.remote import Remote, SideRefs
from contextsync.sync.session import Session
from sync_protocol.errors import DamageError, NewerFormatError, ProtocolError
from sync_protocol.guests import ENDED, MAX_UPLOAD_BYTES, Guest, guests_in, open_upload, with_retired

_UPLOAD = re.compile(r"[0-9a-f]{32}")
_SECONDS_AT_ONCE = 60
_GRACE = 7 * times.DAY
"""How long after an expiry the marker stays, and a repository that is out of reach is tried."""

log = logging.getLogger("contextsync")


class Intake:
    """For one operation, on a session that has just pulled. It keeps that key and that remote, whatever follows."""

    def __init__(self, session: Session, remote_at: Callable[[str], Remote], redactor: Redactor) -> None:
        self._session, self._remote_at, self._redactor = session, remote_at, redactor
        self._key, self._own_refs = session.key, session.remote.side_refs(KIND)
        self._other_refs: dict[str, SideRefs] = {}
        self._guests = guests_in(session.memory.manifest)
        known = load_visits(session.db)
        self._visits = {name: replace(known.get(name, Visits()), is_unreachable=False) for name in self._guests}
        self._live = [guest for guest in self._guests.values() if self._is_live(guest)]

    def take_in(self) -> None:
        for guest in self._live:
            with self._visiting(guest) as refs:
                self._take_from(guest, refs)
        for guest in self._guests.values():
            if not (guest.retired or guest.is_under(self._key)):
                with self._visiting(guest) as refs:
                    self._visits[guest.id].stranded = len(_uploads(refs, guest))

    def end(self, is_affected: Callable[[Guest], bool]) -> None:
        """Call it before the key or the address changes, after which no upload could be taken in."""
        self.take_in()
        self._require_reached(is_affected)
        self.publish(ending=is_affected)
        self._require_reached(is_affected)

    def publish(self, *, ending: Callable[[Guest], bool] = lambda _: False) -> Pushed:
        """Push what was taken in, and only then delete it. Also end the invitations that have expired."""
        closing = [guest for guest in self._live if ending(guest) or times.now() > guest.expires]
        for guest in (guest for guest in closing if not self._visits[guest.id].is_unreachable):
            # A guest looks for the marker after it pushes, so whatever it takes to have landed is seen here.
            with self._visiting(guest) as refs:
                _tell(refs, guest)
                refs.listed(afresh=True)
                self._take_from(guest, refs, most=None)
        retiring = {guest.id for guest in closing if self._is_done_with(guest)}
        retiring |= {g.id for g in self._guests.values() if g.id in self._session.memory.returned}
        pushed = Pushed(0, committed=False)
        if retiring or any(visits.taken for visits in self._visits.values()):
            pushed = push(self._session, lambda manifest: with_retired(manifest, retiring))
        for guest in guests_in(self._session.memory.manifest).values():
            if (visits := self._visits.get(guest.id)) and not (visits.is_closed or visits.is_unreachable):
                with self._visiting(guest) as refs:
                    self._tidy(guest, refs)
        return pushed

    def _require_reached(self, is_affected: Callable[[Guest], bool]) -> None:
        for guest in (guest for guest in self._live if is_affected(guest) and self._visits[guest.id].is_unreachable):
            raise RemoteError(
                f"The guest {guest.name} may have uploads that could not be taken in, so the vault is as it was. Try "
                f"again later, or give them up with `contextsync sync devices retire {guest.id[:8]}`."
            )

    def _is_done_with(self, guest: Guest) -> bool:
        """An outage must not cost its uploads, but a guest must not outlast its expiry by staying out of reach."""
        visits = self._visits[guest.id]
        if visits.is_unreachable and times.now() > guest.expires:
            visits.overdue_since = visits.overdue_since or times.now()
            save_visits(self._session.db, self._visits)
            return times.now() - visits.overdue_since > _GRACE
        return not visits.is_unreachable

    def _is_live(self, guest: Guest) -> bool:
        """An earlier release's repair may undo a retirement, which this device then remembers."""
        is_ended = guest.retired or guest.id in self._session.memory.returned or self._visits[guest.id].was_left
        return guest.is_under(self._key) and not is_ended

    def _take_from(self, guest: Guest, refs: SideRefs, most: float | None = _SECONDS_AT_ONCE) -> None:
        """Stop after `most` seconds, so that a flood holds nothing else up for long."""
        began = time.monotonic()
        visits, waiting = self._visits[guest.id], _uploads(refs, guest)
        # A later release may understand what this one refused.
        marks = {name: f"{mark} {__version__}" for name, mark in waiting.items()}
        visits.refused = {name: mark for name, mark in visits.refused.items() if marks.get(name) == mark}
        visits.taken = {name: mark for name, mark in visits.taken.items() if waiting.get(name) == mark}
        new = [name for name in waiting if name not in visits.taken and name not in visits.refused]
        key = self._key.for_guest(guest.id, guest.expires)
        for ref, sealed in refs.read([f"{guest.id}/{name}" for name in new], MAX_UPLOAD_BYTES):
            name = ref.partition("/")[2]
            if most is not None and time.monotonic() - began > most:
                return
            if ref not in refs.listed():
                continue  # Another device was first.
            try:
                if sealed is None:
                    raise DamageError("it is too large, or is not an upload")
                with writing(self._session.db) as writer:
                    puts, now = open_upload(sealed, key, guest.id, name), times.now()
                    received = sum(guest_records.merge(writer, guest, put, self._redactor, now) for put in puts)
            except (ProtocolError, ValueError, OverflowError, sqlite3.IntegrityError) as fault:
                log.warning("An upload of the guest %s was refused: %s.", guest.name, _reason(fault, name))
                visits.refused[name] = marks[name]
            else:
                visits.taken[name] = waiting[name]
                self._session.received += received

    def _tidy(self, guest: Guest, refs: SideRefs) -> None:
        visits, waiting = self._visits[guest.id], _uploads(refs, guest)
        done = [name for name, mark in waiting.items() if guest.retired or visits.taken.get(name) == mark]
        if done:
            with suppress(RemoteError):  # Another device may be deleting them too. The next push looks again.
                refs.write({f"{guest.id}/{name}": None for name in done})
        visits.taken = {name: mark for name, mark in visits.taken.items() if name in _uploads(refs, guest)}
        if self._is_live(guest):
            return
        if guest.retired:
            visits.stranded, visits.refused = 0, {}
        if times.now() < guest.expires + _GRACE:
            _tell(refs, guest)
        elif f"{guest.id}/{ENDED}" in refs.listed():
            refs.write({f"{guest.id}/{ENDED}": None})
        # Another repository costs a connection at every push, so it is left alone once there is nothing to do.
        visits.is_closed = bool(guest.repo) and guest.retired and not _uploads(refs, guest)

    @contextmanager
    def _visiting(self, guest: Guest) -> Iterator[SideRefs]:
        visits = self._visits[guest.id]
        refs = self._other_refs.get(guest.repo) if guest.repo else self._own_refs
        if refs is None:
            refs = self._other_refs[guest.repo] = self._remote_at(guest.repo).side_refs(KIND)
        try:
            yield refs
        except RemoteError as error:
            log.warning("The uploads of the guest %s could not be reached. %s", guest.name, error)
            visits.is_unreachable = True
        save_visits(self._session.db, self._visits)


def abandon(db: Library, refs: SideRefs, guests: list[Guest]) -> None:
    """After an earlier release's move, nobody reads the old repository. Tell its guests, and count what waits there."""
    visits = load_visits(db)
    for guest in (guest for guest in guests if not (guest.retired or guest.repo)):
        visits[guest.id] = Visits(stranded=len(_uploads(refs, guest)), was_left=True)
        save_visits(db, visits)
        _tell(refs, guest)


def _uploads(refs: SideRefs, guest: Guest) -> dict[str, str]:
    names = (
        (ref.removeprefix(f"{guest.id}/"), mark) for ref, mark in refs.listed().items() if ref.startswith(guest.id)
    )
    return {name: mark for name, mark in names if _UPLOAD.fullmatch(name)}


def _tell(refs: SideRefs, guest: Guest) -> None:
    if f"{guest.id}/{ENDED}" not in refs.listed():
        with suppress(RefusedError):  # Another device was first, or the guest has put a ref in the way.
            refs.write({f"{guest.id}/{ENDED}": bytes})


def _reason(fault: Exception, name: str) -> str:
    if isinstance(fault, NewerFormatError):
        return "it is from a later release, or was forged"
    return str(fault).replace(name, "it") if isinstance(fault, DamageError) else "it is malformed"
