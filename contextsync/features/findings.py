"""What `blame` and `fix` answer with. The fields are also those of `--json`."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Finding:
    conversation_id: str
    record_id: str
    provider: str
    title: str
    project: str
    timestamp: datetime | None
    devices: tuple[str, ...]
    citation: str


@dataclass(frozen=True, kw_only=True)
class Fix(Finding):
    """An earlier occurrence of an error."""

    error: str
    command: str
    """The one that failed."""
    files: tuple[str, ...]
    """Changed between the failure and the next success."""
    commands: tuple[str, ...]
    """Run in that time."""
    resolved: bool


@dataclass(frozen=True, kw_only=True)
class Origin(Finding):
    """A conversation that wrote some code."""

    request: str
    """What the person asked for before the change."""
    evidence: str
