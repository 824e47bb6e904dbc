"""Which conversations belong to a project. Hooks call this, so it imports only what loads at once."""

import json
from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from contextsync.base.projects import ProjectId, project_of, repository_of


class Label(NamedTuple):
    """The project as a conversation states it: the columns `project` and `project_keys`."""

    name: str
    keys: str

    @property
    def id(self) -> ProjectId:
        return ProjectId(self.keys.split()) if self.keys else ProjectId.named(self.name)


class Projects:
    """The library's projects at one moment."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        rows = db.execute(
            "SELECT project, project_keys FROM conversations WHERE project != '' GROUP BY 1, 2"
            " ORDER BY max(updated_at) DESC"
        )
        self.labels = list(map(Label._make, rows))
        self._ids = {label: label.id for label in self.labels}
        self._links = [project.links for project in self._ids.values()]

    def around(self, folder: str, *, asks_git: bool = True) -> ProjectId:
        """A checkout that a session has used is recognised without reading Git's settings."""
        on_disk = ProjectId.of_disk(*repository_of(folder))
        known = next((project for project in self._ids.values() if project.checkout & on_disk.checkout), None)
        if known and known.repository:
            return self.widened(known.joined(on_disk))
        return self.widened(ProjectId.of(project_of(folder), asks_git=asks_git))

    def of_conversation(self, digest: str) -> ProjectId:
        row = self._db.execute("SELECT project, project_keys FROM conversations WHERE digest = ?", (digest,)).fetchone()
        return self.widened(Label._make(row).id) if row else ProjectId()

    def widened(self, project: ProjectId) -> ProjectId:
        """Add the keys of every checkout that shares one with it, directly or through others."""
        links = project.links
        while linked := [other for other in self._links if other & links and not other <= links]:
            links = links.union(*linked)
        return project.joined(tuple(links))

    def labels_of(self, project: ProjectId) -> list[Label]:
        """List the latest first."""
        project = self.widened(project)
        return [
            label
            for label, other in self._ids.items()
            if project.matches(other) and (project.matches(other, on_one_machine=True) or not self._is_own(label))
        ]

    def labels_named(self, name: str) -> list[Label]:
        """Find the projects that a person means by a name, also under their other names."""
        named = [label for label in self._ids if names_project(name, label.name)]
        keys = [key for label in named for key in self._ids[label].links]
        links = self.widened(ProjectId.named(name).joined(tuple(keys))).links
        return [label for label, project in self._ids.items() if label in named or project.links & links]

    def groups(self) -> list[list[Label]]:
        """Group the labels by project, the latest first. Those with no repository go by their name."""
        found: dict[object, list[Label]] = {}
        for label, project in self._ids.items():
            repository = frozenset(self.widened(project).repository)
            found.setdefault(repository or label.name.casefold(), []).append(label)
        return list(found.values())

    def _is_own(self, label: Label) -> bool:
        query = (
            "SELECT 1 FROM conversations c JOIN copies ON conversation = c.id"
            " WHERE project = ? AND project_keys = ? AND device = (SELECT device FROM profile)"
        )
        return self._db.execute(query, label).fetchone() is not None


def label_of(db: Connection, conversation: int) -> Label:
    return Label._make(
        db.execute("SELECT project, project_keys FROM conversations WHERE id = ?", (conversation,)).fetchone()
    )


def among(labels: Iterable[Label]) -> tuple[str, str]:
    """Return SQL over `conversations c` that holds for these labels, and its one value."""
    pairs = "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)"
    return f"(c.project, c.project_keys) IN ({pairs})", json.dumps(list(labels))


def names_project(name: str, project: str) -> bool:
    """`shop` and `acme/shop` both name `github.com/acme/shop`, as does `sh…`, cut short for display.

    `=shop` names only the project that is called exactly `shop`.
    """
    if name == f"={project}":
        return True
    if name.endswith("…"):
        return f"/{name[:-1]}".casefold() in f"/{project}".casefold()
    return f"/{project}".casefold().endswith(f"/{name.strip('/')}".casefold())
