"""What a bare `contextsync` says: how things stand, and what to do next."""

from contextlib import suppress
from pathlib import Path

from contextsync import NotFoundError
from contextsync.base import times
from contextsync.features.resume import choosing
from contextsync_cli import opening
from contextsync_cli.output import count, line
from contextsync_cli.wording import name_of

_HELP = "`contextsync --help` lists every command."


def lines() -> list[str]:
    history = opening.history()
    if not history.paths.library.exists() or not (
        (stats := history.stats()).conversations or history.sync.status().configured
    ):
        return [
            "There is no history here yet.",
            "Next: `contextsync setup`, or `contextsync demo` to look first.",
            _HELP,
        ]
    sync = history.sync.status()
    found = [f"{count(stats.conversations, 'conversation')} from {count(len(stats.devices), 'device')}."]
    advice = '`contextsync search "what you remember"`'
    if not sync.configured:
        found.append("Sync is not set up: `contextsync sync init --repo URL`.")
    else:
        synced = f"Last synced {times.age(sync.last_success)}" if sync.last_success else "Never synced"
        found.append(f"{synced}.")
    with suppress(NotFoundError):
        [last] = choosing.latest(opening.profile(), Path.cwd(), 1)
        when = times.age(last.updated) if last.updated else "at some time"
        found.append(
            line(
                f'This project was left {when}, in {last.provider} on {", ".join(last.devices)}: "{name_of(last, 60)}"'
            )
        )
        advice = "`contextsync resume`"
    if sync.configured and (sync.unpushed or sync.last_error or not sync.last_success):
        advice = "`contextsync sync`"
    return [*found, *map(str, history.behind()), *sync.notices, f"Next: {advice}. {_HELP}"]
