"""Which parts an export should have, going by its manifests and its numbering."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from contextsync.base.text import decode
from contextsync.sources.exports import json_stream
from contextsync.sources.exports.containers import File, files_beside
from contextsync.sources.values import dig, list_of, objects_in

MANIFEST_NAME = re.compile(r"export_manifest\.json|manifest(-.*)?\.json")

_MAX_MANIFEST_BYTES = 16 << 20
_PART_NAME = re.compile(r"conversations[\w ()-]{0,60}\.(json|zip)")
_NUMBERED_PART = re.compile(r"(conversations-|.+-batch-|.+-part-)([0-9]{3,4})(?: ?\(\d+\))?(\.json|\.zip|)")


def listed_parts(file: File) -> list[str]:
    """Return the names of the chat files that a manifest lists; none if the file is no manifest."""
    text = decode(file.contents(_MAX_MANIFEST_BYTES) or b"")
    if not text.lstrip().startswith("{"):
        return []
    manifest = json_stream.decode(text)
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
    for part in filter(None, map(_NUMBERED_PART.fullmatch, present)):
        series, number, ending = part.groups()
        # The portal counts from 1, and may leave that number out.
        for earlier in range(2 if series.endswith("-part-") else 0, int(number)):
            expected.add(f"{series}{earlier:0{len(number)}}{ending or '.zip'}")
    held = {unpacked_name(re.sub(r" ?\(\d+\)(?=\.\w+$|$)", "", name)) for name in present}
    return sorted(name for name in expected if name not in present and unpacked_name(name) not in held)


def is_one_of_several(path: Path) -> bool:
    """Tell from its name, and from what lies beside it, whether a path is only one part of an export."""
    if path.name == "conversations.json":
        path = path.parent
    if not (part := _NUMBERED_PART.fullmatch(path.name)):
        return os.path.lexists(path.parent / f"{unpacked_name(path.name)}-part-0002.zip")
    if int(part[2]) or part[3] == ".json":
        return True
    beside = files_beside(path)
    listed = (name for file in beside if MANIFEST_NAME.fullmatch(file.place.name) for name in listed_parts(file))
    others = filter(None, map(_NUMBERED_PART.fullmatch, [*listed, *(file.place.name for file in beside)]))
    return any(other[1] == part[1] and other[2] != part[2] and other[3] != ".json" for other in others)
