"""What a transcript shows that an agent touched and saw. Readers only note it, and the import scans it afterwards.

Nothing here is redacted or stored. `here` is where the agent stood, if that was not the working folder. A time is
that of the record, or an earlier one if the record has none.
"""

import msgspec


class SeenCall(msgspec.Struct, gc=False):
    tool: str
    arguments: object
    here: str
    time: int
    outputs: list[str] = []


class Sightings(msgspec.Struct):
    calls: list[SeenCall] = []
    requests: list[tuple[str, str, int]] = []
    """Each request, with `here` and its time."""
    paths: list[tuple[str, str, int]] = []
    """Each file or folder that the agent was given without a call, likewise."""
    remotes: list[tuple[str, int]] = []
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
    quoted: set[tuple[str, str, int]] = set()
    """The provider and id of each conversation that it was shown, and when. With no provider, the id is a record's."""
