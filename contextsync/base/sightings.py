"""What a transcript shows that an agent touched and saw. Readers only note it, and the import scans it afterwards.

Nothing here is redacted or stored. `here` is where the agent stood, if that was not the working folder.
"""

import msgspec


class SeenCall(msgspec.Struct, gc=False):
    tool: str
    arguments: object
    here: str
    outputs: list[str] = []


class Sightings(msgspec.Struct):
    calls: list[SeenCall] = []
    requests: list[tuple[str, str]] = []
    """Each request, with `here`."""
    paths: list[tuple[str, str]] = []
    """Each file or folder that the agent was given without a call, with `here`."""
    remotes: set[str] = set()
    texts: list[str] = []
    """What the agent saw or wrote that is not kept."""
    secret_texts: list[str] = []
    """The same, from a place for secrets."""
    secret_writes: list[str] = []
    """Commands that write to a place for secrets."""

    def add_text(self, text: str, *, is_secret: bool = False) -> None:
        (self.secret_texts if is_secret else self.texts).append(text)


class Lineage(msgspec.Struct, array_like=True):
    """What shows that the agent made this conversation from another."""

    origins: set[str] = set()
    """The ids that it names as its origins."""
    turns: set[tuple[str, int]] = set()
    """If it names no origin: the time of each request, with any id that a copy would keep."""
    begun: int | None = None
    """When its file was begun, which tells a copy from the original."""
    quoted: set[tuple[str, str]] = set()
    """The provider and id of each conversation whose transcript or handoff it was given."""
