"""What the person typed, told apart from all else that Claude Code files under `user`.

A tag that is never closed is the person's own text. Everything here takes linear time.
"""

import re
from collections import Counter

_NOTICES = (
    "[Request interrupted",
    "Stop hook feedback:",
    "This session is being continued from a previous conversation",
)
_OUTPUT_TAG = re.compile(r"<(local-command-|(?:task|agent|bash)-notification>|bash-(?:input|stdout|stderr)>)")
FROM_AN_AGENT = re.compile(
    r"\s*(?:[^\n<]{0,80}:\s*)?<((?:teammate|agent|cross-session)-message)\b[^>]*>.*</\1>", re.DOTALL
)
_INJECTED_TAG = re.compile(r"(</?(?:system-reminder|ide_opened_file|ide_selection)>)")


def typed_text(text: str) -> str:
    """Return the person's part of a user text, which may be nothing."""
    if "</" in text:
        text = _without_injected(text)
    start = text.lstrip()
    if start.startswith(_NOTICES):
        return ""
    if (tag := _OUTPUT_TAG.match(start)) and f"</{tag[1]}" in text:
        return ""
    if start.startswith(("<command-name>", "<command-message>")) and "</command-" in text:
        return _slash_command(text)
    return text


def _without_injected(text: str) -> str:
    """Cut from each closing tag back to the nearest opening one, so that an earlier mention survives."""
    pieces = _INJECTED_TAG.split(text)
    kept: list[str] = []
    counts: Counter[str] = Counter()
    for index, piece in enumerate(pieces):
        opening = piece.replace("/", "", 1)
        if index % 2 and piece != opening and counts[opening]:
            while (cut := kept.pop()) != opening:
                counts[cut] -= 1
            counts[opening] -= 1
        else:
            kept.append(piece)
            counts[piece] += 1
    return text if len(kept) == len(pieces) else "".join(kept).strip()


def _slash_command(text: str) -> str:
    """Without arguments, a command such as /clear says nothing worth finding."""
    name = _element(text, "command-name") or _element(text, "command-message")
    arguments = _element(text, "command-args")
    return f"/{name.removeprefix('/')} {arguments}" if arguments else ""


def _element(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
