"""Turn chat text into HTML that can do nothing: no tag of the text's own survives, and no picture is fetched."""

from collections.abc import Sequence
from functools import cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_LONGEST_MARKDOWN = 200_000
_LONGEST_HIGHLIGHTED = 20_000


def render(text: str) -> str:
    if len(text) > _LONGEST_MARKDOWN:
        return f"<pre>{escape(text)}</pre>"
    return str(_markdown().render(text))


def as_typed(text: str) -> str:
    """Render a person's turn as plain text, since its stars, underscores and indentation are not Markdown."""
    linkify, pieces, position = _markdown().linkify, [], 0
    for link in (linkify and len(text) <= _LONGEST_MARKDOWN and linkify.match(text)) or ():
        if _markdown().validateLink(link.url):
            anchor = f'<a href="{escape(link.url)}" target="_blank" rel="noopener noreferrer">{escape(link.raw)}</a>'
            pieces += [escape(text[position : link.index]), anchor]
            position = link.last_index
    return f'<div class="typed">{"".join(pieces)}{escape(text[position:])}</div>'


@cache
def _markdown() -> MarkdownIt:
    markdown = _Markdown(
        "js-default", {"html": False, "breaks": True, "linkify": True, "highlight": _highlighted}
    ).disable("image")
    assert markdown.linkify
    markdown.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # Do not link bare names such as setup.py.
    for cell in ("th_open", "td_open"):
        markdown.add_render_rule(cell, _cell)
    markdown.add_render_rule("link_open", _link)
    return markdown


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return url.lower().startswith(("http://", "https://"))


def _link(renderer: Any, tokens: Sequence[Token], index: int, options: object, environment: object) -> str:
    tokens[index].attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return str(renderer.renderToken(tokens, index, options, environment))


def _cell(renderer: Any, tokens: Sequence[Token], index: int, options: object, environment: object) -> str:
    """Align a table cell by class, since the page's content security policy forbids inline styles."""
    if style := tokens[index].attrs.pop("style", None):
        tokens[index].attrs["class"] = str(style).partition(":")[2]
    return str(renderer.renderToken(tokens, index, options, environment))


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """Return nothing to have the code escaped as it is."""
    try:
        lexer = get_lexer_by_name(language) if language and len(code) < _LONGEST_HIGHLIGHTED else None
    except ClassNotFound:
        return ""
    # The "raw" lexer reads tokens, not code.
    return highlight(code, lexer, HtmlFormatter(nowrap=True)) if lexer and language.lower() != "raw" else ""
