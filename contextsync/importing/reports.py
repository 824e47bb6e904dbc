"""What imports tell their caller."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from contextsync.results import Conversation

ConfirmPrune = Callable[[Sequence[Conversation], int], bool]
"""Receives the conversations that would go, and how many this device has from that provider."""


@dataclass(frozen=True, kw_only=True)
class Project:
    """One agent's history in one project, as offered for approval."""

    provider: str
    name: str
    folders: tuple[str, ...]
    conversations: int
    last_active: datetime | None
    claimed_by: str | None = None
    """Another profile that takes it. It is then approved only when chosen by name or folder."""
    declined: bool = False
    """Whether the person has turned it down before."""
    needs_answer: bool = False
    """Whether it is approved only by a person's answer, or when its provider is asked for by name."""


@dataclass(frozen=True, kw_only=True)
class Unfamiliar:
    """A kind of tool call or record, in an agent's recent sessions, that its reader does not understand."""

    name: str
    count: int
    shape: str
    """Its fields and their types, with no values."""


@dataclass(frozen=True, kw_only=True)
class Source:
    provider: str
    product: str
    roots: tuple[str, ...]
    files: int
    conversations: int
    """How many are in those files, whether imported or not."""
    imported: int
    """How many the library has, from any device."""
    notices: tuple[str, ...]
    version: str = ""
    """The agent's, where its recent sessions state it."""
    unfamiliar: tuple[Unfamiliar, ...] = ()


@dataclass(kw_only=True)
class ImportReport:
    """The first six fields count conversations."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    excluded: int = 0
    """Forgotten, and so not taken back."""
    empty: int = 0
    pruned: int = 0
    messages: int = 0
    """Turns that were new or changed."""
    kept_local: int = 0
    """Added conversations that a local-only rule keeps on this device."""
    skipped: int = 0
    """Records that could not be read."""
    skipped_reasons: Counter[str] = field(default_factory=Counter)
    unreadable: list[str] = field(default_factory=list)
    """For each file that was refused, its name and the cause."""
    waiting: list[str] = field(default_factory=list)
    """Projects that have new history and no approval, as `provider: name`."""
    warnings: list[str] = field(default_factory=list)
