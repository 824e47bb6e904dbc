"""Turn ChatGPT's citation markers and document fences into the prose that the user saw.

Each pattern stops at the next opener, so text full of unclosed markers still takes linear time.
"""

import re
from collections.abc import Iterator, Mapping

from contextsync.sources.exports.json_stream import decode
from contextsync.sources.values import list_of, objects_in, text_of

_SEPARATOR = "\ue202"
_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201")
# A stopped answer can end inside a marker. Take its name and source ids, but none of the prose after it.
_MARKER_REMAINS = re.compile(r"\ue200[a-z_]*(?:\ue202(?:turn\d*[a-z]*\d*|L\d+(?:-L\d+)?))*|[\ue201-\ue20f]", re.ASCII)
# Chinese and Japanese prose uses these brackets too; only the dagger makes them a citation.
_DAGGER_CITATION = re.compile("【[^【】†\n]*†[^【】\n]*】")
_CITATIONS = {"cite", "filecite"}


def without_markers(text: str, references: object = None) -> str:
    """Drop citations, and replace other markers with the words that they stand for."""
    if text.isascii():
        return text
    alternatives = {
        text_of(reference.get("matched_text")): text_of(reference.get("alt")) for reference in objects_in(references)
    }
    text = _MARKER.sub(lambda marker: _words_for(marker, alternatives), text)
    return _DAGGER_CITATION.sub("", _MARKER_REMAINS.sub("", text))


def _words_for(marker: re.Match[str], alternatives: Mapping[str, str]) -> str:
    kind, _, payload = marker[1].partition(_SEPARATOR)
    if kind in _CITATIONS:
        return ""
    if kind == "entity":
        match list_of(decode(payload)):
            case [_, str(name), *_]:
                return text_of(name)
    return _MARKER.sub("", alternatives.get(marker[0], ""))


def without_writing_fences(text: str) -> str:
    """Keep an inline document, but not the lines that open and close it."""
    return "\n".join(_unfenced_lines(text)) if ":::writing" in text else text


def _unfenced_lines(text: str) -> Iterator[str]:
    inside = False
    for line in text.split("\n"):
        bare = line.strip()
        if bare == ":::writing" or (bare.startswith(":::writing{") and bare.endswith("}")):
            inside = True
        elif inside and bare == ":::":
            inside = False
        else:
            yield line
