"""The routes that look across conversations. Like all of the viewer's, they change no history and no checkout."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from contextsync.base import times
from contextsync.base.git import ask_git
from contextsync.base.kinds import MEMORY, PLAN, REPORT
from contextsync.base.projects import portable_path
from contextsync.errors import ContextSyncError, NotFoundError
from contextsync.features import behind, usage
from contextsync.features.digest import summaries
from contextsync.features.open_work import open_items
from contextsync.features.resume.choosing import checkout_of, checkout_of_project
from contextsync.features.snapshots import Snapshot
from contextsync.history import History
from contextsync.library.changes import outbox
from contextsync.library.device import rules
from contextsync.library.fulltext import matching
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters
from contextsync.library.lookup.projects import Projects
from contextsync.library.profile import Profile
from contextsync.library.storage.database import snapshot
from contextsync.results import Behind, Hit
from contextsync.servers.viewer import markup
from contextsync.servers.viewer.markup import without_marks
from contextsync.servers.viewer.reading import Asked, exact_project, number
from contextsync.sync.reports import remarks_on
from sync_protocol.records import TURN

_PROJECTS_AT_HOME, _MOST_USES, _MOST_CHECKOUTS = 60, 100, 10
_ENDING_CHARACTERS = 300
_BEHIND_SECONDS = 10


class Api:
    def __init__(self, history: History) -> None:
        self._history, self._profile = history, Profile(history.paths)
        self._last_behind: tuple[object, list[Behind]] = (None, [])

    def overview(self, _: Asked) -> object:
        history = self._history
        waiting, memory = history.snapshots.waiting(None), history.conversations(provider=MEMORY)
        with self._profile.library() as db:
            rows = queries.latest_of_each_project(db)
            chats = summaries(db, rows[:_PROJECTS_AT_HOME])
            to_do = open_items(db, Filters(with_guests=False))
            known, keys = Projects(db), {*(c.key for c in (*chats, *memory)), *(item.key for item in to_do)}
            ids = {key: known.of_conversation(key) for key in keys}
            projects = [
                vars(chat)
                | {
                    "short_id": queries.short_id(db, chat.conversation_id),
                    "ending": without_marks(chat.ending[: 2 * _ENDING_CHARACTERS])[0][:_ENDING_CHARACTERS],
                    "to_do": [item for item in to_do if ids[chat.key].matches(ids[item.key])],
                    "snapshots": [found for found in waiting if ids[chat.key].matches(found.project_keys)],
                    "memories": sum(ids[chat.key].matches(ids[file.key]) for file in memory),
                }
                for chat in chats
            ]
        return self._pulse(waiting) | {
            "stats": history.stats(),
            "activity": history.activity(),
            "projects": projects,
            "more_projects": len(rows) - len(projects),
            "other_snapshots": [
                found for found in waiting if not any(ids[c.key].matches(found.project_keys) for c in chats)
            ],
            "profile": history.paths.profile,
        }

    def usage(self, asked: Asked) -> object:
        since = times.period_of(asked["since"], "since")[0] if asked.get("since") else None
        with self._profile.searching() as db, snapshot(db):
            replies = usage.replies_of(db, Filters(since=since))
            days, groups, total = (usage.grouped(db, replies, by) for by in ("day", asked.get("by", "model"), None))
        return {"days": days, "groups": groups, "total": "".join(map(usage.in_words, total))}

    def waiting(self, _: Asked) -> object:
        """The code and the dotfiles that other devices offer, as of the last pull."""
        dotfiles = self._history.dotfiles
        items = [item for item in (dotfiles.items() if dotfiles.are_on() else ()) if item.state != "same"]
        return {
            "snapshots": [self._with_patch(found) for found in self._history.snapshots.waiting(None)],
            "dotfiles": [vars(item) | {"html": markup.of_difference(item.difference)} for item in items],
        }

    def _with_patch(self, found: Snapshot) -> dict[str, object]:
        with self._profile.library() as db:
            folder = checkout_of_project(db, Projects(db).widened(found.project_keys))
        about = vars(found) | {"folder": folder and portable_path(str(folder))}
        if not folder:
            return about | {"fault": "This machine has no checkout of the project. Clone it to see the changes."}
        try:
            return about | {"html": markup.of_patch(self._history.snapshots.patch(found.id, folder=folder))}
        except ContextSyncError as error:
            return about | {"fault": str(error)}

    def pulse(self, _: Asked) -> dict[str, object]:
        """Cheap enough to ask every few seconds. `library` changes when the conversations, rules or snapshots do."""
        return self._pulse(self._history.snapshots.waiting(None))

    def _pulse(self, waiting: Sequence[Snapshot]) -> dict[str, object]:
        with self._profile.library() as db:
            library: list[object] = [*matching.totals(db), queries.time_span(db)[1], outbox.latest_change(db)]
            library += ["=".join(rule) for rule in rules.given(db)]
        sync = self._history.sync.status()
        # Seeing what is behind looks at every transcript, so the answer stands a while unless something else changes.
        if (stamp := (library, sync, time.monotonic() // _BEHIND_SECONDS)) != self._last_behind[0]:
            self._last_behind = stamp, self._history.behind()
        standing = behind.standing(sync, self._last_behind[1])
        return {
            "library": [*library, *(found.id for found in waiting)],
            "sync": vars(sync) | {"devices": [vars(d) | {"remarks": remarks_on(d)} for d in sync.devices]},
            "standing": standing,
            "is_synced": standing == behind.SYNCED,
            "behind": list(map(str, self._last_behind[1])),
        }

    def search(self, asked: Asked) -> object:
        filters: dict[str, Any] = {name: asked.get(name) for name in ("provider", "device", "since")}
        filters |= {"project": exact_project(asked), "limit": number(asked, "limit", 30)}
        query, kind, role = asked.get("q", "").strip(), asked.get("kind"), asked.get("role")
        if kind == "file" and not query:
            return {"results": [], "notes": ["Type a file's path."]}
        if kind == "file":
            found = self._history.search("", file=query, role=role, **filters)
        elif query or kind or role:
            found = self._history.search(query, kind=kind, role=role, **filters)
        else:
            chats = self._history.conversations(offset=number(asked, "offset", 0), threads=True, **filters)
            return {"conversations": chats}
        return {"results": list(map(_shown, found.results)), "notes": found.notes}

    def blame(self, asked: Asked) -> object:
        """Blame a file, lines or commits. Without a checkout on this machine, only a whole file can be answered."""
        target = asked.get("file", "").strip()
        file = re.sub(r":[\d-]+$", "", target)
        uses = self._history.search("", file=file, project=exact_project(asked), limit=_MOST_USES + 1).results
        answer: dict[str, object] = {"story": None, "namesakes": []}
        for folder in dict.fromkeys(self._checkouts(asked.get("project"), uses)):
            names = _files_called(folder, file)
            if len(names) > 1 and not answer["story"]:
                answer["namesakes"] = [name + target[len(file) :] for name in names[:_MOST_USES]]
            with suppress(NotFoundError):
                whole = names[0] + target[len(file) :] if len(names) == 1 else target
                story = self._history.story(whole, folder=folder, limit=_MOST_USES)
                if story.results or not answer["story"]:
                    answer = {"story": story, "target": whole, "folder": portable_path(str(folder)), "namesakes": []}
                if story.results:
                    break
        return answer | {"uses": list(map(_shown, uses[:_MOST_USES])), "has_more": len(uses) > _MOST_USES}

    def privacy(self, _: Asked) -> object:
        history = self._history
        return {
            "sharing": history.removals.sharing(),
            "secrets": history.secrets(),
            "unread": [str(found) for found in history.behind() if found.cause in ("import", "approval")],
            "carries_dotfiles": history.dotfiles.are_on(),
            "syncs": history.sync.status().configured,
            "takes_snapshots": history.snapshots.are_on(),
        }

    def _checkouts(self, project: str | None, uses: Sequence[Hit]) -> Iterator[Path]:
        """For any project, try where the viewer was started, the projects that know the file, and the latest."""
        if not project:
            yield Path.cwd()
        names = [project] if project else list(dict.fromkeys(found.project for found in uses))
        with self._profile.library() as db:
            rows = [
                row for name in names for row in queries.newest_conversations(db, Filters(project=f"={name}"), 1, 0)
            ]
            latest = queries.describe(db, (rows if names else queries.latest_of_each_project(db))[:_MOST_CHECKOUTS])
        for chat in latest.values():
            with self._profile.library() as db:
                folder = checkout_of(db, chat.key)
            if folder:
                yield folder


def _files_called(folder: Path, file: str) -> list[str]:
    """A stack trace gives only the end of a path."""
    names = (ask_git(folder, "ls-files", "-z") or "").split("\0")
    return [file] if file in names else [name for name in names if name.endswith(f"/{file}")]


def _shown(hit: Hit) -> dict[str, object]:
    if hit.kind not in (PLAN, REPORT) and (hit.kind != TURN or hit.role == "user"):
        return vars(hit)
    snippet, highlights = without_marks(hit.snippet, hit.highlights)
    return vars(hit) | {"snippet": snippet, "highlights": highlights}
