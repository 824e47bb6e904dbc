"""Decode a JSON array one element at a time, so that memory follows the largest element.

`json` does the decoding, because the streaming parsers refuse or garble lone surrogates and NaN, and
cannot go on after a bad element. This module only finds where each element ends.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from contextsync.base.text import encoding_of

UNREADABLE = object()
"""Takes the place of an element that is malformed or nested too deeply."""

MAX_ELEMENT_CHARS = 1 << 29
"""A lost quote or bracket makes the rest of a file look like one element."""

_DECODER = json.JSONDecoder(strict=False)
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DELIMITER = re.compile(r"[ \t\r\n]*[,:\]}]")
# A string that the window cuts short still matches, so the scan never backtracks.
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*(?:"|(?P<cut>\\?)\Z)|[\[\]{},:]', re.DOTALL)
_OWN_LINES = re.compile(r'\s*\{ ?"contextsync":')
# The first line may be the bad one, but an array, an indented object and a web page are not lines.
_ONE_OBJECT_TO_A_LINE = re.compile(r'\s*+(?:\{ ?"|(?![\[<]|\{\s*\n)[^\n]*\n\s*+\{ ?")')


class LoneObject(dict[str, object]):
    """An object that stands outside any array."""


class BrokenJsonError(Exception):
    """The document as a whole cannot be read. The message completes a sentence about the file."""


def decode(text: str) -> object:
    """Decode one whole value, or return UNREADABLE."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return UNREADABLE


def elements(chunks: Iterable[bytes], wrapper_key: str, *, is_lines: bool = False) -> Iterator[object]:
    """Yield the elements of `[...]`, of `{wrapper_key: [...]}` or of JSON Lines, or else each lone object."""
    windows = as_text(iter(chunks))
    first = next(windows, "")
    if _OWN_LINES.match(first) or (is_lines and _ONE_OBJECT_TO_A_LINE.match(first)):
        yield from _lines(chain([first], windows))
        return
    cursor = _Cursor(chain([first], windows))
    match cursor.peek():
        case "[":
            yield from _array(cursor)
        case "{":
            while cursor.peek() == "{":
                yield from _object(cursor, wrapper_key)
        case "":
            raise BrokenJsonError("is empty")
        case "<":
            raise BrokenJsonError("is a web page, not an export")
        case _:
            raise BrokenJsonError("is neither a ZIP nor a JSON array or object")
    if cursor.peek():
        raise BrokenJsonError("is damaged: more text follows the end of its JSON")


def _lines(windows: Iterable[str]) -> Iterator[object]:
    """Here a bad line costs only itself, whatever quotes or brackets it lacks."""
    pieces: list[str] = []
    for window in chain(windows, "\n"):
        *ends, rest = window.replace("\r", "\n").split("\n")
        for end in ends:
            if line := "".join([*pieces, end]).strip("\ufeff \t\x1a"):
                yield LoneObject(value) if isinstance(value := decode(line), dict) else value
            pieces = []
        pieces.append(rest)
        _check_length(sum(map(len, pieces)))


def _check_length(length: int) -> None:
    if length > MAX_ELEMENT_CHARS:
        raise BrokenJsonError("has an entry of over 512 MiB, or lacks a closing quote or bracket")


def as_text(chunks: Iterator[bytes]) -> Iterator[str]:
    first = next(chunks, b"")
    return codecs.iterdecode(chain([first], chunks), encoding_of(first), errors="replace")


def _array(cursor: "_Cursor") -> Iterator[object]:
    for _ in cursor.items("[", "]"):
        yield cursor.take_value()


def _object(cursor: "_Cursor", wrapper_key: str) -> Iterator[object]:
    fields: dict[str, object] = {}
    is_wrapper = False
    for _ in cursor.items("{", "}"):
        key = cursor.take_value()
        cursor.expect(":")
        if key == wrapper_key and cursor.peek() == "[":
            is_wrapper = True
            yield from _array(cursor)
        else:
            fields[str(key)] = cursor.take_value()
    if not is_wrapper:
        yield LoneObject(fields)


class _Cursor:
    """A position in a text, of which only one window is in memory."""

    def __init__(self, windows: Iterator[str]) -> None:
        self._windows = windows
        self._window = ""
        self._at = 0

    def peek(self) -> str:
        """Skip white space and return the next character, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._window, self._at)):
            if not self._next_window():
                return ""
        self._at = found.start()
        return found[0]

    def expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise BrokenJsonError("is damaged: its JSON is malformed" if found else "is cut off")
        self._at += 1

    def items(self, opener: str, closer: str) -> Iterator[None]:
        """Stop at each item of an array or object, for the caller to take it."""
        self.expect(opener)
        while self.peek() != closer:
            yield
            if self.peek() != closer:
                self.expect(",")
        self.expect(closer)

    def take_value(self) -> object:
        self.peek()
        try:
            value, end = _DECODER.raw_decode(self._window, self._at)
        except (ValueError, RecursionError):
            pass
        else:
            # Without a delimiter in sight, this could be the first half of a number.
            if _DELIMITER.match(self._window, end):
                self._at = end
                return value
        return decode(self._take_text())

    def _take_text(self) -> str:
        pieces, length = [], 0
        for piece in self._pieces():
            pieces.append(piece)
            length += len(piece)
            _check_length(length)
        return "".join(pieces)

    def _pieces(self) -> Iterator[str]:
        """Follow strings and brackets to the value's delimiter, scanning each window once."""
        depth = 0
        # A prefix that restores the scanner's state, inside a string or an escape, for the next window.
        open_string = ""
        while True:
            text = open_string + self._window
            shift, open_string = len(open_string), ""
            for token in _TOKEN.finditer(text, self._at):
                mark = text[token.start()]
                if mark == '"':
                    if token["cut"] is not None:
                        open_string = '"' + token["cut"]
                elif mark in "[{":
                    depth += 1
                elif depth == 0:
                    start, self._at = self._at, token.start() - shift
                    yield self._window[start : self._at]
                    return
                elif mark in "]}":
                    depth -= 1
            yield self._window[self._at :]
            if not self._next_window():
                raise BrokenJsonError("is cut off, or lacks a closing quote or bracket")

    def _next_window(self) -> bool:
        self._window, self._at = next(self._windows, ""), 0
        return bool(self._window)
