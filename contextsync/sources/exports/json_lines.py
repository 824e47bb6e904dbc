"""contextsync's own format: one conversation to a line, as docs/json-lines.md describes it."""

import json
import re
from collections.abc import Iterable

from msgspec.structs import asdict, replace

from contextsync.base.times import to_datetime
from contextsync.sources.exports.web import BadConversationError, WebProvider
from contextsync.sources.model import MALFORMED_MESSAGE, Conversation, Tally, unknown
from contextsync.sources.values import JsonObject, integer_of, list_of, text_of, time_of
from sync_protocol.records import TURN, ConversationKey, Header, Message

FORMAT = 1
_PROVIDER_NAME = re.compile(r"[\w.-]{1,40}")
_TIMES = {"created_at": "created", "updated_at": "updated", "time": "timestamp"}
_UNREADABLE_TIME = "A time was left out, since it is neither ISO 8601 nor Unix time"


def encode(key: ConversationKey, header: Header, messages: Iterable[Message]) -> str:
    line = {"contextsync": FORMAT, "provider": key.provider, "conversation_id": key.id}
    line |= _fields({"qualifier": key.qualifier} | asdict(header) | {"project_keys": None})
    # A null parent starts a branch, while a missing one means the turn before.
    line["messages"] = [_fields(asdict(message)) | {"parent": message.parent} for message in messages]
    return json.dumps(line, ensure_ascii=False) + "\n"


def parse_conversation(raw: JsonObject, tally: Tally) -> Conversation | None:
    if _number(raw.get("contextsync"), FORMAT) > FORMAT:
        raise BadConversationError("written by a later release: upgrade contextsync")
    key = ConversationKey(
        text_of(raw.get("provider")).strip() or JSON_LINES.name,
        _id(raw.get("conversation_id")),
        _id(raw.get("qualifier")),
    )
    if not key.id:
        raise BadConversationError("conversation without an id")
    if not _PROVIDER_NAME.fullmatch(key.provider):
        raise BadConversationError("provider that is not one word")
    messages = _messages(list_of(raw.get("messages")), tally)
    turns = [message for message in messages if message.kind == TURN]
    if not turns:
        return None
    times = [turn.time for turn in turns if turn.time]
    is_written_by_hand = "revision" not in raw
    updated = _time(raw.get("updated"), tally) or (max(times, default=None) if is_written_by_hand else None)
    header = Header(
        created_at=_time(raw.get("created"), tally) or (min(times, default=None) if is_written_by_hand else None),
        updated_at=updated,
        leaf=_id(raw.get("leaf")) or turns[-1].key,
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
        if not isinstance(entry, dict) or not text_of(entry.get("text")):
            tally.skipped[MALFORMED_MESSAGE] += 1
            continue
        if (role := _keyword(entry.get("role"))) not in ("user", "assistant"):
            tally.skipped[unknown("role", role)] += 1
            continue
        key, time = _id(entry.get("key")), _time(entry.get("timestamp"), tally)
        message = Message(
            key=key if key and key not in messages else f"#{place}",
            role=role,
            text=text_of(entry["text"]),
            position=_number(entry.get("position"), position),
            parent=_id(entry.get("parent", previous)) or None,
            time=time,
            revision=_number(entry.get("revision"), time or 0),
            kind=_keyword(entry.get("kind")) or TURN,
            details=_details(entry.get("details")),
        )
        messages[message.key] = message
        if message.kind == TURN:
            previous, position = message.key, message.position + 1
    return list(messages.values())


def _number(value: object, otherwise: int) -> int:
    return otherwise if (number := integer_of(value)) is None else number


def _id(value: object) -> str:
    """Ids that come from a database are often numbers."""
    return str(value) if type(value) is int else text_of(value) or str(_number(value, 0) or "")


def _keyword(value: object) -> str:
    return text_of(value).strip().lower()


def _time(value: object, tally: Tally) -> int | None:
    """A date such as 03/02/2026 is ambiguous, so it is reported and not guessed."""
    time = time_of(value)
    if value and time is None and _UNREADABLE_TIME not in tally.warnings:
        tally.warnings.append(_UNREADABLE_TIME)
    return time


def _details(value: object) -> dict[str, str]:
    return {text_of(name): text_of(detail) for name, detail in value.items()} if isinstance(value, dict) else {}
