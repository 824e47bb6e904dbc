"""The problems that may leave the history incomplete, as of the last contact with the vault."""

from collections.abc import Iterator

from contextsync.base import times
from contextsync.base.settings import Notices
from contextsync.library.device import verdicts
from contextsync.library.lookup import problems, queries
from contextsync.library.lookup.problems import Problem
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.sync import vault_state
from contextsync.sync.vault_state import VaultState

COPIED_FOLDER = Problem(
    "copied",
    "This state folder was copied or restored.",
    "If the original is still in use, make this a device of its own: run `contextsync sync init` again with a new "
    "--device-id. If not, run it again with the same.",
)

_EXPORTED = {"chatgpt": "ChatGPT", "claude": "claude.ai", "gemini": "Gemini"}
_FEWEST_PUSHES_NOTICED, _BYTES_PER_PUSH, _LIBRARY_BYTES_PER_VAULT_BYTE = 1000, 2000, 8


def current(db: Library, settings: Notices) -> Iterator[Problem]:
    yield from problems.failing_sync(db)
    if vault := vault_state.recall(db):
        yield from _of_devices(db, vault, settings.stale_device_days)
        yield from _of_guests(db, vault)
    if vault_state.was_copied(db):
        yield COPIED_FOLDER
    yield from verdicts.withdrawals(db)
    yield from verdicts.cuts(db)
    for provider, product in _EXPORTED.items():
        if age := _age_beyond(latest := queries.latest_update(db, provider), settings.old_export_days):
            what = f"The newest {product} chat is from {age}."
            yield Problem("old-export", what, "A new export would add any since.", latest)


def swollen(db: Library) -> Iterator[Problem]:
    """Every push leaves a manifest and some trees in the branch's history, which a joining device must fetch."""
    vault = vault_state.recall(db)
    pushes = vault.manifest.version - vault.manifest.generation_began if vault else 0
    content = db.path.stat().st_size // _LIBRARY_BYTES_PER_VAULT_BYTE
    if pushes >= _FEWEST_PUSHES_NOTICED and pushes * _BYTES_PER_PUSH >= content:
        what = f"The vault has grown by {pushes:,} small pushes, which slows joining."
        yield Problem("swollen", what, "Run `contextsync sync compact`.")


def returned(name: str) -> Problem:
    what = f"The retired device {name} has pushed again."
    return Problem("returned", what, "If it is lost or stolen, run `contextsync sync rotate` now.")


def _of_devices(db: Library, vault: VaultState, stale_days: int) -> Iterator[Problem]:
    own = state.read(db).device
    for device, log in vault.manifest.devices.items():
        if device in vault.returned:
            yield returned(log.name)
        if device != own and not log.retired and (age := _age_beyond(log.pushed_at, stale_days)):
            remedy = "Sync there, or retire it with `contextsync sync devices retire`."
            yield Problem("quiet-device", f"Device {log.name} last pushed {age}.", remedy, log.pushed_at)


def _of_guests(db: Library, vault: VaultState) -> Iterator[Problem]:
    for invitation, visits in vault_state.load_visits(db).items():
        if not (guest := vault.manifest.guests.get(invitation)):
            continue
        if visits.refused:
            yield Problem(
                "guest-refused",
                f"Uploads of the guest {guest.name} were refused as damaged, oversized or forged: "
                f"{len(visits.refused)}.",
                f"If its invitation has leaked, run `contextsync sync devices retire {invitation[:8]}`.",
            )
        if visits.is_unreachable:
            what = f"The uploads of the guest {guest.name} could not be reached."
            yield Problem("guest-unreachable", what, "`contextsync sync` says why.")


def _age_beyond(moment: int | None, days: int) -> str | None:
    then = times.to_datetime(moment)
    return times.age(then) if then and moment and days and times.now() - moment > days * times.DAY else None
