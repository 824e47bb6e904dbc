"""Values from other people's files, made safe to store."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache

from contextsync.base.text import storable

JsonObject = Mapping[str, object]

_UNIX_TIME = re.compile(r"[0-9]{9,13}(?:\.[0-9]*)?")
_INTEGER = re.compile(r"-?[0-9]{1,16}")
_LARGEST_INTEGER = 2**53
_YEAR_9999_MS = 253_370_764_800_000


def text_of(value: object) -> str:
    """Return a field's text, or nothing if it is missing, null or of another type."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() and "\0" not in value else storable(value)


def time_of(value: object) -> int | None:
    """Read ISO 8601 text, Unix seconds or Unix milliseconds as milliseconds. No zone means UTC."""
    if isinstance(value, str):
        return _time_in(value)
    if type(value) is not int and not isinstance(value, float):
        return None
    milliseconds = value if value > 1e12 else value * 1000
    return round(milliseconds) if 0 < milliseconds < _YEAR_9999_MS else None


@lru_cache(8)  # Each step of a record asks for its time.
def _time_in(text: str) -> int | None:
    if text[4:5] != "-" and _UNIX_TIME.fullmatch(text):
        return time_of(float(text))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    milliseconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
    return round(milliseconds) if 0 < milliseconds < _YEAR_9999_MS else None


def integer_of(value: object) -> int | None:
    """Read a whole number, which other tools also write as 12.0 or "12"."""
    if isinstance(value, str) and _INTEGER.fullmatch(value):
        value = int(value)
    is_whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole and isinstance(value, int | float) and abs(value) < _LARGEST_INTEGER else None


def dig(value: object, *path: str) -> object:
    """Follow a path of fields, any of which may be missing or of another type."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def list_of(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def objects_in(value: object) -> list[JsonObject]:
    return [item for item in list_of(value) if isinstance(item, dict)]


def first_text(value: object, *names: str) -> str:
    """Return the first of an object's fields that holds text."""
    if isinstance(value, dict):
        for name in names:
            if name in value and (text := text_of(value[name])):
                return text
    return ""
