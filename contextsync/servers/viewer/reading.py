"""The routes that read one conversation. With `via`, a record id, they follow the branch that holds it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from html import escape

from contextsync.base.kinds import ATTEMPT, EDIT, PLAN, REPORT
from contextsync.library.lookup import queries, threads, transcripts
from contextsync.library.profile import Profile
from contextsync.library.storage.database import Library, snapshot
from contextsync.library.storage.schema import conversation_of
from contextsync.results import Message, Transcript, Work
from contextsync.servers.viewer import markup
from sync_protocol.records import TURN, record_id

_TURNS_AROUND = 40
_OUTLINE_CHARACTERS, _REWOUND_CHARACTERS = 90, 300
Asked = Mapping[str, str]


class Reading:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def read(self, asked: Asked) -> object:
        """A page of turns: around a record, from a start, or the last."""
        with self._profile.library() as db, snapshot(db):
            if record := asked.get("record"):
                row = transcripts.one_record(db, record)
                page, conversation = transcripts.around(db, row, _TURNS_AROUND, None), conversation_of(row)
            else:
                limit = number(asked, "limit", 2 * _TURNS_AROUND)
                page, conversation = _branch(db, asked, -limit if "end" in asked else number(asked, "start", 0), limit)
            page = transcripts.with_work(db, conversation, page)
            shown = {turn.record_id for turn in page.messages}
            rewound = [
                {
                    "record_id": first.record_id,
                    "after": first.parent and record_id(page.key, first.parent),
                    "text": first.text[:_REWOUND_CHARACTERS] + "…" * (len(first.text) > _REWOUND_CHARACTERS),
                    "turns": turns,
                }
                for first, turns in transcripts.rewound(db, conversation)
                if first.record_id not in shown
            ]
            return vars(page) | {
                "messages": [vars(turn) | {"text": None, "html": _html(turn)} for turn in page.messages],
                "work": [vars(step) | {"html": _html(step)} for step in page.work],
                "rewound": rewound,
                "short_id": queries.short_id(db, page.conversation_id),
            }

    def outline(self, asked: Asked) -> object:
        """The person's requests, and the conversation's thread across devices."""
        with self._profile.library() as db, snapshot(db):
            whole, conversation = _branch(db, asked)
            rows = threads.all_parts(db, conversation)
            thread = sorted(queries.describe(db, rows).values(), key=lambda c: (bool(c.continues), str(c.created)))
        requests = [
            {
                "record_id": turn.record_id,
                "place": place,
                "text": " ".join(turn.text[:400].split())[:_OUTLINE_CHARACTERS],
            }
            for place, turn in enumerate(whole.messages)
            if turn.role == "user"
        ]
        return {"requests": requests, "thread": thread if len(thread) > 1 else []}

    def find(self, asked: Asked) -> object:
        """Each match in the text as it is shown, in order: its record, and which of that record's matches it is."""
        with self._profile.library() as db, snapshot(db):
            whole, conversation = _branch(db, asked)
            whole = transcripts.with_work(db, conversation, whole)
        after = defaultdict(list)
        for step in whole.work:
            after[step.after].append(step)
        text = asked.get("q", "")
        pattern = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
        words = re.findall(r"[^\W\d_]+", text.casefold())
        parts: list[Message | Work] = [*after[None]]
        for turn in whole.messages:
            parts += [turn, *after[turn.record_id]]
        # Rendering is the slow part, and adds no letters.
        likely = (part for part in parts if text.strip() and all(word in _source(part) for word in words))
        return {
            "matches": [
                (part.record_id, nth)
                for part in likely
                for nth, _ in enumerate(pattern.finditer(markup.shown_text(_html(part))))
            ]
        }


def _branch(db: Library, asked: Asked, start: int = 0, limit: int | None = None) -> tuple[Transcript, int]:
    conversation, through = transcripts.one_conversation(db, asked.get("conversation", "")), None
    if row := transcripts.record_named(db, asked.get("via", "")):
        passage = queries.passages(db, [row])[row]
        through = passage.key if passage.kind == TURN else passage.parent
    return transcripts.whole(db, conversation, start, limit, None, through=through), conversation


def _source(part: Message | Work) -> str:
    text = part.text if isinstance(part, Message) else f"{part.path or ''} {part.text} {part.removed}"
    return text.casefold().replace("*", "").replace("`", "")


def _html(part: Message | Work) -> str:
    if isinstance(part, Message):
        return (markup.as_typed if part.role == "user" else markup.render)(part.text)
    if part.kind in (EDIT, ATTEMPT):
        return markup.as_diff(part.path or "", part.removed, part.text)
    return markup.render(part.text) if part.kind in (PLAN, REPORT) else f"<pre>{escape(part.text)}</pre>"


def number(asked: Asked, name: str, default: int) -> int:
    text = asked.get(name, "")
    return int(text[:7]) if text.isdecimal() else default


def exact_project(asked: Asked) -> str | None:
    """The page offers whole names, so `api` must not also mean `acme/api`."""
    return f"={project}" if (project := asked.get("project")) else None
