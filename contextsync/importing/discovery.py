"""Find agents' history on this machine, and record which of it the user approves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from contextsync.base.kinds import MEMORY
from contextsync.base.times import to_datetime
from contextsync.importing import format_changes
from contextsync.importing.memory_consent import MemoryConsent
from contextsync.importing.reader import describe_failure
from contextsync.importing.reports import Project, Source
from contextsync.importing.scan import Store, seen_before, stores_in
from contextsync.library.device.approvals import Approval
from contextsync.library.lookup import queries
from contextsync.library.storage.database import Library
from contextsync.privacy.consent import NO_PROJECT, Consent
from contextsync.sources import prompt_lists
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.json_files import last_time_in
from contextsync.sources.model import Tally

Choose = Callable[[Sequence[Project]], Sequence[Project]]


def ask(offered: Sequence[Project], consent: Consent, memory: MemoryConsent, choose: Choose | None) -> list[Approval]:
    """Offer the projects and memory files that are not approved, and return the answers."""
    chosen = set(
        choose(offered) if choose and offered else (p for p in offered if not (p.claimed_by or p.needs_answer))
    )
    answers: list[Approval] = []
    for project in offered:
        if project in chosen or not project.claimed_by:
            if project.provider == MEMORY:
                answers += memory.answer(project, allowed=project in chosen)
            for folder in project.folders:
                answers += consent.answer(project.provider, folder, allowed=project in chosen)
    return answers


def unapproved(db: Library, stores: Sequence[Store], consent: Consent) -> list[Project]:
    seen = seen_before(db, stores)
    folders: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    holding: dict[tuple[str, str], list[Store]] = defaultdict(list)
    verdict = cache(consent.may_import)
    for store in stores:
        if seen.get(store.name) == (store.stamp, None):
            continue
        # An unreadable store is reported by the import that follows.
        with suppress(Exception):
            consent.learn(store.agent.remotes(store.path))
            for folder in store.agent.working_folders(store.path):
                if not verdict(store.agent.name, folder):
                    key = store.agent.name, consent.project(folder).name or NO_PROJECT
                    folders[key][folder] += 1
                    holding[key].append(store)
    return [
        Project(
            provider=provider,
            name=name,
            folders=tuple(sorted(counts)),
            conversations=counts.total(),
            last_active=to_datetime(_last_active(holding[provider, name], counts)),
            claimed_by=next(filter(None, (consent.rival(provider, folder) for folder in counts)), None),
            declined=any(verdict(provider, folder) is False or consent.is_turned_down(folder) for folder in counts),
        )
        for (provider, name), counts in sorted(folders.items())
    ]


def _last_active(stores: Sequence[Store], folders: Container[str]) -> int | None:
    """Use the last turn's time, since a file's modification time changes when it is copied."""
    latest = 0
    for store in dict.fromkeys(stores):
        with suppress(Exception):
            if not (time := store.path.name != prompt_lists.NAME and last_time_in(store.path)):
                found = store.agent.read(store.path, Cursor(), Tally())
                time = max((c.header.updated_at or 0 for c in found if c.folder in folders), default=0)
            latest = max(latest, time)
    return latest or None


def survey(db: Library, agents: Sequence[Agent], roots_of: Callable[[Agent], list[Path]]) -> Iterator[Source]:
    imported = queries.counts_by(db, "provider")
    for agent in agents:
        notices, roots = agent.notices(), list(dict.fromkeys(roots_of(agent)))
        stores = stores_in(agent, roots, notices)
        keys, recent = set(), format_changes.Recent()
        for store in stores:
            try:
                for conversation in agent.read(store.path, Cursor(), Tally()):
                    keys.add(conversation.key)
                    recent.take(conversation)
            except Exception as error:  # noqa: BLE001 - one reader's fault must not hide the other sources.
                notices.append(describe_failure(store.path, error))
        notices += [f"{notice} {format_changes.REMEDY}" for notice in recent.notices(agent)]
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
                version=recent.version,
                unfamiliar=recent.unfamiliar(),
            )
