"""The providers and projects whose conversations this device keeps out of the vault."""

from contextsync.library.database import Library
from contextsync.library.filters import names_project


def rules(db: Library) -> list[tuple[str, str]]:
    """Return pairs of a field, "provider" or "project", and its value."""
    return db.execute("SELECT field, value FROM local_only").fetchall()


def applies(db: Library, provider: str, project: str) -> bool:
    return any(
        value == provider if field == "provider" else names_project(value, project) for field, value in rules(db)
    )


def set_rule(db: Library, field: str, value: str, *, local: bool) -> None:
    db.execute("DELETE FROM local_only WHERE field = ? AND value = ? COLLATE NOCASE", (field, value))
    if local:
        db.execute("INSERT INTO local_only VALUES (?, ?)", (field, value))
