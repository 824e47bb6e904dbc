"""The English time words in a query. They steer the ranking, and never filter."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from contextsync.base.times import DAY, calendar_period

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMBERS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))  # noqa: SIM905
_NUMBERS |= {"a": 1, "a couple of": 2, "a few": 3, "few": 3, "couple of": 2}
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}

_MONTH = "(?P<month>" + "|".join(f"{name}|{name[:3]}" for name in _MONTHS) + r")\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>20\d\d)\b"
_AMOUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)}) (?P<unit>day|week|month|year)s?"

_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?P<year>20\d\d)-(?P<month>\d\d)-(?P<day>\d\d)\b",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|last|this|from|of|early|late) {_MONTH}",
        rf"\b(?:in|during|from) {_YEAR}",
    )
]
_RELATIVE = re.compile(
    rf"\b(?:(?P<near>today|yesterday|last night|this morning)|(?P<recent>(?:last|past) )?{_AMOUNT}(?(recent)| ago)"
    rf"|(?P<which>last|past|this|on) (?P<span>weekend|week|month|year|{'|'.join(_WEEKDAYS)}))\b",
    re.IGNORECASE,
)
_LATEST = re.compile(r"\b(?:latest|newest|most recent(?:ly)?|recent(?:ly)?|lately|last time)\b", re.IGNORECASE)

Period = tuple[int, int]


class Timing(NamedTuple):
    period: Period | None = None
    wants_latest: bool = False


def timing_of(text: str, now: int) -> tuple[Timing, str]:
    """Also return the text without its relative time words, which say nothing of what was written."""
    text, latest = _LATEST.subn(" ", text)
    today = datetime.fromtimestamp(now / 1000, UTC).astimezone()
    for pattern in _DATES:
        if (date := pattern.search(text)) and (period := _date(date, today)):
            return Timing(period, latest > 0), text
    if relative := _RELATIVE.search(text):
        return Timing(_relative(relative, today), latest > 0), text.replace(relative[0], " ")
    return Timing(None, latest > 0), text


def _date(match: re.Match[str], today: datetime) -> Period | None:
    fields = match.groupdict()
    day = int(fields["day"]) if fields.get("day") else None
    month = None
    if name := fields.get("month"):
        short_names = [month[:3] for month in _MONTHS]
        month = int(name) if name.isdigit() else short_names.index(name[:3].lower()) + 1 if name.isascii() else 0
    # Without a year, a date is its latest occurrence.
    year = int(fields.get("year") or today.year - ((month or 0, day or 0) > (today.month, today.day)))
    try:
        return calendar_period(year, month, day)
    except ValueError:
        return None


def _relative(match: re.Match[str], today: datetime) -> Period | None:
    if not match[0].isascii():  # Ignoring case also lets in letters such as the dotless i.
        return None
    midnight, tomorrow = calendar_period(today.year, today.month, today.day)

    def days_back(first: int, last: int) -> Period:
        return midnight - first * DAY, tomorrow - last * DAY

    if near := match["near"]:
        return days_back(1, 1) if near.lower() in ("yesterday", "last night") else days_back(0, 0)
    if count := match["count"]:
        unit = _UNIT_DAYS[match["unit"].lower()]
        days = unit * (int(count) if count.isdigit() else _NUMBERS[count.lower()])
        return days_back(days, 0) if match["recent"] else days_back(days + unit // 2, days - unit // 2)
    which, span = match["which"].lower(), match["span"].lower()
    if span in _WEEKDAYS or span == "weekend":
        back = (today.weekday() - (6 if span == "weekend" else _WEEKDAYS.index(span)) - 1) % 7 + 1
        return days_back(back + (span == "weekend"), back)
    elapsed = {"week": today.weekday(), "month": today.day - 1, "year": today.timetuple().tm_yday - 1}[span]
    if which == "last":
        # People mean either the previous calendar week, or some seven days ago.
        return days_back(elapsed + _UNIT_DAYS[span], min(elapsed + 1, _UNIT_DAYS[span] // 2))
    return days_back(elapsed if which == "this" else _UNIT_DAYS[span], 0)
