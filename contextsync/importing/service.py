"""The ways to import, as History offers them."""

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from contextsync.base.kinds import MEMORY
from contextsync.errors import SourceError, UsageError
from contextsync.importing import discovery, synced_projects
from contextsync.importing.agent_import import TermsChangedError, import_stores, record_waiting
from contextsync.importing.discovery import Choose
from contextsync.importing.memory_consent import MemoryConsent
from contextsync.importing.memory_import import MemoryImport
from contextsync.importing.reports import ConfirmPrune, ImportReport, Project, Source
from contextsync.importing.scan import Store, changed_stores, remembered_form, roots_from, stores_in, watched_stores
from contextsync.library.changes import erasure
from contextsync.library.device import approvals, cursors, rules, verdicts
from contextsync.library.device.approvals import ANY, FUTURE_UNDER, OWNS, USUAL_ROOTS, Approval
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.library.storage.database import transaction
from contextsync.privacy.consent import Consent, folder_rule
from contextsync.privacy.placing import Placer
from contextsync.redaction import Redactor
from contextsync.results import Progress
from contextsync.sources import agents
from contextsync.sources.agent import Agent


class Imports:
    """Bring history into the library. Sources are only ever read."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def agents(
        self,
        provider: str | None = None,
        path: str | os.PathLike[str] | None = None,
        *,
        choose: Choose | None = None,
        all_future: bool = False,
        progress: Progress | None = None,
        folders: Sequence[str | os.PathLike[str]] = (),
    ) -> ImportReport:
        """Import one agent's history, or every agent's, from its usual places or from a folder.

        `choose` receives the projects that are not yet approved, and returns those to approve. Without it,
        all are. An approval also covers the project's future transcripts, which `refresh` imports.
        `folders` come to belong to this profile, and `all_future` then reaches no further than they do.
        """
        if provider == MEMORY:
            return self._memory(choose, progress)
        began = time.time()
        readers = [agents.agent(provider)] if provider else _unasked_agents()
        folder = _existing(path) if path else None
        if folder and not provider:
            readers = [agent for agent in readers if agent.recognises(folder)]
        report = ImportReport()
        with self._profile.library() as db:
            watched = approvals.watched(db)
            roots = {
                agent: [folder] if folder else roots_from(agent, [USUAL_ROOTS, *watched.get(agent.name, ())])
                for agent in readers
            }
            stores = {agent: stores_in(agent, roots[agent], report.unreadable) for agent in readers}
            found = [store for agent in readers for store in stores[agent]]
            if folder and not found:
                raise SourceError(report.unreadable[0] if report.unreadable else _no_history(folder, readers))
            owned = [os.fspath(own) for own in folders]
            answers = [folder_rule(OWNS, own) for own in owned]
            consent = Consent(
                [*synced_projects.for_choosing(db), *answers], approvals.of_other_profiles(self._profile.paths)
            )
            memory = MemoryConsent(db, approvals.of_other_profiles(self._profile.paths))
            user_wide = [] if provider or folder or folders else memory.unapproved()
            answers += discovery.ask([*discovery.unapproved(db, found, consent), *user_wide], consent, memory, choose)
            if all_future:
                under = [folder_rule(FUTURE_UNDER, own, provider or ANY) for own in owned]
                answers += under or [Approval(provider or ANY, ANY, "", allowed=True)]
            with transaction(db):
                approvals.save(db, self._redacted(answers))
                wanted = {
                    answer.provider for answer in answers if answer.allowed and not answer.identity.startswith(OWNS)
                }
                approvals.lift_refusals(db, (agent.name for agent in readers if wanted & {agent.name, ANY}))
                for agent in readers:
                    places = map(remembered_form, roots[agent] if stores[agent] else [])
                    approvals.watch(db, agent.name, places if folder else [USUAL_ROOTS, *places])
                for own in owned:
                    verdicts.add_places(db, None, Placer(self._profile.redactor().redact).checkouts_in(own))
        self._profile.spread_rules()
        if not folder:
            report.warnings += [notice for agent in readers for notice in agent.notices()]
        self._import(found, report, progress)
        return self._import_memory(found, report, began, only=[agent.name for agent in readers])

    def offered(self) -> list[Project]:
        """List the projects that `agents` would offer for approval."""
        with self._profile.library() as db:
            watched = approvals.watched(db)
            stores = [
                store
                for agent in _unasked_agents()
                for store in stores_in(agent, roots_from(agent, [USUAL_ROOTS, *watched.get(agent.name, ())]), [])
            ]
            others = approvals.of_other_profiles(self._profile.paths)
            consent = Consent(synced_projects.for_choosing(db), others)
            return [*discovery.unapproved(db, stores, consent), *MemoryConsent(db, others).unapproved()]

    def everything(self, *, progress: Progress | None = None) -> ImportReport:
        """Import every project, now and in future, except those that the person has turned down or withdrawn."""
        with self._profile.library() as db, transaction(db):
            approvals.save(db, [Approval(ANY, ANY, "", allowed=True)])
        return self.agents(
            choose=lambda found: [p for p in found if p.provider == MEMORY and not p.declined], progress=progress
        )

    def refresh(self, *, progress: Progress | None = None) -> ImportReport:
        """Import what is new in the approved projects."""
        report, began = ImportReport(), time.time()
        with self._profile.library() as db:
            synced_projects.follow(db)
            stores, _ = watched_stores(db, report.unreadable, report.warnings)
        self._import(stores, report, progress, is_every_store=True)
        with self._profile.library() as db:
            synced_projects.publish_renamed_remotes(db)
        return self._import_memory(stores, report, began)

    def refresh_if_private(self) -> None:
        """A private turn may have written a file since the last import, and only the import can tell."""
        with self._profile.searching() as db:
            now = state.read(db)
            is_needed = (now.takes_snapshots or now.carries_dotfiles) and rules.in_force(db) and changed_stores(db)
        if is_needed:
            self.refresh()

    def path(
        self,
        path: str | os.PathLike[str],
        provider: str | None = None,
        *,
        choose: Choose | None = None,
        all_future: bool = False,
        prune: ConfirmPrune | None = None,
        switch_account: bool = False,
        progress: Progress | None = None,
        folders: Sequence[str | os.PathLike[str]] = (),
    ) -> ImportReport:
        """Import an export, one of an agent's files, or a folder of them. The provider is detected.

        With `prune`, an export stands for the whole account. It receives the conversations that the export
        lacks and the number held, and returns whether to withdraw them.
        """
        # The export readers are slow to import, and every sync loads this module.
        from contextsync.importing.export_import import ExportImport
        from contextsync.sources.exports import PROVIDERS, NotAnExportError

        source = _existing(path)
        owners = [] if provider else [agent for agent in _unasked_agents() if agent.recognises(source)]
        if owners or (provider and provider not in PROVIDERS):
            owner = provider or (owners[0].name if source.is_file() else None)
            if owner and not source.is_dir():
                report = self._agents_file(source, owner, progress)
            else:
                report = self.agents(
                    owner, source, choose=choose, all_future=all_future, progress=progress, folders=folders
                )
            report.warnings += ["Nothing was pruned, because an agent's history is not an export."] if prune else []
            return report
        settings = self._profile.settings()
        with self._profile.library() as db:
            export = ExportImport(db, self._profile.redactor(), settings.assets.max_mib << 20)
            scratch = self._profile.paths.folder
            try:
                export.run(
                    source, provider, progress or (lambda *_: None), scratch=scratch, switch_account=switch_account
                )
            except NotAnExportError as error:
                raise SourceError(f"{error} {_agent_hint(source)}") from error
            if prune:
                export.prune(prune)
            erasure.purge(db)
        return export.report

    def chatgpt_live(
        self, *, accept_risk: bool = False, transport: str | None = None, limit: int = 150, sign_in: bool = False
    ) -> ImportReport:
        """Read up to `limit` changed chats from ChatGPT's private interface. The first use needs `accept_risk`."""
        from contextsync.importing import live_import

        return live_import.run(
            self._profile, accept_risk=accept_risk, transport=transport, limit=limit, sign_in=sign_in
        )

    def approve(self, provider: str, folder: str | os.PathLike[str]) -> None:
        """Approve an agent's history in one project, even before it has any."""
        agent = agents.agent(provider)
        answers = Consent(()).answer(provider, str(Path(folder).expanduser().resolve()), allowed=True)
        with self._profile.library() as db, transaction(db):
            approvals.save(db, self._redacted(answers))
            approvals.watch(db, provider, [USUAL_ROOTS, *map(remembered_form, agent.roots())])

    def keep(self, what: str | None = None) -> str:
        """Return what is kept of agents' sessions, "talk", "work" or "all". Given one, keep that from now on."""
        with self._profile.library() as db:
            if what:
                approvals.choose_what_is_kept(db, what)
            return approvals.what_is_kept(db)

    def sources(self) -> list[Source]:
        """Describe each agent that has history here. Every store is read, and nothing is imported."""
        with self._profile.library() as db:
            watched = approvals.watched(db)
            readers = [agent for agent in agents.all_agents() if not agent.on_request or agent.name in watched]
            return list(discovery.survey(db, readers, lambda a: roots_from(a, [USUAL_ROOTS, *watched.get(a.name, ())])))

    def _memory(self, choose: Choose | None, progress: Progress | None) -> ImportReport:
        with self._profile.library() as db:
            memory = MemoryConsent(db, approvals.of_other_profiles(self._profile.paths))
            if not memory.is_kept:
                raise UsageError("Memory is kept with the work. Run `contextsync import memory --keep work`.")
            offered = [replace(project, needs_answer=False) for project in memory.unapproved()]
            answers = discovery.ask(offered, Consent(()), memory, choose)
            with transaction(db):
                approvals.save(db, self._redacted(answers))
        return self.refresh(progress=progress)

    def _import_memory(
        self, stores: Sequence[Store], report: ImportReport, began: float, only: Collection[str] | None = None
    ) -> ImportReport:
        with self._profile.library() as db:
            consent = MemoryConsent(db, approvals.of_other_profiles(self._profile.paths))
            MemoryImport(db, consent, self._profile.redactor(), report, began).run(stores, only)
            erasure.purge(db)
        return report

    def _redacted(self, answers: list[Approval]) -> list[Approval]:
        redactor = self._profile.redactor()
        return [answer._replace(project=redactor.redact(answer.project)) for answer in answers]

    def _agents_file(self, source: Path, provider: str, progress: Progress | None) -> ImportReport:
        if _is_zip(source):
            raise SourceError(f"{source} is a ZIP. Unpack it, and import the folder.")
        # Naming a file approves that file, and not its project.
        agent, report = agents.agent(provider), ImportReport()
        stores = stores_in(agent, [source], report.unreadable)
        with self._profile.library() as db, transaction(db):
            cursors.reset_stores(db, [store.name for store in stores])
        self._import(stores, report, progress, is_named_file=True)
        if report.unreadable or not stores:
            raise SourceError(report.unreadable[0] if report.unreadable else _no_history(source, [agent]))
        if not (report.added or report.updated or report.unchanged or report.excluded):
            report.warnings.append(f"{source} yields no {agent.product} conversation. Is it another provider's?")
        return report

    def _import(
        self,
        stores: Sequence[Store],
        report: ImportReport,
        progress: Progress | None,
        *,
        is_named_file: bool = False,
        is_every_store: bool = False,
    ) -> ImportReport:
        patterns = self._profile.patterns()
        Redactor(patterns)  # A bad pattern is refused here, and not blamed on each file.
        with self._profile.library() as db:
            most_bytes, progress = self._profile.settings().assets.max_mib << 20, progress or (lambda *_: None)
            while True:
                others = {} if is_named_file else approvals.of_other_profiles(self._profile.paths)
                with suppress(TermsChangedError):
                    import_stores(db, stores, is_named_file, others, patterns, report, progress, most_bytes)
                    break
            record_waiting(db, report.waiting, is_complete=is_every_store)
            erasure.purge(db)
        return report


def _unasked_agents() -> list[Agent]:
    return [agent for agent in agents.all_agents() if not agent.on_request]


def _existing(path: str | os.PathLike[str]) -> Path:
    resolved = Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 - resolve() would follow links.
    if not os.path.exists(resolved):  # noqa: PTH110 - Path.exists raises when permission is denied.
        raise SourceError(f"{path} does not exist, or cannot be reached. Check the path and its permissions.")
    return resolved


def _is_zip(path: Path) -> bool:
    from contextsync.sources.exports.containers import File

    return path.is_file() and File.alone(path).head(4) == b"PK\x03\x04"


def _agent_hint(path: Path) -> str:
    if _is_zip(path):
        return "If it is a coding agent's history, unpack it and import the folder."
    if owner := next((agent for agent in _unasked_agents() if agent.recognises(path)), None):
        return f"It is {owner.product} history: import it as '{owner.name}', or leave the provider out."
    return "If it is a coding agent's history, name the agent: `contextsync import PROVIDER PATH`."


def _no_history(path: Path, readers: Sequence[Agent]) -> str:
    owner = readers[0].product if len(readers) == 1 else "agent"
    return f"{path} holds no {owner} history. Check the path, or leave the provider out to have it detected."
