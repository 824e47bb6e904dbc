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


@cache
def _markdown() -> MarkdownIt:
    markdown = _Markdown("js-default", {"html": False, "breaks": True, "highlight": _highlighted}).disable("image")
    markdown.add_render_rule("link_open", _link)
    return markdown


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return url.lower().startswith(("http://", "https://"))


def _link(renderer: Any, tokens: Sequence[Token], index: int, options: object, environment: object) -> str:
    tokens[index].attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return str(renderer.renderToken(tokens, index, options, environment))


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """Return nothing to have the code escaped as it is."""
    try:
        lexer = get_lexer_by_name(language) if language and len(code) < _LONGEST_HIGHLIGHTED else None
    except ClassNotFound:
        return ""
    # The "raw" lexer reads tokens, not code.
    return highlight(code, lexer, HtmlFormatter(nowrap=True)) if lexer and language.lower() != "raw" else ""
