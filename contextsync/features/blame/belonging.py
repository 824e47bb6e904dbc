"""Tell the sessions of other projects, whose files may have the same names, from those of the checkout."""

from functools import cache

from contextsync.base.kinds import PATH
from contextsync.base.projects import project_of
from contextsync.features.blame.repository import Repository
from contextsync.library.lookup import queries, work_steps
from contextsync.library.lookup.filters import known_projects
from contextsync.library.storage.database import Library

_FEWEST_FILES = 3


class Belonging:
    def __init__(self, db: Library, repository: Repository) -> None:
        self._db, self._repository = db, repository
        self._others = _other_projects(db, project_of(str(repository.root)).name)
        self.is_foreign = cache(self._is_foreign)

    def _is_foreign(self, conversation: int) -> bool:
        project = queries.project_of(self._db, conversation)
        return project in self._others and ("/" in project or not self._worked_on_these_files(conversation))

    def _worked_on_these_files(self, conversation: int) -> bool:
        """A deleted worktree is known only by its folder's name. Top-level files are alike in many projects."""
        paths = {path.replace("\\", "/") for path in work_steps.texts(self._db, conversation, PATH)}
        nested = {path for path in paths if "/" in path and not path.startswith(("/", "~"))}
        shared = nested & self._repository.files("HEAD")
        return len(shared) >= _FEWEST_FILES and len(shared) > len(nested) / 2


def _other_projects(db: Library, own: str) -> set[str]:
    """A fork has another owner. A folder may have any name, so it counts only if this project has sessions too."""
    projects, name = known_projects(db), own.rpartition("/")[2].lower()
    others = {project for project in projects if project and project.rpartition("/")[2].lower() != name}
    is_known = any(project.rpartition("/")[2].lower() == name for project in projects)
    return others if is_known else {project for project in others if "/" in project and "/" in own}
