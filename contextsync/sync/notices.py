"""Why the history may be incomplete. Notices reach assistants, so they hold no address and no path."""

from collections.abc import Iterator

from contextsync.base import codex_trust, times
from contextsync.base.paths import Paths
from contextsync.base.settings import Notices
from contextsync.library.device import verdicts
from contextsync.library.lookup import backlog, queries
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.sync import copied_folder, health, memory
from contextsync.sync.guest_state import load_visits
from sync_protocol.guests import guests_in

_EXPORTED = {"chatgpt": "ChatGPT", "claude": "claude.ai", "gemini": "Gemini"}
_FEWEST_PUSHES_NOTICED, _BYTES_PER_PUSH, _LIBRARY_BYTES_PER_VAULT_BYTE = 1000, 2000, 8


def current(db: Library, settings: Notices, paths: Paths) -> tuple[str, ...]:
    vault = memory.recall(db)
    return (
        *_failing_sync(db),
        *(returned(vault.manifest.devices[device].name) for device in _returned_devices(vault) if vault),
        *_guests(db, vault),
        *([copied_folder.NOTICE] if copied_folder.was_copied(db, paths) else []),
        *verdicts.withdrawal_notices(db),
        *_quiet_devices(db, settings.stale_device_days),
        *_old_exports(db, settings.old_export_days),
    )


def held_up(db: Library, paths: Paths) -> list[str]:
    """Say what keeps sessions from being imported. Projects are not named, since they may be private."""
    found = []
    if since := times.to_datetime(min(backlog.waiting(db).values(), default=None)):
        found.append(f"Some sessions wait for approval, first seen {times.age(since)}. Run `contextsync import`.")
    if codex_trust.untrusted_since(str(paths.folder)):
        found.append(f"{codex_trust.UNTRUSTED}. {codex_trust.REMEDY}")
    return found


def swollen(db: Library, paths: Paths) -> list[str]:
    """Every push leaves a manifest and some trees in the branch's history, which a joining device must fetch."""
    vault = memory.recall(db)
    pushes = vault.manifest.version - vault.manifest.generation_began if vault else 0
    content = paths.library.stat().st_size // _LIBRARY_BYTES_PER_VAULT_BYTE
    if pushes < _FEWEST_PUSHES_NOTICED or pushes * _BYTES_PER_PUSH < content:
        return []
    return [f"The vault has grown by {pushes:,} small pushes, which slows joining. Run `contextsync sync compact`."]


def returned(name: str) -> str:
    return f"The retired device {name} has pushed again. If it is lost or stolen, run `contextsync sync rotate` now."


def _returned_devices(vault: memory.Memory | None) -> list[str]:
    return [device for device in vault.returned if device not in guests_in(vault.manifest)] if vault else []


def _guests(db: Library, vault: memory.Memory | None) -> Iterator[str]:
    guests = guests_in(vault.manifest) if vault else {}
    for name, visits in load_visits(db).items() if guests else ():
        if not (guest := guests.get(name)):
            continue
        retire = f"`contextsync sync devices retire {name[:8]}`"
        if visits.stranded:
            yield (
                f"Uploads of the guest {guest.name} are stranded, since the vault was rotated or moved without them: "
                f"{visits.stranded}. With a new invitation, a guest that still exists sends them again. "
                f"Then run {retire}."
            )
        if visits.refused:
            yield (
                f"Uploads of the guest {guest.name} were refused as damaged, oversized or forged: "
                f"{len(visits.refused)}. If its invitation has leaked, run {retire}."
            )
        if visits.is_unreachable:
            yield f"The uploads of the guest {guest.name} could not be reached. `contextsync sync` says why."


def _failing_sync(db: Library) -> list[str]:
    last = health.load(db)
    if last.locked_out:
        return [health.LOCKED_OUT]
    success = times.to_datetime(last.succeeded_at)
    since = f"last worked {times.age(success)}" if success else "has never worked"
    return [f"Sync is failing and {since}. `contextsync sync status` says why."] if last.error else []


def _quiet_devices(db: Library, days: int) -> list[str]:
    vault, own = memory.recall(db), state.load(db, "device", str)
    return [
        f"Device {log.name} last pushed {age}."
        for device, log in (vault.manifest.devices.items() if vault else ())
        if device != own and not log.retired and (age := _age_beyond(log.pushed_at, days))
    ]


def _old_exports(db: Library, days: int) -> list[str]:
    ages = {product: _age_beyond(queries.latest_update(db, provider), days) for provider, product in _EXPORTED.items()}
    return [
        f"The newest {product} chat is from {age}. A new export would add any since."
        for product, age in ages.items()
        if age
    ]


def _age_beyond(moment: int | None, days: int) -> str | None:
    then = times.to_datetime(moment)
    return times.age(then) if then and moment and days and times.now() - moment > days * times.DAY else None
