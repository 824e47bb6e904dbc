"""Bring projects to a device that has no checkout of them."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from contextsync.base.folders import folders_in_home
from contextsync.base.git import Git
from contextsync.base.programs import has_terminal
from contextsync.base.projects import ProjectId, portable_path
from contextsync.errors import ContextSyncError
from contextsync.features.resume.choosing import known_folders
from contextsync.library.lookup.projects import Projects
from contextsync.library.profile import Profile
from contextsync.library.storage.database import Library
from contextsync.snapshots import catalogue
from contextsync.snapshots.store import Store
from contextsync.sync.git import address, transfer
from contextsync.sync.passphrases import Passphrases
from contextsync.sync.runner import Runner
from contextsync.sync.snapshot_sync import SnapshotSync
from sync_protocol.snapshots import Description, is_safe_path

_SILENCE_SECONDS = 120


@dataclass(frozen=True)
class Clone:
    project: str
    remote: str
    folder: Path

    @property
    def command(self) -> str:
        folder = portable_path(str(self.folder))
        shown = f"~/{shlex.quote(folder[2:])}" if folder.startswith("~/") else shlex.quote(folder)
        return f"git clone {shlex.quote(self.remote)} {shown}"

    def run(self) -> None:
        arguments = ("clone", "--progress", "--", address.checked_url(self.remote), str(self.folder))
        try:
            outcome = transfer.run(Git(Path.home()), *arguments, silence=_SILENCE_SECONDS, can_prompt=has_terminal())
        except transfer.StalledError:
            outcome = transfer.Outcome(ok=False, output=b"", complaint="No answer.")
        if not outcome.ok:
            said = transfer.quoted(outcome.complaint)
            raise ContextSyncError(
                f"{self.project} was not cloned:\n{said}\nOnce Git may read it, run `{self.command}`."
            )


def checkouts_here() -> list[Path]:
    return [folder for folder in folders_in_home() if os.path.lexists(folder / ".git")]


def with_unfinished_work(profile: Profile, checkouts: Sequence[Path]) -> list[Clone]:
    """List the projects that have a snapshot waiting, and no checkout on this device."""
    known = SnapshotSync(Runner(profile, Passphrases(None))).known(Store(profile.paths))
    waiting = [found.about for found in known if found.is_end and found.about.files and found.about.remote]
    with profile.searching() as db:
        projects, clones = Projects(db), list[Clone]()
        here = [projects.around(str(f)) for f in (*known_folders(db), *checkouts) if f.is_dir()] if waiting else []
        for about in waiting:
            project = projects.widened(catalogue.project_id(about))
            if not any(project.links & other.links for other in here):
                here.append(project)
                clones.append(_clone_of(about.project, about, taken=[clone.folder for clone in clones]))
    return clones


def clone_for(profile: Profile, db: Library, name: str, project: ProjectId) -> Clone | None:
    """Say how to get a project: as another device has it, or else from the address that its name gives."""
    described = (about for about in Store(profile.paths).everything() if about.remote)
    about = next((about for about in described if project.links & catalogue.project_id(about).links), None)
    return _clone_of(name, about) if about or re.fullmatch(r"[\w.-]+\.\w+/[\w./-]+", name) else None


def _clone_of(name: str, about: Description | None, taken: Sequence[Path] = ()) -> Clone:
    def places() -> Iterator[Path]:
        folder = about.folder if about else ""
        if folder and is_safe_path(folder) and not re.search(r"(?:^|[/\\])\.|:", folder):
            yield Path.home() / folder
        stem = re.sub(r"[^\w-]+", "-", name.rpartition("/")[2]).strip("-") or "project"
        yield from (Path.home() / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))

    folder = next(place for place in places() if not os.path.lexists(place) and place not in taken)
    return Clone(name, about.remote if about else f"https://{name}.git", folder)
