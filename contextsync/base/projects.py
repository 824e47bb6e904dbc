"""Which project a working folder belongs to, named so that one repository is one project everywhere.

A folder comes from a transcript: it may be gone by now, or belong to another operating system.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from contextsync.base.text import decode, storable

_HOME = re.compile(r"(/var)?(/root|/home/[^/]+)|(/mnt/[a-z]|/[a-z]|[a-z]:)?/users/[^/]+", re.IGNORECASE)
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:|\\\\")

_OWN_WORKTREE = re.compile(
    r"(?:[/\\]\.(?:claude|git|gemini|pi)[/\\]|[/\\]\.?|[.-])worktrees?[/\\](?=.)|[/\\]\.conductor[/\\]"
)
_SHARED_WORKTREE = re.compile(
    r".*[/\\](?:\.codex[/\\]worktrees[/\\]\w+|\.cursor[/\\]worktrees|conductor[/\\]workspaces)[/\\][^/\\]+"
)
_CONFIG_SECTION = re.compile(r'\s*\[\s*(?:remote(?:\s+"|\.)(?P<remote>[^"\]]+)"?\s*\])?', re.IGNORECASE)
_CONFIG_URL = re.compile(r'\s*url\s*=\s*(?:"(?P<quoted>[^"]*)"|(?P<bare>[^#;]*))', re.IGNORECASE)

# Credentials run to the last "@", since people paste passwords without escaping them.
_URL = re.compile(r"(?!file:)[a-z][a-z+]*://(?:.*@)?([\w.-]+|\[[\w:]+\])(?::\d*)?/([^?#]+)", re.IGNORECASE)
# One letter before the colon is a Windows drive.
_SCP_LIKE = re.compile(r"(?:[^/\\]*@)?([\w.-]{2,}|\[[\w:]+\]):(?!:|//)([^@]+)$")
_FORGE = re.compile(r"(?:(?:alt)?ssh\.)?(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org|dev\.azure\.com)")
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
}


class Project(NamedTuple):
    name: str
    """The remote, or else the folder's last component. A home folder is "~"."""
    folder: str
    """The repository's root, or else the working folder itself."""
    remote: str
    """`host/owner/repo`, or nothing."""
    alias: str = ""
    """The remote as it is spelt, if its host is an SSH alias. Rules and approvals may know it by that name."""


def project_of(cwd: str, recorded_url: str = "") -> Project:
    """A transcript's `recorded_url` counts only if the folder is gone."""
    # A worktree may be deleted, or on another machine, but its path still names its repository.
    shared = _SHARED_WORKTREE.match(cwd)
    main = shared[0] if shared else _OWN_WORKTREE.split(cwd)[0] or cwd
    main = cwd if is_home(main) else main
    folder, url = _repository_of(cwd) or (main != cwd and _repository_of(main)) or (main, "")
    url = url or ("" if os.path.isdir(cwd) else recorded_url)
    remote, spelt = storable(remote_name(url)), storable(remote_name(url, follows_alias=False))
    return Project(remote or storable(_name_of(folder)), storable(folder), remote, "" if spelt == remote else spelt)


def is_same_project(one: str, other: str) -> bool:
    """A checkout without a remote is known only by its folder's name."""
    by_folder = "/" not in one or "/" not in other
    return (one.rpartition("/")[2] == other.rpartition("/")[2]) if by_folder else one.lower() == other.lower()


def worktrees_of(root: str) -> list[str]:
    """List a repository's other checkouts. Git remembers a deleted one until it is pruned."""
    with suppress(OSError, ValueError):
        links = (_read(link).strip() for link in Path(root, ".git", "worktrees").glob("*/gitdir"))
        return [str(Path(link).parent) for link in links if link]
    return []


def without_worktree(path: str) -> str:
    """Spell a file in one of the repository's own worktrees as it is in the main checkout."""
    *above, inner = _OWN_WORKTREE.split(f"/{path}")
    return (inner.replace("\\", "/").partition("/")[2] or path) if above else path


def is_path(value: str) -> bool:
    return value.startswith(("~/", "~\\", "/", "\\")) or value[1:3] in (":/", ":\\")


def portable_path(path: str) -> str:
    """One spelling for a folder, on any system, without the user's name."""
    path, home = path.replace("\\", "/").rstrip("/"), os.path.expanduser("~").replace("\\", "/").rstrip("/")
    return "~/" + path[len(home) + 1 :] if home and f"{path}/".startswith(f"{home}/") else path or "/"


def ancestors(*folders: str) -> list[str]:
    """List the folders and all above them, as named and with links followed."""
    found: dict[str, None] = {}
    for folder in filter(None, folders):
        for path in {folder, os.path.realpath(folder) if os.path.isabs(folder) else folder}:
            parts = path.replace("\\", "/").rstrip("/").split("/")
            found |= dict.fromkeys(portable_path("/".join(parts[:end]) or "/") for end in range(1, len(parts) + 1))
    return list(found)


def relative_path(path: str, cwd: str) -> str:
    """Spell a path inside the working folder alike on every machine. Leave any other as it is."""
    if cwd[:1] != "/" and _WINDOWS_ROOT.match(cwd):
        prefix, inner = cwd.replace("\\", "/").rstrip("/") + "/", path.replace("\\", "/")
        inside = inner[: len(prefix)].lower() == prefix.lower()
    else:
        prefix, inner = cwd.rstrip("/") + "/", path
        inside = bool(cwd) and path.startswith(prefix)
    return (inner[len(prefix) :] or ".") if inside else path


def _with_slashes(folder: str) -> str:
    return folder.replace("\\", "/") if _WINDOWS_ROOT.match(folder) else folder


def _name_of(folder: str) -> str:
    if is_home(folder):
        return "~"
    return _with_slashes(folder).rstrip("/").rpartition("/")[2] or folder


def is_home(folder: str) -> bool:
    return bool(_HOME.fullmatch(_with_slashes(folder).rstrip("/"))) or portable_path(folder) == "~/"


def _repository_of(folder: str) -> tuple[str, str] | None:
    """Return the root and the remote's URL of the nearest repository around a folder."""
    # A home folder may be a dotfiles repository, which is not the project.
    while os.path.isabs(folder) and not is_home(folder):
        if os.path.lexists(f"{folder}/.git"):
            root, git_folder = _locate_git(Path(folder))
            if config := _read(git_folder / "config"):
                return str(root), _remote_url(config)
        folder = "" if (parent := os.path.dirname(folder)) == folder else parent
    return None


def _locate_git(folder: Path) -> tuple[Path, Path]:
    """Return the root and the Git folder that a checkout here would have."""
    link = _read(folder / ".git")
    if not link.startswith("gitdir:"):
        return folder, folder / ".git"
    git_folder = _follow(folder, link.removeprefix("gitdir:"))
    if not (common := _read(git_folder / "commondir")):
        return folder, git_folder  # A submodule is a project of its own.
    shared = _follow(git_folder, common)
    # A worktree belongs to the checkout that holds .git (or .bare), or else to the bare repository.
    return shared.parent if shared.name.startswith(".") else shared, shared


def _follow(folder: Path, link: str) -> Path:
    return Path(os.path.normpath(folder / link.strip()))


def _read(path: Path) -> str:
    try:
        return decode(path.read_bytes(), "surrogateescape")
    except (OSError, ValueError):
        return ""


def _remote_url(config: str) -> str:
    """Return the URL of origin, or else of the first remote."""
    urls: dict[str, str] = {}
    remote = None
    for line in config.split("\n"):
        if section := _CONFIG_SECTION.match(line):
            remote, line = section["remote"], line[section.end() :]
        if remote and (url := _CONFIG_URL.match(line)):
            urls.setdefault(remote, (url["quoted"] or url["bare"] or "").strip())
    return urls.get("origin") or next(iter(urls.values()), "")


def remote_name(url: str, *, follows_alias: bool = True) -> str:
    """Return `host/owner/repo` for any form of Git address, or nothing if it is not one."""
    address = _URL.match(url) or _SCP_LIKE.match(url)
    if not address:
        return ""
    host = address[1].lower()
    if follows_alias and not url.lower().startswith(("http:", "https:", "git:")) and not _FORGE.fullmatch(host):
        from contextsync.base.ssh_hosts import host_behind

        # A full name may lead to an address or a gateway on this machine alone, and is then the better name.
        real = host_behind(host)
        host = real if _FORGE.fullmatch(real) or ("." not in host and re.search(r"\.[a-z]+$", real)) else host
    host = _SSH_HOSTS.get(host, host)
    path = address[2].strip("/").removesuffix(".git").rstrip("/")
    if host == "dev.azure.com":
        path = path.removeprefix("v3/").replace("/_git/", "/")
    return f"{host}/{path}" if path else ""
