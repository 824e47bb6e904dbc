"""What the viewer's page asks for. Each method is a route that only reads."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from contextsync.base.kinds import PLAN, REPORT
from contextsync.errors import NotFoundError
from contextsync.features.digest import summaries
from contextsync.features.resume.workplace import checkout_of
from contextsync.history import History
from contextsync.library.fulltext import matching
from contextsync.library.lookup import continuations, queries, transcripts
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.servers.viewer.markup import as_typed, render

Asked = Mapping[str, str]

ROUTES = ("overview", "pulse", "search", "read", "outline", "find", "blame", "privacy")
_TURNS_AROUND = 40
_FILTERS = ("provider", "device", "project", "since")
_PROJECTS_AT_HOME = 60
_OUTLINE_CHARACTERS = 90


class Api:
    def __init__(self, history: History) -> None:
        self._history, self._profile = history, Profile(history.paths)

    def overview(self, _: Asked) -> object:
        history = self._history
        stats = history.stats()
        with self._profile.library() as db:
            left = summaries(db, queries.latest_of_each_project(db, _PROJECTS_AT_HOME))
            projects = [vars(chat) | {"short_id": queries.short_id(db, chat.conversation_id)} for chat in left]
        return {
            "stats": stats,
            "activity": history.activity(),
            "sync": history.sync.status(),
            "behind": list(map(str, history.behind())),
            "projects": projects,
            "profile": history.paths.profile,
        }

    def pulse(self, _: Asked) -> object:
        """Cheap enough to ask every few seconds. `library` changes when the conversations do."""
        with self._profile.library() as db:
            library = [*matching.totals(db), queries.time_span(db)[1], state.load(db, "changes", int)]
        return {
            "library": library,
            "sync": self._history.sync.status(),
            "behind": list(map(str, self._history.behind())),
        }

    def search(self, asked: Asked) -> object:
        filters: dict[str, Any] = {name: asked.get(name) for name in _FILTERS}
        limit = _number(asked, "limit", 30)
        if query := asked.get("q", "").strip():
            is_file = asked.get("kind") == "file"
            filters |= {"file": query} if is_file else {"kind": asked.get("kind")}
            return self._history.search("" if is_file else query, limit=limit, role=asked.get("role"), **filters)
        return {
            "conversations": self._history.conversations(
                limit=limit, offset=_number(asked, "offset", 0), threads=True, **filters
            )
        }

    def read(self, asked: Asked) -> object:
        """A page of turns: around a record, from a start, or the last."""
        if record := asked.get("record"):
            page = self._history.read(record, context=_TURNS_AROUND)
        else:
            start, limit = _number(asked, "start", 0), _number(asked, "limit", 2 * _TURNS_AROUND)
            page = self._history.show(asked.get("conversation", ""), start=start, limit=limit, from_end="end" in asked)
        with self._profile.library() as db:
            page = transcripts.with_work(db, transcripts.one_conversation(db, page.key), page)
            short_id = queries.short_id(db, page.conversation_id)
        turns = [
            vars(m) | {"text": None, "html": (as_typed if m.role == "user" else render)(m.text)} for m in page.messages
        ]
        work = [vars(step) | {"html": render(step.text) if step.kind in (PLAN, REPORT) else None} for step in page.work]
        return vars(page) | {"messages": turns, "work": work, "short_id": short_id}

    def outline(self, asked: Asked) -> object:
        """The person's requests, and the conversation's thread across devices."""
        whole = self._history.show(asked.get("conversation", ""))
        with self._profile.library() as db:
            first = continuations.ancestry(db, transcripts.one_conversation(db, whole.key))[0]
            rows = continuations.descendants(db, first)
            thread = sorted(
                queries.describe(db, rows).values(), key=lambda chat: (bool(chat.continues), str(chat.created))
            )
        requests = [
            {"record_id": turn.record_id, "text": " ".join(turn.text[:400].split())[:_OUTLINE_CHARACTERS]}
            for turn in whole.messages
            if turn.role == "user"
        ]
        return {"requests": requests, "thread": thread if len(thread) > 1 else []}

    def find(self, asked: Asked) -> object:
        """The turns and work of one conversation that hold a text, in order."""
        whole, text = self._history.show(asked.get("conversation", ""), work=True), asked.get("q", "").lower()
        places = {turn.record_id: place for place, turn in enumerate(whole.messages)}
        found = [(places[turn.record_id], turn.record_id) for turn in whole.messages if text in turn.text.lower()]
        found += [
            (places.get(s.after or "", -1), s.record_id)
            for s in whole.work
            if text in f"{s.path or ''} {s.text} {s.removed}".lower()
        ]
        return {"records": [record for _, record in sorted(found, key=lambda entry: entry[0])]}

    def blame(self, asked: Asked) -> object:
        """Blame a file, line or commit. Without a checkout on this machine, only a whole file can be answered."""
        target, project = asked.get("file", "").strip(), asked.get("project")
        with self._profile.library() as db:
            folder = (project and checkout_of(db, project)) or Path.cwd()
        origins = None
        with suppress(NotFoundError):
            origins = self._history.blame(target, folder=folder)
        uses = self._history.search("", file=re.sub(r":[\d-]+$", "", target), project=project, limit=100)
        return {"origins": origins, "uses": uses.results}

    def privacy(self, _: Asked) -> object:
        return {"sharing": self._history.removals.sharing(), "secrets": self._history.secrets()}


def _number(asked: Asked, name: str, default: int) -> int:
    text = asked.get(name, "")
    return int(text[:7]) if text.isdecimal() else default
