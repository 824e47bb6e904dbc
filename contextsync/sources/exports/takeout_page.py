"""The records of Takeout's activity page, one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from html.parser import HTMLParser

from contextsync.errors import SourceError
from contextsync.sources.exports.containers import DOWNLOAD_AGAIN
from contextsync.sources.exports.html_text import text_of_html
from contextsync.sources.exports.json_stream import as_text


@dataclass
class Cell:
    product: str = ""
    content: str = ""
    links: list[str] = field(default_factory=list)


def cells(label: str, chunks: Iterator[bytes]) -> Iterator[Cell]:
    page = _Page()
    for text in as_text(chunks):
        page.feed(text)
        yield from page.cells[:-1]
        del page.cells[:-1]
    page.close()
    if page.open_divs > 0:
        raise SourceError(f"{label} is cut off. {DOWNLOAD_AGAIN}")
    yield from page.cells


class _Page(HTMLParser):
    """Each part of a record runs until the next one opens."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: list[Cell] = []
        self.open_divs = 0
        self._part = ""
        self._html: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.open_divs += tag == "div"
        classes = (dict(attrs).get("class") or "").split()
        if part := next((name for name in ("outer-cell", "header-cell", "content-cell") if name in classes), ""):
            self._end_part()
            self._part = part if "mdl-typography--caption" not in classes else "caption"
            if part == "outer-cell":
                self.cells.append(Cell())
        elif tag == "a" and self._part == "caption" and self.cells:
            self.cells[-1].links.append(dict(attrs).get("href") or "")
        self._html.append(self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        self.open_divs = 0 if tag in ("body", "html") else self.open_divs - (tag == "div")
        self._html.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        self._html.append(escape(data))

    def close(self) -> None:
        super().close()
        self._end_part()

    def _end_part(self) -> None:
        text, self._html = text_of_html("".join(self._html)), []
        if self.cells and self._part == "header-cell":
            self.cells[-1].product = text
        elif self.cells and self._part == "content-cell":
            self.cells[-1].content = self.cells[-1].content or text
        elif self.cells and self._part == "caption":
            self.cells[-1].links.append(text)
