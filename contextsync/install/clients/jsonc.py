"""Edit JSON with comments by splicing its text, so that all else stays byte for byte. Bad JSON raises ValueError."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_TOKEN = re.compile(r'(?P<skip>\s+|//[^\r\n]*|/\*.*?\*/)|"(?:[^"\\]|\\.)*+"|[\w.+-]+|.', re.DOTALL)


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    """The index of its value's first token."""
    end: int
    comma: int | None


def parse(text: str) -> object:
    tokens = [token[0] for token in _tokens(text)]
    following = [*tokens[1:], ""]
    kept = [
        token for token, after in zip(tokens, following, strict=False) if not (token == "," and after in ("}", "]"))
    ]
    return json.loads(" ".join(kept)) if tokens else {}


def assign(text: str, path: Sequence[str], value: object) -> str:
    text = text if _tokens(text) else f"{text.rstrip()}\n{{}}\n".lstrip()
    tokens = _tokens(text)
    opening, depth, member = _descend(tokens, path)
    for name in reversed(path[depth + 1 :]):
        value = {name: value}
    first_indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    step, newline = first_indent[1] if first_indent else "  ", "\r\n" if "\r\n" in text else "\n"
    margin = newline + step * (depth + 1)
    written = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", margin)
    if member:
        return text[: tokens[member.value].start()] + written + text[member.end :]
    # Insert it first: adding it last could put a comma inside a trailing comment.
    at, is_alone = tokens[opening].end(), tokens[opening + 1][0] == "}"
    ending = (newline + step * depth if text[at] == "}" else "") if is_alone else ","
    return f"{text[:at]}{margin}{json.dumps(path[depth])}: {written}{ending}{text[at:]}"


def remove(text: str, path: Sequence[str]) -> str:
    tokens = _tokens(text)
    opening, _, member = _descend(tokens, path)
    if member is None:
        return text
    start = len(text[: member.start].rstrip())
    if "//" in text[text.rfind("\n", 0, start) + 1 : start]:  # The line break ends that comment.
        start = member.start
    if member.comma is not None:
        return text[:start] + text[member.end : member.comma] + text[member.comma + 1 :]
    comma = next((other.comma for other in reversed(list(_members(tokens, opening))) if other.comma), None)
    text = text[:start] + text[member.end :]
    return text if comma is None else text[:comma] + text[comma + 1 :]


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token["skip"]]


def _descend(tokens: list[re.Match[str]], path: Sequence[str]) -> tuple[int, int, _Member | None]:
    """Follow a path while it exists. Return the last object's opening token, its depth, and the final member."""
    opening = depth = 0
    while True:
        if tokens[opening][0] != "{":
            raise ValueError("an object was expected")
        member = {member.name: member for member in _members(tokens, opening)}.get(path[depth])
        if member is None or depth == len(path) - 1:
            return opening, depth, member
        opening, depth = member.value, depth + 1


def _members(tokens: list[re.Match[str]], opening: int) -> Iterator[_Member]:
    at = opening + 1
    while tokens[at][0] != "}":
        last, depth = at + 2, 0
        while depth := depth + (tokens[last][0] in ("{", "[")) - (tokens[last][0] in ("}", "]")):
            last += 1
        has_comma = tokens[last + 1][0] == ","
        comma = tokens[last + 1].start() if has_comma else None
        yield _Member(json.loads(tokens[at][0]), tokens[at].start(), at + 2, tokens[last].end(), comma)
        at = last + 1 + has_comma
