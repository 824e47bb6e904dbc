"""`sync` and its subcommands."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from contextsync import History, RemoteError
from contextsync.base import invited
from contextsync.base.text import first_few
from contextsync.features.behind import standing
from contextsync.importing import synced_projects
from contextsync.importing.reports import ImportReport
from contextsync.search.semantic import choice
from contextsync.sync.reports import Device, Joined, SyncReport, remarks_on
from contextsync_cli import applying, installing, opening, output, prompts
from contextsync_cli.importing import summary, warn_about
from contextsync_cli.options import AllowPublic, DryRun, Json, Profile, Yes, examples
from contextsync_cli.output import count, when
from contextsync_cli.wording import count_table, reasons_table, sync_notices

app, sync, devices = typer.Typer(), typer.Typer(), typer.Typer()
app.add_typer(sync, name="sync")

Repo = Annotated[str, typer.Option(metavar="URL", help="An SSH or HTTPS URL, owner/repo on GitHub, or a path.")]

_HOST_MAY_KEEP = (
    "The host may still keep the old encrypted files. To be rid of them, run `contextsync sync move` and "
    "delete the old repository."
)
_KEY_PLACES = {
    "keychain": "The key is in this system's keychain.",
    "file": "The key is in a file that only you can read.",
    "none": "The key is not stored, so each sync asks for the passphrase.",
}


@sync.callback(invoke_without_command=True, epilog=examples("sync init --repo you/history", "sync"))
def sync_all(context: typer.Context, _yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Import what is new in approved projects, pull, and push."""
    if context.invoked_subcommand:
        return
    history = opening.history(may_create=invited.VARIABLE in os.environ)
    if os.environ.get(invited.VARIABLE) and not history.sync.status().guest:
        output.warn(f"This device has joined a vault, so {invited.VARIABLE} is ignored.")
    with output.progress_bar("Importing") as progress:
        imported = history.imports.refresh(progress=progress)
    try:
        report = history.sync.push()
        if imported.waiting:  # The pull may have shown that another device syncs those projects.
            imported = _joined(imported, history.imports.refresh())
            again = history.sync.push() if history.sync.status().unpushed else None
            report = _both(report, again) if again else report
    finally:
        warn_about(imported)
    lines = summary(imported) if imported.added or imported.updated else []
    output.report(vars(report) | {"imported": imported}, *lines, _outcome(report), as_json=as_json)
    exit_if_incomplete(report)


@sync.command(epilog=examples("sync init --repo git@github.com:you/history.git --device-id laptop"))
def init(
    repo: Repo,
    device_id: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the host name.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="By default, contextsync.")] = None,
    key_store: Annotated[
        str | None, typer.Option(metavar="keychain|file|none", help="By default the keychain, or else a file.")
    ] = None,
    allow_public: AllowPublic = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Create the vault in a private repository, or join it."""
    question = "This library syncs with another vault. Leave it, and publish everything to this one?"
    history = opening.history(may_create=True)
    join = partial(
        partial(history.sync.init, allow_public=allow_public),
        repo,
        device=device_id,
        branch=branch,
        key_store=key_store,
        confirm_switch=lambda: (yes or prompts.has_terminal()) and prompts.confirm(question, yes=yes),
    )
    joined = prompts.with_retries(join)
    with opening.profile().library() as db:
        synced_projects.watch_every_agent(db)
    output.report(
        joined,
        *welcome(history, joined, asks=prompts.has_terminal() and not yes),
        "Next, run `contextsync sync`. It also imports the projects that your other devices sync.",
        as_json=as_json,
    )


@sync.command(epilog=examples("sync push", "sync push --dry-run"))
def push(dry_run: DryRun = False, _yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Pull, then publish what the library has that the vault does not."""
    if dry_run:
        now = opening.history().removals.sharing()
        lines = count_table("WOULD LEAVE", now.leaving) or ["No conversation would leave this device."]
        if now.removals:
            lines.append(f"{count(now.removals, 'removal')} would be sent.")
        if now.held:
            lines += ["", f"Staying here: {count(len(now.held), 'conversation')}.", *reasons_table(now.held)]
        code = opening.history().snapshots.unsent()
        for snapshot in code:
            content = "an empty one, which ends its line" if snapshot.empty else first_few(snapshot.files)
            lines += ["", f"A snapshot of {snapshot.project} would be sent: {content}"]
            lines += applying.left_behind(snapshot)
        outcome = {"dry_run": True, "projects": now.leaving, "removals": now.removals, "held": now.held}
        carried = opening.history().dotfiles
        own = [item for item in (carried.items() if carried.are_on() else ()) if item.state != "new"]
        lines += ["", "These dotfiles are sent, unless they are said to stay:", *installing.table(own)] if own else []
        output.report(outcome | {"snapshots": code, "dotfiles": own}, *lines, as_json=as_json)
        return
    report = opening.history().sync.push()
    output.report(report, _outcome(report), as_json=as_json)
    exit_if_incomplete(report)


@sync.command(epilog=examples("sync pull"))
def pull(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Merge what other devices have pushed."""
    report = opening.history().sync.pull()
    output.report(report, _outcome(report), as_json=as_json)
    exit_if_incomplete(report)


@sync.command(epilog=examples("sync status"))
def status(as_json: Json = False, _profile: Profile = None) -> None:
    """Say how sync stands, without contacting the remote."""
    history = opening.history()
    now, behind = history.sync.status(), history.behind()
    lines = ["Sync is not set up. Run `contextsync sync init --repo URL`."]
    if now.configured:
        rows = {
            "State": standing(now, behind),
            "Repository": f"{now.repo} (branch {now.branch})",
            "This device": now.device,
            "Key": f"{now.key_store}, epoch {now.epoch}",
            "Fingerprint": f"{now.fingerprint} (version {now.version})",
            "Last synced": when(now.last_success) if now.last_success else "never",
            "Not pushed": now.unpushed,
        }
        if now.guest:
            del rows["Key"], rows["Fingerprint"]
        last = ["It is a guest, and can only add its sessions."] if now.guest else _device_table(now.devices)
        lines = [*output.table(rows.items()), "", *last]
    with opening.profile().searching() as db:
        if embedded := choice.progress(db):
            lines += ["", "Search by meaning has read {:,} of {:,} messages, the newest first.".format(*embedded)]
    if now.last_error:
        lines += ["", f"The last attempt failed: {now.last_error}"]
    embedding = embedded and {"done": embedded[0], "total": embedded[1]}
    outcome = vars(now) | {"behind": behind, "embedding": embedding}
    output.report(outcome, *lines, *map(str, behind), *now.notices, as_json=as_json)


@sync.command(epilog=examples("sync invite ci --days 90 --repo you/guest-uploads"))
def invite(
    name: Annotated[str, typer.Argument(help="What its sessions will be listed under.")],
    days: Annotated[float, typer.Option(metavar="N", help="How long the invitation lasts.")] = 30,
    repo: Annotated[str | None, typer.Option(metavar="URL", help="A separate repository for it to push to.")] = None,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Let a container, a CI job or a server add its sessions, and read nothing."""
    made = opening.history().sync.invite(name, days=days, repo=repo)
    output.warn(
        f"This is a secret, valid until {when(made.expires)}. Give it to the guest as CONTEXTSYNC_INVITATION, "
        f"with the right to push to {made.repo}."
    )
    if not repo:
        output.warn(
            "That right also lets it delete the vault's branch, or guess at the passphrase. --repo avoids that."
        )
    output.report(made, made.invitation, as_json=as_json)


sync.add_typer(devices, name="devices")


@devices.callback(invoke_without_command=True, epilog=examples("sync devices", "sync devices retire old-laptop"))
def list_devices(context: typer.Context, as_json: Json = False, _profile: Profile = None) -> None:
    """List the vault's devices, as of the last sync."""
    if not context.invoked_subcommand:
        listed = opening.history().sync.status().devices
        output.warn(*sync_notices())
        lines = _device_table(listed) if listed else ["Sync is not set up. Run `contextsync sync init --repo URL`."]
        output.report({"devices": listed}, *lines, as_json=as_json)


@devices.command(epilog=examples("sync devices retire old-laptop --withdraw"))
def retire(
    name: Annotated[str, typer.Argument(help="Its name or id.")],
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Also remove its copies and snapshots.")] = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Stop waiting for a device that is gone, or end a guest's invitations."""
    if withdraw:
        _confirm(f"Remove from every device the conversations that only {name} imported?", yes)
    device = opening.history().sync.retire(name, withdraw=withdraw)
    advice = "It still has the key. If it was lost, run `contextsync sync rotate` and remove its Git access."
    if device.guest:
        advice = "Nothing more from it will be taken in. Remove its Git access too."
    output.report(device, f"Retired {device.name}.", advice, as_json=as_json)


@sync.command(epilog=examples("sync verify"))
def verify(as_json: Json = False, _profile: Profile = None) -> None:
    """Decrypt and check every shard and snapshot."""
    checked = opening.history().sync.verify()
    output.report(checked, f"Version {checked.version} is intact: {count(checked.shards, 'shard')}.", as_json=as_json)


@sync.command(epilog=examples("sync unlock"))
def unlock(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Enter the passphrase that was set on another device."""
    prompts.with_retries(opening.history().sync.unlock)
    output.report({"unlocked": True}, "Unlocked. Next, run `contextsync sync`.", as_json=as_json)


@sync.command(epilog=examples("sync rotate"))
def rotate(
    force: Annotated[
        bool, typer.Option("--force", help="Go ahead although the remote is damaged, or under another key.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Change the passphrase and the key, so that the old ones open nothing."""
    _confirm("Rewrite the vault under a new passphrase? Every other device will have to unlock.", yes)
    if force and prompts.has_terminal():
        output.warn("After the new passphrase, give the remote's present one to keep what it holds, or nothing.")
    report = opening.history().sync.rotate(force=force)
    done = "Rotated. Run `contextsync sync unlock` on each other device, and take Git access from any lost one."
    output.report(report, done, _HOST_MAY_KEEP, as_json=as_json)
    exit_if_incomplete(report)


@sync.command(epilog=examples("sync compact"))
def compact(yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Rewrite the vault without what has been removed."""
    _confirm("Rewrite the vault, replacing the branch's history?", yes)
    report = opening.history().sync.compact()
    output.report(report, "Compacted. Removed text is no longer on the branch.", _HOST_MAY_KEEP, as_json=as_json)


@sync.command(epilog=examples("sync repair"))
def repair(yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Rebuild a damaged or rolled-back vault from this library."""
    _confirm("Replace the vault with this library and every shard that still verifies?", yes)
    report = opening.history().sync.repair()
    advice = "A device that holds something more will notice, and ask to be repaired in turn."
    output.report(report, "Repaired.", advice, as_json=as_json)


@sync.command(epilog=examples("sync move --repo you/new-history"))
def move(
    address: Annotated[str | None, typer.Argument(metavar="[URL]", help="The same as --repo.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="URL", help="An empty private repository.")] = None,
    allow_public: AllowPublic = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Take the vault to another repository."""
    if not (target := repo or address):
        raise typer.BadParameter("Give the new repository.", param_hint="--repo")
    _confirm("Move the vault? Every other device will have to follow.", yes)
    report = opening.history().sync.move(target, allow_public=allow_public)
    advice = "The old repository keeps its encrypted files until you delete it."
    output.report(
        report, "Moved. Run `contextsync sync init --repo NEW` on each other device.", advice, as_json=as_json
    )
    exit_if_incomplete(report)


def _confirm(question: str, yes: bool) -> None:
    if not prompts.confirm(question, yes=yes):
        output.warn("Nothing was changed.")
        raise typer.Exit(1)


def _joined(first: ImportReport, second: ImportReport) -> ImportReport:
    counts = {name: vars(first)[name] + vars(second)[name] for name in ("added", "updated", "messages", "kept_local")}
    return replace(first, waiting=second.waiting, **counts)


def _both(first: SyncReport, second: SyncReport) -> SyncReport:
    sent = first.snapshots + second.snapshots
    return replace(second, pulled=first.pulled + second.pulled, pushed=first.pushed + second.pushed, snapshots=sent)


def _outcome(report: SyncReport) -> str:
    parts = [f"Pulled {count(report.pulled, 'record')}."] if report.pulled else []
    parts += [f"Pushed {count(report.pushed, 'change')}."] if report.pushed else []
    parts += [f"Sent {count(report.snapshots, 'snapshot')}."] if report.snapshots else []
    parts += ["Sent this device's dotfiles."] if report.dotfiles else []
    parts += ["The conversations are synced, but not all the rest."] if report.failures else []
    return " ".join(parts) or "Up to date."


def exit_if_incomplete(report: SyncReport) -> None:
    if report.failures:
        raise typer.Exit(RemoteError.exit_code)


def _device_table(listed: Sequence[Device]) -> list[str]:
    def last_push(device: Device) -> str:
        return when(device.last_push) if device.last_push else "nothing received" if device.guest else "never"

    rows = [(device.name, device.id[:8], last_push(device), remarks_on(device)) for device in listed]
    return output.table([("DEVICE", "ID", "LAST PUSH", ""), *rows])


def welcome(history: History, joined: Joined, *, asks: bool) -> list[str]:
    question = f"Another device is called {joined.device}. Does this one replace it, so that it can be retired?"
    if joined.namesake and asks and prompts.confirm(question, yes=False):
        history.sync.retire(joined.namesake)
        output.warn("Retired. Its history stays. If it was lost, run `contextsync sync rotate` too.")
    else:
        output.warn(*joined.warnings)
    verb = "Created a" if joined.created else "Joined the"
    return [f"{verb} vault at {joined.repo} as {joined.device}.", _KEY_PLACES[joined.key_store]]
