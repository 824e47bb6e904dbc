"""Decide whether an agent's history in some folder may be imported."""

import hashlib
from collections.abc import Iterable

from contextsync.library.approvals import ANY, Approval
from contextsync.sources.projects import Project, project_of

NO_PROJECT = "(no project)"


class Consent:
    def __init__(self, approvals: Iterable[Approval]) -> None:
        self.approvals = list(approvals)
        self._allowed = {(row.provider, row.identity): row.allowed for row in self.approvals}
        self._projects: dict[str, Project] = {}

    def project(self, folder: str) -> Project:
        if folder not in self._projects:
            self._projects[folder] = project_of(folder)
        return self._projects[folder]

    def verdict(self, provider: str, folder: str) -> bool | None:
        """Return nothing if the user has not been asked. The more specific answer counts."""
        project = self.project(folder)
        own = {self._allowed.get((provider, identity)) for identity in _identities(project)} - {None}
        if own:
            return any(own)
        broader = [(ANY, _name_identity(project.name)), (provider, ANY), (ANY, ANY)]
        return next((self._allowed[key] for key in broader if key in self._allowed), None)

    def answer(self, provider: str, folder: str, *, allowed: bool) -> list[Approval]:
        project = self.project(folder)
        return [Approval(provider, identity, project.name, allowed) for identity in _identities(project)]


def refusal_of(project_name: str) -> Approval:
    """Keeps a withdrawn project out even where all future ones are approved."""
    return Approval(ANY, _name_identity(project_name), project_name, allowed=False)


def _identities(project: Project) -> list[str]:
    """Approval covers a folder and every checkout of its remote, but not other folders of the same name."""
    return [_hash("folder", project.folder), *([_hash("remote", project.remote)] if project.remote else [])]


def _name_identity(name: str) -> str:
    return _hash("name", name)


def _hash(kind: str, value: str) -> str:
    return hashlib.sha256(f"{kind}\0{value}".encode()).hexdigest()[:32]
