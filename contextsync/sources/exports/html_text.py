"""Turn an answer's HTML into text, keeping code as it was laid out and the addresses of links."""

import re
from html.parser import HTMLParser

from contextsync.sources.values import clean

_BREAKS = dict.fromkeys(("p", "div", "table", "blockquote", "ul", "ol", *(f"h{n}" for n in range(1, 7))), "\n\n")
_OPENINGS = _BREAKS | {"br": "\n", "tr": "\n", "li": "\n- ", "td": " | ", "th": " | ", "pre": "\n\n```\n"}
_CLOSINGS = _BREAKS | {"pre": "\n```\n\n"}


class HtmlText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._open: set[str] = set()
        self._link = ""

    def take(self) -> str:
        """Return the text so far, and start afresh."""
        text, self._pieces = "".join(self._pieces), []
        self._open.clear()
        parts = text.split("```")
        parts[::2] = [
            re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip(" ") for line in part.split("\n"))) for part in parts[::2]
        ]
        return clean("```".join(parts).strip())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._open.add(tag)
        self._pieces.append(_OPENINGS.get(tag, ""))
        if tag == "a":
            self._link = dict(attrs).get("href") or ""

    def handle_endtag(self, tag: str) -> None:
        self._open.discard(tag)
        if tag == "a" and self._link.startswith("http") and self._pieces[-1:] != [self._link]:
            self._pieces.append(f" ({self._link})")
        self._pieces.append(_CLOSINGS.get(tag, ""))

    def handle_data(self, data: str) -> None:
        if self._open.isdisjoint(("script", "style")):
            self._pieces.append(data if "pre" in self._open else re.sub(r"\s+", " ", data))


def text_of_html(html: str) -> str:
    parser = HtmlText()
    parser.feed(html)
    parser.close()
    return parser.take()
