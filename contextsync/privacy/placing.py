"""Turn folders and traces into places, while the folders can still be looked at and before redaction hides any."""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

from msgspec.structs import replace

from contextsync.base.folders import folders_below
from contextsync.base.memory_files import may_be_memory, memory_hash
from contextsync.base.projects import (
    ancestors,
    claude_slug,
    is_home,
    is_path,
    is_unreadable,
    portable_path,
    project_of,
    repository_of,
    worktrees_of,
)
from contextsync.base.remotes import remote_name
from contextsync.privacy.matching import WILDCARD, fits, rule_key
from contextsync.privacy.spelling import normal
from contextsync.privacy.traces import Traces
from contextsync.privacy.verdict import UNREADABLE, Evidence, Place, exact_key, key
from sync_protocol.merge import REDACTION_MARKER

_USUAL_BRANCHES = ("", "HEAD", "main", "master", "trunk", "develop")
_FILE_NAME = re.compile(r"/[^/]*\.\w{1,6}$")
_SYSTEM_FOLDER = re.compile(
    r"(?:/(?:dev|proc|sys|usr|s?bin|lib\w*|etc|opt|tmp|var|private|run|nix|System|Library|Applications)"
    r"|[A-Z]:/(?:Windows|Program Files[^/]*))(?:/|$)"
)
_ANY_HOME = r"(?:~|(?:[A-Z]:)?/(?:home|Users)/[^/]+)/"
_TOOLCHAIN = re.compile(
    rf"(?:{_ANY_HOME}(?:\.(?:cache|cargo|nvm|\w+env|asdf|oh-my-zsh|claude/plugins|config/(?:git|opencode)"
    r"|local/share/(?:uv|mise|pnpm|virtualenvs|opencode))|go/(?:pkg|bin)|(?:miniconda|anaconda|miniforge|micromamba)3?"
    r"|Library/(?:Caches|Developer|Python)|AppData/Local/(?:Temp|Programs))|/opt/homebrew|/home/linuxbrew)"
    r"(?!/worktrees?/)(?:/|$)"
)
# Most hidden folders belong to tools. These hold what people write.
_HIDDEN = re.compile(rf"{_ANY_HOME}\.(?!(?:config|local/share|ssh|gnupg|aws|password-store)(?:/|$))")
_GEMINI_PROJECT = re.compile(r".*/\.gemini/tmp/[^/]+(?=/chats)")
_USER_FOLDER = re.compile(r"/(?:home|Users)/[^/]+")
_CLAUDE_PROJECT = re.compile(r"/\.claude/projects/([^/]+)")
_FORGE = re.compile(r"git|bitbucket|codeberg|azure")
_MARKER = re.compile(r"\[REDACTED:[a-z-]+\]")
_NOWHERE = Place()
_LONGEST_PATH, _MOST_MATCHES = 1000, 200


class Placer:
    """Remembers what it finds on disk, so make one for each import.

    A touched place keeps no label for a pattern to match later, so it gets the key of each of the `patterns` that fits.
    """

    def __init__(self, redact: Callable[[str], str], patterns: Sequence[str] = ()) -> None:
        self._redact, self._patterns = redact, patterns
        self.home, self._place = cache(self._home), cache(self._plain_place)
        self._touched, self._identity, self._entries = cache(self._touched_place), cache(_identity), cache(_entries)
        self._project, self._remote = cache(project_of), cache(self._remote_place)
        self._folded_entries = cache(lambda folder: Counter(map(str.casefold, self._entries(folder))))
        self._below = cache(_projects_below)
        self._at_path = lru_cache(20_000)(self._places_at)

    def touched(self, traces: Traces, folder: str, branch: str = "") -> dict[Place, int]:
        """Return each place, with the time when it was first touched."""
        paths = list(traces.paths.items())
        mentioned = ((_absolute(path, folder), time) for path, time in traces.mentions.items())
        paths += [(p, time) for p, time in mentioned if os.path.lexists(p) or os.path.isdir(_FILE_NAME.sub("", p))]
        for start, words in traces.words.items():
            names = words.keys() & self._entries(_absolute(start, folder))
            paths += [(posixpath.join(start, name), words[name]) for name in names]
        for path, time in traces.swept.items():
            if (top := _absolute(path, folder)) != "/":
                paths += [(below, time) for below in self._below(top)]
        was_checkout = branch not in ("", "HEAD") and not os.path.isdir(folder)
        found = [(place, time) for path, time in paths for place in self._at_path(path, folder, was_checkout)]
        for path, time in traces.printed.items():
            if os.path.lexists(path := _absolute(path, folder)):
                places = self._at_path(path, folder, was_checkout)
                found += [(Place(hints=_sorted((*place.names, *place.hints))), time) for place in places]
        for path, time in paths:
            if may_be_memory(path):
                with suppress(OSError, ValueError, RuntimeError):
                    found.append((Place(hints=(key("memory", memory_hash(Path(_absolute(path, folder)))),)), time))
        found += [(self._remote(address), time) for address, time in traces.remotes.items()]
        return {place: time for place, time in sorted(found, key=itemgetter(1), reverse=True) if place != _NOWHERE}

    def checkouts_in(self, folder: str) -> list[Place]:
        """Describe a folder and the repositories below it, so that a rule for it reaches their worktrees and clones."""
        below = (str(path) for path in folders_below(Path(folder)) if os.path.exists(path / ".git"))
        return [self.home(path) for path in (folder, *below)] if os.path.isdir(folder) else []

    def unlabelled(self, place: Place, *, surely: bool = False) -> Place:
        names = [rule_key(pattern) for pattern in self._patterns if fits(pattern, place, surely=True)]
        hints = [rule_key(pattern) for pattern in self._patterns if fits(pattern, place, surely=surely)]
        return Place((), (*place.names, *names), (*place.hints, *hints), place.reach)

    def _home(self, folder: str, branch: str = "", remote: str = "") -> Place:
        place, project = self._place(folder, remote), self._project(folder, remote)
        parent, _, name = (root := portable_path(project.folder)).rpartition("/")
        hints, reach = list(place.hints), list[str]()
        if folder and not is_home(project.folder) and root != "/":
            reach += [key("under", portable_path(tree)) for tree in (root, *worktrees_of(project.folder))]
            reach += [*self._identity(root), *_name_keys("called", project.name), key("called", name)]
            reach += [key("worktree", name), key("beside", parent), *_remote_keys(*project.remotes)]
            reach += [_claude_key(folder), _claude_key(project.folder)]
            if not os.path.isdir(folder):
                # A deleted worktree leaves only its name, such as payroll-fix, and a branch beside its repository.
                stems = [
                    stem for cut in re.finditer(r"[-_. ]", name) for stem in (name[: cut.start()], name[cut.end() :])
                ]
                hints += [key(kind, stem) for stem in stems for kind in ("name", "worktree")]
                hints += [] if branch in _USUAL_BRANCHES else [key("beside", parent)]
        return Place(tuple(map(self._redact, place.labels)), place.names, _sorted(hints), _sorted(reach))

    def _plain_place(self, folder: str, remote: str = "") -> Place:
        project, above = self._project(folder, remote), ancestors(folder)
        name = portable_path(project.folder).rpartition("/")[2] if folder else ""
        names = [
            *_name_keys("name", project.name),
            *(key("name", alias) for alias in project.aliases),
            *_name_keys("name", name),
        ]
        names += [
            key("under", path) for path in (above if project.folder == folder else above + ancestors(project.folder))
        ]
        hints = [*_part_keys(above), *(mark for path in above for mark in self._identity(path))]
        hints += _remote_keys(*project.remotes)
        hints += [mark for path in above if self._has_twin(path) for mark in (key("twin", path), exact_key(path))]
        if is_unreadable(folder):
            hints.append(UNREADABLE)
        for other in set(project.remotes) - {project.remote}:
            hints += [key("name", other), *self.unlabelled(Place((other,))).hints]
        if re.search(r"worktrees/|workspaces/", project.folder.replace("\\", "/")) and not os.path.isdir(folder):
            hints.append(key("worktree", name))
        return Place((project.name, folder and portable_path(folder)), _sorted(names), _sorted(hints))

    def _has_twin(self, path: str) -> bool:
        """Whether a folder has a neighbour whose name differs only in letter case."""
        parent, name = posixpath.split(os.path.expanduser(path))
        return self._folded_entries(parent)[name.casefold()] > 1

    def _places_at(self, path: str, home: str, was_checkout: bool) -> list[Place]:
        paths = [path := _absolute(path, home)]
        if kept_for := _GEMINI_PROJECT.match(path):
            with suppress(OSError, ValueError):
                paths.append(Path(kept_for[0], ".project_root").read_text("utf-8").strip())
        # A wildcard straight after the root is a comment's /* or a regular expression.
        is_code = WILDCARD.search(path.lstrip("/").partition("/")[0])
        if not is_code and (WILDCARD.search(posixpath.dirname(path)) or path.endswith("*")):
            with suppress(OSError, ValueError, re.error):
                paths += islice(glob.iglob(_FILE_NAME.sub("", path)), _MOST_MATCHES)
        with suppress(OSError, ValueError):  # A link may lead out of a shared folder.
            paths += {os.path.realpath(found).replace("\\", "/") for found in paths if os.path.lexists(found)} - {
                *paths
            }
        return [
            self._touched(folder, home, was_checkout)
            for path in filter(is_path, paths)
            for folder in self._folders(path, home)
        ]

    def _folders(self, path: str, home: str) -> Iterator[str]:
        """Yield a path's folder, or the path itself unless it is known to be a file."""
        folder, name = posixpath.split(path)
        if name in self._entries(folder):
            yield path if os.path.isdir(path) or self._is_above(folder, home) else folder
        else:
            is_file = _FILE_NAME.search(path) and (path.startswith(f"{home}/") or self._entries(folder))
            yield folder if is_file and not self._is_above(folder, home) else path

    def _is_above(self, folder: str, home: str) -> bool:
        """A session may list the folders above its project. A file in one is a place of its own."""
        root = self._project(home).folder.replace("\\", "/")
        return root.startswith(f"{folder.rstrip('/')}/")

    def _touched_place(self, folder: str, home: str, was_checkout: bool) -> Place:
        own, own_root, root = self._place(home), self._project(home).folder, self._project(folder).folder
        is_legible = (
            REDACTION_MARKER.rstrip(":") not in folder
        )  # A stored path may be the session's own, partly hidden.
        slug = _CLAUDE_PROJECT.search(folder)
        if slug and is_legible and key("claude", slug[1]) not in map(_claude_key, (home, own_root)):
            return Place(names=(key("claude", slug[1]),))
        is_checkout, is_personal = os.path.lexists(f"{root}/.git"), is_legible and _is_personal(folder, home)
        is_own = _is_within(folder, home) and (not is_checkout or root == own_root)
        place, top = self._place(folder), folder.lstrip("/").partition("/")[0]
        if is_in_own_checkout := _is_within(folder, own_root) and (root == own_root if is_checkout else was_checkout):
            # Its own src/payroll is not the project of that name.
            paths = tuple(key("under", path) for path in ancestors(folder))
            place = Place(place.labels, paths, tuple(self._identity(portable_path(folder))))
        place = self.unlabelled(place, surely=is_in_own_checkout)
        is_free = is_own or is_in_own_checkout or _is_within(home, folder) or _TOOLCHAIN.match(portable_path(folder))
        if is_free or not (is_checkout or is_personal):
            route = [] if os.path.lexists(f"/{top}") else [key("name", top)]  # As in /api/users.
            return Place(hints=_sorted({*place.names, *place.hints}.difference(own.names, own.hints, route)))
        return place

    def _remote_place(self, address: str) -> Place:
        if ":" not in address:
            fitting = [rule_key(p) for p in self._patterns if "/" in p and fits(p, Place((address,)), surely=False)]
            return Place(hints=(key("name", address), key("called", address), *fitting))
        parts = remote_name(address).split("/")
        # A link may lead to a page inside a repository, whose own name has three parts or, in a group, more.
        remotes = ["/".join(parts[:end]) for end in range(3, min(len(parts), 6) + 1)] or ["/".join(parts)]
        hints = [mark for remote in remotes for mark in _remote_keys(remote)]
        if _FORGE.search(address):
            for remote in dict.fromkeys(remotes if address.endswith(".git") else remotes[:1]):
                hints += [*_name_keys("name", remote), *self.unlabelled(Place((remote,))).hints]
        return Place(hints=_sorted(hints))


def evidence_of(provider: str, homes: Iterable[Place], touched: Mapping[Place, int]) -> Evidence:
    """A home that cannot be read today may be read tomorrow, so that fact is kept apart from the place."""
    homes = list(homes)
    known = (replace(home, hints=tuple(mark for mark in home.hints if mark != UNREADABLE)) for home in homes)
    is_in_doubt = any(UNREADABLE in home.hints for home in homes)
    return Evidence(provider, frozenset(known), touches=frozenset(touched.items()), is_unreadable=is_in_doubt)


def folder_of(place: Place) -> Path | None:
    """Find a home's folder again. Redaction may have hidden part of its label, and its keys tell the matches apart."""
    label = os.path.expanduser("".join(place.labels[1:2]))
    if not os.path.isabs(label):
        return None
    if len(pieces := _MARKER.split(label)) == 1:
        return Path(label)
    matches = glob.iglob("*".join(map(glob.escape, pieces)))
    return next((Path(path) for path in matches if is_under(place, Path(path))), None)


def is_under(place: Place, folder: Path) -> bool:
    return any(key("under", path) in place.names for path in (portable_path(str(folder)), folder.as_posix()))


def without_folder(project: str, label: str) -> Place:
    """For a note or an export, which has only a project's name."""
    return Place((label,) if label else (), (*_name_keys("name", project), *_name_keys("called", project)[:1]))


def _name_keys(kind: str, project: str) -> list[str]:
    """`github.com/acme/shop` also answers to `acme/shop` and `shop`."""
    parts = project.strip("/").split("/")
    return [key(kind, "/".join(parts[start:])) for start in range(len(parts)) if project]


def _part_keys(paths: Iterable[str]) -> list[str]:
    return [key("name", part) for path in paths if path != "~/" and (part := path.rpartition("/")[2])]


def _remote_keys(*remotes: str) -> list[str]:
    return [key("remote", remote) for remote in remotes if remote]


def _claude_key(folder: str) -> str:
    """Claude Code keeps a project's transcripts and memory in a folder named after its path."""
    return key("claude", claude_slug(folder))


def _projects_below(folder: str) -> list[str]:
    is_in_checkout = os.path.lexists(f"{repository_of(folder)[0]}/.git")
    return (
        [path.as_posix() for path in folders_below(Path(folder))]
        if os.path.isdir(folder) and not is_in_checkout
        else []
    )


def _sorted(keys: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(keys)))


def _absolute(path: str, home: str) -> str:
    path = os.path.expanduser(path) if path.startswith("~/") else path
    path = normal(path if is_path(path) else f"{home}/{path}" if home else path)
    return posixpath.normpath(path[:_LONGEST_PATH].replace("\\", "/").replace("\0", "")).replace("//", "/")


def _is_within(path: str, folder: str) -> bool:
    path, folder = (os.path.realpath(text).replace("\\", "/").rstrip("/") + "/" for text in (path, folder))
    return path.startswith(folder)


def _is_personal(folder: str, home: str) -> bool:
    """Tell a person's own folders from the system's, and from what only looks like a path, such as /api/users."""
    path, top = portable_path(folder), "/".join(folder.split("/")[:2])
    if _HIDDEN.match(path):
        return False
    if (user := _USER_FOLDER.match(folder)) and os.path.isdir(home) and not os.path.isdir(user[0]):
        return False  # A path inside a container.
    is_beside_home = path.startswith("~/") or home.replace("\\", "/").startswith(f"{top}/")
    return is_beside_home or (os.path.isdir(top) and not _SYSTEM_FOLDER.match(path))


def _entries(folder: str) -> frozenset[str]:
    with suppress(OSError, ValueError):
        return frozenset(os.listdir(folder))
    return frozenset()


def _identity(folder: str) -> list[str]:
    """Stays the same when a folder is renamed. A file in .git tells it from a later one that got the same number."""
    with suppress(OSError, ValueError):
        status, stamp = os.stat(path := os.path.expanduser(folder)), f"{path}/.git/description"
        if status.st_ino and os.path.isabs(path):
            created = os.stat(stamp).st_mtime_ns if os.path.isfile(stamp) else 0
            return [key("inode", f"{status.st_dev}:{status.st_ino}:{created}")]
    return []
