"""Narrow a listing or a search."""

from dataclasses import dataclass

from contextsync.base.kinds import IS_GUESTS, MEMORY
from contextsync.base.projects import ProjectId
from contextsync.library.lookup.projects import Projects, among
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import encode_list


@dataclass(frozen=True)
class Filters:
    provider: str | None = None
    device: str | None = None
    project: str | ProjectId | None = None
    """A name as a person gives it, or an id."""
    role: str | None = None
    since: int | None = None
    until: int | None = None
    """The first millisecond that is left out."""
    conversations: tuple[int, ...] | None = None
    branch: str | None = None
    with_guests: bool = True
    with_memory: bool = True


def conversation_condition(db: Library, filters: Filters) -> tuple[str, list[object]]:
    """Return SQL over `conversations c`, and its values, for the filters that concern whole conversations."""
    conditions = ["1"]
    values: list[object] = []
    if filters.provider:
        conditions.append("c.provider = ? COLLATE NOCASE")
        values.append(filters.provider)
    if filters.project:
        projects, asked = Projects(db), filters.project
        condition, labels = among(projects.labels_named(asked) if isinstance(asked, str) else projects.labels_of(asked))
        conditions.append(condition)
        values.append(labels)
    if filters.branch:
        conditions.append("(c.branch = ? OR instr(c.branch, ?) = 1)")
        values += [filters.branch, filters.branch[:-1] if filters.branch.endswith("…") else None]
    if filters.device:
        conditions.append(
            "c.id IN (SELECT conversation FROM copies WHERE device IN"
            " (SELECT id FROM devices WHERE name = ? COLLATE NOCASE OR id = ?))"
        )
        values += [filters.device, filters.device]
    if not filters.with_guests:
        conditions.append(f"({IS_GUESTS}) = ?")
        values.append(False)
    if not filters.with_memory:
        conditions.append("c.provider != ?")
        values.append(MEMORY)
    if filters.conversations is not None:
        conditions.append("c.id IN (SELECT value FROM json_each(?))")
        values.append(encode_list(filters.conversations))
    return " AND ".join(conditions), values
