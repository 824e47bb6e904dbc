"""DeepSeek Harness, and the unrelated DeepSeek TUI, now CodeWhale."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, text_in
from contextsync.sources.json_files import read_json, read_records
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, list_of, objects_in, text_of

_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(\.zstd)?")
_CHUNKS = ("assistant/chunk", "text-chunks")


class DeepSeek(LocatedAgent):
    name = "deepseek"
    product = "DeepSeek"
    patterns = ("sessions/*/*/session*.jsonl*", "sessions/*.json")

    def places(self, home: Home) -> list[Path]:
        return [home.folder("DSH_HOME", ".dsh"), home.path / ".deepseek", home.path / ".codewhale"]

    def resembles(self, record: JsonObject) -> bool:
        return record.get("type") == "session" and "delegationDepth" in record

    def is_store(self, path: Path) -> bool:
        is_document = path.suffix == ".json" and path.name not in ("latest.json", "offline_queue.json")
        return is_document or _LOG.fullmatch(path.name) is not None

    def choose(self, found: list[Path]) -> list[Path]:
        logs = sorted((int(log[1] or 0), path) for path in found if (log := _LOG.fullmatch(path.name)))
        return [*{path.parent: path for _, path in logs}.values(), *(path for path in found if path.suffix == ".json")]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        if store.suffix == ".json":
            return self._document(store).finish(tally)
        head = next(read_records(store, Tally()), {})
        if head.get("delegationDepth"):
            return iter(())
        chat = Chat(self.name, text_of(head.get("id")) or store.parent.name, head.get("cwd"))
        chat.created = head.get("createdAt")
        _fill(chat, _own(resuming.records(store, chat, cursor, tally, at_requests=True), head))
        return chat.finish(tally)

    def _document(self, store: Path) -> Chat:
        document = read_json(store)
        meta = dig(document, "metadata")
        chat = Chat(self.name, text_of(dig(meta, "id")) or store.stem, dig(meta, "workspace"), dig(meta, "title"))
        chat.model, chat.created, chat.updated = dig(meta, "model"), dig(meta, "created_at"), dig(meta, "updated_at")
        for message in objects_in(dig(document, "messages")):
            chat.take(message.get("role"), message.get("content"))
        return chat


def _own(events: Iterable[JsonObject], head: JsonObject) -> Iterator[JsonObject]:
    """Skip the parent's events, with which a fork's log begins."""
    seed = _number(head.get("seedLength"))
    return (event for event in events if _number(event.get("seq", seed)) >= seed)


def _fill(chat: Chat, events: Iterable[JsonObject]) -> None:
    """A reply's streamed chunks stand in for it until it is completed."""
    streamed: dict[str, str] = {}
    for event in events:
        data, time, step = event.get("data"), event.get("time"), _step(event)
        if isinstance(event.get("surfaceOp"), dict):
            continue
        match event.get("type"):
            case "user/message" if dig(data, "source", "kind") == "user":
                chat.say("user", chat.text_in(dig(data, "content")), time=time)
            case "assistant/message":
                content, model = dig(data, "message", "content"), dig(data, "message", "source", "model")
                is_first = bool(text_in(content)) and chat.is_new(f"completed {step}")
                chat.take("assistant", content, key=step if is_first else None, time=time, model=model)
            case kind if kind in _CHUNKS and not chat.has_seen(f"completed {step}"):
                delta = dig(data, "chunk", "text") if dig(data, "chunk", "type") == "text-delta" else ""
                streamed[step] = streamed.get(step, "") + "".join(map(text_of, [delta, *list_of(dig(data, "texts"))]))
                chat.say("assistant", streamed[step], key=step, time=time)
            case "session/title":
                chat.title = dig(data, "title")


def _step(event: JsonObject) -> str:
    return f"step {_number(dig(event, 'data', 'turn'))}.{_number(dig(event, 'data', 'step'))}"


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0
