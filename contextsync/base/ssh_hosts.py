"""Follow a host's alias in ~/.ssh/config. `ssh -G` would run the commands in that file's Match lines."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from contextsync.base.text import decode

_SETTING = re.compile(r"^[ \t]*(host|hostname|match|include)(?:[ \t]*=|[ \t])([^#\n]*)", re.IGNORECASE | re.MULTILINE)
_DEEPEST_INCLUDE = 4


def host_behind(alias: str) -> str:
    applies = True
    for name, values in _settings("config", _DEEPEST_INCLUDE):
        if name == "hostname" and applies and values:
            return values[0].lower().replace("%h", alias)
        if name != "hostname":
            matching = [pattern for pattern in values if fnmatchcase(alias, pattern.lower().lstrip("!"))]
            applies = name == "host" and bool(matching) and not any(pattern[0] == "!" for pattern in matching)
    return alias


def _settings(pattern: str, depth: int) -> Iterator[tuple[str, list[str]]]:
    folder = os.path.expanduser("~/.ssh")
    for path in sorted(glob.glob(os.path.expanduser(pattern), root_dir=folder)) if depth else ():
        with suppress(OSError), open(os.path.join(folder, path), "rb") as file:
            for name, rest in _SETTING.findall(decode(file.read())):
                values = rest.replace('"', "").split()
                if name.lower() == "include":
                    yield from (setting for value in values for setting in _settings(value, depth - 1))
                else:
                    yield name.lower(), values
