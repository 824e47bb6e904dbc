"""Find agents' history on this machine, and record which of it the user approves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from contextsync.base.times import to_datetime
from contextsync.importing.agents import seen_before
from contextsync.importing.consent import NO_PROJECT, Consent
from contextsync.importing.reports import Project, Source
from contextsync.importing.scan import Store, stores_in
from contextsync.importing.worker import describe_failure
from contextsync.library import approvals, queries
from contextsync.library.approvals import Approval
from contextsync.library.database import Library
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.model import Tally

Choose = Callable[[Sequence[Project]], Sequence[Project]]


def ask(db: Library, stores: Sequence[Store], choose: Choose | None) -> list[Approval]:
    """Offer the projects that are not approved, and return the answers."""
    consent = Consent(approvals.load(db))
    offered = _unapproved(db, stores, consent)
    chosen = set(choose(offered) if choose and offered else offered)
    return [
        approval
        for project in offered
        for folder in project.folders
        for approval in consent.answer(project.provider, folder, allowed=project in chosen)
    ]


def _unapproved(db: Library, stores: Sequence[Store], consent: Consent) -> list[Project]:
    seen = seen_before(db, stores)
    folders: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    changed: dict[tuple[str, str], int] = {}
    for store in stores:
        if seen.get(store.name) == (store.stamp, None):
            continue
        # An unreadable store is reported by the import that follows.
        with suppress(Exception):
            for folder in store.agent.working_folders(store.path):
                if not consent.verdict(store.agent.name, folder):
                    key = store.agent.name, consent.project(folder).name or NO_PROJECT
                    folders[key][folder] += 1
                    changed[key] = max(changed.get(key, 0), store.path.stat().st_mtime_ns // 1_000_000)
    return [
        Project(
            provider=provider,
            name=name,
            folders=tuple(sorted(counts)),
            conversations=counts.total(),
            last_active=to_datetime(changed.get((provider, name))),
        )
        for (provider, name), counts in sorted(folders.items())
    ]


def survey(db: Library, agents: Sequence[Agent], roots_of: Callable[[Agent], list[Path]]) -> Iterator[Source]:
    imported = queries.counts_by(db, "provider")
    for agent in agents:
        notices, roots = agent.notices(), list(dict.fromkeys(roots_of(agent)))
        stores = stores_in(agent, roots, notices)
        keys = set()
        for store in stores:
            try:
                keys |= {conversation.key for conversation in agent.read(store.path, Cursor(), Tally())}
            except Exception as error:  # noqa: BLE001 - one reader's fault must not hide the other sources.
                notices.append(describe_failure(store.path, error))
        if stores and not keys:
            notices.append(
                f"{agent.product} has files here that yield no conversation. Unless they are empty, "
                "its format has probably changed: upgrade contextsync."
            )
        if stores or notices or agent.name in imported:
            yield Source(
                provider=agent.name,
                product=agent.product,
                roots=tuple(map(str, roots)),
                files=len(stores),
                conversations=len(keys),
                imported=imported[agent.name].conversations if agent.name in imported else 0,
                notices=tuple(notices),
            )
