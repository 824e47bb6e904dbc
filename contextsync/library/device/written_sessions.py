"""The sessions that `resume` and the pickers wrote for an agent. Hooks read them, so this loads at once."""

from sqlite3 import Connection
from typing import NamedTuple


class WrittenSession(NamedTuple):
    """See the schema."""

    session: str
    origin: str
    until: int
    notes: str
    size: int
    project: str


def load(db: Connection) -> dict[str, WrittenSession]:
    return {row[0]: WrittenSession._make(row) for row in db.execute("SELECT * FROM written_sessions")}


def save(db: Connection, written: WrittenSession, *, replaces: bool) -> None:
    db.execute(f"INSERT OR {'REPLACE' if replaces else 'IGNORE'} INTO written_sessions VALUES (?,?,?,?,?,?)", written)


def delete(db: Connection, session: str) -> None:
    db.execute("DELETE FROM written_sessions WHERE session = ?", (session,))
