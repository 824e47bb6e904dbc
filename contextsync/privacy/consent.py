"""Decide whether an agent's history in some folder may be imported, and by which profile."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from contextsync.base.projects import Project, ancestors, portable_path, project_of

ANY = "*"
"""Stands for every provider, or for every project."""
USUAL_ROOTS = ""
# Prefixes of the identity, for rules about a folder and everything below it.
OWNS = "owns:"
"""The folder belongs to this profile, so no other profile imports from it."""
FUTURE_UNDER = "under:"
"""Future projects in the folder are approved."""
SESSION = "session:"
"""Followed by the id of a session that `resume` wrote."""
SYNCED = "synced:"
"""Followed by the hash of a remote whose project another device syncs. Any answer given here overrides it."""
NO_PROJECT = "(no project)"
# How strongly a profile claims a folder. A rule for a folder adds that folder's depth.
_NO_CLAIM, _ALL_FUTURE, _APPROVED, _FOLDER_RULE = range(4)


class Approval(NamedTuple):
    provider: str
    identity: str
    """A hash of the project's folder, remote or name."""
    project: str
    allowed: bool


class Consent:
    def __init__(self, approvals: Iterable[Approval], others: Mapping[str, Iterable[Approval]] | None = None) -> None:
        given = list(approvals)
        self._allowed = {(row.provider, row.identity): row.allowed for row in given}
        # Withdrawing a whole agent refuses each of its projects, and says nothing about the projects themselves.
        self._asked_for = {row.provider for row in given if self._allowed.get((row.provider, ANY)) is not False}
        self._has_folders = any(row.identity.startswith(OWNS) and row.allowed for row in given)
        self._others = {name: Consent(theirs) for name, theirs in (others or {}).items()}
        self._projects: dict[str, Project] = {}
        self._ancestors: dict[str, list[str]] = {}

    def project(self, folder: str) -> Project:
        if folder not in self._projects:
            self._projects[folder] = project_of(folder)
        return self._projects[folder]

    def learn(self, remotes: Mapping[str, str]) -> None:
        """Take the remotes that a transcript names for its folders, which matter once a folder is gone."""
        for folder, address in remotes.items():
            if address and not self.project(folder).remote:
                self._projects[folder] = project_of(folder, address)
        for other in self._others.values():
            other.learn(remotes)

    def may_import(self, provider: str, folder: str) -> bool | None:
        """Return nothing if it waits for the user: they have not been asked, or two profiles claim it alike."""
        own = self._own_answer(provider, folder)
        if own is False or not (rival := self.rival(provider, folder)):
            return own
        return None if self._claim(provider, folder) == self._others[rival]._claim(provider, folder) else False

    def rival(self, provider: str, folder: str) -> str | None:
        """Name another profile whose claim is at least as strong as this one's."""
        claims = {name: other._claim(provider, folder) for name, other in self._others.items()}
        strongest = max(claims, key=claims.__getitem__, default=None)
        return strongest if strongest and claims[strongest] >= max(self._claim(provider, folder), _ALL_FUTURE) else None

    def is_turned_down(self, folder: str) -> bool:
        """Whether the project was declined for some agent or withdrawn, and is approved for none."""
        answers = {self._project_answer(provider, folder) for provider in self._asked_for}
        answers.add(self._allowed.get((ANY, _hash("name", self.project(folder).name))))
        return False in answers and True not in answers

    def owns(self, folder: str) -> bool:
        return self._claim(ANY, folder) >= _FOLDER_RULE

    def answer(self, provider: str, folder: str, *, allowed: bool) -> list[Approval]:
        """Choosing what another profile claims takes a rule for its folder."""
        project = self.project(folder)
        answers = [Approval(provider, identity, project.name, allowed) for identity in _identities(project)]
        return [*answers, folder_rule(OWNS, project.folder)] if allowed and self.rival(provider, folder) else answers

    def _own_answer(self, provider: str, folder: str) -> bool | None:
        """The more specific answer counts."""
        if (own := self._project_answer(provider, folder)) is not None:
            return own
        project = self.project(folder)
        names = [(ANY, _hash("name", name)) for name in (project.name, *project.aliases)]
        if (answer := self._first_answer([*names, (provider, ANY)])) is not None:
            return answer
        if self.is_turned_down(folder):
            return None  # That answer was for another agent, so this one's sessions wait for their own.
        under = [
            (name, FUTURE_UNDER + _hash("folder", above)) for above in self._above(folder) for name in (provider, ANY)
        ]
        answer = self._first_answer([*under, (ANY, ANY)])
        return True if answer is None and self._is_synced_elsewhere(folder) else answer

    def _first_answer(self, keys: list[tuple[str, str]]) -> bool | None:
        return next((self._allowed[key] for key in keys if key in self._allowed), None)

    def _is_synced_elsewhere(self, folder: str) -> bool:
        """That reaches no further than a profile's own folders, nor past a refusal in another profile."""
        return (
            (ANY, synced_identity(self.project(folder).remote)) in self._allowed
            and (not self._has_folders or bool(self._owned_above(folder)))
            and not any(other.is_turned_down(folder) for other in self._others.values())
        )

    def _owned_above(self, folder: str) -> list[str]:
        return [above for above in self._above(folder) if self._allowed.get((ANY, OWNS + _hash("folder", above)))]

    def _project_answer(self, provider: str, folder: str) -> bool | None:
        identities = [*_identities(self.project(folder)), _hash("folder", folder)]
        own = {self._allowed.get((provider, identity)) for identity in identities} - {None}
        return any(own) if own else None

    def _claim(self, provider: str, folder: str) -> int:
        if owned := self._owned_above(folder):
            return _FOLDER_RULE + max(len(os.path.expanduser(above)) for above in owned)
        if self._project_answer(provider, folder):
            return _APPROVED
        return _ALL_FUTURE if self._own_answer(provider, folder) else _NO_CLAIM

    def _above(self, folder: str) -> list[str]:
        if folder not in self._ancestors:
            self._ancestors[folder] = ancestors(folder, self.project(folder).folder) or [""]
        return self._ancestors[folder]


def folder_rule(kind: str, folder: str, provider: str = ANY) -> Approval:
    name = folder and portable_path(folder)
    return Approval(provider, kind + _hash("folder", name), name, allowed=True)


def refusal_of(project_name: str) -> Approval:
    """Keeps a withdrawn project out even where all future ones are approved."""
    return Approval(ANY, _hash("name", project_name), project_name, allowed=False)


def synced_identity(remote: str) -> str:
    return SYNCED + _hash("remote", remote.casefold())


def _identities(project: Project) -> list[str]:
    """Approval covers a folder and every checkout of its remote, but not other folders of the same name."""
    return [
        _hash("folder", project.folder),
        *(_hash("remote", name) for name in (project.remote, *project.aliases) if name),
    ]


def _hash(kind: str, value: str) -> str:
    return hashlib.sha256(f"{kind}\0{value}".encode(errors="replace")).hexdigest()[:32]
