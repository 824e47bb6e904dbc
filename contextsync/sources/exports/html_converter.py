"""markdownify, set to keep code as it was laid out and the addresses of links."""

from typing import Any

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from contextsync.base.text import storable


class _Converter(MarkdownConverter):
    def convert_a(self, el: Any, text: str, parent_tags: set[str]) -> str:
        link = el.get("href") or ""
        return f"{text} ({link})" if link.startswith("http") and link != text else text

    def convert_br(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return f"\n{text}"


# Words stay bare and unescaped: they are searched, and the id of a Takeout chat can be a hash of them.
_CONVERTER = _Converter(
    strip=["b", "strong", "i", "em", "code", "img", "video"],
    bullets="-",
    heading_style="atx",
    escape_asterisks=False,
    escape_underscores=False,
    wrap=True,
    wrap_width=None,
)


def convert(html: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    text = _CONVERTER.convert_soup(page)
    page.decompose()  # Its cycles would otherwise pile up until the next collection.
    return storable(text.replace("\xa0", " ").strip())
