"""Gemini from Google Takeout: a log of prompts with their answers, newest first, as JSON or as a web page."""

import hashlib
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import IO, NamedTuple

import msgspec
from msgspec.structs import replace

from contextsync.errors import SourceError
from contextsync.sources.exports.companions import Companions
from contextsync.sources.exports.html_text import text_of_html
from contextsync.sources.exports.takeout_page import cells
from contextsync.sources.exports.web import Turn, assemble, labelled, paragraphs, with_assets
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, list_of, objects_in, text_of, time_of
from sync_protocol.records import ConversationKey, Header

NAME, PRODUCT = "gemini", "Gemini"
UNREADABLE_TIME = "Gemini record with an unreadable time: choose the JSON format in Takeout"

_CHAT_LINK = re.compile(r"https://gemini\.google\.com/(?:u/\d+/)?app/(\w+)")
_PROMPTED = re.compile(r"Prompted\s")
_TIME_LINE = re.compile(r"^[^\n]{0,30}\d{4}[^\n]{0,8}\d:\d\d:\d\d[^\n]{0,20}$", re.MULTILINE)
_ENGLISH_TIME = re.compile(r"(.+\d(?: [AP]M)?) (?:(?:GMT|UTC)(?:([+-])(\d\d?)(?::?(\d\d))?)?|([A-Z]{3,4}))")
_FORMATS = ("%b %d, %Y, %I:%M:%S %p", "%d %b %Y, %H:%M:%S", "%b %d, %Y, %H:%M:%S")
# An English account's page writes the American zones thus. IST and other ambiguous names are left out.
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10}
_ZONES |= {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_ZONES |= {"SGT": 8, "HKT": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "AKST": -9, "AKDT": -8}


class _Exchange(NamedTuple):
    time: int
    prompt: str
    answer: str
    files: list[str]


@dataclass
class Activity:
    """Gathers records, since one chat's are spread through the log. Their text waits in a file with no name."""

    tally: Tally
    folder: str = ""
    """The name of the folder that records are now coming from. Their uploads lie in it."""
    _chats: dict[tuple[str, bool], list[int]] = field(default_factory=lambda: defaultdict(list))
    """Where each chat's exchanges start in the spool."""
    _uploads: set[str] = field(default_factory=set)
    _spool: IO[bytes] | None = None

    def add_record(self, record: JsonObject) -> None:
        answer = paragraphs(text_of_html(text_of(item.get("html"))) for item in objects_in(record.get("safeHtmlItem")))
        named = (text_of(name) or text_of(dig(name, "name")) for name in list_of(record.get("attachedFiles")))
        files = list(dict.fromkeys(filter(None, [*named, text_of(record.get("imageFile"))])))
        links = json.dumps([record.get("titleUrl"), record.get("details")])
        self._add(time_of(record.get("time")), text_of(record.get("title")), answer, files, links)

    def add_page(self, label: str, chunks: Iterator[bytes]) -> int:
        """Return how many of the page's records were Gemini's."""
        count = 0
        for cell in cells(label, chunks):
            if is_gemini(cell.product):
                time = _TIME_LINE.search(cell.content)
                prompt, answer = (cell.content[: time.start()], cell.content[time.end() :]) if time else ("", "")
                self._add(_english_time(time[0]) if time else None, prompt, answer.strip(), [], " ".join(cell.links))
                count += 1
        return count

    def conversations(self, companions: Companions) -> Iterator[Conversation]:
        found = companions.named(self._uploads)
        readers = {_file_id(name): file.contents for name, file in found.items()}
        for (name, is_linked), offsets in self._chats.items():
            # A folder may hold two Takeouts, which overlap.
            distinct = {(exchange.time, exchange.prompt): exchange for exchange in map(self._exchange_at, offsets)}
            exchanges = sorted(distinct.values(), key=lambda exchange: exchange.time)
            url = f"https://gemini.google.com/app/{name}" if is_linked else ""
            header = Header(url=url, created_at=exchanges[0].time, updated_at=exchanges[-1].time)
            if conversation := assemble(ConversationKey(NAME, name), header, _turns(exchanges)):
                yield with_assets(replace(conversation, is_excerpt=is_linked), readers.get)

    def close(self) -> None:
        if self._spool:
            with suppress(OSError):  # After a full disk, closing tries to write again.
                self._spool.close()

    def _exchange_at(self, offset: int) -> _Exchange:
        assert self._spool
        self._spool.seek(offset)
        return msgspec.json.decode(self._spool.readline(), type=_Exchange)

    def _set_aside(self, exchange: _Exchange) -> int:
        try:
            self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115 - close() ends it.
            offset = self._spool.tell()
            self._spool.write(msgspec.json.encode(exchange) + b"\n")
            self._spool.flush()
        except OSError as error:
            raise SourceError(
                f"Gemini's activity cannot be sorted in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or set TMPDIR."
            ) from error
        return offset

    def _add(self, time: int | None, title: str, answer: str, files: list[str], links: str) -> None:
        prompted = _PROMPTED.match(title.lstrip())
        if time is None:
            self.tally.skipped[UNREADABLE_TIME] += 1
        elif not prompted and not answer:
            self.tally.skipped["Gemini record that is not a prompt"] += 1
        else:
            # In another language the word for "Prompted" stays, since it is not known where it ends.
            prompt = title.strip()[prompted.end() if prompted else 0 :]
            link = _CHAT_LINK.search(links)
            own_id = hashlib.sha256(f"{time // 1000} {' '.join(prompt.split())}".encode()).hexdigest()[:32]
            exchange = _Exchange(time // 1000 * 1000, prompt, answer, files)
            self._chats[link[1] if link else own_id, bool(link)].append(self._set_aside(exchange))
            self._uploads.update(f"{self.folder}/{name}" for name in files)


def is_record(entry: JsonObject) -> bool:
    return "time" in entry and is_gemini(json.dumps([entry.get("header"), entry.get("products")]))


def is_gemini(product: str) -> bool:
    return "Gemini" in product or "Bard" in product


def _turns(exchanges: Iterable[_Exchange]) -> Iterator[Turn]:
    for time, prompt, answer, files in exchanges:
        text = paragraphs([prompt, *(labelled("attachment", name) for name in files)])
        yield Turn(f"{time}/prompt", "user", text, time, {_file_id(name): name for name in files})
        yield Turn(f"{time}/answer", "assistant", answer, time)


def _file_id(name: str) -> str:
    """Hash a file's name for its id, since ids are not redacted."""
    return hashlib.sha256(name.rpartition("/")[2].encode()).hexdigest()[:16]


def _english_time(line: str) -> int | None:
    """Never fall back on this machine's zone: the same record must have one id everywhere."""
    match = _ENGLISH_TIME.fullmatch(" ".join(line.replace("Sept ", "Sep ").split()))
    if not match or (match[5] and match[5] not in _ZONES):
        return None
    offset = timedelta(hours=_ZONES[match[5]] if match[5] else int(match[3] or 0), minutes=int(match[4] or 0))
    for form in _FORMATS:
        try:
            local = datetime.strptime(match[1], form).replace(tzinfo=UTC)
            return time_of((local + offset if match[2] == "-" else local - offset).isoformat())
        except (ValueError, OverflowError):
            continue
    return None
