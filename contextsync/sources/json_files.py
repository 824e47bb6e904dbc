"""Read other programs' files: JSON, JSON Lines and text. Every failure names the file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contextsync.base.text import decode, storable
from contextsync.errors import SourceError
from contextsync.sources import compressed
from contextsync.sources.jsonl import ANY_OBJECT, open_lines
from contextsync.sources.logs import unreadable
from contextsync.sources.model import Tally
from contextsync.sources.values import JsonObject, dig, time_of

_TAIL_BYTES = 1 << 14


def is_log(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", *compressed.SUFFIXES)


def read_records(path: Path, tally: Tally) -> Iterator[JsonObject]:
    with open_lines(path, ANY_OBJECT) as lines:
        yield from (record for _, _, record in lines.records())
    tally.skipped.update(lines.skipped)


def read_objects(path: Path, tally: Tally) -> Iterator[JsonObject]:
    """Read a store that is JSON Lines in one version and a single object in another, whatever it has been named."""
    if is_log(path):
        return read_records(path, tally)
    text = read_text(path)
    if isinstance(document := parse_json(text), dict):
        return iter([document])
    if isinstance(parse_json(text.lstrip().partition("\n")[0]), dict):
        return read_records(path, tally)
    raise _not_json(path)


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    return storable(decode(data))


def read_json(path: Path) -> object:
    document = parse_json(read_text(path))
    if document is None:
        raise _not_json(path)
    return document


def _not_json(path: Path) -> SourceError:
    return SourceError(
        f"{path} is cut off, or is not the JSON that its agent writes. If it is being written, the next import will "
        "read it; otherwise restore it from a backup."
    )


def side_text(path: Path) -> str:
    """Read a file that adds only labels, and so may be missing or broken."""
    try:
        return read_text(path)
    except SourceError:
        return ""


def side_json(path: Path) -> object:
    return parse_json(side_text(path))


def parse_json(data: object) -> object:
    """Return nothing for what is not JSON."""
    if isinstance(data, bytes):
        data = decode(data)
    if isinstance(data, str):
        with suppress(ValueError, RecursionError):
            return json.loads(data, strict=False)
    return None


def modified(path: Path) -> int:
    return path.stat().st_mtime_ns // 1_000_000


def last_time_in(log: Path) -> int | None:
    """Look only at the end of a JSON Lines file."""
    if log.suffix != ".jsonl":
        return None
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().rstrip().split(b"\n")
    return next(filter(None, (time_of(dig(parse_json(line), "timestamp")) for line in reversed(lines))), None)
