"""Gemini from Google Takeout: a log of prompts with their answers, newest first, as JSON or as a web page."""

import codecs
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import NamedTuple

from contextsync.sources.exports.html_text import HtmlText, text_of_html
from contextsync.sources.exports.web import Turn, assemble, labelled, paragraphs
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
    """Gathers records, since one chat's are spread through the log."""

    tally: Tally
    _chats: dict[tuple[str, bool], list[_Exchange]] = field(default_factory=lambda: defaultdict(list))

    def add_record(self, record: JsonObject) -> None:
        answer = paragraphs(text_of_html(text_of(item.get("html"))) for item in objects_in(record.get("safeHtmlItem")))
        files = [text_of(name) or text_of(dig(name, "name")) for name in list_of(record.get("attachedFiles"))]
        links = json.dumps([record.get("titleUrl"), record.get("details")])
        self._add(time_of(record.get("time")), text_of(record.get("title")), answer, files, links)

    def add_page(self, chunks: Iterator[bytes]) -> int:
        """Return how many of the page's records were Gemini's."""
        page, first = _Page(), next(chunks, b"")
        for text in codecs.iterdecode(chain([first], chunks), json.detect_encoding(first), errors="replace"):
            page.feed(text)
        page.close()
        cells = [cell for cell in page.cells if is_gemini(cell.product)]
        for cell in cells:
            time = _TIME_LINE.search(cell.content)
            prompt, answer = (cell.content[: time.start()], cell.content[time.end() :]) if time else ("", "")
            self._add(_english_time(time[0]) if time else None, prompt, answer.strip(), [], " ".join(cell.links))
        return len(cells)

    def conversations(self) -> Iterator[Conversation]:
        for (name, is_linked), exchanges in self._chats.items():
            exchanges = sorted(exchanges, key=lambda exchange: exchange.time)
            url = f"https://gemini.google.com/app/{name}" if is_linked else ""
            header = Header(url=url, created_at=exchanges[0].time, updated_at=exchanges[-1].time)
            if conversation := assemble(ConversationKey(NAME, name), header, _turns(exchanges)):
                yield conversation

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
            if exchange not in (chat := self._chats[link[1] if link else own_id, bool(link)])[-1:]:
                chat.append(exchange)


def is_record(entry: JsonObject) -> bool:
    return "time" in entry and is_gemini(json.dumps([entry.get("header"), entry.get("products")]))


def is_gemini(product: str) -> bool:
    return "Gemini" in product or "Bard" in product


def _turns(exchanges: Iterable[_Exchange]) -> Iterator[Turn]:
    for time, prompt, answer, files in exchanges:
        yield Turn(
            f"{time}/prompt", "user", paragraphs([prompt, *(labelled("attachment", name) for name in files)]), time
        )
        yield Turn(f"{time}/answer", "assistant", answer, time)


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


@dataclass
class _Cell:
    product: str = ""
    content: str = ""
    links: list[str] = field(default_factory=list)


class _Page(HtmlText):
    """Each part of a record runs until the next one opens."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: list[_Cell] = []
        self._part = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        classes = (dict(attrs).get("class") or "").split()
        if part := next((name for name in ("outer-cell", "header-cell", "content-cell") if name in classes), ""):
            self._end_part()
            self._part = part if "mdl-typography--caption" not in classes else "caption"
            if part == "outer-cell":
                self.cells.append(_Cell())
        elif tag == "a" and self._part == "caption" and self.cells:
            self.cells[-1].links.append(dict(attrs).get("href") or "")
        super().handle_starttag(tag, attrs)

    def close(self) -> None:
        super().close()
        self._end_part()

    def _end_part(self) -> None:
        text = self.take()
        if self.cells and self._part == "header-cell":
            self.cells[-1].product = text
        elif self.cells and self._part == "content-cell":
            self.cells[-1].content = self.cells[-1].content or text
        elif self.cells and self._part == "caption":
            self.cells[-1].links.append(text)
