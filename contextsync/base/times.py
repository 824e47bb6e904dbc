"""Times as the library keeps them, milliseconds since 1970, and as people type them."""

import re
import time
from datetime import UTC, datetime, timedelta

from contextsync.errors import UsageError

DAY = 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPAN = re.compile(
    r"(?:last |past )?(\d{1,4}) ?(h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|m(?:o|onths?)?|y(?:ears?)?)(?: ago)?"
)
_SPAN_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMED = re.compile(rf"(?:(this|last) )?((?<= )(?:week|month|year)|{'|'.join(_WEEKDAYS)})")
_CALENDAR = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?")


def now() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else _EPOCH + timedelta(milliseconds=milliseconds)


def to_milliseconds(moment: datetime) -> int:
    """A time without a zone is local."""
    return round(moment.timestamp() * 1000)


def calendar_period(year: int, month: int | None = None, day: int | None = None) -> tuple[int, int]:
    """Return the first millisecond of a local year, month or day, and the first after it."""
    start = datetime(year, 1 if month is None else month, 1 if day is None else day)  # noqa: DTZ001
    if day:
        end = start + timedelta(days=1)
    elif month:
        end = (start + timedelta(days=31)).replace(day=1)
    else:
        end = start.replace(year=year + 1)
    return to_milliseconds(start), to_milliseconds(end)


def period_of(value: str | datetime, name: str) -> tuple[int, int]:
    """Read the value of `since` or `until`. A date is a whole day, and a span counts back from now."""
    if isinstance(value, datetime):
        return to_milliseconds(value), to_milliseconds(value) + 1
    text = re.sub(r"^(?:the )?(?:an?|past(?! \d)) ", "1 ", " ".join(value.lower().split()))
    try:
        if span := _SPAN.fullmatch(text):
            moment = now() - round(int(span[1]) * _SPAN_DAYS[span[2][0]] * DAY)
            return moment, moment
        if text in ("today", "yesterday"):
            day = datetime.now().astimezone().date() - timedelta(days=1 if text == "yesterday" else 0)
            return calendar_period(day.year, day.month, day.day)
        if named := _NAMED.fullmatch(text):
            return _named_period(named[2], is_last=named[1] != "this")
        if date := _CALENDAR.fullmatch(text):
            return calendar_period(*(int(part) for part in date.groups() if part))
        return period_of(datetime.fromisoformat(text.upper()), name)
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{value!r} is not a time for {name}. Give a date (2026-03-14, 2026-03), a date and time "
            "(2026-03-14T09:30), a span (12h, 7d, 2w, 3m, 1y), today, yesterday, a weekday or last week."
        ) from None


def _named_period(name: str, *, is_last: bool) -> tuple[int, int]:
    today = datetime.now().astimezone().date()
    if name == "year":
        return calendar_period(today.year - 1 if is_last else today.year)
    if name == "month":
        return calendar_period(*(today.replace(day=1) - timedelta(days=1 if is_last else 0)).timetuple()[:2])
    if name == "week":
        first = today - timedelta(days=today.weekday(), weeks=1 if is_last else 0)
        last = first + timedelta(days=6)
    else:
        first = last = today - timedelta(days=(today.weekday() - _WEEKDAYS.index(name) - 1) % 7 + 1)
    return calendar_period(*first.timetuple()[:3])[0], calendar_period(*last.timetuple()[:3])[1]


def age(moment: datetime) -> str:
    """Say roughly how long ago something was."""
    seconds = (now() - to_milliseconds(moment)) / 1000
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) >= 1:
            return f"{count} {unit}{'s' if count > 1 else ''} ago"
    return "just now"
