"""`setup`, `configure` and `uninstall`: from nothing to a working assistant, and back."""

import platform
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from contextsync import ContextSyncError, History, RemoteError, UsageError
from contextsync.base import invited
from contextsync.base.files import file_errors
from contextsync.base.paths import Paths, locate
from contextsync.daemon import process
from contextsync.features import arrival, pickers
from contextsync.importing.reports import ImportReport, Project
from contextsync.install import hosts
from contextsync.install.autostart import service
from contextsync.install.clients import catalogue, registering
from contextsync.install.clients.catalogue import Client
from contextsync.install.clients.hooks import CODEX_TRUST
from contextsync.install.clients.registering import Change
from contextsync.library.device import invitation
from contextsync.library.lookup import problems
from contextsync.servers.access import DEFAULT_PORT
from contextsync.sync import keystore
from contextsync.sync.reports import Joined
from contextsync.worker import TOLD_FOLDER
from contextsync_cli import arriving, embedding, opening, output, planning, prompts
from contextsync_cli.commands.sync import exit_if_incomplete, welcome
from contextsync_cli.importing import Chooser, summary, warn_about
from contextsync_cli.options import AllowPublic, DryRun, Instructions, Json, Profile, Yes, examples
from contextsync_cli.output import count
from contextsync_cli.planning import Plan

app = typer.Typer()
Hooks = Annotated[bool, typer.Option("--hooks", help="Also sync as turns end, and brief new sessions.")]
_WHAT_A_VAULT_IS = (
    "Your devices meet in a vault: a private Git repository of your own, in which everything is encrypted under a "
    "passphrase. Give an empty repository on the first device, and the same one on each other."
)
_KEPT = {
    "all": "The work, output and pictures are kept. To keep less from now on: `contextsync import --keep work`.",
    "work": "Errors, edits, plans, commits and memory are kept, redacted. To stop: `contextsync import --keep talk`.",
    "talk": "Only the talk is kept. For errors, edits, plans and commits too: `contextsync import --keep work`.",
}


@app.command(epilog=examples("setup", "setup --yes --all-future --repo you/history --service"))
def setup(
    all_future: Annotated[bool, typer.Option("--all-future", help="Also approve every later project.")] = False,
    repo: Annotated[str | None, typer.Option(metavar="URL", help="Also sync through this private repository.")] = None,
    allow_public: AllowPublic = False,
    with_service: Annotated[bool, typer.Option("--service", help="Also start the daemon at every login.")] = False,
    hooks: Hooks = False,
    with_pickers: Annotated[
        bool | None,
        typer.Option("--pickers/--no-pickers", help="List other devices' threads in Claude Code and Codex."),
    ] = None,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="Also bring unfinished code along.")] = False,
    dotfiles: Annotated[bool, typer.Option("--dotfiles", help="Also carry the agents' own set-up.")] = False,
    embed: Annotated[bool, typer.Option("--embed", help="Also search by meaning. Needs the semantic extra.")] = False,
    instructions: Instructions = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Import your history, connect your agents and start syncing.

    It shows one plan, which Enter accepts. With --yes, it does only what the flags say. It is safe to run again.
    """
    is_guest = (
        not dry_run and invited.may_be_guest(str(locate(opening.chosen_profile, None).folder)) and _keep_invitation()
    )
    if is_guest and repo:
        raise UsageError("A guest pushes to the repository that its invitation names. Leave --repo out.")
    asks = not (yes or dry_run or is_guest)
    if asks and not prompts.has_terminal():
        raise UsageError("Setup asks questions, and there is no terminal. Pass --yes, or --dry-run to look first.")
    history, tell = opening.history(may_create=True), output.warn if as_json else output.say
    plan = Plan(
        catalogue.detected(), hooks, with_pickers, embed, with_service, snapshots, dotfiles=dotfiles and not is_guest
    )
    accepted = planning.recommended(history, plan) if asks else None
    download = embedding.begin_download(history) if (accepted or plan).embed and not dry_run else None
    if accepted.keeps_all if accepted else asks and planning.is_new_profile() and planning.wants_everything_kept():
        history.imports.keep("all")
    if dry_run:
        imported = _preview(history)
    elif is_guest:
        imported = history.imports.refresh()
    else:
        imported = _import(history, yes=yes, all_future=all_future, everything=bool(accepted))
    tell(*(["Nothing is changed in a dry run."] if dry_run else [*summary(imported), _KEPT[history.imports.keep()]]))

    plan = accepted or (planning.step_by_step(history, plan) if asks else plan)
    changes = _register(plan.clients, history.paths, instructions=instructions, hooks=plan.hooks, dry_run=dry_run)
    tell(*_lines(changes) or ["No client was set up. `contextsync configure CLIENT` does a chosen one."])
    if not dry_run and (joined := _join(history, repo, asks=asks, allow_public=allow_public)):
        repo = joined.repo
        tell(*welcome(history, joined, asks=asks))
        if not joined.created:
            chats, devices = (stats := history.stats()).conversations, len(stats.devices)
            tell(f"The history now has {count(chats, 'conversation')} from {count(devices, 'device')}.")
    checkouts = arrival.checkouts_here() if asks or plan.dotfiles else []
    if plan.dotfiles and not dry_run:
        history.dotfiles.turn(on=True)
        history.dotfiles.add_checkouts(checkouts)
    if asks and history.sync.status().configured and arriving.offer(history, checkouts, has_snapshots=plan.snapshots):
        plan = replace(plan, snapshots=True, follow=True)
    if plan.snapshots and not dry_run:
        history.snapshots.turn(on=True, follow=plan.follow)
    if is_guest:
        tell(f"As the guest {history.sync.status().device}, this machine adds every project's sessions.")
    pushed = history.sync.push() if not dry_run and (joined or is_guest) else None
    if pushed:
        output.warn(*(problem.for_person for problem in problems.waiting_dotfiles(str(history.paths.folder))))
    if asks and not accepted:
        plan = planning.extras(history, plan)
    if not dry_run:
        _carry_out(history, plan, download)
    if plan.service:
        tell(f"Service: {service(history.paths).path}")
    if asks and not history.sync.status().configured:
        tell("Nothing is synced until you run `contextsync sync init --repo URL`.")
    outcome = {
        "imported": imported,
        "clients": changes,
        "sync": bool(repo) or is_guest,
        "service": plan.service,
        "hooks": plan.hooks,
        "pickers": bool(plan.pickers),
        "snapshots": plan.snapshots,
        "dotfiles": plan.dotfiles,
        "dry_run": dry_run,
    }
    advice = ['Restart your assistant, and ask it "what did I decide about …?"'] if changes and not dry_run else []
    if as_json or advice:
        output.report(outcome, *advice, as_json=as_json)
    if pushed:
        exit_if_incomplete(pushed)


@app.command(epilog=examples("configure claude-code cursor", "configure --http"))
def configure(
    clients: Annotated[list[str] | None, typer.Argument(help="By default, every client that is detected.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Point them at `contextsync mcp --http`.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For --http.")] = DEFAULT_PORT,
    hooks: Hooks = False,
    own_folders: Annotated[bool, typer.Option("--own-folders", help="Serve only in this profile's folders.")] = False,
    instructions: Instructions = False,
    dry_run: DryRun = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Register the MCP server with clients."""
    chosen = list(map(catalogue.named, clients)) if clients else catalogue.detected()
    changes = _register(
        chosen,
        opening.history(may_create=True).paths,
        instructions=instructions,
        hooks=hooks,
        own_folders=own_folders,
        http_port=port if http else None,
        dry_run=dry_run,
    )
    lines = _lines(changes) or ["No client was detected. Name one, such as claude-code."]
    if http:
        lines.append(f"Keep `contextsync mcp --http --port {port}` running. Claude Desktop can use only stdio.")
    _finish({"clients": changes, "dry_run": dry_run}, lines, changes, as_json=as_json)


@app.command(epilog=examples("uninstall", "uninstall --purge"))
def uninstall(
    purge: Annotated[bool, typer.Option("--purge", help="Also delete this profile's library and key.")] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Undo setup. The vault is never touched, and the library stays unless you purge it."""
    paths = locate(opening.chosen_profile, None)
    question = "Remove contextsync from your clients, and stop its service"
    question += f", and delete {paths.folder}?" if purge else "?"
    if purge and (loss := _only_here(paths)):
        output.warn(loss)
    if not prompts.confirm(question, yes=yes or dry_run):
        raise typer.Exit(1)
    changes = [
        change
        for client in catalogue.all_clients()
        for change in registering.unregister(client, paths, dry_run=dry_run)
    ]
    output.warn(*(change.reason for change in changes if change.reason))
    if not dry_run:
        service(paths).uninstall()
        if paths.folder.exists():
            process.stop(paths)
            with suppress(ContextSyncError):  # A damaged library must not stand in the way.
                pickers.turn_off(opening.profile())
            shutil.rmtree(paths.folder / TOLD_FOLDER, ignore_errors=True)
        if purge:
            _purge(paths)
    fate = "would be deleted" if purge and dry_run else "is deleted" if purge else "is kept"
    outcome = {"clients": changes, "purged": purge and not dry_run, "dry_run": dry_run}
    _finish(outcome, [*_lines(changes), f"The library in {paths.folder} {fate}."], changes, as_json=as_json)


def _keep_invitation() -> bool:
    """Return whether this machine is a guest."""
    with opening.profile(may_create=True).library() as db:
        return invitation.current(db, keep=True) is not None


def _import(history: History, *, yes: bool, all_future: bool, everything: bool) -> ImportReport:
    with output.progress_bar("Importing") as progress:
        if everything:
            report = history.imports.everything(progress=progress)
        else:
            report = history.imports.agents(choose=Chooser(yes), all_future=all_future, progress=progress)
    warn_about(report)
    if not (yes or all_future or everything) and prompts.confirm(
        "Also import future projects, without asking?", yes=False
    ):
        history.imports.agents(choose=lambda _: (), all_future=True)
    return report


def _carry_out(history: History, plan: Plan, download: embedding.Download | None) -> None:
    if plan.pickers:
        pickers.turn_on(opening.profile())
    elif plan.pickers is False:
        pickers.turn_off(opening.profile())
    if plan.embed:
        embedding.set_up(history, download)
    if plan.service:
        output.warn(*service(history.paths).install())


def _join(history: History, repo: str | None, *, asks: bool, allow_public: bool) -> Joined | None:
    """Join a vault, asking again if the address is wrong."""
    if not asks:
        return history.sync.init(repo, allow_public=allow_public) if repo else None
    if not repo and history.sync.status().configured:
        return None
    device, default = None, platform.node().partition(".")[0] or "this-device"
    if not repo:
        output.warn(_WHAT_A_VAULT_IS)
        repo = _from_a_host()
    while repo := repo or prompts.ask("A private Git repository to sync through, or nothing for now:", otherwise=""):
        device = device or prompts.ask(f"A name for this device [{default}]:", otherwise="") or default
        try:
            return prompts.with_retries(partial(history.sync.init, repo, device=device, allow_public=allow_public))
        except (UsageError, RemoteError) as mistake:
            output.warn(str(mistake))
            repo, device = None, device if device.isprintable() and len(device) <= 64 else None
    return None


def _from_a_host() -> str | None:
    if not (offer := hosts.offer()):
        return None
    verb = "Use your" if offer.existing else "Make the private"
    if prompts.confirm(f"{verb} repository {offer.name} on {offer.host.product}?", yes=False, default=True):
        try:
            return offer.accept()
        except (UsageError, RemoteError) as error:
            output.warn(str(error))
    return None


def _preview(history: History) -> ImportReport:
    """Preview with a temporary library, so that a dry run leaves no file behind."""
    from tempfile import TemporaryDirectory

    def list_only(offered: Sequence[Project]) -> Sequence[Project]:
        Chooser(yes=True)(offered)
        return ()

    with TemporaryDirectory() as scratch:
        History(history.paths.profile, home=scratch).imports.agents(choose=list_only)
    return ImportReport()


def _register(
    clients: Sequence[Client],
    paths: Paths,
    *,
    instructions: bool,
    hooks: bool,
    dry_run: bool,
    http_port: int | None = None,
    own_folders: bool = False,
) -> list[Change]:
    changes = []
    for client in clients:
        changes.append(
            registering.register(client, paths, http_port=http_port, own_folders=own_folders, dry_run=dry_run)
        )
        changes += registering.instruct(client, dry_run=dry_run) if instructions else []
        changes += registering.hook(client, paths, dry_run=dry_run) if hooks else []
        if hooks and client.name == "codex":
            output.warn(CODEX_TRUST)
    output.warn(*(change.reason for change in changes if change.reason))
    return changes


def _lines(changes: Sequence[Change]) -> list[str]:
    return output.table((change.client, change.outcome, change.path) for change in changes)


def _finish(outcome: object, lines: list[str], changes: Sequence[Change], *, as_json: bool) -> None:
    output.report(outcome, *lines, as_json=as_json)
    if any(change.outcome == "refused" for change in changes):
        raise typer.Exit(1)


def _only_here(paths: Paths) -> str | None:
    with suppress(ContextSyncError):
        now = opening.history().removals.sharing() if paths.library.exists() else None
        counts = [sum(n.conversations for n in part.values()) for part in (now.leaving, now.staying)] if now else [0, 0]
        if any(counts):
            return (
                f"Only this device has these conversations and notes: {counts[0]:,} not pushed, {counts[1]:,} "
                f"local-only."
            )
    return None


def _purge(paths: Paths) -> None:
    with suppress(ContextSyncError):
        if paths.library.exists() and opening.history(may_create=True).sync.status().key_store == keystore.KEYCHAIN:
            keystore.delete_from_keychain(paths)
    with file_errors(paths.folder):
        if paths.folder.exists():
            shutil.rmtree(paths.folder)
        if not any(paths.folder.parent.glob("*")):
            shutil.rmtree(paths.models, ignore_errors=True)
