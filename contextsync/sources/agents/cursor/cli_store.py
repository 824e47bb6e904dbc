"""The CLI's store: JSON messages filed by hash, and a protobuf root that lists them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contextsync.sources.chat import Chat, inside
from contextsync.sources.databases import open_database
from contextsync.sources.json_files import parse_json
from contextsync.sources.model import Tally
from contextsync.sources.values import dig, text_of

_FIXED_SIZES = {1: 8, 5: 4}
_MESSAGE_LIST = 0x0A


def fill(chat: Chat, store: Path, tally: Tally) -> None:
    with open_database(store) as database:
        encoded, meta = database.value("SELECT value FROM meta WHERE key = '0'"), None
        with suppress(ValueError):
            meta = parse_json(bytes.fromhex(encoded.decode() if isinstance(encoded, bytes) else text_of(encoded)))
        chat.title, chat.model = chat.title or dig(meta, "name"), dig(meta, "lastUsedModel")
        chat.created = chat.created or dig(meta, "createdAt")
        root = database.value("SELECT data FROM blobs WHERE id = ?", text_of(dig(meta, "latestRootBlobId")))
        for blob in _listed_blobs(root if isinstance(root, bytes) else b""):
            message = parse_json(database.value("SELECT data FROM blobs WHERE id = ?", blob))
            content = dig(message, "content")
            if dig(message, "role") == "user":
                chat.say("user", inside(chat.text_in(content), "user_query") or "")
            else:
                chat.take(dig(message, "role"), content)


def _listed_blobs(root: bytes) -> Iterator[str]:
    at = 0
    while at < len(root):
        tag, at = _varint(root, at)
        if tag & 7 == 0:
            _, at = _varint(root, at)
        elif tag & 7 == 2:
            size, at = _varint(root, at)
            if (tag, size) == (_MESSAGE_LIST, 32):
                yield root[at : at + size].hex()
            at += size
        else:
            at += _FIXED_SIZES.get(tag & 7, len(root))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10], 1):
        value |= (byte & 0x7F) << (7 * (count - 1))
        if byte < 0x80:
            return value, at + count
    return 0, len(data)
