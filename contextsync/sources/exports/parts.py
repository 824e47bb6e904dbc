"""Which parts an export should have, going by its manifests and its numbering."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from contextsync.sources.exports.containers import File
from contextsync.sources.exports.json_stream import decode
from contextsync.sources.values import dig, list_of, objects_in

MANIFEST_NAME = re.compile(r"export_manifest\.json|manifest-.*\.json")

_MAX_MANIFEST_BYTES = 16 << 20
_PART_NAME = re.compile(r"conversations[\w ()-]{0,60}\.(json|zip)")
_NUMBERED_PART = re.compile(r"conversations-([0-9]{3})\.(json|zip)")


def listed_parts(file: File) -> list[str]:
    """Return the names of the chat files that a manifest lists; none if the file is no manifest."""
    if file.size() > _MAX_MANIFEST_BYTES:
        return []
    data = file.head(_MAX_MANIFEST_BYTES)
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.lstrip().startswith("{"):
        return []
    manifest = decode(text)
    chatgpt = list_of(dig(manifest, "logical_files", "conversations.json", "files"))
    # Claude's entries also hold download addresses, which are credentials: take nothing but the name.
    claude = [entry.get("filename") for entry in objects_in(dig(manifest, "data_files"))]
    names = (PurePosixPath(name).name for name in chatgpt + claude if isinstance(name, str))
    return sorted({name for name in names if _PART_NAME.fullmatch(name)})


def unpacked_name(part: str) -> str:
    """Some browsers replace a downloaded ZIP with a folder of this name."""
    return part.removesuffix(".zip")


def missing_parts(listed: Iterable[str], present: set[str]) -> list[str]:
    """Return the parts that are listed, or numbered below one that is present, but not present."""
    expected = set(listed)
    for name in present:
        if part := _NUMBERED_PART.fullmatch(name):
            expected.update(f"conversations-{number:03}.{part[2]}" for number in range(int(part[1])))
    return sorted(name for name in expected if name not in present and unpacked_name(name) not in present)
