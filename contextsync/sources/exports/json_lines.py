"""contextsync's own format: one conversation to a line, as docs/json-lines.md describes it."""

import json
import re
from collections.abc import Iterable

from msgspec.structs import asdict, replace

from contextsync.sources.exports.web import MALFORMED_MESSAGE, BadConversationError, WebProvider
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, list_of, text_of, time_of
from contextsync.times import to_datetime
from sync_protocol.records import TURN, ConversationKey, Header, Message

FORMAT = 1
_PROVIDER_NAME = re.compile(r"[\w.-]{1,40}")
_TIMES = {"created_at": "created", "updated_at": "updated", "time": "timestamp"}
_LARGEST = 2**53


def encode(key: ConversationKey, header: Header, messages: Iterable[Message]) -> str:
    line = {"contextsync": FORMAT, "provider": key.provider, "conversation_id": key.id}
    line |= _fields({"qualifier": key.qualifier} | asdict(header))
    # A null parent starts a branch, while a missing one means the turn before.
    line["messages"] = [_fields(asdict(message)) | {"parent": message.parent} for message in messages]
    return json.dumps(line, ensure_ascii=False) + "\n"


def parse_conversation(raw: JsonObject, tally: Tally) -> Conversation | None:
    if _number(raw.get("contextsync"), FORMAT) > FORMAT:
        raise BadConversationError("written by a later release: upgrade contextsync")
    key = ConversationKey(
        text_of(raw.get("provider")) or JSON_LINES.name,
        text_of(raw.get("conversation_id")),
        text_of(raw.get("qualifier")),
    )
    if not key.id or not _PROVIDER_NAME.fullmatch(key.provider):
        raise BadConversationError("conversation without an id")
    messages = _messages(list_of(raw.get("messages")), tally)
    turns = [message for message in messages if message.kind == TURN]
    if not turns:
        return None
    times = [turn.time for turn in turns if turn.time]
    is_written_by_hand = "revision" not in raw
    updated = time_of(raw.get("updated")) or (max(times, default=None) if is_written_by_hand else None)
    header = Header(
        created_at=time_of(raw.get("created")) or (min(times, default=None) if is_written_by_hand else None),
        updated_at=updated,
        leaf=text_of(raw.get("leaf")) or turns[-1].key,
        revision=_number(raw.get("revision"), updated or 0),
        details=_details(raw.get("details")),
    )
    labels = {name: text_of(raw.get(name)) for name in ("title", "project", "branch", "model", "url")}
    return Conversation(key, replace(header, **labels), tuple(messages))


JSON_LINES = WebProvider("jsonl", "contextsync JSON Lines", ("conversation_id", "messages"), parse_conversation)


def _fields(values: dict[str, object]) -> dict[str, object]:
    return {
        _TIMES.get(name, name): _iso(value) if name in _TIMES and isinstance(value, int) else value
        for name, value in values.items()
        if value not in (None, "", {}) and (name, value) != ("kind", TURN)
    }


def _iso(milliseconds: int) -> str | None:
    moment = to_datetime(milliseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else None


def _messages(entries: list[object], tally: Tally) -> list[Message]:
    messages: dict[str, Message] = {}
    previous, position = None, 0
    for place, entry in enumerate(entries):
        if (
            not isinstance(entry, dict)
            or entry.get("role") not in ("user", "assistant")
            or not text_of(entry.get("text"))
        ):
            tally.skipped[MALFORMED_MESSAGE] += 1
            continue
        key, time = text_of(entry.get("key")), time_of(entry.get("timestamp"))
        message = Message(
            key=key if key and key not in messages else f"#{place}",
            role=entry["role"],
            text=text_of(entry["text"]),
            position=_number(entry.get("position"), position),
            parent=text_of(entry.get("parent", previous)) or None,
            time=time,
            revision=_number(entry.get("revision"), time or 0),
            kind=text_of(entry.get("kind")) or TURN,
            details=_details(entry.get("details")),
        )
        messages[message.key] = message
        if message.kind == TURN:
            previous, position = message.key, message.position + 1
    return list(messages.values())


def _number(value: object, otherwise: int) -> int:
    return value if type(value) is int and abs(value) < _LARGEST else otherwise


def _details(value: object) -> dict[str, str]:
    return {text_of(name): text_of(detail) for name, detail in value.items()} if isinstance(value, dict) else {}
